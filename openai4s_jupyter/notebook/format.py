"""Reads and writes the notebook format, keeping whatever a newer minor version has added."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from pydantic import TypeAdapter, ValidationError

from ..engine.cells import Cell, Output
from ..engine.errors import NotFoundError, UserError
from ..home import FileVersion, replace_file
from ..ledger.identity import STAMP, Marks

_FIRST_MINOR_WITH_IDS = 5
_OUTPUT: TypeAdapter[Output] = TypeAdapter(Output)


def read_notebook(path: Path) -> NotebookNode:
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise NotFoundError(f"There is no notebook at {path}.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path.name} is not a notebook: it is not JSON ({error}). It was not changed.") from None
    try:
        major, minor = nbformat.reader.get_version(content)
        notebook = nbformat.versions[major].to_notebook_json(content, minor=minor)
        notebook = with_ids(nbformat.convert(notebook, 4), fresh=major < 4)
        fault = next(nbformat.validator.iter_validate(notebook), None)
    except (AttributeError, KeyError, TypeError, ValueError, nbformat.ValidationError) as error:
        cause = f"{type(error).__name__}: {str(error)[:100]}"
        raise UserError(f"{path.name} is JSON but not a notebook ({cause}). It was not changed.") from None
    if fault is not None:
        place = "/".join(map(str, fault.absolute_path or fault.relative_path)) or "the top level"
        raise UserError(f"{path.name} is not a valid notebook: at {place}, {fault.message[:200]}. It was not changed.")
    return notebook


def write_notebook(path: Path, notebook: NotebookNode, over: FileVersion | None = None) -> FileVersion | None:
    try:
        # Half a surrogate pair goes back as the JSON escape that it was read from.
        content = (nbformat.v4.writes_json(notebook) + "\n").encode(errors="backslashreplace")
        return replace_file(path, content, over=over)
    except OSError as error:
        raise UserError(f"Cannot save {path}: {error.strerror}.") from error


def with_ids(notebook: NotebookNode, *, fresh: bool = False) -> NotebookNode:
    """Give each cell an id of its own: the same at each reading, so that the ledger can name it before a save."""
    notebook.nbformat_minor = max(notebook.nbformat_minor, _FIRST_MINOR_WITH_IDS)
    taken = set()
    for cell in notebook.cells:
        seed = str(cell.get("source"))
        if fresh:
            cell.pop("id", None)
        while cell.get("id") is None or cell.id in taken:
            seed = hashlib.sha256(seed.encode(errors="replace")).hexdigest()
            cell.id = seed[:8]
        taken.add(cell.id)
    return notebook


def stamp_of(notebook: NotebookNode) -> tuple[str | None, int]:
    match notebook.metadata.get(STAMP):
        case {"id": str(notebook_id), "seq": int(seq)}:
            return notebook_id, seq
    return None, 0


def marks_of(notebook: NotebookNode) -> Marks:
    return Marks(stamp_of(notebook)[0], blank=not any(cell.get("source") for cell in notebook.cells))


def to_cell(node: Mapping[str, Any], *, outputs: bool) -> Cell:
    """A cell of a type that we do not know reads as raw, and an output of such a type is passed over."""
    return Cell(
        id=node["id"],
        cell_type=node["cell_type"] if node["cell_type"] in ("code", "markdown") else "raw",
        source=str(node.get("source", "")),
        metadata=node.get("metadata", {}),
        execution_count=node.get("execution_count"),
        outputs=tuple(filter(None, map(_to_output, node.get("outputs", ())))) if outputs else (),
        attachments=node.get("attachments") if outputs else None,
    )


def _to_output(node: Mapping[str, Any]) -> Output | None:
    try:
        return _OUTPUT.validate_python(node)
    except ValidationError:
        return None


def to_node(cell: Cell) -> NotebookNode:
    fields = {"outputs", "execution_count"} if cell.cell_type == "code" else {"attachments"}
    node = cell.model_dump(mode="json", include={"id", "cell_type", "source", "metadata"} | fields)
    if not node.get("attachments"):
        node.pop("attachments", None)
    converted: NotebookNode = nbformat.from_dict(node)
    return converted
