"""The final answer and its closed schema."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from .values import Described, Value

FINALIZE = "finalize_response"
NOT_ACCEPTED = "Your answer was not accepted."

TaskStatus = Literal["completed", "partial", "blocked", "failed"]
Number = Annotated[int, Field(strict=True)] | Annotated[float, Field(strict=True, allow_inf_nan=False)]


class Report(Described):
    summary: Annotated[str, Field(pattern=r"\S")]
    """The answer, in Markdown."""
    completion_bullets: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()
    limitations: tuple[str, ...] = ()
    next_steps: tuple[str, ...] = ()
    metrics: dict[str, Number] = {}
    """Name to number, each as an output showed it."""
    artifacts: tuple[str, ...] = ()
    """Paths of files that you wrote."""
    task_status: TaskStatus = "completed"
    source_files: tuple[str, ...] = ()
    entry_points: tuple[str, ...] = ()
    architecture_summary: str = ""
    test_evidence: str = ""
    """Code modes: id of the cell in which the tests passed."""


class Completion(Report):
    output: JsonValue = None
    """What `host.submit_output` was given."""


class Figure(Value):
    """A number in an answer."""

    text: str
    """As it is written there."""
    cell_id: str | None
    """The cell in whose output it was found; `None` if no output has it."""
