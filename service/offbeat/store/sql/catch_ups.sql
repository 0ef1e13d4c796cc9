-- name: request_catch_up
-- A series with samples waiting goes ahead of those that only relearn.
INSERT INTO offbeat.catch_ups AS c (series_id, shard, first_arrival, next_turn_at)
SELECT id, shard, %(first_arrival)s, now() - interval '1 day'
FROM offbeat.series WHERE id = ANY(%(ids)b::bigint[])
ON CONFLICT (series_id) DO UPDATE SET done = false

-- name: release_finished
WITH finished AS (
    DELETE FROM offbeat.catch_ups WHERE done AND shard = ANY(%(shards)s::smallint[]) RETURNING series_id
)
DELETE FROM offbeat.waiting WHERE series_id = ANY(ARRAY(SELECT series_id FROM finished)) RETURNING samples

-- name: read_behind
SELECT string_agg(int8send(series_id), '') AS ids FROM offbeat.catch_ups WHERE shard = ANY(%(shards)s::smallint[])

-- name: claim_catch_up
-- The lock is the claim, so it ends with the transaction or its process, and nothing is left to clear away.
SELECT series_id, shard FROM offbeat.catch_ups
WHERE NOT done AND next_turn_at <= now() AND shard = ANY(%(shards)s::smallint[])
ORDER BY next_turn_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED

-- name: list_shards_under_rules
SELECT shard FROM offbeat.shards s JOIN offbeat.workers w ON w.id = s.worker_id WHERE w.rules_digest = %(rules_digest)s

-- name: measure_due_catch_ups
-- Of the first few: how many, and roughly how many days they have to replay.
SELECT count(*) AS series, coalesce(sum(
    (SELECT count(*) FROM offbeat.chunks WHERE series_id = due.series_id AND day >= due.stale_since)
    + (SELECT count(*) FROM offbeat.waiting WHERE series_id = due.series_id)), 0)::bigint AS days
FROM (SELECT series_id, stale_since FROM offbeat.catch_ups WHERE NOT done AND next_turn_at <= now() LIMIT %(most)s) due

-- name: count_free_connections
SELECT current_setting('max_connections')::int - (SELECT sum(numbackends) FROM pg_stat_database)::int AS connections

-- name: read_stale_since
SELECT offbeat.micros(least(
    stale_since, (SELECT min(first_time) FROM offbeat.waiting WHERE series_id = %(series_id)s), 'infinity'
)) AS since, (SELECT offbeat.micros(at) FROM offbeat.cuts WHERE series_id = %(series_id)s) AS cut_at
FROM offbeat.catch_ups WHERE series_id = %(series_id)s AND NOT done

-- name: find_window_end
-- The start of the first day that no longer fits. A day costs a fit, which is as dear as some hundreds of samples.
WITH days AS (
    SELECT day, sum(count) + %(cost_of_a_day)s AS cost
    FROM (
        SELECT day, count FROM offbeat.chunks WHERE series_id = %(series_id)s AND day > offbeat.moment(%(after)s)
        UNION ALL
        SELECT date_trunc('day', time), 1 FROM offbeat.recent_points(%(series_id)s, offbeat.moment(%(after)s + 1), 'infinity')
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
-- A request for a series that is in the middle of a turn stays for a later tick, which must wait for nobody.
WITH behind AS MATERIALIZED (
    SELECT series_id FROM offbeat.catch_ups
    WHERE series_id IN (SELECT series_id FROM offbeat.replay_requests WHERE shard = ANY(%(shards)s::smallint[]))
    FOR NO KEY UPDATE SKIP LOCKED
), asked AS (
    DELETE FROM offbeat.replay_requests r
    WHERE shard = ANY(%(shards)s::smallint[])
      AND (series_id IN (SELECT series_id FROM behind)
           OR NOT EXISTS (SELECT FROM offbeat.catch_ups WHERE series_id = r.series_id))
    RETURNING *
), started AS (
    INSERT INTO offbeat.catch_ups AS c (series_id, shard, stale_since, first_arrival)
    SELECT series_id, shard, min(since), 0 FROM asked
    WHERE EXISTS (SELECT FROM offbeat.series WHERE id = series_id) GROUP BY 1, 2
    ON CONFLICT (series_id) DO UPDATE SET done = false, stale_since = least(c.stale_since, excluded.stale_since)
)
SELECT DISTINCT series_id FROM asked

-- name: queue_relearning
INSERT INTO offbeat.relearnings SELECT id, shard FROM offbeat.series WHERE id = ANY(%(ids)b::bigint[]) ORDER BY id
ON CONFLICT DO NOTHING

-- name: start_relearning
-- Fills the queue of catch-ups up to `most`: a series in that queue alerts nobody until its turn is over.
WITH under_way AS (
    SELECT FROM offbeat.catch_ups WHERE NOT done AND next_turn_at <= now() AND shard = ANY(%(shards)s::smallint[])
    UNION ALL
    SELECT FROM offbeat.replay_requests WHERE shard = ANY(%(shards)s::smallint[])
    LIMIT %(most)s
), started AS (
    DELETE FROM offbeat.relearnings WHERE series_id = ANY(ARRAY(
        SELECT series_id FROM offbeat.relearnings WHERE shard = ANY(%(shards)s::smallint[])
        ORDER BY series_id LIMIT %(most)s - (SELECT count(*) FROM under_way) FOR UPDATE SKIP LOCKED))
    RETURNING *
)
INSERT INTO offbeat.replay_requests SELECT series_id, shard, '-infinity' FROM started RETURNING series_id
