"""What the panel and the server say to each other. The panel's types are generated from these."""

from typing import Annotated, Literal

from pydantic import Field

from ..engine.cells import Cell
from ..engine.completion import TaskStatus
from ..engine.events import ROOT_FRAME, Record
from ..engine.live import Drafted, OutputsStreamed, Waiting
from ..engine.values import Image, Meter, Mode, Posture, StopReason, Value
from ..ledger.conversation import Hit as Hit
from ..ledger.usage import UsageTotal as UsageTotal
from ..workflow.state import RunStatus

MAX_PROMPT_CHARACTERS = 200_000
LONGEST_TITLE = 200


class Problem(Value):
    """The body of every error response, and a socket message when the notebook cannot be served."""

    type: Literal["problem"] = "problem"
    message: str


class Status(Value):
    version: str
    user: str
    default_posture: Posture
    postures: tuple[Posture, ...]
    """Those that the administrator allows."""
    send_data: bool
    """Whether rows of data and outputs of the user's cells are sent unasked."""
    send_data_locked: bool


class Preferences(Value):
    send_data: bool


class Prompt(Value):
    id: Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]
    """Chosen by the sender, so that a repeated request starts nothing twice, and a held prompt can be sent."""
    text: Annotated[str, Field(max_length=MAX_PROMPT_CHARACTERS)]
    chat: str | None = None
    """`None` starts a chat."""
    posture: Posture | None = None
    """Becomes the chat's posture."""
    mode: Mode | None = None
    """`None` lets the agent detect it."""
    selected_cell: str | None = None
    images: tuple[Image, ...] = ()
    steers: bool = False
    """If the chat is in a turn, the next step reads it. Otherwise, or if no step is left, it is an ordinary prompt."""
    instead_of: int | None = None
    """A turn of `chat`. The prompt starts a new chat, with the history from before that turn."""


class Title(Value):
    title: Annotated[str, Field(max_length=LONGEST_TITLE)]


class PromptOffer(Value):
    """A `%%agent` cell that this tab ran waits in the kernel."""

    ticket: Annotated[str, Field(max_length=64)]
    source: Annotated[str, Field(max_length=MAX_PROMPT_CHARACTERS)]
    """As the tab sent it, so that code in the kernel cannot make up a prompt or its options."""
    cell_id: str
    chat: str | None
    posture: Posture | None
    """Becomes the chat's posture."""


class Accepted(Value):
    chat: str


class PostureChoice(Value):
    posture: Posture


class RuleView(Value):
    id: str
    description: str


class RunMark(Value):
    """A chat is a workflow's run."""

    status: RunStatus
    file: str
    version: int
    """Changes whenever the run's view does."""


class ChatSummary(Value):
    id: str
    title: str
    updated: float
    trusted: bool
    running: bool
    ending: StopReason | None
    """Of its last turn."""
    task_status: TaskStatus | None
    """Of its last answer, or of its run."""
    question: str | None
    """The id of the question that waits for an answer."""
    posture: Posture
    meter: Meter | None
    """Known once the chat has had a turn in this server."""
    run: RunMark | None


class NotebookState(Value):
    """The first message on a socket, and sent again whenever it changes."""

    type: Literal["notebook"] = "notebook"
    id: str
    chats: tuple[ChatSummary, ...]
    """Latest first."""
    stuck: bool
    """A cell ignored Stop and still runs."""


class ChatRecords(Value):
    """Records of the watched chat, in order, without outputs, their images and provider state."""

    type: Literal["records"] = "records"
    chat: str
    records: tuple[Record, ...]
    after: int = 0
    """The `seq` that they follow. A client that has not got that far is hearing an earlier `Watch`."""
    more: bool = False
    """More of the chat's past follows at once."""
    whole_from: int = 0
    """The turns before this one come without their steps."""


class ChatLive(Value):
    type: Literal["live"] = "live"
    chat: str
    event: Annotated[Drafted | Waiting, Field(discriminator="type")]
    frame: str = ROOT_FRAME


class Lease(Value):
    """Whether this tab is the one that applies changes and saves. One that loses it saves, then releases."""

    type: Literal["lease"] = "lease"
    writer: bool
    saved: int
    """Changes up to this `seq` have been in the file, and are never applied again."""


class Changes(Value):
    """For the writer: on gaining the lease all changes after `Lease.saved`, then each new one."""

    type: Literal["changes"] = "changes"
    records: tuple[Record, ...]


class FileSaved(Value):
    """Another tab or the server wrote the file."""

    type: Literal["file_saved"] = "file_saved"


class ReadCells(Value):
    """Asks the writer for its cells as they are now, unsaved text and all earlier `Changes` included."""

    type: Literal["read"] = "read"
    id: int
    whole: tuple[str, ...]
    """These cells come with all their outputs and attachments."""
    text: bool
    """Whether the others come with text outputs, each cut to its first and last 4,000 characters."""


ServerMessage = Annotated[
    NotebookState | ChatRecords | ChatLive | Lease | Changes | OutputsStreamed | FileSaved | ReadCells | Problem,
    Field(discriminator="type"),
]


class Watch(Value):
    """Send this chat's records after `after`, then what is streaming, then all that follows."""

    type: Literal["watch"] = "watch"
    chat: str
    after: int = 0
    abridged: bool = False
    """From the start of a long chat, leave out the steps of all but the latest turns."""


class WatchFrame(Value):
    """Send a child's cells as `Changes` after `after`, then its running cell's outputs, then all that follows."""

    type: Literal["watch_frame"] = "watch_frame"
    chat: str
    frame: str
    after: int = 0


class Claim(Value):
    """This tab has the notebook loaded and offers to write. With `focused`, it takes over from another."""

    type: Literal["claim"] = "claim"
    focused: bool


class Release(Value):
    type: Literal["release"] = "release"


class Saved(Value):
    """This tab saved the file, with the changes up to `seq`."""

    type: Literal["saved"] = "saved"
    seq: int


class CellsRead(Value):
    type: Literal["cells"] = "cells"
    id: int
    cells: tuple[Cell, ...]


ClientMessage = Annotated[Watch | WatchFrame | Claim | Release | Saved | CellsRead, Field(discriminator="type")]
