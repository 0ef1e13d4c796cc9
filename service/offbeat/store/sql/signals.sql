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
SELECT s.id, offbeat.micros(coalesce(last.time, '-infinity')) AS last_time,
       s.status = 'retired' OR coalesce(s.ended_at >= last.time, false) AS has_ended,
       EXISTS (
           SELECT FROM offbeat.source_series JOIN offbeat.sources ON name = source
           WHERE series_id IN (s.id, s.derived_from) AND (error IS NOT NULL OR is_waiting)
       ) AS source_is_held
FROM offbeat.series s, LATERAL (SELECT max(time) AS time FROM offbeat.recent_points WHERE series_id = s.id) last
WHERE s.id = ANY(%(ids)b::bigint[])

-- name: read_latest_samples
-- Slow series have too few rows, and the rest lie in their last chunks.
SELECT string_agg(int8send(wanted.id) || timestamptz_send(p.time) || float8send(p.value), '') AS records
FROM unnest(%(ids)b::bigint[]) AS wanted (id),
LATERAL (
    SELECT coalesce(
        (SELECT time FROM offbeat.recent_points WHERE series_id = wanted.id ORDER BY time DESC OFFSET %(most)s LIMIT 1),
        (SELECT min(day) FROM (
            SELECT day, sum(count) OVER (ORDER BY day DESC) - count AS newer FROM offbeat.chunks
            WHERE series_id = wanted.id ORDER BY day DESC LIMIT %(most)s) days WHERE newer < %(most)s),
        '-infinity') AS since
    OFFSET 0
) span,
LATERAL (SELECT * FROM offbeat.stored_points(wanted.id, span.since, 'infinity') ORDER BY time DESC LIMIT %(most)s) p
