"""Reduces records to a notebook's list of chats."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..engine.completion import TaskStatus
from ..engine.events import ROOT_FRAME, ChatDeleted, ChatRenamed, PromptQueued, Record, TurnEnded, TurnStarted
from ..engine.values import StopReason

LISTED_TYPES = ("prompt_queued", "turn_started", "turn_ended", "chat_renamed", "chat_deleted")


@dataclass(frozen=True)
class ChatEntry:
    id: str
    title: str
    updated: float
    trusted: bool
    unfinished: bool
    """Its last turn has no end: it is running, or its process died."""
    ending: StopReason | None = None
    """Of its last turn."""
    task_status: TaskStatus | None = None


def list_chats(records: Iterable[Record], known: Iterable[ChatEntry] = ()) -> list[ChatEntry]:
    """Latest first."""
    entries = {entry.id: entry for entry in known}
    for record in records:
        entry = entries.get(record.chat) or ChatEntry(record.chat, "", 0, trusted=True, unfinished=False)
        match record.event if record.frame == ROOT_FRAME else None:
            case PromptQueued(text=text):
                pass
            case TurnStarted(prompt=text):
                entry = replace(entry, unfinished=record.trusted, ending=None, task_status=None)
            case TurnEnded(stop_reason=reason, completion=answer):
                status = answer.task_status if answer else None
                text, entry = "", replace(entry, unfinished=False, ending=reason, task_status=status)
            case ChatRenamed(title=title) if entry.id in entries:
                entries[entry.id] = replace(entry, title=title)
                continue
            case ChatDeleted(chat=chat):
                entries.pop(chat, None)
                continue
            case _:
                continue
        title, trusted = entry.title or " ".join(text.split())[:80], entry.trusted and record.trusted
        entries[entry.id] = replace(entry, title=title, updated=record.time, trusted=trusted)
    return sorted(entries.values(), key=lambda entry: -entry.updated)
