"""Turns that are not the chat's own agent answering a prompt, such as the user having one child run."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from ..context.excerpt import clip
from ..engine.errors import UserError
from ..engine.events import Briefed, TurnEnded
from .crew import Crew
from .order import Order

Start = Callable[[Crew], Awaitable[str]]
"""Starts or continues a child, and returns its id."""

_TOLD_CHARACTERS = 4000


class Mission(Order):
    """An order that runs its turn itself."""

    async def run(self, crew: Crew) -> TurnEnded:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Errand(Mission):
    start_child: Start
    started: asyncio.Future[str] = field(default_factory=asyncio.Future)

    async def run(self, crew: Crew) -> TurnEnded:
        try:
            await crew.frame.services.quota.refresh(self.user)
            await crew.turn.outfit.read()
            child = await self.start_child(crew)
        except UserError as error:
            self.started.set_exception(error)
            return await crew.finish(TurnEnded(stop_reason="interrupted", message=str(error)))
        self.started.set_result(child)
        ending = await crew.finish(TurnEnded(stop_reason="awaiting_user"))
        result = clip(crew.frame.roster.report(child).model_dump_json(), _TOLD_CHARACTERS)
        crew.frame.emit(Briefed(text=f"The user had a child run, without you: {self.text}\nIts result: {result}"))
        return ending
