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
DELETE FROM offbeat.forecast_records f USING offbeat.series s
WHERE s.id = f.series_id AND s.shard = ANY(%(shards)s::smallint[]) AND f.series_id <> ALL(%(kept)b::bigint[])
RETURNING f.series_id

-- name: read_forecast_warning
-- One that a person has ended is still in force, so that the same trouble raises no second one.
SELECT offbeat.micros(now()) AS now, f.basis, i.id IS NOT NULL AS is_in_force,
       offbeat.micros(i.last_anomaly_at) AS crossed_at, i.summary
FROM (SELECT) always
LEFT JOIN offbeat.forecast_records f ON f.series_id = %(series_id)s
LEFT JOIN offbeat.incident_records i ON i.series_id = %(series_id)s AND i.origin = 'forecast' AND i.closed_at IS NULL
