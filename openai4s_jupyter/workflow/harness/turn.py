"""A turn on an outside harness. It takes the same order, gate and Stop as the engine's, and ends as that does."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any, NoReturn

from acp import schema

from ...agent.cells import CellRunner
from ...agent.frame import Frame
from ...agent.job_news import JobNews
from ...agent.job_tool import job_tools
from ...agent.order import Order
from ...agent.outfit import Outfit
from ...agent.turn import scene_of
from ...artifacts.recorder import Watch
from ...context.excerpt import clip, section_cap
from ...engine.changes import CellStarted
from ...engine.completion import Completion
from ...engine.errors import QuotaError, UserError
from ...engine.events import Briefed, Noted, Observed, TurnEnded
from ...engine.live import Waiting
from ...engine.runs import SessionOpened
from ...engine.stop import Stop, StoppedError
from ...engine.values import ToolCall
from ...tools.dispatcher import Dispatcher
from ...tools.permission import DeniedError, Gate
from ...tools.tool import Done, Need, Scene, ToolError
from ..format import MAIN
from ..messages import texts
from ..routing import Capability
from ..state import RunState
from .calls import Calls
from .catalogue import TRAITS, check_allowed, inherited, named
from .needs import HARNESS, needs
from .session import FAILURES, Session, running, wants_sign_in
from .toolserver import SERVER, serving
from .transcript import Call, Transcript

_START_SECONDS = 120
_LAST_WORDS_SECONDS = 30
_CANCEL_SECONDS = 1
_CAP = section_cap(TRAITS.window)
_OVER = "Not allowed: this turn has ended."
_UNFINISHED = {
    "max_tokens": "reached its output limit",
    "max_turn_requests": "reached its limit of requests",
    "refusal": "refused to go on",
    "cancelled": "gave up its turn",
    "end_turn": "ended its turn without a word",
}


def _no_host(step: int) -> NoReturn:
    raise ToolError("An outside harness runs no cells.")


class HarnessTurn:
    """It is also the protocol's client. The process lasts as long as the turn."""

    def __init__(self, run: RunState, can: Capability, frame: Frame, order: Order, gate: Gate, stop: Stop) -> None:
        self._run, self._can, self._frame, self._order, self._gate, self._stop = run, can, frame, order, gate, stop
        self._settings = run.workflow.settings(can.agent)
        self._outfit = Outfit(frame, stop, order.skills, may_search=order.may_search)
        self._cells = CellRunner(frame, gate, stop, "", _no_host, lambda: (_CAP, False))
        self._jobs = JobNews(frame, order.job_scope)
        tools = {tool.name: tool for tool in (*self._outfit.tools(), *job_tools(self._jobs, gate, stop), *order.tools)}
        self._transcript = Transcript(frame, self._settings.outside_label, order.user, tools)
        self._dispatcher = Dispatcher(tools, gate, self._scene, self._transcript.emit, stop)
        self._watch: Watch | None = None
        self._listening: Session | None = None
        """While a prompt is under way."""
        self._failed = False
        self._decided, self._overstepped = asyncio.Event(), asyncio.Event()
        self._refusals: list[str] = []
        self._remarks: list[str] = []
        self._calls = Calls(self._dispatch, stop)

    async def run(self) -> TurnEnded:
        """`interrupted` means that it could not start, and that trying again will not help."""
        frame = self._frame
        try:
            async with AsyncExitStack() as exits:
                frame.services.quota.check(self._order.user)
                session, text = await self._start(exits)
                try:
                    return await self._converse(session, text)
                except FAILURES as error:
                    if wants_sign_in(error):
                        raise UserError(session.explain(error)) from None
                    return self._decision() or TurnEnded(stop_reason="model_error", message=session.explain(error))
        except StoppedError:
            return TurnEnded(stop_reason="cancelled")
        except QuotaError as error:
            return TurnEnded(stop_reason="quota", message=str(error))
        except UserError as error:
            return TurnEnded(stop_reason="interrupted", message=str(error))
        finally:
            if self._watch and (touched := await self._watch.touched()):
                frame.emit(touched)

    async def _start(self, exits: AsyncExitStack) -> tuple[Session, str]:
        frame, settings, services = self._frame, self._settings, self._frame.services
        check_allowed(self._run.workflow, services.settings, isolated=self._run.terms.isolate)
        harness = await asyncio.to_thread(named, settings.outside)
        if self._can.agent != MAIN and not settings.session_persistence:
            harness = harness.forgetful()
        program = await asyncio.to_thread(harness.program, frame.workspace.resolve())
        if not harness.asks:
            await self._admit_whole(harness.title)
        services.learn_secrets()
        services.redactor.add(program.secrets())
        env = inherited({*services.redactor.secrets, *services.profiles.secrets().values()}) | program.env
        if temporary := getattr(frame.link.source, "temporary", None):
            env["TMPDIR"] = temporary
        await self._outfit.read()
        frame.live(Waiting(text=f"Starting {harness.title}."))
        exits.callback(frame.live, Waiting(text=""))
        server = await exits.enter_async_context(serving(self._dispatcher.specs(), self._call_tool))
        exits.push_async_callback(self._calls.close)
        blank = CellStarted(step=0, cell_id="", source="", title="", generation=0, origin=frame.origin)
        self._watch = await frame.link.files.watch(frame.chat, blank, frame.emit)
        command = (program.command, *program.args)
        session = await exits.enter_async_context(running(harness, command, env, self, self._transcript.total))
        try:
            text = await self._stop.race(asyncio.wait_for(self._open(session, server), _START_SECONDS))
        except (*FAILURES, TimeoutError) as error:
            raise UserError(session.explain(error)) from None
        frame.live(Waiting(text=""))
        return session, text

    async def _admit_whole(self, title: str) -> None:
        need = Need(f"Let {title} take this turn?", reasons=("runs commands and changes files without asking",))
        try:
            self._gate.check_may_run_code()
            self._remarks += filter(None, [(await self._gate.admit(0, HARNESS, need)).remark])
        except DeniedError as error:
            raise UserError(f"{title} was not started for {self._can.agent}. {error}") from None

    async def _open(self, session: Session, server: schema.HttpMcpServer) -> str:
        """Return the turn's message. A harness may have died before it read the last, so a retry tells all again."""
        frame, settings, agent = self._frame, self._settings, self._can.agent
        has_tools = await session.greet()
        if not has_tools and self._can.needs_tools:
            raise UserError(
                f"{session.harness.title} takes no MCP server over HTTP, so {agent} could take no decision."
            )
        known = self._run.sessions.get(agent)
        earlier = known.session if known and known.harness == settings.outside else None
        await session.open(earlier, frame.workspace.resolve(), [server] * has_tools)
        for category, value in (("model", settings.model), ("thought_level", settings.gateway_reasoning_option)):
            if value:
                await session.choose(category, value)
        text = await self._message(has_tools=has_tools, restored=session.id == earlier)
        frame.emit(SessionOpened(agent=agent, harness=settings.outside, session=session.id))
        if self._run.is_retry:
            frame.history.jobs_told.clear()
        jobs, ended = await self._jobs.tell(_CAP)
        text = "\n\n".join(filter(None, (jobs, text)))
        frame.emit(Briefed(text=text, jobs=ended))
        return text

    async def _message(self, *, has_tools: bool, restored: bool) -> str:
        frame, order, notes = self._frame, self._order, texts()["harness"]
        redact, history = frame.services.redactor.text, frame.history.messages
        kept, parts = history if restored and not self._run.is_retry else [], list[str]()
        if not any(redact(order.instructions) in message.text for message in kept):
            parts += (order.instructions, notes["tools" if has_tools else "no_tools"].format(server=SERVER))
        if history and not restored:
            frame.emit(Noted(text="The harness does not have the earlier conversation, so it is told how that ended."))
            parts.append(notes["lost"].format(record=clip("\n\n".join(each.text for each in history[-20:]), _CAP)))
        offered = [spec.name for spec in self._dispatcher.specs()] if has_tools else []
        parts += (await self._outfit.tell(order.text, TRAITS, offered, kept), order.text, *self._remarks)
        self._remarks = []
        return redact("\n\n".join(filter(None, parts)))

    async def _converse(self, session: Session, text: str) -> TurnEnded:
        frame, transcript = self._frame, self._transcript
        while True:
            await frame.journal.commit()
            why = await self._prompt(session, text)
            results = await self._calls.late_results()
            if ending := self._decision():
                return ending
            if self._overstepped.is_set():
                return TurnEnded(stop_reason="max_steps", message=f"It took its {self._order.max_steps} steps.")
            title = session.harness.title
            if self._failed:
                return TurnEnded(stop_reason="model_error", message=f"{title} failed. {transcript.last_words}".strip())
            # The protocol carries neither the reason for a refusal nor a message during a prompt.
            unsaid = [*(self._refusals if why == "cancelled" else ()), *self._remarks, *results]
            self._refusals, self._remarks = [], []
            if unsaid:
                frame.emit(Observed(step=transcript.step, text="\n".join(dict.fromkeys(unsaid))))
            elif frame.history.unread:
                frame.read_steering("", ())
            elif why == "end_turn" and transcript.last_words:
                return TurnEnded(stop_reason="completed", completion=Completion(summary=transcript.last_words))
            else:
                return TurnEnded(stop_reason="model_error", message=f"{title} {_UNFINISHED[why]}.")
            text = frame.history.messages[-1].text

    async def _prompt(self, session: Session, text: str) -> str:
        async def last_words() -> None:
            await self._decided.wait()
            await asyncio.sleep(_LAST_WORDS_SECONDS)

        self._listening, self._transcript.last_words = session, ""
        answer = asyncio.create_task(session.prompt(text))
        waits = (answer, asyncio.create_task(self._overstepped.wait()), asyncio.create_task(last_words()))
        try:
            await self._stop.race(asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED))
            return answer.result() if answer.done() else "cancelled"
        finally:
            if cut_short := not answer.done():
                waits += (asyncio.create_task(session.cancel()),)  # type: ignore[assignment]
                await asyncio.wait((answer,), timeout=_CANCEL_SECONDS)
            for wait in waits:
                wait.cancel()
            await asyncio.gather(*waits, return_exceptions=True)
            self._listening = None
            self._transcript.close(cut_short=cut_short)

    def _decision(self) -> TurnEnded | None:
        completion = self._order.ending()
        return TurnEnded(stop_reason="completed", completion=completion) if completion else None

    @property
    def _is_open(self) -> bool:
        is_over = self._stop.requested or self._decided.is_set() or self._overstepped.is_set()
        return self._listening is not None and not is_over

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        """What comes outside a prompt is the replay of a conversation."""
        if self._listening:
            self._transcript.hear(update)
            self._failed |= self._listening.harness.has_failed(getattr(update, "field_meta", None))
            self._count(goes_on=isinstance(update, schema.ToolCallStart) and not self._is_ours(update))

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: Sequence[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Never for more than this once, so that every later request comes to the gate too."""
        allowed = await self._admit(self._transcript.call(tool_call))
        kind = "allow_once" if allowed else "reject_once"
        chosen = next((option for option in options if option.kind == kind), None)
        if chosen is None or self._stop.requested:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        outcome = schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
        return schema.RequestPermissionResponse(outcome=outcome)

    async def _admit(self, call: Call) -> bool:
        if self._is_open and call.is_one_of(self._dispatcher.tools):
            # It meets the gate in the dispatcher.
            return True
        if self._listening:
            self._transcript.begin(call)
            self._count(goes_on=True)
        frame, watch, step = self._frame, self._watch, self._transcript.step
        try:
            if not (self._is_open and watch):
                raise DeniedError(_OVER)
            # So that a file which it made earlier in this turn counts as its own.
            for file in call.paths:
                if touched := await watch.so_far(frame.link.files.name(file)):
                    frame.emit(touched)
            if call.command or call.told.kind == "execute":
                self._gate.check_may_run_code()
            wanted = list(needs(call, self._scene(step), web=frame.allowance.web))
            for tool, need in wanted:
                self._remarks += filter(None, [(await self._gate.admit(step, tool, need)).remark])
            await watch.before_writing(str(need.path) for _, need in wanted if need.path and need.changes)
            await frame.journal.commit()
        except StoppedError:
            return False
        except UserError as error:
            call.refusal = str(error)
            self._refusals.append(told := f"{call.title}: {error}")
            self._remarks += [told] * bool(isinstance(error, DeniedError) and error.note)
            return False
        return self._is_open

    async def _call_tool(self, call: ToolCall) -> Done:
        if self._is_open:
            self._transcript.next_step()
        self._count(goes_on=True)
        if not self._is_open:
            return Done(_OVER, ok=False)
        return await self._calls.make(call)

    async def _dispatch(self, call: ToolCall) -> Done:
        done = await self._dispatcher.dispatch(call, self._scene(self._transcript.step))
        if self._order.ending():
            self._decided.set()
        return replace(done, text=clip(self._frame.services.redactor.text(done.text), 2 * _CAP))

    def _count(self, *, goes_on: bool) -> None:
        """After its decision it may speak, and do nothing more."""
        if self._transcript.step > self._order.max_steps + 1 or (goes_on and self._decided.is_set()):
            self._overstepped.set()

    def _is_ours(self, report: schema.ToolCallStart) -> bool:
        return Call(schema.ToolCallUpdate.model_construct(**dict(report))).is_one_of(self._dispatcher.tools)

    def _scene(self, step: int, calls: int = 1) -> Scene:
        return scene_of(self._frame, self._gate, self._cells, step, 2 * _CAP, vision=False)
