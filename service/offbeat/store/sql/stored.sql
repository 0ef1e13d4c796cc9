-- name: list_series_named
SELECT id FROM offbeat.series
WHERE id > %(after)s
  AND (%(metric)s::text IS NULL OR metric = %(metric)s OR %(with_derived)s AND root_metric = %(metric)s)
ORDER BY id LIMIT %(most)s

-- name: retry_catch_ups
UPDATE offbeat.catch_ups SET error = NULL, next_turn_at = now() WHERE series_id = ANY(%(ids)b::bigint[]) AND error IS NOT NULL

-- name: list_failed_catch_ups
SELECT series_id, error FROM offbeat.catch_ups WHERE series_id = ANY(%(ids)b::bigint[]) AND error IS NOT NULL ORDER BY 1
