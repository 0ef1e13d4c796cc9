-- name: read_arrival_spans
SELECT shard, min(arrival) AS first, max(arrival) AS last, count(*) AS size
FROM offbeat.inbox_by_shard WHERE shard = ANY(%(shards)s::smallint[]) GROUP BY shard

-- name: drain_partition
-- Only what would break the aggregates is turned away here. Times and values are checked with those of other ways in.
WITH drained AS (
    DELETE FROM offbeat.inbox_{shard} WHERE arrival < %(cut)s
    RETURNING metric, labels, time, value, arrival, received_at,
              CASE WHEN octet_length(metric) > %(max_key_bytes)s OR offbeat.is_huge(labels) THEN NULL
                  ELSE textsend(coalesce(labels::text, '{}') || chr(1) || metric) END AS key
), checked AS NOT MATERIALIZED (
    SELECT *, CASE
        WHEN metric IS NULL OR metric = '' THEN 'metric is missing'
        WHEN jsonb_typeof(labels) <> 'object' THEN 'labels are not an object'
        WHEN key IS NULL OR length(key) > %(max_key_bytes)s THEN format('metric and labels are over %%s bytes', %(max_key_bytes)s)
        WHEN time IS NULL THEN 'time is missing'
        WHEN value IS NULL THEN 'value is missing'
        WHEN time < '0001-01-01Z' OR time >= '10000-01-01Z' THEN 'time is outside years 1 to 9999'
    END AS fault
    FROM drained
), rejected AS (
    INSERT INTO offbeat.rejected (metric, labels, time, value, reason)
    SELECT metric, labels, time, value, fault FROM checked WHERE fault IS NOT NULL
)
SELECT string_agg(key, '\x00') AS keys,
       string_agg(timestamptz_send(time) || float8send(value) || int8send(arrival) || timestamptz_send(received_at), '')
           AS records
FROM checked WHERE fault IS NULL GROUP BY arrival / %(most_a_row)s

-- name: list_packed
SELECT arrival, count AS size FROM offbeat.packed_inbox WHERE shard = ANY(%(shards)s::smallint[])
ORDER BY arrival LIMIT %(most)s

-- name: drain_packed
DELETE FROM offbeat.packed_inbox WHERE shard = ANY(%(shards)s::smallint[]) AND arrival < %(cut)s
RETURNING samples, arrival, offbeat.micros(received_at) AS received_at, is_history

-- name: enqueue
INSERT INTO offbeat.packed_inbox (shard, received_at, is_history, count, samples)
SELECT shard, offbeat.moment(%(received_at)s), %(is_history)s, length(samples) / %(sample_bytes)s, samples
FROM unnest(%(shards)b::smallint[], %(samples)b::bytea[]) AS given (shard, samples)

-- name: reject_by_key
INSERT INTO offbeat.rejected (metric, labels, time, value, reason)
SELECT name.metric, name.labels, offbeat.moment(given.time), given.value, %(reason)s
FROM unnest(%(keys)b::text[], %(times)b::bigint[], %(values)b::float8[]) AS given (key, time, value),
     offbeat.split_key(given.key) name

-- name: reject_replaced
INSERT INTO offbeat.rejected (metric, labels, time, value, reason)
SELECT s.metric, s.labels, offbeat.moment(old.time), old.value, 'replaced'
FROM unnest(%(ids)b::bigint[], %(times)b::bigint[], %(values)b::float8[]) AS old (id, time, value)
JOIN offbeat.series s USING (id)

-- name: read_last_arrival
SELECT last_value + is_called::int - 1 AS arrival FROM offbeat.arrivals

-- name: has_unscored
SELECT EXISTS (SELECT FROM offbeat.inbox WHERE arrival <= %(last_arrival)s)
    OR EXISTS (SELECT FROM offbeat.packed_inbox WHERE arrival <= %(last_arrival)s)
    OR EXISTS (SELECT FROM offbeat.replay_requests)
    OR EXISTS (SELECT FROM offbeat.catch_ups WHERE error IS NULL AND first_arrival <= %(last_arrival)s) AS answer

-- name: find_bloated_partitions
SELECT shard, NOT EXISTS (SELECT FROM offbeat.inbox_by_shard i WHERE i.shard = owned.shard) AS is_empty
FROM unnest(%(shards)s::smallint[]) AS owned (shard)
WHERE pg_relation_size(('offbeat.inbox_' || shard)::regclass) > %(most_bytes)s

-- name: has_work_for_tick
SELECT EXISTS (SELECT FROM offbeat.inbox_by_shard WHERE shard = ANY(%(shards)s::smallint[]))
    OR EXISTS (SELECT FROM offbeat.packed_inbox WHERE shard = ANY(%(shards)s::smallint[]))
    OR EXISTS (SELECT FROM offbeat.replay_requests WHERE shard = ANY(%(shards)s::smallint[]))
    OR EXISTS (SELECT FROM offbeat.catch_ups WHERE done AND shard = ANY(%(shards)s::smallint[])) AS answer

-- name: vacuum_partition
VACUUM (SKIP_LOCKED) offbeat.inbox_{shard}

-- name: vacuum_and_truncate
VACUUM (SKIP_LOCKED, TRUNCATE) offbeat.inbox_{shard}

-- name: trim_rejected
-- The planner's estimate says when to look, since counting would cost more than all the other housekeeping.
DELETE FROM offbeat.rejected
WHERE (SELECT reltuples FROM pg_class WHERE oid = 'offbeat.rejected'::regclass) > 1.1 * %(most)s
  AND rejected_at < (SELECT rejected_at FROM offbeat.rejected ORDER BY 1 DESC OFFSET %(most)s LIMIT 1)
