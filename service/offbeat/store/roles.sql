-- Run this after `offbeat migrate`, in offbeat's database, as a role that may create roles and owns the schema
-- (or as a superuser). It is safe to run again. Then give each client a login of its own:
--   CREATE ROLE grafana LOGIN PASSWORD '...' IN ROLE offbeat_reader;
--   CREATE ROLE collector LOGIN PASSWORD '...' IN ROLE offbeat_writer;

DO $$
BEGIN
    IF to_regrole('offbeat_reader') IS NULL THEN CREATE ROLE offbeat_reader NOLOGIN; END IF;
    IF to_regrole('offbeat_writer') IS NULL THEN CREATE ROLE offbeat_writer NOLOGIN; END IF;
END $$;

GRANT USAGE ON SCHEMA offbeat TO offbeat_reader, offbeat_writer;

-- No table holds a secret.
GRANT SELECT ON ALL TABLES IN SCHEMA offbeat TO offbeat_reader;

GRANT INSERT (metric, labels, time, value) ON offbeat.inbox TO offbeat_writer;
