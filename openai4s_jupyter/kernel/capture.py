"""Collects what one execution shows: in its cell, or in the Output widgets that it prints into."""

import time
from collections.abc import Iterator

from ..engine.cells import CellStatus, DisplayOutput, Output
from ..ledger.blobs import Blobs, blob_path
from ..ledger.redaction import Redactor
from .messages import LARGE_BYTES, Fields, Message
from .outputs import MOST_DISPLAY_BYTES, Outputs
from .transcript import Transcript
from .values import Execution

_DISPLAYS = {"display_data", "update_display_data", "execute_result"}
_OUTPUTS = {*_DISPLAYS, "stream", "error", "clear_output"}
DIED = "The kernel stopped or was restarted while this cell ran. Its variables are gone."


class Widgets:
    """What each of a kernel's Output widgets holds, so that a cell can add to it."""

    def __init__(self) -> None:
        self.outputs: dict[str, list[Fields]] = {}

    def hear(self, message: Message) -> Fields:
        """The state that the message gives a widget, if any."""
        if message.kind == "comm_close":
            self.outputs.pop(message.content["comm_id"], None)
        if message.kind not in ("comm_open", "comm_msg") or len(message.body) > LARGE_BYTES * 8 or message.news:
            return {}
        match message.content:
            case {"comm_id": str(widget), "data": {"state": dict(state)}}:
                if isinstance(state.get("outputs"), list):
                    self.outputs[widget] = state["outputs"]
                return state
        return {}


class Capture:
    def __init__(self, redactor: Redactor, blobs: Blobs, widgets: Widgets) -> None:
        self.changed_widgets: set[str] = set()
        self._redactor, self._widgets = redactor, widgets
        self._outputs = Outputs(redactor)
        self._transcript = Transcript(blobs, redactor)
        self._capturing: list[str] = []
        self._captured: dict[str, Outputs] = {}
        self._count: int | None = None
        self._began: float | None = None
        self._ended: float | None = None

    def hear(self, message: Message) -> bool:
        """Says whether the cell's own outputs changed."""
        kind = message.kind
        if kind == "execute_input":
            self._began, self._count = time.monotonic(), message.content.get("execution_count")
        if kind not in _OUTPUTS:
            self._follow_widgets(message)
            return False
        in_widget = bool(self._capturing) and kind != "update_display_data"
        outputs = self._widget(self._capturing[-1]) if in_widget else self._outputs
        if kind in _DISPLAYS and len(message.body) > MOST_DISPLAY_BYTES:
            outputs.drop()
        else:
            outputs.add(kind, message.content, len(message.body))
        if kind == "stream" and not in_widget:
            self._transcript.add(str(message.content.get("text", "")))
        if in_widget:
            self.changed_widgets.add(self._capturing[-1])
        return not in_widget

    async def caught_up(self) -> None:
        await self._transcript.caught_up()

    def page(self, data: Fields) -> None:
        """Help from `name?`, which comes on the reply."""
        self._outputs.add("display_data", {"data": data})

    def so_far(self) -> tuple[Output, ...]:
        return self._outputs.render(final=False)[0]

    def widget_outputs(self, *, final: bool) -> Iterator[tuple[str, list[Fields]]]:
        """Of every widget at the end, and before it of those that changed since they were last asked for."""
        changed, self.changed_widgets = self.changed_widgets, set()
        for widget in list(self._captured if final else changed):
            if outputs := self._captured.get(widget):
                yield widget, [output.model_dump(mode="json") for output in outputs.render(final=final)[0]]

    def end(self) -> None:
        self._ended = self._ended or time.monotonic()

    async def finish(self, status: CellStatus) -> Execution:
        self.end()
        if status == "died":
            self._outputs.add("error", {"ename": "KernelDied", "evalue": DIED, "traceback": [DIED]})
        try:
            whole = await self._transcript.keep() if self._outputs.cut() else None
        finally:
            self.close()
        outputs, displays = self._outputs.render(final=True, whole=whole and blob_path(whole))
        updates = {
            display_id: self._redactor.value(update.output)
            for display_id, update in self._outputs.foreign_updates.items()
            if isinstance(update.output, DisplayOutput)
        }
        seconds = self._ended - self._began if self._began and self._ended else 0.0
        return Execution(
            status, outputs, self._count, seconds, whole_output=whole, displays=displays, foreign_updates=updates
        )

    def close(self) -> None:
        self._transcript.close()

    def _follow_widgets(self, message: Message) -> None:
        """An Output widget asks for an execution's outputs by setting its `msg_id` to that execution's."""
        state = self._widgets.hear(message)
        if not state:
            return
        widget = message.content["comm_id"]
        if "outputs" in state:
            self._captured.pop(widget, None)
        if "msg_id" in state:
            self._capturing = [other for other in self._capturing if other != widget]
            if state["msg_id"] == message.parent["msg_id"]:
                self._capturing.append(widget)

    def _widget(self, widget: str) -> Outputs:
        if widget not in self._captured:
            outputs = self._captured[widget] = Outputs(self._redactor)
            for output in self._widgets.outputs.get(widget, ()):
                outputs.add(output.get("output_type", ""), output)
        return self._captured[widget]
