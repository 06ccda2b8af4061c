"""The routes about a notebook's chats."""

import asyncio

from ..agent.branching import branch_point
from ..engine.errors import ConflictError, NotFoundError, UserError
from ..engine.events import ROOT_FRAME, Attached, Event
from ..engine.questions import Answer
from ..magic.serving import FrontEnd, serve
from ..workflow.runner import Caller
from .feed import for_panel
from .handler import Handler, route
from .pasted import check_images
from .room_handler import CHAT_ROUTE, RoomHandler
from .wire import Accepted, ChatRecords, PostureChoice, Prompt, PromptOffer

_BLOB_PART = 1 << 20


class NotebookHandler(RoomHandler):
    @route
    async def get(self) -> None:
        async with self.room() as room:
            self.answer(await room.refresh())


class PromptsHandler(RoomHandler):
    @route
    async def post(self) -> None:
        prompt = self.body(Prompt)
        await asyncio.to_thread(check_images, prompt.images)
        prelude: list[Event] = [Attached(prompt_id=prompt.id, images=prompt.images)] if prompt.images else []
        async with self.room() as room:
            await room.runner.book.load()
            chat = await room.bench.chat(prompt.chat, prompt_id=prompt.id)
            if prompt.instead_of is not None:
                if chat.id in room.runner.book.runs:
                    raise ConflictError("A workflow's run cannot be branched.")
                prelude.insert(0, await branch_point(room.journal, prompt.chat or "", prompt.instead_of))
                chat = await room.bench.chat(None, prompt_id=prompt.id)
            if prompt.posture:
                chat.set_posture(prompt.posture)
            if (run := room.runner.book.runs.get(chat.id)) and run.trusted and not run.is_over:
                if prompt.images:
                    raise UserError("A workflow's run takes no images. Save them as files, and name those.")
                await room.runner.respond(run, prompt.text, Caller(self.user, attended=True, request_id=prompt.id))
            elif not (run and prompt.id in run.signals):
                await room.bench.submit(chat, self.order(prompt, prelude))
            self.answer(Accepted(chat=chat.id))

    @route
    async def get(self) -> None:
        async with self.room() as room:
            self.answer(Accepted(chat=await room.bench.recipient(self.get_query_argument("id"))))


class PromptCellsHandler(RoomHandler):
    @route
    async def post(self) -> None:
        """Answers as soon as a turn begins, and then stays with the cell to its end."""
        offer = self.body(PromptOffer)
        async with self.room() as room:
            # From here on the user's executions are recorded, which needs a ledger.
            await room.journal.register()
            if (kernel := await room.bench.link.attach()) is None:
                raise NotFoundError("This notebook has no kernel.")
            await room.runner.book.load()
            chat = None if offer.chat in room.runner.book.runs else offer.chat
            front = FrontEnd(
                user=self.user,
                chat=chat,
                posture=offer.posture,
                cell_id=offer.cell_id,
                begun=lambda chat: self.answer(Accepted(chat=chat.id)),
            )
            if not await serve(room.bench, await kernel.enter(offer.ticket), offer.source, front):
                self.answer()


class QueuedPromptHandler(RoomHandler):
    @route
    async def delete(self, chat_id: str, prompt_id: str) -> None:
        async with self.chat(chat_id) as (room, chat):
            await room.bench.withdraw(chat, prompt_id)
            self.answer()


class RecordsHandler(RoomHandler):
    @route
    async def get(self, chat_id: str) -> None:
        after = self.get_query_argument("after", "0")
        if not after.isdecimal() or len(after) > 15:
            raise UserError("`after` must be a sequence number.")
        async with self.chat(chat_id) as (room, chat):
            await room.bench.refresh()
            records = await room.journal.records(chat=chat.id, after=int(after))
            self.answer(ChatRecords(chat=chat.id, records=for_panel(chat.id, records), after=int(after)))


class TurnHandler(RoomHandler):
    @route
    async def get(self, chat_id: str, turn: str) -> None:
        async with self.room() as room:
            if not (records := await room.journal.records(chat=chat_id, turn=int(turn), frames=(ROOT_FRAME,))):
                raise NotFoundError(f"This notebook has no chat {chat_id} with a turn {turn}.")
            self.answer(ChatRecords(chat=chat_id, records=for_panel(chat_id, records)))


class StopHandler(RoomHandler):
    @route
    async def post(self, chat_id: str) -> None:
        async with self.chat(chat_id) as (room, chat):
            room.bench.stop(chat)
            self.answer()


class AnswersHandler(RoomHandler):
    @route
    async def post(self, chat_id: str) -> None:
        async with self.chat(chat_id) as (_, chat):
            chat.answer(self.body(Answer))
            self.answer()


class PostureHandler(RoomHandler):
    @route
    async def put(self, chat_id: str) -> None:
        async with self.chat(chat_id) as (_, chat):
            chat.set_posture(self.body(PostureChoice).posture)
            self.answer()


class CompactHandler(RoomHandler):
    @route
    async def post(self, chat_id: str) -> None:
        async with self.chat(chat_id) as (room, chat):
            await room.bench.compact(chat, self.order(Prompt(id="compact", text="")))
            self.answer()


class RevisionHandler(RoomHandler):
    @route
    async def post(self, chat_id: str, turn: str, how: str) -> None:
        async with self.chat(chat_id) as (room, chat):
            await room.bench.revise(chat, int(turn), "undo" if how == "undo" else "tidy")
            self.answer()


class BlobHandler(RoomHandler):
    @route
    async def get(self, digest: str) -> None:
        async with self.room() as room:
            path = room.journal.blobs.path(digest)
        if path.is_symlink() or not path.is_file():
            raise NotFoundError("There is no such blob.")
        limit = self.get_query_argument("limit", str(path.stat().st_size))
        if not limit.isdecimal() or len(limit) > 15:
            raise UserError("`limit` must be a number of bytes.")
        self.set_header("Content-Type", plain := "text/plain; charset=utf-8")
        with path.open("rb") as file:
            while part := await asyncio.to_thread(file.read, min(_BLOB_PART, int(limit) - file.tell())):
                self.write(part)
                await self.flush()
        await self.finish(set_content_type=plain)


ROUTES: list[tuple[str, type[Handler]]] = [
    ("notebook", NotebookHandler),
    ("prompts", PromptsHandler),
    ("prompt-cells", PromptCellsHandler),
    (rf"{CHAT_ROUTE}/prompts/([\w-]+)", QueuedPromptHandler),
    (f"{CHAT_ROUTE}/records", RecordsHandler),
    (f"{CHAT_ROUTE}/stop", StopHandler),
    (f"{CHAT_ROUTE}/answers", AnswersHandler),
    (f"{CHAT_ROUTE}/posture", PostureHandler),
    (f"{CHAT_ROUTE}/compact", CompactHandler),
    (rf"{CHAT_ROUTE}/turns/(\d{{1,9}})", TurnHandler),
    (rf"{CHAT_ROUTE}/turns/(\d{{1,9}})/(undo|tidy)", RevisionHandler),
    ("blobs/([0-9a-f]{64})", BlobHandler),
]
