-- What the pages and the dashboards both read.

CREATE INDEX ON offbeat.incident_records (ended_at);

-- The series that have been near their thresholds, found without visiting each. Few samples score this high.
CREATE INDEX ON offbeat.shared_packs (last_time, top_score) WHERE top_score > 0.8;
CREATE INDEX ON offbeat.series_packs (last_time, top_score) WHERE top_score > 0.8;
CREATE FUNCTION offbeat.most_unusual(since timestamptz) RETURNS TABLE (series_id bigint, score float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT series_id, max(score) FROM (
        SELECT block * 30 + bit AS series_id, times[i] AS time, results[8 * i - 4] AS score
        FROM (
            SELECT * FROM offbeat.shared_packs WHERE top_score > 0.8 AND last_time > $1 ORDER BY top_score DESC LIMIT 500
        ) packs, generate_series(0, 29) bit, offbeat.place_among(members, bit) i
        WHERE members & (1 << bit) <> 0
        UNION ALL
        SELECT series_id, times[i], results[8 * i - 4]
        FROM (
            SELECT * FROM offbeat.series_packs WHERE top_score > 0.8 AND last_time > $1 ORDER BY top_score DESC LIMIT 500
        ) packs, generate_series(1, cardinality(times)) i
    ) points
    WHERE time > $1 AND score > 0.8 AND score <> 'NaN' GROUP BY 1 ORDER BY 2 DESC LIMIT 20
$$;

-- For display.
CREATE FUNCTION offbeat.series_name(metric text, labels jsonb) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT metric || coalesce('{' || string_agg(key || '=' || to_json(coalesce(value, '')), ', ' ORDER BY key) || '}', '')
    FROM jsonb_each_text(labels)
$$;

-- Whether a series' metric or labels hold some text, in any case. Searching the labels as JSON text is the fastest way.
-- `country=DE` and `country="DE"` also find the series with that very label.
CREATE FUNCTION offbeat.mentions(metric text, labels jsonb, words text) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT words = '' OR strpos(lower(metric), lower(words)) > 0
        OR strpos(lower(labels::text), replace(replace(lower(words), '\', '\\'), '"', '\"')) > 0
        OR strpos(words, '=') > 0 AND coalesce(
            lower(labels ->> btrim(split_part(words, '=', 1))) = lower(btrim(substr(words, strpos(words, '=') + 1), ' "''')), false)
$$;

-- The series whose id a dashboard was given. Given nothing, that of the latest incident, or else the first.
CREATE FUNCTION offbeat.chosen_series(given text) RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN given ~ '^\s*[0-9]{1,18}\s*$' THEN given::bigint WHEN given = '' THEN coalesce(
        (SELECT series_id FROM offbeat.incidents ORDER BY started_at DESC LIMIT 1), (SELECT min(id) FROM offbeat.series))
    END
$$;

-- A series' first and last sample, and the mean gap between its latest ones.
CREATE FUNCTION offbeat.extent(series_id bigint)
RETURNS TABLE (first_time timestamptz, last_time timestamptz, step_micros bigint) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT least((SELECT c.first_time FROM offbeat.chunks c WHERE c.series_id = $1 ORDER BY c.day LIMIT 1),
                 (SELECT r.first_time FROM offbeat.recent_span($1) r),
                 (SELECT min(e.time) FROM offbeat.events e WHERE e.series_id = $1)),
           latest.until,
           (offbeat.micros(latest.until) - offbeat.micros(least(latest.since, days.since)))
               / nullif(latest.count + coalesce(days.count, 0) - 1, 0)
    FROM (
        SELECT min(time) AS since, max(time) AS until, count(*) FROM (
            (SELECT r.time FROM coalesce((
                SELECT last_time FROM offbeat.series_packs p WHERE p.series_id = $1 ORDER BY 1 DESC OFFSET 30 LIMIT 1
            ), '-infinity') since, offbeat.recent_points($1, since, 'infinity') r ORDER BY 1 DESC LIMIT 30)
            UNION ALL
            (SELECT e.time FROM offbeat.events e WHERE e.series_id = $1 ORDER BY 1 DESC LIMIT 30)
        ) samples  -- A series' last day is always in packs.
    ) latest,
    LATERAL (
        SELECT min(first_time) AS since, sum(count) AS count FROM (
            SELECT c.first_time, c.count FROM offbeat.chunks c WHERE c.series_id = $1 AND latest.count < 30
            ORDER BY c.day DESC LIMIT 10
        ) chunks
    ) days
$$;

-- How many of a chunk's samples lie before a moment.
CREATE FUNCTION offbeat.samples_before(moment timestamptz, first_time timestamptz, count integer, step_micros bigint, skips bigint[])
RETURNS integer LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    micros bigint := extract(epoch FROM moment - first_time) * 1000000;
    low integer := 0;
    high integer := count;
    middle integer;
BEGIN
    IF micros <= 0 THEN RETURN 0; ELSIF micros >= 86400000000 THEN RETURN count; END IF;
    skips := skips[:];  -- Unpacked once, and not for each subscript.
    WHILE low < high LOOP
        middle := (low + high) / 2;
        IF (middle + coalesce(skips[middle + 1], 0)) * step_micros < micros THEN low := middle + 1; ELSE high := middle; END IF;
    END LOOP;
    RETURN low;
END $$;

-- Of each run of `stride` compacted samples: the lowest, the highest, and the one with the highest score.
CREATE FUNCTION offbeat.thinned_chunks(series_id bigint, since timestamptz, until timestamptz, stride integer)
RETURNS SETOF offbeat.point LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT p.*
    FROM (
        SELECT * FROM offbeat.opened_chunks c WHERE c.series_id = $1 AND day > $2 - interval '24 hours' AND day <= $3 OFFSET 0
    ) c,
    LATERAL (
        SELECT offbeat.samples_before($2, first_time, count, step_micros, skips) + 1 AS first,
               offbeat.samples_before($3 + interval '1 microsecond', first_time, count, step_micros, skips) AS last OFFSET 0
    ) span,
    LATERAL (
        SELECT start, c."values"[start:stop] AS "values", c.score_codes[start:stop] AS codes, c.score_exact[start:stop] AS scores
        FROM generate_series(span.first, span.last, $4) start, least(start + $4 - 1, span.last) stop OFFSET 0
    ) run,
    LATERAL (
        SELECT min(value) AS low, max(value) AS high, max(code) AS code, max(nullif(score, 'NaN')) AS score
        FROM (SELECT unnest(run."values") AS value, unnest(run.codes) AS code, unnest(run.scores) AS score) samples
    ) extremes,
    LATERAL (
        SELECT DISTINCT run.start - 1 + place AS i
        FROM unnest(ARRAY[
            array_position(run."values", extremes.low), array_position(run."values", extremes.high),
            coalesce(array_position(run.codes, extremes.code), array_position(run.scores, extremes.score))
        ]) place
        WHERE place IS NOT NULL
    ) picked,
    offbeat.point_of(c, i) p
$$;

-- The same, of the samples in packs, for each stretch of `width`. The last sample is kept too.
CREATE FUNCTION offbeat.thinned_packs(series_id bigint, since timestamptz, until timestamptz, width interval)
RETURNS SETOF offbeat.point LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT r.* FROM offbeat.recent_points($1, $2, $3) r WHERE r.time = $3 OR r.time IN (
        SELECT unnest(ARRAY[
            times[array_position("values", low)], times[array_position("values", high)], times[array_position(scores, score)]
        ])
        FROM (
            SELECT array_agg(time) AS times, array_agg(value) AS "values", array_agg(score) AS scores,
                   min(value) AS low, max(value) AS high, max(nullif(score, 'NaN')) AS score
            FROM offbeat.recent_points($1, $2, $3) GROUP BY date_bin($4, time, $2)
        ) stretches)
$$;

-- From the rollups alone: a low and a high row for each stretch, with its widest band and highest score.
-- A `base` is the middle of its day's range, which at this distance does for the averages and the trend.
CREATE FUNCTION offbeat.thinned_hours(series_id bigint, since timestamptz, until timestamptz, width interval)
RETURNS TABLE (
    "time" timestamptz, value float8, lower float8, upper float8, score float8, anomaly boolean,
    cma float8, ema float8, trend float8
) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT greatest($2, least($3, side.time)), side.value, lower, upper, score, coalesce(side.anomaly, false), cma, ema, trend
    FROM (
        SELECT min(time) AS first, max(time) AS last, min(low) AS low, max(high) AS high,
               min(lower) AS lower, max(upper) AS upper, max(score) AS score,
               bool_or(score > 1 AND low < lower) AS fell, bool_or(score > 1 AND (high > upper OR low >= lower)) AS rose,
               max(cma) AS cma, max(ema) AS ema, max(trend) AS trend
        FROM (
            SELECT day + unnest(hours) * interval '1 hour' AS time, unnest(min_values) AS low, unnest(max_values) AS high,
                   unnest(array_replace(min_lowers, 'NaN', NULL)) AS lower,
                   unnest(array_replace(max_uppers, 'NaN', NULL)) AS upper,
                   unnest(array_replace(max_scores, 'NaN', NULL)) AS score,
                   coalesce(cma_base, nullif(cma_exact[1], 'NaN')) AS cma,
                   coalesce(ema_base, nullif(ema_exact[1], 'NaN')) AS ema,
                   coalesce(trend_base, nullif(trend_exact[1], 'NaN')) AS trend
            FROM offbeat.chunks WHERE chunks.series_id = $1 AND day > $2 - interval '24 hours' AND day <= $3
        ) hours
        WHERE time > $2 - interval '1 hour' AND time <= $3
        GROUP BY date_bin($4, time, $2)
    ) stretch,
    LATERAL (VALUES (first + interval '15 minutes', low, fell), (last + interval '45 minutes', high, rose)) side (time, value, anomaly)
$$;

-- `offbeat.points`, cut down to a few rows for each of about `stretches` stretches, with no spike lost.
CREATE FUNCTION offbeat.thinned(series_id bigint, since timestamptz, until timestamptz, stretches integer DEFAULT 600)
RETURNS TABLE (
    "time" timestamptz, value float8, expected float8, lower float8, upper float8, score float8,
    anomaly boolean, cma float8, ema float8, trend float8, seasonal float8
) LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 1000
-- One plan for all calls, as planning takes longer than a sparkline does. Memoizing would hash whole arrays.
SET jit = off SET plan_cache_mode = force_generic_plan SET enable_memoize = off SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
    width interval;
    compacted bigint;
    by_hour boolean;
BEGIN
    SELECT greatest($2, first_time), least($3, last_time) INTO since, until FROM offbeat.extent($1) WHERE last_time IS NOT NULL;
    IF since IS NULL OR since > until THEN RETURN; END IF;
    width := greatest((until - since) / stretches, interval '1 microsecond');
    SELECT sum(offbeat.samples_before(until + interval '1 microsecond', first_time, count, step_micros, skips)
               - offbeat.samples_before(since, first_time, count, step_micros, skips))
    INTO compacted FROM offbeat.chunks c WHERE c.series_id = $1 AND day > since - interval '24 hours' AND day <= until;
    by_hour := coalesce(compacted, 0) > 250000 AND until - since > interval '48 hours';

    RETURN QUERY
    SELECT p.time, p.value, nullif(p.expected, 'NaN'), nullif(p.lower, 'NaN'), nullif(p.upper, 'NaN'), nullif(p.score, 'NaN'),
           p.reason > 0, nullif(p.cma, 'NaN'), nullif(p.ema, 'NaN'), nullif(p.trend, 'NaN'), nullif(p.seasonal, 'NaN')
    FROM (
        SELECT * FROM offbeat.thinned_chunks($1, since, until, (compacted / stretches + 1)::integer) WHERE NOT by_hour
        UNION ALL
        SELECT * FROM offbeat.thinned_packs($1, since, until, width)
    ) p
    UNION ALL
    SELECT h.time, h.value, NULL, h.lower, h.upper, h.score, h.anomaly, h.cma, h.ema, h.trend, NULL
    FROM offbeat.thinned_hours($1, since, until, width) h WHERE by_hour
    UNION ALL
    SELECT to_timestamp(event[2]), event[1], NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL
    FROM (
        SELECT min(pair) AS low, max(pair) AS high
        FROM offbeat.events e, LATERAL (SELECT ARRAY[e.value, date_part('epoch', e.time)] AS pair) paired
        WHERE e.series_id = $1 AND e.time BETWEEN since AND until GROUP BY date_bin(width, e.time, since)
    ) stretch, LATERAL (SELECT low AS event UNION SELECT high) events
    ORDER BY 1;
END $$;

-- `offbeat.thinned`, with a row of NULLs in each gap, where a chart then breaks its lines. A gap is five times as long
-- as any of the six pauses before it, or as any of the six after it: a series may change its step, or have none.
CREATE FUNCTION offbeat.drawn(series_id bigint, since timestamptz, until timestamptz, stretches integer DEFAULT 600)
RETURNS TABLE (
    "time" timestamptz, value float8, expected float8, lower float8, upper float8, score float8,
    anomaly boolean, cma float8, ema float8, trend float8, seasonal float8
) LANGUAGE sql STABLE PARALLEL SAFE ROWS 1000 AS $$
    WITH kept AS (SELECT * FROM offbeat.thinned($1, $2, $3, $4))
    SELECT * FROM kept
    UNION ALL
    SELECT time - pause * interval '0.5 seconds', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL
    FROM (
        SELECT time, pause, sum(pause) OVER () / $4 AS stretch, least(
            CASE WHEN count(pause) OVER earlier = 6 THEN max(pause) OVER earlier END,
            CASE WHEN count(pause) OVER later = 6 THEN max(pause) OVER later END) AS usual
        FROM (SELECT time, date_part('epoch', time - lag(time) OVER (ORDER BY time)) AS pause FROM kept) pauses
        WINDOW earlier AS (ORDER BY time ROWS BETWEEN 6 PRECEDING AND 1 PRECEDING),
               later AS (ORDER BY time ROWS BETWEEN 1 FOLLOWING AND 6 FOLLOWING)
    ) judged
    WHERE pause > 5 * usual AND pause > 2 * stretch  -- Thinning itself leaves pauses of up to two stretches.
    ORDER BY 1
$$;

CREATE FUNCTION offbeat.p_in_words(p float8) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN p <= 0.01 THEN 'p ≤ 0.01' WHEN p >= 0.1 THEN 'p ≥ 0.1' ELSE 'p = ' || round(p::numeric, 3) END
$$;

CREATE FUNCTION offbeat.profile_in_words(series_id bigint) RETURNS TABLE (topic text, words text)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT topic, words FROM offbeat.series s LEFT JOIN offbeat.profiles p ON p.series_id = s.id,
    LATERAL (VALUES
        (1, 'Status', CASE s.status
            WHEN 'learning' THEN 'Still learning. It waits for ' || coalesce(s.status_detail, 'more samples') || '.'
            WHEN 'watching' THEN 'Watching: each sample is scored as it arrives.'
            WHEN 'unwatched' THEN 'Kept and not scored: a rule says so, or another series is derived from it.'
            ELSE upper(left(s.status, 1)) || substr(s.status, 2) || coalesce(': ' || s.status_detail, '') || '.' END),
        (2, 'Season', CASE p.season WHEN 'none' THEN 'No repeating pattern found so far.'
            ELSE 'It repeats: ' || p.season || '.' END),
        (3, 'Level', 'Apart from any season, it is modelled as a ' || p.model || '.'),
        (4, 'ADF test', CASE WHEN p.adf_p < 0.05 THEN 'It returns to its level after a shock ('
            ELSE 'It may wander from its level (' END || offbeat.p_in_words(p.adf_p) || ').'),
        (5, 'KPSS test', CASE WHEN p.kpss_p < 0.05 THEN 'Its level moves over time ('
            ELSE 'No sign that its level moves (' END || offbeat.p_in_words(p.kpss_p) || ').')
    ) said (place, topic, words)
    WHERE s.id = $1 AND words IS NOT NULL ORDER BY place
$$;
