"""A SQLite file with ordered migrations, used from one thread of its own."""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import psutil

from ..engine.errors import FREE_SPACE, UserError

T = TypeVar("T")

_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "lustre", "gpfs", "ceph", "afs", "9p", "beegfs", "fuse", "virtiofs")
DAMAGED = "It is damaged. Move it aside to start a new one; the notebook is not affected."
_ADVICE = {
    "SQLITE_FULL": FREE_SPACE,
    "SQLITE_IOERR": f"The disk may be full, or you may be over your quota. {FREE_SPACE}",
    "SQLITE_BUSY": "Another program has locked it. Close that program and try again.",
    "SQLITE_READONLY": "It is read-only. Work on a copy of the notebook in a folder that you can write to.",
    "SQLITE_CORRUPT": DAMAGED,
    "SQLITE_NOTADB": DAMAGED,
}
_ADVICE["SQLITE_CANTOPEN"] = _ADVICE["SQLITE_READONLY"]


class LedgerError(UserError):
    """The record cannot be read or written."""


class Database:
    def __init__(self, path: Path, migrations: Sequence[Sequence[str]]) -> None:
        self.path = path
        self._migrations = migrations
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="openai4s-ledger")
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None

    @property
    def is_gone(self) -> bool:
        """The file that was opened has been deleted or replaced, so what is written to it will never be read."""
        try:
            return self._inode not in (None, self.path.stat().st_ino)
        except OSError:
            # In a workspace that was renamed, the open file is still the right one.
            return self._inode is not None and self.path.parent.parent.is_dir()

    def read(self, work: Callable[[sqlite3.Connection], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._thread, self._run, work, "BEGIN")

    def write(self, work: Callable[[sqlite3.Connection], T]) -> asyncio.Future[T]:
        """One transaction, durable once the future is done. Work runs in the order in which it is given."""
        return asyncio.get_running_loop().run_in_executor(self._thread, self._run, work, "BEGIN IMMEDIATE")

    async def erase_traces(self, *, rebuild: bool) -> None:
        """Of deleted rows, from the log and, with `rebuild`, which holds up writers, from the gaps in pages."""

        def erase(db: sqlite3.Connection) -> None:
            db.commit()
            if rebuild:
                db.execute("VACUUM")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

        await self.read(erase)

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._disconnect)
        self._thread.shutdown(wait=False)

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _run(self, work: Callable[[sqlite3.Connection], T], begin: str) -> T:
        try:
            self._connection = self._connection or self._connect()
            with self._connection:
                self._connection.execute(begin)
                return work(self._connection)
        except (sqlite3.Error, OverflowError) as error:
            self._disconnect()
            kind = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
            raise LedgerError(f"Cannot use {self.path}: {error}. {_ADVICE.get(kind, '')}".strip()) from error

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, isolation_level=None, timeout=5)
        try:
            self._inode = self._inode or self.path.stat().st_ino
            connection.execute("PRAGMA trusted_schema = OFF")
            if self._version(connection) < len(self._migrations):
                self._migrate(connection)
            # WAL needs memory that is shared between processes, which a network file system cannot give.
            connection.execute(f"PRAGMA journal_mode = {'TRUNCATE' if on_network(self.path) else 'WAL'}")
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA secure_delete = ON")
        except BaseException:
            connection.close()
            raise
        return connection

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > len(self._migrations):
            raise LedgerError(
                f"{self.path} has format {version}, and this release reads up to {len(self._migrations)}. "
                "Upgrade openai4s-jupyter to open it."
            )
        return version

    def _migrate(self, connection: sqlite3.Connection) -> None:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for migration in self._migrations[self._version(connection) :]:
                for statement in migration:
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {len(self._migrations)}")


def on_network(path: Path) -> bool:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return nearest is None or nearest.fstype.startswith(_NETWORK_FILE_SYSTEMS) or "remote" in nearest.opts
