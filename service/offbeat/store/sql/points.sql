-- name: read_samples
SELECT string_agg(int8send(p.series_id) || timestamptz_send(p.time) || float8send(p.value), '') AS records
FROM unnest(%(series_ids)b::bigint[], %(since)b::bigint[], %(until)b::bigint[]) AS wanted (series_id, since, until),
LATERAL (
    SELECT series_id, time, value
    FROM offbeat.stored_points(wanted.series_id, offbeat.moment(wanted.since), offbeat.moment(wanted.until))
    LIMIT %(most)s::bigint
) p

-- name: read_points
SELECT string_agg(
    int8send(series_id) || timestamptz_send(time) || float8send(value)
    || float8send(expected) || float8send(lower) || float8send(upper) || float8send(score)
    || float8send(cma) || float8send(ema) || float8send(trend) || float8send(seasonal) || int2send(reason), '') AS records
FROM offbeat.stored_points(%(series_id)s, offbeat.moment(%(since)s), offbeat.moment(%(until)s))

-- name: delete_points
WITH span AS (
    SELECT offbeat.moment(%(since)s) AS since, offbeat.moment(%(until)s) AS until
), chunks AS (
    DELETE FROM offbeat.chunks USING span
    WHERE series_id = %(series_id)s AND day > since - interval '24 hours' AND day <= until
), summaries AS (
    DELETE FROM offbeat.day_summaries USING span
    WHERE series_id = %(series_id)s AND day > since - interval '24 hours' AND day <= until
)
DELETE FROM offbeat.recent_points USING span WHERE series_id = %(series_id)s AND time BETWEEN since AND until

-- name: read_day_summaries
-- Every day before the first one that is still in rows has a summary.
WITH edge AS (
    SELECT greatest(offbeat.moment(%(since)s), date_trunc('day', least(offbeat.moment(%(through)s), min(time)))) AS day
    FROM offbeat.recent_points
    WHERE series_id = %(series_id)s
)
SELECT offbeat.micros(edge.day) AS uncovered_since, (
    SELECT string_agg(s.slots, '' ORDER BY s.day)
    FROM offbeat.day_summaries s
    WHERE s.series_id = %(series_id)s AND s.day >= offbeat.moment(%(since)s) AND s.day < edge.day
) AS slots
FROM edge

-- name: find_finished_days
-- For a page of series, the oldest day in rows, if the series has moved on from it by more than most late samples are.
SELECT s.id AS series_id, s.shard, CASE WHEN span.last >= span.day + interval '25 hours' THEN offbeat.micros(span.day) END AS day
FROM (
    SELECT id, shard FROM offbeat.series WHERE id >= %(from_id)s AND shard = ANY(%(shards)s) ORDER BY id LIMIT %(most)s
) s,
LATERAL (
    SELECT date_trunc('day', min(time)) AS day, max(time) AS last FROM offbeat.recent_points WHERE series_id = s.id
) span
ORDER BY s.id

-- name: read_last_time
-- A series' last day is always in rows.
SELECT offbeat.micros(max(time)) AS time FROM offbeat.recent_points
WHERE series_id = (SELECT id FROM offbeat.series JOIN offbeat.split_key(%(key)s) USING (digest))
