-- name: page_label_texts
-- One label of each candidate series, for a matcher to judge. `exactly` spares it those that can't match.
SELECT coalesce(json_agg(id), '[]') AS ids, coalesce(json_agg(text), '[]') AS texts
FROM (
    SELECT id, CASE WHEN %(label)s = '__name__' THEN metric ELSE coalesce(labels ->> %(label)s::text, '') END AS text
    FROM offbeat.series
    WHERE (%(metric)s::text IS NULL OR metric = %(metric)s)
      AND (%(ids)s::bigint[] IS NULL OR id = ANY(%(ids)s::bigint[]))
) candidates
WHERE %(exactly)s::text IS NULL OR text = %(exactly)s

-- name: page_of_series
SELECT s.id, s.metric, offbeat.text_labels(s.labels) AS labels, s.status, s.status_detail,
       offbeat.micros(e.last_time) AS last_time, e.step_micros,
       (SELECT max(id) FROM offbeat.incidents WHERE series_id = s.id AND ended_at IS NULL) AS open_incident_id
FROM (
    SELECT id FROM offbeat.series
    WHERE (%(metric)s::text IS NULL OR metric = %(metric)s)
      AND (%(ids)s::bigint[] IS NULL OR id = ANY(%(ids)s::bigint[]))
      AND (%(status)s = '' OR status = %(status)s)
      AND offbeat.mentions(metric, labels, %(words)s)
    ORDER BY metric COLLATE "C", id OFFSET %(skipped)s LIMIT %(most)s
) page JOIN offbeat.series s USING (id), offbeat.extent(s.id) e
ORDER BY s.metric COLLATE "C", s.id

-- name: page_series
SELECT s.id, s.metric, offbeat.text_labels(s.labels) AS labels, s.status, s.status_detail, s.derived_from, s.root_metric,
       offbeat.micros(e.first_time) AS first_time, offbeat.micros(e.last_time) AS last_time, e.step_micros,
       (SELECT min(id) FROM offbeat.series WHERE derived_from = s.id) AS derived_id
FROM offbeat.series s, offbeat.extent(s.id) e WHERE s.id = %(id)s

-- name: page_profile
SELECT * FROM offbeat.profile_in_words(%(id)s)

-- name: page_incident_ids
-- The open ones first, by rank. Apart from them, the ended ones can stop early in an index.
WITH wanted AS NOT MATERIALIZED (
    SELECT i.id, i.started_at, i.ended_at, CASE WHEN i.ended_at IS NULL THEN coalesce(i.rank, 0.5) END AS rank
    FROM offbeat.incidents i JOIN offbeat.series s ON s.id = i.series_id
    WHERE (%(metric)s::text IS NULL OR s.metric = %(metric)s)
      AND (%(ids)s::bigint[] IS NULL OR s.id = ANY(%(ids)s::bigint[]))
      AND offbeat.mentions(s.metric, s.labels, %(words)s)
)
SELECT id FROM (
    (SELECT * FROM wanted WHERE ended_at IS NULL
     ORDER BY rank DESC, started_at DESC, id DESC LIMIT %(skipped)s::bigint + %(most)s)
    UNION ALL
    (SELECT * FROM wanted WHERE ended_at IS NOT NULL
     ORDER BY started_at DESC, id DESC LIMIT %(skipped)s::bigint + %(most)s)
) halves
ORDER BY ended_at IS NOT NULL, rank DESC, started_at DESC, id DESC OFFSET %(skipped)s LIMIT %(most)s

-- name: page_incidents
SELECT i.id, i.series_id, s.metric, s.root_metric, offbeat.text_labels(s.labels) AS labels,
       i.origin, i.kind, i.summary, i.ending,
       offbeat.micros(i.started_at) AS started_at, offbeat.micros(i.ended_at) AS ended_at, i.withdrawn,
       i.value, i.expected, i.lower, i.upper, i.peak_score, a.incident_id IS NOT NULL AS is_acknowledged, v.verdict,
       offbeat.micros(e.first_time) AS first_time, offbeat.micros(e.last_time) AS last_time, e.step_micros
FROM unnest(%(ids)s::bigint[]) WITH ORDINALITY AS wanted (id, place)
JOIN offbeat.incident_records i USING (id)
JOIN offbeat.series s ON s.id = i.series_id
LEFT JOIN offbeat.acks a ON a.incident_id = i.id
LEFT JOIN offbeat.verdicts v ON v.incident_id = i.id,
offbeat.extent(s.id) e
ORDER BY place

-- name: page_neighbour_ids
-- Other series' incidents that began at about the same time. The most alike by name come first, then the nearest.
SELECT near.id, near.total
FROM (
    SELECT id, series_id, abs(date_part('epoch', started_at - offbeat.moment(%(at)s))) AS apart, count(*) OVER () AS total
    FROM offbeat.incidents
    WHERE started_at BETWEEN offbeat.moment(%(since)s) AND offbeat.moment(%(until)s) AND series_id <> %(series_id)s
    ORDER BY apart LIMIT 2000
) near
JOIN offbeat.series s ON s.id = near.series_id
JOIN offbeat.series own ON own.id = %(series_id)s
ORDER BY (s.metric = own.metric)::int + (SELECT count(*) FROM jsonb_each(own.labels) WHERE s.labels -> key = value) DESC,
         near.apart, near.id
LIMIT %(most)s

-- name: page_spans
SELECT offbeat.micros(started_at) AS started_at, offbeat.micros(ended_at) AS ended_at FROM offbeat.incidents
WHERE series_id = %(id)s AND started_at <= offbeat.moment(%(until)s)
  AND coalesce(ended_at, 'infinity') >= offbeat.moment(%(since)s)
ORDER BY started_at DESC LIMIT 200

-- name: page_points
SELECT wanted.place - 1 AS place, offbeat.micros(p.time) AS time, p.value, p.expected, p.lower, p.upper, p.score,
       p.anomaly, p.cma, p.ema, p.trend, p.seasonal
FROM unnest(%(ids)s::bigint[], %(since)s::bigint[], %(until)s::bigint[]) WITH ORDINALITY AS wanted (id, since, until, place),
     offbeat.drawn(wanted.id, offbeat.moment(wanted.since), offbeat.moment(wanted.until), %(stretches)s) p
ORDER BY 1, 2

-- name: page_forecast
SELECT offbeat.micros(time) AS time, expected, lower, upper FROM offbeat.forecasts
WHERE series_id = %(id)s AND time > offbeat.moment(%(after)s) ORDER BY 1

-- name: page_totals
SELECT (SELECT count(*) FROM offbeat.incidents WHERE ended_at IS NULL) AS open_incidents,
       EXISTS (SELECT FROM offbeat.series) AS has_series, offbeat.micros(now()) AS now

-- name: page_extra_labels
-- What else the series have that a selector of this one's metric and labels would cover too.
SELECT DISTINCT jsonb_object_keys(labels - %(names)s::text[]) AS name FROM offbeat.series s
WHERE %(metric)s IN (metric, root_metric) AND labels - %(names)s::text[] <> '{}' AND NOT EXISTS (
    SELECT FROM unnest(%(names)s::text[], %(texts)s::text[]) own (name, text) WHERE coalesce(s.labels ->> name, '') <> text)
ORDER BY 1 LIMIT 100
