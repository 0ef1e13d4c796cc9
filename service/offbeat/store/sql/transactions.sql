-- name: begin_transaction
-- All of it is local to the transaction, so that it holds behind a pooler. The time-out frees what a frozen process
-- has locked. JIT would spend longer compiling the bulk reads than they take. A commit must outlast a crash.
SELECT pg_backend_pid(), (extract(epoch FROM now()) * 1000000)::bigint, extract(epoch FROM transaction_timestamp())::text,
       concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), to_regclass('offbeat.series')::oid,
                 (SELECT oid FROM pg_database WHERE datname = current_database())),
       current_setting('transaction_read_only')::boolean,
       set_config('jit', 'off', true), set_config('timezone', 'UTC', true),
       set_config('idle_in_transaction_session_timeout', '{most_idle_seconds}s', true),
       CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true) END

-- name: end_abandoned_transaction
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE pid = %(pid)s AND extract(epoch FROM xact_start) = %(began_at)s::numeric
