-- name: create_series
-- Ids follow the order given, so that series which arrive together share packs.
INSERT INTO offbeat.series (id, metric, labels, created_at, is_counter, digest, shard) OVERRIDING SYSTEM VALUE
SELECT id, metric, labels, offbeat.moment(created_at), is_counter, digest, offbeat.shard_of(metric, labels)
FROM (
    SELECT nextval('offbeat.series_id_seq') AS id, name.*, created_at, is_counter
    FROM unnest(%(keys)b::text[], %(created_at)b::bigint[], %(counters)b::boolean[]) AS given (key, created_at, is_counter),
         offbeat.split_key(key) name
    OFFSET 0
) new
ORDER BY digest  -- One order for all writers, so that they can't deadlock.
ON CONFLICT (digest) DO NOTHING

-- name: find_series
SELECT string_agg(int8send(place - 1) || int8send(s.id) || int2send(s.shard) || boolsend(s.is_counter), '') AS records
FROM unnest(%(keys)b::text[]) WITH ORDINALITY AS given (key, place), offbeat.split_key(key) name
JOIN offbeat.series s USING (digest)

-- name: read_names
SELECT name.metric, offbeat.text_labels(name.labels) AS labels
FROM unnest(%(keys)b::text[]) WITH ORDINALITY AS given (key, place), offbeat.split_key(key) name
ORDER BY place

-- name: count_active_series
SELECT count(*) AS series FROM offbeat.series WHERE status <> 'retired' AND derivation IS NULL

-- name: mark_counters
UPDATE offbeat.series SET is_counter = true WHERE id = ANY(%(ids)b::bigint[]) AND NOT is_counter RETURNING id

-- name: mark_ended
UPDATE offbeat.series s SET ended_at = greatest(ended_at, offbeat.moment(marker.time))
FROM (
    SELECT id, time FROM unnest(%(ids)b::bigint[], %(times)b::bigint[]) AS given (id, time)
    UNION ALL
    SELECT rate.id, time FROM unnest(%(ids)b::bigint[], %(times)b::bigint[]) AS given (id, time)
    JOIN offbeat.series rate ON rate.derived_from = given.id AND rate.derivation = 'rate'
) marker
WHERE s.id = marker.id

-- name: read_series
SELECT id, metric, offbeat.text_labels(labels)::text AS labels, shard, offbeat.micros(created_at) AS created_at,
       basis, basis_zone, is_counter, status = 'retired' AS is_retired, derivation, root_metric
FROM offbeat.series WHERE id = ANY(%(ids)b::bigint[]) ORDER BY id

-- name: list_series
SELECT id FROM offbeat.series
WHERE id > %(after)s
  AND (%(shards)s::smallint[] IS NULL OR shard = ANY(%(shards)s))
  AND (%(metric)s::text IS NULL OR metric = %(metric)s)
ORDER BY id LIMIT %(most)s

-- name: save_statuses
UPDATE offbeat.series s
SET status = new.status, status_detail = new.detail
FROM unnest(%(ids)b::bigint[], %(statuses)b::text[], %(details)b::text[]) AS new (id, status, detail)
-- The reason for a failed fit is known only to the replay that ran it, so a later one leaves it standing.
WHERE s.id = new.id AND (s.status <> new.status OR new.detail IS DISTINCT FROM s.status_detail AND new.detail IS NOT NULL)

-- name: save_basis
UPDATE offbeat.series SET basis = %(basis)s, basis_zone = %(zone)s WHERE id = ANY(%(ids)b::bigint[])

-- name: create_derived
INSERT INTO offbeat.series (metric, labels, created_at, digest, shard, derived_from, derivation, root_metric)
SELECT name.metric, name.labels, s.created_at, name.digest, offbeat.shard_of(name.metric, name.labels),
       s.id, %(derivation)s, coalesce(s.root_metric, s.metric)
FROM json_to_recordset(%(rows)s::json) AS wanted (id bigint, metric text, "without" text[])
JOIN offbeat.series s USING (id),
offbeat.split_key((s.labels - wanted."without")::text || chr(1) || wanted.metric) name
WHERE NOT EXISTS (SELECT FROM offbeat.series known WHERE known.digest = name.digest)
ORDER BY name.digest, s.created_at
ON CONFLICT (digest) DO NOTHING

-- name: find_derived
SELECT s.id AS source_id, derived.id
FROM json_to_recordset(%(rows)s::json) AS wanted (id bigint, metric text, "without" text[])
JOIN offbeat.series s USING (id),
offbeat.split_key((s.labels - wanted."without")::text || chr(1) || wanted.metric) name
JOIN offbeat.series derived ON derived.digest = name.digest AND derived.derivation = %(derivation)s

-- name: read_shards_of
SELECT string_agg(int2send(shard), '' ORDER BY id) AS shards FROM offbeat.series WHERE id = ANY(%(ids)b::bigint[])

-- name: retire_series
-- Among some series, those that ended a while ago, or have been silent for a week and for five of their usual gaps.
WITH retired AS (
    UPDATE offbeat.series SET status = 'retired', status_detail = cause
    FROM (
        SELECT s.id AS gone_id, CASE
            WHEN s.ended_at >= last.time AND s.ended_at < now() - interval '10 minutes' THEN 'its sender ended it'
            WHEN now() - greatest(last.time, s.created_at) > greatest(interval '7 days', 5 * (last.time - before.day))
                THEN 'it has long been silent'
        END AS cause
        FROM offbeat.series s,
        LATERAL (
            SELECT greatest(last_time, (SELECT max(time) FROM offbeat.events WHERE series_id = s.id)) AS time
            FROM offbeat.recent_span(s.id) OFFSET 0
        ) last,
        LATERAL (SELECT max(day) AS day FROM offbeat.chunks WHERE series_id = s.id) before
        WHERE s.id = ANY(%(ids)b::bigint[]) AND s.status <> 'retired'
          -- One look at an index rules out nearly all.
          AND (s.ended_at IS NOT NULL OR s.created_at < now() - interval '7 days' AND NOT EXISTS (
              SELECT FROM offbeat.series_packs WHERE series_id = s.id AND last_time > now() - interval '7 days' OFFSET 0))
          AND NOT EXISTS (SELECT FROM offbeat.catch_ups WHERE series_id = s.id)
    ) judged
    WHERE id = gone_id AND cause IS NOT NULL
    RETURNING id
), freed AS (
    -- The newest stays, so that a series which comes back goes on where it was.
    DELETE FROM offbeat.checkpoints c USING retired
    WHERE c.series_id = retired.id AND through < (SELECT max(through) FROM offbeat.checkpoints WHERE series_id = retired.id)
)
SELECT id FROM retired
