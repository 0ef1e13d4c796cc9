-- name: save_incidents
-- People type these ids, so an update must not use one up, as the column's default would.
INSERT INTO offbeat.incident_records AS old (
    id, series_id, kind, started_at, last_anomaly_at, ended_at, closed_at, ending, summary,
    value, expected, lower, upper, peak_score) OVERRIDING SYSTEM VALUE
SELECT coalesce((
           SELECT id FROM offbeat.incident_records
           WHERE (series_id, started_at, origin) = (new.series_id, offbeat.moment(new.started_at), 'detector') AND NOT withdrawn
       ), nextval('offbeat.incident_records_id_seq')),
       series_id, kind, offbeat.moment(started_at), offbeat.moment(last_anomaly_at),
       nullif(offbeat.moment(ended_at), 'infinity'), nullif(offbeat.moment(closed_at), 'infinity'), ending, summary,
       value, expected, lower, upper, peak_score
FROM json_to_recordset(%(rows)s::json) AS new (
    series_id bigint, kind text, started_at bigint, last_anomaly_at bigint, ended_at bigint, closed_at bigint,
    ending text, summary text, value float8, expected float8, lower float8, upper float8, peak_score float8)
ON CONFLICT (series_id, started_at, origin) WHERE NOT withdrawn DO UPDATE
SET (kind, last_anomaly_at, ended_at, closed_at, ending, summary, value, expected, lower, upper, peak_score, dismissed) = (
    excluded.kind, excluded.last_anomaly_at, excluded.ended_at, excluded.closed_at, excluded.ending, excluded.summary,
    excluded.value, excluded.expected, excluded.lower, excluded.upper, excluded.peak_score, false)
-- A person who resolves one has spoken of the trouble so far. It is news if that doubles, comes back, or crosses a limit.
WHERE NOT old.dismissed OR old.ending = 'resolved by hand' AND excluded.last_anomaly_at > old.last_anomaly_at AND (
    excluded.peak_score > 2 * old.peak_score OR (
        SELECT bool_or(NOT anomaly) OR min(time) FILTER (WHERE reason IN ('above max', 'below min')) > old.last_anomaly_at
        FROM offbeat.points(old.series_id, old.last_anomaly_at, excluded.last_anomaly_at)))
RETURNING id, series_id, offbeat.micros(started_at) AS started_at,
          -- The subquery sees the row as it was. Nobody has been told of such news, even if it is over already.
          (SELECT old.told FROM offbeat.incident_records was WHERE was.id = old.id AND NOT was.dismissed) AS told

-- name: read_incident_spans
SELECT id, offbeat.micros(started_at) AS started_at, offbeat.micros(coalesce(ended_at, 'infinity')) AS ended_at, told
FROM offbeat.incident_records
WHERE series_id = %(series_id)s AND origin = 'detector' AND NOT withdrawn AND started_at < offbeat.moment(%(before)s)
  AND coalesce(closed_at, 'infinity') > offbeat.moment(%(after)s)
ORDER BY started_at

-- name: list_series_in_trouble
SELECT series_id FROM offbeat.incident_records
WHERE series_id = ANY(%(ids)b::bigint[]) AND origin = 'detector' AND ended_at IS NULL

-- name: move_incident_start
UPDATE offbeat.incident_records SET started_at = offbeat.moment(%(started_at)s) WHERE id = %(id)s

-- name: withdraw_incidents
UPDATE offbeat.incident_records
SET withdrawn = true, ending = 'withdrawn', ended_at = coalesce(ended_at, last_anomaly_at)
WHERE id = ANY(%(ids)s::bigint[])

-- name: announce
WITH new AS (
    SELECT * FROM unnest(%(ids)b::bigint[], %(statuses)b::text[]) WITH ORDINALITY AS given (id, status, place)
), queued AS (
    INSERT INTO offbeat.outbox (incident_id, status) SELECT id, status FROM new ORDER BY place
)
UPDATE offbeat.incident_records i SET told = latest.status
FROM (SELECT DISTINCT ON (id) id, status FROM new ORDER BY id, place DESC) latest
WHERE i.id = latest.id

-- name: end_incidents_of
UPDATE offbeat.incident_records SET ended_at = last_anomaly_at, closed_at = last_anomaly_at, ending = %(ending)s
WHERE series_id = ANY(%(ids)b::bigint[]) AND ended_at IS NULL
RETURNING id, told

-- name: list_open_incidents_of
-- One that a person has ended still counts until its cause is gone, or it would be raised again at once.
SELECT i.series_id FROM offbeat.incident_records i JOIN offbeat.series s ON s.id = i.series_id
WHERE i.origin = %(origin)s AND i.closed_at IS NULL AND s.shard = ANY(%(shards)s::smallint[])

-- name: raise_incidents
-- Returns those that nobody has been told of.
WITH new AS (
    SELECT * FROM json_to_recordset(%(rows)s::json) AS new (
        series_id bigint, kind text, started_at bigint, last_anomaly_at bigint, summary text,
        value float8, expected float8, lower float8, upper float8, peak_score float8)
), continued AS (
    UPDATE offbeat.incident_records i
    SET last_anomaly_at = greatest(i.last_anomaly_at, offbeat.moment(new.last_anomaly_at)),
        peak_score = greatest(i.peak_score, new.peak_score),
        kind = CASE WHEN %(reword)s AND NOT i.dismissed THEN new.kind ELSE i.kind END,
        summary = CASE WHEN %(reword)s AND NOT i.dismissed THEN new.summary ELSE i.summary END
    FROM new WHERE i.series_id = new.series_id AND i.origin = %(origin)s AND i.closed_at IS NULL
    RETURNING i.id, i.series_id, i.told IS NULL AND NOT i.dismissed AS is_untold
), opened AS (
    INSERT INTO offbeat.incident_records (
        series_id, origin, kind, started_at, last_anomaly_at, summary, value, expected, lower, upper, peak_score)
    SELECT series_id, %(origin)s, kind, offbeat.moment(started_at), offbeat.moment(last_anomaly_at), summary,
           value, expected, lower, upper, peak_score
    FROM new WHERE series_id NOT IN (SELECT series_id FROM continued)
    ON CONFLICT DO NOTHING
    RETURNING id
)
SELECT id FROM opened UNION ALL SELECT id FROM continued WHERE is_untold

-- name: withdraw_incidents_of
-- One that a person has ended stays on the record.
UPDATE offbeat.incident_records
SET withdrawn = NOT dismissed, ending = coalesce(ending, 'withdrawn'), ended_at = coalesce(ended_at, last_anomaly_at),
    closed_at = last_anomaly_at
WHERE series_id = ANY(%(ids)b::bigint[]) AND origin = %(origin)s AND closed_at IS NULL
RETURNING id, told

-- name: end_incidents
UPDATE offbeat.incident_records i
SET closed_at = offbeat.moment(given.at), ended_at = coalesce(ended_at, offbeat.moment(given.at)),
    ending = coalesce(ending, %(ending)s)
FROM unnest(%(ids)b::bigint[], %(times)b::bigint[]) AS given (series_id, at)
WHERE i.series_id = given.series_id AND i.origin = %(origin)s AND i.closed_at IS NULL
  AND i.started_at < offbeat.moment(given.at)
RETURNING i.id, i.told
