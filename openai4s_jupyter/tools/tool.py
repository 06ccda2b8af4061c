"""What a tool is. Packages add their own under the entry point group `openai4s_jupyter.tools`."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, Protocol, TypeVar

from pydantic import BaseModel, JsonValue

from ..engine.cells import Cell
from ..engine.errors import UserError
from ..engine.events import Event
from ..engine.schema import tool_spec
from ..engine.values import Image, ToolSpec
from ..kernel.values import Namespace
from ..ledger.blobs import Blobs
from ..ledger.redaction import Redactor
from ..notebook.document import Document

A = TypeVar("A", bound=BaseModel)

OUTSIDE = "is outside the workspace"


class ToolError(UserError):
    """The call failed. The message goes to the model, and should help it to do better."""


@dataclass(frozen=True)
class Need:
    """What an action asks of the user's permission."""

    title: str
    changes: bool = True
    source: str = ""
    before: str | None = None
    language: str = ""
    editable: bool = False
    cell_id: str | None = None
    rebinds: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    """Why even the posture `auto` asks."""
    path: Path | None = None
    """The file or folder that it touches."""
    scope: Path | None = None
    """What a standing rule would cover, where that is more than `path`."""


@dataclass(frozen=True)
class Done:
    text: str
    ok: bool = True
    images: tuple[Image, ...] = ()
    value: JsonValue = None
    """What a `host` call returns, where that is not the text."""


@dataclass(frozen=True)
class Plan:
    """A call that has been checked and has had no effect yet."""

    title: str
    run: Callable[[str], Awaitable[Done]]
    """Given `need.source`, as the user left it."""
    need: Need | None = None
    cell_id: str | None = None


class Cells(Protocol):
    """The frame's way to the kernel."""

    async def need(self, sources: Sequence[str], title: str) -> Need: ...

    async def rerun(self, step: int, cell: Cell, cap: int) -> Done: ...

    async def probe(self, names: Sequence[str] = ()) -> Namespace | None: ...


@dataclass(frozen=True)
class Scene:
    """All that a call can reach."""

    step: int
    cap: int
    """Characters that its result may take."""
    workspace: Path
    document: Document
    cells: Cells
    blobs: Blobs
    redactor: Redactor
    sources: dict[str, str]
    """Each cell's source as the model last had it."""
    mark: dict[str, JsonValue]
    """The metadata of a cell that this step adds."""
    emit: Callable[[Event], None]
    commit: Callable[[], Awaitable[None]]
    forbids_reading: Callable[[], Callable[[Path], bool]]
    created: Callable[[Path], bool]
    """Whether this chat created the file, and nobody else has changed it since."""
    change_file: Callable[[Path, Callable[[], None]], Awaitable[None]]
    """Runs, in a thread, what writes the file, and keeps its versions."""
    send_data: bool
    vision: bool
    call_id: str = ""
    surroundings: Path | None = None
    """Where `workspace` is a child's own folder: the real one, which can be read. Nothing outside can be written."""


class Tool(Generic[A]):
    name: ClassVar[str]
    description: ClassVar[str]
    arguments: type[A]
    """By default its inner class `Arguments`."""
    reads_only: ClassVar[bool] = False
    """Leave it false unless the tool certainly changes nothing."""
    always_asks: ClassVar[bool] = False
    """The posture `auto` never covers it."""
    native: ClassVar[bool] = True
    """Offered to the model as a tool."""
    hosted: ClassVar[bool] = True
    """A cell can reach it through `host`. False where it would wait for the kernel that is waiting for it."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "Arguments" in vars(cls) and "arguments" not in vars(cls):
            cls.arguments = vars(cls)["Arguments"]

    @property
    def spec(self) -> ToolSpec:
        arguments: type[BaseModel] = self.arguments
        return tool_spec(self.name, self.description, arguments)

    async def plan(self, arguments: A, scene: Scene) -> Plan:
        """Raise `ToolError` to refuse."""
        raise NotImplementedError
