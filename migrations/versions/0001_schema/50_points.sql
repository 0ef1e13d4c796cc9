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

-- A result is `base + (code + anchor) * quantum`, or NaN for code -32768. Where codes can't hold it, `exact` does.
-- The anchor of `lower` and `upper` is the code of `expected`, and that of `seasonal` the same less that of `trend`.
-- Codes in a bytea have 32768 added, and all their high bytes come first: those change slowly, and compress.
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
    expected_base float8, expected_quantum float8, expected_codes bytea,      expected_exact float8[],
    lower_base    float8, lower_quantum    float8, lower_codes    bytea,      lower_exact    float8[],
    upper_base    float8, upper_quantum    float8, upper_codes    bytea,      upper_exact    float8[],
    score_base    float8, score_quantum    float8, score_codes    smallint[], score_exact    float8[],
    cma_base      float8, cma_quantum      float8, cma_codes      bytea,      cma_exact      float8[],
    ema_base      float8, ema_quantum      float8, ema_codes      bytea,      ema_exact      float8[],
    trend_base    float8, trend_quantum    float8, trend_codes    bytea,      trend_exact    float8[],
    seasonal_base float8, seasonal_quantum float8, seasonal_codes bytea,      seasonal_exact float8[],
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

CREATE FUNCTION offbeat.code(codes bytea, i integer) RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT get_byte(codes, i - 1) * 256 + get_byte(codes, length(codes) / 2 + i - 1) - 32768
$$;

CREATE FUNCTION offbeat.decoded(base float8, quantum float8, code integer, exact float8, plus integer DEFAULT 0, minus integer DEFAULT 0)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT coalesce(exact, base + (nullif(code, -32768) + coalesce(plus, 0) - coalesce(minus, 0)) * quantum, 'NaN')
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

-- Each use of a compressed column would decompress it again. Read through this, behind an OFFSET, it happens once.
CREATE VIEW offbeat.opened_chunks AS
SELECT series_id, day, first_time, count, step_micros, skips[:], "values"[:], reasons[:],
       score_base, score_quantum, score_codes[:], score_exact[:],
       expected_base, expected_quantum, expected_codes || '' AS expected_codes, expected_exact[:],
       lower_base, lower_quantum, lower_codes || '' AS lower_codes, lower_exact[:],
       upper_base, upper_quantum, upper_codes || '' AS upper_codes, upper_exact[:],
       cma_base, cma_quantum, cma_codes || '' AS cma_codes, cma_exact[:],
       ema_base, ema_quantum, ema_codes || '' AS ema_codes, ema_exact[:],
       trend_base, trend_quantum, trend_codes || '' AS trend_codes, trend_exact[:],
       seasonal_base, seasonal_quantum, seasonal_codes || '' AS seasonal_codes, seasonal_exact[:]
FROM offbeat.chunks;

CREATE FUNCTION offbeat.point_of(c offbeat.opened_chunks, i integer)
RETURNS SETOF offbeat.point LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT c.series_id, c.first_time + (i - 1 + coalesce(c.skips[i], 0)) * c.step_micros * interval '1 microsecond', c."values"[i],
           offbeat.decoded(c.expected_base, c.expected_quantum, offbeat.code(c.expected_codes, i), c.expected_exact[i]),
           offbeat.decoded(c.lower_base, c.lower_quantum, offbeat.code(c.lower_codes, i), c.lower_exact[i],
                           offbeat.code(c.expected_codes, i)),
           offbeat.decoded(c.upper_base, c.upper_quantum, offbeat.code(c.upper_codes, i), c.upper_exact[i],
                           offbeat.code(c.expected_codes, i)),
           offbeat.decoded(c.score_base, c.score_quantum, c.score_codes[i], c.score_exact[i]),
           offbeat.decoded(c.cma_base, c.cma_quantum, offbeat.code(c.cma_codes, i), c.cma_exact[i]),
           offbeat.decoded(c.ema_base, c.ema_quantum, offbeat.code(c.ema_codes, i), c.ema_exact[i]),
           offbeat.decoded(c.trend_base, c.trend_quantum, offbeat.code(c.trend_codes, i), c.trend_exact[i]),
           offbeat.decoded(c.seasonal_base, c.seasonal_quantum, offbeat.code(c.seasonal_codes, i), c.seasonal_exact[i],
                           offbeat.code(c.expected_codes, i), offbeat.code(c.trend_codes, i)),
           coalesce(c.reasons[i], 0::smallint)
$$;

CREATE FUNCTION offbeat.compacted_points(series_id bigint, since timestamptz, until timestamptz)
RETURNS SETOF offbeat.point LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT p.*
    FROM (
        SELECT * FROM offbeat.opened_chunks c WHERE c.series_id = $1 AND day > $2 - interval '24 hours' AND day <= $3 OFFSET 0
    ) c,
    LATERAL (SELECT generate_series(1, count) AS i) places,
    offbeat.point_of(c, i) p
    WHERE p.time BETWEEN $2 AND $3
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
