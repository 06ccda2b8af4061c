"""The one composition of the engine: a frame, an order and a way to ask become a turn."""

import json
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import JsonValue

from ..context import prompt
from ..context.briefing import State, describe_variables
from ..context.coaching import Coach
from ..context.excerpt import section_cap
from ..context.mentions import names_cells
from ..context.preview import named_files
from ..engine.allowance import allows
from ..engine.cells import Cell
from ..engine.changes import CellInserted
from ..engine.claims import figures_in, statements
from ..engine.completion import Completion, Figure
from ..engine.errors import ModelError, UserError, explain
from ..engine.events import Briefed, Event, Noted, Observed, PrefixFrozen, Replied, TurnEnded
from ..engine.loop import run_steps
from ..engine.model import Request
from ..engine.ports import Outcome, Ports
from ..engine.routing import Batch, RunCell
from ..engine.stop import Stop, StoppedError
from ..engine.submission import MalformedError, check_output, finalizer_spec, with_output
from ..engine.values import Message, ModelTraits, Reply, ToolCall
from ..kernel.values import HostCall, HostHandler
from ..notebook.markdown import inert
from ..tools.catalogue import installed_tools
from ..tools.cells import new_cell_id
from ..tools.dispatcher import Dispatcher
from ..tools.permission import Gate
from ..tools.tool import Scene, Tool, ToolError
from .artifact_tools import artifact_tools
from .cells import CellRunner
from .ear import Ear
from .evidence import Evidence
from .frame import Frame
from .job_news import JobNews
from .job_tool import job_tools
from .llm_tool import AskModel
from .order import Order
from .outfit import Outfit
from .requests import Requests
from .window import Window

log = logging.getLogger(__name__)

_HOST_RESULT_CHARACTERS = 10_000_000
# A Worker wrote its cells itself, and may have written thousands.
_OUTLINED_OWN_CELLS = 30
_ANSWERED = ("completed", "partial")


class Turn:
    def __init__(self, frame: Frame, order: Order, gate: Gate, stop: Stop, extra: Sequence[Tool[Any]] = ()) -> None:
        """The `extra` tools are added as they are; of the others it has those that the frame is allowed."""
        self._frame = frame
        self._order = order
        self._gate = gate = replace(gate, is_isolated=frame.link.source.isolation() is not None)
        self._stop = stop
        self._requests = Requests(frame, order.profile, order.user)
        self._jobs = JobNews(frame, order.job_scope)
        self._evidence = Evidence(frame, self._jobs, code_mode=order.mode_is_chosen and order.mode != "analysis_run")
        self._cells = CellRunner(frame, gate, stop, "", self._host, lambda: (self._cap, self._traits.vision))
        self.outfit = Outfit(frame, stop, order.skills, may_search=order.may_search)
        usual = (*installed_tools(), AskModel(self._requests), *artifact_tools(frame), *self.outfit.tools())
        usual += tuple(job_tools(self._jobs, gate, stop))
        tools = {tool.name: tool for tool in usual if allows(frame.allowance.tools, tool.name)}
        tools |= {tool.name: tool for tool in (*extra, *order.tools)}
        self.outfit.tool_names = {*tools, *(tool.name for tool in usual)}
        self._dispatcher = Dispatcher(tools, gate, self._scene, frame.emit, stop)
        self._ear = Ear(frame, gate, lambda: self._traits)
        self._window = Window(frame, self._requests, self._prefix, self._restate, self._ear.read_steering, order.text)
        self._last: Replied | None = None
        self._coach: Coach | None = None

    async def run(self) -> TurnEnded:
        """Every turn ends with a stop reason; no exception takes its place."""
        self._frame.observer = self._observe
        try:
            await self._stop.race(self._brief())
            ports = Ports(
                context=self._window,
                ask=self._ask,
                executor=self,
                refusals=self._refusals,
                emit=self._frame.emit,
                stop=self._stop,
                steered=lambda: bool(self._frame.history.unread),
                stalled=self._frame.progress.stalled,
            )
            had_tools = self._traits.tools
            ending = await run_steps(ports, max_steps=self._order.max_steps, reminder=self._reminder())
            if ending.stop_reason == "model_error" and had_tools and not self._traits.tools and self._last is None:
                self._frame.emit(Noted(text=f"{self._traits.label} takes no tools, so it works with code cells only."))
                if opening := self._start_coaching():
                    self._frame.emit(Observed(step=0, text=opening))
                ending = await run_steps(ports, max_steps=self._order.max_steps, reminder=self._reminder())
            return await self._conclude(ending)
        except StoppedError:
            return TurnEnded(stop_reason="cancelled")
        except UserError as error:
            failed_to_ask = isinstance(error, ModelError) or self._requests.traits is None
            return TurnEnded(stop_reason="model_error" if failed_to_ask else "interrupted", message=str(error))
        except OSError as error:
            log.exception("A turn failed")
            return TurnEnded(stop_reason="interrupted", message=explain(error))
        except Exception as error:
            log.exception("A turn failed")
            message = f"The agent failed ({type(error).__name__}: {error}). What it did so far is recorded."
            return TurnEnded(stop_reason="interrupted", message=message)
        finally:
            self._frame.observer = None

    async def compact(self) -> bool:
        await self._prepare()
        return await self._window.compact(0)

    @property
    def may_run(self) -> bool:
        # With nobody there, a cell that only submits is how a model without tools can end a read-only turn.
        return self._gate.posture() != "read-only" or not self._order.attended

    @property
    def language(self) -> str:
        return self._cells.language

    async def run_cell(self, step: int, cell: RunCell) -> Outcome:
        outcome = await self._cells.run_new(step, cell)
        if self._coach is None or outcome.raised is None:
            return outcome
        if outcome.raised:
            namespace = await self._cells.probe()
            # Told of another table, a small model overwrites it.
            used = set(re.findall(r"\w+", cell.source))
            variables = namespace.variables if namespace else ()
            tables = [variable for variable in variables if "DataFrame" in variable.type and variable.name in used]
            advice = self._coach.after_error(cell.source, outcome.observation, describe_variables(tables[-2:]))
        else:
            advice = self._coach.after_success(cell.source)
        return replace(outcome, advice=f"\n{advice}")

    async def run_batch(self, step: int, batch: Batch) -> Outcome:
        await self._dispatcher.run_batch(step, batch)
        return Outcome(completion=self._order.ending())

    @property
    def _traits(self) -> ModelTraits:
        assert self._requests.traits
        return self._requests.traits

    @property
    def _cap(self) -> int:
        return section_cap(self._traits.window)

    def _observe(self, event: Event) -> None:
        self._evidence.observe(event)
        if isinstance(event, Replied):
            self._last = event

    async def _refusals(self, completion: Completion, source: str | None) -> Sequence[str]:
        if self._order.output_schema is not None and completion.task_status in _ANSWERED:
            try:
                check_output(with_output(completion).output, self._order.output_schema)
            except MalformedError as error:
                return [f"{error}. Pass a value that fits to host.submit_output, or give it as JSON in summary."]
        return await self._evidence.refusals(completion, source)

    async def _prepare(self) -> None:
        await self._requests.model()
        await self.outfit.read()
        if self._frame.root is self._frame:
            await self._frame.services.quota.refresh(self._order.user)
        self._cells.language = await self._frame.link.source.language()
        self.outfit.kernels = await self._frame.link.source.languages()
        self._cells.has_irkernel = "r" in self.outfit.kernels.values()

    async def _brief(self) -> None:
        await self._prepare()
        order, frame = self._order, self._frame
        state = await self._state(self._cap, None if names_cells(order.text) else order.selected_cell)
        mentioned, images = await self._ear.hear(order.text, order.id)
        generation, kernel = frame.link.generation, frame.link.kernel
        lost = frame.state_lost(generation) if generation or kernel is None else ""
        standing = await self._standing(frame.history.messages)
        mode = prompt.mode_text(order.mode, chosen=order.mode_is_chosen)
        jobs, ended = await self._jobs.tell(self._cap)
        parts = [lost, standing, state, jobs, mentioned, mode, order.text, self._start_coaching()]
        frame.emit(Briefed(text="\n\n".join(filter(None, parts)), images=images, jobs=ended))

    def _start_coaching(self) -> str:
        """For a model without tools. Returns what it is told first."""
        order, frame = self._order, self._frame
        if self._traits.tools or self._cells.language != "python" or order.reminder:
            return ""
        tables = (path for path in named_files(order.text, frame.workspace) if path.suffix.lower() == ".csv")
        table = next((path.relative_to(frame.workspace).as_posix() for path in tables), None)
        self._coach = Coach(order.text, frame.briefing.host_name, table, self._cells.user_names())
        return "" if self._gate.posture() == "read-only" else self._coach.opening

    async def _state(self, cap: int, selected: str | None = None) -> str:
        frame = self._frame
        await frame.journal.commit()
        cells = await frame.document.read([selected] if selected else (), text=True)
        self._cells.known_cells = list(cells)
        state = State(
            workspace=frame.workspace,
            cells=cells,
            namespace=await self._cells.probe(),
            kernel_is_running=frame.link.kernel is not None,
            posture=self._gate.posture(),
            send_data=frame.services.send_data,
            selected_cell=selected,
            outlined=0 if frame.root is frame else _OUTLINED_OWN_CELLS,
            is_forbidden=self._gate.forbids_reading(),
        )
        return await frame.briefing.tell(state, self._order.text, cap)

    async def _restate(self) -> str:
        return "\n\n".join(filter(None, (await self._standing(()), await self._state(self._cap // 3))))

    async def _standing(self, history: Sequence[Message]) -> str:
        offered = [spec.name for spec in self._dispatcher.specs()] if self._traits.tools else []
        return await self.outfit.tell(self._order.text, self._traits, offered, history)

    def _prefix(self, traits: ModelTraits) -> PrefixFrozen:
        tools = (*self._dispatcher.specs(), *[finalizer_spec()] * self._order.finalizes) if traits.tools else ()
        system = prompt.system_prompt(self._cells.language, tools=traits.tools, runs_r=self._cells.runs_r)
        if self._order.instructions:
            system += f"\n\n{self._order.instructions}"
        if self._frame.link.source.on_gateway:
            system += f"\n{prompt.text('gateway')}"
        return PrefixFrozen(system=system, tools=tools)

    def _reminder(self) -> Callable[[], str] | None:
        if self._order.attended:
            return None
        if self._order.reminder:
            return lambda: self._order.reminder
        # A model with neither tools nor Python has only prose to end with.
        return self._coach.reminder if self._coach else partial(prompt.text, "reminder") if self._traits.tools else None

    async def _ask(self, step: int, request: Request) -> Reply:
        reply = await self._requests.ask(step, request)
        self._window.answered()
        return reply

    def _scene(self, step: int, calls: int, cap: int | None = None) -> Scene:
        frame = self._frame
        share = frame.gauge.characters(self._traits.window * 0.3) // max(1, calls)
        cap = cap or max(300, min(2 * self._cap, share))
        return scene_of(frame, self._gate, self._cells, step, cap, vision=self._traits.vision)

    def _host(self, step: int) -> HostHandler:
        async def answer(call: HostCall) -> JsonValue:
            tool_call = ToolCall(id=call.id, name=call.method, arguments=json.dumps(call.arguments, ensure_ascii=False))
            done = await self._dispatcher.dispatch(tool_call, self._scene(step, 1, _HOST_RESULT_CHARACTERS), "host")
            if not done.ok:
                raise ToolError(done.text)
            return done.text if done.value is None else done.value

        return answer

    async def _conclude(self, ending: TurnEnded) -> TurnEnded:
        completion, last = ending.completion, self._last
        if last is None or ending.stop_reason not in ("completed", "awaiting_user"):
            return ending
        shown = await self._evidence.figures(statements(completion) if completion else [last.prose], self._order.text)
        figures = await self._evidence.with_submitted(shown, completion.output if completion else None)
        # A bare submitted value needs no conclusion, unless the notebook shows it nowhere.
        if completion and self._cells.added and (completion.output is None or completion.findings or figures != shown):
            cell = Cell(
                id=new_cell_id(),
                cell_type="markdown",
                source=inert(_conclusion(completion, figures)),
                metadata=self._frame.mark(last.step),
            )
            self._frame.emit(CellInserted(cell=cell))
            self._frame.briefing.knows(cell.id, cell.source)
        if completion and self._order.output_schema is not None and completion.task_status in _ANSWERED:
            completion = with_output(completion)
        return ending.model_copy(update={"figures": figures, "completion": completion})


def scene_of(frame: Frame, gate: Gate, cells: CellRunner, step: int, cap: int, *, vision: bool) -> Scene:
    return Scene(
        step=step,
        cap=cap,
        workspace=frame.workspace,
        document=frame.document,
        cells=cells,
        blobs=frame.journal.blobs,
        redactor=frame.services.redactor,
        sources=frame.briefing.sources,
        mark=frame.mark(step),
        emit=frame.emit,
        commit=frame.journal.commit,
        forbids_reading=gate.forbids_reading,
        created=frame.created,
        change_file=partial(frame.change_file, step),
        send_data=frame.services.send_data,
        vision=vision,
        surroundings=frame.notebook_folder if frame.link.files.scratch else None,
    )


def _conclusion(completion: Completion, figures: Sequence[Figure]) -> str:
    lists = (
        "\n".join(f"- {item}" for item in completion.findings),
        *(f"*Limitation:* {x}" for x in completion.limitations),
    )
    text = "\n\n".join(filter(None, ("### Conclusion", completion.summary, *lists)))
    # The notebook is read without the panel and its marks.
    unbacked = {figure.text for figure in figures if figure.cell_id is None}
    marked = ", ".join(number.text for number in figures_in([text]) if number.text in unbacked)
    return f"{text}\n\n*Found in no output:* {marked}" if marked else text
