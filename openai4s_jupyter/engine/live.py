"""What happens during a turn and only passes by. The ledger keeps none of it."""

from typing import Literal

from .cells import Output
from .events import Event
from .values import Value


class Drafted(Value):
    """More of the reply that is streaming. `Replied` or the turn's end replaces the draft."""

    type: Literal["drafted"] = "drafted"
    text: str = ""
    reasoning: str = ""
    restart: bool = False
    """Drop what came before."""


class OutputsStreamed(Value):
    """A running cell's outputs are now its first `keep`, then these."""

    type: Literal["outputs_streamed"] = "outputs_streamed"
    cell_id: str
    keep: int
    outputs: tuple[Output, ...]


class Waiting(Value):
    """What a running turn waits for, in words; empty once it has stopped waiting."""

    type: Literal["waiting"] = "waiting"
    text: str


Streamed = Drafted | OutputsStreamed | Waiting


class FromChild(Value):
    """What happens in another frame than the root, for those who watch the whole chat."""

    type: Literal["from_child"] = "from_child"
    frame: str
    event: Event | Streamed


Live = Streamed | FromChild
