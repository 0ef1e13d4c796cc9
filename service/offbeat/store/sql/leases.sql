-- name: register_worker
WITH forgotten AS (
    DELETE FROM offbeat.workers
    WHERE (seen_at < now() - interval '1 day' AND %(kind)s <> 'import') OR (stopped_at IS NOT NULL AND kind = %(kind)s)
)
INSERT INTO offbeat.workers (name, kind, rules_digest) VALUES (%(name)s, %(kind)s, %(rules_digest)s) RETURNING id

-- name: beat
-- An upsert, since a worker that was cut off for a day has been forgotten.
INSERT INTO offbeat.workers (id, name, kind, rules_digest) OVERRIDING SYSTEM VALUE
VALUES (%(worker_id)s, %(name)s, %(kind)s, %(rules_digest)s)
ON CONFLICT (id) DO UPDATE
SET seen_at = now(), rules_digest = excluded.rules_digest, tick_seconds = %(tick_seconds)s,
    ticked_at = now() - make_interval(secs => %(seconds_since_tick)s)

-- name: end_frozen_transactions
-- Their locks would keep a frozen worker's shards from changing hands, and no time-out ends one that stands in a COPY.
-- Where there is no heartbeat to judge by, or only this one connection is cut off, it gets longer.
SELECT pg_terminate_backend(pid)
FROM pg_stat_activity
WHERE datname = current_database() AND usename = current_user AND xact_start IS NOT NULL AND wait_event_type = 'Client'
  AND state_change <= statement_timestamp() - make_interval(secs => CASE
      WHEN application_name IN (
          SELECT 'offbeat worker ' || id FROM offbeat.workers
          WHERE id <> %(worker_id)s AND seen_at <= now() - make_interval(secs => %(lease_seconds)s)
      ) THEN %(lease_seconds)s
      WHEN application_name ~ '^offbeat( worker [0-9]+)?$' THEN %(most_idle_seconds)s
  END)
  AND pid <> pg_backend_pid()

-- name: stop_worker
-- By name too, since a database that has gone back in time may have given the id to another.
WITH stopped AS (
    UPDATE offbeat.workers SET stopped_at = now() WHERE id = %(worker_id)s AND name = %(name)s RETURNING id
)
UPDATE offbeat.shards SET worker_id = NULL, epoch = epoch + 1 WHERE worker_id IN (SELECT id FROM stopped)

-- name: list_live_residents
SELECT id FROM offbeat.workers
WHERE kind = 'resident' AND stopped_at IS NULL AND seen_at > now() - make_interval(secs => %(lease_seconds)s)

-- name: read_leases
SELECT shard, epoch FROM offbeat.shards WHERE worker_id = %(worker_id)s

-- name: take_shards
UPDATE offbeat.shards SET worker_id = %(worker_id)s, epoch = epoch + 1
WHERE shard = ANY(ARRAY(
    SELECT shard FROM offbeat.shards
    WHERE worker_id IS NULL OR worker_id IN (
        SELECT id FROM offbeat.workers
        WHERE id <> %(worker_id)s AND seen_at <= now() - make_interval(secs => %(lease_seconds)s))
    ORDER BY shard LIMIT %(most)s FOR UPDATE SKIP LOCKED
))

-- name: give_up_shards
UPDATE offbeat.shards SET worker_id = NULL, epoch = epoch + 1
WHERE shard = ANY(ARRAY(
    SELECT shard FROM offbeat.shards WHERE worker_id = %(worker_id)s
    ORDER BY shard DESC LIMIT %(most)s FOR UPDATE SKIP LOCKED
))

-- name: lock_shards
SELECT shard, epoch FROM offbeat.shards WHERE shard = ANY(%(shards)s::smallint[]) ORDER BY shard FOR SHARE

-- name: has_shards_in_doubt
-- Shards that are free, or whose holder has shown no sign of life since this worker started.
SELECT EXISTS (
    SELECT FROM offbeat.shards s LEFT JOIN offbeat.workers w ON w.id = s.worker_id
    WHERE w.id IS NULL
       OR w.id <> %(worker_id)s AND w.seen_at <= (SELECT started_at FROM offbeat.workers WHERE id = %(worker_id)s)
) AS answer

-- name: read_rules_in_force
SELECT rules_digest FROM offbeat.workers WHERE kind <> 'import' ORDER BY seen_at DESC LIMIT 1
