-- name: list_incidents
SELECT i.id, i.series_id, s.metric, offbeat.text_labels(s.labels) AS labels, i.kind, i.summary,
       i.started_at, i.ended_at, i.ending, i.value, i.expected, i.lower, i.upper, i.rank,
       a.acked_at, a.acked_by, a.comment,
       coalesce((
           SELECT unsent_because FROM offbeat.outbox WHERE incident_id = i.id AND status = 'firing'
           ORDER BY id DESC LIMIT 1
       ), CASE WHEN i.told IS NULL AND i.started_at BETWEEN s.created_at AND s.created_at + interval '1 hour'
           THEN 'young series' WHEN i.told IS NULL THEN 'history' WHEN NOT EXISTS (
           SELECT FROM offbeat.outbox WHERE incident_id = i.id AND status = 'firing'
       ) THEN i.past_unsent_because END) AS unsent_because
FROM offbeat.incident_records i
JOIN offbeat.series s ON s.id = i.series_id
LEFT JOIN offbeat.acks a ON a.incident_id = i.id
WHERE CASE WHEN %(id)s::bigint IS NULL THEN NOT i.withdrawn ELSE i.id = %(id)s END
  AND coalesce(i.ended_at, 'infinity') >= offbeat.moment(%(since)s)
  AND (%(series_ids)s::bigint[] IS NULL OR i.series_id = ANY(%(series_ids)s))
ORDER BY i.ended_at IS NOT NULL, CASE WHEN i.ended_at IS NULL THEN coalesce(i.rank, 0.5) END DESC,
         i.started_at DESC, i.id DESC LIMIT %(most)s

-- name: list_series_with_incidents
SELECT id FROM offbeat.series
WHERE (%(metric)s::text IS NULL OR %(metric)s IN (metric, root_metric)) AND id IN (
    SELECT series_id FROM offbeat.incidents WHERE coalesce(ended_at, 'infinity') >= offbeat.moment(%(since)s))

-- name: count_incidents_by_metric
SELECT s.metric, count(*) AS incidents, count(*) FILTER (WHERE i.ended_at IS NULL) AS open,
       count(DISTINCT s.id) AS series
FROM offbeat.incidents i JOIN offbeat.series s ON s.id = i.series_id
WHERE coalesce(i.ended_at, 'infinity') >= offbeat.moment(%(since)s)
  AND (%(series_ids)s::bigint[] IS NULL OR i.series_id = ANY(%(series_ids)s))
GROUP BY s.metric ORDER BY 2 DESC, 1 LIMIT %(most)s

-- name: acknowledge_incidents
INSERT INTO offbeat.acks (incident_id, acked_by, comment)
SELECT unnest(%(ids)s::bigint[]), %(by)s, %(comment)s
ON CONFLICT (incident_id) DO UPDATE SET (acked_by, comment) = (excluded.acked_by, excluded.comment)

-- name: dismiss_incidents
UPDATE offbeat.incident_records
SET ended_at = greatest(now(), last_anomaly_at), ending = %(ending)s, dismissed = true,
    -- The other jobs close theirs when the cause has gone, and until then raise no new one.
    closed_at = CASE WHEN origin = 'detector' THEN greatest(now(), last_anomaly_at) END
WHERE id = ANY(%(ids)s::bigint[]) AND ended_at IS NULL
RETURNING id, told

-- name: add_silence
INSERT INTO offbeat.silences (selector, starts_at, ends_at, every, timezone, comment, created_by)
VALUES (%(selector)s, offbeat.moment(%(starts_at)s), nullif(offbeat.moment(%(ends_at)s), 'infinity'),
        %(every)s, %(timezone)s, %(comment)s, %(created_by)s)
RETURNING id

-- name: list_silences
SELECT id, selector, offbeat.micros(starts_at) AS starts_at, offbeat.micros(coalesce(ends_at, 'infinity')) AS ends_at,
       every, timezone, comment, created_by
FROM offbeat.silences
WHERE coalesce(ends_at, 'infinity') > greatest(starts_at, offbeat.moment(%(after)s))
ORDER BY id

-- name: end_silence
UPDATE offbeat.silences SET ends_at = least(ends_at, greatest(starts_at, now())) WHERE id = %(id)s RETURNING id
