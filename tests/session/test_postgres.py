"""What is particular to sessions in PostgreSQL, on real servers."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import many_users
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from toolhand import Agent, Session, SessionBusy, SessionError, ToolhandError, tool
from toolhand.session.facts import Finished, Started
from toolhand.session.stores.postgres import CONNECTIONS, PostgresStore, shared_store
from toolhand.testing import ScriptedModel, call

pytestmark = pytest.mark.live

# Neither server runs as root.
AS_USER = {"user": "nobody"} if os.name != "nt" and os.getuid() == 0 else {}
OTHERS = (
    "FROM pg_stat_activity WHERE pid <> pg_backend_pid() "
    "AND application_name = current_setting('application_name')"
)


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def end_backends(url):
    assert sql(url, f"SELECT pg_terminate_backend(pid, 5000) {OTHERS}")


def paying(pay, approve=lambda _: True):
    """An agent that makes two writes in turn."""
    model = ScriptedModel([call("pay", yuan=1), call("pay", yuan=2)], "Done")
    return Agent(model, [tool(pay, name="pay", effect="write")], approve=approve)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def folder():
    """A folder that a server's user can write to."""
    with tempfile.TemporaryDirectory() as name:
        if AS_USER:
            shutil.chown(name, **AS_USER)
        yield Path(name)
    shared_store.cache_clear()


@contextmanager
def running(command, url, folder):
    with subprocess.Popen(command, cwd=folder, **AS_USER) as server:
        try:
            while server.poll() is None:
                with suppress(psycopg.OperationalError):
                    sql(url, "SELECT 1")
                    break
                time.sleep(0.05)
            yield
        finally:
            server.send_signal(signal.SIGQUIT)  # at once, as in a crash


def test_a_restart_in_mid_write_loses_nothing_and_starts_nothing(folder):
    initdb = "initdb -D data -U postgres -A trust -E LATIN1 --no-locale --no-sync"
    subprocess.run(initdb.split(), cwd=folder, check=True, **AS_USER)
    url = f"postgres://postgres@127.0.0.1:{(port := free_port())}/postgres"
    command = f"postgres -D data -h 127.0.0.1 -p {port} -k {folder}".split()
    paid = []

    def start():
        servers.enter_context(running(command, url, folder))

    def pay(yuan: int):
        paid.append(yuan)
        if yuan == 1:
            servers.close()
            restart.start()  # after this has returned
        return "已付"

    with ExitStack() as servers:
        start()
        agent, restart = paying(pay), threading.Timer(0.5, start)
        with pytest.raises(SessionError, match=r"lock .* was lost"):
            agent.run("Go", session=Session(url, "销售"))
        restart.join()
        assert (paid, Session(url, "销售").facts[-1].text) == ([1], "已付")
        assert (agent.run(session=Session(url, "销售")).text, paid) == ("Done", [1, 2])


def test_a_holder_whose_backend_was_ended_starts_no_write(postgres_url):
    paid = []
    agent = paying(lambda yuan: paid.append(yuan), approve=None)
    session = Session(postgres_url)
    session.approve(agent.run("Go", session=session).pending[0].id)
    events = agent.stream(session=session)
    assert next(events).name == "pay"  # it is about to store the start
    end_backends(postgres_url)
    with pytest.raises(SessionError, match=r"lock .* was lost"):
        list(events)
    assert not paid and not any(isinstance(fact, Started) for fact in session.facts)
    agent.run(session=session)
    assert paid == [1]


def test_a_result_is_not_stored_over_what_another_run_has_added(postgres_url):
    def pay(yuan: int):
        end_backends(postgres_url)
        other = agent.run(session=Session(PostgresStore(postgres_url)))
        assert other.pending[0].reason == "outcome unknown"
        return "paid"

    agent = paying(pay)
    with pytest.raises(SessionError, match=r"Another run has changed.*already run.*'paid'"):
        agent.run("Go", session=Session(postgres_url))
    assert not any(isinstance(fact, Finished) for fact in Session(postgres_url).facts)


def test_connections_that_broke_while_idle_are_replaced(postgres_url):
    session = Session(postgres_url)
    end_backends(postgres_url)
    assert Agent(ScriptedModel("Hi")).run("Go", session=session).text == "Hi"


HOLDER = """
import os, sys
from toolhand import Session
with Session(sys.argv[1], "a").held():
    if not os.fork():
        Session(sys.argv[1], "a").fork("by the child")
        print(flush=True)
    sys.stdin.read()
    os._exit(0)
"""


def test_a_lock_ends_with_its_holder_though_its_forked_child_lives(postgres_url):
    command = [sys.executable, "-c", HOLDER, postgres_url]
    with subprocess.Popen(command, stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        with pytest.raises(SessionBusy):
            Session.delete(postgres_url, "a")
        holder.kill()
        holder.wait()
        Session.delete(postgres_url, "a")
    assert Session.names(postgres_url) == ["by the child"]


def test_200_users_in_two_processes_share_a_few_connections(postgres_url):
    with ExitStack() as stack:
        commands = [[sys.executable, many_users.__file__, postgres_url, name] for name in "ab"]
        servers = [stack.enter_context(subprocess.Popen(c, stdin=-1, stdout=-1)) for c in commands]
        for server in servers:
            server.stdout.readline()
        locks = f"FROM pg_locks WHERE locktype = 'advisory' AND pid IN (SELECT pid {OTHERS})"
        counts = sql(postgres_url, f"SELECT count(*), count(DISTINCT pid) {locks}")
        for server in servers:
            server.stdin.write(b"\n")
            server.stdin.flush()
        assert [server.wait() for server in servers] == [0, 0]
    assert counts == [(200, 2 * CONNECTIONS)]


def test_many_may_make_the_table_at_once(postgres_url):
    stores = [PostgresStore(postgres_url) for _ in range(12)]
    with ThreadPoolExecutor(len(stores)) as threads:
        assert list(threads.map(Session.names, stores)) == [[]] * len(stores)


def test_the_server_is_told_to_notice_a_vanished_client(postgres_url):
    link = shared_store(postgres_url)._link("a")
    query = "SELECT current_setting('tcp_keepalives_idle'), current_setting('tcp_user_timeout')"
    assert link.run(lambda connection: connection.execute(query).fetchone()) == ("10", "25000")


@pytest.mark.parametrize(
    ("comment", "said"), [("'toolhand sessions, format 3'", "newer"), ("NULL", "lacks the comment")]
)
def test_a_newer_or_foreign_table_is_refused(postgres_url, comment, said):
    Session(postgres_url)
    sql(postgres_url, f"COMMENT ON TABLE toolhand_facts IS {comment}")
    with pytest.raises(SessionError, match=said):
        Session(PostgresStore(postgres_url))


def test_a_role_that_cannot_create_the_table_is_told_what_it_needs(postgres_url):
    schema = conninfo_to_dict(postgres_url)["application_name"]
    sql(os.environ["TEST_POSTGRES_ADMIN"], f"CREATE ROLE {schema} LOGIN")
    sql(postgres_url, f"GRANT USAGE ON SCHEMA {schema} TO {schema}")
    url = postgres_url.replace("owner@", f"{schema}@")
    with pytest.raises(SessionError, match=r"cannot create.*GRANT SELECT, INSERT, DELETE"):
        Session(url)
    Session(postgres_url)
    sql(postgres_url, f"GRANT SELECT, INSERT, DELETE ON toolhand_facts TO {schema}")
    assert Agent(ScriptedModel("Hi")).run("Go", session=Session(url)).text == "Hi"
    Session.delete(url, "default")


@pytest.mark.parametrize(
    "login", ["app:hunter22", "app:hun@ter22", "app:hun/ter22", "app:hunter22%zz", "app:hun ter22"]
)
def test_the_password_is_never_shown(login):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        url = f"postgresql://{login}@127.0.0.1:{refusing.getsockname()[1]}/chats"
        with pytest.raises(ToolhandError) as raised:
            Session(url)
    assert "ter22" not in "".join([*traceback.format_exception(raised.value), repr(raised.value)])


@pytest.mark.skipif(not shutil.which("pgbouncer"), reason="needs pgbouncer")
@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_pgbouncer_serves_only_in_session_mode(postgres_url, folder, mode):
    given, port = conninfo_to_dict(postgres_url), free_port()
    (folder / "pool.ini").write_text(
        f"[databases]\nchats = host=127.0.0.1 port={given['port']} dbname=owned user=owner "
        f"connect_query='SET search_path = {given['application_name']}'\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = any\npool_mode = {mode}\n"
    )
    url = f"postgresql://owner@127.0.0.1:{port}/chats"
    with running(["pgbouncer", "pool.ini"], url, folder):
        if mode == "session":
            assert Agent(ScriptedModel("Hi")).run("Go", session=Session(url)).text == "Hi"
        else:
            with pytest.raises(SessionError, match="transaction mode"):
                Session(url)
