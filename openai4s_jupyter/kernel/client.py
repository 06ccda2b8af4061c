"""Our own client on one kernel, which the user may be using too."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from jupyter_client.manager import AsyncKernelManager

from ..engine.stop import Stop, StoppedError
from ..inkernel import protocol
from ..ledger.blobs import Blobs
from ..ledger.redaction import Redactor
from .capture import Capture, Widgets
from .cell_run import STOPPED, CellRun
from .connection import Request
from .link import Link
from .messages import Message
from .onlooker import Onlooker
from .prompt_cell import PromptCell
from .values import Execution, HostHandler, KernelDiedError, Namespace, RunWatcher, UserExecution, WatchFiles

_PROBE_START_SECONDS = 1
_PROBE_SECONDS = 5


class Kernel:
    def __init__(
        self,
        manager: AsyncKernelManager,
        *,
        redactor: Redactor,
        blobs: Blobs,
        on_user_execution: Callable[[UserExecution], None] | None = None,
        watch_files: WatchFiles | None = None,
    ) -> None:
        """Starts to listen. It sends nothing, and so never waits for the kernel."""
        self.on_stuck_change: Callable[[], None] | None = None
        self._redactor, self._blobs = redactor, blobs
        self._widgets = Widgets()
        self._runs: set[CellRun] = set()
        self._unfinished: set[Request] = set()
        self._link = Link(manager, redactor, self._hear, self._forget)
        self._connection = self._link.connection
        self._onlooker = on_user_execution and Onlooker(
            on_user_execution, redactor, self._new_capture, self._link.learn_secrets, watch_files
        )
        self.language = self._link.language

    @property
    def identity(self) -> str | None:
        """Differs for each lifetime of the kernel's process; `None` until we have heard from this one."""
        return self._connection.identity

    @property
    def stuck(self) -> bool:
        """One of our cells ignored Stop and still runs."""
        return bool(self._unfinished)

    async def ready(self, stop: Stop, on_queued: Callable[[], None]) -> None:
        """Until cells can be sent and `identity` is known. Raises `StoppedError` or `KernelDiedError`."""
        while not self._link.prepared:
            preparing = self._link.prepare()
            if await stop.race(self._link.is_held_up(preparing)):
                on_queued()
            if not await stop.race(asyncio.shield(preparing)):
                raise KernelDiedError("The kernel is not running. Start or restart it, then try again.")
            await self._users_reported()

    async def run(
        self, source: str, *, stop: Stop, watcher: RunWatcher, host: HostHandler, cell_id: str, folder: str = ""
    ) -> Execution:
        """Given a `folder`, the cell tells `host` before it changes a file, and reports those that it read."""
        queued = False

        def note_queue() -> None:
            nonlocal queued
            queued = True
            watcher.queued()

        try:
            await self.ready(stop, note_queue)
        except StoppedError:
            return Execution("not_run", error=STOPPED)
        except KernelDiedError as error:
            return replace(await self._new_capture().finish("died"), error=str(error))
        run = CellRun(self._link, self._new_capture(), stop, watcher, host, queued)
        self._runs.add(run)
        try:
            execution = await run.run(source, cell_id, folder)
        finally:
            self._runs.remove(run)
        if run.unfinished:
            self._mark_stuck(run.unfinished)
        elif not stop.requested and execution.status != "died":
            await self._users_reported()
        return execution

    async def probe(self, names: Sequence[str] = (), *, rows: bool = True) -> Namespace | None:
        """The user's variables, or `None` if the kernel is busy or cannot be probed."""
        link = self._link
        if self.language != "python" or (not link.prepared and await link.is_held_up(link.prepare())):
            return None
        if not link.bridged or link.busy:
            return None
        request = self._connection.request("shell", protocol.PROBE, {"names": list(names), "rows": rows})
        sent = time.monotonic()
        try:
            while not request.done.done():
                limit = _PROBE_SECONDS if request.started else _PROBE_START_SECONDS
                if time.monotonic() - sent > limit or (link.busy and not request.started):
                    return None
                await asyncio.wait((request.done,), timeout=0.05)
        finally:
            self._connection.finish(request, None)
        reply = request.done.result()
        return self._redactor.value(Namespace.model_validate(reply.content)) if reply else None

    async def enter(self, ticket: str) -> PromptCell:
        """Take the `%%agent` cell that waits with this ticket."""
        return await PromptCell.enter(self._connection, ticket)

    def lost(self) -> None:
        """The kernel was restarted or shut down."""
        # This news comes late. If we saw the end ourselves, a cell may be running in the next process by now.
        if not self._connection.disconnected:
            self._connection.reset()
        self._connection.disconnected = False

    async def close(self) -> None:
        """Leaves the kernel running."""
        await self._link.close()
        await self._users_reported()

    def _new_capture(self) -> Capture:
        return Capture(self._redactor, self._blobs, self._widgets)

    async def _users_reported(self) -> None:
        if self._onlooker:
            await self._onlooker.reported()

    def _hear(self, message: Message) -> None:
        self._widgets.hear(message)
        if self._onlooker and message.parent.get("session") != self._connection.session:
            self._onlooker.hear(message)
        for run in self._runs:
            run.note_queue()

    def _forget(self) -> None:
        self._widgets.outputs.clear()
        if self._onlooker:
            self._onlooker.end_all("unknown" if self._connection.closed else "died")

    def _mark_stuck(self, request: Request) -> None:
        def toggle(_: object = None) -> None:
            was = self.stuck
            self._unfinished ^= {request}
            if self.on_stuck_change and self.stuck != was:
                self.on_stuck_change()

        toggle()
        request.done.add_done_callback(toggle)
