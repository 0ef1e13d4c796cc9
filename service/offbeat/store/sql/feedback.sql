-- name: lock_incident
SELECT id FROM offbeat.incident_records WHERE id = %(id)s FOR NO KEY UPDATE

-- name: forget_verdict
DELETE FROM offbeat.verdicts WHERE incident_id = %(id)s

-- name: save_verdict
INSERT INTO offbeat.verdicts (incident_id, series_id, verdict, since, until, kind, is_rise, peak_score)
SELECT id, series_id, %(verdict)s, started_at, last_anomaly_at, kind,
       CASE WHEN origin = 'detector' THEN value >= expected END, peak_score
FROM offbeat.incident_records WHERE id = %(id)s

-- name: end_as_judged
-- Not dismissed: should it grow past what was called normal, it opens again.
UPDATE offbeat.incident_records SET ended_at = last_anomaly_at, ending = %(ending)s
WHERE id = %(id)s AND ended_at IS NULL
RETURNING id, told

-- name: read_tolerated_scores
SELECT series_id, is_rise, max(peak_score) AS score
FROM offbeat.verdicts normal
WHERE series_id = ANY(%(ids)b::bigint[]) AND verdict = 'normal' AND is_rise IS NOT NULL
GROUP BY 1, 2
