"""The way in for cells and tools: watch while one works, then say what it read and wrote."""

import asyncio
import logging
import os
import re
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal, TypeVar
from weakref import WeakKeyDictionary

from ..engine.changes import CellStarted
from ..engine.events import FilesTouched
from ..inkernel.protocol import TOKEN
from ..ledger.journal import Journal
from ..ledger.redaction import Redactor
from .places import relative, scratch_path, signature
from .sitting import Findings, Sitting
from .store import LARGEST_COPY, Store, digest
from .tracker import Span, Tracker

log = logging.getLogger(__name__)

T = TypeVar("T")

_WORDS = re.compile(r"[\w./+-]+")
# A cell that only asks after a file most likely waits for someone else to write it.
_ASKED_AFTER = re.compile(r"(?:exists|isfile|getsize|getmtime)\([^()\n]*\)|\([^()\n]*\)\.(?:exists|is_file|stat)\(")
_QUOTED = re.compile(r"""'([^'\n]{1,300})'|"([^"\n]{1,300})\"""")


async def _guarded(work: Callable[[], T]) -> T | None:
    """A fault in capture is never a fault of the cell."""
    try:
        return await asyncio.to_thread(work)
    except Exception:
        log.exception("Files could not be captured")
        return None


async def saved_by_user(file: Path) -> None:
    """No cell that is running gets the credit for it. Cells never get it for a notebook that they do not name."""
    if file.suffix != ".ipynb":
        await _guarded(lambda: Tracker.saved_by_user(file.resolve()))


def _event(found: Findings | None, blank: FilesTouched) -> FilesTouched | None:
    return blank.model_copy(update=vars(found)) if found and found != Findings() else None


class Watch:
    """On one cell."""

    def __init__(
        self, sitting: Sitting, blank: FilesTouched, others: "_Watches", joining: asyncio.Task[None] | None = None
    ) -> None:
        self._others = others
        self._sitting = sitting
        self._blank = blank
        self._joining = joining
        self._claiming = asyncio.Lock()
        self.folder = f"{sitting.tracker.root}{os.sep}"

    async def before_writing(self, files: Iterable[str], token: str = "") -> None:
        """With a `token`, the cell waits for that file to go, and repeats its call meanwhile."""
        async with self._claiming:
            await _guarded(lambda: self._sitting.claim(files))
        await self._others.report()
        if token.isalnum():
            await _guarded(lambda: Path(self.folder, TOKEN + token).unlink(missing_ok=True))

    @property
    def has_news(self) -> bool:
        return self._sitting.has_news

    @asynccontextmanager
    async def resting(self) -> AsyncIterator[None]:
        """The cell only waits meanwhile, so what happens is not its doing."""
        await _guarded(lambda: self._sitting.rest(1))
        try:
            yield
        finally:
            await _guarded(lambda: self._sitting.rest(-1))

    async def so_far(self, path: str = "") -> FilesTouched | None:
        """Keep the file as the cell has written it by now."""
        return _event(await _guarded(lambda: self._sitting.so_far(path)), self._blank)

    async def end(self) -> None:
        """What happens from here on is not the cell's doing."""
        if self._joining:
            await self._joining
        if not self._sitting.end_at_once():
            await _guarded(self._sitting.end)

    async def touched(self, reads: Collection[str] = (), kernel_pid: int = 0) -> FilesTouched | None:
        """End it, if need be. `reads` are the files that the kernel saw it open."""
        try:
            if not reads and self._sitting.end_at_once():
                return None
            return _event(await _guarded(lambda: self._sitting.findings(reads, kernel_pid)), self._blank)
        finally:
            self._others.pop(self, None)


class _Watches(WeakKeyDictionary[Watch, Callable[[FilesTouched], None]]):
    """Those of one notebook, each with the way into its frame."""

    async def report(self) -> None:
        """A version is recorded before the one that replaces it, whichever of their cells ends first."""
        for watch, emit in list(self.items()):
            if watch.has_news and (touched := await watch.so_far()):
                emit(touched)


_WATCHES = WeakKeyDictionary[Journal, _Watches]()


class Recorder:
    """For one kernel, whose cells write in the workspace or else in the own folder of the child `scratch`."""

    def __init__(
        self,
        journal: Journal,
        redactor: Redactor,
        scratch: str = "",
        is_hidden: Callable[[Path], bool] = lambda _: False,
    ) -> None:
        self.store = Store(journal.blobs, redactor, is_hidden)
        self._journal = journal
        self._watches = _WATCHES.setdefault(journal, _Watches())
        self.scratch = scratch
        self._tracker: Tracker | None = None
        self._tracked: Path | None = None

    @property
    def folder(self) -> Path:
        workspace = self._journal.blobs.workspace
        return workspace / scratch_path(self.scratch) if self.scratch else workspace

    def start(self) -> Tracker:
        """It takes a moment to get to know a large folder, so this returns at once."""
        if self._tracker is None or self._tracked != self.folder:
            self.close()
            self._tracker, self._tracked = Tracker.of(self.folder.resolve()), self.folder
        return self._tracker

    def close(self) -> None:
        tracker, self._tracker = self._tracker, None
        if tracker:
            tracker.release()

    async def watch(self, chat: str, cell: CellStarted, emit: Callable[[FilesTouched], None]) -> Watch:
        sitting = self._sitting(chat, cell.source)
        if not sitting.begin_at_once():
            await _guarded(sitting.begin)
        place = {"step": cell.step, "cell_id": cell.cell_id, "generation": cell.generation}
        watch = Watch(sitting, self._blank("cell").model_copy(update=place), self._watches)
        self._watches[watch] = emit
        return watch

    def watch_user(self, source: str, since: float) -> Watch:
        sitting = self._sitting("", source)
        joining = asyncio.create_task(_guarded(lambda: sitting.begin_late(since)))
        return Watch(sitting, self._blank("user"), self._watches, joining)

    async def change(self, chat: str, file: Path, write: Callable[[], None], *more: Path) -> FilesTouched | None:
        """Keep the files as they are, let `write` change them in a thread, and keep the result."""
        sitting = self._sitting(chat, sure=True)

        def work() -> Findings:
            sitting.begin()
            try:
                sitting.claim(str(each.resolve()) for each in (file, *more))
                write()
                return sitting.findings()
            finally:
                sitting.end()

        found = await asyncio.to_thread(work)
        await self._watches.report()
        return _event(found, self._blank("tool" if chat else "user"))

    async def digest(self, path: str) -> str | None:
        """Of the file as it is now, unless it is missing or very large."""
        tracker, file = self.start(), self.folder / path

        def read() -> str | None:
            with tracker.copying, tracker.own_read(path), suppress(OSError):
                return digest(file) if (found := signature(file)) and found.size <= LARGEST_COPY else None
            return None

        return await asyncio.to_thread(read)

    def name(self, file: Path | str) -> str:
        """As records spell it."""
        return relative(self.folder, file)

    def _blank(self, by: Literal["cell", "tool", "user"]) -> FilesTouched:
        return FilesTouched(by=by, scratch=self.scratch)

    def _sitting(self, chat: str, source: str = "", *, sure: bool = False) -> Sitting:
        span = Span(chat, self._journal.path.name, self._named(source), sure)
        return Sitting(self.start(), self.store, span, has_snapshot=bool(self.scratch))

    def _named(self, source: str) -> frozenset[str]:
        source = _ASKED_AFTER.sub(" ", source)
        words = (*_WORDS.findall(source), *(single or double for single, double in _QUOTED.findall(source)))
        folder = f"{self.folder}/"
        return frozenset(word.removeprefix("./").removeprefix(folder) for word in words)
