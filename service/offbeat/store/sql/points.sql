-- name: read_samples
SELECT string_agg(int8send(p.series_id) || timestamptz_send(p.time) || float8send(p.value), '') AS records
FROM (
    SELECT series_id, offbeat.moment(since) AS since, offbeat.moment(until) AS until
    FROM unnest(%(series_ids)b::bigint[], %(since)b::bigint[], %(until)b::bigint[]) AS given (series_id, since, until)
    OFFSET 0
) wanted,
LATERAL (
    SELECT series_id, time, value
    FROM offbeat.stored_points(wanted.series_id, wanted.since, wanted.until) OFFSET 0
) p

-- name: read_points
SELECT string_agg(
    int8send(series_id) || timestamptz_send(time) || float8send(value)
    || float8send(expected) || float8send(lower) || float8send(upper) || float8send(score)
    || float8send(cma) || float8send(ema) || float8send(trend) || float8send(seasonal) || int2send(reason), '') AS records
FROM (SELECT offbeat.moment(%(since)s) AS since, offbeat.moment(%(until)s) AS until OFFSET 0) span,
LATERAL (SELECT * FROM offbeat.stored_points(%(series_id)s, since, until) OFFSET 0) p

-- name: delete_chunks
WITH span AS (
    SELECT offbeat.moment(%(since)s) - interval '24 hours' AS after, offbeat.moment(%(until)s) AS until
), summaries AS (
    DELETE FROM offbeat.day_summaries USING span WHERE series_id = %(series_id)s AND day > after AND day <= until
)
DELETE FROM offbeat.chunks USING span WHERE series_id = %(series_id)s AND day > after AND day <= until

-- name: read_day_summaries
-- Every day before the first one that is still in packs has a summary.
SELECT offbeat.micros(edge) AS uncovered_since, ARRAY(
    SELECT slots FROM offbeat.day_summaries WHERE series_id = id AND day >= offbeat.moment(since) AND day < edge ORDER BY day
) AS days
FROM unnest(%(series_ids)b::bigint[], %(since)b::bigint[], %(through)b::bigint[]) WITH ORDINALITY AS wanted (id, since, through, place),
LATERAL (
    SELECT greatest(offbeat.moment(since), date_trunc('day', least(offbeat.moment(through), first_time))) AS edge
    FROM offbeat.recent_span(id) OFFSET 0
) packed
ORDER BY place

-- name: find_finished_days
-- For a page of series, the oldest day in packs, if the series has moved on from it by more than most late samples are.
SELECT s.id AS series_id, CASE
    WHEN oldest.day > now() - interval '24 hours' OR EXISTS (SELECT FROM offbeat.catch_ups WHERE series_id = s.id) THEN NULL
    WHEN (SELECT last_time FROM offbeat.recent_span(s.id)) >= oldest.day + interval '25 hours' THEN offbeat.micros(oldest.day)
END AS day
FROM (
    SELECT id FROM offbeat.series
    WHERE id >= %(from_id)s AND shard = ANY(%(shards)s) AND (%(among)s::bigint[] IS NULL OR id = ANY(%(among)s::bigint[]))
    ORDER BY id LIMIT %(most)s
) s
LEFT JOIN LATERAL (
    SELECT date_trunc('day', last_time) AS day FROM offbeat.series_packs WHERE series_id = s.id ORDER BY last_time LIMIT 1
) oldest ON true
ORDER BY s.id

-- name: confirm_finished_days
-- As many of them as it takes to reach `most_packs`.
SELECT series_id, day FROM (
    SELECT id AS series_id, day, sum(packs) OVER (ORDER BY id) - packs AS packs_before
    FROM unnest(%(ids)b::bigint[], %(days)b::bigint[]) AS found (id, day), offbeat.moment(day) AS midnight,
    LATERAL (
        SELECT count(*) AS packs FROM offbeat.series_packs WHERE series_id = id AND last_time < midnight + interval '24 hours'
    ) sizes
    WHERE NOT EXISTS (SELECT FROM offbeat.catch_ups WHERE series_id = id OFFSET 0)
      AND (SELECT last_time FROM offbeat.recent_span(id)) >= midnight + interval '24 hours'
) finished
WHERE packs_before < %(most_packs)s

-- name: read_last_time
SELECT (
    SELECT offbeat.micros(last_time) FROM offbeat.series s JOIN offbeat.split_key(%(key)s) USING (digest), offbeat.recent_span(s.id)
) AS time
