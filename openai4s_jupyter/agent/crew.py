"""A frame's turn together with the children that it starts, none of which outlives it."""

import asyncio
import json
import logging
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from functools import reduce

from ..context import prompt
from ..engine.delegation import Assignment, Terms
from ..engine.errors import ConflictError, NotFoundError, UserError
from ..engine.events import Delegated, Sender, TurnEnded
from ..engine.live import Waiting
from ..engine.stop import Stop, StoppedError
from ..engine.submission import MalformedError, check_schema
from ..kernel.sandbox import IsolationError
from ..ledger.database import LedgerError
from ..ledger.roster import ChildReport
from ..llm.profiles import Profile
from ..tools.permission import Gate
from .chat import Chat
from .child_tools import child_tools
from .family import Attempt
from .frame import Frame
from .order import Order
from .scratch import Snapshot
from .turn import Turn

log = logging.getLogger(__name__)

_ONE_AT_A_TIME = "Trusted capture is on, so children run one at a time."


class Crew:
    def __init__(self, chat: Chat, frame: Frame, order: Order, gate: Gate, stop: Stop) -> None:
        self.frame = frame
        self.family = chat.family
        self.stop = stop
        self.is_open = True
        """Until the turn has ended, children can join it."""
        self._chat = chat
        self._order = order
        self._gate = gate
        self._started: set[str] = set()
        self.turn = Turn(frame, order, gate, stop, child_tools(self, frame.allowance))

    async def run(self) -> TurnEnded:
        return await self.finish(await self.turn.run())

    async def finish(self, ending: TurnEnded) -> TurnEnded:
        """A reply in prose waits for the children that still run. Any other ending stops them."""
        try:
            if ending.stop_reason == "awaiting_user" and self._started & self.family.attempts.keys():
                self.frame.live(Waiting(text="Waiting for the children that still run."))
                await self.stop.race(self.family.wait(self._started))
        except StoppedError:
            ending = TurnEnded(stop_reason="cancelled")
        self.is_open = False
        await self.family.end(self._started)
        return ending

    def children(self, ids: Sequence[str] | None = None) -> list[ChildReport]:
        """Those of this frame, in any turn; it can name no others."""
        own = {id_: child for id_, child in self.frame.roster.reports.items() if child.parent_id == self.frame.id}
        if strangers := [id_ for id_ in ids or () if id_ not in own]:
            raise NotFoundError(f"You started no child {strangers[0]!r}.")
        return [own[id_] for id_ in (own if ids is None else ids)]

    async def check_names(self, terms: Sequence[Terms]) -> None:
        """Before they are merged, which would drop a misspelt one."""
        if any(each.specialist or each.skill_names or each.connectors for each in terms):
            # It may have been written during this turn.
            await self.turn.outfit.read()
        if fault := next((fault for each in terms for fault in self.turn.outfit.misnamed(each.allowance)), None):
            raise NotFoundError(fault)

    async def delegate(self, step: int, identity: str, assignments: Sequence[Assignment]) -> list[str]:
        """Start all or none, and return their ids. A request that was made before gets the children it got then."""
        assignments = [self.frame.services.redactor.value(assignment) for assignment in assignments]
        await self._check_privacy(assignments)
        if known := self.frame.roster.repeated(self.frame.id, identity, assignments):
            return known
        self._check_room(len(assignments))
        origins = [self._origin(step, identity, index, assignment) for index, assignment in enumerate(assignments)]
        ready = [(origin, self._frame_for(origin, self._depth + 1), self._order_for(origin)) for origin in origins]
        snapshot = self._snapshot(origins)
        for origin, frame, order in ready:
            self.frame.emit(origin)
            self._begin(origin, frame, order, origin.assignment.task, snapshot if origin.scratch else None)
        return [origin.child for origin in origins]

    async def resume(self, child: str, message: str, sender: Sender, max_steps: int | None = None) -> None:
        """Begin a further attempt, with the child's history and a new kernel."""
        origin = self.frame.roster.origin(child)
        if origin.worker:
            raise ConflictError(f"{origin.name} is a Worker, so only its workflow gives it a turn. Write to Main.")
        if self.family.is_running(child):
            raise ConflictError(f"{origin.name} is running. Send it a message instead.")
        report = self.frame.roster.report(child)
        # The last attempt's kernel may still be closing.
        await self.family.end((child,))
        frame, order = self._frame_for(origin, report.depth), self._order_for(origin, max_steps)
        frame.load(await frame.journal.records(chat=frame.chat, frames=(child,)))
        if self.frame.roster.report(child).attempts != report.attempts:
            raise ConflictError(f"{report.name} has been continued already.")
        self._check_room(0)
        text = prompt.text("child_continues")
        # An attempt that ended before its first request was never told its terms.
        parts = (order.text if frame.history.prefix is None else text, prompt.message(message, sender) * bool(message))
        order = replace(order, text="\n\n".join(filter(None, parts)))
        self._begin(origin, frame, order, message or text, self._snapshot((origin,)))

    @asynccontextmanager
    async def handing_over(self, *, wait: bool) -> AsyncIterator[None]:
        """Around starting children and waiting for them. With trusted capture, a waiting cell writes nothing."""
        is_trusted, watch = self.frame.services.settings.trusted_capture, self.frame.watch
        if is_trusted and not wait:
            raise UserError(f"{_ONE_AT_A_TIME} A parent must wait for its child.")
        async with watch.resting() if is_trusted and watch else nullcontext():
            yield

    async def under_way(self, children: Sequence[str]) -> None:
        """Until they are recorded, and what the parent writes can no longer enter their snapshot."""
        attempts = filter(None, map(self.family.attempts.get, children))
        if snapshots := {attempt.snapshot.taken for attempt in attempts if attempt.snapshot}:
            await asyncio.wait(snapshots)
        await self.frame.journal.commit()

    def _snapshot(self, origins: Sequence[Delegated]) -> Snapshot | None:
        """All who work in one folder see the same."""
        if not (folders := {origin.scratch for origin in origins if origin.scratch}):
            return None
        for attempt in self.family.attempts.values():
            if attempt.snapshot and attempt.snapshot.is_kept and attempt.frame.link.files.scratch in folders:
                return attempt.snapshot
        return Snapshot(self.frame.root, self._gate.forbids_reading())

    @property
    def _depth(self) -> int:
        report = self.frame.roster.reports.get(self.frame.id)
        return report.depth if report else 0

    def _is_private(self, assignment: Assignment) -> bool:
        return assignment.private or self.frame.services.settings.private_scratch

    async def _check_privacy(self, assignments: Sequence[Assignment]) -> None:
        for kernel in {assignment.kernel for assignment in assignments if self._is_private(assignment)}:
            try:
                await self.frame.link.source.child(kernel, self.frame.root.workspace, private=True).check()
            except IsolationError as error:
                raise UserError(f"A private child must be isolated. {error}") from error

    def _check_room(self, more: int) -> None:
        if not self.is_open or self.stop.requested:
            raise ConflictError("The turn is ending, so no child can start.")
        if self.frame.services.settings.trusted_capture:
            others = self.family.attempts.keys() - set(self.frame.roster.lineage(self.frame.id))
            if more > 1 or others:
                raise ConflictError(f"{_ONE_AT_A_TIME} Start the next one when the last has ended.")
        if more and self._depth >= (deepest := self.family.slots.deepest):
            raise UserError(f"Children go at most {deepest} deep, and this is depth {self._depth}. Do it yourself.")
        most, count = self.frame.services.settings.max_children, len(self.frame.roster.reports)
        if more and count + more > most:
            raise UserError(f"A chat can have {most:,} children, and this one has {count:,}.")

    def _origin(self, step: int, identity: str, index: int, assignment: Assignment) -> Delegated:
        try:
            check_schema(assignment.output_schema)
        except MalformedError as error:
            raise UserError(str(error)) from None
        own = self.frame.roster.origins.get(self.frame.id)
        child = secrets.token_hex(4)
        allowance = self.frame.allowance.narrowed(assignment.allowance)
        expert = self.turn.outfit.specialist(assignment.specialist) if assignment.specialist else None
        model, kernel = assignment.model or (expert and expert.model), assignment.kernel or (expert and expert.kernel)
        return Delegated(
            step=step,
            child=child,
            identity=identity,
            name=assignment.name
            or f"{expert.name if expert else 'Child'} {len(self.frame.roster.reports) + index + 1}",
            assignment=assignment,
            allowance=allowance.narrowed(expert.allowance) if expert else allowance,
            instructions=expert.instructions if expert else "",
            models=(*(own.models if own else ()), *filter(None, (model,))),
            kernel=kernel or (own.kernel if own else None),
            scratch=(own and own.scratch) or (child if self._is_private(assignment) else ""),
        )

    def _frame_for(self, origin: Delegated, depth: int) -> Frame:
        frame = self.family.new_frame(origin.child, origin.kernel, depth, origin.scratch)
        frame.allowance = origin.allowance
        return frame

    def _order_for(self, origin: Delegated, max_steps: int | None = None) -> Order:
        services, assignment = self.frame.services, origin.assignment
        own = self.frame.roster.origins.get(self.frame.id)
        choices = origin.models[len(own.models) if own else 0 :]

        def profile() -> Profile:
            return reduce(services.profiles.beside, choices, self._order.profile())

        profile()
        schema = assignment.output_schema
        parts = (
            prompt.text("child"),
            origin.scratch and prompt.text("child_private"),
            assignment.context_summary and f"Context:\n{assignment.context_summary}",
            schema is not None and prompt.text("child_schema").format(schema=json.dumps(schema, ensure_ascii=False)),
            f"Your task:\n{assignment.task}",
        )
        return Order(
            id=secrets.token_hex(6),
            text="\n\n".join(part for part in parts if isinstance(part, str) and part),
            user=self._order.user,
            profile=profile,
            max_steps=services.check_steps(max_steps or assignment.max_steps or self._order.max_steps),
            attended=False,
            output_schema=schema,
            instructions=origin.instructions,
            skills=self._order.skills,
            job_scope=None,
        )

    def _begin(self, origin: Delegated, frame: Frame, order: Order, asked: str, snapshot: Snapshot | None) -> None:
        stop = Stop(self.stop)
        gate = self._gate.narrowed(frame.allowance.posture)
        if gate.ask:
            gate = self._chat.attend(gate, stop, origin.name, frame.live)
        frame.emit(order.start(gate.posture()).model_copy(update={"prompt": asked}))
        work = asyncio.create_task(self._attempt(Crew(self._chat, frame, order, gate, stop), snapshot))
        self.family.attempts[frame.id] = Attempt(frame, stop, work, snapshot)
        self._started.add(frame.id)

    async def _attempt(self, child: "Crew", snapshot: Snapshot | None) -> None:
        frame = child.frame
        try:
            try:
                async with snapshot.lent_to(frame, child.stop) if snapshot else nullcontext():
                    ending = await child.run()
            except StoppedError:
                ending = TurnEnded(stop_reason="cancelled")
            except UserError as error:
                ending = TurnEnded(stop_reason="interrupted", message=str(error))
            # An answer that comes after Stop is dropped.
            frame.emit(TurnEnded(stop_reason="cancelled") if child.stop.requested else ending)
            frame.journal.flush()
            await frame.link.close()
            await frame.journal.commit()
        except LedgerError as error:
            # The ledger keeps what it could not write for its next commit, and the parent goes on.
            log.warning("The end of child %s is not recorded yet: %s", frame.id, error)
        except Exception:
            log.exception("Chat %s, turn %s: child %s did not end cleanly", frame.chat, frame.turn, frame.id)
        finally:
            del self.family.attempts[frame.id]
