"""One agent's turn on the engine, from its message to its move."""

import asyncio
import secrets
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from ..agent.chat import Chat
from ..agent.crew import Crew
from ..agent.frame import Frame
from ..agent.order import Order
from ..agent.turn import Turn
from ..context.excerpt import section_cap
from ..engine.allowance import Allowance
from ..engine.errors import UserError
from ..engine.events import TurnEnded
from ..engine.live import Waiting
from ..engine.runs import Position
from ..engine.stop import Stop, StoppedError
from ..tools.permission import Gate
from ..tools.tool import Tool
from . import experiments, messages, skills
from .binding import Models
from .decisions import ApplyWorkflow, Desk
from .format import MAIN, Json, Workflow
from .git.tools import history_tools
from .git.worktree import places_of
from .harness.catalogue import TRAITS
from .lookups import ReadHandoffs, ReadWorkflow
from .publishing import PublishArtifact
from .reading import read
from .reconfigure import propose
from .routing import Capability, Move
from .servers import adopt, need_for
from .state import RunState


@dataclass(frozen=True)
class Hop:
    """The only place that knows how an agent is run. Authority, budgets and recovery stay with its caller."""

    run: RunState
    position: Position
    can: Capability
    unread: tuple[str, ...]
    """The user's messages, for Main."""
    models: Models
    user: str
    chat: Chat
    frame: Frame
    gate: Gate
    stop: Stop

    async def take(self, note: str) -> tuple[TurnEnded, Move | None]:
        """There is no move if the turn was stopped, refused by a quota, or its harness could not start."""
        desk, before = Desk(self.can, self._propose), self.frame.allowance
        try:
            ending = await self._converse(desk, note)
        except StoppedError:
            ending = TurnEnded(stop_reason="cancelled")
        except UserError as error:
            ending = TurnEnded(stop_reason="model_error", message=str(error))
        finally:
            # Main's frame is also the chat's own.
            self.frame.allowance = before
        if self.stop.requested:
            return TurnEnded(stop_reason="cancelled"), None
        if ending.stop_reason == "quota" or (self._is_outside and ending.stop_reason == "interrupted"):
            return ending, None
        if ending.stop_reason not in ("completed", "awaiting_user"):
            return ending, Move("failed", ending.message)
        if self.can.agent == MAIN:
            return ending, desk.move or Move("undecided", "Main took no decision, even after a reminder.")
        assert ending.completion
        report = ending.completion
        if desk.move and report.output == desk.move.kind:
            return ending.model_copy(update={"completion": report.model_copy(update={"output": None})}), desk.move
        if desk.move and desk.move.kind == "complete":
            return ending, desk.move
        told = messages.handoff(report)
        return ending, replace(desk.move, text=f"{told}\n{desk.move.text}") if desk.move else Move("handoff", told)

    async def _converse(self, desk: Desk, note: str) -> TurnEnded:
        run, frame, can, workflow = self.run, self.frame, self.can, self.run.workflow
        is_main, instructions = can.agent == MAIN, messages.instructions(workflow, can.agent)
        settings, own_skills = workflow.settings(can.agent), skills.of(workflow, can.agent, frame.workspace)
        frame.allowance = Allowance(
            skill_names=tuple(skill.name for skill in own_skills),
            connectors=tuple(server.name for server in settings.mcp_servers),
            web=settings.web_search,
        )
        profile = self.models.of(settings)
        traits = TRAITS
        if not self._is_outside:
            opening = frame.services.models.open(profile, lambda text: frame.live(Waiting(text=text)))
            traits = (await self.stop.race(opening)).traits
        ways = messages.ways_to_end(workflow, can, tools=traits.tools)
        message = messages.message(run, self.position, can, self.unread, section_cap(traits.window))
        if (prefix := frame.history.prefix) and frame.services.redactor.text(instructions) not in prefix.system:
            frame.history.prefix = None
        undecided = messages.texts()["notes"]["undecided"]
        order = Order(
            id=secrets.token_hex(6),
            text="\n\n".join(filter(None, (message, note, ways))),
            user=self.user,
            profile=lambda: profile,
            max_steps=frame.services.check_steps(run.terms.max_steps),
            # Words end Main's turn, so that it gets one reminder and no more.
            attended=is_main and traits.tools,
            instructions=instructions,
            tools=(*desk.tools, *self._tools()),
            skills=own_skills,
            may_search=settings.web_search,
            ending=desk.ending,
            finalizes=not is_main,
            reminder=f"{undecided}\n{ways}" if is_main else "",
            job_scope=experiments.scope(run, can.agent),
        )
        ending, refusal = await self._turn(order, desk)
        if desk.move or ending.stop_reason not in ("completed", "awaiting_user") or not (is_main or can.targets):
            return ending
        if await experiments.owed(run, can.agent, frame):
            return ending
        reminder = f"{refusal or undecided}\n{ways}"
        again, _ = await self._turn(replace(order, text=reminder, attended=traits.tools), desk)
        if again.stop_reason != "completed":
            desk.move = None
        # A Worker's first answer is its handoff, whatever comes of the reminder.
        return again if is_main else ending

    async def _turn(self, order: Order, desk: Desk) -> tuple[TurnEnded, str]:
        """Also why a submitted decision was refused. Main has Workers, and so no children."""
        ending: TurnEnded
        if self._is_outside:
            # Its libraries are in an extra, and slow to import.
            outside = await asyncio.to_thread(import_module, ".harness.turn", __package__)
            ending = await outside.HarnessTurn(self.run, self.can, self.frame, order, self.gate, self.stop).run()
        elif self.can.agent == MAIN:
            ending = await Turn(self.frame, order, self.gate, self.stop).run()
        else:
            ending = await Crew(self.chat, self.frame, order, self.gate, self.stop).run()
        try:
            if ending.completion and not desk.move:
                await desk.take_submitted(ending.completion)
        except UserError as error:
            return ending, str(error)
        return ending, ""

    @property
    def _is_outside(self) -> bool:
        return bool(self.run.workflow.settings(self.can.agent).outside)

    def _tools(self) -> list[Tool[Any]]:
        tools: list[Tool[Any]] = [ReadHandoffs(self.run)]
        if self.can.agent == MAIN:
            tools.append(ReadWorkflow(self.run))
            if self.run.git:
                places = places_of(self.run, self.frame.journal)
                tools += history_tools(self.run, places, may_change=not self.can.weak_branch)
        if not self.can.weak_branch and not self.run.workflow.orchestration.result_format.none:
            tools.append(PublishArtifact(self.can.agent, len(self.run.hops) + 1))
        return tools

    async def _propose(self, base_hash: str, changes: Json, step: int) -> Workflow:
        first = read(self.run.started.workflow).valid("The run's record")
        store = self.frame.services.connectors
        proposed, servers = propose(first, self.run.workflow, base_hash, changes, self.models, store)
        for server in servers:
            # A connector outlasts the run, so not even the posture `all` answers for the user.
            await self.gate.narrowed("auto").admit(step, ApplyWorkflow.name, need_for(proposed, server))
        for server in servers:
            if server.name not in self.frame.services.connector_names:
                await asyncio.to_thread(adopt, proposed, server, store)
        return proposed
