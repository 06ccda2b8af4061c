"""What the handlers share that work on a notebook's room."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from ..agent.chat import Chat
from ..agent.order import Order
from ..engine.events import Event
from ..engine.modes import detect_mode
from .handler import Handler
from .room import Room
from .wire import Prompt

CHAT_ROUTE = r"chats/([\w-]+)"


class RoomHandler(Handler):
    @asynccontextmanager
    async def room(self) -> AsyncIterator[Room]:
        async with self.service.room(self.get_query_argument("path")) as room:
            yield room

    @asynccontextmanager
    async def chat(self, chat_id: str | None) -> AsyncIterator[tuple[Room, Chat]]:
        async with self.room() as room:
            yield room, await room.bench.chat(chat_id)

    def order(self, prompt: Prompt, prelude: Sequence[Event] = ()) -> Order:
        service = self.service
        return Order(
            id=prompt.id,
            text=prompt.text,
            user=self.user,
            profile=lambda: service.profiles.resolve(None),
            max_steps=service.check_steps(None),
            attended=True,
            mode=prompt.mode or detect_mode(prompt.text),
            mode_is_chosen=prompt.mode is not None,
            selected_cell=prompt.selected_cell,
            prelude=prelude,
            steers=prompt.steers,
        )
