"""What the loop needs from the world."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from .completion import Completion
from .errors import ModelError
from .events import Event
from .model import Request
from .routing import Batch, RunCell
from .stop import Stop
from .submission import Submission
from .values import Image, ProgressReason, Reply


@dataclass(frozen=True)
class Outcome:
    """What came of an action."""

    observation: str = ""
    images: tuple[Image, ...] = ()
    raised: bool | None = None
    """Whether the cell raised, if one ran to its end."""
    submission: Submission | None = None
    """From a cell that ended without error."""
    completion: Completion | None = None
    advice: str = ""
    """The next move, told last, unless the action completed the turn."""


class Context(Protocol):
    async def request(self) -> Request: ...

    async def shrink(self, overflow: ModelError) -> None:
        """Make the next request smaller, or raise."""


class Executor(Protocol):
    """Both methods return when Stop is requested, with every call given its result."""

    @property
    def may_run(self) -> bool: ...

    @property
    def language(self) -> str: ...

    async def run_cell(self, step: int, cell: RunCell) -> Outcome: ...

    async def run_batch(self, step: int, batch: Batch) -> Outcome: ...


@dataclass(frozen=True)
class Ports:
    context: Context
    ask: Callable[[int, Request], Awaitable[Reply]]
    executor: Executor
    refusals: Callable[[Completion, str | None], Awaitable[Sequence[str]]]
    """What is wrong with a completion's claims, given the source of the cell that submitted it."""
    emit: Callable[[Event], None]
    stop: Stop
    steered: Callable[[], bool]
    """A message waits that the model has not read, so its answer is not the last word."""
    stalled: Callable[[], ProgressReason | None]
