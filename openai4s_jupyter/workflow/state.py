"""Reduces a run's records to where it stands."""

import json
from functools import cached_property
from typing import Literal

from ..artifacts.places import worktree_paths
from ..engine.completion import Completion
from ..engine.events import ROOT_FRAME, Metered, Record, TurnEnded
from ..engine.runs import (
    Budget,
    GitCommitted,
    GitDelivered,
    GitPushed,
    HopEnded,
    HopStarted,
    HopWaiting,
    LoopCount,
    Published,
    RunResumed,
    RunSignalled,
    RunStarted,
    SessionOpened,
)
from ..engine.values import Value
from ..ledger.usage import UsageTotal
from .format import MAIN, Json, Workflow
from .git.state import GIT_TYPES, GitView
from .reading import read

RunStatus = Literal["running", "paused", "awaiting_user", "interrupted", "cancelled", "completed"]
STATE_TYPES = (
    *("run_started", "run_resumed", "run_signalled", "hop_started", "hop_ended", "published"),
    *("hop_waiting", "metered", "turn_ended", "session_opened"),
    *GIT_TYPES,
)
_CUT_OFF = "was cut off"
_WAITED = "ended with jobs to wait for"


class Reconfiguration(Value):
    rationale: str
    before: str
    after: str
    """Both are the workflow as indented JSON."""


class RunView(Value):
    id: str
    status: RunStatus
    message: str
    """Main's question, or why the run stands still."""
    requirement: str
    file: str
    model: str
    """The name of its default profile."""
    agent: str | None
    """Whose turn it is, or would be next."""
    trace: tuple[str, ...]
    """One name for each turn taken."""
    loops: dict[str, LoopCount]
    open_loop: str | None
    pausing: bool
    awaits_jobs: bool
    """`agent` goes on once its jobs have ended."""
    unread: tuple[str, ...]
    """The user's messages that Main has not dealt with."""
    frames: dict[str, str]
    """By agent, for those that have had a turn."""
    published: tuple[Published, ...]
    reconfigurations: tuple[Reconfiguration, ...]
    completion: Completion | None
    usage: UsageTotal
    budget: Budget
    workflow: Json
    trusted: bool
    git: GitView | None
    """If it has a worktree of its own."""


class RunState:
    def __init__(self, record: Record, started: RunStarted) -> None:
        self.id, self.turn, self.trusted, self.seq = record.chat, record.turn, record.trusted, record.seq
        self.started, self.terms, self.budget = started, started.terms, started.budget
        self.position, self.document = started.position, started.workflow
        self.status: RunStatus = "running" if record.trusted else "interrupted"
        self.message = ""
        self.in_leg = record.trusted
        """From a start or a resumption until the chat's turn has ended."""
        self.version = record.seq
        self.hops: list[HopEnded] = []
        self.handoff: HopEnded | None = None
        self.assignment: HopEnded | None = None
        self.messages: list[str] = []
        self.messages_read = 0
        self.signals: set[str] = set()
        self.pausing = self.cancelling = self.interrupting = False
        self.awaited_jobs: tuple[str, ...] = ()
        self.frames: dict[str, str] = {}
        self.conversations: dict[str, int] = {}
        """The `seq` after which each agent's present conversation lies."""
        self.sessions: dict[str, SessionOpened] = {}
        """Those conversations that an outside harness keeps."""
        self.unfinished: dict[str, str] = {}
        """What became of an agent's last turn, where it did not end well."""
        self.is_retry = False
        """The agent at work failed in its last turn, or was cut off."""
        self.published: dict[str, Published] = {}
        self.reconfigurations: list[Reconfiguration] = []
        self.completion: Completion | None = None
        self.usage = UsageTotal()
        self.git: GitView | None = None
        match started.workflow:
            case {"git": {"enabled": True}} if self.trusted:
                worktree, repository = worktree_paths(self.id)
                self.git = GitView(worktree=worktree, repository=repository)

    @cached_property
    def workflow(self) -> Workflow:
        return read(self.document).valid("The run's record")

    @property
    def is_over(self) -> bool:
        return self.status in ("completed", "cancelled")

    @property
    def folder(self) -> str:
        """Where its files are now, relative to the workspace."""
        return self.git.worktree if self.git and not self.git.is_delivered else ""

    @property
    def unread(self) -> list[str]:
        return self.messages[self.messages_read :]

    @property
    def tokens(self) -> int:
        return self.usage.input_tokens + self.usage.output_tokens

    def apply(self, record: Record) -> None:
        if record.seq <= self.seq or (self.trusted and not record.trusted):
            return
        self.seq, self.turn = record.seq, max(self.turn, record.turn)
        match event := record.event:
            case Metered() if self.in_leg or not self.trusted:
                self.usage = self.usage.plus(event.usage)
            case RunResumed() if self.trusted and not self.is_over:
                self.terms, self.budget, self.status, self.message = event.terms, event.budget, "running", ""
                self.in_leg, self.pausing = True, False
            case RunSignalled():
                self._signalled(event)
            case HopStarted():
                self._hop_started(event, record.seq)
            case HopWaiting():
                self.awaited_jobs, self.unfinished[event.agent] = event.jobs, _WAITED
            case HopEnded():
                self._hop_ended(event)
            case GitCommitted() | GitDelivered() | GitPushed() if self.git:
                self.git = self.git.after(event)
            case SessionOpened():
                self.sessions[event.agent] = event
            case Published():
                self.published[event.path] = event
            case TurnEnded() if self.in_leg and record.frame == ROOT_FRAME:
                self._leg_ended(event)
            case _:
                return
        self.version = record.seq

    def _signalled(self, event: RunSignalled) -> None:
        self.signals.add(event.id)
        self.messages += [event.text] * bool(event.text)
        self.pausing |= event.signal == "pause" and self.in_leg
        self.interrupting |= event.signal == "interrupt" and bool(self.unread)
        self.cancelling |= event.signal == "cancel"
        if self.cancelling and not self.in_leg and not self.is_over:
            self.status, self.message = "cancelled", ""

    def _hop_started(self, event: HopStarted, seq: int) -> None:
        agent, self.position = event.position.agent, event.position
        self.is_retry = self.unfinished.get(agent, _WAITED) != _WAITED
        self.frames[agent], self.unfinished[agent] = event.frame, _CUT_OFF
        self.interrupting &= agent != MAIN
        self.awaited_jobs = ()
        if event.fresh:
            self.conversations[agent] = seq
            self.sessions.pop(agent, None)

    def _hop_ended(self, event: HopEnded) -> None:
        self.hops.append(event)
        self.position, self.messages_read = event.position, event.messages_read
        self.interrupting &= bool(self.unread)
        self.unfinished.pop(event.agent, None)
        if event.kind == "failed":
            self.unfinished[event.agent] = f"failed: {event.text}"
        elif event.agent != MAIN:
            self.handoff = event
        elif event.kind == "route" and event.position.agent != MAIN:
            self.assignment = event
        if event.workflow is not None:
            self._reconfigured(event.text, event.workflow)
        if event.position.halt == "completed":
            self.status = "completed"
            self.completion = Completion.model_construct(summary=event.text, task_status=event.task_status)

    def _reconfigured(self, rationale: str, document: Json) -> None:
        before, after = (json.dumps(each, indent=2, ensure_ascii=False) for each in (self.document, document))
        self.reconfigurations.append(Reconfiguration(rationale=rationale, before=before, after=after))
        old = self.workflow if self.trusted else None
        self.document = document
        vars(self).pop("workflow", None)
        for name in old.workers if old else ():
            assert old
            new = self.workflow
            if (old.settings(name), old.member(name)) != (new.settings(name), new.member(name)):
                self.conversations.pop(name, None)

    def _leg_ended(self, ending: TurnEnded) -> None:
        self.in_leg = self.pausing = False
        self.message = ending.message
        if self.status == "completed":
            self.completion, self.message = ending.completion or self.completion, ""
        elif self.cancelling:
            self.status, self.message = "cancelled", ""
        elif self.position.halt == "awaiting_user" and not self.unread:
            self.status, self.message = "awaiting_user", self.hops[-1].text
        else:
            self.status = "interrupted" if ending.stop_reason == "interrupted" else "paused"

    def view(self) -> RunView:
        declared = self.workflow.orchestration.loops if self.trusted else ()
        return RunView(
            id=self.id,
            status=self.status,
            message=self.message,
            requirement=self.started.requirement,
            file=self.started.file,
            model=self.terms.model,
            agent=None if self.is_over else self.position.agent,
            trace=tuple(hop.agent for hop in self.hops),
            loops={loop.id: LoopCount() for loop in declared} | self.position.loops,
            open_loop=None if self.is_over else self.position.open_loop,
            pausing=self.pausing,
            awaits_jobs=bool(self.awaited_jobs) and not self.is_over,
            unread=tuple(self.unread),
            frames=self.frames,
            published=tuple(self.published.values()),
            reconfigurations=tuple(self.reconfigurations),
            completion=self.completion,
            usage=self.usage,
            budget=self.budget,
            workflow=self.document,
            trusted=self.trusted,
            git=self.git,
        )
