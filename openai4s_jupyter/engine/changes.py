"""The events that change a notebook: its cells, and their runs."""

from typing import Literal

from .cells import Cell, CellStatus, Output
from .values import Value

Origin = Literal["agent", "delegate", "user"]


class CellStarted(Value):
    type: Literal["cell_started"] = "cell_started"
    step: int
    cell_id: str
    source: str
    title: str
    """A few words on what the code does."""
    generation: int
    origin: Origin = "agent"
    protocol: bool = False
    """It only submits the answer, and is not in the notebook."""


class CellEnded(Value):
    type: Literal["cell_ended"] = "cell_ended"
    step: int
    cell_id: str
    status: CellStatus
    origin: Origin = "agent"
    seconds: float | None = None
    execution_count: int | None = None
    outputs: tuple[Output, ...] = ()
    error: str = ""
    """One line on what went wrong."""
    whole_output: str | None = None
    """SHA-256 of the blob with all the printed text, where `outputs` has only its head and tail."""
    still_running: bool = False
    """It ignored the interrupt."""


class CellInserted(Value):
    """Skipped if the notebook has that id."""

    type: Literal["cell_inserted"] = "cell_inserted"
    cell: Cell
    after: str | None = None
    """The cell to follow, or "" for the top. `None`, or an id that is gone, means the end."""


class CellEdited(Value):
    """Skipped unless the cell's source is still `before`."""

    type: Literal["cell_edited"] = "cell_edited"
    cell_id: str
    before: str
    source: str
    outputs_before: tuple[Output, ...] = ()
    count_before: int | None = None


class CellDeleted(Value):
    """Skipped unless the cell's source is still `cell.source`."""

    type: Literal["cell_deleted"] = "cell_deleted"
    cell: Cell
    after: str
    """The cell that it followed, or "" at the top."""


class CellMarked(Value):
    """Whether the cell has the tag `raises-exception`, and whether its source and outputs are folded."""

    type: Literal["cell_marked"] = "cell_marked"
    cell_id: str
    failed: bool
    folded: bool


class OutputsReplaced(Value):
    type: Literal["outputs_replaced"] = "outputs_replaced"
    cell_id: str
    outputs: tuple[Output, ...]
    execution_count: int | None


Change = CellInserted | CellEdited | CellDeleted | CellMarked | OutputsReplaced | CellStarted | CellEnded
"""Events that change the notebook, unless their origin is the user. One for a missing cell is skipped."""
