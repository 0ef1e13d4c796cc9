from importlib.resources import files

import psycopg

RIGHTS = """
SELECT c.relname, a.attname, r FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND attnum > 0,
     unnest('{SELECT, INSERT, UPDATE, REFERENCES}'::text[]) r
WHERE relnamespace = 'offbeat'::regnamespace AND has_column_privilege('offbeat_writer', c.oid, attnum, r)
UNION ALL
SELECT relname, NULL, r FROM pg_class c, unnest('{DELETE, TRUNCATE, TRIGGER}'::text[]) r
WHERE relnamespace = 'offbeat'::regnamespace AND has_table_privilege('offbeat_writer', c.oid, r)
UNION ALL
SELECT proname, NULL, 'runs as its owner' FROM pg_proc
WHERE pronamespace = 'offbeat'::regnamespace AND prosecdef AND has_function_privilege('offbeat_writer', oid, 'EXECUTE')
UNION ALL
SELECT 'offbeat', NULL, 'CREATE' WHERE has_schema_privilege('offbeat_writer', 'offbeat', 'CREATE')
"""


def test_of_everything_in_the_schema_a_writer_may_only_insert_a_samples_four_columns(service, superuser_url):
    with psycopg.connect(superuser_url, dbname=service.connection.info.dbname, autocommit=True) as admin:
        admin.execute((files("offbeat.store") / "roles.sql").read_text())
        rights = set(admin.execute(RIGHTS))
    assert rights == {("inbox", column, "INSERT") for column in ("metric", "labels", "time", "value")}
