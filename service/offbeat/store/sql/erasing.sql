-- name: yield_to_others
-- Well within `deadlock_timeout`, so that of a tick and an eraser it is always the eraser that starts again.
SELECT set_config('lock_timeout', '100ms', true)

-- name: delete_events
DELETE FROM offbeat.events WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM offbeat.events
    WHERE series_id = %(series_id)s AND time BETWEEN offbeat.moment(%(since)s) AND offbeat.moment(%(until)s)
    ORDER BY time LIMIT %(most)s))
RETURNING offbeat.micros(time) AS time

-- name: trim_outbox
-- It looks only at the oldest rows. What they say of who was told passes to the incident.
WITH trimmed AS (
    DELETE FROM offbeat.outbox
    WHERE id = ANY(ARRAY(SELECT id FROM offbeat.outbox WHERE routed AND NOT held ORDER BY id LIMIT %(most)s))
      AND routed AND NOT held
      AND (created_at < now() - make_interval(days => %(days)s) OR id <= (SELECT max(id) FROM offbeat.outbox) - %(cap)s)
    RETURNING *
), passed AS (
    UPDATE offbeat.incident_records i
    SET past_notified = past_notified OR told.notified, past_unsent_because = told.unsent_because
    FROM (
        SELECT incident_id, bool_or(unsent_because IS NULL) AS notified,
               (array_agg(unsent_because ORDER BY id DESC))[1] AS unsent_because
        FROM trimmed WHERE status = 'firing' GROUP BY incident_id
    ) told
    WHERE i.id = told.incident_id
)
SELECT count(*) AS rows FROM trimmed

-- name: trim_deliveries
-- Most go with their thread. These are the reminders of one that stays open.
WITH trimmed AS (
    DELETE FROM offbeat.deliveries WHERE id = ANY(ARRAY(
        SELECT id FROM offbeat.deliveries
        WHERE created_at < now() - make_interval(days => %(days)s) AND finished_at < now() - make_interval(days => %(days)s)
        ORDER BY created_at LIMIT %(most)s))
    RETURNING id
)
SELECT count(*) AS rows FROM trimmed

-- name: trim_strays
-- Samples that a writer queued for a series while it was being deleted.
WITH trimmed AS (
    DELETE FROM offbeat.waiting WHERE EXISTS (SELECT FROM offbeat.deletions) AND ctid = ANY(ARRAY(
        SELECT ctid FROM offbeat.waiting w WHERE NOT EXISTS (SELECT FROM offbeat.series WHERE id = w.series_id)
        LIMIT %(most)s))
    RETURNING series_id
)
SELECT count(*) AS rows FROM trimmed

-- name: has_queued
SELECT EXISTS (SELECT FROM offbeat.inbox WHERE arrival <= %(last_arrival)s)
    OR EXISTS (SELECT FROM offbeat.packed_inbox WHERE arrival <= %(last_arrival)s) AS answer

-- name: list_made_of
-- What is made of some series, and of how many in all. A merged series keeps its first member's id after a rule has gone.
SELECT DISTINCT made.source_id, s.id, s.derivation, greatest((SELECT count(*) FROM offbeat.members WHERE series_id = s.id), 1) AS sources
FROM (
    SELECT member_id AS source_id, series_id FROM offbeat.members WHERE member_id = ANY(%(ids)b::bigint[])
    UNION ALL
    SELECT derived_from, id FROM offbeat.series d
    WHERE derived_from = ANY(%(ids)b::bigint[]) AND NOT EXISTS (SELECT FROM offbeat.members WHERE series_id = d.id)
) made JOIN offbeat.series s ON s.id = made.series_id

-- name: count_deletable
-- Whole days are counted unread.
SELECT wanted.id, (
    coalesce(days.samples, 0)
    + (SELECT count(*) FROM offbeat.stored_points(wanted.id, since, coalesce(days.first - interval '1 microsecond', until)))
    + (SELECT count(*) FROM offbeat.stored_points(wanted.id, coalesce(days.last + interval '24 hours', 'infinity'), until))
    + (SELECT count(*) FROM offbeat.events WHERE series_id = wanted.id AND time BETWEEN since AND until)
)::bigint AS samples,
EXISTS (SELECT FROM offbeat.waiting WHERE series_id = wanted.id) AS has_waiting,
EXISTS (
    SELECT FROM offbeat.day_summaries d JOIN offbeat.cuts c USING (series_id)
    WHERE series_id = wanted.id AND d.day > since - interval '24 hours' AND d.day <= until AND d.day < c.at
) AS has_summaries,
(SELECT count(*) FROM offbeat.incident_records
 WHERE series_id = wanted.id AND NOT withdrawn AND started_at BETWEEN since AND until) AS incidents
FROM unnest(%(ids)b::bigint[]) AS wanted (id),
(SELECT offbeat.moment(%(since)s) AS since, offbeat.moment(%(until)s) AS until OFFSET 0) span,
LATERAL (
    SELECT sum(count) AS samples, min(day) AS first, max(day) AS last FROM offbeat.chunks
    WHERE series_id = wanted.id AND day >= since AND day <= until - interval '24 hours'
) days

-- name: read_waiting
SELECT samples FROM offbeat.waiting
WHERE series_id = %(series_id)s
  AND first_time > offbeat.moment(%(since)s) - interval '24 hours' AND first_time <= offbeat.moment(%(until)s)

-- name: take_waiting_between
DELETE FROM offbeat.waiting
WHERE series_id = %(series_id)s
  AND first_time > offbeat.moment(%(since)s) - interval '24 hours' AND first_time <= offbeat.moment(%(until)s)
RETURNING samples

-- name: delete_rejected_of
DELETE FROM offbeat.rejected r USING offbeat.series s
WHERE s.id = ANY(%(ids)b::bigint[]) AND r.metric = s.metric AND coalesce(r.labels, '{}') = s.labels
  AND coalesce(r.time, '-infinity') BETWEEN offbeat.moment(%(since)s) AND offbeat.moment(%(until)s)

-- name: list_chunk_days
SELECT offbeat.micros(day) AS day FROM offbeat.chunks
WHERE series_id = %(series_id)s AND day > offbeat.moment(%(since)s) - interval '24 hours' AND day <= offbeat.moment(%(until)s)
ORDER BY chunks.day LIMIT %(most)s

-- name: delete_summaries_before_cut
DELETE FROM offbeat.day_summaries d USING offbeat.cuts c
WHERE d.series_id = %(series_id)s AND c.series_id = d.series_id AND d.day < c.at
  AND d.day > offbeat.moment(%(since)s) - interval '24 hours' AND d.day <= offbeat.moment(%(until)s)

-- name: note_gap
-- All that follows from samples having gone. The replay starts with the day before the gap, which may be the last now.
WITH marked AS (
    INSERT INTO offbeat.bucket_marks (series_id, since, is_history)
    SELECT series_id, offbeat.moment(%(since)s), true FROM offbeat.members WHERE member_id = %(series_id)s
), outdated AS (
    UPDATE offbeat.forecast_records SET due_at = '-infinity' WHERE series_id = %(series_id)s
)
INSERT INTO offbeat.replay_requests
SELECT id, shard, coalesce(
    (SELECT max(day) FROM offbeat.chunks WHERE series_id = s.id AND day <= offbeat.moment(%(since)s)), offbeat.moment(%(since)s))
FROM offbeat.series s WHERE id = %(series_id)s

-- name: read_deletions
SELECT id, series_ids FROM offbeat.deletions WHERE id > %(after)s ORDER BY id

-- name: read_last_deletion
SELECT coalesce(max(id), 0) AS id FROM offbeat.deletions

-- name: order_deletions
-- They must commit in the order of their ids, or a reader could skip one.
SELECT pg_advisory_xact_lock('offbeat.deletions'::regclass::oid::bigint)

-- name: postpone_catch_ups
UPDATE offbeat.catch_ups SET next_turn_at = greatest(next_turn_at, now() + interval '1 minute')
WHERE series_id = ANY(ARRAY(
    SELECT series_id FROM offbeat.catch_ups WHERE series_id = ANY(%(ids)b::bigint[]) FOR NO KEY UPDATE SKIP LOCKED))

-- name: lock_catch_ups
SELECT FROM offbeat.catch_ups WHERE series_id = ANY(%(ids)b::bigint[]) FOR NO KEY UPDATE

-- name: begin_deletion
-- The name is free at once. A catch-up that never comes keeps the tick away, and a replay request makes it drop the
-- models: those of the series, and of what still feeds them.
WITH doomed AS (
    UPDATE offbeat.series SET digest = int8send(id), status = 'retired', status_detail = 'it is being deleted'
    WHERE id = ANY(%(ids)b::bigint[]) RETURNING id, shard, derived_from
), parted AS (
    DELETE FROM offbeat.members WHERE member_id = ANY(%(ids)b::bigint[]) OR series_id = ANY(%(ids)b::bigint[])
    RETURNING member_id
), released AS (
    DELETE FROM offbeat.source_series WHERE series_id = ANY(%(ids)b::bigint[])
), parked AS (
    INSERT INTO offbeat.catch_ups (series_id, shard, stale_since, first_arrival, next_turn_at)
    SELECT id, shard, '-infinity', 9223372036854775807, 'infinity' FROM doomed ORDER BY id
    ON CONFLICT (series_id) DO UPDATE
    SET (done, error, stale_since, first_arrival, next_turn_at) = (
        false, NULL, excluded.stale_since, excluded.first_arrival, excluded.next_turn_at)
), dropped AS (
    INSERT INTO offbeat.replay_requests
    SELECT id, shard, 'infinity' FROM offbeat.series
    WHERE id = ANY(%(ids)b::bigint[] || ARRAY(SELECT derived_from FROM doomed UNION SELECT member_id FROM parted))
)
INSERT INTO offbeat.deletions (series_ids, resume_at) VALUES (%(ids)b::bigint[], now() + interval '1 minute') RETURNING id

-- name: list_unfinished_deletions
SELECT id FROM offbeat.deletions WHERE resume_at <= now() ORDER BY resume_at

-- name: list_undeleted
SELECT s.id FROM offbeat.deletions d JOIN offbeat.series s ON s.id = ANY(d.series_ids) WHERE d.id = %(id)s ORDER BY s.id

-- name: end_deletion
UPDATE offbeat.deletions SET resume_at = CASE WHEN %(is_unfinished)s THEN now() END WHERE id = %(id)s

-- name: list_busy_shards
-- Those on which a tick may be running that began before the replay requests were made.
WITH asked AS MATERIALIZED (
    SELECT DISTINCT shard FROM offbeat.replay_requests WHERE %(shards)s::smallint[] IS NULL OR shard = ANY(%(shards)s)
), quiet AS MATERIALIZED (
    SELECT shard FROM offbeat.shards WHERE shard IN (SELECT shard FROM asked) FOR NO KEY UPDATE SKIP LOCKED
)
SELECT shard FROM asked EXCEPT SELECT shard FROM quiet

-- name: dismiss_incidents_of
UPDATE offbeat.incident_records
SET ended_at = last_anomaly_at, closed_at = last_anomaly_at, ending = 'series deleted', dismissed = true
WHERE series_id = ANY(%(ids)b::bigint[]) AND NOT withdrawn AND ended_at IS NULL
RETURNING id, told

-- name: delete_some_rows_of
WITH gone AS (
    DELETE FROM offbeat.chunks WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM offbeat.chunks WHERE series_id = ANY(%(ids)b::bigint[]) LIMIT %(days)s))
    RETURNING 1
), summaries AS (
    DELETE FROM offbeat.day_summaries WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM offbeat.day_summaries WHERE series_id = ANY(%(ids)b::bigint[]) LIMIT %(days)s))
    RETURNING 1
), waiting AS (
    DELETE FROM offbeat.waiting WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM offbeat.waiting WHERE series_id = ANY(%(ids)b::bigint[]) LIMIT %(days)s))
    RETURNING 1
), events AS (
    DELETE FROM offbeat.events WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM offbeat.events WHERE series_id = ANY(%(ids)b::bigint[]) LIMIT %(events)s))
    RETURNING 1
), checkpoints AS (
    DELETE FROM offbeat.checkpoints WHERE series_id = ANY(%(ids)b::bigint[])
), profiles AS (
    DELETE FROM offbeat.profiles WHERE series_id = ANY(%(ids)b::bigint[])
)
SELECT greatest((SELECT count(*) FROM gone), (SELECT count(*) FROM summaries), (SELECT count(*) FROM waiting)) = %(days)s
    OR (SELECT count(*) FROM events) = %(events)s AS has_more

-- name: list_series_with_nothing_to_tell
SELECT id FROM unnest(%(ids)b::bigint[]) AS doomed (id)
WHERE NOT EXISTS (SELECT FROM offbeat.alerts WHERE series_id = doomed.id AND is_live)
  AND id NOT IN (
    SELECT i.series_id FROM offbeat.outbox o JOIN offbeat.incident_records i ON i.id = o.incident_id WHERE NOT o.routed)

-- name: part_with_series
WITH parted AS (
    DELETE FROM offbeat.members WHERE member_id = ANY(%(ids)b::bigint[]) OR series_id = ANY(%(ids)b::bigint[])
), marks AS (
    DELETE FROM offbeat.bucket_marks WHERE series_id = ANY(%(ids)b::bigint[])
), buckets AS (
    DELETE FROM offbeat.bucketed WHERE series_id = ANY(%(ids)b::bigint[])
), incidents AS (
    DELETE FROM offbeat.incident_records WHERE series_id = ANY(%(ids)b::bigint[])
), relearnings AS (
    DELETE FROM offbeat.relearnings WHERE series_id = ANY(%(ids)b::bigint[])
), catch_ups AS (
    DELETE FROM offbeat.catch_ups WHERE series_id = ANY(%(ids)b::bigint[])
)
UPDATE offbeat.series s
SET derived_from = (SELECT min(member_id) FROM offbeat.members WHERE series_id = s.id AND member_id <> ALL(%(ids)b::bigint[]))
WHERE derived_from = ANY(%(ids)b::bigint[])

-- name: delete_series
DELETE FROM offbeat.series WHERE id = ANY(%(ids)b::bigint[])
