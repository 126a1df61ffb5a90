"""The package's SQLite and Python's take turns on a database, within one process."""

import os
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

import optgauntlet
from optgauntlet._commands import database_guard

pytestmark = pytest.mark.skipif(os.name != "posix", reason="other systems' locks need no guard")

DB = "new folder/a?b#c.db"
SMALL = {"suite": "tiny", "runs": 2, "steps": 5}


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(database_guard, "PATIENCE_WITH_THIS_PROCESS", 0.2)
    monkeypatch.setattr(database_guard, "_SILENCE", 0.0)


@pytest.fixture
def connection():
    bench("sgd:lr=0.1")
    with closing(sqlite3.connect(DB, check_same_thread=False)) as opened:
        yield opened


def bench(optimizer, db=DB, **options):
    return optgauntlet.bench(optimizer, db=db, shard="1/1", **SMALL, **options)


def setups(connection):
    assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return connection.execute("SELECT count(DISTINCT setup) FROM results").fetchall()[0][0]


def in_another_process(statement):
    program = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute(sys.argv[2])"
    return subprocess.run([sys.executable, "-c", program, DB, statement], capture_output=True)


@pytest.mark.parametrize("command", [lambda: bench("adam:lr=0.1"), lambda: optgauntlet.query(DB)])
def test_an_open_transaction_is_refused_and_keeps_its_lock(connection, command, capsys):
    connection.execute("DELETE FROM results")
    with pytest.raises(optgauntlet.InputError, match="commit or roll back"):
        command()
    assert "Waiting for" in capsys.readouterr().err
    assert b"locked" in in_another_process("BEGIN IMMEDIATE").stderr
    connection.commit()
    bench("adam:lr=0.1")
    assert setups(connection) == 1


def test_an_unfinished_cursor_stops_only_writing(connection):
    cursor = connection.execute("SELECT * FROM results")
    assert len(optgauntlet.query(DB)["rows"]) > 1
    with pytest.raises(optgauntlet.InputError, match="close its cursors"):
        bench("adam:lr=0.1")
    cursor.close()
    bench("adam:lr=0.1")
    assert setups(connection) == 2


def test_another_process_is_waited_for_though_a_connection_is_idle_here(connection):
    program = (
        "import sqlite3, sys, time; held = sqlite3.connect(sys.argv[1]); "
        "held.execute('DELETE FROM results'); print(flush=True); time.sleep(0.6); held.commit()"
    )
    with subprocess.Popen([sys.executable, "-c", program, DB], stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        bench("adam:lr=0.1")
    assert setups(connection) == 1


def test_a_new_database_is_closed_to_this_process_and_open_to_others():
    seen = []

    def step(x, gradient, state):
        if not seen and Path(DB).exists() and Path(DB).stat().st_size:
            seen.append(in_another_process("DELETE FROM results").stderr)
            with closing(sqlite3.connect(DB, 0)) as own, pytest.raises(sqlite3.Error) as raised:
                own.execute("SELECT * FROM results")
            seen.append(str(raised.value))
        return x - 0.1 * gradient

    bench(step, threads=1)
    assert seen == [b"", "database is locked"]
    with closing(sqlite3.connect(DB)) as own:
        assert setups(own) == 1


def test_no_committed_row_is_lost_among_threads(connection, monkeypatch):
    monkeypatch.setattr(database_guard, "PATIENCE_WITH_THIS_PROCESS", 600)
    connection.execute("CREATE TABLE notes (text)")
    done = threading.Event()

    def take_notes():
        committed = 0
        while not done.wait(0.002) or not committed:
            with suppress(sqlite3.OperationalError), connection:
                connection.execute("INSERT INTO notes VALUES (zeroblob(5000))")
                connection.commit()
                committed += 1
        return committed

    def sweep(rate):
        bench(f"adam:lr={rate}")
        return len(optgauntlet.query(DB, optimizer=f"adam:lr={rate}")["rows"])

    with ThreadPoolExecutor(4) as threads:
        notes = threads.submit(take_notes)
        try:
            assert all(threads.map(sweep, range(1, 10)))
        finally:
            done.set()
    assert connection.execute("SELECT count(*) FROM notes").fetchall() == [(notes.result(),)]
    assert setups(connection) == 10


def test_wal_mode_is_refused_only_while_the_file_is_open(connection):
    connection.execute("PRAGMA journal_mode=WAL")
    with pytest.raises(optgauntlet.InputError, match="WAL mode"):
        bench("adam:lr=0.1")
    connection.close()
    assert bench("adam:lr=0.1")["computed"]


def test_foreign_empty_and_absent_files_are_left_as_they_are():
    def contents():
        files = (path for path in Path().rglob("*") if not path.name.endswith("-shm"))
        return {path: path.is_file() and path.read_bytes() for path in files}

    Path("text.db").write_text("not a database\n" * 100)
    Path("empty.db").touch()
    abandon = (
        "import os, sqlite3; "
        "sqlite3.connect('plain.db').execute('CREATE TABLE t (x)'); "
        "held = sqlite3.connect('logged.db'); "
        "held.executescript('PRAGMA journal_mode=WAL; CREATE TABLE t (x)'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", abandon], check=True)
    before = contents()
    for name in ("text.db", "plain.db", "logged.db", "empty.db", DB):
        with pytest.raises(optgauntlet.InputError):
            optgauntlet.query(name)
        with pytest.raises(optgauntlet.InputError):
            bench("no_such_rule" if name in ("empty.db", DB) else "sgd:lr=0.1", name)
    assert contents() == before
