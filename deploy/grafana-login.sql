-- For psql, after the output of `offbeat roles`. It can be run again, which sets the password anew.
-- Anyone who can view a dashboard can send any SQL as this role, so it may only read.
\getenv password OFFBEAT_GRAFANA_PASSWORD
SELECT 'CREATE ROLE offbeat_grafana' WHERE to_regrole('offbeat_grafana') IS NULL \gexec
ALTER ROLE offbeat_grafana LOGIN PASSWORD :'password' CONNECTION LIMIT 20;
ALTER ROLE offbeat_grafana SET statement_timeout = '60s';
GRANT offbeat_reader TO offbeat_grafana;
