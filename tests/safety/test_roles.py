from importlib.resources import files

import psycopg
import pytest

RIGHTS = """
SELECT c.relname, a.attname, r FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND attnum > 0,
     unnest('{SELECT, INSERT, UPDATE, REFERENCES}'::text[]) r
WHERE relnamespace = 'offbeat'::regnamespace AND has_column_privilege(%(role)s, c.oid, attnum, r)
UNION ALL
SELECT relname, NULL, r FROM pg_class c, unnest('{DELETE, TRUNCATE, TRIGGER}'::text[]) r
WHERE relnamespace = 'offbeat'::regnamespace AND has_table_privilege(%(role)s, c.oid, r)
UNION ALL
SELECT sequencename, NULL, r FROM pg_sequences, unnest('{USAGE, UPDATE}'::text[]) r
WHERE schemaname = 'offbeat' AND has_sequence_privilege(%(role)s, schemaname || '.' || sequencename, r)
UNION ALL
SELECT proname, NULL, 'runs as its owner' FROM pg_proc
WHERE pronamespace = 'offbeat'::regnamespace AND prosecdef AND has_function_privilege(%(role)s, oid, 'EXECUTE')
UNION ALL
SELECT 'offbeat', NULL, 'CREATE' WHERE has_schema_privilege(%(role)s, 'offbeat', 'CREATE')
"""


@pytest.fixture
def rights_of(service, superuser_url):
    with psycopg.connect(superuser_url, dbname=service.connection.info.dbname, autocommit=True) as admin:
        admin.execute((files("offbeat.store") / "roles.sql").read_text())
        yield lambda role: set(admin.execute(RIGHTS, {"role": role}))


def test_a_writer_may_only_insert_a_samples_four_columns_and_a_reader_only_select(rights_of):
    columns = ("metric", "labels", "time", "value")
    assert rights_of("offbeat_writer") == {("inbox", column, "INSERT") for column in columns}
    assert {right for *_, right in rights_of("offbeat_reader")} == {"SELECT"}
