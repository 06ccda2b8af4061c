"""What is done for a `%%agent` cell, in the server or apart from it: a turn, or else what an earlier one recorded."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..agent.chat import Chat
from ..agent.crew import Crew
from ..agent.errand import Mission
from ..agent.workbench import Workbench
from ..engine.allowance import narrowest
from ..engine.cells import Cell, DisplayOutput, StreamOutput
from ..engine.errors import ForbiddenError, UserError
from ..engine.events import ROOT_FRAME, Briefed, TurnEnded, TurnStarted
from ..engine.modes import detect_mode, parse_mode
from ..engine.source import prompt_of
from ..engine.stop import Stop
from ..engine.values import Posture
from ..kernel.messages import Fields
from ..kernel.prompt_cell import PromptCell
from ..ledger.journal import Journal
from ..notebook.markdown import inert
from ..notebook.prompts import (
    ANSWERED,
    Placement,
    Recording,
    answers,
    key_of,
    prompt_id,
    prompt_key,
    prompt_keys,
    recordings,
)
from .options import parse_options

_AGAIN = "`%%agent --again` asks the model anew."
_NOT_INSERTED = (
    "This front end takes no changes to the notebook. Your cells are shown in the prompt's output, "
    "and the user's cells cannot be edited or deleted."
)


@dataclass(frozen=True, kw_only=True)
class FrontEnd:
    user: str
    chat: str | None
    cell_id: str | None
    begun: Callable[[Chat], None]
    """Hears that a turn has begun."""
    posture: Posture | None = None
    """Becomes the chat's."""
    attended: bool = True
    inserts: bool = True
    """Whether cells enter the notebook. If not, the host shows them in the prompt's output."""
    twin: int = 0
    """How many cells with the same prompt come before this one, where `cell_id` does not tell."""
    always_asks: bool = False


@dataclass(frozen=True, kw_only=True)
class _CellOrder(Mission):
    chat: Chat
    posture: Posture | None
    """For this turn alone."""
    placement: Placement
    inserts: bool

    def start(self, posture: Posture) -> TurnStarted:
        return super().start(self.posture or posture)

    async def run(self, crew: Crew) -> TurnEnded:
        chat, usual = self.chat, self.chat.posture
        chat.set_posture(self.posture or usual, remember=False)
        chat.frame.placement = self.placement
        if not self.inserts:
            chat.frame.emit(Briefed(text=_NOT_INSERTED))
        try:
            return await crew.run()
        finally:
            chat.frame.placement = None
            if chat.posture == self.posture:
                chat.set_posture(usual, remember=False)


async def serve(bench: Workbench, cell: PromptCell, source: str, front: FrontEnd) -> bool:
    """Let the cell end, whatever happens. Return whether the front end was told of a turn."""
    serving = _Serving(bench, cell, front)
    error = "The agent failed. Its log has the details."
    try:
        await serving.serve(*prompt_of(source) or ("", ""))
        error = ""
    except UserError as refusal:
        error = bench.services.redactor.text(str(refusal))
    finally:
        await cell.leave(error, serving.replay)
    return serving.begun


async def _turns_of(journal: Journal, key: str) -> tuple[bool, Recording | None]:
    """Whether the prompt has had a turn, and its latest answer."""
    starts = await journal.records(types=("turn_started",), frames=(ROOT_FRAME,))
    starts = [start for start in starts if isinstance(start.event, TurnStarted) and key_of(start.event) == key]
    for start in reversed(starts):
        if found := recordings(await journal.records(chat=start.chat, turn=start.turn, frames=(ROOT_FRAME,))):
            return True, found[key]
    return bool(starts), None


class _Serving:
    def __init__(self, bench: Workbench, cell: PromptCell, front: FrontEnd) -> None:
        self._bench, self._cell, self._front = bench, cell, front
        self.begun = False
        self.replay: list[Fields] = []

    async def serve(self, line: str, text: str) -> None:
        bench, front = self._bench, self._front
        options = parse_options(line)
        await bench.refresh()
        cells = await bench.document.read()
        keys = prompt_keys(cells)
        # The cell may have been edited since it was run or saved.
        twins = (prompt_key(text, twin) for twin in range(len(keys)))
        key = next((key for key in twins if key == keys.get(front.cell_id or "")), prompt_key(text, front.twin))
        if options.again or front.always_asks or not await self._recall(key, cells):
            await self._ask(options, text, key)

    async def _recall(self, key: str, cells: Sequence[Cell]) -> bool:
        """Whether the prompt was answered."""
        has_had_turn, recording = await _turns_of(self._bench.journal, key)
        is_below = any(answers(cell, key) for cell in cells)
        if recording is None or not recording.trusted:
            # In a copy or a clone, the cells are all that there is.
            if is_below and (recording or not has_had_turn):
                self._say(f"The agent's cells below answer this prompt. {_AGAIN}")
                return True
            if recording:
                raise UserError(f"Another installation recorded this prompt's answer, so it was not run. {_AGAIN}")
            return False
        if recording.runs and recording.is_missing_from(cells):
            self._say(f"Answered before; running the cells that were recorded. {_AGAIN}")
            await self._nest()
            # They may use `host` or `%%R`, which come with our code.
            await self._bench.link.ready(Stop(), lambda: None)
            self.replay = [{"source": run.source, "fails": end.status != "ok"} for run, end in recording.runs]
            self.replay.append({"data": _markdown(recording.answer)})
        else:
            gone = " Its cells have been removed since." * bool(recording.runs and not is_below)
            self._say(f"Answered before.{gone} {_AGAIN}")
            self._show_answer(recording)
        return True

    async def _ask(self, options: Namespace, text: str, key: str) -> None:
        bench, front, services = self._bench, self._front, self._bench.services
        if not text:
            raise UserError("The prompt is empty. Write it on the lines below %%agent.")
        tools = False if options.no_tools else None
        profile = services.check_model(
            options.model, base_url=options.base_url, window=options.context_window, tools=tools, vision=options.vision
        )
        chat = await bench.chat(None if options.new_chat else front.chat)
        if front.posture:
            chat.set_posture(front.posture)
        posture = services.check_posture(options.approve) if options.approve else None
        is_wider = posture and narrowest(posture, chat.posture) != posture
        # Without isolation the notebook's other cells can do all that these options can.
        if (options.base_url or is_wider) and bench.link.source.isolation():
            raise ForbiddenError(
                "This kernel is isolated, so a notebook cannot choose an endpoint or a wider posture. "
                "Remove --base-url and --approve, and choose in the panel."
            )
        if (posture or chat.posture) == "ask" and not front.attended:
            raise UserError("The posture ask needs someone to answer, and nobody is here. Add --approve auto or all.")
        order = _CellOrder(
            id=prompt_id(key, inserts=front.inserts),
            text=text,
            user=front.user,
            profile=lambda: profile,
            max_steps=services.check_steps(options.max_steps),
            attended=front.attended,
            mode=parse_mode(options.mode) if options.mode else detect_mode(text),
            mode_is_chosen=bool(options.mode),
            chat=chat,
            posture=posture,
            placement=Placement(key, front.cell_id),
            inserts=front.inserts,
        )
        await self._nest()
        work = await bench.submit(chat, order)
        assert work
        self.begun = True
        front.begun(chat)
        self._cell.on_interrupt(lambda: bench.stop(chat))
        ending = await work
        if ending.stop_reason not in ANSWERED:
            raise UserError(ending.message or "Stopped.")
        if front.inserts and (recording := (await _turns_of(bench.journal, key))[1]):
            self._show_answer(recording)

    async def _nest(self) -> None:
        """A turn that is running may wait for the kernel, so this cell cannot wait for that turn."""
        await self._bench.require_idle()
        self._cell.nest()

    def _say(self, text: str) -> None:
        self._cell.show(StreamOutput(name="stdout", text=f"{text}\n"))

    def _show_answer(self, recording: Recording) -> None:
        """Unless it is in a cell of its own."""
        if recording.answer and not any(cell.source.startswith("### Conclusion\n") for cell in recording.cells):
            self._cell.show(DisplayOutput(data=_markdown(recording.answer)))


def _markdown(text: str) -> Fields:
    return {"text/markdown": inert(text), "text/plain": text}
