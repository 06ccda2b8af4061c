"""Our own connection to a kernel: requests, who has the kernel, and noticing that it is gone."""

import asyncio
import itertools
import uuid
from collections.abc import Callable
from datetime import UTC, datetime

from jupyter_client.ioloop.manager import AsyncIOLoopKernelManager
from jupyter_client.manager import AsyncKernelManager

from ..inkernel.protocol import CALL, NESTED, NESTED_STATUS
from .channels import Channel, Channels, Listener, RemoteManager
from .messages import Fields, Message
from .sockets import Sockets

_POLL_SECONDS = 0.25
_RESTART_SECONDS = 15
_LOST_IDLE_SECONDS = 10


class Request:
    def __init__(self, request_id: str, listener: Listener | None, channel: Channel) -> None:
        loop = asyncio.get_running_loop()
        self.id = request_id
        self.listener = listener
        self.started = False
        self.channel = channel
        self.idle = channel != "shell"
        self.reply: Message | None = None
        self.replied: asyncio.Future[None] = loop.create_future()
        self.done: asyncio.Future[Message | None] = loop.create_future()
        """The reply, once all output has arrived too; `None` if the kernel went away."""


class Connection:
    def __init__(
        self, manager: AsyncKernelManager, *, on_message: Listener, on_reply: Listener, on_lost: Callable[[], None]
    ) -> None:
        """`on_message` hears what is published for no request of ours."""
        self.manager = manager
        self.identity: str | None = None
        self.running: str | None = None
        """The id of the execute request that has the kernel, whoever sent it."""
        self.inside: str | None = None
        """The id of the `%%agent` cell's request, while our shell requests are handled inside it."""
        self.gone = False
        """The last requests were given up because no kernel came."""
        self.disconnected = False
        """We have noticed a kernel's end by ourselves."""
        self.closed = False
        self._on_message, self._on_reply, self._on_lost = on_message, on_reply, on_lost
        self._pending: dict[str, Request] = {}
        self._numbers = itertools.count()
        self._poller: asyncio.Task[None] | None = None
        self._open()

    def send(self, channel: Channel, kind: str, content: Fields, metadata: Fields | None = None) -> str:
        if channel == "shell" and self.inside:
            channel, kind, content = "control", NESTED, {"kind": kind, "content": content}
        message_id = f"{self.session}_{next(self._numbers)}"
        header = {
            "msg_id": message_id,
            "msg_type": kind,
            "session": self.session,
            "username": "openai4s",
            "date": datetime.now(UTC).isoformat(),
            "version": "5.3",
        }
        if not self.closed:
            self._channels.send(channel, header, metadata or {}, content)
        return message_id

    def request(
        self,
        channel: Channel,
        kind: str,
        content: Fields,
        metadata: Fields | None = None,
        listener: Listener | None = None,
    ) -> Request:
        request = Request(self.send(channel, kind, content, metadata), listener, channel)
        self._pending[request.id] = request
        if self.closed:
            self.finish(request, None)
        elif self._poller is None or self._poller.done():
            self._poller = asyncio.create_task(self._poll())
        return request

    def finish(self, request: Request, reply: Message | None) -> None:
        self._pending.pop(request.id, None)
        if not request.replied.done():
            request.replied.set_result(None)
        if not request.done.done():
            request.done.set_result(reply)

    def reroute(self, inside: str | None) -> None:
        """Give up the shell requests that wait where they would not be handled."""
        self.inside = inside
        for request in [request for request in self._pending.values() if request.channel == "shell"]:
            self.finish(request, None)

    def reset(self, *, gone: bool = False) -> None:
        """New sockets, so that nothing that we sent to the old process can reach the next."""
        if self.closed:
            return
        self.gone = gone
        self._drop()
        self._open()

    async def close(self) -> None:
        if self.closed:
            return
        self.closed = self.gone = True
        self._drop()
        if self._poller:
            self._poller.cancel()
        await asyncio.wait([*self._channels.tasks, *filter(None, [self._poller])])

    def _open(self) -> None:
        self.session = uuid.uuid4().hex
        kind = self.manager.channels if isinstance(self.manager, RemoteManager) else Sockets
        self._channels: Channels = kind(self.manager, self.session, self._published, self._replied, self._ended)

    def _ended(self) -> None:
        self.disconnected = True
        self.reset()

    def _drop(self) -> None:
        self._channels.close()
        self._on_lost()
        self.identity = self.running = self.inside = None
        for request in list(self._pending.values()):
            self.finish(request, None)

    def _published(self, message: Message) -> None:
        parent = message.parent
        request = self._pending.get(parent.get("msg_id", ""))
        is_status = message.kind in ("status", NESTED_STATUS)
        if is_status:
            self._track(message)
        if request is None:
            self._on_message(message)
        elif not is_status:
            if request.listener:
                request.listener(message)
        elif message.content["execution_state"] == "busy":
            request.started = True
        else:
            request.idle = True
            if request.reply:
                self.finish(request, request.reply)

    def _track(self, status: Message) -> None:
        parent = status.parent
        # IRkernel has no session id of its own and repeats that of each request.
        if self.identity is None and (status.session == self.session or status.session != parent.get("session")):
            self.identity = status.session
        if status.kind == "status" and parent.get("msg_type") == "execute_request" and not parent.get("subshell_id"):
            self.running = parent["msg_id"] if status.content["execution_state"] == "busy" else None
            if self.running is None and parent["msg_id"] == self.inside:
                self.reroute(None)

    def _replied(self, message: Message) -> None:
        if message.kind == "input_request":
            # Some kernels ask although they were told that nobody can answer.
            self.send("stdin", "input_reply", {"value": ""})
            return
        self._on_reply(message)
        request = self._pending.get(message.parent.get("msg_id", ""))
        if message.kind == CALL:
            if request and request.listener:
                request.listener(message)
        elif request and not request.reply:
            request.reply = message
            request.replied.set_result(None)
            if request.idle:
                self.finish(request, message)

    async def _poll(self) -> None:
        """Catches what closes no socket: a kernel that never starts, or whose forked children outlive it."""
        dead_for = 0.0
        while self._pending:
            await asyncio.sleep(_POLL_SECONDS)
            dead_for = 0.0 if await self._channels.is_alive() else dead_for + _POLL_SECONDS
            if dead_for and self.identity:
                await self._channels.read_last_words()
                self._ended()
            elif dead_for > (_RESTART_SECONDS if self._will_restart() else _POLL_SECONDS):
                self.reset(gone=True)
            elif self.identity is None and self._channels.outdated:
                self.reset()
            elif self._channels.silence > _LOST_IDLE_SECONDS:
                for request in [request for request in self._pending.values() if request.reply]:
                    self.finish(request, request.reply)

    def _will_restart(self) -> bool:
        manager = self.manager
        restarts = isinstance(manager, AsyncIOLoopKernelManager) and manager.autorestart and manager.has_kernel
        return restarts or not manager.ready.done()
