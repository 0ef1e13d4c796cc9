-- name: take_unrouted
UPDATE offbeat.outbox o SET routed = true
FROM offbeat.incident_records i JOIN offbeat.series s ON s.id = i.series_id
WHERE i.id = o.incident_id
  AND o.id = ANY(ARRAY(SELECT id FROM offbeat.outbox WHERE NOT routed ORDER BY id LIMIT %(most)s))
RETURNING o.id, s.metric, offbeat.text_labels(s.labels) AS labels

-- name: add_deliveries
INSERT INTO offbeat.deliveries (outbox_id, channel) SELECT * FROM unnest(%(ids)b::bigint[], %(channels)b::text[])

-- name: list_due_channels
SELECT DISTINCT channel FROM offbeat.deliveries WHERE delivered_at IS NULL AND next_attempt_at <= now()

-- name: list_due_deliveries
-- Only the oldest transition of each incident that a channel still lacks, so that `resolved` never overtakes `firing`.
SELECT head.outbox_id AS id, head.attempts, head.status, i.id AS incident_id, i.series_id,
       s.metric, offbeat.text_labels(s.labels) AS labels, i.kind, i.summary, i.started_at, i.ended_at, i.ending,
       i.value, i.expected, i.lower, i.upper, offbeat.micros(now()) - offbeat.micros(i.last_anomaly_at) AS age_micros
FROM (
    SELECT DISTINCT ON (o.incident_id) d.*, o.incident_id, o.status
    FROM offbeat.deliveries d JOIN offbeat.outbox o ON o.id = d.outbox_id
    WHERE d.channel = %(channel)s AND d.delivered_at IS NULL
    ORDER BY o.incident_id, o.id
) head
JOIN offbeat.incident_records i ON i.id = head.incident_id
JOIN offbeat.series s ON s.id = i.series_id
WHERE head.next_attempt_at <= now()
ORDER BY head.attempts, head.outbox_id LIMIT %(most)s

-- name: mark_delivered
UPDATE offbeat.deliveries SET delivered_at = now(), attempts = attempts + 1, error = NULL
WHERE outbox_id = %(id)s AND channel = %(channel)s

-- name: mark_failed
UPDATE offbeat.deliveries
SET attempts = attempts + 1, error = %(error)s, next_attempt_at = now() + make_interval(secs => %(wait_seconds)s)
WHERE outbox_id = %(id)s AND channel = %(channel)s

-- name: retry_deliveries_now
UPDATE offbeat.deliveries SET next_attempt_at = '-infinity' WHERE delivered_at IS NULL AND next_attempt_at > now()
