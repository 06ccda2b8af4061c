"""One notebook with its ledger, kernel and chats. It runs one turn at a time, and queues the rest."""

import asyncio
import logging
import secrets
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Literal

from ..engine.errors import ConflictError, NotFoundError, UserError
from ..engine.events import ChatDeleted, PromptQueued, PromptWithdrawn, Record, TurnEnded, TurnStarted
from ..engine.live import Live
from ..engine.runs import RunSignalled
from ..engine.stop import Stop, StoppedError
from ..ledger.journal import Journal
from ..notebook.document import Document
from .chat import Chat
from .crew import Crew
from .deletion import delete_chat
from .errand import Errand, Mission, Start
from .frame import Frame
from .link import KernelLink, KernelSource
from .order import Order
from .recovery import INTERRUPTED, recover
from .revise import revise
from .services import Services

log = logging.getLogger(__name__)

MOST_QUEUED = 50
_RUNNING = "A turn is running in this notebook. Wait for it, or press Stop."


class Watcher:
    """Hears what the ledger does not keep. Each method does nothing by default."""

    def live(self, chat: str, event: Live) -> None: ...

    def changed(self) -> None:
        """A chat started or stopped running, or its posture changed, or the kernel is stuck or free."""

    def failed(self, error: UserError) -> None:
        """Something could not be recorded or saved."""


class Workbench:
    def __init__(
        self, services: Services, journal: Journal, document: Document, kernels: KernelSource, watcher: Watcher
    ) -> None:
        self.services = services
        self.journal = journal
        self.document = document
        self.link = KernelLink(kernels, journal, services.redactor, watcher.changed)
        self.chats: dict[str, Chat] = {}
        """Those that have been loaded."""
        self.crew: Crew | None = None
        """Of the running turn."""
        self._watcher = watcher
        self._queue: deque[tuple[Chat, Order]] = deque()
        self._admitting = asyncio.Lock()
        self._work: asyncio.Task[TurnEnded] | None = None
        self._closing = False
        journal.listeners.append(self._forget_deleted)

    @property
    def busy(self) -> bool:
        return self._work is not None or self._admitting.locked()

    async def refresh(self) -> None:
        """Take in what other processes did, and close what a dead one left open."""
        await self.journal.catch_up()
        if not self.busy and any(chat.unfinished for chat in await self.journal.chats()):
            try:
                async with self._admitting, self._alone():
                    pass
            except ConflictError:
                log.info("Another process is in a turn on %s", self.journal.path)

    async def chat(self, chat_id: str | None, *, prompt_id: str | None = None) -> Chat:
        """`None` is a new one, unless a chat has been given that prompt already."""
        chat_id = chat_id or next((c.id for c in self.chats.values() if prompt_id in c.started | c.queued), None)
        if chat_id not in self.chats:
            if chat_id is not None and not any(chat.id == chat_id for chat in await self.journal.chats()):
                raise NotFoundError(f"This notebook has no chat {chat_id}.")
            new_id = chat_id or secrets.token_hex(6)
            frame = Frame(self.services, self.journal, self.document, self.link, new_id, partial(self._live, new_id))
            chat = Chat(frame, self._watcher.changed)
            await self._load(chat)
            return self.chats.setdefault(new_id, chat)
        return self.chats[chat_id]

    async def submit(self, chat: Chat, order: Order) -> asyncio.Task[TurnEnded] | None:
        """Return once the prompt is durable: with the work if its turn has begun, with `None` if it waits."""
        if not order.text.strip():
            raise UserError("The prompt is empty.")
        order.profile()
        # The prompt may hold a key that was saved a moment ago.
        self.services.learn_secrets()
        async with self._admitting:
            if self.chats.get(chat.id) is not chat:
                raise NotFoundError("That chat has been deleted.")
            if order.id in chat.started or any(order.id == other.id for _, other in self._queue):
                return None
            if self._work is None:
                await self._take()
                try:
                    crew = await self._begin(chat, order)
                except BaseException:
                    self.journal.unlock()
                    raise
                self._work = asyncio.create_task(self._run_all(chat, order, crew))
                return self._work
            if len(self._queue) >= MOST_QUEUED:
                raise UserError(f"{MOST_QUEUED} prompts are waiting already.")
            self._queue.append((chat, order))
            if order.id not in chat.queued:
                for event in (*order.prelude, PromptQueued(prompt_id=order.id, text=order.text)):
                    chat.frame.emit(event)
                if order.steers and self.crew and self.crew.frame is chat.frame and not self.crew.stop.requested:
                    chat.frame.steer(order.text, prompt_id=order.id)
                await self.journal.commit()
            return None

    async def recipient(self, prompt_id: str) -> str:
        """The chat that was given a prompt, which may be on its way in just now."""
        async with self._admitting:
            records = await self.journal.records(types=("prompt_queued", "turn_started", "run_signalled"))
        for record in records:
            match record.event:
                case PromptQueued(prompt_id=given) | TurnStarted(prompt_id=given) | RunSignalled(id=given):
                    if given == prompt_id:
                        return record.chat
        raise NotFoundError("No chat has been given that prompt.")

    async def withdraw(self, chat: Chat, prompt_id: str) -> None:
        if prompt_id not in chat.queued:
            raise ConflictError("That prompt is not waiting any more.")
        if any(message.prompt_id == prompt_id for message in chat.frame.history.unread):
            raise ConflictError("The running turn is about to read that message. Send another, or press Stop.")
        self._queue = deque(item for item in self._queue if item[1].id != prompt_id)
        chat.frame.emit(PromptWithdrawn(prompt_id=prompt_id))
        await self.journal.commit()

    def stop(self, chat: Chat) -> None:
        """Its queued prompts stay in the ledger, and run only if they are sent again."""
        self._queue = deque(item for item in self._queue if item[0] is not chat)
        if chat.stop:
            chat.stop.request()

    async def require_idle(self) -> None:
        await self._saved()
        if self.busy:
            raise ConflictError(_RUNNING)

    async def direct(self, chat: Chat, order: Order, start: Start) -> str:
        """Let the user start or continue a child: in the chat's running turn, or else in a turn of its own."""
        async with self._admitting:
            crew = self.crew
        if crew and crew.frame is chat.frame:
            return await start(crew)
        await self.require_idle()
        errand = Errand(**vars(order), start_child=start)
        await self.submit(chat, errand)
        return await errand.started

    async def compact(self, chat: Chat, order: Order) -> None:
        async with self._between_turns(chat):
            chat.stop = Stop()
            self._watcher.changed()
            try:
                if not await chat.stop.race(self._crew(chat, order).turn.compact()):
                    raise ConflictError("Nothing was compacted.")
            except StoppedError:
                log.info("A compaction was stopped")
            finally:
                chat.stop = None
                self._watcher.changed()

    async def revise(self, chat: Chat, turn: int, how: Literal["undo", "tidy"]) -> None:
        async with self._between_turns(chat):
            await revise(chat.frame, turn, how)

    async def delete(self, chat: Chat) -> None:
        async with self._between_turns(chat):
            await delete_chat(chat.frame)

    async def close(self) -> None:
        self._closing = True
        for chat in self.chats.values():
            self.stop(chat)
        if self._work:
            await asyncio.wait((self._work,))
        await self.link.close()

    def _forget_deleted(self, records: Sequence[Record]) -> None:
        for record in records:
            if isinstance(record.event, ChatDeleted):
                self.chats.pop(record.event.chat, None)

    def _live(self, chat_id: str, event: Live) -> None:
        self.journal.then(partial(self._watcher.live, chat_id, event))

    async def _saved(self) -> None:
        """Wait for a turn that has ended, of which only the saving is left."""
        if self._work and not any(other.stop for other in self.chats.values()) and not self._queue:
            await asyncio.wait((self._work,))

    async def _take(self) -> None:
        await self.journal.register()
        if not self.journal.lock():
            raise ConflictError(
                f"Another process is running a turn on {self.journal.path.name}. Wait for it, or stop it."
            )
        try:
            await self.journal.catch_up()
            await recover(self.journal)
        except BaseException:
            self.journal.unlock()
            raise

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        await self._take()
        try:
            yield
            await self.journal.commit()
        finally:
            self.journal.unlock()

    @asynccontextmanager
    async def _between_turns(self, chat: Chat) -> AsyncIterator[None]:
        await self._saved()
        async with self._admitting:
            if self._work:
                raise ConflictError(_RUNNING)
            async with self._alone():
                await self._load(chat)
                yield

    async def _load(self, chat: Chat) -> None:
        if chat.loaded_at != self.journal.written_by_others:
            chat.loaded_at = self.journal.written_by_others
            await self.journal.commit()
            chat.frame.load(await self.journal.records(chat=chat.id))

    async def _begin(self, chat: Chat, order: Order) -> Crew:
        chat.stop = Stop()
        try:
            await self.journal.commit()
            await self._load(chat)
            crew = self._crew(chat, order)
            for event in () if order.id in chat.queued else order.prelude:
                chat.frame.emit(event)
            chat.frame.emit(order.start(chat.posture))
            await self.journal.commit_or_forget(chat.id)
        except BaseException:
            # The prompt was refused, so it must run when it is sent again.
            chat.started.discard(order.id)
            chat.stop = chat.loaded_at = None
            raise
        self._watcher.changed()
        return crew

    async def _run_all(self, chat: Chat, order: Order, crew: Crew) -> TurnEnded:
        """Return how the first turn ended."""
        first = await self._run(chat, order, crew)
        try:
            while self._queue:
                chat, order = self._queue.popleft()
                await self._run(chat, order, await self._begin(chat, order))
        except UserError as error:
            self._queue.clear()
            self._watcher.failed(error)
        finally:
            self._work = None
            self.journal.unlock()
            self._watcher.changed()
        return first

    def _crew(self, chat: Chat, order: Order) -> Crew:
        assert chat.stop
        return Crew(chat, chat.frame, order, chat.gate(attended=order.attended), chat.stop)

    async def _run(self, chat: Chat, order: Order, crew: Crew) -> TurnEnded:
        self.crew = crew
        ending = await (order.run(crew) if isinstance(order, Mission) else crew.run())
        self.crew = None
        self._queue = deque(item for item in self._queue if item[1].id not in item[0].started)
        if self._closing and ending.stop_reason == "cancelled":
            ending = TurnEnded(stop_reason="interrupted", message=INTERRUPTED)
        if ending.stop_reason not in ("completed", "awaiting_user") and not crew.stop.requested:
            self.stop(chat)
        chat.frame.emit(ending)
        chat.stop = None
        try:
            await self.journal.commit()
            await self.document.settle()
        except UserError as error:
            self._watcher.failed(error)
        await self.services.quota.book.save()
        return self.services.redactor.value(ending)
