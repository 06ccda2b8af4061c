"""Who goes next, and what they may do: a pure state machine that every host drives."""

from dataclasses import dataclass

from ..engine.completion import TaskStatus
from ..engine.runs import Cause, HopKind, LoopCount, Position
from .format import FINISH, MAIN, Workflow

MOST_FAILURES = 5


@dataclass(frozen=True)
class Capability:
    """One snapshot for a turn. It feeds the prompt, the tools that are offered, and validation."""

    agent: str
    targets: tuple[str, ...] = ()
    may_complete: bool = False
    may_ask: bool = False
    may_reconfigure: bool = False
    weak_branch: bool = False
    """Main picks among a Worker's targets and can do nothing else."""

    @property
    def needs_tools(self) -> bool:
        """It has a decision to take."""
        return self.agent == MAIN or bool(self.targets) or self.may_complete

    def allows(self, move: "Move") -> bool:
        return {
            "route": move.target in self.targets,
            "complete": self.may_complete,
            "ask": self.may_ask,
            "apply": self.may_reconfigure,
        }.get(move.kind, True)


@dataclass(frozen=True)
class Move:
    """How a turn ended."""

    kind: HopKind
    text: str = ""
    target: str = ""
    workflow: Workflow | None = None
    """What `apply` puts in force."""
    task_status: TaskStatus = "completed"
    """What `complete` says of the whole run."""


def start(workflow: Workflow) -> Position:
    target = workflow.orchestration.input.target
    return _enter(workflow, Position(agent=target, cause="start"), target, "start")


def capability(workflow: Workflow, position: Position) -> Capability:
    plan, agent = workflow.orchestration, position.agent
    terminal = plan.termination.agent == agent
    if agent != MAIN:
        targets = workflow.targets(agent)
        chooses = workflow.settings(agent).decision_by == "agent" and len(targets) > 1
        own = targets if chooses and not {MAIN, FINISH} & set(targets) else ()
        return Capability(agent, own, may_complete=terminal and plan.termination.automatic)
    if position.source:
        return Capability(MAIN, workflow.targets(position.source), weak_branch=True)
    return Capability(
        MAIN,
        workflow.workers,
        may_complete=position.finish_offered or (terminal and (position.worker_has_run or not workflow.workers)),
        may_ask=plan.allow_user_intervention,
        may_reconfigure=plan.allow_main_reconfiguration,
    )


def wake(position: Position) -> Position:
    """Main reads the user's message before anyone else takes a turn."""
    return _to_main(position, "message", owed=position.owed if position.agent == MAIN else position.agent)


def advance(workflow: Workflow, position: Position, move: Move, *, input_waits: bool = False) -> Position:
    if position.halt == "completed" or not capability(workflow, position).allows(move):
        raise ValueError(f"{position.agent} may not {move.kind} {move.target}".strip())
    position = _with(position, halt=None)
    if position.agent == MAIN:
        return _after_main(workflow, position, move, input_waits)
    if move.kind != "failed":
        return _after_worker(workflow, _with(position, failures=0, worker_has_run=True), move, input_waits)
    if position.failures + 1 < MOST_FAILURES:
        return _with(position, failures=position.failures + 1)
    return _to_main(position, "failure", owed=position.agent)


def _after_worker(workflow: Workflow, position: Position, move: Move, input_waits: bool) -> Position:
    agent, termination = position.agent, workflow.orchestration.termination
    targets, loop = workflow.targets(agent), workflow.loop_of(agent)
    ends = loop if loop and loop.tail == agent else None
    spent = ends and position.open_loop == ends.id and position.loops[ends.id].iteration >= ends.max_iterations
    if spent:
        position = _with(position, open_loop=None)
    if move.kind == "complete":
        return _with(position, halt="completed")
    if input_waits:
        return _to_main(position, "message")
    if ends and spent:
        return _enter(workflow, position, ends.exit_to, "batch")
    if ends and position.open_loop == ends.id:
        count = position.loops[ends.id]
        again = LoopCount(iteration=count.iteration + 1, batch=count.batch, total=count.total + 1)
        return _with(position, agent=ends.entry, cause="edge", loops=position.loops | {ends.id: again})
    others = [target for target in targets if target != FINISH]
    if agent == termination.agent and termination.automatic and len(others) == 1 and others != [MAIN]:
        return _enter(workflow, position, others[0], "edge")
    if move.kind == "route":
        return _enter(workflow, position, move.target, "assigned")
    if len(targets) > 1:
        return _to_main(position, "branch", source=agent)
    return _enter(workflow, position, targets[0], "edge")


def _after_main(workflow: Workflow, position: Position, move: Move, input_waits: bool) -> Position:
    if move.kind == "apply":
        return _to_main(position, "reconfigured", finish_offered=False)
    if move.kind == "route" and move.target in (MAIN, FINISH):
        return _enter(workflow, position, move.target, "edge")
    if input_waits:
        return _to_main(position, "message")
    if move.kind == "route" and move.target == position.owed:
        return _with(position, agent=move.target, cause="assigned", owed=None, finish_offered=False)
    if move.kind == "route":
        return _enter(workflow, position, move.target, "assigned")
    halts = {"complete": "completed", "ask": "awaiting_user"}
    return _with(position, halt=halts.get(move.kind, "interrupted"))


def _enter(workflow: Workflow, position: Position, target: str, cause: Cause) -> Position:
    """By any way but the return edge of a Loop whose batch is under way."""
    if target == FINISH:
        return _to_main(position, "accept", finish_offered=True)
    if target == MAIN:
        return _to_main(position, cause)
    position = _with(position, agent=target, cause=cause, source=None, owed=None, finish_offered=False)
    loop = workflow.loop_of(target)
    if loop and loop.entry == target:
        count = position.loops.get(loop.id, LoopCount())
        first = LoopCount(iteration=1, batch=count.batch + 1, total=count.total + 1)
        return _with(position, loops=position.loops | {loop.id: first}, open_loop=loop.id)
    return position if loop and loop.id == position.open_loop else _with(position, open_loop=None)


def _to_main(position: Position, cause: Cause, **changes: object) -> Position:
    return _with(position, **{"agent": MAIN, "cause": cause, "source": None, "failures": 0, "halt": None} | changes)


def _with(position: Position, **changes: object) -> Position:
    return position.model_copy(update=changes)
