"""The routes about a chat's children."""

import asyncio
import re
import secrets
from pathlib import PurePosixPath

from jupyter_core.utils import ensure_async
from nbformat import NotebookNode

from ..agent.chat import Chat
from ..agent.crew import Crew
from ..agent.order import Order
from ..engine.delegation import identity_of
from ..ledger.roster import ROSTER_TYPES, Roster
from ..notebook.format import read_notebook
from ..notebook.frames import FrameDocument
from .child_wire import ChildRequest, Continuation, SavedNotebook, Steering
from .handler import Handler, route
from .room import Room
from .room_handler import CHAT_ROUTE, RoomHandler
from .wire import Prompt

_SHOWN_CHARACTERS = 2000


class _ChildHandler(RoomHandler):
    async def roster(self, room: Room, chat: Chat) -> Roster:
        """From the ledger, which also knows what other processes did."""
        await room.bench.refresh()
        return Roster(await room.journal.records(chat=chat.id, types=ROSTER_TYPES))

    def errand(self, text: str) -> Order:
        return self.order(Prompt(id=secrets.token_hex(6), text=text[:_SHOWN_CHARACTERS]))


class ChildrenHandler(_ChildHandler):
    @route
    async def get(self, chat_id: str) -> None:
        async with self.chat(chat_id) as (room, chat):
            self.answer(list((await self.roster(room, chat)).reports.values()))

    @route
    async def post(self, chat_id: str) -> None:
        request = self.service.redactor.value(self.body(ChildRequest))
        identity, assignments = identity_of(request.id), [request.assignment]

        async def start(crew: Crew) -> str:
            await crew.check_names(assignments)
            return (await crew.delegate(0, identity, assignments))[0]

        async with self.chat(chat_id) as (room, chat):
            known = (await self.roster(room, chat)).repeated(chat.frame.id, identity, assignments)
            order = self.errand(f"Delegate: {request.assignment.task}")
            child = known[0] if known else await room.bench.direct(chat, order, start)
            self.answer((await self.roster(room, chat)).report(child))


class StopChildHandler(_ChildHandler):
    @route
    async def post(self, chat_id: str, child: str) -> None:
        async with self.chat(chat_id) as (_, chat):
            await chat.family.stop(child)
            self.answer()


class SteerChildHandler(_ChildHandler):
    @route
    async def post(self, chat_id: str, child: str) -> None:
        async with self.chat(chat_id) as (_, chat):
            await chat.family.steer(child, self.body(Steering).text, "user")
            self.answer()


class ContinueChildHandler(_ChildHandler):
    @route
    async def post(self, chat_id: str, child: str) -> None:
        text = self.body(Continuation).text or ""

        async def start(crew: Crew) -> str:
            await crew.resume(child, text, "user")
            return child

        async with self.chat(chat_id) as (room, chat):
            name = (await self.roster(room, chat)).origin(child).name
            await room.bench.direct(chat, self.errand(f"Continue {name}" + f": {text}" * bool(text)), start)
            await room.journal.commit()
            self.answer()


class FrameNotebookHandler(_ChildHandler):
    @route
    async def get(self, chat_id: str, child: str) -> None:
        async with self.chat(chat_id) as (room, chat):
            self.finish((await self._notebook(room, chat, child))[1])

    @route
    async def post(self, chat_id: str, child: str) -> None:
        contents = self.contents_manager
        async with self.chat(chat_id) as (room, chat):
            name, notebook = await self._notebook(room, chat, child)
            own = PurePosixPath(room.path)
        folder = "/".join(own.parent.parts)
        wanted = "-".join((own.stem, *re.findall(r"\w+", name[:40].lower()))) + own.suffix
        path = str(own.with_name(await ensure_async(contents.increment_filename(wanted, folder, insert="-"))))
        await ensure_async(contents.save({"type": "notebook", "format": "json", "content": notebook}, path))
        self.answer(SavedNotebook(path=path))

    async def _notebook(self, room: Room, chat: Chat, child: str) -> tuple[str, NotebookNode]:
        origin = (await self.roster(room, chat)).origin(child)
        notebook = await FrameDocument(room.journal, chat.id, child).copy(origin.name, origin.assignment.task)
        if origin.kernel:
            notebook.metadata.kernelspec = {"name": origin.kernel, "display_name": origin.kernel}
        elif spec := (await asyncio.to_thread(read_notebook, room.journal.path)).metadata.get("kernelspec"):
            notebook.metadata.kernelspec = spec
        return origin.name, notebook


_CHILD = rf"{CHAT_ROUTE}/children/([\w-]+)"
ROUTES: list[tuple[str, type[Handler]]] = [
    (f"{CHAT_ROUTE}/children", ChildrenHandler),
    (f"{_CHILD}/stop", StopChildHandler),
    (f"{_CHILD}/messages", SteerChildHandler),
    (f"{_CHILD}/continue", ContinueChildHandler),
    (f"{_CHILD}/notebook", FrameNotebookHandler),
]
