"""One notebook's part of the ledger: append, commit, read back, and tell listeners."""

import asyncio
import secrets
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from ..engine.events import ROOT_FRAME, ChatDeleted, Event, Record
from .blobs import STATE_FOLDER, Blobs
from .chats import LISTED_TYPES, ChatEntry, list_chats
from .database import DAMAGED, Database, LedgerError
from .identity import Marks, identify, remember_place
from .redaction import Redactor
from .rows import COLUMNS, Rows
from .schema import ledger_of, prepare

E = TypeVar("E", bound=Event)

# Events that nothing waits for ride with the next commit, if one comes this soon.
_LINGER_SECONDS = 0.01
_RETRY_SECONDS = 1
_LAST_SEQ = 2**53


@dataclass(frozen=True)
class _Pending:
    chat: str
    turn: int
    frame: str
    time: float
    event: Event


@dataclass(frozen=True)
class _Written:
    others: list[Record]
    ours: list[Record]
    last: int


class Journal:
    def __init__(self, ledger: Database, path: Path, notebook_id: str | None, redactor: Redactor) -> None:
        self.path = path
        self.id = notebook_id or secrets.token_hex(8)
        self.registered = notebook_id is not None
        self.blobs = Blobs(path.parent)
        self.listeners: list[Callable[[Sequence[Record]], None]] = []
        """Each hears records once they are durable."""
        self._ledger = ledger
        self._redactor = redactor
        self._rows = Rows()
        self._pending: list[_Pending] = []
        self._durable = 0
        self._waiting: deque[tuple[int, Callable[[], None]]] = deque()
        self._seen: int | None = None
        self.written_by_others = 0
        self._linger: asyncio.TimerHandle | None = None
        self._writing: asyncio.Future[_Written] | None = None
        self._lock: FileLock | None = None

    @classmethod
    async def open(cls, path: Path, marks: Marks, redactor: Redactor) -> "Journal":
        """Creates nothing: a notebook has no ledger until its first prompt."""
        ledger = ledger_of(path.parent)
        try:
            return cls(ledger, path, await identify(ledger, path, marks), redactor)
        except BaseException:
            await ledger.close()
            raise

    @property
    def seen(self) -> int:
        """No record up to this `seq` is still to come."""
        return self._seen or 0

    @property
    def is_gone(self) -> bool:
        return self._ledger.is_gone

    @property
    def is_behind(self) -> bool:
        """It holds events that are yet to be written, and can be."""
        return bool(self._pending) and not self.is_gone

    def unwritten(self, chat: str) -> list[tuple[str, Event]]:
        """Each with its frame."""
        return [(item.frame, item.event) for item in self._pending if item.chat == chat]

    async def register(self) -> None:
        def enter(db: sqlite3.Connection) -> str:
            db.execute("INSERT OR IGNORE INTO notebooks (id, name) VALUES (?, ?)", (self.id, self.path.name))
            row = db.execute("SELECT id FROM notebooks WHERE name = ?", (self.path.name,)).fetchone()
            notebook_id = str(row[0]) if row else self.id
            remember_place(notebook_id, self.blobs.workspace)
            return notebook_id

        prepare(self.blobs.workspace)
        if not self.registered:
            self.id = await self._ledger.write(enter)
            self.registered, self._seen = True, 0

    def moved(self, path: Path, *, with_workspace: bool) -> None:
        self.path = path
        if with_workspace:
            self.blobs.workspace = path.parent
            self._ledger.path = path.parent / STATE_FOLDER / self._ledger.path.name

    def lock(self) -> bool:
        """Become the one process that runs turns on this notebook, if no other is."""
        name = "".join(filter(str.isalnum, self.id))
        lock = FileLock(self._ledger.path.with_name("locks") / name, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return False
        self._lock = lock
        return True

    def unlock(self) -> None:
        assert self._lock
        self._lock.release()

    def append(self, event: E, chat: str = "", turn: int = 0, frame: str = ROOT_FRAME) -> E:
        """Return the event as it is recorded, without secrets."""
        event = self._redactor.value(event)
        self._pending.append(_Pending(chat, turn, frame, time.time(), event))
        self._linger = self._linger or asyncio.get_running_loop().call_later(_LINGER_SECONDS, self.flush)
        return event

    def then(self, callback: Callable[[], None]) -> None:
        """Call it once the listeners have heard all that was appended so far."""
        if self._pending:
            self._waiting.append((self._durable + len(self._pending), callback))
        else:
            callback()

    def flush(self) -> None:
        """Start to commit, without waiting."""
        if self._linger:
            self._linger.cancel()
            self._linger = None
        if self._pending and self._writing is None:
            batch = tuple(self._pending)
            self._writing = self._ledger.write(lambda db: self._insert(db, batch))
            self._writing.add_done_callback(self._written)

    async def commit(self) -> None:
        """Return once all that was appended is durable. After a failure it is kept for the next try."""
        wanted = self._durable + len(self._pending)
        while self._durable < wanted:
            self.flush()
            assert self._writing
            await asyncio.wait((writing := self._writing,))
            writing.result()

    async def commit_or_forget(self, chat: str) -> None:
        """For a request that is refused if it cannot be recorded: a failure drops what the chat has appended."""
        try:
            await self.commit()
        except LedgerError:
            while self._writing:
                await asyncio.wait((self._writing,))
            if len(kept := [item for item in self._pending if item.chat != chat]) < len(self._pending):
                self._pending = kept
                raise

    async def catch_up(self) -> None:
        """Tell the listeners what another process has written."""
        if not self.registered and (known := await identify(self._ledger, self.path, Marks(None, blank=False))):
            self.id, self.registered, self._seen = known, True, 0
        await self.commit()
        if self.registered and self._writing is None:
            self._writing = self._ledger.read(lambda db: self._insert(db, ()))
            self._writing.add_done_callback(self._written)
        if writing := self._writing:
            await asyncio.wait((writing,))
            writing.result()

    def _insert(self, db: sqlite3.Connection, batch: Sequence[_Pending]) -> _Written:
        if batch and self.is_gone:
            raise LedgerError(f"{self._ledger.path} was deleted or replaced, and its chats with it. Start a new chat.")
        last = db.execute("SELECT max(seq) FROM events WHERE notebook = ?", (self.id,)).fetchone()[0] or 0
        if not isinstance(last, int) or last > _LAST_SEQ:
            raise LedgerError(f"Cannot use {self._ledger.path}. {DAMAGED}")
        others = self._read(db, "seq > ? ORDER BY seq", (self._seen,)) if self._seen not in (None, last) else []
        records = [Record(seq=seq, trusted=True, **vars(item)) for seq, item in enumerate(batch, last + 1)]
        rows = [(self.id, *self._rows.encode(self.id, record)) for record in records]
        db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        deleted = [(self.id, item.event.chat) for item in batch if isinstance(item.event, ChatDeleted)]
        db.executemany("DELETE FROM events WHERE notebook = ? AND chat = ?", deleted)
        return _Written(others, records, last + len(records))

    def _written(self, writing: asyncio.Future[_Written]) -> None:
        self._writing = None
        if writing.exception():
            self._linger = self._linger or asyncio.get_running_loop().call_later(_RETRY_SECONDS, self.flush)
            return
        written = writing.result()
        del self._pending[: len(written.ours)]
        self._durable += len(written.ours)
        self._seen = written.last
        self.written_by_others += len(written.others)
        if self._linger is None:
            self.flush()
        untold = written.others + written.ours
        while self._waiting and self._waiting[0][0] <= self._durable:
            place, callback = self._waiting.popleft()
            # What was appended after the callback is heard after it, also within one commit.
            earlier = len(untold) - (self._durable - place)
            self._tell(untold[:earlier])
            del untold[:earlier]
            callback()
        self._tell(untold)

    def _tell(self, records: Sequence[Record]) -> None:
        for listener in tuple(self.listeners) if records else ():
            listener(records)

    async def records(
        self,
        *,
        chat: str | None = None,
        after: int = 0,
        types: Collection[str] = (),
        turn: int | None = None,
        frames: Collection[str] = (),
    ) -> list[Record]:
        """Durable records, in order."""
        where, values = "seq > ?", list[object]((after,))
        for column, value in (("chat", chat), ("turn", turn)):
            if value is not None:
                where += f" AND {column} = ?"
                values.append(value)
        for column, choices in (("type", types), ("frame", frames)):
            if choices:
                where += f" AND {column} IN ({', '.join('?' * len(choices))})"
        return await self._select(f"{where} ORDER BY seq", (*values, *types, *frames))

    async def abridged(self, chat: str, latest: int, omitted: Collection[str]) -> tuple[int, list[Record]]:
        """The turn from which a chat is whole, so that its `latest` records are, and the chat's records.

        Before that turn, the root frame has none of the `omitted` types.
        """
        edge = await self._select("chat = ? ORDER BY seq DESC LIMIT 1 OFFSET ?", (chat, latest))
        turn = edge[0].turn if edge else 0
        kept = f"turn >= ? OR frame != ? OR type NOT IN ({', '.join('?' * len(omitted))})"
        return turn, await self._select(f"chat = ? AND ({kept}) ORDER BY seq", (chat, turn, ROOT_FRAME, *omitted))

    async def _select(self, clause: str, values: Sequence[object] = ()) -> list[Record]:
        return await self._ledger.read(lambda db: self._read(db, clause, values)) if self.registered else []

    def _read(self, db: sqlite3.Connection, clause: str, values: Sequence[object]) -> list[Record]:
        query = f"SELECT {COLUMNS} FROM events WHERE notebook = ? AND {clause}"
        return [self._rows.decode(self.id, row) for row in db.execute(query, (self.id, *values))]

    async def chats(self) -> list[ChatEntry]:
        """Latest first."""
        # Spelt out, because SQLite uses a partial index only for the same literal condition.
        return list_chats(await self._select(f"type IN {LISTED_TYPES} ORDER BY chat, seq"))

    async def saved(self) -> int:
        """Changes up to this `seq` have been in the file."""
        if not self.registered:
            return 0
        query = "SELECT max(CAST(saved AS INTEGER)) FROM notebooks WHERE id = ?"
        return int(await self._ledger.read(lambda db: db.execute(query, (self.id,)).fetchone()[0]) or 0)

    async def mark_saved(self, seq: int) -> None:
        query = """UPDATE notebooks SET saved = ?1 WHERE id = ?2 AND saved < ?1
            AND ?1 <= (SELECT max(seq) FROM events WHERE notebook = ?2)"""
        if self.registered:
            await self._ledger.write(lambda db: db.execute(query, (seq, self.id)))

    async def close(self) -> None:
        try:
            await self.commit()
        finally:
            self._pending = []
            await self._ledger.close()
