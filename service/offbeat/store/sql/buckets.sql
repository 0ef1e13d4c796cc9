-- name: save_members
WITH targets AS (
    INSERT INTO offbeat.bucketed (series_id, shard)
    SELECT id, shard FROM offbeat.series s
    WHERE id = ANY(%(ids)b::bigint[]) AND NOT EXISTS (SELECT FROM offbeat.bucketed WHERE series_id = s.id)
    ORDER BY id
    ON CONFLICT DO NOTHING
)
INSERT INTO offbeat.members SELECT * FROM unnest(%(member_ids)b::bigint[], %(ids)b::bigint[]) ON CONFLICT DO NOTHING

-- name: forget_member
DELETE FROM offbeat.members WHERE member_id = %(member_id)s

-- name: mark_buckets
INSERT INTO offbeat.bucket_marks (series_id, since, is_history)
SELECT id, offbeat.moment(since), %(is_history)s FROM unnest(%(ids)b::bigint[], %(since)b::bigint[]) AS given (id, since)

-- name: mark_events
INSERT INTO offbeat.bucket_marks (series_id, since, is_history)
SELECT %(series_id)s, time, true FROM offbeat.events WHERE series_id = %(member_id)s ORDER BY time LIMIT 1

-- name: has_buckets
SELECT EXISTS (SELECT FROM offbeat.members) AS answer

-- name: read_intake_horizon
-- Everything that arrived before this has left the inboxes. A backlog must not look like buckets with no events.
SELECT offbeat.micros(least(
    now(), (SELECT min(received_at) FROM offbeat.inbox), (SELECT min(received_at) FROM offbeat.packed_inbox)
)) AS horizon

-- name: list_due_buckets
SELECT b.series_id, b.shard FROM offbeat.bucketed b
WHERE b.shard = ANY(%(shards)s::smallint[])
  AND (b.due_at <= offbeat.moment(%(horizon)s)
       OR EXISTS (SELECT FROM offbeat.bucket_marks WHERE series_id = b.series_id AND (since < b.closed_until OR b.due_at = 'infinity')))
  AND EXISTS (SELECT FROM offbeat.members WHERE series_id = b.series_id)

-- name: read_members
-- `behind_since` is how long a member, or the counter behind it, has been catching up.
SELECT m.member_id AS id, offbeat.micros(coalesce(s.ended_at, '-infinity')) AS ended_at, offbeat.micros(coalesce(
    (SELECT min(requested_at) FROM offbeat.catch_ups WHERE series_id IN (s.id, s.derived_from) AND error IS NULL),
    'infinity')) AS behind_since
FROM offbeat.members m JOIN offbeat.series s ON s.id = m.member_id
WHERE m.series_id = %(series_id)s AND (s.status <> 'retired' OR s.id IN (
    SELECT s.id FROM offbeat.recent_span(s.id) WHERE last_time >= offbeat.moment(%(since)s)
    UNION ALL SELECT series_id FROM offbeat.events WHERE series_id = s.id AND time >= offbeat.moment(%(since)s)))
ORDER BY m.member_id

-- name: take_bucket_marks
WITH taken AS (
    DELETE FROM offbeat.bucket_marks WHERE series_id = %(series_id)s RETURNING since, is_history
)
SELECT offbeat.micros(closed_until) AS closed_until,
       (SELECT offbeat.micros(coalesce(min(since), 'infinity')) FROM taken) AS since,
       (SELECT offbeat.micros(coalesce(min(since), 'infinity')) FROM taken WHERE NOT is_history) AS live_since,
       (SELECT offbeat.micros(max(at)) FROM offbeat.members m JOIN offbeat.cuts c ON c.series_id = m.member_id
        WHERE m.series_id = %(series_id)s AND EXISTS (SELECT FROM taken WHERE since < closed_until)) AS cut_at
FROM offbeat.bucketed WHERE series_id = %(series_id)s

-- name: read_member_samples
SELECT string_agg(int8send(m.id) || timestamptz_send(p.time) || float8send(p.value), '') AS records
FROM unnest(%(ids)b::bigint[]) AS m (id), offbeat.points(m.id, offbeat.moment(%(since)s), offbeat.moment(%(until)s)) p

-- name: save_bucket_cursor
UPDATE offbeat.bucketed SET closed_until = offbeat.moment(%(closed_until)s), due_at = offbeat.moment(%(due_at)s)
WHERE series_id = %(series_id)s

-- name: has_events
SELECT EXISTS (
    SELECT FROM offbeat.events
    WHERE series_id = (SELECT id FROM offbeat.series JOIN offbeat.split_key(%(key)s) USING (digest))
      AND time BETWEEN offbeat.moment(%(since)s) AND offbeat.moment(%(until)s)
) AS answer

-- name: find_next_member_sample
-- It may be early, by the part of a chunk that lies before `since`.
SELECT offbeat.micros(least('infinity', min(least(
    (SELECT min(time) FROM offbeat.events WHERE series_id = m.id AND time >= span.since),
    (SELECT min(time) FROM offbeat.recent_points(m.id, span.since, 'infinity')),
    (SELECT first_time FROM offbeat.chunks
     WHERE series_id = m.id AND day > span.since - interval '24 hours' ORDER BY day LIMIT 1)
)))) AS time
FROM unnest(%(ids)b::bigint[]) AS m (id), offbeat.moment(%(since)s) AS span (since)
