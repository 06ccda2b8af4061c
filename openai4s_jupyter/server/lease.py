"""One writer for a notebook at a time: a tab that has it open, or else the server."""

import asyncio
import itertools
import logging
from collections.abc import Collection, Sequence
from typing import Protocol

from jupyter_core.utils import ensure_async
from jupyter_server.serverapp import ServerApp
from tornado.web import HTTPError

from ..engine.cells import Cell
from ..engine.errors import UserError
from ..engine.events import Record
from ..home import version_of
from ..ledger.journal import Journal
from ..notebook.document import FileDocument
from ..notebook.format import with_ids
from ..notebook.projection import changes, project
from .feed import Streaming
from .saving import only_over
from .wire import CellsRead, Changes, FileSaved, Lease, ReadCells, ServerMessage

log = logging.getLogger(__name__)

_RELEASE_SECONDS = 3
_READ_SECONDS = 5


class Tab(Protocol):
    def send(self, message: ServerMessage) -> None: ...

    def drop(self) -> None:
        """Close its connection. It opens another when it can."""


class LeasedDocument(FileDocument):
    def __init__(self, journal: Journal, server: ServerApp, path: str) -> None:
        super().__init__(journal)
        self.path = path
        self.writer: Tab | None = None
        self.streaming = Streaming()
        self._server = server
        self._claimants: list[Tab] = []
        """The one with the best claim is last."""
        self._held_back: list[Record] | None = None
        self._released = asyncio.Event()
        self._passing: asyncio.Task[None] | None = None
        self._read_ids = itertools.count(1)
        self._reads: dict[int, asyncio.Future[tuple[Cell, ...] | None]] = {}
        journal.listeners.append(self._forward)

    @property
    def writes(self) -> bool:
        return self.writer is None

    def claim(self, tab: Tab, *, focused: bool) -> None:
        if tab in self._claimants and not focused:
            return
        others = [other for other in self._claimants if other is not tab]
        self._claimants = [*others, tab] if focused else [tab, *others]
        if self._claimants[-1] is not tab:
            tab.send(Lease(writer=False, saved=0))
        self._pass_soon()

    def release(self, tab: Tab) -> None:
        if tab is self.writer:
            self._released.set()

    def leave(self, tab: Tab) -> None:
        self._claimants = [other for other in self._claimants if other is not tab]
        self.release(tab)
        if tab is self.writer:
            for read in self._reads.values():
                if not read.done():
                    read.set_result(None)
        self._pass_soon()

    async def saved(self, tab: Tab, seq: int) -> None:
        await self._journal.mark_saved(seq)
        self._announce_save(tab)

    def answered(self, tab: Tab, message: CellsRead) -> None:
        if tab is self.writer and (read := self._reads.get(message.id)) and not read.done():
            read.set_result(message.cells)

    async def read(self, whole: Collection[str] = (), *, text: bool = False) -> tuple[Cell, ...]:
        while self._passing or self.writer:
            if self._passing:
                await asyncio.wait((self._passing,))
            elif (tab := self.writer) and (cells := await self._ask(tab, whole, text)) is not None:
                return cells
        return await super().read(whole, text=text)

    async def _ask(self, tab: Tab, whole: Collection[str], text: bool) -> tuple[Cell, ...] | None:
        read_id = next(self._read_ids)
        self._reads[read_id] = asyncio.get_running_loop().create_future()
        tab.send(ReadCells(id=read_id, whole=tuple(whole), text=text))
        try:
            return await asyncio.wait_for(self._reads[read_id], _READ_SECONDS)
        except TimeoutError:
            tab.drop()
            self.leave(tab)
            return None
        finally:
            del self._reads[read_id]

    def _pass_soon(self) -> None:
        self._passing = self._passing or asyncio.create_task(self._pass_lease())

    async def _pass_lease(self) -> None:
        try:
            while self.writer is not (self._claimants[-1] if self._claimants else None):
                if self.writer:
                    await self._take_back(self.writer)
                async with self._saving:
                    if self._claimants:
                        await self._give(self._claimants[-1])
            if self.writer is None:
                self.save_soon()
        except UserError as error:
            log.warning("No tab can write %s: %s", self.path, error)
            self.writer = None
        finally:
            self._passing = self._held_back = None

    async def _take_back(self, tab: Tab) -> None:
        self._held_back = []
        if tab in self._claimants:
            self._released.clear()
            tab.send(Lease(writer=False, saved=await self._journal.saved()))
            try:
                await asyncio.wait_for(self._released.wait(), _RELEASE_SECONDS)
            except TimeoutError:
                log.info("A tab did not give up %s in time", self.path)
        self.writer = None

    async def _give(self, tab: Tab) -> None:
        self.writer, self._held_back = tab, []
        saved, unsaved = await self._journal.saved(), await self.unsaved()
        last = unsaved[-1].seq if unsaved else saved
        tab.send(Lease(writer=True, saved=saved))
        tab.send(Changes(records=(*unsaved, *(record for record in self._held_back if record.seq > last))))
        if self.streaming.outputs:
            tab.send(self.streaming.outputs)
        self._held_back = None

    def _forward(self, records: Sequence[Record]) -> None:
        if self.writer and (new := changes(records)):
            if self._held_back is None:
                self.writer.send(Changes(records=tuple(new)))
            else:
                self._held_back += new

    async def _save(self, records: Sequence[Record]) -> None:
        """Through the contents manager, for its hooks, checkpoints and trust."""
        contents = self._server.contents_manager
        # The file is about to change, so the next reading starts from it.
        self._forget()
        try:
            version = version_of(self._journal.path)
            notebook = with_ids((await ensure_async(contents.get(self.path, type="notebook")))["content"])
            if await asyncio.to_thread(project, notebook, self._journal.id, records):
                # A tab that has lost its socket can still save.
                with only_over(self._journal.path, version):
                    await ensure_async(contents.save({"type": "notebook", "content": notebook}, self.path))
                self._announce_save(None)
        except HTTPError as error:
            raise UserError(f"Cannot save {self.path}: {error.log_message or error.reason}.") from error

    def _announce_save(self, saver: Tab | None) -> None:
        for tab in self._claimants:
            if tab is not saver:
                tab.send(FileSaved())
