-- The way in.

-- No index and no check on what users write: a bad row must reach `rejected`, not fail its neighbours' INSERT.
CREATE TABLE offbeat.inbox (
    metric      text,
    labels      jsonb DEFAULT '{}',
    time        timestamptz DEFAULT now(),
    value       float8,
    -- Decides which of two samples for one time wins. Never a cursor: transactions commit out of order.
    arrival     bigint GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME offbeat.arrivals),
    received_at timestamptz NOT NULL DEFAULT now()
) PARTITION BY HASH (metric, coalesce(labels, '{}'));

CREATE TABLE offbeat.workers (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name       text NOT NULL,
    -- Only a resident worker gets a share of the shards. The others borrow free ones, and leave.
    kind       text NOT NULL CHECK (kind IN ('resident', 'once', 'import')),
    rules_digest text NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    seen_at    timestamptz NOT NULL DEFAULT now(),
    ticked_at  timestamptz NOT NULL DEFAULT now(),
    tick_seconds float8,  -- how long the last tick that had work took
    stopped_at timestamptz
);

-- The leases. Each change of hands raises the epoch, which every commit of a worker checks.
CREATE TABLE offbeat.shards (
    shard     smallint PRIMARY KEY,
    worker_id bigint REFERENCES offbeat.workers ON DELETE SET NULL,
    epoch     bigint NOT NULL DEFAULT 0
);

DO $$
BEGIN
    FOR shard IN 0..15 LOOP
        INSERT INTO offbeat.shards (shard) VALUES (shard);
        -- Truncating locks writers out, so the worker does it only when the partition is quiet.
        EXECUTE format(
            'CREATE TABLE offbeat.inbox_%s PARTITION OF offbeat.inbox FOR VALUES WITH (MODULUS 16, REMAINDER %1$s)'
            ' WITH (vacuum_truncate = false)', shard);
    END LOOP;
END $$;

-- The inbox with each row's shard. A condition on `shard` skips the other partitions unread.
DO $$
BEGIN
    EXECUTE 'CREATE VIEW offbeat.inbox_by_shard AS ' || (
        SELECT string_agg(format('SELECT %s::smallint AS shard, * FROM offbeat.inbox_%1$s', shard), ' UNION ALL ')
        FROM offbeat.shards);
END $$;

CREATE TABLE offbeat.series (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    metric        text NOT NULL,
    labels        jsonb NOT NULL,
    status        text NOT NULL DEFAULT 'learning',
    status_detail text DEFAULT 'more samples',  -- what a learning series lacks, or why one failed or retired
    derived_from  bigint REFERENCES offbeat.series,  -- of a merged series, its first member
    derivation    text CHECK (derivation IN ('rate', 'buckets')),
    root_metric   text,                   -- of a derived series, the metric as it was sent
    is_counter    boolean NOT NULL DEFAULT false,  -- by its sender's word; a rule can say otherwise
    ended_at      timestamptz,            -- its last stale marker, which any later sample voids
    created_at    timestamptz NOT NULL,   -- when its first sample arrived
    shard         smallint NOT NULL,      -- the inbox partition that its rows fall into
    digest        bytea NOT NULL UNIQUE,  -- of metric and labels, which may be too long for an index
    basis         bigint,                 -- stands for the rule and the detector version behind its results
    basis_zone    text                    -- that rule's time zone, which its model's seasons follow
);
CREATE INDEX ON offbeat.series USING spgist (metric);  -- A B-tree would refuse a long name.
CREATE INDEX ON offbeat.series (derived_from) WHERE derived_from IS NOT NULL;

-- A key is how a series is named in transit: its labels as JSON, chr(1), and its metric.
CREATE FUNCTION offbeat.split_key(key text) RETURNS TABLE (metric text, labels jsonb, digest bytea)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT name.metric, name.labels, sha256(convert_to(name.labels::text || name.metric, 'UTF8'))
    FROM (
        SELECT substr(key, strpos(key, chr(1)) + 1) AS metric, split_part(key, chr(1), 1)::jsonb AS labels OFFSET 0
    ) name
$$;

CREATE FUNCTION offbeat.shard_of(metric text, labels jsonb) RETURNS integer LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT shard FROM generate_series(0, 15) shard
    WHERE satisfies_hash_partition('offbeat.inbox'::regclass, 16, shard, metric, labels)
    LIMIT 1
$$;

-- Labels that may be too long to be made text at all: 1e131071 takes 8 bytes in jsonb. Small ones need no look.
CREATE FUNCTION offbeat.has_long_number(labels jsonb) RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (
        SELECT FROM jsonb_path_query(labels, 'strict $.** ? (@.type() == "number")') number WHERE length(number::text) > 400)
$$;

CREATE FUNCTION offbeat.is_huge(labels jsonb) RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT pg_column_size(labels) > 200 AND (pg_column_size(labels) > 30000
        OR labels @? 'strict $.** ? (@.type() == "number")' AND offbeat.has_long_number(labels))
$$;

-- Selectors and alerts see every label as text, a number too. In two parts, so that the usual case is inlined.
CREATE FUNCTION offbeat.labels_made_text(labels jsonb) RETURNS jsonb LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(jsonb_object_agg(key, coalesce(value, '')), '{}') FROM jsonb_each_text(labels)
$$;

CREATE FUNCTION offbeat.text_labels(labels jsonb) RETURNS jsonb LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN labels @? 'strict $.* ? (@.type() != "string")' THEN offbeat.labels_made_text(labels) ELSE labels END
$$;

-- What offbeat itself queues: many samples a row, as little-endian (int8 series id, int8 Unix µs, float8 value).
CREATE TABLE offbeat.packed_inbox (
    shard       smallint NOT NULL,
    arrival     bigint NOT NULL DEFAULT nextval('offbeat.arrivals'),
    received_at timestamptz NOT NULL,
    is_history  boolean NOT NULL,
    count       integer NOT NULL,
    samples     bytea NOT NULL,
    PRIMARY KEY (arrival)
);
ALTER TABLE offbeat.packed_inbox ALTER samples SET STORAGE EXTERNAL;

CREATE TABLE offbeat.rejected (
    metric      text,
    labels      jsonb,
    time        timestamptz,
    value       float8,
    reason      text NOT NULL,
    rejected_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON offbeat.rejected (rejected_at);
