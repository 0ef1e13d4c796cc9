-- name: create_series
INSERT INTO offbeat.series (metric, labels, created_at, digest, shard)
SELECT metric, labels, created_at, digest, offbeat.shard_of(metric, labels)
FROM (
    SELECT name.*, offbeat.moment(created_at) AS created_at
    FROM unnest(%(keys)b::text[], %(created_at)b::bigint[]) AS given (key, created_at), offbeat.split_key(key) name
    OFFSET 0
) wanted
WHERE NOT EXISTS (SELECT FROM offbeat.series s WHERE s.digest = wanted.digest)
ORDER BY digest  -- One order for all writers, so that they can't deadlock.
ON CONFLICT (digest) DO NOTHING

-- name: find_series
SELECT s.id
FROM unnest(%(keys)b::text[]) WITH ORDINALITY AS given (key, place), offbeat.split_key(key) name
JOIN offbeat.series s USING (digest)
ORDER BY place

-- name: read_series
SELECT s.id, s.metric, offbeat.text_labels(s.labels) AS labels, s.shard, offbeat.micros(s.created_at) AS created_at,
       s.basis, source.metric AS source_metric
FROM offbeat.series s
LEFT JOIN offbeat.series source ON source.id = s.derived_from
WHERE s.id = ANY(%(ids)b::bigint[])
ORDER BY s.id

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

-- name: save_bases
UPDATE offbeat.series s
SET basis = new.basis
FROM unnest(%(ids)b::bigint[], %(bases)b::bigint[]) AS new (id, basis)
WHERE s.id = new.id

-- name: find_or_create_rates
WITH created AS (
    INSERT INTO offbeat.series (metric, labels, created_at, digest, shard, derived_from)
    SELECT name.metric, name.labels, s.created_at, name.digest, offbeat.shard_of(name.metric, name.labels), s.id
    FROM offbeat.series s, offbeat.split_key(s.labels::text || chr(1) || s.metric || ':rate') name
    WHERE s.id = ANY(%(ids)b::bigint[])
    ORDER BY name.digest
    ON CONFLICT (digest) DO NOTHING
    RETURNING derived_from, id
)
SELECT * FROM created
UNION ALL
SELECT derived_from, id FROM offbeat.series WHERE derived_from = ANY(%(ids)b::bigint[])

-- name: read_shards_of
SELECT shard FROM offbeat.series WHERE id = ANY(%(ids)b::bigint[]) ORDER BY id
