-- name: add_source
INSERT INTO offbeat.sources (name, created_at) VALUES (%(source)s, offbeat.moment(%(now)s)) ON CONFLICT DO NOTHING

-- name: list_source_names
SELECT name FROM offbeat.sources

-- name: forget_source
DELETE FROM offbeat.sources WHERE name = %(source)s

-- name: read_source
SELECT failures, error, is_late, last_arrival, alert_series_id, offbeat.micros(created_at) AS created_at
FROM offbeat.sources WHERE name = %(source)s

-- name: read_source_progress
SELECT definition,
       offbeat.micros(coalesce(read_since, '-infinity')) AS read_since,
       offbeat.micros(coalesce(read_through, '-infinity')) AS read_through,
       offbeat.micros(coalesce(history_until, '-infinity')) AS history_until,
       offbeat.micros(coalesce(newest_time, '-infinity')) AS newest_time,
       offbeat.micros(coalesce(changed_through, '-infinity')) AS changed_through
FROM offbeat.sources WHERE name = %(source)s

-- name: save_source_progress
UPDATE offbeat.sources
SET definition = %(definition)s, read_since = offbeat.moment(%(read_since)s),
    read_through = offbeat.moment(%(read_through)s), history_until = offbeat.moment(%(history_until)s),
    newest_time = nullif(offbeat.moment(%(newest_time)s), '-infinity'),
    changed_through = offbeat.moment(%(changed_through)s),
    last_arrival = (SELECT last_value + is_called::int - 1 FROM offbeat.arrivals), last_queued_at = now()
WHERE name = %(source)s

-- name: record_source_success
UPDATE offbeat.sources
SET last_attempt_at = offbeat.moment(%(now)s), last_success_at = offbeat.moment(%(now)s), error = NULL, failures = 0,
    is_waiting = %(is_waiting)s, is_late = %(is_late)s, warning = %(warning)s
WHERE name = %(source)s

-- name: record_source_failure
UPDATE offbeat.sources SET last_attempt_at = offbeat.moment(%(now)s), error = %(error)s, failures = failures + 1
WHERE name = %(source)s

-- name: read_source_series
SELECT m.series_id, s.metric, s.labels, offbeat.micros(m.first_time) AS first_time, m.definition
FROM offbeat.source_series m JOIN offbeat.series s ON s.id = m.series_id
WHERE m.source = %(source)s
ORDER BY m.series_id

-- name: claim_source_series
-- A source that has left the settings is no rival, so a renamed one takes its series along.
INSERT INTO offbeat.source_series AS old (source, series_id, first_time, definition)
SELECT %(source)s, s.id, offbeat.moment(given.first_time), %(definition)s
FROM unnest(%(keys)b::text[], %(first_times)b::bigint[]) AS given (key, first_time), offbeat.split_key(given.key) name
JOIN offbeat.series s USING (digest)
ORDER BY s.id
ON CONFLICT (series_id) DO UPDATE
SET (source, first_time, definition) = (excluded.source, excluded.first_time, excluded.definition)
WHERE old.source <> ALL(%(rivals)s::text[])

-- name: find_rival_source
SELECT m.source, s.metric, s.labels
FROM unnest(%(keys)b::text[]) AS given (key), offbeat.split_key(given.key) name
JOIN offbeat.series s USING (digest) JOIN offbeat.source_series m ON m.series_id = s.id
WHERE m.source <> %(source)s
LIMIT 1

-- name: release_source_series
-- Those that only an earlier definition wrote. They have no samples left, and nobody is to miss them.
WITH released AS (
    DELETE FROM offbeat.source_series WHERE source = %(source)s AND definition <> %(definition)s RETURNING series_id
)
UPDATE offbeat.series SET ended_at = now() FROM released WHERE id = series_id

-- name: add_source_alert_series
INSERT INTO offbeat.series (metric, labels, status, status_detail, created_at, digest, shard)
SELECT metric, labels, 'unwatched', 'it has no samples, and stands for a source in alerts', now(), digest,
       offbeat.shard_of(metric, labels)
FROM offbeat.split_key(%(key)s)
ON CONFLICT (digest) DO NOTHING

-- name: set_source_alert_series
-- No key stands for none.
UPDATE offbeat.sources
SET alert_series_id = (SELECT id FROM offbeat.series JOIN offbeat.split_key(%(key)s) USING (digest))
WHERE name = %(source)s
RETURNING alert_series_id

-- name: reject_rows_ahead
-- They stay in the user's table, so each look finds them again.
INSERT INTO offbeat.rejected (metric, labels, time, reason)
SELECT name.metric, name.labels, offbeat.moment(given.time), %(reason)s
FROM offbeat.split_key(%(key)s) name, unnest(%(times)b::bigint[]) AS given (time)
WHERE NOT EXISTS (
    SELECT FROM offbeat.rejected known
    WHERE (known.metric, known.labels, known.time, known.reason)
        = (name.metric, name.labels, offbeat.moment(given.time), %(reason)s))
