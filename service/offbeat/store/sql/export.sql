-- name: count_points_by_day
SELECT series_id, offbeat.micros(day) AS day, count::bigint FROM offbeat.chunks
WHERE series_id = ANY(%(ids)s::bigint[])
  AND day > offbeat.moment(%(since)s) - interval '24 hours' AND day <= offbeat.moment(%(until)s)
UNION ALL
SELECT id, offbeat.micros(day), count FROM unnest(%(ids)s::bigint[]) id, LATERAL (
    SELECT date_trunc('day', time) AS day, count(*)
    FROM offbeat.recent_points(id, offbeat.moment(%(since)s), offbeat.moment(%(until)s)) GROUP BY 1
) days
ORDER BY 1, 2
