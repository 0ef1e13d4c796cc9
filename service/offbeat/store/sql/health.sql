-- name: list_workers
SELECT name, kind, stopped_at IS NOT NULL AS has_stopped, tick_seconds,
       offbeat.micros(now()) - offbeat.micros(seen_at) AS since_seen,
       offbeat.micros(now()) - offbeat.micros(ticked_at) AS since_tick,
       (SELECT count(*) FROM offbeat.shards WHERE worker_id = w.id) AS shards
FROM offbeat.workers w WHERE kind <> 'import' ORDER BY seen_at DESC

-- name: read_backlog
SELECT sum(samples)::bigint AS samples, sum(rows)::bigint AS rows,
       coalesce(offbeat.micros(now()) - offbeat.micros(min(oldest)), 0) AS age
FROM (
    SELECT count(*) AS samples, count(*) AS rows, min(received_at) AS oldest FROM offbeat.inbox
    UNION ALL
    SELECT sum(count), count(*), min(received_at) FROM offbeat.packed_inbox
) inboxes

-- name: read_totals
SELECT (SELECT count(*) FROM offbeat.catch_ups WHERE NOT done AND isfinite(next_turn_at)) AS catching_up,
       (SELECT count(*) FROM offbeat.relearnings) AS to_relearn,
       (SELECT count(*) FROM offbeat.catch_ups WHERE error IS NOT NULL) AS failed_catch_ups,
       (SELECT count(*) FROM offbeat.incidents WHERE ended_at IS NULL) AS open_incidents,
       (SELECT count(*) FROM offbeat.outbox WHERE NOT routed) AS unrouted

-- name: count_series
SELECT status, count(*) AS series FROM offbeat.series GROUP BY status ORDER BY 2 DESC, 1

-- name: count_rejected
-- A reason may quote what was sent, so there is no end to them, and each would be a series of /metrics.
SELECT CASE WHEN place <= 20 THEN reason ELSE 'other reasons' END AS reason, sum(samples)::bigint AS samples
FROM (
    SELECT reason, count(*) AS samples, row_number() OVER (ORDER BY count(*) DESC, reason) AS place
    FROM offbeat.rejected WHERE rejected_at > now() - interval '24 hours' GROUP BY reason
) counted
GROUP BY 1 ORDER BY min(place)

-- name: count_undelivered
SELECT channel, count(*) AS messages, max(error) AS error, sum(attempts)::bigint AS failed_attempts,
       offbeat.micros(now()) - offbeat.micros(min(created_at)) AS age
FROM offbeat.deliveries WHERE finished_at IS NULL GROUP BY channel ORDER BY channel

-- name: count_finished_deliveries
SELECT channel, count(*) FILTER (WHERE error IS NULL) AS sent, count(error) AS given_up
FROM offbeat.deliveries WHERE finished_at IS NOT NULL AND created_at > now() - interval '24 hours'
GROUP BY channel ORDER BY channel

-- name: list_source_states
SELECT name, error, is_late, warning, offbeat.micros(now()) - offbeat.micros(last_success_at) AS since_success
FROM offbeat.sources ORDER BY name

-- name: is_writable
SELECT NOT current_setting('transaction_read_only')::boolean
       AND has_table_privilege('offbeat.packed_inbox', 'INSERT') AS answer

-- name: read_storage
-- Growth is what the chunks of the day before yesterday take: the newest day that is sure to be compacted.
SELECT (
    SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
    WHERE relnamespace = 'offbeat'::regnamespace AND relkind = 'r'
) AS bytes, (
    SELECT (avg(bytes) * (SELECT count(*) FROM offbeat.series))::bigint
    FROM (
        SELECT coalesce((
            SELECT pg_column_size(c) + pg_column_size(d.slots)
            FROM offbeat.chunks c JOIN offbeat.day_summaries d USING (series_id, day)
            WHERE c.series_id = sampled.id AND c.day = date_trunc('day', now(), 'UTC') - interval '48 hours'
        ), 0) AS bytes
        FROM (SELECT id FROM offbeat.series ORDER BY digest LIMIT 500) sampled
    ) sizes
) AS bytes_a_day
