-- name: reject_unreadable
INSERT INTO offbeat.rejected (metric, reason) SELECT * FROM unnest(%(metrics)b::text[], %(reasons)b::text[])
