"""Keeps "Restart Kernel and Run All" working on what the agent wrote."""

import re

from pydantic import JsonValue

from ..engine.cells import Cell, CellStatus
from ..engine.changes import CellEdited
from ..engine.source import R_MAGIC, is_r_cell
from ..ledger.identity import STAMP

_HOST_CALL = re.compile(
    r"(?<![\w.])(host|openai4s_host)\.(?:submit_output|save_artifact|llm|call|mcp|remember|\w+_files?|list_dir"
    r"|delegate|children|collect|send_message|\w+_child|materialize|\w+_job|artifacts|lineage)\b"
)
_WHY: dict[CellStatus, str] = {
    "interrupted": "This cell was interrupted",
    "died": "The kernel died in this cell",
    "unknown": "Jupyter ended while this cell ran",
}
_ADVICE = ", so it is commented out and Run All passes over it."


def passed_over(cell_id: str, source: str, status: CellStatus) -> CellEdited | None:
    """JupyterLab honours no tag that skips a cell. The first line stays a comment when the user uncomments all."""
    if status not in _WHY:
        return None
    lines = (f"# {line}".rstrip() for line in (f"# {_WHY[status]}{_ADVICE}", *source.splitlines()))
    return CellEdited(cell_id=cell_id, before=source, source="\n".join(lines))


def is_passed_over(cell: Cell) -> bool:
    lines = cell.source.splitlines()
    return bool(lines) and lines[0].endswith(_ADVICE) and all(line.startswith("#") for line in lines)


def setup_needed_by(source: str) -> str | None:
    """The name that a set-up cell has to provide: `%%R`, or one of those of `host`."""
    if is_r_cell(source):
        return R_MAGIC
    call = _HOST_CALL.search(source)
    return call[1] if call else None


def setup_metadata(mark: dict[str, JsonValue], name: str) -> dict[str, JsonValue]:
    ours = mark[STAMP]
    assert isinstance(ours, dict)
    return {STAMP: ours | {"setup": name}, "jupyter": {"source_hidden": True}}


def is_setup(cell: Cell, name: str | None = None) -> bool:
    match cell.metadata.get(STAMP):
        case {"setup": provided}:
            return name in (None, provided)
    return False
