"""A chat as a Markdown document."""

from collections.abc import Iterable, Iterator

from ..context.excerpt import clip
from ..context.observation import observe
from ..engine.changes import CellEnded, CellStarted
from ..engine.events import (
    ROOT_FRAME,
    Attached,
    CallEnded,
    CallStarted,
    Event,
    Record,
    TurnEnded,
    TurnRevised,
    TurnStarted,
)
from ..engine.fences import is_left_open
from ..ledger.conversation import Conversation
from ..notebook.markdown import fenced, inert

_OUTPUT_CHARACTERS = 4000


def markdown(title: str, language: str, records: Iterable[Record]) -> str:
    parts, conversation, steps, speaker = [f"# {inert(title)}"], Conversation(), _Steps(language), ""
    for record in records:
        said = [(passage.by, inert(passage.text)) for passage in conversation.hear(record)]
        done = list(steps.hear(record.event)) if record.frame == ROOT_FRAME else []
        for by, text in (*said, *done):
            if by != speaker:
                parts.append("## You" if by == "user" else "## Agent")
            # Otherwise the next output's fence could end it, and leave that output as live Markdown.
            parts.append(fenced(text, "text") if is_left_open(text) else text)
            speaker = by
    return "\n\n".join(parts) + "\n"


class _Steps:
    def __init__(self, language: str) -> None:
        self._language = language
        self._titles: dict[str, str] = {}
        self._images: dict[str, int] = {}

    def hear(self, event: Event) -> Iterator[tuple[str, str]]:
        match event:
            case Attached():
                self._images[event.prompt_id] = len(event.images)
            case TurnStarted() if count := self._images.get(event.prompt_id):
                yield "user", f"*Images attached: {count}*"
            case CellStarted(protocol=False):
                yield "agent", fenced(event.source, self._language)
            case CellEnded():
                if text := observe(event.outputs, vision=False).text:
                    yield "agent", fenced(clip(text, _OUTPUT_CHARACTERS), "text")
                if event.status != "ok":
                    yield "agent", f"*Cell status: {_words(event.status)}*"
            case CallStarted(via="model"):
                self._titles[event.call.id] = event.title
            case CallEnded(via="model") if title := self._titles.pop(event.result.call_id, ""):
                yield "agent", f"- {inert(title)}" + f" ({_words(event.status)})" * (event.status != "ok")
            case TurnEnded(stop_reason=reason) if reason not in ("completed", "awaiting_user"):
                yield "agent", f"*The turn ended: {_words(reason)}.* {inert(event.message)}".rstrip()
            case TurnRevised():
                yield "user", f"*{'Undid' if event.how == 'undo' else 'Tidied'} turn {event.turn}.*"


def _words(name: str) -> str:
    return name.replace("_", " ")
