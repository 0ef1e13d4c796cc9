-- name: begin_push
-- An import holds the series that it creates until it commits. One request's wait for them must not stall all others.
SELECT offbeat.micros(now()) AS now, set_config('lock_timeout', '3s', true)

-- name: reject_unreadable
INSERT INTO offbeat.rejected (metric, reason) SELECT * FROM unnest(%(metrics)b::text[], %(reasons)b::text[])
