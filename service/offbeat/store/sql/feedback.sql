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

-- name: read_judged_scores
SELECT series_id, is_rise,
       coalesce(array_agg(peak_score) FILTER (WHERE verdict = 'normal'), '{}') AS normal,
       coalesce(array_agg(peak_score) FILTER (WHERE verdict = 'real'), '{}') AS real
FROM offbeat.verdicts
WHERE series_id = ANY(%(ids)b::bigint[]) AND is_rise IS NOT NULL AND peak_score IS NOT NULL
GROUP BY 1, 2

-- name: forget_ranks
UPDATE offbeat.incident_records SET rank = NULL
WHERE rank IS NOT NULL AND (id = %(id)s OR ended_at IS NULL) AND series_id IN (
    SELECT id FROM offbeat.series WHERE metric = (
        SELECT metric FROM offbeat.series s JOIN offbeat.incident_records i ON i.series_id = s.id WHERE i.id = %(id)s))

-- name: list_metrics_with_verdicts
SELECT s.metric FROM offbeat.verdicts v JOIN offbeat.series s ON s.id = v.series_id
WHERE v.is_rise IS NOT NULL
GROUP BY s.metric
HAVING least(count(*) FILTER (WHERE verdict = 'real'), count(*) FILTER (WHERE verdict = 'normal')) >= %(fewest)s

-- name: read_incidents_to_rank
-- The judged ones, and the recent ones that are open or have no rank yet.
SELECT i.id, i.series_id, v.verdict = 'real' AS is_real, coalesce(i.peak_score, 'NaN') AS peak_score, i.value,
       coalesce(i.expected, 'NaN') AS expected, coalesce(i.lower, 'NaN') AS lower, coalesce(i.upper, 'NaN') AS upper,
       offbeat.micros(i.started_at) AS started_at,
       offbeat.micros(i.last_anomaly_at) - offbeat.micros(i.started_at) AS length_micros
FROM offbeat.series s
JOIN offbeat.incident_records i ON i.series_id = s.id AND i.origin = 'detector'
LEFT JOIN offbeat.verdicts v ON v.incident_id = i.id
WHERE s.metric = %(metric)s AND (
    v.verdict IN ('real', 'normal')
    OR v.verdict IS NULL AND NOT i.withdrawn AND s.shard = ANY(%(shards)s::smallint[])
       AND (i.ended_at IS NULL OR i.rank IS NULL AND i.ended_at > now() - interval '7 days'))
ORDER BY i.series_id, i.id

-- name: save_ranks
UPDATE offbeat.incident_records i SET rank = new.rank
FROM unnest(%(ids)b::bigint[], %(ranks)b::float8[]) AS new (id, rank)
WHERE i.id = new.id AND i.id = ANY(ARRAY(
    SELECT id FROM offbeat.incident_records WHERE id = ANY(%(ids)b::bigint[]) FOR NO KEY UPDATE SKIP LOCKED))

-- name: read_verdict_spans
SELECT series_id, verdict, offbeat.micros(since) AS since, offbeat.micros(until) AS until
FROM offbeat.verdicts WHERE series_id = ANY(%(ids)b::bigint[]) AND is_rise IS NOT NULL ORDER BY since

-- name: replay_for_verdict
INSERT INTO offbeat.replay_requests
SELECT s.id, s.shard, v.since FROM offbeat.verdicts v JOIN offbeat.series s ON s.id = v.series_id
WHERE v.incident_id = %(id)s AND v.verdict <> 'normal' AND v.is_rise IS NOT NULL

-- name: extend_real_verdicts
-- An incident may be called real while it is still going on.
WITH extended AS (
    UPDATE offbeat.verdicts v SET until = i.last_anomaly_at
    FROM offbeat.incident_records i JOIN offbeat.series s ON s.id = i.series_id
    WHERE i.id = v.incident_id AND v.verdict = 'real' AND i.ending = 'recovered' AND i.last_anomaly_at > v.until
      AND i.origin = 'detector' AND s.shard = ANY(%(shards)s::smallint[])
    RETURNING s.id, s.shard, v.since
)
INSERT INTO offbeat.replay_requests SELECT * FROM extended
