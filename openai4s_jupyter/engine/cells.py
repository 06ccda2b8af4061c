"""Notebook cells and their outputs, under nbformat's own field names."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from .values import Value

FAILED_TAG = "raises-exception"

CellType = Literal["code", "markdown", "raw"]
CellStatus = Literal["ok", "error", "interrupted", "died", "not_run", "unknown"]


class StreamOutput(Value):
    output_type: Literal["stream"] = "stream"
    name: str
    text: str


class DisplayOutput(Value):
    output_type: Literal["display_data"] = "display_data"
    data: dict[str, JsonValue]
    metadata: dict[str, JsonValue] = {}


class ResultOutput(Value):
    output_type: Literal["execute_result"] = "execute_result"
    data: dict[str, JsonValue]
    metadata: dict[str, JsonValue] = {}
    execution_count: int | None = None


class ErrorOutput(Value):
    output_type: Literal["error"] = "error"
    ename: str
    evalue: str
    traceback: tuple[str, ...] = ()


Output = Annotated[StreamOutput | DisplayOutput | ResultOutput | ErrorOutput, Field(discriminator="output_type")]


class Cell(Value):
    id: str
    cell_type: CellType
    source: str
    metadata: dict[str, JsonValue] = {}
    execution_count: int | None = None
    outputs: tuple[Output, ...] = ()
    attachments: dict[str, JsonValue] | None = None

    @property
    def failed(self) -> bool:
        """It is tagged as an attempt that raises."""
        tags = self.metadata.get("tags")
        return isinstance(tags, list) and FAILED_TAG in tags

    @property
    def has_figure(self) -> bool:
        shown = (output for output in self.outputs if isinstance(output, DisplayOutput | ResultOutput))
        return any(kind.startswith("image/") for output in shown for kind in output.data)


def output_text(output: Output) -> str:
    """The plain text of an output; of an error, its last line."""
    match output:
        case StreamOutput():
            return output.text
        case ErrorOutput():
            return f"{output.ename}: {output.evalue}\n"
    text = output.data.get("text/markdown") or output.data.get("text/plain") or ""
    return ("".join(map(str, text)) if isinstance(text, list) else str(text)) + "\n"
