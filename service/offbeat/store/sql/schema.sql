-- name: inspect_server
SELECT current_setting('server_version_num')::int / 10000 AS major_version,
       current_setting('server_encoding') AS encoding,
       to_regclass('offbeat.alembic_version') IS NOT NULL AS has_schema

-- name: read_revision
SELECT version_num FROM offbeat.alembic_version

-- name: begin_migration
DO $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('offbeat.migrate'));
    -- IF NOT EXISTS would need the right to create schemas even where one has been made for us.
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'offbeat') THEN
        CREATE SCHEMA offbeat;
    END IF;
END $$
