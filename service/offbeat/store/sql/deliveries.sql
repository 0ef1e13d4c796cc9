-- name: add_delivery
INSERT INTO offbeat.deliveries (channel, thread_id, lane, message, created_at)
VALUES (%(channel)s, %(thread_id)s, %(lane)s, %(message)s::jsonb, offbeat.moment(%(now)s))

-- name: list_waiting_channels
SELECT channel, min(next_attempt_at) <= offbeat.moment(%(now)s) AS is_due
FROM offbeat.deliveries WHERE finished_at IS NULL GROUP BY channel

-- name: read_next_delivery
-- Only the oldest of each lane can go, so `resolved` never overtakes `firing`. While a channel is down, all wait
-- behind one message; it steps back now and then, in case the fault is its own. One that was refused holds up its
-- lane alone.
SELECT d.id, d.message, d.attempts, d.refused, d.strikes, d.next_attempt_at <= offbeat.moment(%(now)s) AS is_due
FROM offbeat.deliveries d
WHERE d.id IN (SELECT min(id) FROM offbeat.deliveries WHERE channel = %(channel)s AND finished_at IS NULL GROUP BY lane)
  AND (NOT d.refused OR d.next_attempt_at <= offbeat.moment(%(now)s))
ORDER BY d.attempts / 8, d.id LIMIT 1

-- name: finish_delivery
WITH resent AS (
    DELETE FROM offbeat.deliveries WHERE id = %(id)s AND thread_id IS NULL
)
UPDATE offbeat.deliveries SET finished_at = offbeat.moment(%(now)s), attempts = attempts + 1, error = %(error)s
WHERE id = %(id)s AND thread_id IS NOT NULL

-- name: repeat_last_word
-- A worker that froze just before it sent a message may send it long after its successor has sent newer ones.
UPDATE offbeat.deliveries SET finished_at = NULL
WHERE id = (
    SELECT max(later.id) FROM offbeat.deliveries own JOIN offbeat.deliveries later USING (thread_id, lane)
    WHERE own.id = %(id)s AND later.id > own.id AND later.finished_at IS NOT NULL AND later.error IS NULL)

-- name: fail_delivery
UPDATE offbeat.deliveries
SET attempts = attempts + 1, error = %(error)s, refused = %(refused)s, strikes = %(strikes)s,
    failed_at = offbeat.moment(%(now)s), next_attempt_at = offbeat.moment(%(retry_at)s)
WHERE id = %(id)s AND finished_at IS NULL

-- name: read_taken_since
-- Whether the channel has taken a later message since each of these tries, which would make the fault this one's own.
SELECT count(*) > 0 AS first_try, coalesce(bool_or(later.finished_at > own.failed_at), false) AS last_try
FROM offbeat.deliveries own JOIN offbeat.deliveries later USING (channel)
WHERE own.id = %(id)s AND later.id > own.id AND later.finished_at IS NOT NULL AND later.error IS NULL

-- name: retry_deliveries_now
UPDATE offbeat.deliveries SET next_attempt_at = '-infinity' WHERE finished_at IS NULL AND next_attempt_at > '-infinity'

-- name: has_resend
SELECT EXISTS (
    SELECT FROM offbeat.deliveries WHERE channel = %(channel)s AND finished_at IS NULL AND thread_id IS NULL
) AS answer
