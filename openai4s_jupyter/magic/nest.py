"""A running `%%agent` cell. It holds the shell, so it handles the agent's shell requests itself."""

import asyncio
import inspect
import secrets
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..inkernel import internals, protocol

Message = dict[str, Any]

_GLANCE_SECONDS = 0.05
_UNHEARD_SECONDS = 5


class AgentError(Exception):
    """Ends the cell, and with it Run All."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class _Caller:
    """Where a request came from. As a stream, it can be written from any thread."""

    def __init__(self, stream: Any, ident: Any, request: Message) -> None:
        self._stream, self.ident, self.request = stream, ident, request

    def send_multipart(self, frames: list[bytes], **_: Any) -> None:
        if self._stream:
            self._stream.io_loop.add_callback(self._stream.send_multipart, frames)

    def reply(self, session: Any, **content: Any) -> None:
        kind = self.request["header"]["msg_type"].replace("_request", "_reply")
        session.send(self, kind, content, parent=self.request, ident=self.ident)


class Nest:
    def __init__(self, shell: Any) -> None:
        self._shell, self._kernel = shell, shell.kernel
        self.request: Message = self._kernel.get_parent("shell")
        self._ident = internals.requester(self._kernel)
        self._loop = asyncio.get_running_loop()
        self._inbox: asyncio.Queue[_Caller] = asyncio.Queue()
        self._admitting = threading.Lock()
        self._ticket = ""
        self.is_coming = False
        """A tab has asked its server to enter, which may first have to load the agent."""
        self.entered = False
        self._interrupted_at: float | None = None
        self._abandoned = False
        self._awaiting_interrupt: list[_Caller] = []
        self._asking: _Caller | None = None
        self._input_box = threading.Lock()
        self._left = False

    @contextmanager
    def open(self) -> Iterator[None]:
        kernel, shell = self._kernel, self._shell
        handlers: dict[str, Callable[..., None]] = {
            protocol.COMING: self._hear_tab,
            protocol.ENTER: self._enter,
            protocol.SHOW: lambda caller, kind, content: self.publish(kind, content),
            protocol.INPUT: self._input,
            protocol.AWAIT_INTERRUPT: self._await_interrupt,
            protocol.LEAVE: self._leave,
        }
        kernel.control_handlers.update({kind: self._with_ticket(handle) for kind, handle in handlers.items()})
        kernel.control_handlers[protocol.NESTED] = lambda *received: self._queue(_Caller(*received))
        internals.answer_control_quietly(kernel)
        on_sigint = signal.signal(signal.SIGINT, self._interrupt)
        count = shell.displayhook.exec_result.execution_count
        # Some versions of IPython count a cell only at its end, which would give the first nested one the same number.
        uncounted = shell.execution_count == count and self.request["content"].get("store_history", True)
        shell.execution_count += uncounted
        try:
            yield
        finally:
            self._ticket, self._asking, self._left = "", None, True
            shell.execution_count -= uncounted
            signal.signal(signal.SIGINT, on_sigint)
            self._reply_with(count)

    def new_ticket(self) -> str:
        self._ticket = secrets.token_hex(12)
        return self._ticket

    def publish(self, kind: str, content: Message, parent: Message | None = None) -> None:
        self._kernel.session.send(self._kernel.iopub_socket, kind, content, parent=parent or self.request)

    async def serve(self, gives_up: Callable[[], bool]) -> bool:
        """Whether someone came with the ticket, and stayed to the end."""
        while True:
            try:
                async with asyncio.timeout(_GLANCE_SECONDS):
                    caller = await self._inbox.get()
            except TimeoutError:
                with self._admitting:
                    stopped = self._abandoned or (self._interrupted_at is not None and not self.entered)
                    if stopped or gives_up():
                        self._ticket = ""
                        if stopped:
                            raise AgentError("Stopped.") from None
                        return False
                continue
            wrapped = caller.request["content"]
            if caller.request["header"]["msg_type"] == protocol.LEAVE:
                await self._replay(wrapped["replay"])
                if wrapped["error"]:
                    raise AgentError(wrapped["error"])
                return True
            header = caller.request["header"] | {"msg_type": wrapped["kind"]}
            request = caller.request | {"header": header, "msg_type": wrapped["kind"], "content": wrapped["content"]}
            self.publish(protocol.NESTED_STATUS, {"execution_state": "busy"}, request)
            await self._handle(caller, request)
            self.publish(protocol.NESTED_STATUS, {"execution_state": "idle"}, request)

    async def _handle(self, caller: _Caller, request: Message) -> None:
        kernel = self._kernel
        kernel.set_parent(caller.ident, request, "shell")
        try:
            result = kernel.shell_handlers[request["msg_type"]](caller, caller.ident, request)
            if inspect.isawaitable(result):
                await result
        finally:
            signal.signal(signal.SIGINT, self._interrupt)
            sys.stdout.flush()
            sys.stderr.flush()
            kernel.set_parent(self._ident, self.request, "shell")

    async def _replay(self, steps: list[Message]) -> None:
        """Under this cell's own header, so that the outputs are this cell's."""
        for number, step in enumerate(steps):
            if self._interrupted_at is not None:
                raise AgentError("Stopped.")
            if "data" in step:
                self.publish("display_data", {"data": step["data"], "metadata": {}})
                continue
            self.publish("stream", {"name": "stdout", "text": f"\n```\n{step['source']}\n```\n"})
            content = {"code": step["source"], "silent": False, "stop_on_error": False}
            request = self.request | {"msg_id": f"{self.request['msg_id']} {number}", "content": content}
            signal.signal(signal.SIGINT, signal.default_int_handler)
            await self._handle(_Caller(None, None, request), request)
            result = self._shell.last_execution_result
            if isinstance(result.error_in_exec, KeyboardInterrupt | asyncio.CancelledError):
                raise AgentError("Stopped.")
            if not result.success and not step["fails"]:
                raise AgentError("A recorded cell failed this time. `%%agent --again` asks the model anew.")

    def _reply_with(self, count: int) -> None:
        """The kernel would give this cell the number of the last nested one."""
        finish = self._kernel.finish_metadata

        def finish_once(request: Message, metadata: Message, content: Message) -> Any:
            if request is self.request:
                self._kernel.finish_metadata = finish
                content["execution_count"] = count
            return finish(request, metadata, content)

        self._kernel.finish_metadata = finish_once

    def _interrupt(self, *_: object) -> None:
        """A later one frees the kernel, if the agent has not acted on the first."""
        now = time.monotonic()
        self._interrupted_at = self._interrupted_at or now
        self._abandoned = now - self._interrupted_at > _UNHEARD_SECONDS
        self._loop.call_soon_threadsafe(self._tell_interrupt)

    def _tell_interrupt(self) -> None:
        while self._interrupted_at is not None and self._awaiting_interrupt:
            self._awaiting_interrupt.pop().reply(self._kernel.session)

    # The kernel's control thread calls all that follows.

    def _with_ticket(self, handle: Callable[..., None]) -> Callable[[Any, Any, Message], None]:
        def handler(stream: Any, ident: Any, request: Message) -> None:
            caller, content = _Caller(stream, ident, request), dict(request["content"])
            with self._admitting:
                if self._ticket and content.pop("ticket") == self._ticket:
                    handle(caller, **content)
                else:
                    caller.reply(self._kernel.session)

        return handler

    def _queue(self, caller: _Caller) -> None:
        if not self._left:
            self._loop.call_soon_threadsafe(self._inbox.put_nowait, caller)

    def _hear_tab(self, caller: _Caller, coming: bool) -> None:
        self.is_coming = coming
        caller.reply(self._kernel.session)

    def _enter(self, caller: _Caller) -> None:
        caller.reply(self._kernel.session, request_id="" if self.entered else self.request["msg_id"])
        self.entered = True

    def _leave(self, caller: _Caller, **_: Any) -> None:
        self._asking = None
        self._queue(caller)
        caller.reply(self._kernel.session)

    def _await_interrupt(self, caller: _Caller) -> None:
        self._awaiting_interrupt.append(caller)
        self._loop.call_soon_threadsafe(self._tell_interrupt)

    def _input(self, caller: _Caller, prompt: str) -> None:
        self._asking = caller
        threading.Thread(target=self._read_line, args=(caller, prompt), daemon=True).start()

    def _read_line(self, caller: _Caller, prompt: str) -> None:
        """Not by `input()`: the main thread may be in a cell whose `host` call is what asks."""
        session, socket = self._kernel.session, self._kernel.stdin_socket
        with self._input_box:
            while socket.poll(0):
                socket.recv_multipart()  # the late answer to another question
            session.send(socket, "input_request", {"prompt": prompt, "password": False}, self.request, self._ident)
            while self._asking is caller:
                if socket.poll(_GLANCE_SECONDS * 1000):
                    line = session.recv(socket)[1]["content"]["value"]
                    caller.reply(session, line="" if line == "\x04" else f"{line}\n")
                    return
