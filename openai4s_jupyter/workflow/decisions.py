"""Decisions as tools. A turn takes at most one, and it ends the turn."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from ..engine.completion import Completion, TaskStatus
from ..engine.delegation import Text
from ..engine.errors import describe
from ..engine.schema import tool_spec
from ..engine.values import Described, ToolSpec, Value
from ..tools.tool import Done, Need, Plan, Scene, Tool, ToolError
from .format import MAIN, Json, Workflow
from .routing import Capability, Move

Propose = Callable[[str, Json, int], Awaitable[Workflow]]
"""Given the hash that a proposal edits, its changes, and the step. It may ask the user."""


class Desk:
    """Where one turn's decision is taken."""

    def __init__(self, can: Capability, propose: Propose) -> None:
        self.can = can
        self.propose = propose
        self.move: Move | None = None
        self._taking = asyncio.Lock()
        offered = {
            RouteToAgent: bool(can.targets),
            CompleteProject: can.may_complete,
            RequestUser: can.may_ask,
            ApplyWorkflow: can.may_reconfigure,
        }
        self.tools: list[_Decision] = [kind(self) for kind, is_offered in offered.items() if is_offered]

    async def take(self, tool: "_Decision", arguments: BaseModel, step: int) -> None:
        async with self._taking:
            if self.move:
                raise ToolError("This turn has taken its decision already.")
            if not self.can.allows(move := await tool.move(arguments, step)):
                raise ToolError(
                    f"You cannot route to {move.target!r} now. Choose one of {', '.join(self.can.targets)}."
                )
            self.move = move

    async def take_submitted(self, completion: Completion) -> None:
        """A model without tools submits its decision as a value."""
        if not isinstance(output := completion.output, dict) or "decision" not in output:
            return
        tool = next((tool for tool in self.tools if tool.name == output["decision"]), None)
        if tool is None:
            raise ToolError(f"The decision {output['decision']!r} is not open to you now.")
        given = {key: output[key] for key in output.keys() - {"decision"}}
        if "…" in given.values():
            raise ToolError("Put your own words in place of each …")
        if isinstance(tool, CompleteProject):
            given.setdefault("task_status", completion.task_status)
        try:
            arguments = tool.arguments.model_validate(given)
        except ValidationError as error:
            raise ToolError(f"Invalid arguments for {tool.name}: {describe(error)}.") from None
        await self.take(tool, arguments, 0)

    def ending(self) -> Completion | None:
        """With an output, so that it adds no conclusion to the notebook."""
        if self.move is None:
            return None
        tells = self.move.kind == "complete" or self.can.agent != MAIN
        summary = self.move.text if tells else "Decided."
        return Completion(summary=summary, output=self.move.kind, task_status=self.move.task_status)


class _Decision(Tool[Any]):
    reads_only = True
    hosted = False
    title: ClassVar[str]

    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    async def move(self, arguments: Any, step: int) -> Move:
        raise NotImplementedError

    async def plan(self, arguments: BaseModel, scene: Scene) -> Plan:
        async def run(_: str) -> Done:
            await self._desk.take(self, arguments, scene.step)
            return Done("Decision received. Your turn ends here.")

        title = self.title.format(target=getattr(arguments, "target", "")[:80])
        return Plan(title, run, Need(title, changes=False))


class RouteToAgent(_Decision):
    name = "route_to_agent"
    description = "Choose who goes next, and end your turn."
    title = "Route to {target}"

    class Arguments(Described):
        target: str
        assignment: Text
        """What to do, what has been found so far, and where the evidence is."""

    arguments = Arguments

    @property
    def spec(self) -> ToolSpec:
        spec = super().spec
        properties = spec.parameters["properties"]
        assert isinstance(properties, dict)
        target: Json = {"type": "string", "enum": list(self._desk.can.targets)}
        return spec.model_copy(update={"parameters": spec.parameters | {"properties": properties | {"target": target}}})

    async def move(self, arguments: Arguments, step: int) -> Move:
        return Move("route", arguments.assignment, arguments.target)


class CompleteProject(_Decision):
    name = "complete_project"
    description = "End the whole run, once the termination condition is met or cannot be met."
    title = "Complete the run"

    class Arguments(Described):
        rationale: Text
        """The user's final answer, in Markdown: the result, the evidence that you checked, and the limits."""
        task_status: TaskStatus = "completed"

    arguments = Arguments

    async def move(self, arguments: Arguments, step: int) -> Move:
        return Move("complete", arguments.rationale, task_status=arguments.task_status)


class RequestUser(_Decision):
    name = "request_user"
    description = "Ask the user for what only they can give. The run waits for the reply."
    title = "Ask the user"

    class Arguments(Value):
        message: Text

    arguments = Arguments

    async def move(self, arguments: Arguments, step: int) -> Move:
        return Move("ask", arguments.message)


class _Proposal(Described):
    base_hash: str
    """Of the workflow that you edit."""
    changes: str
    """A JSON Merge Patch on the workflow: objects merge, null removes a key, and a list is replaced whole.

    For a new MCP server, give an agent {name, url}, or {name, project} with mcpDefinitions.PROJECT =
    {files, entrypoint, command, args}. The user is asked.
    """
    rationale: Text


class ApplyWorkflow(_Decision):
    name = "apply_workflow"
    description = "Change the workflow for the rest of this run. Look at it first with read_workflow."
    title = "Change the workflow"

    class Arguments(Value):
        base_hash: str
        changes: Annotated[Json, BeforeValidator(lambda given: json.loads(given) if isinstance(given, str) else given)]
        rationale: Text

    arguments = Arguments

    @property
    def spec(self) -> ToolSpec:
        """Some providers refuse an object whose keys are not listed, so the changes are offered as text."""
        return tool_spec(self.name, self.description, _Proposal)

    async def move(self, arguments: Arguments, step: int) -> Move:
        workflow = await self._desk.propose(arguments.base_hash, arguments.changes, step)
        return Move("apply", arguments.rationale, workflow=workflow)
