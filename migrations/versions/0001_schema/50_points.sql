-- Points. Each UTC day of a series is either in packs or one of `chunks`, never both. Its last day is always in packs.
--
-- A row for each point would cost a million index entries a minute, each on a page of its own. So the tick writes
-- shared packs, which twice an hour are folded into series packs, which after the day's end become a chunk.

-- A result that is not known is NaN here.
CREATE TYPE offbeat.point AS (
    series_id bigint, time timestamptz, value float8, expected float8, lower float8, upper float8, score float8,
    cma float8, ema float8, trend float8, seasonal float8, reason smallint
);

-- One point each for some of a block of 30 series with neighbouring ids, in the order of their bits in `members`.
CREATE TABLE offbeat.shared_packs (
    block     bigint NOT NULL,
    fold_at   timestamptz NOT NULL,
    members   integer NOT NULL,
    top_score real NOT NULL,
    last_time timestamptz NOT NULL,
    times     timestamptz[] NOT NULL,
    "values"  float8[] NOT NULL,
    results   float8[] NOT NULL,  -- eight a point, in the order of `offbeat.point`
    reasons   smallint[] NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.1);
CREATE INDEX ON offbeat.shared_packs (block, last_time);
CREATE INDEX ON offbeat.shared_packs (fold_at);

-- Up to 90 points of one series and day, by time. The spans of a series' packs may overlap.
CREATE TABLE offbeat.series_packs (
    series_id bigint NOT NULL,
    top_score real NOT NULL,
    last_time timestamptz NOT NULL,
    times     timestamptz[] NOT NULL,
    "values"  float8[] NOT NULL,
    results   float8[] NOT NULL,
    reasons   smallint[] NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.1);
CREATE INDEX ON offbeat.series_packs (series_id, last_time);

-- A pack fits a page, and is read in place.
ALTER TABLE offbeat.shared_packs ALTER times SET STORAGE PLAIN, ALTER "values" SET STORAGE PLAIN,
    ALTER results SET STORAGE PLAIN, ALTER reasons SET STORAGE PLAIN;
ALTER TABLE offbeat.series_packs ALTER times SET STORAGE PLAIN, ALTER "values" SET STORAGE PLAIN,
    ALTER results SET STORAGE PLAIN, ALTER reasons SET STORAGE PLAIN;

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

-- An array in the binary format, less its header.
CREATE FUNCTION offbeat.elements(anyarray) RETURNS bytea LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT substr(array_send($1), 21)
$$;

CREATE FUNCTION offbeat.block_of(series_id bigint) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT $1 / 30
$$;

CREATE FUNCTION offbeat.bit_of(series_id bigint) RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT 1 << ($1 % 30)::integer
$$;

CREATE FUNCTION offbeat.place_among(members integer, series_id bigint) RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT bit_count(($1 & (offbeat.bit_of($2) - 1))::bit(32))::integer + 1
$$;

CREATE FUNCTION offbeat.shared_points(series_id bigint, since timestamptz, until timestamptz)
RETURNS SETOF offbeat.point LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT $1, times[i], "values"[i], results[8 * i - 7], results[8 * i - 6], results[8 * i - 5], results[8 * i - 4],
           results[8 * i - 3], results[8 * i - 2], results[8 * i - 1], results[8 * i], reasons[i]
    FROM (
        SELECT *, offbeat.place_among(members, $1) AS i FROM offbeat.shared_packs
        WHERE block = offbeat.block_of($1) AND last_time >= $2 AND members & offbeat.bit_of($1) <> 0 OFFSET 0
    ) packs
    WHERE times[i] BETWEEN $2 AND $3
$$;

CREATE FUNCTION offbeat.recent_points(series_id bigint, since timestamptz, until timestamptz)
RETURNS SETOF offbeat.point LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT $1, times[i], "values"[i], results[8 * i - 7], results[8 * i - 6], results[8 * i - 5], results[8 * i - 4],
           results[8 * i - 3], results[8 * i - 2], results[8 * i - 1], results[8 * i], reasons[i]
    FROM (
        SELECT *, generate_series(1, cardinality(times)) AS i FROM offbeat.series_packs p
        WHERE p.series_id = $1 AND last_time >= $2 AND last_time < $3 + interval '24 hours' AND times[1] <= $3
    ) packs
    WHERE times[i] BETWEEN $2 AND $3
    UNION ALL
    SELECT * FROM offbeat.shared_points($1, $2, $3)
$$;

-- The series' last sample, and its first one that is not yet in a chunk. Always one row.
CREATE FUNCTION offbeat.recent_span(series_id bigint) RETURNS TABLE (first_time timestamptz, last_time timestamptz)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT least(
        (SELECT min(times[1]) FROM offbeat.series_packs p WHERE p.series_id = $1 AND last_time < (
            SELECT date_trunc('day', min(last_time), 'UTC') + interval '24 hours' FROM offbeat.series_packs p WHERE p.series_id = $1)),
        (SELECT min(time) FROM offbeat.shared_points($1, '-infinity', 'infinity'))
    ), greatest(
        (SELECT max(last_time) FROM offbeat.series_packs p WHERE p.series_id = $1),
        -- A pack's `last_time` may be a neighbour's, so the one that ends last only says where to look.
        (SELECT max(time) FROM (
            SELECT times[offbeat.place_among(members, $1)] AS since FROM offbeat.shared_packs
            WHERE block = offbeat.block_of($1) AND members & offbeat.bit_of($1) <> 0 ORDER BY last_time DESC LIMIT 1
        ) latest, offbeat.shared_points($1, since, 'infinity'))
    )
$$;

CREATE FUNCTION offbeat.compacted_points(series_id bigint, since timestamptz, until timestamptz)
RETURNS SETOF offbeat.point LANGUAGE sql STABLE PARALLEL SAFE AS $$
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
$$;

CREATE FUNCTION offbeat.stored_points(series_id bigint, since timestamptz, until timestamptz)
RETURNS SETOF offbeat.point LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM offbeat.compacted_points($1, $2, $3) UNION ALL SELECT * FROM offbeat.recent_points($1, $2, $3)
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
    UNION ALL
    SELECT e.time, e.value, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL
    FROM offbeat.events e WHERE e.series_id = $1 AND e.time BETWEEN $2 AND $3
    ORDER BY 1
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
        FROM offbeat.recent_points($1, $2 - interval '1 hour', $3 + interval '1 hour') r
        GROUP BY 1
    ) hours
    WHERE hours.time > $2 - interval '1 hour' AND hours.time <= $3
    ORDER BY 1
$$;
