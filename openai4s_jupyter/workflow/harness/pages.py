"""Shows a harness's words and calls in a Worker's notebook. They are Markdown, since no kernel could run them again."""

from ...agent.frame import Frame
from ...context.excerpt import clip, one_line
from ...engine.cells import Cell
from ...engine.changes import CellEdited, CellInserted
from ...engine.events import CallEnded, CallStarted, Event, Noted, Replied
from ...notebook.markdown import fenced, inert, ticks
from ...tools.cells import new_cell_id

_MOST_SHOWN = 4000
_OUTCOMES = {"ok": "done", "denied": "not allowed", "not_run": "not run"}


class Pages:
    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._open: dict[str, Cell] = {}

    def emit(self, event: Event) -> None:
        """Main's work shows in the chat, and its notebook is the user's."""
        frame = self._frame
        frame.emit(event)
        if frame.root is frame:
            return
        match event:
            case Replied(prose=text) | Noted(text=text) if text:
                self._add(inert(text))
            case CallStarted():
                self._open[event.call.id] = self._add(self._heading(event.title))
            case CallEnded(result=result):
                cell = self._open.pop(result.call_id, None) or self._add(self._heading(result.name))
                text = clip(frame.services.redactor.text(result.text), _MOST_SHOWN).rstrip()
                outcome = f"*{_OUTCOMES.get(event.status, 'failed')}*\n\n{fenced(text, 'text')}"
                frame.emit(CellEdited(cell_id=cell.id, before=cell.source, source=f"{cell.source} {outcome}"))

    def _add(self, source: str) -> Cell:
        cell = Cell(id=new_cell_id(), cell_type="markdown", source=source)
        self._frame.emit(CellInserted(cell=cell))
        return cell

    def _heading(self, title: str) -> str:
        title = one_line(self._frame.services.redactor.text(title), 400)
        return f"▸ {ticks(title)} {title} {ticks(title)}"
