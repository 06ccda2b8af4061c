"""A frame's way to its kernel, through restarts and replacements."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from jupyter_client.manager import AsyncKernelManager

from ..artifacts.recorder import Recorder
from ..engine.changes import CellEnded, CellStarted
from ..engine.events import ROOT_FRAME, GenerationStarted
from ..engine.source import title
from ..engine.stop import Stop
from ..kernel.client import Kernel
from ..kernel.sandbox import Isolation
from ..kernel.values import Namespace, UserExecution
from ..ledger.journal import Journal
from ..ledger.redaction import Redactor


class KernelSource(Protocol):
    """Where a kernel comes from. Each host has its own."""

    on_gateway: bool

    def isolation(self) -> Isolation | None:
        """By the standing rules as they are now."""
        ...

    async def language(self) -> str:
        """In lower case, without starting anything."""
        ...

    async def languages(self) -> dict[str, str]:
        """Of each kernel that is installed beside it, by name."""
        ...

    async def running(self) -> AsyncKernelManager | None: ...

    async def start(self) -> AsyncKernelManager:
        """The running kernel, or else a new one."""
        ...

    def child(self, name: str | None, folder: Path, *, private: bool = False) -> "ChildKernel":
        """A kernel of that spec, or else of this one's, that works in `folder`. Nothing starts yet.

        It is isolated if this one is. A `private` one always is, and can write only in `folder`.
        """
        ...


class ChildKernel(KernelSource, Protocol):
    temporary: str | None
    """The folder for its temporary files, if it runs on this machine and no sandbox gives it one."""

    async def check(self) -> None:
        """Refuse, before anything is spent, an isolation that cannot be enforced."""
        ...

    async def close(self, *, now: bool = False) -> None:
        """End its kernel, but not those of its children. A later `start` begins a new one."""
        ...


class KernelLink:
    def __init__(
        self,
        source: KernelSource,
        journal: Journal,
        redactor: Redactor,
        changed: Callable[[], None],
        place: tuple[str, str] = ("", ROOT_FRAME),
        scratch: str = "",
    ) -> None:
        """`place` is the chat and frame whose kernel it is. The notebook's own belongs to no chat."""
        self._chat, self._frame = place
        self.source = source
        self.kernel: Kernel | None = None
        self.manager: AsyncKernelManager | None = None
        self.files = Recorder(journal, redactor, scratch, self._hides)
        self._journal = journal
        self._redactor = redactor
        self._changed = changed
        self._attaching = asyncio.Lock()
        self._latest: GenerationStarted | None = None
        self._known_at: int | None = None

    @property
    def generation(self) -> int:
        """0 while no kernel has been heard from."""
        if self.kernel is None or self.kernel.identity is None:
            return 0
        if self._latest is None or self._latest.identity != self.kernel.identity:
            number = self._latest.generation + 1 if self._latest else 1
            started = GenerationStarted(generation=number, identity=self.kernel.identity, language=self.kernel.language)
            self._latest = self._journal.append(started, self._chat, frame=self._frame)
        return self._latest.generation

    async def attach(self) -> Kernel | None:
        """To the kernel that runs now, if one does. From here on the user's executions are recorded."""
        async with self._attaching:
            return await self._follow(await self.source.running())

    async def ready(self, stop: Stop, on_queued: Callable[[], None]) -> Kernel:
        async with self._attaching:
            kernel = await self._follow(await self.source.start())
        assert kernel
        await kernel.ready(stop, on_queued)
        return kernel

    async def probe(self, names: Sequence[str] = (), *, rows: bool) -> Namespace | None:
        kernel = await self.attach()
        return await kernel.probe(names, rows=rows) if kernel else None

    async def close(self) -> None:
        await self._follow(None)
        self.files.close()

    def _hides(self, file: Path) -> bool:
        isolation = self.source.isolation()
        return isolation is not None and isolation.hides(file)

    async def _follow(self, manager: AsyncKernelManager | None) -> Kernel | None:
        if manager and self._known_at != self._journal.written_by_others:
            self._known_at = self._journal.written_by_others
            await self._journal.commit()
            records = await self._journal.records(chat=self._chat, frames=(self._frame,), types=("generation_started",))
            self._latest = next((r.event for r in reversed(records) if isinstance(r.event, GenerationStarted)), None)
        if manager is not self.manager:
            old, self.kernel, self.manager = self.kernel, None, None
            if old:
                await old.close()
            if manager:
                self.files.start()
                self.kernel = Kernel(
                    manager,
                    redactor=self._redactor,
                    blobs=self._journal.blobs,
                    on_user_execution=None if self._chat else self._record,
                    watch_files=self.files.watch_user,
                )
                self.kernel.on_stuck_change = self._changed
                self.manager = manager
        return self.kernel

    def _record(self, execution: UserExecution) -> None:
        source = execution.source
        self._journal.append(
            CellStarted(
                step=0, cell_id="", source=source, title=title(source), generation=self.generation, origin="user"
            )
        )
        self._journal.append(
            CellEnded(
                step=0,
                cell_id="",
                origin="user",
                status=execution.status,
                seconds=execution.seconds,
                execution_count=execution.execution_count,
                outputs=execution.outputs,
            )
        )
        if execution.files:
            self._journal.append(execution.files.model_copy(update={"generation": self.generation}))
