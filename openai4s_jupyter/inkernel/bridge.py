"""The kernel's end of our protocol: which cell is the agent's, stopping it, and its calls to the server."""

from __future__ import annotations

import _thread
import asyncio
import collections
import functools
import inspect
import json
import os
import signal
import sys
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import internals, protocol
from .probe import probe
from .secrets import find_secrets

Message = dict[str, Any]

_RING_SECONDS = 0.25
_MOST_RINGS = 240
_DEADLOCK_SECONDS = 1
_GLANCES_PER_RING = 50


class CallError(Exception):
    """The server refused a call or did not answer."""


class _GaveWayError(CallError):
    """The next call may well get through."""


class Run:
    """One of the agent's cells, while it runs."""

    def __init__(self, request: Message) -> None:
        self.request = request
        self.id: str = request["header"]["msg_id"]
        self.submission: str | None = None
        self.folder: str = _mark(request).get("folder", "")
        """Whose files are kept, with a separator at its end."""
        self.reads: set[str] = set()
        self.claimed: set[str] = set()
        self.interrupted = False
        self.is_heard = True
        # Counts interrupts, even those that the cell swallows, and adds no frame of ours to the traceback.
        self.on_sigint = functools.lru_cache(maxsize=0)(signal.default_int_handler)

    def was_interrupted(self) -> bool:
        return self.interrupted or self.on_sigint.cache_info().misses > 0


class _Call:
    def __init__(self, run: Run, method: str, arguments: str) -> None:
        self.id = uuid.uuid4().hex
        self.run = run
        self.unsent: Message = {"id": self.id, "method": method, "arguments": arguments}
        self.taken = False
        self.answer: Message = {}
        self.answered = threading.Event()


class Bridge:
    def __init__(self, shell: Any) -> None:
        self.folder = ""
        """That of the agent's latest cell."""
        self._shell = shell
        self._kernel = shell.kernel
        self._lock = threading.Lock()
        self._run: Run | None = None
        self._pid = os.getpid()
        self._last_begun = ""
        self._withdrawn: collections.deque[str] = collections.deque(maxlen=100)
        self._handled = 0
        self._calls: dict[str, _Call] = {}
        self._way: tuple[str | None, Any, Any] = None, None, None
        """The session of the client that last took a call, and how it is reached."""
        self._thread = threading.local()
        self._environment: dict[Any, Any] = {}
        self._secrets: dict[str, str] = {}

    def install(self) -> None:
        kernel = self._kernel
        self._kernel_execute = kernel.execute_request
        self._kernel_should_handle = internals.original(kernel, "should_handle")
        self._kernel_finish = internals.original(kernel, "finish_metadata")
        kernel.should_handle = self._should_handle
        kernel.finish_metadata = self._finish
        kernel.shell_handlers["execute_request"] = self._execute
        kernel.shell_handlers[protocol.PROBE] = self._replying(functools.partial(probe, self._shell))
        kernel.control_handlers[protocol.INTERRUPT] = self._replying(self._interrupt)
        kernel.control_handlers[protocol.TAKE] = self._take
        kernel.control_handlers[protocol.SECRETS] = self._replying(dict)
        kernel.control_handlers[protocol.FILL] = self._replying(self._fill)
        kernel.control_handlers[protocol.ANSWER] = self._answer
        internals.answer_control_quietly(kernel)
        internals.interrupt_awaiting_cells(kernel, self._notice_interrupt)
        internals.after_shell_commands(self._raise_if_interrupted)

    def calling_run(self) -> Run | None:
        return None if getattr(self._thread, "is_subshell", False) else self._run

    def can_wait(self) -> bool:
        """The kernel's own threads carry a call, so they cannot wait for one, and neither can a forked process."""
        thread = threading.current_thread()
        is_kernels = thread.name == "IOPub" or type(thread).__module__.startswith("ipykernel")
        return self.calling_run() is not None and os.getpid() == self._pid and not is_kernels

    def tell(self, method: str, arguments: Message) -> None:
        """A call of our own, of which the cell's code knows nothing. After one has failed, the cell waits no more."""
        run = self.calling_run()
        if run is not None and run.is_heard and self.can_wait():
            try:
                self.call(run, method, json.dumps(arguments), behind_output=True, unasked=True)
            except CallError as error:
                run.is_heard = isinstance(error, _GaveWayError)

    def before_writing(self, run: Run, files: list[str]) -> None:
        """Until the server has kept them, unless it has stopped answering."""
        try:
            if run.is_heard:
                self.call(run, protocol.BEFORE_WRITING, json.dumps({"files": files}), unasked=True)
        except _GaveWayError:
            run.is_heard = self._announce(run, files)
        except CallError:
            run.is_heard = False

    def _announce(self, run: Run, files: list[str]) -> bool:
        """Without the control thread: the call goes on iopub, and its answer comes through the folder."""
        name = uuid.uuid4().hex
        token, arguments = Path(run.folder, protocol.TOKEN + name), json.dumps({"files": files, "token": name})
        token.touch()
        try:
            for _ in range(_MOST_RINGS):
                call = _Call(run, protocol.BEFORE_WRITING, arguments)
                self._kernel.session.send(self._kernel.iopub_socket, protocol.CALL, call.unsent, parent=run.request)
                for _ in range(_GLANCES_PER_RING):
                    time.sleep(_RING_SECONDS / _GLANCES_PER_RING)
                    if not token.exists() or self._run is not run:
                        return True
            return False
        finally:
            token.unlink(missing_ok=True)

    def call(self, run: Run, method: str, arguments: str, *, behind_output: bool = False, unasked: bool = False) -> Any:
        """Every client hears iopub and it may drop messages, so only the id rings there, until the call is taken.

        The call itself goes once, on the control channel: at once if the way to its client is known.
        An `unasked` call is made from inside any library, perhaps under a lock for which the control thread waits.
        """
        call = _Call(run, method, arguments)
        self._calls[call.id] = call
        rings = 0
        try:
            session, stream, ident = self._way
            if session == run.request["header"]["session"] and not behind_output:
                stream.io_loop.add_callback(self._send, stream, ident, call)
                call.answered.wait(_RING_SECONDS)
            while not call.answer:
                if self._run is not run:
                    raise CallError("The cell that made this call has ended.")
                if unasked and internals.control_held_for(self._kernel) > _DEADLOCK_SECONDS:
                    raise _GaveWayError("Another client's request holds the kernel's control thread.")
                if not call.taken:
                    rings += 1
                    if rings > _MOST_RINGS:
                        raise CallError("The agent does not answer. Its server may have stopped.")
                    socket = self._kernel.iopub_socket
                    self._kernel.session.send(socket, protocol.RING, {"id": call.id}, parent=run.request)
                call.answered.wait(_RING_SECONDS)
        finally:
            del self._calls[call.id]
        if "error" in call.answer:
            raise CallError(call.answer["error"])
        return call.answer["result"]

    def _take(self, stream: Any, ident: Any, request: Message) -> None:
        self._way = request["header"]["session"], stream, ident
        call = self._calls.get(request["content"]["call_id"])
        if call is not None:
            call.taken = True
            self._send(stream, ident, call)

    def _send(self, stream: Any, ident: Any, call: _Call) -> None:
        content, call.unsent = call.unsent, {}
        if content and call.id in self._calls and not call.answer:
            metadata = {protocol.MARK: {"secrets": self._news()["secrets"]}}
            self._kernel.session.send(stream, protocol.CALL, content, call.run.request, ident, metadata=metadata)

    def _answer(self, stream: Any, ident: Any, request: Message) -> None:
        call = self._calls.get(request["content"]["call_id"])
        if call is not None:
            call.answer = request["content"]
            call.answered.set()

    def _fill(self, **update: Any) -> Message:
        self._kernel.session.send(self._kernel.iopub_socket, "comm_msg", update, metadata={protocol.MARK: {"fill": 1}})
        return {}

    def _should_handle(self, stream: Any, request: Message, idents: Any) -> Any:
        if threading.current_thread() is not threading.main_thread():
            self._thread.is_subshell = True
        elif "after" not in _mark(request):
            self._handled += 1
        return self._kernel_should_handle(stream, request, idents)

    async def _execute(self, stream: Any, ident: Any, request: Message) -> None:
        if "after" not in _mark(request):
            await _awaited(self._kernel_execute(stream, ident, request))
            return
        run = Run(request)
        signal.signal(signal.SIGINT, run.on_sigint)  # the kernel restores its own after each request
        try:
            if not self._begin(run):
                self._reply(stream, ident, request, {"status": "aborted"}, again=True)
                return
            with internals.no_pause(self._kernel):
                await _awaited(self._kernel_execute(stream, ident, request))
        except (KeyboardInterrupt, asyncio.CancelledError):
            # It struck outside the cell's own code, where the kernel would send no reply.
            self._end()
            self._reply(stream, ident, request, {"status": "error"}, interrupted=True)
        finally:
            self._end()

    def _begin(self, run: Run) -> bool:
        """A request that waited behind any other is sent back, since Stop may have come meanwhile.

        A message could not say so in time: code that holds the GIL keeps the control thread from reading it.
        """
        with self._lock:
            if run.id in self._withdrawn or _mark(run.request)["after"] != self._handled:
                return False
            self._handled += 1
            self._run, self._last_begun, self.folder = run, run.id, run.folder
            return True

    def _end(self) -> None:
        with self._lock:
            if self._run is not None:
                signal.signal(signal.SIGINT, signal.SIG_IGN)
            self._run = None

    def _finish(self, request: Message, metadata: Message, content: Message) -> Message:
        finished: Message = self._kernel_finish(request, metadata, content)
        run = self._run
        if run is not None and run.request is request:
            self._end()
            finished[protocol.MARK] = self._news(
                submission=run.submission, interrupted=run.was_interrupted(), reads=list(run.reads), pid=self._pid
            )
        elif protocol.MARK in request["metadata"]:
            finished[protocol.MARK] = self._news(losses=internals.losses(self._kernel))
        return finished

    def _interrupt(self, run_id: str) -> Message:
        # Under the lock the cell cannot end, so the signal cannot reach the next one.
        with self._lock:
            self._withdrawn.append(run_id)
            if self._run is not None and self._run.id == run_id:
                _signal_kernel_and_children()
            return {"begun": self._last_begun == run_id}

    def _notice_interrupt(self) -> bool:
        if self._run is not None:
            self._run.interrupted = True
        return self._run is not None

    def _raise_if_interrupted(self) -> None:
        run = self.calling_run()
        if run is not None and run.was_interrupted():
            raise KeyboardInterrupt

    def _replying(self, handle: Callable[..., Message]) -> Callable[[Any, Any, Message], None]:
        def handler(stream: Any, ident: Any, request: Message) -> None:
            self._reply(stream, ident, request, handle(**request["content"]))

        return handler

    def _reply(self, stream: Any, ident: Any, request: Message, content: Message, **news: Any) -> None:
        kind = request["header"]["msg_type"].replace("_request", "_reply")
        metadata = {protocol.MARK: self._news(**news)}
        self._kernel.session.send(stream, kind, content, parent=request, ident=ident, metadata=metadata)

    def _news(self, **news: Any) -> Message:
        """What rides on each reply to us. Replies go to one client only, so they can carry secrets."""
        environment = internals.environment()
        if environment != self._environment:
            snapshot = dict(environment)
            self._secrets = find_secrets(dict(os.environ))
            self._environment = snapshot
        return {"handled": self._handled, "secrets": self._secrets, **news}


def _mark(request: Message) -> Message:
    mark: Message = request["metadata"].get(protocol.MARK, {})
    return mark


async def _awaited(result: Any) -> None:
    if inspect.isawaitable(result):
        await result


def _signal_kernel_and_children() -> None:
    if sys.platform == "win32":
        _thread.interrupt_main()
    elif os.getpgrp() == os.getpid():
        os.killpg(os.getpid(), signal.SIGINT)
    else:
        os.kill(os.getpid(), signal.SIGINT)
