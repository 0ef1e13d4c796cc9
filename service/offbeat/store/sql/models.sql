-- name: read_checkpoints
SELECT wanted.series_id, c.checksum, c.model
FROM unnest(%(ids)b::bigint[]) AS wanted (series_id),
LATERAL (
    SELECT checksum, model FROM offbeat.checkpoints
    WHERE series_id = wanted.series_id AND basis = %(basis)s AND through < offbeat.moment(%(before)s)
    ORDER BY through DESC LIMIT 1
) c

-- name: thin_checkpoints
-- One survives for each eightfold step of age, so a late sample replays a stretch in proportion to its lateness.
DELETE FROM offbeat.checkpoints c
USING (
    SELECT series_id, through, row_number() OVER (PARTITION BY series_id, tier ORDER BY through) AS place
    FROM (
        SELECT series_id, through, ceil(ln(1 + (max(count) OVER (PARTITION BY series_id) - count) / 32.0::float8) / ln(8)) AS tier
        FROM offbeat.checkpoints WHERE series_id = ANY(%(ids)b::bigint[])
    ) aged
) ranked
WHERE ranked.place > 1 AND c.series_id = ranked.series_id AND c.through = ranked.through
  AND c.series_id = ANY(%(ids)b::bigint[])

-- name: forget_models_after
WITH profile AS (
    DELETE FROM offbeat.profiles WHERE series_id = %(series_id)s AND %(everything)s
), relearning AS (
    DELETE FROM offbeat.relearnings WHERE series_id = %(series_id)s AND %(everything)s
)
DELETE FROM offbeat.checkpoints WHERE series_id = %(series_id)s AND through > offbeat.moment(%(through)s)

-- name: save_profiles
INSERT INTO offbeat.profiles (series_id, fitted_through, description)
SELECT id, offbeat.moment(through), description::jsonb
FROM unnest(%(ids)b::bigint[], %(through)b::bigint[], %(descriptions)b::text[]) AS given (id, through, description)
ON CONFLICT (series_id) DO UPDATE SET fitted_through = excluded.fitted_through, description = excluded.description
