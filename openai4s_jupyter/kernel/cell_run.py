"""One of our cells, from sending it to its result."""

import asyncio
import time
from dataclasses import replace

from pydantic import JsonValue

from ..engine.cells import CellStatus, Output
from ..engine.stop import Stop, StoppedError
from ..inkernel import protocol
from .bootstrap import execute_request
from .calls import HostCalls
from .capture import DIED, Capture
from .channels import RemoteManager
from .connection import Request
from .link import Link
from .messages import Message, decode
from .values import Execution, HostCall, HostHandler, RunWatcher
from .widget_feed import WidgetFeed

STOPPED = "Stopped before it began."
_ERRORS: dict[CellStatus, str] = {
    "interrupted": "Interrupted.",
    "died": DIED,
    "not_run": "The kernel dropped it, because a cell that was queued before it failed.",
}
_COALESCE_SECONDS = 0.03
_GRACE_SECONDS = 2
_EARLY_SECONDS = 0.1
_EXIT_SECONDS = 5
_GLANCE_SECONDS = 0.02


class CellRun:
    def __init__(
        self, link: Link, capture: Capture, stop: Stop, watcher: RunWatcher, host: HostHandler, queued: bool
    ) -> None:
        self.unfinished: Request | None = None
        """The request, if the cell ignored Stop."""
        self._link, self._connection = link, link.connection
        self._capture, self._stop, self._watcher = capture, stop, watcher
        self._host = host
        self._calls = HostCalls(link.connection, self._answer)
        self._widgets = WidgetFeed(link, capture)
        self._request: Request | None = None
        self._session = link.connection.session
        self._queued = queued
        self._began: float | None = None
        self._stopping = False
        self._ended = False
        self._shown: tuple[Output, ...] = ()
        self._stale = False
        self._timer: asyncio.TimerHandle | None = None
        self._interrupting: asyncio.Future[None] | None = None

    async def run(self, source: str, cell_id: str, folder: str) -> Execution:
        try:
            status = await self._execute(source, cell_id, folder)
        except asyncio.CancelledError:
            self._interrupt()
            self._capture.close()
            raise
        finally:
            self._ended = True
            self._calls.cancel()
            self._widgets.stop()
            if self._timer:
                self._timer.cancel()
        await self._calls.ended()
        return await self._result(status)

    def note_queue(self) -> None:
        if not self._queued and self._began is None and self._is_behind():
            self._queued = True
            self._watcher.queued()

    def _is_behind(self) -> bool:
        return self._link.busy and (self._request is None or self._connection.running != self._request.id)

    async def _execute(self, source: str, cell_id: str, folder: str) -> CellStatus:
        content = execute_request(source, silent=False)
        try:
            self.note_queue()
            # Without our code in the kernel, what has been sent cannot be taken back.
            while not self._link.bridged and self._link.busy and self._session == self._connection.session:
                await self._wait(self._connection.request("shell", "kernel_info_request", {}))
            while not self._stop.requested:
                if self._session != self._connection.session:
                    return "died"
                metadata = {"cellId": cell_id, protocol.MARK: {"after": self._link.handled, "folder": folder}}
                self._request = self._connection.request("shell", "execute_request", content, metadata, self._hear)
                reply = await self._wait(self._request)
                if reply is None or not reply.news.get("again"):
                    return await self._status(reply)
        except StoppedError:
            if self._request:
                return await self._halt(self._request)
        self._stopping = True
        return "not_run"

    async def _wait(self, request: Request) -> Message | None:
        return await self._stop.race(asyncio.shield(request.done))

    async def _halt(self, request: Request) -> CellStatus:
        early = self._began is None or time.monotonic() - self._began < _EARLY_SECONDS
        verdict = self._interrupt()
        if verdict and self._began is None and self._is_behind():
            return "not_run"  # the kernel will send it back, and we will not send it again
        asked = time.monotonic()
        while not request.replied.done():
            waited = time.monotonic() - asked
            if verdict and verdict.reply and not verdict.reply.content["begun"]:
                return "not_run"
            if waited > _GRACE_SECONDS:
                self.unfinished = request
                return "interrupted"
            if early and waited > _GRACE_SECONDS / 4:
                early = False
                self._interrupt()  # IPython swallows an interrupt that lands in its hooks before the cell
            await asyncio.wait((request.replied,), timeout=_GLANCE_SECONDS)
        await asyncio.wait((request.done,), timeout=_GRACE_SECONDS)
        return await self._status(request.done.result() if request.done.done() else request.reply)

    def _interrupt(self) -> Request | None:
        self._stopping = True
        request, verdict = self._request, None
        if request and self._link.bridged:
            verdict = self._connection.request("control", protocol.INTERRUPT, {"run_id": request.id})
        elif request and self._connection.running == request.id and not request.reply:
            self._interrupting = asyncio.ensure_future(self._connection.manager.interrupt_kernel())
        self._calls.cancel()
        return verdict

    async def _status(self, reply: Message | None) -> CellStatus:
        if reply is None:
            return "died"
        content = reply.content
        exits = any(
            part.get("source") == "ask_exit" and not part.get("keepkernel") for part in content.get("payload", ())
        )
        # A restart interrupts the cell before it ends the process.
        if exits or self._connection.manager.shutting_down:
            await self._outlive_kernel(exits=exits)
            return "died"
        if reply.news.get("interrupted") or content.get("ename") == "KeyboardInterrupt":
            return "died" if await self._restarts_unannounced() else "interrupted"
        if content["status"] in ("abort", "aborted"):
            return "not_run" if self._began is None else "interrupted"
        if content["status"] == "ok":
            return "ok"
        return "interrupted" if self._stopping else "error"

    async def _restarts_unannounced(self) -> bool:
        """On a gateway, only the end that follows tells a restart from the notebook's interrupt button."""
        deadline = time.monotonic() + _GRACE_SECONDS * isinstance(self._connection.manager, RemoteManager)
        while not self._stop.requested and time.monotonic() < deadline:
            if self._session != self._connection.session:
                return True
            await asyncio.sleep(_GLANCE_SECONDS)
        return False

    async def _outlive_kernel(self, *, exits: bool) -> None:
        """After `exit()` the process outlasts its sockets, and would be taken for a live kernel."""
        connection, deadline = self._connection, time.monotonic() + _EXIT_SECONDS
        while time.monotonic() < deadline and not connection.closed:
            if self._session != connection.session and not (exits and await connection.manager.is_alive()):
                return
            await asyncio.sleep(_GLANCE_SECONDS)
        if self._session == connection.session:
            connection.reset()

    async def _answer(self, call: HostCall) -> JsonValue:
        if call.method == protocol.LEARN:
            self._link.redactor.add({name: str(value) for name, value in call.arguments.items()})
        elif call.method == protocol.CATCH_UP:
            await self._capture.caught_up()
        else:
            return await self._host(call)
        return None

    def _hear(self, message: Message) -> None:
        if message.kind == protocol.RING:
            self._calls.ring(message.content["id"])
        elif message.kind == protocol.CALL:
            self._calls.serve(message.content)
        elif message.kind == "execute_input" and self._stopping and not self._link.bridged:
            self._interrupt()
        if self._ended:
            return
        if self._capture.hear(message):
            self._stale = True
            if self._timer is None:
                self._show()
        elif message.kind == "execute_input":
            self._began = time.monotonic()
            self._watcher.began()
        else:
            self._widgets.wake()

    def _show(self) -> None:
        self._timer = None
        if not self._stale:
            return
        self._stale = False
        self._timer = asyncio.get_running_loop().call_later(_COALESCE_SECONDS, self._show)
        old, new = self._shown, self._capture.so_far()
        changed = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a is not b and a != b)
        keep = next(changed, min(len(old), len(new)))
        self._shown = new
        if keep < max(len(old), len(new)):
            self._watcher.outputs(keep, new[keep:])

    async def _result(self, status: CellStatus) -> Execution:
        reply = self._request.reply if self._request else None
        if self.unfinished and self._link.bridged:
            await asyncio.wait((self._connection.request("control", protocol.SECRETS, {}).done,), timeout=0.2)
        for part in reply.content.get("payload", ()) if reply else ():
            if part.get("source") == "page":
                self._capture.page(part["data"])
        if status != "died":
            await self._widgets.finish()
        ended = await self._capture.finish(status)
        news = reply.news if reply else {}
        error = STOPPED if status == "not_run" and self._stopping else _ERRORS.get(status, "")
        if status == "error" and reply:
            # From the reply, since a misused magic shows no error output.
            error = self._link.redactor.text(f"{reply.content.get('ename')}: {reply.content.get('evalue')}")
        return replace(
            ended,
            error=error.partition("\n")[0][:300],
            still_running=self.unfinished is not None,
            submission=decode(news["submission"]) if news.get("submission") else None,
            reads=tuple(news.get("reads", ())),
            pid=news.get("pid", 0),
        )
