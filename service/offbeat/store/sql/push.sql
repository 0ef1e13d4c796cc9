-- name: begin_push
-- A wait for series that another transaction holds would stall every sender, so it ends in a retry.
SELECT offbeat.micros(now()) AS now, set_config('lock_timeout', '3s', true)

-- name: reject_unreadable
INSERT INTO offbeat.rejected (metric, reason) SELECT * FROM unnest(%(metrics)b::text[], %(reasons)b::text[])
