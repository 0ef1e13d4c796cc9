-- name: count_points_by_day
SELECT series_id, offbeat.micros(day) AS day, count::bigint FROM offbeat.chunks
WHERE series_id = ANY(%(ids)s::bigint[])
  AND day > offbeat.moment(%(since)s) - interval '24 hours' AND day <= offbeat.moment(%(until)s)
UNION ALL
SELECT series_id, offbeat.micros(date_trunc('day', time)), count(*) FROM offbeat.recent_points
WHERE series_id = ANY(%(ids)s::bigint[]) AND time BETWEEN offbeat.moment(%(since)s) AND offbeat.moment(%(until)s)
GROUP BY series_id, date_trunc('day', time)
ORDER BY 1, 2
