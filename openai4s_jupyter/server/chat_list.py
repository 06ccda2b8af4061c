"""The routes that search, rename, export and delete a notebook's chats."""

import asyncio

from ..agent.export import markdown
from ..engine.errors import UserError
from ..engine.events import ROOT_FRAME, ChatRenamed
from ..ledger.conversation import SPOKEN_TYPES, search
from .handler import Handler, route
from .room_handler import CHAT_ROUTE, RoomHandler
from .wire import LONGEST_TITLE, Title


class SearchHandler(RoomHandler):
    @route
    async def get(self) -> None:
        words = self.get_query_argument("q", "")
        if not 0 < len(words) <= LONGEST_TITLE:
            raise UserError(f"Search for 1 to {LONGEST_TITLE} characters.")
        async with self.room() as room:
            await room.bench.refresh()
            records = await room.journal.records(types=SPOKEN_TYPES, frames=(ROOT_FRAME,))
            self.answer(await asyncio.to_thread(search, records, words))


class ChatHandler(RoomHandler):
    @route
    async def delete(self, chat_id: str) -> None:
        async with self.chat(chat_id) as (room, chat):
            await room.bench.delete(chat)
            await room.runner.forget(chat.id)
            self.answer()


class TitleHandler(RoomHandler):
    @route
    async def put(self, chat_id: str) -> None:
        if not (title := " ".join(self.body(Title).title.split())):
            raise UserError("The title is empty.")
        async with self.chat(chat_id) as (room, chat):
            chat.frame.emit(ChatRenamed(title=title))
            await room.journal.commit()
            self.answer()


class MarkdownHandler(RoomHandler):
    @route
    async def get(self, chat_id: str) -> None:
        async with self.chat(chat_id) as (room, chat):
            await room.bench.refresh()
            title = next((entry.title for entry in await room.journal.chats() if entry.id == chat.id), "")
            records = await room.journal.records(chat=chat.id, frames=(ROOT_FRAME,))
            text = await asyncio.to_thread(markdown, title, await room.bench.link.source.language(), records)
            await self.finish(text, set_content_type="text/markdown; charset=utf-8")


ROUTES: list[tuple[str, type[Handler]]] = [
    ("chats", SearchHandler),
    (CHAT_ROUTE, ChatHandler),
    (f"{CHAT_ROUTE}/title", TitleHandler),
    (f"{CHAT_ROUTE}/markdown", MarkdownHandler),
]
