-- name: list_due_blocks
SELECT DISTINCT block FROM (
    SELECT block FROM offbeat.shared_packs
    WHERE fold_at <= now() AND (block / 64 %% 16)::smallint = ANY(%(shards)s::smallint[])
      AND block <> ALL(%(but)s::bigint[])
    ORDER BY fold_at LIMIT %(most)s
) due

-- name: find_shared_blocks
SELECT DISTINCT offbeat.block_of(wanted.id) AS block
FROM unnest(%(series_ids)b::bigint[], %(since)b::bigint[], %(until)b::bigint[]) AS wanted (id, since, until),
LATERAL (SELECT FROM offbeat.shared_points(wanted.id, offbeat.moment(since), offbeat.moment(until)) LIMIT 1) found

-- name: take_shared_packs
WITH taken AS (
    DELETE FROM offbeat.shared_packs WHERE block = ANY(%(blocks)b::bigint[]) RETURNING *
)
SELECT string_agg(int8send(block) || int4send(members), '') AS owners,
       string_agg(offbeat.elements(times), '') AS times, string_agg(offbeat.elements("values"), '') AS "values",
       string_agg(offbeat.elements(results), '') AS results, string_agg(offbeat.elements(reasons), '') AS reasons
FROM taken

-- name: take_series_packs
WITH taken AS (
    DELETE FROM offbeat.series_packs WHERE ctid = ANY(ARRAY(
        SELECT found.ctid
        FROM unnest(%(series_ids)b::bigint[], %(since)b::bigint[], %(until)b::bigint[]) AS wanted (id, since, until),
        LATERAL (
            SELECT ctid FROM offbeat.series_packs
            WHERE series_id = wanted.id AND last_time >= offbeat.moment(since)
              AND last_time < offbeat.moment(until) + interval '24 hours' AND times[1] <= offbeat.moment(until)
            OFFSET 0
        ) found))
    RETURNING *
)
SELECT string_agg(int8send(series_id) || int4send(cardinality(times)), '') AS owners,
       string_agg(offbeat.elements(times), '') AS times, string_agg(offbeat.elements("values"), '') AS "values",
       string_agg(offbeat.elements(results), '') AS results, string_agg(offbeat.elements(reasons), '') AS reasons
FROM taken

-- name: read_samples_after
-- One statement, so that it sees one moment while points move from table to table.
WITH wanted AS MATERIALIZED (
    SELECT id, offbeat.moment(after + 1) AS since
    FROM unnest(%(series_ids)b::bigint[], %(after)b::bigint[]) AS given (id, after)
)
SELECT * FROM (
    SELECT string_agg(int8send(p.series_id) || timestamptz_send(p.time) || float8send(p.value), '') AS compacted
    FROM wanted, LATERAL (
        SELECT series_id, time, value FROM offbeat.compacted_points(id, since, 'infinity') LIMIT %(most)s) p
) chunks, (
    SELECT string_agg(int8send(id) || int4send(cardinality(times)), '') AS owners,
           string_agg(offbeat.elements(times), '') AS times, string_agg(offbeat.elements("values"), '') AS "values"
    FROM wanted, LATERAL (
        SELECT times, "values" FROM offbeat.series_packs WHERE series_id = id AND last_time >= since
        ORDER BY last_time LIMIT %(most)s) p
) own, (
    SELECT string_agg(int8send(block) || int4send(members), '') AS shared_owners,
           string_agg(offbeat.elements(times), '') AS shared_times,
           string_agg(offbeat.elements("values"), '') AS shared_values
    FROM (
        SELECT offbeat.block_of(id) AS block, bit_or(offbeat.bit_of(id)) AS bits, min(since) AS since FROM wanted GROUP BY 1
    ) blocks, LATERAL (
        SELECT members, times, "values" FROM offbeat.shared_packs p
        WHERE p.block = blocks.block AND last_time >= since AND members & bits <> 0 OFFSET 0) p
) shared
