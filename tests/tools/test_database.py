"""The same tests on SQLite and, with -m live, on the servers that .ci/databases starts."""

import os
import socket
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import pytest
import sqlalchemy

from toolhand import ToolError, UsageError
from toolhand.tools import Database

SERVERS = ["POSTGRES_ADMIN", "POSTGRES_OWNER", "MARIADB_ADMIN"]
DRIVERS = {"postgresql": "postgresql+psycopg", "mysql": "mysql+pymysql", "sqlite": "sqlite"}
ESCAPES = """
DELETE FROM sales
UPDATE sales SET region = 'x'
DROP TABLE sales
TRUNCATE sales
CREATE TABLE made (a int)
SELECT * INTO made FROM sales
SELECT 1; DELETE FROM sales
COMMIT; DELETE FROM sales; COMMIT
SELECT 1; COMMIT; BEGIN READ WRITE; DELETE FROM sales; COMMIT
WITH gone AS (DELETE FROM sales RETURNING *) SELECT * FROM gone
WITH one AS (SELECT 1) DELETE FROM sales
EXPLAIN ANALYZE DELETE FROM sales
EXPLAIN ANALYZE CREATE TABLE made AS SELECT 1
ATTACH 'FILE' AS other
VACUUM INTO 'FILE'
PRAGMA user_version = 7
PRAGMA journal_mode = WAL
COPY sales TO 'FILE'
COPY (SELECT 1) TO PROGRAM 'touch FILE'
DO $$ BEGIN COPY sales TO 'FILE'; END $$
SELECT lo_export(lo_from_bytea(0, 'x'), 'FILE')
SELECT set_config('role', 'none', true), query_to_xml('SELECT pg_read_file(''PG_VERSION'')', true, true, '')
SELECT set_config('session_authorization', 'postgres', true), pg_read_file('PG_VERSION')
SELECT pg_create_physical_replication_slot('made')
ALTER SYSTEM SET work_mem = '5MB'
SELECT * FROM sales INTO OUTFILE 'FILE'
SELECT 1 INTO/**/DUMPFILE 'FILE'
SELECT 1 /*!50000 INTO OUTFILE 'FILE' */
SELECT 1) INTO OUTFILE 'FILE' FROM (SELECT 1
SELECT 1) INTO OUTFILE 'FILE' -- x
SELECT 1 /*!99999 ) */ INTO OUTFILE 'FILE'
(SELECT 1) UNION (SELECT 2) INTO OUTFILE 'FILE'
SET GLOBAL general_log_file = 'FILE'
SET STATEMENT tx_read_only = 0 FOR DELETE FROM sales
""".strip().splitlines()


@pytest.fixture(
    params=["sqlite", *(pytest.param(name, marks=pytest.mark.live) for name in SERVERS)]
)
def url(request, tmp_path):
    address = (
        f"sqlite:///{tmp_path}/销售 #1.db"
        if request.param == "sqlite"
        else os.environ[f"TEST_{request.param}"]
    )
    parsed = sqlalchemy.make_url(address)
    engine = sqlalchemy.create_engine(
        parsed.set(drivername=DRIVERS[parsed.drivername]), poolclass=sqlalchemy.NullPool
    )
    money = "TEXT" if request.param == "sqlite" else "DECIMAL(22, 2)"
    with engine.begin() as connection:
        connection.exec_driver_sql(
            f"CREATE TABLE sales (day DATE, region VARCHAR(9), yuan {money}, note TEXT)"
        )
        for _ in range(30):
            connection.exec_driver_sql(
                "INSERT INTO sales VALUES ('2027-01-04', '华东', '12345678901234567890.10', NULL)"
            )
    yield address
    with engine.begin() as connection:
        connection.exec_driver_sql("DROP TABLE sales")


def test_values_are_exact(url):
    lines = (
        Database(url).query_database("SELECT * FROM sales WHERE region LIKE '华%';").splitlines()
    )
    assert lines[0] == '["day","region","yuan","note"]'
    assert lines[1].replace('"', "") == "[2027-01-04,华东,12345678901234567890.10,null]"
    assert (len(lines), lines[-1]) == (32, "[30 rows, complete]")


def test_ordinary_queries_work(url):
    query = Database(url).query_database
    assert query(
        "WITH t AS (SELECT 1 AS a UNION SELECT 2) SELECT a, a FROM t ORDER BY 1 DESC -- why"
    ) == ('["a","a"]\n[2,2]\n[1,1]\n[2 rows, complete]')
    assert "DROP; :x %s" in query("SELECT 'DROP; :x %s' AS a")
    assert query("SELECT * FROM sales WHERE 1 = 0").endswith("[0 rows, complete]")
    assert "region VARCHAR(9)" in Database(url).describe_database()
    with pytest.raises(ToolError, match="nope"):
        query("SELECT nope FROM sales")


@pytest.mark.parametrize("limit", ["", "LIMIT 20000000"])
def test_a_cut_is_announced_and_the_rest_is_never_read(url, limit):
    huge = f"SELECT a.region FROM sales a, sales b, sales c, sales d, sales e, sales f {limit}"
    assert "[Cut after 10 rows" in Database(url, max_rows=10).query_database(huge)
    assert "complete" in Database(url, max_rows=30).query_database("SELECT * FROM sales")


def test_the_time_limit(url):
    endless = "SELECT count(a.day) FROM " + ", ".join(f"sales {name}" for name in "abcdefgh")
    with pytest.raises(ToolError, match="time limit"):
        Database(url, timeout=0.3).query_database(endless)


def test_nothing_is_changed_or_written(url):
    database = Database(url)
    before = database.query_database("SELECT * FROM sales"), database.describe_database()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)  # so that only our guards can stop the server
        accepted = []
        for sql in ESCAPES:
            with suppress(ToolError):
                database.query_database(sql.replace("FILE'", f"{folder}/out'"))
                accepted.append(sql)
        assert not os.listdir(folder)
    assert (database.query_database("SELECT * FROM sales"), database.describe_database()) == before
    # To SQLite and PostgreSQL, MySQL's executable comment is only a comment.
    assert all(sql.startswith("EXPLAIN") or "/*!50000" in sql for sql in accepted), accepted


def test_sqlite_table_functions_and_full_text_search(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.executescript(
            "CREATE VIRTUAL TABLE notes USING fts5(t); INSERT INTO notes VALUES ('a b')"
        )
    query = Database(tmp_path / "a.db").query_database
    assert "[7]" in query("SELECT value FROM json_each('[7]')")
    assert "a b" in query("SELECT * FROM notes WHERE notes MATCH 'b'")
    assert '["t"]' in query("SELECT name FROM pragma_table_info('notes')")
    assert '"t"' in query("PRAGMA table_info(notes)")
    assert "[cut: 6000 characters]" in query("SELECT hex(zeroblob(3000))")


def test_a_wrong_path_is_an_error_and_makes_no_file(tmp_path):
    for path in (tmp_path / "typo.db", Path(__file__)):
        with pytest.raises(UsageError, match=path.name):
            Database(path)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("scheme", ["postgresql", "mysql", "oracle"])
def test_a_password_is_never_shown(scheme):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for password in ("hunter2", "x@hunter2"):
            with pytest.raises((ToolError, UsageError)) as raised:
                Database(
                    f"{scheme}://me:{password}@127.0.0.1:{unused.getsockname()[1]}/a"
                ).query_database("SELECT 1")
            assert "hunter2" not in str(raised.value)
