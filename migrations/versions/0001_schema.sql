-- Times as the worker counts them: microseconds since 1970, with anything outside years 1 to 9999 for "unbounded" -----

CREATE FUNCTION offbeat.moment(micros bigint) RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN micros < -62135596800000000 THEN '-infinity' WHEN micros >= 253402300800000000 THEN 'infinity'
        -- In two parts, since the factor is a float8.
        ELSE to_timestamp(micros / 1000000) + micros % 1000000 * interval '1 microsecond' END
$$;

CREATE FUNCTION offbeat.micros(moment timestamptz) RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN isfinite(moment) THEN (extract(epoch FROM moment) * 1000000)::bigint
        ELSE sign(extract(epoch FROM moment))::bigint * (1::bigint << 61) END
$$;

-- The way in ----------------------------------------------------------------------------------------------------------

-- No index and no check on what users write: a bad row must reach `rejected`, not fail its neighbours' INSERT.
CREATE TABLE offbeat.inbox (
    metric      text,
    labels      jsonb DEFAULT '{}',
    time        timestamptz DEFAULT now(),
    value       float8,
    -- Decides which of two samples for one time wins. Never a cursor: transactions commit out of order.
    arrival     bigint GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME offbeat.arrivals),
    received_at timestamptz NOT NULL DEFAULT now()
) PARTITION BY HASH (metric, labels);

CREATE TABLE offbeat.workers (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name       text NOT NULL,
    -- Only a resident worker gets a share of the shards. The others borrow free ones, and leave.
    kind       text NOT NULL CHECK (kind IN ('resident', 'once', 'import')),
    started_at timestamptz NOT NULL DEFAULT now(),
    seen_at    timestamptz NOT NULL DEFAULT now(),
    ticked_at  timestamptz NOT NULL DEFAULT now(),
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
    status_detail text,
    derived_from  bigint REFERENCES offbeat.series,
    created_at    timestamptz NOT NULL,   -- when its first sample arrived
    shard         smallint NOT NULL,      -- the inbox partition that its rows fall into
    digest        bytea NOT NULL UNIQUE,  -- of metric and labels, which may be too long for an index
    basis         bigint                  -- stands for the rule and the detector version behind its results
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

-- Selectors and alerts see every label as text, a number too.
CREATE FUNCTION offbeat.text_labels(labels jsonb) RETURNS jsonb LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(jsonb_object_agg(key, coalesce(value, '')), '{}') FROM jsonb_each_text(labels)
$$;

-- What offbeat itself queues: many samples a row, as little-endian (int8 series id, int8 Unix µs, float8 value).
CREATE TABLE offbeat.packed_inbox (
    shard       smallint NOT NULL,
    arrival     bigint NOT NULL DEFAULT nextval('offbeat.arrivals'),
    received_at timestamptz NOT NULL,
    is_history  boolean NOT NULL,
    count       integer NOT NULL,
    samples     bytea NOT NULL,
    PRIMARY KEY (shard, arrival)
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

-- Catch-up ------------------------------------------------------------------------------------------------------------

-- While a series has a row here, the tick leaves it alone and puts its samples in `waiting`.
CREATE TABLE offbeat.catch_ups (
    series_id    bigint PRIMARY KEY,
    shard        smallint NOT NULL,
    stale_since  timestamptz,  -- results from here on are still to be rewritten
    done         boolean NOT NULL DEFAULT false,
    first_arrival bigint NOT NULL,  -- no sample that it waits for arrived before this
    requested_at timestamptz NOT NULL DEFAULT now(),
    next_turn_at timestamptz NOT NULL DEFAULT now(),
    error        text
);
CREATE INDEX ON offbeat.catch_ups (next_turn_at) WHERE NOT done;

-- A row holds samples of one series and UTC day, each with its arrival.
CREATE TABLE offbeat.waiting (
    series_id  bigint NOT NULL,
    first_time timestamptz NOT NULL,
    count      integer NOT NULL,
    samples    bytea NOT NULL
);
CREATE INDEX ON offbeat.waiting (series_id, first_time);
ALTER TABLE offbeat.waiting ALTER samples SET STORAGE EXTERNAL;

-- Models: all three tables can be rebuilt from the points -------------------------------------------------------------

CREATE TABLE offbeat.checkpoints (
    series_id bigint NOT NULL,
    through   timestamptz NOT NULL,  -- the last sample that the model has seen
    count     bigint NOT NULL,
    basis     bigint NOT NULL,
    checksum  bigint NOT NULL,
    model     bytea NOT NULL,
    PRIMARY KEY (series_id, through)
);
ALTER TABLE offbeat.checkpoints ALTER model SET STORAGE EXTERNAL;

-- One for each chunk: what learning reads in place of the samples.
CREATE TABLE offbeat.day_summaries (
    series_id bigint NOT NULL,
    day       timestamptz NOT NULL,
    slots     bytea NOT NULL,
    PRIMARY KEY (series_id, day)
);
ALTER TABLE offbeat.day_summaries ALTER slots SET STORAGE EXTERNAL;

CREATE TABLE offbeat.profiles (
    series_id      bigint PRIMARY KEY,
    fitted_through timestamptz NOT NULL,
    description    jsonb NOT NULL,
    season         text GENERATED ALWAYS AS (description ->> 'season') STORED,
    period_seconds float8 GENERATED ALWAYS AS ((description ->> 'period_seconds')::float8) STORED,
    adf_p          float8 GENERATED ALWAYS AS ((description ->> 'adf_p')::float8) STORED,
    kpss_p         float8 GENERATED ALWAYS AS ((description ->> 'kpss_p')::float8) STORED,
    stationary     boolean GENERATED ALWAYS AS ((description ->> 'stationary')::boolean) STORED,
    model          text GENERATED ALWAYS AS (description ->> 'model') STORED
);

-- Points: each UTC day of a series is either rows in `recent_points` or one of `chunks`, never both -------------------

-- A result that is not known is NaN here, which keeps rows at one width for COPY.
CREATE TABLE offbeat.recent_points (
    series_id bigint NOT NULL,
    time      timestamptz NOT NULL,
    value     float8 NOT NULL,
    expected  float8 NOT NULL,
    lower     float8 NOT NULL,
    upper     float8 NOT NULL,
    score     float8 NOT NULL,
    cma       float8 NOT NULL,
    ema       float8 NOT NULL,
    trend     float8 NOT NULL,
    seasonal  float8 NOT NULL,
    reason    smallint NOT NULL,
    PRIMARY KEY (series_id, time)
);

-- A result is `base + code * quantum`, or NaN for code -32768. Where codes can't hold it, `exact` does.
CREATE TABLE offbeat.chunks (
    series_id  bigint NOT NULL,
    day        timestamptz NOT NULL,
    first_time timestamptz NOT NULL,
    count      integer NOT NULL,
    -- Sample i, counted from 0, lies (i + skips[i]) * step_micros after first_time. No skips: an even grid.
    step_micros bigint NOT NULL,
    skips      bigint[],
    "values"   float8[] NOT NULL,
    reasons    smallint[],
    expected_base float8, expected_quantum float8, expected_codes smallint[], expected_exact float8[],
    lower_base    float8, lower_quantum    float8, lower_codes    smallint[], lower_exact    float8[],
    upper_base    float8, upper_quantum    float8, upper_codes    smallint[], upper_exact    float8[],
    score_base    float8, score_quantum    float8, score_codes    smallint[], score_exact    float8[],
    cma_base      float8, cma_quantum      float8, cma_codes      smallint[], cma_exact      float8[],
    ema_base      float8, ema_quantum      float8, ema_codes      smallint[], ema_exact      float8[],
    trend_base    float8, trend_quantum    float8, trend_codes    smallint[], trend_exact    float8[],
    seasonal_base float8, seasonal_quantum float8, seasonal_codes smallint[], seasonal_exact float8[],
    -- Rollups, one element for each hour of the day that has samples.
    hours      smallint[] NOT NULL,
    min_values float8[] NOT NULL,
    max_values float8[] NOT NULL,
    min_lowers float8[] NOT NULL,
    max_uppers float8[] NOT NULL,
    max_scores float8[] NOT NULL,
    PRIMARY KEY (series_id, day)
);

-- These are plain SQL and not STRICT, so that Postgres inlines them and skips the columns that nobody reads.

CREATE FUNCTION offbeat.decoded(base float8, quantum float8, code smallint, exact float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT coalesce(exact, base + nullif(code, -32768) * quantum, 'NaN')
$$;

CREATE FUNCTION offbeat.stored_points(series_id bigint, since timestamptz, until timestamptz)
RETURNS SETOF offbeat.recent_points LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM (
        SELECT c.series_id,
               c.first_time + (p.i - 1 + coalesce(p.skip, 0)) * c.step_micros * interval '1 microsecond' AS time,
               p.value,
               offbeat.decoded(c.expected_base, c.expected_quantum, p.expected, p.expected_exact),
               offbeat.decoded(c.lower_base, c.lower_quantum, p.lower, p.lower_exact),
               offbeat.decoded(c.upper_base, c.upper_quantum, p.upper, p.upper_exact),
               offbeat.decoded(c.score_base, c.score_quantum, p.score, p.score_exact),
               offbeat.decoded(c.cma_base, c.cma_quantum, p.cma, p.cma_exact),
               offbeat.decoded(c.ema_base, c.ema_quantum, p.ema, p.ema_exact),
               offbeat.decoded(c.trend_base, c.trend_quantum, p.trend, p.trend_exact),
               offbeat.decoded(c.seasonal_base, c.seasonal_quantum, p.seasonal, p.seasonal_exact),
               coalesce(p.reason, 0::smallint)
        FROM offbeat.chunks c,
        -- In a select list, unnest streams, and the planner drops the arrays that go unused.
        LATERAL (
            SELECT generate_series(1, c.count) AS i, unnest(c.skips) AS skip,
                   unnest(c."values") AS value, unnest(c.reasons) AS reason,
                   unnest(c.expected_codes) AS expected, unnest(c.expected_exact) AS expected_exact,
                   unnest(c.lower_codes) AS lower, unnest(c.lower_exact) AS lower_exact,
                   unnest(c.upper_codes) AS upper, unnest(c.upper_exact) AS upper_exact,
                   unnest(c.score_codes) AS score, unnest(c.score_exact) AS score_exact,
                   unnest(c.cma_codes) AS cma, unnest(c.cma_exact) AS cma_exact,
                   unnest(c.ema_codes) AS ema, unnest(c.ema_exact) AS ema_exact,
                   unnest(c.trend_codes) AS trend, unnest(c.trend_exact) AS trend_exact,
                   unnest(c.seasonal_codes) AS seasonal, unnest(c.seasonal_exact) AS seasonal_exact
        ) p
        WHERE c.series_id = $1 AND c.day > $2 - interval '24 hours' AND c.day <= $3
    ) unpacked
    WHERE unpacked.time BETWEEN $2 AND $3
    UNION ALL
    SELECT * FROM offbeat.recent_points r WHERE r.series_id = $1 AND r.time BETWEEN $2 AND $3
$$;

CREATE FUNCTION offbeat.points(series_id bigint, since timestamptz, until timestamptz)
RETURNS TABLE (
    "time" timestamptz, value float8, expected float8, lower float8, upper float8, score float8,
    anomaly boolean, reason text, cma float8, ema float8, trend float8, seasonal float8
) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT p.time, p.value, nullif(p.expected, 'NaN'), nullif(p.lower, 'NaN'), nullif(p.upper, 'NaN'),
           nullif(p.score, 'NaN'), p.reason > 0,
           (ARRAY['spike', 'drop', 'drift', 'level shift', 'noisier', 'stuck', 'unusual pattern',
                  'above max', 'below min'])[p.reason],
           nullif(p.cma, 'NaN'), nullif(p.ema, 'NaN'), nullif(p.trend, 'NaN'), nullif(p.seasonal, 'NaN')
    FROM offbeat.stored_points($1, $2, $3) p
    ORDER BY p.time
$$;

CREATE FUNCTION offbeat.hourly(series_id bigint, since timestamptz, until timestamptz)
RETURNS TABLE (
    "time" timestamptz, min_value float8, max_value float8, min_lower float8, max_upper float8, max_score float8
) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM (
        SELECT c.day + h.hour * interval '1 hour' AS time, h.min_value, h.max_value,
               nullif(h.min_lower, 'NaN'), nullif(h.max_upper, 'NaN'), nullif(h.max_score, 'NaN')
        FROM offbeat.chunks c,
             unnest(c.hours, c.min_values, c.max_values, c.min_lowers, c.max_uppers, c.max_scores)
                 AS h (hour, min_value, max_value, min_lower, max_upper, max_score)
        WHERE c.series_id = $1 AND c.day > $2 - interval '24 hours' AND c.day <= $3
        UNION ALL
        SELECT date_trunc('hour', r.time, 'UTC'), min(r.value), max(r.value),
               min(nullif(r.lower, 'NaN')), max(nullif(r.upper, 'NaN')), max(nullif(r.score, 'NaN'))
        FROM offbeat.recent_points r
        WHERE r.series_id = $1 AND r.time > $2 - interval '1 hour' AND r.time < $3 + interval '1 hour'
        GROUP BY 1
    ) hours
    WHERE hours.time > $2 - interval '1 hour' AND hours.time <= $3
    ORDER BY 1
$$;

-- Incidents and alerts ------------------------------------------------------------------------------------------------

CREATE TABLE offbeat.incident_records (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    series_id       bigint NOT NULL REFERENCES offbeat.series,
    kind            text NOT NULL,
    started_at      timestamptz NOT NULL,
    last_anomaly_at timestamptz NOT NULL,
    ended_at        timestamptz,
    closed_at       timestamptz,  -- the sample at which the end became known
    ending          text,
    summary         text NOT NULL,
    value           float8 NOT NULL,
    expected        float8,
    lower           float8,
    upper           float8,
    peak_score      float8,
    withdrawn       boolean NOT NULL DEFAULT false,
    -- The last transition that went to the outbox. It is what keeps a replay from sending anything twice.
    told            text CHECK (told IN ('firing', 'resolved'))
);
CREATE UNIQUE INDEX ON offbeat.incident_records (series_id, started_at) WHERE NOT withdrawn;
CREATE INDEX ON offbeat.incident_records (started_at);
CREATE INDEX ON offbeat.incident_records (id) WHERE ended_at IS NULL;

CREATE VIEW offbeat.incidents AS
SELECT id, series_id, kind, started_at, ended_at, summary,
       ending, value, expected, lower, upper, peak_score, told IS NOT NULL AS notified
FROM offbeat.incident_records
WHERE NOT withdrawn;

CREATE TABLE offbeat.outbox (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    incident_id bigint NOT NULL REFERENCES offbeat.incident_records,
    status      text NOT NULL CHECK (status IN ('firing', 'resolved')),
    created_at  timestamptz NOT NULL DEFAULT now(),
    routed      boolean NOT NULL DEFAULT false
);
CREATE INDEX ON offbeat.outbox (id) WHERE NOT routed;
CREATE INDEX ON offbeat.outbox (incident_id);

CREATE TABLE offbeat.deliveries (
    outbox_id       bigint NOT NULL REFERENCES offbeat.outbox ON DELETE CASCADE,
    channel         text NOT NULL,  -- its name; its URL is a secret
    attempts        integer NOT NULL DEFAULT 0,
    next_attempt_at timestamptz NOT NULL DEFAULT '-infinity',
    delivered_at    timestamptz,
    error           text,
    PRIMARY KEY (outbox_id, channel)
);
CREATE INDEX ON offbeat.deliveries (channel, outbox_id) WHERE delivered_at IS NULL;
