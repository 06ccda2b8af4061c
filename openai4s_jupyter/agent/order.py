"""What a host asks of a turn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from ..context.skills import Skill
from ..engine.completion import Completion
from ..engine.events import Event, TurnStarted
from ..engine.values import Mode, Posture
from ..llm.profiles import Profile
from ..tools.tool import Tool


@dataclass(frozen=True)
class Order:
    """A prompt and the terms on which it runs."""

    id: str
    text: str
    user: str
    profile: Callable[[], Profile]
    max_steps: int
    attended: bool
    """A person reads the replies and answers the questions."""
    mode: Mode = "analysis_run"
    mode_is_chosen: bool = False
    selected_cell: str | None = None
    prelude: Sequence[Event] = ()
    """Recorded once, just before the prompt is."""
    steers: bool = False
    """If its chat is in a turn, that turn reads it at its next step."""
    output_schema: dict[str, JsonValue] | None = None
    """An answer whose output does not fit it is refused."""
    instructions: str = ""
    """Added to the system prompt."""
    tools: Sequence[Tool[Any]] = ()
    """Offered beside the usual ones."""
    skills: Sequence[Skill] = ()
    """Offered beside the user's, to its children too."""
    may_search: bool = False
    """The web, whichever connector the user picked for that."""
    ending: Callable[[], Completion | None] = lambda: None
    """What one of those tools has ended the turn with, if any has."""
    finalizes: bool = True
    """Whether the finalizer is offered."""
    job_scope: str | None = ""
    """Within which its jobs' request ids hold. With `None` it can have no jobs."""
    reminder: str = ""
    """The answer to words alone, for a turn that is no analysis and so is not coached as one."""

    def start(self, posture: Posture) -> TurnStarted:
        model = self.profile().label
        return TurnStarted(
            prompt_id=self.id, prompt=self.text, model=model, posture=posture, mode=self.mode, user=self.user
        )
