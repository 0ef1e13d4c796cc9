-- Times as the worker counts them: microseconds since 1970, with anything outside years 1 to 9999 for "unbounded".

CREATE FUNCTION offbeat.moment(micros bigint) RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN micros < -62135596800000000 THEN '-infinity' WHEN micros >= 253402300800000000 THEN 'infinity'
        -- In two parts, since the factor is a float8.
        ELSE to_timestamp(micros / 1000000) + micros % 1000000 * interval '1 microsecond' END
$$;

CREATE FUNCTION offbeat.micros(moment timestamptz) RETURNS bigint LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN isfinite(moment) THEN (extract(epoch FROM moment) * 1000000)::bigint
        ELSE sign(extract(epoch FROM moment))::bigint * (1::bigint << 61) END
$$;
