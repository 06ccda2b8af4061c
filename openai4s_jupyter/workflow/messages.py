"""What an agent is told: its standing instructions, and each turn's message."""

import json
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from ..context.excerpt import clip
from ..engine.completion import Completion
from ..engine.runs import LoopCount, Position
from . import skills
from .format import FINISH, MAIN, Workflow
from .routing import Capability
from .state import RunState

_MOST_LISTED = 30


@cache
def texts() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("texts.toml").read_text(encoding="utf-8"))


def role(workflow: Workflow, agent: str) -> str:
    """In a line, for the others and for the user."""
    member = workflow.member(agent)
    return member.description.strip() or _default_instructions(workflow, agent)


def _default_instructions(workflow: Workflow, agent: str) -> str:
    return str(texts()["roles"][workflow.member(agent).template or (MAIN if agent == MAIN else "general")])


def instructions(workflow: Workflow, agent: str) -> str:
    own = workflow.settings(agent).instructions.strip() or _default_instructions(workflow, agent)
    parts = (
        texts()["team"].format(name=agent),
        "\n".join(filter(None, ("Your role:", workflow.member(agent).description, own))),
        *skills.always_loaded(workflow, agent),
        texts()["policy" if agent == MAIN else "worker"],
        *[texts()["jobs"]] * (agent != MAIN and workflow.settings(agent).experiment_mcp),
    )
    return "\n\n".join(parts)


def handoff(completion: Completion) -> str:
    report = completion.model_dump(mode="json", exclude_defaults=True, exclude={"summary"})
    if report.get("output") == completion.summary:
        del report["output"]
    lines = (f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in report.items())
    return "\n".join((completion.summary, *lines))


def message(run: RunState, position: Position, can: Capability, unread: Sequence[str], cap: int) -> str:
    """All that the agent needs for this turn, but for how to end it. `cap` holds for what other agents wrote."""
    workflow, budget = run.workflow, run.budget
    parts = (
        f'Turn {len(run.hops) + 1} of at most {budget.turns} in this run. You are "{can.agent}".',
        f"The user's requirement:\n{run.started.requirement}",
        *_material(run),
        *_task(run, position, cap),
        *(f"A message from the user:\n{text}" for text in unread),
        "\n".join((*_routes(workflow, position, can), *_counters(workflow, position))),
        "\n".join(_goal(run, can)),
    )
    return "\n\n".join(filter(None, parts))


def ways_to_end(workflow: Workflow, can: Capability, *, tools: bool) -> str:
    ways = [f"route_to_agent(target, assignment), with one of: {', '.join(can.targets)}"] * bool(can.targets)
    if can.may_complete:
        ways.append(
            'complete_project(rationale), if the termination condition is met; add task_status "failed" to give up'
        )
    ways += ["request_user(message)"] * can.may_ask
    if can.may_reconfigure:
        ways.append(f"apply_workflow(base_hash, changes, rationale); the hash is {workflow.digest}")
    if not ways:
        return "End with your handoff." if can.agent != MAIN else "No decision is open to you."
    ways += ["your handoff, if the work must go on"] * (can.agent != MAIN and not can.targets)
    lines = ["End this turn with one of these:", *(f"- {way}" for way in ways)]
    if can.agent == MAIN and not can.may_complete and not can.weak_branch:
        terminal = workflow.orchestration.termination.agent
        needs = "a Worker has run" if terminal == MAIN else f"{terminal} has handed you {FINISH}"
        lines.append(f"You cannot complete the run until {needs}.")
    if not tools:
        route = {"decision": "route_to_agent", "target": "…", "assignment": "…"}
        example = route if can.targets else {"decision": "complete_project", "rationale": "…"}
        lines.append(texts()["notes"]["without_tools"].format(example=json.dumps(example, ensure_ascii=False)))
    return "\n".join(lines)


def _material(run: RunState) -> Iterator[str]:
    if inputs := run.started.inputs:
        more = [f"… and {len(inputs) - _MOST_LISTED} more"] * (len(inputs) > _MOST_LISTED)
        yield "\n".join(("Inputs, as material to read:", *(f"- {path}" for path in inputs[:_MOST_LISTED]), *more))
    if about := run.workflow.input_description:
        yield f"About the inputs: {about}"
    if run.git:
        yield texts()["notes"]["worktree"]
        if linked := [name for commit in run.git.commits[:1] for name in commit.linked]:
            yield f"These are links to the user's live files, so never write to them: {', '.join(linked)}"


def _task(run: RunState, position: Position, cap: int) -> Iterator[str]:
    if run.handoff:
        yield f"The latest handoff, from {run.handoff.agent}:\n{clip(run.handoff.text, cap)}"
    if position.agent == MAIN:
        yield texts()["causes"][position.cause].format(source=position.source, owed=position.owed)
        last = run.hops[-1] if run.hops else None
        if last and last.agent == MAIN and last.kind in ("route", "complete") and last.position.cause == "message":
            yield texts()["notes"]["overtaken"]
        if last and last.kind == "ask" and not run.unread:
            yield texts()["notes"]["unanswered"]
        if position.owed in run.workflow.workers:
            how = run.unfinished.get(position.owed)
            how = clip(how, cap).rstrip(".") if how else "was next"
            yield f"The turn of {position.owed} {how}. Route to it to go on from there."
    elif given := run.assignment:
        mine = given.position.agent == position.agent
        heading = "Your assignment from Main" if mine else f"Main's latest assignment, to {given.position.agent}"
        yield f"{heading}:\n{clip(given.text, 2 * cap)}"


def _routes(workflow: Workflow, position: Position, can: Capability) -> Iterator[str]:
    if can.agent == MAIN and not can.weak_branch:
        for name in workflow.workers:
            yield f"Worker {name}, followed by {' or '.join(workflow.targets(name))}: {role(workflow, name)}"
    elif can.weak_branch:
        meanings = {FINISH: "you get a turn to accept the result", MAIN: "you get a turn with all your rights"}
        yield from (f"If you pick {name}: {meanings.get(name) or role(workflow, name)}" for name in can.targets)
    else:
        yield f"After you comes {' or '.join(workflow.targets(can.agent))}."
    if plan := workflow.orchestration.decision_plans.get(position.source or can.agent):
        yield f"How to choose: {plan}"


def _counters(workflow: Workflow, position: Position) -> Iterator[str]:
    for loop in workflow.orchestration.loops:
        count = position.loops.get(loop.id, LoopCount())
        now = "no batch is under way"
        if position.open_loop == loop.id:
            now = f"iteration {count.iteration} of {loop.max_iterations}"
        ring = " → ".join(workflow.strong_path(loop.entry))
        yield f"Loop {loop.id} ({ring}, then {loop.exit_to}): {now}; batch {count.batch}, total {count.total}."


def _goal(run: RunState, can: Capability) -> Iterator[str]:
    plan = run.workflow.orchestration
    yield f"Termination condition: {plan.termination.condition or 'the requirement is met.'}"
    if plan.result_format.none:
        yield "The user wants no files as results."
    elif not can.weak_branch:
        wanted = "; ".join(filter(None, (*plan.result_format.presets, plan.result_format.custom)))
        yield (
            f"Wanted as results: {wanted}. " * bool(wanted) + "Give finished results to the user with publish_artifact."
        )
    if run.published:
        yield f"Published so far: {', '.join(list(run.published)[-_MOST_LISTED:])}"
