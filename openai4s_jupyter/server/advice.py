"""The routes that ask a model about workflows: for a draft, and about a run."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from pydantic import BaseModel

from ..engine.stop import Stop, StoppedError
from ..workflow.consultation import Consultation
from ..workflow.drafting import draft
from ..workflow.explaining import explain
from .handler import Handler, route
from .room_handler import RoomHandler
from .workflow_wire import DraftRequest, RunQuestion


class _AdviceHandler(RoomHandler):
    _left: Stop | None = None

    def on_connection_close(self) -> None:
        """Nobody would read the answer, so nobody pays for more of it."""
        if self._left:
            self._left.request()

    async def consult(self, work: Callable[[Consultation], Awaitable[BaseModel]]) -> None:
        async def whole() -> BaseModel:
            async with Consultation.of(self.service, self.service.profiles.resolve(None), self.user) as consultation:
                return await work(consultation)

        self._left = Stop()
        with suppress(StoppedError):
            self.answer(await self._left.race(whole()))


class DraftHandler(_AdviceHandler):
    @route
    async def post(self) -> None:
        asked = self.body(DraftRequest)
        await self.consult(lambda consultation: draft(consultation, asked.requirement))


class AskHandler(_AdviceHandler):
    @route
    async def post(self, run_id: str) -> None:
        asked = self.body(RunQuestion)
        async with self.room() as room:
            await room.runner.book.refresh()
            run = room.runner.book.run(run_id)
            await self.consult(lambda model: explain(model, room.journal, run, asked.question, asked.earlier))


ROUTES: list[tuple[str, type[Handler]]] = [("workflows/draft", DraftHandler), (r"runs/([\w-]+)/ask", AskHandler)]
