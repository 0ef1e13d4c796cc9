-- name: request_catch_up
-- A series with samples waiting goes ahead of those that only relearn, of which there may be a whole fleet.
INSERT INTO offbeat.catch_ups AS c (series_id, shard, first_arrival, next_turn_at)
SELECT id, shard, %(first_arrival)s, now() - (%(first_arrival)s > 0)::int * interval '1 day'
FROM offbeat.series WHERE id = ANY(%(ids)b::bigint[])
ON CONFLICT (series_id) DO UPDATE SET done = false

-- name: release_finished
WITH finished AS (
    DELETE FROM offbeat.catch_ups WHERE done AND shard = ANY(%(shards)s::smallint[]) RETURNING series_id
)
DELETE FROM offbeat.waiting WHERE series_id = ANY(ARRAY(SELECT series_id FROM finished)) RETURNING samples

-- name: read_behind
SELECT string_agg(int8send(series_id), '') AS ids FROM offbeat.catch_ups WHERE shard = ANY(%(shards)s::smallint[])

-- name: list_due_catch_ups
SELECT series_id, shard FROM offbeat.catch_ups
WHERE NOT done AND next_turn_at <= now() AND shard = ANY(%(shards)s::smallint[])
ORDER BY next_turn_at LIMIT %(most)s

-- name: read_stale_since
SELECT offbeat.micros(least(
    stale_since, (SELECT min(first_time) FROM offbeat.waiting WHERE series_id = %(series_id)s), 'infinity'
)) AS since
FROM offbeat.catch_ups WHERE series_id = %(series_id)s AND NOT done

-- name: find_window_end
-- The start of the first day that no longer fits. A day costs a fit, which is as dear as some hundreds of samples.
WITH days AS (
    SELECT day, sum(count) + %(cost_of_a_day)s AS cost
    FROM (
        SELECT day, count FROM offbeat.chunks WHERE series_id = %(series_id)s AND day > offbeat.moment(%(after)s)
        UNION ALL
        SELECT date_trunc('day', time), 1 FROM offbeat.recent_points
        WHERE series_id = %(series_id)s AND time > offbeat.moment(%(after)s)
        UNION ALL
        SELECT date_trunc('day', first_time), count FROM offbeat.waiting WHERE series_id = %(series_id)s
    ) parts
    GROUP BY day
)
SELECT offbeat.micros(coalesce(min(day), 'infinity')) AS window_end
FROM (SELECT day, sum(cost) OVER (ORDER BY day) - cost AS cost_before FROM days) totals
WHERE cost_before >= %(most)s

-- name: take_waiting
DELETE FROM offbeat.waiting WHERE series_id = %(series_id)s AND first_time < offbeat.moment(%(before)s) RETURNING samples

-- name: end_catch_up_turn
UPDATE offbeat.catch_ups
SET done = %(done)s, stale_since = offbeat.moment(%(stale_since)s), next_turn_at = clock_timestamp(), error = NULL
WHERE series_id = %(series_id)s

-- name: fail_catch_up
WITH marked AS (
    UPDATE offbeat.series SET status = 'catch-up failed', status_detail = %(error)s WHERE id = %(series_id)s
)
UPDATE offbeat.catch_ups SET error = %(error)s, next_turn_at = now() + interval '1 minute' WHERE series_id = %(series_id)s

-- name: ask_for_replay
INSERT INTO offbeat.replay_requests
SELECT id, shard, offbeat.moment(%(since)s) FROM offbeat.series WHERE id = ANY(%(ids)b::bigint[])

-- name: start_requested_replays
WITH asked AS (
    DELETE FROM offbeat.replay_requests WHERE shard = ANY(%(shards)s::smallint[]) RETURNING *
)
INSERT INTO offbeat.catch_ups AS c (series_id, shard, stale_since, first_arrival)
SELECT series_id, shard, min(since), 0 FROM asked GROUP BY 1, 2
ON CONFLICT (series_id) DO UPDATE SET done = false, stale_since = least(c.stale_since, excluded.stale_since)
RETURNING series_id
