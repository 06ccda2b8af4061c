"""Undoes or tidies a turn with new events, and leaves alone what the user has changed since."""

from collections.abc import Iterator, Sequence
from typing import Literal

from ..artifacts.recorder import Recorder
from ..artifacts.restore import undo_writes
from ..engine.cells import Cell
from ..engine.changes import CellDeleted, CellEdited, CellEnded, CellInserted, OutputsReplaced
from ..engine.errors import ConflictError, NotFoundError
from ..engine.events import Event, FilesTouched, TurnEnded, TurnRevised
from ..engine.source import title
from ..notebook.attempts import is_passed_over, is_setup, setup_needed_by
from ..notebook.dataflow import Flow, flow_as_run, needed_by
from .frame import Frame


async def revise(frame: Frame, turn: int, how: Literal["undo", "tidy"]) -> None:
    records = await frame.journal.records(chat=frame.chat, turn=turn)
    if not records or turn < 1:
        raise NotFoundError(f"This chat has no turn {turn}.")
    if not all(record.trusted for record in records):
        raise ConflictError("That turn was recorded by another installation, so it is not trusted to change anything.")
    # Children's cells are not in the notebook, but their files are in the workspace.
    events = [record.event for record in records if record.frame == frame.id or isinstance(record.event, FilesTouched)]
    if any(isinstance(event, TurnRevised) and event.how == "undo" for event in events):
        raise ConflictError("That turn has been undone already.")
    added = {event.cell.id: event.cell.source for event in events if isinstance(event, CellInserted)}
    revision = _Revision(events, await frame.document.read(added.keys()), added)
    if how == "undo":
        revision.undo_cells()
        await revision.undo_files(frame.link.files, events)
    else:
        revision.tidy()
    for event in revision.changes:
        frame.journal.append(event, frame.chat, turn, frame.id)
    revised = TurnRevised(turn=turn, how=how, done=tuple(revision.done), left=tuple(revision.left))
    frame.history.apply(frame.journal.append(revised, frame.chat, turn, frame.id))
    await frame.journal.commit()
    await frame.document.settle()


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


class _Revision:
    def __init__(self, events: Sequence[Event], cells: Sequence[Cell], added: dict[str, str]) -> None:
        self._events = events
        self._cells = list(cells)
        self._added = added
        self._edits = [event for event in events if isinstance(event, CellEdited)]
        self._written = added | {edit.cell_id: edit.source for edit in self._edits}
        self.changes: list[Event] = []
        self.done: list[str] = []
        self.left: list[str] = []

    def _is_untouched(self, cell: Cell) -> bool:
        if cell.source != self._written[cell.id]:
            self.left.append(f"Kept the cell “{title(cell.source)}”, which has changed since.")
        return cell.source == self._written[cell.id]

    def _remove(self, cells: Sequence[Cell]) -> None:
        doomed = {cell.id for cell in cells}
        needed = {setup_needed_by(cell.source) for cell in self._cells if cell.id not in doomed and not is_setup(cell)}
        ours = (cell for cell in self._cells if is_setup(cell) and cell.source == self._added.get(cell.id))
        doomed |= {cell.id for cell in ours if not any(is_setup(cell, name) for name in needed if name)}
        above = ""
        for cell in self._cells:
            if cell.id in doomed:
                self.changes.append(CellDeleted(cell=cell, after=above))
            else:
                above = cell.id
        self.done += [f"Removed {_count(len(doomed), 'cell')}."] * bool(doomed)

    def undo_cells(self) -> None:
        present = {cell.id: cell for cell in self._cells}
        deleted = [e for e in self._events if isinstance(e, CellDeleted) and e.cell.id not in self._added]
        for deletion in reversed(deleted):
            if deletion.cell.id not in present:
                present[deletion.cell.id] = deletion.cell
                self.changes.append(CellInserted(cell=deletion.cell, after=deletion.after))
                self.done.append(f"Put back the cell “{title(deletion.cell.source)}”.")
        ran = {event.cell_id for event in self._events if isinstance(event, CellEnded) and event.cell_id}
        for first in {edit.cell_id: edit for edit in reversed(self._edits)}.values():
            cell = present.get(first.cell_id)
            if cell and cell.id not in self._added and cell.source != first.before and self._is_untouched(cell):
                self.changes.append(CellEdited(cell_id=cell.id, before=cell.source, source=first.before))
                if cell.id in ran:
                    self.changes.append(
                        OutputsReplaced(
                            cell_id=cell.id, outputs=first.outputs_before, execution_count=first.count_before
                        )
                    )
                self.done.append(f"Restored the cell “{title(first.before)}”.")
        self._remove([c for c in self._cells if c.id in self._added and not is_setup(c) and self._is_untouched(c)])
        if rerun := ran - self._written.keys():
            self.left.append(f"{_count(len(rerun), 'cell')} that the agent only ran: the new outputs stay.")
        if ran:
            self.left.append("The kernel's variables cannot be undone.")

    async def undo_files(self, files: Recorder, events: Sequence[Event]) -> None:
        undone = await undo_writes(files, [event for event in events if isinstance(event, FilesTouched)])
        self.changes += undone.events
        self.done += undone.done
        self.left += undone.left

    def tidy(self) -> None:
        cited = {f.cell_id for event in self._events if isinstance(event, TurnEnded) for f in event.figures}
        succeeded = [event.cell_id for event in self._events if isinstance(event, CellEnded) and event.status == "ok"]
        cited.update([cell_id for cell_id in succeeded if cell_id][-1:])
        self._remove(list(self._spare(cited)))

    def _spare(self, cited: set[str | None]) -> Iterator[Cell]:
        later: list[Flow | None] = []
        section_is_empty = True
        for cell in reversed(self._cells):
            ours = cell.id in self._added and not is_setup(cell) and cell.source == self._written[cell.id]
            if cell.cell_type != "code":
                if ours and section_is_empty and "\n" not in cell.source and cell.source.startswith("#"):
                    yield cell
                section_is_empty = True
                continue
            found = flow_as_run(cell)
            inert = found is not None and not found.acts and not needed_by(found, later)
            never_ran = found is None and any(getattr(out, "ename", "").endswith("SyntaxError") for out in cell.outputs)
            if ours and cell.id not in cited and (is_passed_over(cell) or never_ran or (inert and not cell.has_figure)):
                yield cell
                continue
            if ours and cell.failed:
                self.left.append(
                    f"Kept the failed cell “{title(cell.source)}”: later cells may need what it did first."
                )
            later.insert(0, found)
            section_is_empty = False
