"""Keeps Python's `sqlite3` away from a database while the native module's own SQLite uses it.

POSIX locks belong to the process, so two copies of SQLite in one cannot see each other's
(sqlite.org/howtocorrupt.html, 2.2). But each copy tracks its own connections in memory. A guard
is a connection of Python's copy with a transaction open, which its other connections respect.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .._errors import InputError

if TYPE_CHECKING:
    import sqlite3

# In seconds. A lock of this process may be the caller's own, which no waiting would release.
PATIENCE = 600.0
PATIENCE_WITH_THIS_PROCESS = 5.0
_SILENCE = 1.0
_POLL = 0.05


@dataclass
class _Guard:
    """Shared by the threads that run commands on one file, since one SQLite serves them all."""

    connection: "sqlite3.Connection | None"
    writes: bool
    users: int = 0


class _Busy(Exception):
    def __init__(self, is_held_here: bool) -> None:
        self.is_held_here = is_held_here


_guards: dict[tuple[int, int], _Guard] = {}
_lock = threading.Lock()


@contextmanager
def guarded(database: Path, writes: bool) -> Iterator[None]:
    """A file that cannot be opened gets no guard, and the command says what is wrong with it."""
    with ExitStack() as stack:
        # Windows' locks belong to the handle, so there the copies do see each other's.
        if os.name == "posix":
            with suppress(OSError, ValueError, RuntimeError):
                if writes:
                    _create(database.resolve())
            if os.path.isfile(database):
                _wait_for_guard(database, writes, stack)
        yield


def _create(database: Path) -> None:
    """Only a file that exists can be guarded."""
    database.parent.mkdir(parents=True, exist_ok=True)
    with _lock:
        database.touch(0o644, exist_ok=False)


def _wait_for_guard(database: Path, writes: bool, stack: ExitStack) -> None:
    began = held_elsewhere = time.monotonic()
    has_spoken = False
    while True:
        try:
            return _join_guard(database, writes, stack)
        except OSError:
            return None
        except _Busy as busy:
            is_held_here, now = busy.is_held_here, time.monotonic()
        if not is_held_here:
            held_elsewhere = now
        if now - held_elsewhere > PATIENCE_WITH_THIS_PROCESS:
            raise InputError(
                f"{database} is locked, probably by a sqlite3 connection of this program; "
                "commit or roll back its transaction, and close its cursors"
            )
        if now - began > PATIENCE:
            raise InputError(f"{database} is still locked after {PATIENCE:g} s")
        if now - began > _SILENCE and not has_spoken:
            print(f"Waiting for {database}, which is locked", file=sys.stderr, flush=True)
            has_spoken = True
        time.sleep(_POLL)


def _join_guard(database: Path, writes: bool, stack: ExitStack) -> None:
    with _lock:
        file = _identity(database.stat())
        if file not in _guards:
            _guards[file] = _Guard(_begin(database, writes), writes)
        elif writes and not _guards[file].writes:
            raise _Busy(is_held_here=False)
        stack.callback(_leave_guard, file)
        _guards[file].users += 1


def _leave_guard(file: tuple[int, int]) -> None:
    with _lock:
        _guards[file].users -= 1
        if not _guards[file].users and (connection := _guards.pop(file).connection):
            connection.close()


def _begin(database: Path, writes: bool) -> "sqlite3.Connection | None":
    try:
        import sqlite3
    except ImportError:
        return None

    descriptor = _descriptor_in_use(database)
    if _has_write_ahead_log(database, descriptor):
        if descriptor is None:
            return None
        # There even an idle connection relies on its locks, and no transaction shuts readers out.
        raise InputError(
            f"{database} is in WAL mode and open in this program; close that connection, "
            "or run PRAGMA journal_mode=DELETE on it"
        )
    connection = None
    try:
        address = f"{database.absolute().as_uri()}?mode=rw"
        connection = sqlite3.connect(address, timeout=_POLL, check_same_thread=False, uri=True)
        # On an empty file a transaction would start a journal, whose rollback empties it again.
        connection.execute("PRAGMA journal_mode=MEMORY")
        connection.execute("BEGIN EXCLUSIVE" if writes else "BEGIN IMMEDIATE")
        # Closing any descriptor drops the system's lock, so other processes can share the file.
        os.close(os.open(database, os.O_RDONLY))
    except BaseException as error:
        if connection:
            connection.close()
        if not isinstance(error, sqlite3.Error):
            raise
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            return None
        raise _Busy(descriptor is not None and not _is_written_elsewhere(descriptor)) from None
    return connection


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _descriptor_in_use(database: Path) -> int | None:
    """One that this process already has. Opening and closing another would drop its locks."""
    file = _identity(database.stat())
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            if _identity(os.fstat(descriptor)) == file:
                return descriptor
    return None


def _has_write_ahead_log(database: Path, descriptor: int | None) -> bool:
    """Asks the header, because closing a connection would fold a foreign file's log into it."""
    header = b""
    if descriptor is None:
        with database.open("rb") as file:
            header = file.read(20)
    else:
        with suppress(OSError):
            header = os.pread(descriptor, 20, 0)
    return header.startswith(b"SQLite format 3\0") and header[19:] == b"\2"


def _is_written_elsewhere(descriptor: int) -> bool:
    try:
        os.lockf(descriptor, os.F_TEST, 0)
    except OSError:
        return True
    return False


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
