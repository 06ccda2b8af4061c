"""The notebook as the agent reaches it, and its file when no tab has it open."""

import asyncio
import logging
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Protocol

from nbformat import NotebookNode

from ..engine.cells import Cell
from ..engine.errors import UserError
from ..engine.events import Record
from ..home import FileVersion, OvertakenError, version_of
from ..ledger.journal import Journal
from .format import read_notebook, to_cell, write_notebook
from .projection import CHANGE_TYPES, changes, project

log = logging.getLogger(__name__)

_SAVE_AFTER_SECONDS = 0.25
# A large notebook is saved less often, so that saving takes at most this share of the time.
_SAVING_SHARE = 0.05
_MOST_TRIES = 20


class Document(Protocol):
    """It changes only through the ledger's events."""

    async def read(self, whole: Collection[str] = (), *, text: bool = False) -> tuple[Cell, ...]:
        """The cells with all committed changes. `whole` names those that need outputs; `text` asks for all text."""
        ...

    async def settle(self) -> None:
        """Bring the file up to date, unless a tab is doing that."""


class FileDocument:
    """Each save reads the file anew and adds our changes, so that what others saved meanwhile stays."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._saving = asyncio.Lock()
        self._soon: asyncio.Task[None] | None = None
        self._delay = _SAVE_AFTER_SECONDS
        self._copy: NotebookNode | None = None
        self._copy_of: FileVersion | None = None
        self._unseen: list[Record] = []
        self._closed = False
        journal.listeners.append(self._hear)

    @property
    def writes(self) -> bool:
        return True

    async def read(self, whole: Collection[str] = (), *, text: bool = False) -> tuple[Cell, ...]:
        async with self._saving:
            notebook = await self._current()
            return await asyncio.to_thread(
                lambda: tuple(to_cell(cell, outputs=text or cell.id in whole) for cell in notebook.cells)
            )

    async def settle(self) -> None:
        async with self._saving:
            unsaved = await self.unsaved() if self.writes and not self._closed else []
            if unsaved:
                started = time.monotonic()
                try:
                    for _ in range(_MOST_TRIES):
                        with suppress(OvertakenError):
                            await self._save(unsaved)
                            break
                    else:
                        raise UserError(f"Cannot save {self._journal.path.name}: something else keeps changing it.")
                except UserError as error:
                    raise UserError(f"{error} The ledger keeps the agent's changes for the next save.") from error
                await self._journal.mark_saved(unsaved[-1].seq)
                self._delay = max(_SAVE_AFTER_SECONDS, (time.monotonic() - started) / _SAVING_SHARE)

    async def unsaved(self) -> list[Record]:
        return changes(await self._journal.records(after=await self._journal.saved(), types=CHANGE_TYPES))

    async def close(self) -> None:
        self._journal.listeners.remove(self._hear)
        try:
            await self.settle()
        finally:
            # A save that is past its delay may be waiting behind this one, and the ledger closes next.
            self._closed = True
            if self._soon:
                self._soon.cancel()

    def save_soon(self) -> None:
        self._soon = self._soon or asyncio.create_task(self._save_later())

    async def _save(self, records: Sequence[Record]) -> None:
        """Raises `OvertakenError`."""
        notebook = await self._current()
        self._copy_of = await asyncio.to_thread(write_notebook, self._journal.path, notebook, self._copy_of)

    async def _current(self) -> NotebookNode:
        version = version_of(self._journal.path)
        if self._copy is None or version is None or version != self._copy_of:
            self._forget()
            notebook = await asyncio.to_thread(read_notebook, self._journal.path)
            await asyncio.to_thread(project, notebook, self._journal.id, await self.unsaved())
            self._copy, self._copy_of = notebook, version
        project(self._copy, self._journal.id, self._unseen)
        self._unseen = []
        return self._copy

    def _hear(self, records: Sequence[Record]) -> None:
        new = changes(records)
        if new and self.writes:
            self._unseen += new
            self.save_soon()
        elif new:
            self._forget()

    def _forget(self) -> None:
        self._copy, self._unseen = None, []

    async def _save_later(self) -> None:
        await asyncio.sleep(self._delay)
        self._soon = None
        try:
            await self.settle()
        except UserError as error:
            log.info("%s", error)
