"""Reduces a chat's records to what was said in it, and searches that."""

import re
from collections.abc import Iterable, Iterator

from ..engine.completion import Completion
from ..engine.events import ROOT_FRAME, Branched, Record, Replied, Steered, SteeringRead, TurnEnded, TurnStarted
from ..engine.values import Passage, Value

SPOKEN_TYPES = ("branched", "turn_started", "steered", "steering_read", "replied", "turn_ended")

_CONTEXT_CHARACTERS = 40
# Code, emphasis and headings. The stars in `x**2 + y**2` are none of these.
_MARKED = re.compile(r"`([^`\n]+)`|(?<![\w*)])(\*{1,3})(?=\S)([^*\n]+)(?<=\S)\2(?![\w*])|^#{1,6} ", re.MULTILINE)


class Hit(Value):
    """The first place in a chat that has the words."""

    chat: str
    turn: int
    """0 for what a branch has from before it began."""
    before: str
    match: str
    after: str


class Conversation:
    """Of one chat's root frame."""

    def __init__(self) -> None:
        self._steering: dict[str, str] = {}

    def hear(self, record: Record) -> Iterator[Passage]:
        match record.event if record.frame == ROOT_FRAME else None:
            case Branched(earlier=earlier):
                yield from earlier
            case TurnStarted(prompt=text):
                yield Passage(by="user", text=text)
            case Steered(prompt_id=prompt_id, text=text):
                self._steering[prompt_id] = text
            case SteeringRead(prompt_ids=ids):
                yield from (Passage(by="user", text=self._steering.get(prompt_id, "")) for prompt_id in ids)
            case Replied(prose=text) if text.strip():
                yield Passage(by="agent", text=text.strip())
            case TurnEnded(completion=Completion() as completion):
                yield Passage(by="agent", text=_answer(completion))


def _answer(completion: Completion) -> str:
    lists = {
        "Metrics": [f"{name}: {value}" for name, value in completion.metrics.items()],
        "Findings": completion.findings,
        "Files": completion.artifacts,
        "Limitations": completion.limitations,
        "Next steps": completion.next_steps,
    }
    parts = ("\n- ".join((f"**{name}**\n", *items)) for name, items in lists.items() if items)
    return "\n\n".join((completion.summary, *parts))


def _plain(text: str) -> str:
    return _MARKED.sub(lambda marked: marked[1] or _plain(marked[3] or ""), text) if text else ""


def search(records: Iterable[Record], words: str) -> list[Hit]:
    """The words in that order, in any case, and without the marks of Markdown."""
    wanted = re.compile(r"\s+".join(map(re.escape, _plain(words).split())), re.IGNORECASE)
    conversation, hits = Conversation(), dict[str, Hit]()
    for record in records:
        for passage in () if record.chat in hits else conversation.hear(record):
            if found := wanted.search(text := _plain(passage.text)):
                start, end = found.span()
                before = "…" * (start > _CONTEXT_CHARACTERS) + text[:start][-_CONTEXT_CHARACTERS:]
                after = text[end : end + 3 * _CONTEXT_CHARACTERS]
                hits[record.chat] = Hit(chat=record.chat, turn=record.turn, before=before, match=found[0], after=after)
                break
    return list(hits.values())
