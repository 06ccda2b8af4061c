"""Turns the last trial into the report. This is the only place that says "verified"."""

from collections.abc import Iterator, Sequence

from ..engine.cells import DisplayOutput, ResultOutput
from ..engine.source import title
from ..tools.screen import NETWORK
from .outputs import WIDGET
from .plans import digest_of, has_run, named
from .search import Search, Trial
from .values import CellReport, OutsideCell, ShareReport


def report_of(trial: Trial, search: Search, waiting: Sequence[OutsideCell], notes: Sequence[str]) -> ShareReport:
    plan, run, verdict = trial.plan, trial.replay, trial.verdict
    unrun = (CellReport(id=cell.id, title=title(cell.source), status="not_run") for cell in plan.code_cells)
    waiting = list({cell.digest: cell for cell in waiting}.values())
    problems = [
        *(f"“{cell.title}” {' and '.join(cell.reasons)}, and runs only once you confirm it." for cell in waiting),
        *trial.problems,
        *(verdict.problems if verdict else ()),
        *_mismatches(trial, search),
    ]
    for cell in plan.code_cells:
        if run and cell.id in run.cells and (hosts := run.cells[cell.id].heard.get("refused")):
            waiting.append(plan.outside_cell(cell, tuple(f"connects to {host}" for host in sorted(hosts))))
    judged = verdict is not None and verdict.matches and not verdict.unseen
    return ShareReport(
        verified=judged and not problems,
        cells=verdict.cells if verdict else tuple(unrun),
        problems=tuple(dict.fromkeys(problems)),
        changes=plan.changes,
        notes=(*notes, *_notes(trial, search)),
        environment=trial.environment,
        runs=search.runs,
        regenerated=tuple(sorted(name for name in run.wrote if (run.folder / name).exists())) if run else (),
        unconfirmed=tuple(waiting),
    )


def _mismatches(trial: Trial, search: Search) -> Iterator[str]:
    workspace, run = search.workspace, trial.replay
    if not trial.matches:
        yield from filter(None, map(workspace.obstacle, sorted(trial.needs.files)))
    for name in sorted(workspace.named_in(run.failure) & search.outputs(trial.needs)) if run else ():
        yield (
            f"{name} is read before the notebook writes it, and what it held at first is not known. "
            "Keep the input under one name and write to another."
        )
    for cell in trial.verdict.cells if trial.verdict else ():
        if cell.status == "failed":
            yield f"“{cell.title}” failed: {cell.diff.splitlines()[0][:200].rstrip('.')}. {cell.cause}".strip()
        elif cell.status == "different" and not (trial.verdict and _said(cell, trial.verdict.problems)):
            yield f"“{cell.title}” gave a different result. {cell.cause}"


def _said(cell: CellReport, problems: Sequence[str]) -> bool:
    return f"“{cell.title}” {cell.cause.removeprefix('It ')}" in problems


def _notes(trial: Trial, search: Search) -> Iterator[str]:
    plan = trial.plan
    for name in search.workspace.changed(trial.files) if trial.needs.as_first_read else ():
        yield f"{name} goes out as it was when a cell first read it, which is not how it is now."
    if trial.matches and (blank := sum(not has_run(cell) for cell in plan.code_cells)):
        yield f"{blank} of the cells had no saved outputs. What they show is from one replay, checked by a second."
    if any(code.is_r for code in plan.code):
        yield "binder/install.R was not tried. It has the R packages that the code names, and others may be needed."
    for cell, reach, code in zip(plan.code_cells, plan.reaches, plan.code, strict=True):
        if reach.services or (digest_of(cell) in search.options.confirmed and not reach.paths):
            what = " and ".join(reach.services or (NETWORK,))
            yield f"{named(cell)} {what}, so it depends on more than the bundle."
        if any(not command.startswith("%") or command.startswith(("%%bash", "%%sh")) for command in code.commands):
            yield f"{named(cell)} runs programs of this machine, and Binder has only the common ones."
        if any(isinstance(output, DisplayOutput | ResultOutput) and WIDGET in output.data for output in cell.outputs):
            yield f"{named(cell)} shows a widget, whose contents were not compared."
