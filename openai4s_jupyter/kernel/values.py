"""What a kernel is given and what it gives back."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

from pydantic import JsonValue

from ..engine.cells import CellStatus, DisplayOutput, Output
from ..engine.errors import UserError
from ..engine.events import FilesTouched
from ..engine.values import Value


class KernelDiedError(UserError):
    """The kernel's process is gone, and nothing is starting another."""


@dataclass(frozen=True)
class HostCall:
    id: str
    method: str
    arguments: dict[str, JsonValue]


HostHandler = Callable[[HostCall], Awaitable[JsonValue]]
"""A `UserError` that it raises becomes `host.HostError` in the cell."""


class RunWatcher:
    def queued(self) -> None:
        """The cell waits behind another execution."""

    def began(self) -> None:
        """The kernel is running the cell."""

    def outputs(self, keep: int, outputs: tuple[Output, ...]) -> None:
        """The outputs are now the first `keep`, then these. The last ones may come only in the result."""


@dataclass(frozen=True)
class Execution:
    status: CellStatus
    outputs: tuple[Output, ...] = ()
    execution_count: int | None = None
    seconds: float = 0.0
    error: str = ""
    """One line on what went wrong."""
    whole_output: str | None = None
    """SHA-256 of the blob with all the printed text, where `outputs` has only its head and tail."""
    still_running: bool = False
    submission: dict[str, JsonValue] | None = None
    """The arguments of the cell's last `host.submit_output`, however the cell then ended."""
    displays: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """Display id to its places in `outputs`."""
    foreign_updates: dict[str, DisplayOutput] = field(default_factory=dict)
    """Updates to the display ids of earlier cells."""
    reads: tuple[str, ...] = ()
    """The files that it opened through Python, as the kernel names them."""
    pid: int = 0
    """Of the kernel's process, as it knows itself."""


class FileWatch(Protocol):
    """On the files that one execution of the user's reads and writes."""

    async def end(self) -> None: ...

    async def touched(self) -> FilesTouched | None: ...


WatchFiles = Callable[[str, float], FileWatch]
"""Given the source, and the time at which the kernel began to run it."""


@dataclass(frozen=True)
class UserExecution:
    source: str
    status: CellStatus
    outputs: tuple[Output, ...]
    execution_count: int | None
    seconds: float
    files: FilesTouched | None = None


class Variable(Value):
    name: str
    type: str
    detail: str


class Namespace(Value):
    variables: tuple[Variable, ...]
    omitted: int
    names: frozenset[str]
    ran: frozenset[str]
    """SHA-256 of the stripped source of each cell in the kernel's input history."""
    host_name: str
    version: str
    packages: tuple[str, ...]
    cwd: str
