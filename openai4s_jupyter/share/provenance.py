"""What the ledger says about files: which were inputs, what they held at first, and which the cells made."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..artifacts.store import Store, digest
from ..engine.changes import CellEnded, CellStarted
from ..engine.events import ROOT_FRAME, Delegated, FilesTouched, Record
from ..engine.files import Content


@dataclass
class Provenance:
    first_read: dict[str, Path] = field(default_factory=dict)
    """Where the content is kept that each input had when a cell first read it."""
    rewritten: set[str] = field(default_factory=set)
    """Those inputs that a cell went on to change."""
    written: set[str] = field(default_factory=set)
    """Files that a cell made before any read them, and that nobody has replaced since."""
    inferred: set[str] = field(default_factory=set)
    """Those that another program may have written while the cell ran."""
    of_children: dict[str, dict[str, Path]] = field(default_factory=dict)
    """For each child that a cell started, where the files are kept that it and its own children wrote."""


def provenance_of(records: Sequence[Record], store: Store) -> Provenance:
    """What a tool wrote is an input, and so is the work of a child that no cell of the notebook started."""
    called = _started_by_cells(records)
    found, read, made = Provenance(), dict[str, Content | None](), dict[str, Content | None]()
    for record in records:
        if not isinstance(event := record.event, FilesTouched) or event.scratch:
            continue
        is_root = record.frame == ROOT_FRAME
        is_cell = event.by == "cell" or (event.by == "user" and event.generation > 0)
        created = {write.path for write in event.writes if write.created}
        for each in event.reads if is_root and is_cell else ():
            if each.path not in created and each.path not in made:
                read.setdefault(each.path, each.content)
        for write in event.writes:
            if record.frame in called and (blob := store.blob(write.after)):
                found.of_children.setdefault(called[record.frame], {})[write.path] = blob
            if write.credit == "nobody" or not (is_cell if is_root else record.frame in called):
                read.pop(write.path, None)
                made.pop(write.path, None)
            elif write.path in read:
                found.rewritten.add(write.path)
            else:
                made[write.path] = write.after
                (found.inferred.add if write.inferred else found.inferred.discard)(write.path)
    found.first_read = {name: blob for name, content in read.items() if (blob := store.blob(content))}
    found.rewritten &= found.first_read.keys()
    found.written = {name for name, content in made.items() if _holds(store.blobs.workspace / name, content)}
    return found


def _started_by_cells(records: Sequence[Record]) -> dict[str, str]:
    """Such children and their descendants, each with the ancestor that the cell started."""
    called, in_cell = dict[str, str](), False
    for record in records:
        match event := record.event:
            case Delegated() if record.frame in called:
                called[event.child] = called[record.frame]
            case Delegated() if record.frame == ROOT_FRAME and in_cell:
                called[event.child] = event.child
            case CellStarted(origin="agent") | CellEnded(origin="agent") if record.frame == ROOT_FRAME:
                in_cell = isinstance(event, CellStarted) and not event.protocol
    return called


def _holds(path: Path, content: Content | None) -> bool:
    if content is None or not path.is_file():
        return not path.exists()
    return path.stat().st_size == content.size and content.sha256 in (None, digest(path))
