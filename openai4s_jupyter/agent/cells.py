"""Runs cells for a turn: approval, the kernel, the record, and what the model is told."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from pydantic import JsonValue

from ..artifacts.recorder import Watch
from ..context.excerpt import excerpt
from ..context.observation import Seen, observe
from ..engine.cells import Cell, CellStatus, Output, StreamOutput
from ..engine.changes import CellDeleted, CellEnded, CellInserted, CellMarked, CellStarted
from ..engine.errors import UserError
from ..engine.events import Noted
from ..engine.live import OutputsStreamed, Waiting
from ..engine.ports import Outcome
from ..engine.routing import RunCell
from ..engine.source import R_MAGIC, installing_here, is_r_cell, title
from ..engine.stop import Stop, StoppedError
from ..engine.submission import literal_submission
from ..inkernel import protocol
from ..kernel.client import Kernel
from ..kernel.setup_cell import setup_source
from ..kernel.values import Execution, HostCall, HostHandler, Namespace, RunWatcher
from ..ledger.database import LedgerError
from ..ledger.identity import STAMP
from ..notebook.attempts import is_setup, passed_over, setup_metadata, setup_needed_by
from ..notebook.dataflow import flow
from ..notebook.markdown import inert
from ..tools.cells import new_cell_id
from ..tools.permission import Gate, refuse_placeholders
from ..tools.rules import RUNNING
from ..tools.screen import screen
from ..tools.tool import Done, Need
from .frame import Frame

_QUEUED = "Waiting for the kernel, which is busy with another cell."
_DIED = (
    "The kernel died or was restarted during this cell. All its variables are gone. Unless you restarted it, "
    "it most likely ran out of memory: shut down other kernels, or ask for the data to be read in parts."
)
_HEADING = re.compile(r"^#{1,4} +\S.{0,100}$", re.MULTILINE)
_LOADS_RPY2 = re.compile(r"^%(?:re)?load_ext +rpy2\.ipython", re.MULTILINE)
_ENDINGS: dict[CellStatus, str] = {
    "ok": "ran",
    "error": "raised an error",
    "interrupted": "was interrupted by the user",
    "died": "killed the kernel or lost it. All variables are gone, and the cell was not retried. "
    "The usual cause is too little memory",
    "not_run": "did not run: it was cancelled, or one of the user's cells failed ahead of it",
}


@dataclass
class CellRunner:
    frame: Frame
    gate: Gate
    stop: Stop
    language: str
    host: Callable[[int], HostHandler]
    """Given the step."""
    view: Callable[[], tuple[int, bool]]
    """The characters that an observation may take, and whether the model has vision."""
    known_cells: list[Cell] = field(default_factory=list)
    """The notebook as the turn found it, and any set-up cell since."""
    added: int = 0
    has_irkernel: bool = False

    @property
    def runs_r(self) -> bool:
        """In `%%R` cells, beside Python."""
        return self.language == "python" and (self.has_irkernel or self._uses_rpy2)

    @property
    def _uses_rpy2(self) -> bool:
        return any(_LOADS_RPY2.search(cell.source) for cell in self.known_cells)

    async def probe(self, names: Sequence[str] = ()) -> Namespace | None:
        return await self.frame.link.probe(names, rows=self.frame.services.send_data)

    async def need(self, sources: Sequence[str], title: str, *, editable: bool = False) -> Need:
        frame, reasons, rebinds = self.frame, dict[str, None](), set[str]()
        if self.gate.posture() != "all":
            for source in (source for source in sources if source != setup_source(R_MAGIC)):
                reasons |= dict.fromkeys(screen(source, self.language, frame.workspace, frame.created))
        if self.gate.may_ask(reasons=bool(reasons)):
            bound = set().union(*(found.binds for source in sources if (found := flow(source))))
            if bound and (namespace := await self.probe()):
                rebinds = bound & namespace.names - (frame.own_names - self.user_names())
        return Need(
            title,
            source="\n\n# ── next cell ──\n".join(sources),
            language="r" if all(map(is_r_cell, sources)) else self.language,
            editable=editable,
            rebinds=tuple(sorted(rebinds)),
            reasons=tuple(reasons),
        )

    def user_names(self) -> set[str]:
        flows = (
            flow(cell.source) for cell in self.known_cells if cell.cell_type == "code" and STAMP not in cell.metadata
        )
        return set().union(*(found.binds for found in flows if found))

    async def run_new(self, step: int, cell: RunCell) -> Outcome:
        if cell.language == "r" and self.runs_r:
            source = cell.source if is_r_cell(cell.source) else f"{R_MAGIC}\n{cell.source}"
            cell = replace(cell, source=source)
        elif cell.language != self.language:
            return self._refused(step, f"Not run: this notebook's kernel runs {self.language} only.")
        if cell.language == "python":
            cell = replace(cell, source=installing_here(cell.source))
        if cell.language == "python" and (submission := literal_submission(cell.source)) is not None:
            self.frame.emit(
                CellStarted(
                    step=step,
                    cell_id="",
                    source=cell.source,
                    title="",
                    generation=0,
                    origin=self.frame.origin,
                    protocol=True,
                )
            )
            self.frame.emit(CellEnded(step=step, cell_id="", status="ok", origin=self.frame.origin))
            return Outcome(submission=submission)
        try:
            refuse_placeholders(self.frame.services.redactor.text(cell.source))
            need = await self.need([cell.source], "Run this cell?", editable=True)
            approval = await self.gate.admit(step, RUNNING, need)
            kernel, news = await self._kernel()
        except StoppedError:
            return Outcome("Not run: the user pressed Stop.")
        except LedgerError:
            raise
        except UserError as error:
            return self._refused(step, str(error))
        new = Cell(id=new_cell_id(), cell_type="code", source=approval.source, metadata=self.frame.mark(step))
        self._insert(step, new, cell.lead)
        execution = await self._execute(step, kernel, new)
        self._tend(new, execution.status)
        done = await self._describe(new.id, execution, self.view()[0])
        text = "\n".join(filter(None, (approval.remark, news, done.text)))
        raised = {"ok": False, "error": True}.get(execution.status)
        return Outcome(text, done.images, raised, execution.submission if done.ok else None)

    async def rerun(self, step: int, cell: Cell, cap: int) -> Done:
        refuse_placeholders(cell.source)
        kernel, news = await self._kernel()
        execution = await self._execute(step, kernel, cell)
        if execution.status == "ok" and cell.failed and STAMP in cell.metadata:
            self.frame.emit(CellMarked(cell_id=cell.id, failed=False, folded=False))
            self.frame.failed_cells = [other for other in self.frame.failed_cells if other != cell.id]
        done = await self._describe(cell.id, execution, cap)
        return Done(f"{news}\n{done.text}".strip(), done.ok, done.images)

    def _refused(self, step: int, why: str) -> Outcome:
        self.frame.emit(CellEnded(step=step, cell_id="", status="not_run", origin=self.frame.origin, error=why))
        return Outcome(why)

    async def _kernel(self) -> tuple[Kernel, str]:
        """The kernel, and what the model should know about it."""
        frame = self.frame
        if self.stop.requested:
            raise StoppedError
        watcher = _Watcher(frame, "")
        try:
            kernel = await frame.link.ready(self.stop, watcher.queued)
        finally:
            watcher.began()
        return kernel, frame.state_lost(frame.link.generation)

    def _insert(self, step: int, cell: Cell, lead: str) -> None:
        frame, cells = self.frame, [cell]
        name = setup_needed_by(cell.source) if self.language == "python" else None
        if name == R_MAGIC and self._uses_rpy2:
            name = None
        if name and not any(is_setup(known, name) for known in self.known_cells):
            metadata = setup_metadata(frame.mark(step), name)
            cells.insert(0, Cell(id=new_cell_id(), cell_type="code", source=setup_source(name), metadata=metadata))
            self.known_cells.append(cells[0])
        if "```" not in lead and "~~~" not in lead and (heading := _HEADING.search(lead)):
            cells.insert(
                0, Cell(id=new_cell_id(), cell_type="markdown", source=inert(heading[0]), metadata=cell.metadata)
            )
        for each in cells:
            frame.emit(CellInserted(cell=each))
            frame.briefing.knows(each.id, each.source)
        self.added += 1
        if self.gate.ask and (found := flow(cell.source)):
            frame.own_names |= found.binds

    async def _execute(self, step: int, kernel: Kernel, cell: Cell) -> Execution:
        frame, watcher = self.frame, _Watcher(self.frame, cell.id)
        generation = frame.link.generation
        started = CellStarted(
            step=step,
            cell_id=cell.id,
            source=cell.source,
            title=title(cell.source),
            generation=generation,
            origin=frame.origin,
        )
        frame.emit(started)
        await frame.journal.commit()
        files = frame.watch = await frame.link.files.watch(frame.chat, started, frame.emit)
        try:
            execution = await kernel.run(
                cell.source,
                stop=self.stop,
                watcher=watcher,
                host=_keeping(files, self.host(step)),
                cell_id=cell.id,
                folder=files.folder,
            )
        finally:
            frame.watch = None
            await files.end()
        watcher.began()
        frame.emit(
            CellEnded(
                step=step,
                cell_id=cell.id,
                status=execution.status,
                origin=frame.origin,
                seconds=execution.seconds,
                execution_count=execution.execution_count,
                outputs=execution.outputs,
                error=execution.error,
                whole_output=execution.whole_output,
                still_running=execution.still_running,
            )
        )
        if touched := await files.touched(execution.reads, execution.pid):
            frame.emit(touched)
        for update in frame.displays.updates(cell.id, execution):
            frame.emit(update)
        if execution.status == "interrupted":
            # The notebook's own interrupt button stops the turn too.
            self.stop.request()
        elif execution.status == "died":
            frame.emit(Noted(text=_DIED))
        return execution

    def _tend(self, cell: Cell, status: CellStatus) -> None:
        frame = self.frame
        if status == "ok":
            for cell_id in frame.failed_cells:
                frame.emit(CellMarked(cell_id=cell_id, failed=True, folded=True))
            frame.failed_cells = []
        elif status == "error":
            frame.emit(CellMarked(cell_id=cell.id, failed=True, folded=False))
            frame.failed_cells.append(cell.id)
        elif edit := passed_over(cell.id, cell.source, status):
            frame.emit(edit)
            frame.briefing.knows(cell.id, edit.source)
        else:
            frame.emit(CellDeleted(cell=cell, after=""))

    async def _describe(self, cell_id: str, execution: Execution, cap: int) -> Done:
        vision = self.view()[1]

        def look() -> Seen:
            seen = observe(execution.outputs, vision=vision)
            return replace(seen, text=self.frame.services.redactor.text(seen.text))

        # Printed text is cut short, but displays may have many megabytes.
        is_small = all(isinstance(output, StreamOutput) for output in execution.outputs)
        seen = look() if is_small else await asyncio.to_thread(look)
        output = await excerpt(seen.text, cap, self.frame.journal.blobs, execution.whole_output)
        ending = "ignored the interrupt, and still runs" if execution.still_running else _ENDINGS[execution.status]
        text = f"Cell {cell_id} {ending}. " + (f"Output:\n{output}" if output else "It showed nothing.")
        return Done(text, execution.status == "ok", seen.images)


def _keeping(files: Watch, host: HostHandler) -> HostHandler:
    async def answer(call: HostCall) -> JsonValue:
        match call:
            case HostCall(method=protocol.BEFORE_WRITING, arguments={"files": list(names)}):
                await files.before_writing(map(str, names), str(call.arguments.get("token", "")))
                return None
        return await host(call)

    return answer


class _Watcher(RunWatcher):
    def __init__(self, frame: Frame, cell_id: str) -> None:
        self._frame = frame
        self._cell_id = cell_id
        self._waiting = False

    def queued(self) -> None:
        self._waiting = True
        self._frame.live(Waiting(text=_QUEUED))

    def began(self) -> None:
        if self._waiting:
            self._waiting = False
            self._frame.live(Waiting(text=""))

    def outputs(self, keep: int, outputs: tuple[Output, ...]) -> None:
        self._frame.live(OutputsStreamed(cell_id=self._cell_id, keep=keep, outputs=outputs))
