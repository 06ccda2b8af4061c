"""A notebook in the server: its workbench, and the tabs that watch it."""

import asyncio
import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from jupyter_server.serverapp import ServerApp
from tornado.ioloop import PeriodicCallback

from ..agent.local import Terms
from ..agent.services import Services
from ..agent.workbench import Watcher, Workbench
from ..engine.errors import UserError
from ..engine.events import ROOT_FRAME, Answered, Asked, Compacted, Record, Replied, TurnEnded
from ..engine.live import FromChild, Live, OutputsStreamed, Streamed
from ..ledger.chats import LISTED_TYPES, ChatEntry, list_chats
from ..ledger.journal import Journal
from ..notebook.format import marks_of, read_notebook
from ..workflow.runner import Runner
from .feed import Feed, Streaming
from .gateway import GatewaySessionKernel
from .kernels import SessionKernel
from .lease import LeasedDocument, Tab
from .wire import ChatSummary, NotebookState, Problem, RunMark

log = logging.getLogger(__name__)

_LINGER_SECONDS = 60
_STATE_SECONDS = 0.1
_AWAKE_MILLISECONDS = 500


class Room(Watcher):
    def __init__(
        self,
        services: Services,
        journal: Journal,
        document: LeasedDocument,
        kernels: SessionKernel,
        retire: Callable[["Room"], None],
    ) -> None:
        self.journal = journal
        self.document = document
        self.bench = Workbench(services, journal, document, kernels, self)
        self.runner = Runner(self.bench, isolated=services.settings.isolate)
        self.runner.book.listeners.append(self._send_state_soon)
        self.tabs: dict[Tab, Feed | None] = {}
        self.streams = {ROOT_FRAME: document.streaming}
        """What is live now, by frame."""
        self._kernels = kernels
        self._retire = retire
        self._users = 0
        self._chats: list[ChatEntry] = []
        self._state_soon: asyncio.TimerHandle | None = None
        self._retire_soon: asyncio.TimerHandle | None = None
        self._awake = PeriodicCallback(lambda: kernels.keep_awake(self.bench.link.manager), _AWAKE_MILLISECONDS)
        self._told_id = journal.id
        journal.listeners.insert(0, self._tell_new_id)
        journal.listeners.append(self._hear)

    @classmethod
    async def open(
        cls,
        services: Services,
        server: ServerApp,
        path: str,
        file: Path,
        retire: Callable[["Room"], None],
        others: Collection["Room"],
    ) -> "Room":
        notebook = await asyncio.to_thread(read_notebook, file)
        marks = marks_of(notebook)
        if any(other.displaced and other.journal.id == marks.stamp_id for other in others):
            # A copy of a notebook that was moved in mid-turn. The ledger could not yet tell the two apart.
            marks = replace(marks, stamp_id=None)
        journal = await Journal.open(file, marks, services.redactor)
        terms = Terms(
            file.parent,
            services.grants,
            lambda: services.profiles.secrets().values(),
            services.settings.isolate,
            specs=server.web_app.settings["kernel_spec_manager"],
        )
        source = GatewaySessionKernel if server.gateway_config.gateway_enabled else SessionKernel
        kernels = source(server, path, notebook.metadata.get("kernelspec", {}).get("name"), terms)
        return cls(services, journal, LeasedDocument(journal, server, path), kernels, retire)

    @property
    def path(self) -> str:
        return self.document.path

    @property
    def unused(self) -> bool:
        return not self.bench.busy and (self._users == 0 or self.displaced)

    @property
    def displaced(self) -> bool:
        """The file has moved to another folder, and its ledger has yet to follow."""
        return self.journal.path.parent != self.journal.blobs.workspace

    @property
    def is_outdated(self) -> bool:
        return not self.bench.busy and (self.displaced or self.journal.is_gone)

    def enter(self) -> None:
        self._users += 1

    def leave(self) -> None:
        self._users -= 1
        self._retire_later()

    async def refresh(self) -> NotebookState:
        """Also brings the file up to date, if a process died before it had saved."""
        await self.bench.refresh()
        await self.runner.book.refresh()
        try:
            await self.document.settle()
        except UserError as error:
            # The chats can still be read, and a tab may be able to save.
            self.failed(error)
        self._chats = await self.journal.chats()
        if self._chats:
            await self.bench.link.attach()
        return self._state()

    def moved(self, path: str, file: Path, *, with_workspace: bool) -> None:
        self.document.path = self._kernels.path = path
        self.journal.moved(file, with_workspace=with_workspace)
        self._kernels.terms = replace(self._kernels.terms, workspace=self.journal.blobs.workspace)
        for tab in tuple(self.tabs):
            tab.drop()

    async def kernel_changed(self, kernel_id: str | None, action: str) -> None:
        link = self.bench.link
        if link.kernel and link.manager and link.manager.kernel_id == kernel_id and action == "shutdown":
            link.kernel.lost()
        elif action == "start" and self._chats:
            # The session learns of its kernel a moment after the kernel has started.
            await asyncio.sleep(_STATE_SECONDS)
            await link.attach()

    async def close(self) -> None:
        try:
            await self.bench.close()
            await self.runner.close()
        finally:
            self._awake.stop()
            self._kernels.terms.forks.close()
            for tab in tuple(self.tabs):
                tab.drop()
            self.tabs.clear()
            self._chats = []
            try:
                await self.document.close()
            finally:
                await self.journal.close()

    def changed(self) -> None:
        running = any(chat.stop for chat in self.bench.chats.values())
        if running and not self._awake.is_running():
            self._awake.start()
        elif not running:
            self._awake.stop()
            self._retire_later()
        self._send_state()

    def failed(self, error: UserError) -> None:
        log.warning("%s: %s", self.path, error)
        for tab in self.tabs:
            tab.send(Problem(message=str(error)))

    def live(self, chat: str, event: Live) -> None:
        frame, inner = (event.frame, event.event) if isinstance(event, FromChild) else (ROOT_FRAME, event)
        if not isinstance(inner, Streamed):
            return
        self.streams.setdefault(frame, Streaming()).hear(chat, inner)
        for feed in filter(None, self.tabs.values()):
            feed.live(chat, frame, inner)
        if isinstance(event, OutputsStreamed) and self.document.writer:
            self.document.writer.send(event)

    def _tell_new_id(self, _: Sequence[Record]) -> None:
        """Another process gave the notebook its first turn. Under the old id a tab would apply that turn again."""
        if self._told_id != self.journal.id:
            self._told_id = self.journal.id
            self._send_state()

    def _hear(self, records: Sequence[Record]) -> None:
        for record in records:
            if record.frame != ROOT_FRAME and isinstance(record.event, TurnEnded):
                self.streams.pop(record.frame, None)
            elif record.frame in self.streams:
                self.streams[record.frame].hear(record.chat, record.event)
        for feed in filter(None, self.tabs.values()):
            feed.records(records)
        if any(record.event.type in LISTED_TYPES and record.frame == ROOT_FRAME for record in records):
            self._chats = list_chats(records, self._chats)
            self._send_state()
        elif any(isinstance(record.event, Replied | Compacted | Asked | Answered) for record in records):
            self._send_state_soon()

    def _send_state_soon(self) -> None:
        if self._state_soon is None:
            self._state_soon = asyncio.get_running_loop().call_later(_STATE_SECONDS, self._send_state)

    def _send_state(self) -> None:
        if self._state_soon:
            self._state_soon.cancel()
            self._state_soon = None
        state = self._state()
        for tab in self.tabs:
            tab.send(state)

    def _state(self) -> NotebookState:
        bench, summaries = self.bench, []
        postures = bench.services.postures_in(self.journal.blobs.workspace)
        for entry in self._chats:
            chat, run = bench.chats.get(entry.id), self.runner.book.runs.get(entry.id)
            summaries.append(
                ChatSummary(
                    id=entry.id,
                    title=entry.title,
                    updated=entry.updated,
                    trusted=entry.trusted,
                    running=chat is not None and chat.stop is not None,
                    ending=entry.ending,
                    task_status=run.completion.task_status if run and run.completion else entry.task_status,
                    question=chat.question if chat else None,
                    posture=chat.posture if chat else postures.get(entry.id, bench.services.default_posture),
                    meter=chat.frame.meter if chat else None,
                    run=RunMark(status=run.status, file=run.started.file, version=run.version) if run else None,
                )
            )
        stuck = bench.link.kernel is not None and bench.link.kernel.stuck
        return NotebookState(id=self.journal.id, chats=tuple(summaries), stuck=stuck)

    def _retire_later(self) -> None:
        if self._retire_soon:
            self._retire_soon.cancel()
        delay = 0 if self.displaced else _LINGER_SECONDS
        self._retire_soon = asyncio.get_running_loop().call_later(delay, self._retire_once_written)

    def _retire_once_written(self) -> None:
        if self.journal.is_behind and not self.displaced:
            self._retire_later()
        else:
            self._retire(self)
