-- name: count_series_through
SELECT count(*) FROM offbeat.series WHERE id <= %(last_id)s AND shard = ANY(%(shards)s::smallint[])

-- name: list_due_forecasts
-- The longest neglected first. A series in the middle of a long replay has only part of its samples in place.
SELECT wanted.series_id, offbeat.micros(span.first_day) AS first_day, offbeat.micros(span.last) AS through
FROM unnest(%(ids)b::bigint[], %(bases)b::text[]) AS wanted (series_id, basis)
LEFT JOIN offbeat.forecast_records f USING (series_id),
LATERAL (
    SELECT last_time AS last, coalesce(
        (SELECT min(day) FROM offbeat.chunks WHERE series_id = wanted.series_id), date_trunc('day', first_time)
    ) AS first_day
    FROM offbeat.recent_span(wanted.series_id) OFFSET 0
) span
WHERE span.last IS NOT NULL
  AND (f.basis IS DISTINCT FROM wanted.basis OR span.last >= f.due_at OR span.last < f.through
       OR span.first_day < f.first_day)
  AND NOT EXISTS (
    SELECT FROM offbeat.catch_ups c WHERE c.series_id = wanted.series_id AND NOT done AND stale_since IS NOT NULL)
ORDER BY f.made_at NULLS FIRST, wanted.series_id

-- name: read_forecast_warning
SELECT offbeat.micros(now()) AS now, f.basis, i.id, i.ended_at IS NULL AS is_open, i.told,
       offbeat.micros(f.crossed_at) AS crossed_at
FROM (SELECT) always
LEFT JOIN offbeat.forecast_records f ON f.series_id = %(series_id)s
LEFT JOIN LATERAL (SELECT * FROM offbeat.incident_records WHERE id = f.incident_id FOR NO KEY UPDATE) i ON true

-- name: save_forecast
INSERT INTO offbeat.forecast_records (
    series_id, basis, first_day, through, due_at, model, error, micros, expected, lower, upper)
VALUES (
    %(series_id)s, %(basis)s, offbeat.moment(%(first_day)s), offbeat.moment(%(through)s), offbeat.moment(%(due_at)s),
    %(model)s, %(error)s, %(times)b::bigint[], %(expected)b::float8[], %(lower)b::float8[], %(upper)b::float8[])
ON CONFLICT (series_id) DO UPDATE
SET (basis, first_day, through, due_at, made_at, model, error, micros, expected, lower, upper) = (
    excluded.basis, excluded.first_day, excluded.through, excluded.due_at, excluded.made_at, excluded.model,
    excluded.error, excluded.micros, excluded.expected, excluded.lower, excluded.upper)

-- name: remove_other_forecasts
WITH removed AS (
    DELETE FROM offbeat.forecast_records f USING offbeat.series s
    WHERE s.id = f.series_id AND s.shard = ANY(%(shards)s::smallint[]) AND f.series_id <> ALL(%(kept)b::bigint[])
    RETURNING f.incident_id
)
SELECT i.id, i.told FROM offbeat.incident_records i JOIN removed ON i.id = removed.incident_id WHERE i.ended_at IS NULL

-- name: open_forecast_warning
INSERT INTO offbeat.incident_records (series_id, origin, kind, started_at, last_anomaly_at, summary, value)
VALUES (
    %(series_id)s, 'forecast', 'forecast', offbeat.moment(%(through)s), offbeat.moment(%(through)s), %(summary)s, %(value)s)
ON CONFLICT DO NOTHING
RETURNING id

-- name: continue_forecast_warning
UPDATE offbeat.incident_records
SET last_anomaly_at = greatest(last_anomaly_at, offbeat.moment(%(through)s)), summary = coalesce(%(summary)s, summary)
WHERE id = %(id)s

-- name: set_forecast_warning
UPDATE offbeat.forecast_records SET incident_id = %(id)s, crossed_at = offbeat.moment(%(crossed_at)s::bigint)
WHERE series_id = %(series_id)s
