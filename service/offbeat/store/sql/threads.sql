-- name: has_unrouted
SELECT EXISTS (SELECT FROM offbeat.outbox WHERE NOT routed) AS answer

-- name: list_transitions
-- What is held back is looked at again in a review, and whenever there is news of its incident.
WITH new AS (
    SELECT id, incident_id FROM offbeat.outbox WHERE NOT routed ORDER BY id LIMIT %(most)s
), chosen AS (
    SELECT id FROM new
    UNION ALL
    SELECT id FROM offbeat.outbox WHERE held AND (%(review)s OR incident_id IN (SELECT incident_id FROM new))
)
SELECT o.id, o.status, o.held, i.id AS incident_id, i.series_id, i.origin, i.dismissed OR i.withdrawn AS is_final,
       offbeat.micros(i.started_at) AS started_at, offbeat.micros(i.last_anomaly_at) AS last_anomaly_at,
       offbeat.micros(coalesce(i.closed_at, i.ended_at, i.last_anomaly_at)) AS closed_at
FROM chosen JOIN offbeat.outbox o USING (id) JOIN offbeat.incident_records i ON i.id = o.incident_id
ORDER BY o.id

-- name: mark_routed
UPDATE offbeat.outbox o SET routed = true, held = new.held, unsent_because = new.unsent_because
FROM unnest(%(ids)b::bigint[], %(held)b::boolean[], %(reasons)b::text[]) AS new (id, held, unsent_because)
WHERE o.id = new.id

-- name: list_restless_incidents
-- The labels name a sender for Prometheus, OpenTelemetry and Telegraf.
WITH sent AS NOT MATERIALIZED (
    SELECT id, created_at, coalesce(labels ->> 'job', labels ->> 'service.name', labels ->> 'host') AS sender
    FROM offbeat.series
), restless AS (
    SELECT sender, min(s.created_at) AS since
    FROM generate_series(offbeat.moment(%(now)s) - interval '1 hour', offbeat.moment(%(now)s), '1 minute') minute,
         LATERAL (
             SELECT series_id FROM offbeat.incident_records begun
             WHERE started_at > minute AND started_at <= minute + interval '1 minute'
               AND origin = 'detector' AND NOT withdrawn AND NOT EXISTS (
                   SELECT FROM offbeat.outbox WHERE incident_id = begun.id AND unsent_because <> 'restless')
             LIMIT %(sampled_a_minute)s
         ) recent
    JOIN sent s ON s.id = recent.series_id
    GROUP BY 1 HAVING count(DISTINCT minute) >= %(least_minutes)s AND count(DISTINCT s.id) >= %(least_series)s
)
SELECT i.id
FROM offbeat.incident_records i
JOIN sent s ON s.id = i.series_id
JOIN restless USING (sender)
CROSS JOIN offbeat.moment(offbeat.micros(i.started_at) - %(calm_for)s) calm_since
CROSS JOIN LATERAL (
    SELECT EXISTS (SELECT FROM offbeat.chunks WHERE series_id = s.id AND day < calm_since - interval '24 hours')
) imported (has_history)
WHERE i.id = ANY(%(ids)b::bigint[])
  AND (since > offbeat.moment(%(now)s - %(calm_for)s) AND NOT has_history OR (
      offbeat.micros(i.last_anomaly_at) - offbeat.micros(i.started_at) < %(lasting_for)s
      AND (s.created_at > calm_since AND NOT has_history OR EXISTS (
          SELECT FROM offbeat.incident_records earlier
          WHERE earlier.series_id = s.id AND earlier.origin = 'detector' AND NOT earlier.withdrawn
            AND earlier.started_at > calm_since AND earlier.started_at < i.started_at))))

-- name: list_recent_alerts
SELECT a.channel, a.series_id, i.origin, a.first_incident_id, a.incident_id, offbeat.micros(a.started_at) AS started_at,
       offbeat.micros(coalesce(i.closed_at, i.ended_at, i.last_anomaly_at)) AS closed_at,
       a.thread_id, a.reopenings, a.status, offbeat.micros(a.calm_since) AS calm_since
FROM offbeat.alerts a JOIN offbeat.incident_records i ON i.id = a.incident_id
WHERE a.series_id = ANY(%(series_ids)b::bigint[])
  AND (a.is_live OR a.calm_since >= offbeat.moment(%(calm_after)s) OR a.first_incident_id = ANY(%(incident_ids)b::bigint[]))
ORDER BY a.started_at

-- name: save_alerts
INSERT INTO offbeat.alerts (
    thread_id, channel, first_incident_id, incident_id, series_id, started_at, reopenings, calm_since, status)
SELECT thread_id, channel, first_incident_id, incident_id, series_id, offbeat.moment(started_at), reopenings,
       offbeat.moment(calm_since), status
FROM json_to_recordset(%(rows)s::json) AS new (
    thread_id uuid, channel text, first_incident_id bigint, incident_id bigint, series_id bigint, started_at bigint,
    reopenings integer, calm_since bigint, status text)
ON CONFLICT (channel, first_incident_id) DO UPDATE
SET (incident_id, reopenings, calm_since, status) = (
    excluded.incident_id, excluded.reopenings, excluded.calm_since, excluded.status)

-- name: list_seats
SELECT channel, severity, group_key, id, traits,
       offbeat.micros(started_at) AS started_at, offbeat.micros(opened_at) AS opened_at
FROM offbeat.threads
WHERE told IS DISTINCT FROM 'resolved' AND group_key = ANY(%(keys)b::text[])
ORDER BY opened_at DESC

-- name: add_threads
INSERT INTO offbeat.threads (id, channel, severity, group_key, traits, started_at, opened_at)
SELECT id, channel, severity, key, traits, offbeat.moment(started_at), offbeat.moment(opened_at)
FROM json_to_recordset(%(rows)s::json) AS new (
    id uuid, channel text, severity text, key text, traits text[], started_at bigint, opened_at bigint)

-- name: settle_flapping_alerts
-- Calm by the clock, or by the samples, if those come faster than they were taken.
UPDATE offbeat.alerts a SET status = 'resolved'
FROM offbeat.incident_records i
WHERE i.id = a.incident_id AND a.is_live AND a.status = 'firing' AND a.calm_since IS NOT NULL
  AND (a.calm_since <= offbeat.moment(%(now)s - %(window)s) OR EXISTS (
      SELECT FROM offbeat.stored_points(a.series_id, i.closed_at + %(window)s * interval '1 microsecond', 'infinity')))

-- name: list_live_threads
SELECT t.id, t.channel, t.severity, t.group_key, t.told, offbeat.micros(t.opened_at) AS opened_at,
       offbeat.micros(coalesce(t.sent_at, t.opened_at)) AS sent_at, t.sent_count,
       count(*) FILTER (WHERE a.status = 'firing') AS firing,
       count(*) FILTER (WHERE a.status = 'firing' AND acks.incident_id IS NULL) AS unacked,
       count(*) FILTER (WHERE a.told IS DISTINCT FROM 'firing') AS untold,
       count(*) FILTER (WHERE a.told = 'firing' AND a.status = 'resolved') AS newly_resolved
FROM offbeat.alerts a
JOIN offbeat.threads t ON t.id = a.thread_id
LEFT JOIN offbeat.acks USING (incident_id)
WHERE a.is_live
GROUP BY t.id ORDER BY t.group_key = %(digest)s, t.started_at, min(a.first_incident_id)

-- name: read_spending
SELECT d.channel, t.severity, count(*) AS messages,
       offbeat.micros(coalesce(max(t.opened_at) FILTER (WHERE t.group_key = %(digest)s), '-infinity')) AS last_digest_at
FROM offbeat.deliveries d JOIN offbeat.threads t ON t.id = d.thread_id
WHERE d.created_at > offbeat.moment(%(now)s) - interval '1 hour'
GROUP BY 1, 2

-- name: fold_thread
-- Into the digest that is waiting to go out. If none is, the thread becomes it.
WITH waiting AS (
    SELECT id FROM offbeat.threads
    WHERE channel = %(channel)s AND severity = %(severity)s AND group_key = %(digest)s AND told IS NULL LIMIT 1
), moved AS (
    UPDATE offbeat.alerts SET thread_id = waiting.id FROM waiting WHERE thread_id = %(id)s
)
UPDATE offbeat.threads
SET group_key = %(digest)s, told = (SELECT 'resolved' FROM waiting), sent_at = opened_at
WHERE id = %(id)s

-- name: list_members
-- Of a thread since it last opened, or with no thread, all that a channel has been told of lately.
SELECT a.first_incident_id, a.incident_id, a.series_id, s.metric, offbeat.text_labels(s.labels) AS labels, t.severity,
       a.status, a.told, a.reopenings, offbeat.micros(a.started_at) AS first_started_at, i.origin, i.kind, i.summary,
       offbeat.micros(i.started_at) AS started_at, offbeat.micros(i.last_anomaly_at) AS last_anomaly_at,
       offbeat.micros(i.ended_at) AS ended_at, i.ending, i.value, i.expected, i.lower, i.upper,
       (SELECT micros[cardinality(micros)] FROM offbeat.forecast_records
        WHERE series_id = a.series_id AND i.origin = 'forecast') AS forecast_until,
       s.root_metric
FROM offbeat.alerts a
JOIN offbeat.threads t ON t.id = a.thread_id
JOIN offbeat.incident_records i ON i.id = a.incident_id
JOIN offbeat.series s ON s.id = a.series_id
WHERE a.channel = %(channel)s AND (%(thread_id)s::uuid IS NULL OR a.thread_id = %(thread_id)s)
  AND (a.is_live OR a.told_at > offbeat.moment(%(told_after)s))
ORDER BY i.peak_score DESC NULLS LAST, abs(i.value) DESC NULLS LAST, a.first_incident_id

-- name: count_series_with
SELECT count(*) AS series FROM offbeat.series
WHERE (%(metric)s::text IS NULL OR metric = %(metric)s) AND status <> 'unwatched'
  -- The first label alone rules out most series, and far faster than turning all their labels into text.
  AND (%(label)s::text IS NULL OR coalesce(labels ->> %(label)s::text, '') = %(labels)s::jsonb ->> %(label)s::text)
  AND (%(label)s::text IS NULL OR labels @> %(labels)s::jsonb OR offbeat.text_labels(labels) @> %(labels)s::jsonb)

-- name: mark_told
WITH alerts AS (
    UPDATE offbeat.alerts
    SET told = CASE WHEN told IS NULL THEN 'firing' ELSE status END, told_at = offbeat.moment(%(now)s)
    WHERE thread_id = %(id)s AND told IS DISTINCT FROM status AND %(news)s <> 'acknowledged'
)
UPDATE offbeat.threads
SET told = %(news)s, sent_at = offbeat.moment(%(now)s),
    sent_count = CASE WHEN %(opens)s THEN 1 ELSE sent_count + 1 END,
    opened_at = CASE WHEN %(opens)s THEN offbeat.moment(%(now)s) ELSE opened_at END
WHERE id = %(id)s

-- name: forget_old_threads
DELETE FROM offbeat.threads t
WHERE sent_at < offbeat.moment(%(before)s)
  AND NOT EXISTS (SELECT FROM offbeat.alerts WHERE thread_id = t.id AND is_live)
  AND NOT EXISTS (SELECT FROM offbeat.deliveries WHERE thread_id = t.id AND finished_at IS NULL)

-- name: find_chart_span
WITH near AS (
    SELECT offbeat.micros(time) AS time
    FROM offbeat.points(%(series_id)s, offbeat.moment(%(at)s - %(reach)s), offbeat.moment(%(at)s + %(reach)s))
)
SELECT min(time) AS since, max(time) AS until, count(*) FILTER (WHERE time < %(at)s) AS earlier
FROM (
    (SELECT time FROM near WHERE time < %(at)s ORDER BY time DESC LIMIT %(most)s)
    UNION ALL
    (SELECT time FROM near WHERE time >= %(at)s ORDER BY time LIMIT %(most)s)
) nearest

-- name: read_chart_points
SELECT offbeat.micros(time) AS time, value, lower, upper, anomaly
FROM offbeat.drawn(%(series_id)s, offbeat.moment(%(since)s), offbeat.moment(%(until)s))
ORDER BY 1
