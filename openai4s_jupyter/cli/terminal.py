"""Shows events in a terminal. Text from a model or an output cannot send it control codes."""

import os
import re
import sys
from collections.abc import Sequence
from typing import Literal, TextIO

from ..context.excerpt import one_line
from ..context.observation import observe
from ..engine import events
from ..engine.cells import Output
from ..engine.changes import CellEnded, CellStarted
from ..engine.completion import FINALIZE, NOT_ACCEPTED
from ..engine.events import Event
from ..engine.live import Drafted, FromChild, Live, OutputsStreamed, Waiting
from ..engine.runs import HopEnded, HopStarted, HopWaiting, RunSignalled
from ..ledger.usage import UsageTotal
from .children import ChildLines

Style = Literal["", "bold", "dim", "red", "green", "yellow"]

_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SHOWN_LINES = 12


class Terminal:
    def __init__(self, stream: TextIO, *, live: bool) -> None:
        self._stream = stream
        self.live = live
        self.last_failure = ""
        """The message of the latest turn that ended without an answer."""
        self._colour = stream.isatty() and not os.environ.get("NO_COLOR")
        self._at_line_start = True
        self._printed = ""
        """Of the running cell's output."""
        self._outputs: tuple[Output, ...] = ()
        self._children = ChildLines(whole=not live)
        self._held_back: list[str] | None = None
        """What children do while a question waits for its answer."""

    def write(self, text: str, style: Style = "") -> None:
        if text:
            text = _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))
            self._at_line_start = text.endswith("\n")
            try:
                self._stream.write(f"\x1b[{_CODES[style]}m{text}\x1b[0m" if style and self._colour else text)
                self._stream.flush()
            except OSError as error:
                # Progress that goes to a full disk must not cost the result.
                if self._stream is not sys.stderr or isinstance(error, BrokenPipeError):
                    raise

    def line(self, text: str, style: Style = "") -> None:
        self.write(("" if self._at_line_start else "\n") + text + "\n", style)

    def answered(self) -> None:
        """The user's Enter has ended the line."""
        self._at_line_start = True

    def show(self, event: Event | Live) -> None:
        self._show_children(event)
        match event:
            case events.TurnStarted() if not self.live:
                self.line(f"> {event.prompt}", "bold")
            case Drafted():
                self.write(event.text)
            case events.Replied() if not self.live and event.prose:
                self.line(event.prose)
            case events.Replied() if not self._at_line_start:
                self.write("\n")
            case Waiting() | events.Noted() if event.text:
                self.line(event.text, "yellow")
            case events.QuestionWithdrawn():
                self.line("The child that asked was stopped.", "yellow")
            case events.Answered() if not self.live:
                self.line(f"The user answered: {event.answer.choice}. {event.answer.note}".strip(), "dim")
            case CellStarted() if not self.live:
                self.line(f"[{'the user ran' if event.origin == 'user' else 'cell'}]\n{event.source}", "dim")
            case OutputsStreamed():
                self._outputs = (*self._outputs[: event.keep], *event.outputs)
                self._stream_output(self._outputs)
            case CellEnded():
                self._end_cell(event)
            case events.CallStarted():
                self.line(f"· {event.title}", "dim")
            case events.CallEnded() if not event.result.ok:
                name = "The answer" if event.result.name == FINALIZE else event.result.name
                self.line(f"✗ {name}: {event.result.text[:500]}", "red")
            case events.Observed() if NOT_ACCEPTED in event.text:
                refusal = event.text[event.text.rindex(NOT_ACCEPTED) :].partition("\n\n")[0]
                self.line(f"✗ The answer: {refusal[:500]}", "red")
            case events.Compacted():
                self.line(
                    f"· Compacted the history from {event.tokens_before:,} to {event.tokens_after:,} tokens", "dim"
                )
            case HopStarted(position=position):
                count = position.loops.get(position.open_loop or "")
                loop = count and f" · {position.open_loop}: iteration {count.iteration} of batch {count.batch}"
                self.line(f"▸ {position.agent}{loop or ''}", "bold")
            case HopEnded(kind="route" | "apply"):
                self.line(f"→ {event.position.agent}: {one_line(event.text, 300)}", "dim")
            case HopWaiting():
                self.line(f"· {event.agent} waits for its jobs: {', '.join(event.jobs)}", "dim")
            case RunSignalled():
                self.line(f"> {event.text or event.signal}", "bold")
            case events.TurnRevised():
                self.line(" ".join((f"{event.how.title()} of turn {event.turn}:", *event.done, *event.left)), "dim")
            case events.TurnEnded():
                self._end_turn(event)

    def _show_children(self, event: Event | Live) -> None:
        if self._held_back is not None and isinstance(event, FromChild) and event.event.type == "waiting":
            # It would be stale by the time that it is shown.
            return
        lines = [*(self._held_back or ()), *self._children.of(event)]
        if isinstance(event, events.Answered | events.QuestionWithdrawn | events.TurnEnded):
            self._held_back = None
        elif self._held_back is not None or (isinstance(event, events.Asked) and self.live):
            self._held_back = lines
            return
        for line in lines:
            self.line(line, "dim")

    def show_usage(self, steps: int | None, usage: UsageTotal) -> None:
        parts = [f"{steps} step{'s' * (steps != 1)}"] * (steps is not None)
        if usage.input_tokens or usage.output_tokens:
            parts += [f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"]
        if usage.unknown_requests:
            parts += [f"tokens unknown for {usage.unknown_requests} of {usage.requests} requests"]
        parts += [] if usage.cost is None else [f"${usage.cost:.4f}"]
        if usage.requests:
            self.line(" · ".join(parts), "dim")

    def _stream_output(self, outputs: Sequence[Output]) -> None:
        """Only text that adds to what is shown; a redrawn progress bar waits for the cell's end."""
        text = observe(outputs, vision=False).text
        if text.startswith(self._printed):
            self.write(("" if self._printed or self._at_line_start else "\n") + text[len(self._printed) :], "dim")
            self._printed = text

    def _end_cell(self, event: CellEnded) -> None:
        text = observe(event.outputs, vision=False).text
        if self.live and text.startswith(self._printed):
            self._stream_output(event.outputs)
        elif text:
            self.line("\n".join(text.splitlines()[-_SHOWN_LINES:]), "dim")
        self._printed, self._outputs = "", ()
        if event.status != "ok":
            self.line(f"✗ {'The kernel died' if event.status == 'died' else event.error or event.status}", "red")
        elif event.cell_id and event.seconds is not None:
            self.line(f"✓ Cell {event.cell_id}, {event.seconds:.2f} s", "green")

    def _end_turn(self, event: events.TurnEnded) -> None:
        if completion := event.completion:
            self.line(f"\n{completion.summary}", "bold")
            items = [*completion.findings, *completion.completion_bullets]
            items += [f"{name} = {value}" for name, value in completion.metrics.items()]
            items += [f"File: {path}" for path in completion.artifacts]
            items += [f"Limitation: {text}" for text in completion.limitations]
            items += [f"Next: {text}" for text in completion.next_steps]
            items += [f"Status: {completion.task_status}"] * (completion.task_status != "completed")
            for item in items:
                self.line(f"- {item}")
        elif event.stop_reason != "awaiting_user":
            self.last_failure = event.message
            self.line(event.message or "Stopped.", "red")
        if unbacked := [figure.text for figure in event.figures if figure.cell_id is None]:
            self.line(f"Found in no output: {', '.join(unbacked)}", "yellow")
