"""What the ledger keeps of a workflow's run. A run is a chat, and each agent's turn in it is a hop."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from .completion import TaskStatus
from .values import Value

Cause = Literal["start", "edge", "assigned", "branch", "accept", "batch", "failure", "message", "reconfigured"]
HopKind = Literal["handoff", "failed", "undecided", "route", "complete", "ask", "apply"]
Signal = Literal["pause", "cancel", "message", "interrupt"]


class LoopCount(Value):
    """Of iterations started."""

    iteration: int = 0
    """In this batch."""
    batch: int = 0
    total: int = 0


class Position(Value):
    """All that routing remembers."""

    agent: str
    """Whose turn is next."""
    cause: Cause
    source: str | None = None
    """The Worker among whose edges Main picks."""
    loops: dict[str, LoopCount] = {}
    open_loop: str | None = None
    """The Loop whose batch is under way."""
    owed: str | None = None
    """The Worker whose turn was counted and never finished, because Main was woken."""
    failures: int = 0
    worker_has_run: bool = False
    finish_offered: bool = False
    halt: Literal["completed", "awaiting_user", "interrupted"] | None = None


class Budget(Value):
    turns: Annotated[int, Field(ge=1)] = 100
    tokens: Annotated[int, Field(ge=1)] = 5_000_000
    idle_seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 3600
    """For which a cell or tool may show no sign of life."""


class RunTerms(Value):
    """What the host chose, kept so that a resumed run goes on as it began."""

    model: str
    base_url: str | None = None
    context_window: int | None = None
    tools: bool | None = None
    vision: bool | None = None
    max_steps: int
    kernel: str | None = None
    isolate: bool = False


class RunStarted(Value):
    type: Literal["run_started"] = "run_started"
    requirement: str
    file: str
    """Of the workflow, relative to the workspace."""
    workflow: dict[str, JsonValue]
    """With its bindings applied."""
    inputs: tuple[str, ...]
    position: Position
    terms: RunTerms
    budget: Budget


class RunResumed(Value):
    type: Literal["run_resumed"] = "run_resumed"
    terms: RunTerms
    budget: Budget
    """Counted from the run's start."""


class RunSignalled(Value):
    """The user's word, from any process. An `interrupt` is a message that also stops the running hop."""

    type: Literal["run_signalled"] = "run_signalled"
    id: str
    signal: Signal
    text: str = ""


class HopStarted(Value):
    type: Literal["hop_started"] = "hop_started"
    position: Position
    frame: str
    fresh: bool
    """A new conversation begins here."""


class HopEnded(Value):
    """The turn, its decision and the counters commit as one. A hop that was stopped has none, and is taken again."""

    type: Literal["hop_ended"] = "hop_ended"
    agent: str
    kind: HopKind
    text: str
    """The handoff, assignment, question, rationale or failure."""
    position: Position
    messages_read: int
    """How many of the user's messages Main has dealt with by now."""
    workflow: dict[str, JsonValue] | None = None
    """After a reconfiguration."""
    task_status: TaskStatus = "completed"
    """Of the whole run, where this completes it."""


class SessionOpened(Value):
    """An outside harness has the agent's turn, in the conversation that it knows by that id."""

    type: Literal["session_opened"] = "session_opened"
    agent: str
    harness: str
    session: str


class HopWaiting(Value):
    """The Worker ended its turn with jobs whose results it has not had. It is taken again once they have ended."""

    type: Literal["hop_waiting"] = "hop_waiting"
    agent: str
    jobs: tuple[str, ...]


class Fingerprint(Value):
    sha256: str
    size: int
    mtime: float


class Published(Value):
    type: Literal["published"] = "published"
    path: str
    description: str
    agent: str
    hop: int
    """The turn's place in the trace, from 1."""
    media_type: str
    fingerprint: Fingerprint


class GitCommitted(Value):
    type: Literal["git_committed"] = "git_committed"
    commit: Annotated[str, Field(pattern="^[0-9a-f]{40,64}$")]
    subject: str
    files: int
    """How many it changed."""
    linked: tuple[str, ...] = ()
    """Of the snapshot: the first of the names that lead to the user's live files."""


class Conflict(Value):
    path: str
    why: str


class GitDelivered(Value):
    """An attempt to write the worktree back."""

    type: Literal["git_delivered"] = "git_delivered"
    done: bool
    files: int = 0
    """How many the run changed without a conflict."""
    conflicts: tuple[Conflict, ...] = ()
    more_conflicts: int = 0
    aside: str = ""
    """The folder that has the run's version of each conflict."""
    message: str = ""
    """What else has stopped it."""


class GitPushed(Value):
    type: Literal["git_pushed"] = "git_pushed"
    remote: str
    branch: str
    commit: str


GitEvent = GitCommitted | GitDelivered | GitPushed
HopEvent = HopStarted | HopWaiting | HopEnded
RunEvent = GitEvent | RunStarted | RunResumed | RunSignalled | HopEvent | SessionOpened | Published
