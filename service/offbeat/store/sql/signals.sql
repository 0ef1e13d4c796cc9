-- name: list_ids_on_shards
SELECT id FROM offbeat.series WHERE shard = ANY(%(shards)s::smallint[])

-- name: read_rhythms
SELECT string_agg(int8send(series_id), '') AS ids, string_agg(rhythm, '') AS rhythms
FROM offbeat.rhythms r JOIN offbeat.series s ON s.id = r.series_id
WHERE s.shard = ANY(%(shards)s::smallint[]) AND s.status <> 'retired' AND length(rhythm) = %(size)s

-- name: save_rhythms
INSERT INTO offbeat.rhythms
SELECT id, substr(%(rhythms)b::bytea, (place::int - 1) * %(size)s + 1, %(size)s)
FROM unnest(%(ids)b::bigint[]) WITH ORDINALITY AS given (id, place) JOIN offbeat.series USING (id)
ON CONFLICT (series_id) DO UPDATE SET rhythm = excluded.rhythm

-- name: read_silence_facts
-- `kin` is the series and all that it is made from: a counter, or members and their counters.
SELECT s.id, offbeat.micros(coalesce(last.time, '-infinity')) AS last_time,
       s.status = 'retired' OR coalesce(s.ended_at >= last.time, false) AS has_ended,
       coalesce(pulled.is_down, false) AS source_is_down,
       offbeat.micros(coalesce(pulled.read_through, 'infinity')) AS read_through,
       pulled.last_queued_at IS NOT NULL AND (
           EXISTS (SELECT FROM offbeat.packed_inbox WHERE received_at <= pulled.last_queued_at)
           OR EXISTS (SELECT FROM offbeat.catch_ups WHERE series_id = ANY(kin.ids) AND error IS NULL)
           OR EXISTS (
               SELECT FROM offbeat.bucket_marks JOIN offbeat.bucketed USING (series_id)
               WHERE series_id = s.id AND since < closed_until)
       ) AS may_be_on_its_way
FROM offbeat.series s,
LATERAL (SELECT last_time AS time FROM offbeat.recent_span(s.id) OFFSET 0) last,
LATERAL (
    SELECT ARRAY[s.id, s.derived_from] || array_agg(part.id) || array_agg(part.derived_from) AS ids
    FROM offbeat.members m JOIN offbeat.series part ON part.id = m.member_id WHERE m.series_id = s.id
) kin,
LATERAL (
    SELECT bool_or(error IS NOT NULL OR is_late) AS is_down, min(read_through) AS read_through,
           max(last_queued_at) AS last_queued_at
    FROM offbeat.source_series JOIN offbeat.sources ON name = source WHERE series_id = ANY(kin.ids)
) pulled
WHERE s.id = ANY(%(ids)b::bigint[])

-- name: list_backfilled_sources
SELECT name, history_until FROM offbeat.sources WHERE read_through >= history_until

-- name: list_pulled_series
-- Each as it is scored, so a counter as its rate.
SELECT coalesce(rate.id, s.id) AS id,
       EXISTS (SELECT FROM offbeat.packed_inbox WHERE is_history)
       OR EXISTS (SELECT FROM offbeat.catch_ups WHERE series_id IN (s.id, rate.id) AND error IS NULL) AS is_behind
FROM offbeat.source_series m JOIN offbeat.series s ON s.id = m.series_id
LEFT JOIN offbeat.series rate ON rate.derived_from = s.id AND rate.derivation = 'rate'
WHERE m.source = %(source)s AND coalesce(rate.shard, s.shard) = ANY(%(shards)s::smallint[])

-- name: read_latest_samples
-- A series' last few packs mostly hold enough. Slow series have too few in packs, and the rest lie in their last chunks.
SELECT string_agg(int8send(wanted.id) || timestamptz_send(p.time) || float8send(p.value), '') AS records
FROM unnest(%(ids)b::bigint[]) AS wanted (id),
LATERAL (
    SELECT coalesce(
        (SELECT first_time FROM (
            SELECT min(times[1]) OVER latest AS first_time, sum(cardinality(times)) OVER latest AS samples
            FROM offbeat.series_packs WHERE series_id = wanted.id WINDOW latest AS (ORDER BY last_time DESC)
        ) packs WHERE samples >= %(most)s LIMIT 1),
        (SELECT time FROM offbeat.recent_points(wanted.id, '-infinity', 'infinity') ORDER BY time DESC OFFSET %(most)s LIMIT 1),
        (SELECT min(day) FROM (
            SELECT day, sum(count) OVER (ORDER BY day DESC) - count AS newer FROM offbeat.chunks
            WHERE series_id = wanted.id ORDER BY day DESC LIMIT %(most)s) days WHERE newer < %(most)s),
        '-infinity') AS since
    OFFSET 0
) span,
LATERAL (SELECT * FROM offbeat.stored_points(wanted.id, span.since, 'infinity') ORDER BY time DESC LIMIT %(most)s) p
