"""Gets each lifetime of a kernel ready for our cells, and knows whether it is free."""

import asyncio
import logging
import time
from collections.abc import Callable

from jupyter_client.manager import AsyncKernelManager

from ..inkernel import protocol
from ..ledger.redaction import Redactor
from .bootstrap import bootstrap_request
from .channels import Listener
from .connection import Connection
from .messages import Message

log = logging.getLogger(__name__)

_GLANCE_SECONDS = 0.05
_SILENT_SECONDS = 0.3
_LONGEST_START_SECONDS = 20
_SECRETS_SECONDS = 2


class Link:
    def __init__(
        self, manager: AsyncKernelManager, redactor: Redactor, on_message: Listener, on_lost: Callable[[], None]
    ) -> None:
        self.language = str(manager.kernel_spec.language if manager.kernel_spec else "").lower()
        self.prepared = False
        self.bridged = False
        """Our code is in the kernel."""
        self.handled = 0
        """How many shell requests the kernel had handled at its last reply to us."""
        self.connection = Connection(manager, on_message=on_message, on_reply=self._replied, on_lost=self._lost)
        self.redactor, self._on_lost = redactor, on_lost
        self._greeted = False
        self._bootstrap_id: str | None = None
        self._preparing: asyncio.Task[bool] | None = None

    @property
    def busy(self) -> bool:
        if self.connection.inside:
            return False
        if self.connection.identity is None:
            # A server has listened for longer than we have.
            return getattr(self.connection.manager, "execution_state", None) == "busy"
        return self.connection.running not in (None, self._bootstrap_id)

    def prepare(self) -> asyncio.Task[bool]:
        """Ends once the kernel is ready, or in `False` if it is gone. It is shared: never cancel it."""
        if self._preparing is None or (self._preparing.done() and not self.prepared):
            self._preparing = asyncio.create_task(self._prepare())
        return self._preparing

    async def is_held_up(self, preparing: asyncio.Task[bool]) -> bool:
        """Wait for a kernel that is starting, but not for one that is busy."""
        began = time.monotonic()
        ping, answered = None, None
        while not preparing.done():
            now = time.monotonic()
            if self.busy or now - began > _LONGEST_START_SECONDS:
                return True
            may_be_busy = not self._greeted and not self.connection.inside
            if may_be_busy and self.language == "python" and now - began > _SILENT_SECONDS:
                # A busy kernel answers on the control channel alone, and a starting one on neither.
                ping = ping or self.connection.request("control", "kernel_info_request", {})
                answered = answered or (now if ping.reply else None)
                if answered and now - answered > _SILENT_SECONDS:
                    return True
            await asyncio.wait((preparing,), timeout=_GLANCE_SECONDS)
        return False

    async def learn_secrets(self) -> None:
        """Every reply from our code carries them."""
        if self.bridged:
            request = self.connection.request("control", protocol.SECRETS, {})
            await asyncio.wait((request.done,), timeout=_SECRETS_SECONDS)
        elif self.language == "python":
            await asyncio.wait((self.prepare(),))

    async def close(self) -> None:
        await self.connection.close()
        if self._preparing:
            await self._preparing

    async def _prepare(self) -> bool:
        self.connection.gone = self.connection.closed
        while not self.connection.gone:
            session = self.connection.session
            info = await self._greet()
            if info is None or (info.content.get("implementation") == "ipython" and not await self._bootstrap()):
                continue
            if session == self.connection.session:
                self.prepared = True
                return True
        return False

    async def _greet(self) -> Message | None:
        """`None` until `idle` is heard too: what is published before our subscription arrives is lost."""
        request = self.connection.request("shell", "kernel_info_request", {})
        await request.replied
        self._greeted = request.reply is not None
        if not request.done.done():
            await asyncio.wait((request.done,), timeout=_GLANCE_SECONDS)
        self.connection.finish(request, request.reply if self.connection.identity else None)
        return request.done.result()

    async def _bootstrap(self) -> bool:
        """Whether the kernel got to it."""
        request = self.connection.request("shell", "execute_request", bootstrap_request(), {protocol.MARK: {}})
        self._bootstrap_id = request.id
        reply = await request.done
        if reply is None or reply.content["status"] == "aborted":
            return False
        result = reply.content.get("user_expressions", {}).get("bootstrap", reply.content)
        if result.get("ename") == "KeyboardInterrupt":
            return False
        self.bridged = result["status"] == "ok" and bool(reply.news) and self.connection.identity is not None
        if not self.bridged:
            log.warning("This kernel runs cells without `host`: %s", result.get("evalue", "it is no ipykernel"))
        for loss in reply.news.get("losses", ()):
            log.warning("With this version of ipykernel, %s.", loss)
        return True

    def _replied(self, reply: Message) -> None:
        if reply.news.get("secrets"):
            self.redactor.add(reply.news["secrets"])
        # A control reply can count a request that is still running.
        if "handled" in reply.news and reply.parent["msg_type"] in ("execute_request", protocol.PROBE):
            self.handled = reply.news["handled"]

    def _lost(self) -> None:
        self.prepared = self.bridged = self._greeted = False
        self._on_lost()
