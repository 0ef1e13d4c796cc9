-- name: read_cut
SELECT offbeat.micros(at) AS at, basis, checksum, model, last_slot FROM offbeat.cuts WHERE series_id = %(series_id)s

-- name: save_cut
INSERT INTO offbeat.cuts (series_id, at, summary_days, count, basis, checksum, model, last_slot)
VALUES (%(series_id)s, offbeat.moment(%(at)s), %(summary_days)s, %(count)s, %(basis)s, %(checksum)s, %(model)b, %(last_slot)b)
ON CONFLICT (series_id) DO UPDATE
SET (at, summary_days, count, basis, checksum, model, last_slot) = (
    excluded.at, excluded.summary_days, excluded.count, excluded.basis, excluded.checksum, excluded.model,
    excluded.last_slot)

-- name: read_summaries_between
SELECT ARRAY(
    SELECT slots FROM offbeat.day_summaries
    WHERE series_id = %(series_id)s AND day >= offbeat.moment(%(since)s) AND day < offbeat.moment(%(end)s) ORDER BY day
) AS days

-- name: list_cut_series
SELECT series_id FROM offbeat.cuts WHERE series_id = ANY(%(ids)b::bigint[]) AND count > 0

-- name: reject_expired
INSERT INTO offbeat.rejected (metric, labels, time, value, reason)
SELECT s.metric, s.labels, offbeat.moment(given.time), given.value, 'time is before what retention has kept'
FROM offbeat.series s, unnest(%(times)b::bigint[], %(values)b::float8[]) AS given (time, value)
WHERE s.id = %(series_id)s

-- name: find_expired_series
-- Days in packs wait for compaction, but for the last day of a series that has ended.
SELECT s.id FROM offbeat.series s LEFT JOIN offbeat.cuts cut ON cut.series_id = s.id, offbeat.moment(%(before)s) AS expiry
WHERE s.id = ANY(%(ids)b::bigint[])
  AND ((SELECT min(day) FROM offbeat.chunks WHERE series_id = s.id) < expiry
       OR (SELECT min(time) FROM offbeat.events WHERE series_id = s.id) < expiry
       OR s.status = 'retired' AND (
           (SELECT first_time FROM offbeat.recent_span(s.id)) < expiry
           OR (SELECT min(day) FROM offbeat.day_summaries WHERE series_id = s.id)
              < expiry - cut.summary_days * interval '24 hours'))
ORDER BY s.id

-- name: is_behind
SELECT EXISTS (SELECT FROM offbeat.catch_ups WHERE series_id = %(series_id)s) AS answer

-- name: read_first_pack_day
SELECT offbeat.micros(coalesce(date_trunc('day', first_time), 'infinity')) AS day FROM offbeat.recent_span(%(series_id)s)

-- name: delete_before_cut
WITH summaries AS (
    DELETE FROM offbeat.day_summaries
    WHERE series_id = %(series_id)s AND day < offbeat.moment(%(at)s) - %(summary_days)s * interval '24 hours'
), checkpoints AS (
    DELETE FROM offbeat.checkpoints WHERE series_id = %(series_id)s AND through < offbeat.moment(%(checkpoints_since)s)
)
DELETE FROM offbeat.chunks WHERE series_id = %(series_id)s AND day < offbeat.moment(%(at)s)

-- name: exclude_catch_up
-- In a snapshot this fails if a catch-up has begun since, and one that begins later sees all of this transaction.
INSERT INTO offbeat.catch_ups (series_id, shard, first_arrival) VALUES (%(series_id)s, 0, 0) ON CONFLICT DO NOTHING

-- name: forget_catch_up
DELETE FROM offbeat.catch_ups WHERE series_id = %(series_id)s
