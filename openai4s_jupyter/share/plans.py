"""The orders of cells that might reproduce a notebook, from the plainest to the most rebuilt."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from ..engine.cells import FAILED_TAG, Cell, ErrorOutput
from ..engine.source import is_r_cell, title
from ..ledger.identity import STAMP
from ..notebook.attempts import is_passed_over, is_setup
from ..notebook.dataflow import flow, flow_as_run, needed_by
from .code import Code, read_code
from .history import Execution, History
from .reach import Reach, reach_of
from .slicing import needed_cells
from .values import OutsideCell

# Each execution in the ledger is weighed against all that follow it.
_flow_of = lru_cache(maxsize=8192)(flow)


@dataclass(frozen=True)
class Plan:
    cells: tuple[Cell, ...]
    language: str
    changes: tuple[str, ...] = ()
    restored: frozenset[str] = frozenset()
    """Ids of the cells that only the ledger has."""

    @cached_property
    def code_cells(self) -> list[Cell]:
        return [cell for cell in self.cells if _is_code(cell)]

    @cached_property
    def code(self) -> list[Code]:
        return read_code((cell.source for cell in self.code_cells), self.language)

    @cached_property
    def reaches(self) -> list[Reach]:
        return [reach_of(code) for code in self.code]

    @property
    def outside(self) -> list[OutsideCell]:
        pairs = zip(self.code_cells, self.reaches, strict=True)
        return [self.outside_cell(cell, reach.reasons) for cell, reach in pairs if reach.reasons]

    def outside_cell(self, cell: Cell, reasons: tuple[str, ...]) -> OutsideCell:
        return OutsideCell(
            id=cell.id,
            title=title(cell.source),
            source=cell.source,
            digest=digest_of(cell),
            reasons=reasons,
            restored=cell.id in self.restored,
        )


def digest_of(cell: Cell) -> str:
    return hashlib.sha256(cell.source.encode(errors="replace")).hexdigest()[:16]


def named(cell: Cell) -> str:
    return f"“{title(cell.source)}”"


def has_run(cell: Cell) -> bool:
    return cell.execution_count is not None or bool(cell.outputs)


def error_of(cell: Cell) -> ErrorOutput | None:
    return next((output for output in cell.outputs if isinstance(output, ErrorOutput)), None)


def plans(cells: Sequence[Cell], language: str, history: History) -> list[Plan]:
    """The first is the document's own order."""
    cells = [cell for cell in cells if cell.source.strip() and not is_setup(cell)]
    distinct: dict[tuple[str, ...], Plan] = {}
    for order in _orders(cells, language, history):
        for keep_doubtful in (False, True):
            plan = _without_attempts(order, keep_doubtful)
            distinct.setdefault(tuple(cell.source for cell in plan.code_cells), plan)
    return [plan for index, plan in enumerate(distinct.values()) if plan.code_cells or not index]


def minimal(plan: Plan, history: History) -> Plan:
    cited = {cell_id for exchange in history.exchanges for cell_id in exchange.cited}
    needed = needed_cells(plan.code_cells, plan.code, cited)
    dropped = [cell for cell in plan.code_cells if cell.id not in needed]
    changes = (f"Left out {named(cell)}: the results do not depend on it." for cell in dropped)
    cells = tuple(cell for cell in plan.cells if not _is_code(cell) or cell.id in needed)
    return Plan(cells, plan.language, (*plan.changes, *changes), plan.restored)


def _is_code(cell: Cell) -> bool:
    return cell.cell_type == "code"


def _orders(cells: Sequence[Cell], language: str, history: History) -> Iterator[Plan]:
    yield Plan(tuple(cells), language)
    ran = [cell for cell in cells if _is_code(cell) and has_run(cell)]
    if history.executions:
        recorded = {cell.id: run for cell in ran if (run := _execution_of(cell, history.executions))}
        for since in (min((run.started.generation for run in recorded.values()), default=0), 0):
            runs = [run for run in history.executions if run.started.generation >= since]
            yield _rearranged(cells, _as_executed(ran, recorded, runs, language), language, "the ledger")
    by_count = sorted(ran, key=lambda cell: cell.execution_count or 0)
    yield _rearranged(cells, by_count, language, "their execution counts")


def _execution_of(cell: Cell, executions: Sequence[Execution]) -> Execution | None:
    """The one that gave the cell its outputs. The user's own executions carry no cell id."""
    same = [run for run in executions if run.ended.execution_count == cell.execution_count]
    return next((run for run in reversed(same) if run.started.source.strip() == cell.source.strip()), None)


def _as_executed(
    ran: Sequence[Cell], recorded: dict[str, Execution], runs: Sequence[Execution], language: str
) -> list[Cell]:
    own = {id(recorded[cell.id]): cell for cell in ran if cell.id in recorded}
    order = [own.get(id(run)) or _restored(run, place) for place, run in enumerate(runs)]
    ordered, present = {cell.id for cell in order}, {cell.id for cell in ran}
    # The ledger starts with the first chat, so what it lacks came before it.
    earlier = sorted((cell for cell in ran if cell.id not in ordered), key=lambda cell: cell.execution_count or 0)
    kept: list[Cell] = []
    for cell in reversed(earlier + order):
        if cell.id in present or _may_matter(cell, kept, language):
            kept.insert(0, cell)
    return kept


def _restored(run: Execution, place: int) -> Cell:
    return Cell(
        id=f"restored-{place + 1}",
        cell_type="code",
        source=run.started.source,
        execution_count=run.ended.execution_count or 0,
        outputs=run.ended.outputs,
    )


def _rearranged(document: Sequence[Cell], order: Sequence[Cell], language: str, witness: str) -> Plan:
    """Text goes with the code that followed it."""
    leads, text, ordered = {}, list[Cell](), {cell.id for cell in order}
    for cell in document:
        if not _is_code(cell):
            text.append(cell)
        elif cell.id in ordered:
            leads[cell.id], text = text, []
    cells = [each for cell in order for each in (*leads.get(cell.id, ()), cell)] + text
    restored = [cell for cell in order if cell.id not in leads]
    changes = [f"Restored {named(cell)} from the ledger: it ran, and is not in the notebook now." for cell in restored]
    changes += (f"Left out {named(c)}: it was never run." for c in document if _is_code(c) and c.id not in ordered)
    if list(leads) != [cell.id for cell in order if cell.id in leads]:
        changes.insert(0, f"The cells are in the order in which they ran, according to {witness}.")
    return Plan(tuple(cells), language, tuple(changes), frozenset(cell.id for cell in restored))


def _without_attempts(plan: Plan, keep_doubtful: bool) -> Plan:
    kept, changes = list[Cell](), list[str]()
    for cell in reversed(plan.cells):
        error = error_of(cell)
        if is_passed_over(cell) or (error and error.ename == "KeyboardInterrupt"):
            changes.insert(0, f"Left out {named(cell)}: it did not finish.")
        elif error is None or (cell.failed and STAMP not in cell.metadata):
            kept.insert(0, cell)
        elif _may_matter(cell, kept, plan.language, unseen_effects=keep_doubtful):
            changes.insert(0, f"Kept {named(cell)}, which fails: later cells may use what it did before that.")
            kept.insert(0, cell.model_copy(update={"metadata": {"tags": [FAILED_TAG]}}))
        else:
            changes.insert(0, f"Left out {named(cell)}: it failed with {error.ename}.")
    return Plan(tuple(kept), plan.language, (*plan.changes, *changes), plan.restored)


def _may_matter(cell: Cell, later: Sequence[Cell], language: str, *, unseen_effects: bool = True) -> bool:
    if language != "python" or is_r_cell(cell.source):
        return unseen_effects
    if (found := flow_as_run(cell)) is None:
        return False
    whole = _flow_of(cell.source) or found
    return (unseen_effects and whole.acts) or needed_by(found, [_flow_of(c.source) for c in later if _is_code(c)])
