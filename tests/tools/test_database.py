"""The same tests on SQLite and, with -m live, on the servers that .ci/databases starts."""

import json
import os
import socket
import sqlite3
import tempfile
import tracemalloc
from contextlib import closing, suppress
from pathlib import Path

import pytest
import sqlalchemy
from scripting import printed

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


def test_a_script_gets_every_row_and_whole_values(url):
    long = "x" * 3000
    assert printed(
        [Database(url)],
        "len(query_database('SELECT a.note FROM sales a, sales b'))",
        "query_database('SELECT day, note, region AS a, 2.50 AS a, 7 AS n FROM sales')[0]",
        f"""len(query_database("SELECT '{long}' AS a")[0]['a'])""",
        "query_database('SELECT * FROM sales WHERE 1 = 0')",
    ) == [
        "[Another column named 'a' has the key 'a_2'.]",
        "900",
        "{'day': '2027-01-04', 'note': None, 'a': '华东', 'a_2': 2.5, 'n': 7}",
        "3000",
        "[]",
    ]


def test_a_script_loses_no_digit_or_row_in_silence(url):
    if url.startswith("sqlite"):
        pytest.skip("It has no decimals, and test_in_scripts.py has its limits.")
    note, third, money, size = printed(
        [Database(url)],
        "query_database('SELECT 0.33333333333333333333 AS a')[0]['a'] == 1 / 3",
        "query_database('SELECT yuan FROM sales')",
        """query_database("SELECT repeat('x', 1000000) AS a FROM sales a, sales b")""",
    )
    assert "'a' is rounded" in note and third == "True"
    assert "more digits than a float" in money and "16 MB from one call" in size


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


def only_on(url, *schemes):
    if not url.startswith(schemes):
        pytest.skip(f"only for {' and '.join(schemes)}")


def long_text(url, length):
    return f"hex(zeroblob({length // 2}))" if url.startswith("sqlite") else f"repeat('0', {length})"


def test_the_time_limit_holds_inside_one_function_call(url):
    slow = {
        "sqlite": "instr(hex(zeroblob(400000)), hex(zeroblob(200000)) || '1')",
        "postgresql": "pg_sleep(5)",
        "mysql": "sleep(5)",
    }
    with pytest.raises(ToolError, match="time limit"):
        Database(url, timeout=0.2).query_database(f"SELECT {slow[url.partition(':')[0]]}")


def test_a_server_that_overruns_its_limit_is_left(url):
    only_on(url, "postgresql")
    # This search does not stop to check the server's own limit.
    slow = "SELECT strpos(repeat('0', 400000) || note, repeat('0', 100000) || '1' || repeat('0', 100000))"
    with pytest.raises(ToolError, match="time limit"):
        Database(url, timeout=0.2).query_database(f"{slow} FROM (SELECT random()::text AS note) t")
    running = (
        "SELECT pid FROM pg_stat_activity WHERE state = 'active' AND pid <> pg_backend_pid() "
        "AND datname = current_database()"
    )
    engine = sqlalchemy.create_engine(
        url.replace("postgresql", DRIVERS["postgresql"]), poolclass=sqlalchemy.NullPool
    )
    with engine.connect() as connection:
        assert connection.exec_driver_sql(running).all()


def test_a_wide_row_is_never_held_whole(url):
    database = Database(url, timeout=60)
    sql = "SELECT " + ", ".join([long_text(url, 4_000_000)] * 40)
    tracemalloc.start()
    try:
        answer = database.query_database(sql)
    except ToolError as error:
        answer = str(error)
    finally:
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 2**25 and "Select fewer columns" in answer


@pytest.mark.parametrize(("name", "length", "where"), [(1, 50, "1"), (50, 2, "1"), (50, 2, "0")])
def test_one_row_or_header_keeps_to_the_limit(url, name, length, where):
    columns = ", ".join(f"'{'v' * length}' AS {'c' * name}{n}" for n in range(1000))
    answer = Database(url).query_database(f"SELECT {columns} FROM sales WHERE 1 = {where}")
    assert len(answer) <= 20_000 and "complete" not in answer
    assert f"[Cut after {len(json.loads(answer.splitlines()[0]))} of 1000 columns" in answer


def test_rows_that_were_not_fetched_are_announced(url):
    sql = f"SELECT {', '.join(['1'] * 500)} FROM sales"
    assert "rows; there are more" in Database(url).query_database(sql)


def test_sqlite_text_that_is_not_utf8_is_marked(tmp_path):
    sqlite3.connect(tmp_path / "a.db").close()
    answer = Database(tmp_path / "a.db").query_database("SELECT CAST(x'b1b1bea9' AS TEXT), '北京'")
    assert json.loads(answer.splitlines()[1]) == [r"(not UTF-8) \xb1\xb1\xbe\xa9", "北京"]


def test_a_long_description_says_that_it_is_cut(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.execute(f"CREATE TABLE t (a /* {'x' * 30_000} */)")
    described = Database(tmp_path / "a.db").describe_database()
    assert len(described) <= 20_000 and "[Cut here" in described


def test_postgresql_values_come_as_the_server_means_them(url):
    only_on(url, "postgresql")
    values = {
        "interval '1 month'": '"1 mon"',
        "interval '1 year -2 days 03:00'": '"1 year -2 days +03:00:00"',
        "ARRAY[interval '1 month', NULL]": r'"{\"1 mon\",NULL}"',
        "date 'infinity'": '"infinity"',
        "timestamp '-infinity'": '"-infinity"',
        "date '0044-03-15 BC'": '"0044-03-15 BC"',
        "date '10000-01-01'": '"10000-01-01"',
        "time '24:00'": '"24:00:00"',
        "numeric 'NaN'": '"NaN"',
        "ARRAY[float8 'NaN', 1]": '"{NaN,1}"',
        "float8 '1e100'": "1e+100",
        "int4range(1, 5, '[]')": '"[1,6)"',
        "jsonb '{\"a\": 0.12345678901234567890}'": '{"a":0.12345678901234567890}',
        "ROW(NULL, NULL)": '"(,)"',
        r"bytea '\x00ff'": '"0x00ff"',
        "repeat('a', 5000)::bytea": '"(5000 bytes)"',
        "repeat('华', 2001)": f'"{"华" * 2000}… [cut: 2001 characters]"',
        "true": "true",
        "''": '""',
        "NULL": "null",
    }
    query = Database(url).query_database
    found = {sql: query(f"SELECT {sql}; -- why").splitlines()[1][1:-1] for sql in values}
    assert found == values
