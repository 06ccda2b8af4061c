"""A run from a start or a resumption to its next halt. To the chat, all of it is one turn."""

import asyncio
import logging
from dataclasses import dataclass

from ..agent.family import Attempt
from ..agent.frame import Frame
from ..agent.order import Order
from ..engine.cells import Cell
from ..engine.changes import CellInserted
from ..engine.completion import Completion
from ..engine.errors import UserError, explain
from ..engine.events import TurnEnded, TurnStarted
from ..engine.runs import HopEnded, HopWaiting, Position
from ..engine.stop import Stop, StoppedError
from ..notebook.markdown import inert
from ..tools.cells import new_cell_id
from . import experiments, routing, skills
from .activity import Activity
from .binding import Models
from .book import POLL_SECONDS, Book
from .format import MAIN
from .hop import Hop
from .routing import Move
from .state import RunState
from .team import Team

log = logging.getLogger(__name__)


@dataclass
class Leg:
    book: Book
    run: RunState
    team: Team
    order: Order
    stop: Stop
    _timed_out: bool = False

    async def go(self) -> TurnEnded:
        """It always ends with a stop reason."""
        root = self.team.chat.frame
        try:
            await root.services.quota.refresh(self.order.user)
            async with self.team.at_work(self.stop):
                await asyncio.to_thread(skills.lay_out, self.run.workflow, root.workspace)
                while (ending := self._reason_to_rest() or await self._hop()) is None:
                    pass
            return ending
        except StoppedError:
            return TurnEnded(stop_reason="cancelled")
        except UserError as error:
            return TurnEnded(stop_reason="interrupted", message=str(error))
        except OSError as error:
            return TurnEnded(stop_reason="interrupted", message=explain(error))
        except Exception as error:
            log.exception("Run %s failed", self.run.id)
            message = f"The run failed ({type(error).__name__}: {error}). What it did so far is recorded."
            return TurnEnded(stop_reason="interrupted", message=message)

    def _reason_to_rest(self) -> TurnEnded | None:
        run, budget = self.run, self.run.budget
        if run.cancelling or self.stop.requested:
            return TurnEnded(stop_reason="cancelled")
        if run.pausing:
            return TurnEnded(stop_reason="awaiting_user")
        for used, most, unit in ((len(run.hops), budget.turns, "turns"), (run.tokens, budget.tokens, "tokens")):
            if used >= most:
                message = f"The budget of {most:,} {unit} is spent. Resume to grant more."
                return TurnEnded(stop_reason="awaiting_user", message=message)
        return None

    async def _hop(self) -> TurnEnded | None:
        """Return how the leg ends, if it does."""
        run, chat = self.run, self.team.chat
        if run.awaited_jobs:
            await experiments.wait(self.book, run, chat.frame, self._reason_to_rest)
            if ending := self._reason_to_rest():
                return ending
        position = routing.wake(run.position) if run.unread else run.position.model_copy(update={"halt": None})
        can, stop = routing.capability(run.workflow, position), Stop(self.stop)
        unread = tuple(run.unread)
        frame, note = await self.team.begin(position)
        models = Models(frame.services.profiles, run.terms)
        gate = self.team.gate(can, stop, attended=self.order.attended)
        hop = Hop(run, position, can, unread, models, self.order.user, chat, frame, gate, stop)
        activity, self._timed_out = Activity(frame, run.budget.idle_seconds), False

        def heed() -> None:
            if run.cancelling or run.interrupting:
                stop.request()

        self.book.listeners.append(heed)
        with activity.watching():
            heed()
            work = asyncio.create_task(self._take(hop, note))
            if can.agent != MAIN:
                chat.family.attempts[frame.id] = Attempt(frame, stop, work)
            try:
                while not (await asyncio.wait((work,), timeout=POLL_SECONDS))[0]:
                    await self.book.journal.catch_up()
                    if activity.is_silent and not stop.requested:
                        self._timed_out = True
                        stop.request()
            except BaseException:
                stop.request()
                await asyncio.wait((work,))
                raise
            finally:
                self.book.listeners.remove(heed)
        return work.result()

    async def _take(self, hop: Hop, note: str) -> TurnEnded | None:
        run, frame, root = self.run, hop.frame, self.team.chat.frame
        try:
            if frame is not root:
                frame.emit(self._start_of(hop))
            ending, move = await hop.take(note)
            if worktree := self.team.worktree:
                await worktree.commit(hop.can.agent, move.text if move else "", ended=move is not None)
            # A message that another process wrote during the turn counts for where it leads.
            await root.journal.catch_up()
            if self._timed_out:
                message = f"A cell or tool showed no progress for {run.budget.idle_seconds:g} s, and was stopped."
                ending, move = TurnEnded(stop_reason="no_progress", message=message), Move("failed", message)
            if move and move.kind != "failed" and (jobs := await experiments.owed(run, hop.can.agent, frame)):
                frame.emit(experiments.interim(ending))
                root.emit(HopWaiting(agent=hop.can.agent, jobs=jobs))
                await root.journal.commit()
                return None
            if frame is not root:
                frame.emit(ending)
            if move:
                ending = self._commit(hop.position, move, len(hop.unread), ending, root)
            await root.journal.commit()
        finally:
            self.team.chat.family.attempts.pop(frame.id, None)
        if move is None:
            return None if run.interrupting and ending.stop_reason == "cancelled" else ending
        if move.workflow:
            await asyncio.to_thread(skills.lay_out, run.workflow, root.workspace)
        match run.position.halt:
            case "completed":
                return ending
            case "awaiting_user" if not run.unread:
                return TurnEnded(stop_reason="awaiting_user", message=move.text)
            case "interrupted":
                return TurnEnded(stop_reason="interrupted", message=move.text)
        return None

    def _start_of(self, hop: Hop) -> TurnStarted:
        settings = self.run.workflow.settings(hop.can.agent)
        model = settings.outside_label or hop.models.of(settings).label
        prompt = f"Turn {len(self.run.hops) + 1} of the run"
        return self.order.start(hop.gate.posture()).model_copy(update={"prompt": prompt, "model": model})

    def _commit(self, position: Position, move: Move, heard: int, ending: TurnEnded, root: Frame) -> TurnEnded:
        """Nothing is awaited here, so all of it is in one transaction with the turn's end."""
        run = self.run
        dealt_with = run.messages_read + heard
        after = routing.advance(run.workflow, position, move, input_waits=len(run.messages) > dealt_with)
        root.emit(
            HopEnded(
                agent=position.agent,
                kind=move.kind,
                text=move.text,
                position=after,
                messages_read=run.messages_read if move.kind in ("failed", "undecided") else dealt_with,
                workflow=move.workflow.as_json() if move.workflow else None,
                task_status=move.task_status,
            )
        )
        if after.halt != "completed":
            return ending
        source = inert(f"### Conclusion\n\n{move.text}")
        root.emit(CellInserted(cell=Cell(id=new_cell_id(), cell_type="markdown", source=source, metadata=root.mark(0))))
        completion = Completion(summary=move.text, task_status=move.task_status)
        return TurnEnded(stop_reason="completed", completion=completion, figures=ending.figures)
