"""The tools with which an agent starts, reads, steers, stops and continues its children."""

import json
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, JsonValue, field_validator

from ..artifacts.catalogue import Catalogue
from ..artifacts.restore import materialize
from ..engine.allowance import Allowance, allows
from ..engine.delegation import MOST_PER_CALL, Assignment, Terms, Text, identity_of
from ..engine.schema import tool_spec
from ..engine.values import ToolSpec, Value
from ..tools.tool import Done, Need, Plan, Scene, Tool, ToolError
from ..tools.writing import reasons_to_ask
from .artifact_tools import plain

if TYPE_CHECKING:
    from .crew import Crew

A = TypeVar("A", bound=BaseModel)

ChildId = Annotated[str, BeforeValidator(lambda given: given.get("child_id") if isinstance(given, dict) else given)]
"""Or the result that holds it."""

_TOLD = {"child_id", "name", "state", "stop_reason", "task_status", "output", "summary", "artifacts"}


def child_tools(crew: "Crew", allowance: Allowance) -> Sequence[Tool[Any]]:
    kinds = (Delegate, Children, Collect, SendMessage, StopChild, ContinueChild, Materialize)
    return [kind(crew) for kind in kinds] if allows(allowance.tools, Delegate.name) else ()


class _ChildTool(Tool[A]):
    native = False

    def __init__(self, crew: "Crew") -> None:
        self._crew = crew

    def _name(self, child: str) -> str:
        return self._crew.children([child])[0].name

    def _plan(self, title: str, act: Callable[[], Awaitable[Sequence[str] | None]], *, one: bool = False) -> Plan:
        """`act` names the children to report on. It needs no approval: all that a child does asks for itself."""

        async def run(_: str) -> Done:
            reports = self._crew.children(await self._crew.stop.race(act()))
            values: list[JsonValue] = [report.model_dump(mode="json") for report in reports]
            told = (
                report.model_dump(
                    mode="json", include=_TOLD - ({"summary"} if report.output == report.summary else set())
                )
                for report in reports
            )
            text = "\n".join(json.dumps(each, ensure_ascii=False) for each in told)
            if any(report.private for report in reports):
                text += "\nA child's files reach the workspace only by host.materialize(child_id) in a cell."
            return Done(text, value=values[0] if one else values)

        return Plan(title, run, Need(title, changes=False))


class _Offered(Value):
    request: list[str]
    context_summary: str = ""
    specialist: str = ""
    kernel: str = ""


class Delegate(_ChildTool["Delegate.Arguments"]):
    name = "delegate"
    description = (
        "Run large independent tasks in parallel child agents, which share your files but not your variables or chat. "
        "In Python: host.delegate(task or list, output_schema=...)."
    )
    native = True

    class Arguments(Terms):
        request: Assignment | list[Assignment]
        wait: bool = True
        request_id: Annotated[str, Field(min_length=1, max_length=200)] | None = None

        @field_validator("request", mode="plain")
        @classmethod
        def _read(cls, request: JsonValue) -> Assignment | list[Assignment]:
            if not isinstance(request, list):
                return _assignment(request)
            if not 0 < len(request) <= MOST_PER_CALL:
                raise ValueError(f"a call takes 1 to {MOST_PER_CALL} tasks, not {len(request)}")
            return list(map(_assignment, request))

    @property
    def spec(self) -> ToolSpec:
        """The other terms would cost every request their tokens, and are for `host.delegate`."""
        return tool_spec(self.name, self.description, _Offered)

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        crew, request = self._crew, arguments.request
        items = request if isinstance(request, list) else [request]
        await crew.check_names((arguments, *items))
        assignments = [item.within(arguments) for item in items]
        given = arguments.request_id
        identity = identity_of(given) if given else f"turn {crew.frame.turn} step {scene.step} call {scene.call_id}"

        async def act() -> Sequence[str]:
            async with crew.handing_over(wait=arguments.wait):
                children = await crew.delegate(scene.step, identity, assignments)
                await (crew.family.wait(children) if arguments.wait else crew.under_way(children))
            return children

        title = f"Delegate {len(assignments)} task{'s' * (len(assignments) > 1)}"
        return self._plan(title, act, one=not isinstance(request, list))


def _assignment(request: JsonValue) -> Assignment:
    return Assignment.model_validate(request if isinstance(request, dict) else {"task": request})


class Children(_ChildTool["Children.Arguments"]):
    name = "children"
    description = "List the children that you started."
    reads_only = True

    class Arguments(Value):
        pass

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        return self._plan("List the children", scene.commit)


class Collect(_ChildTool["Collect.Arguments"]):
    name = "collect"
    description = "Wait for children, and return their results."
    reads_only = True

    class Arguments(Value):
        child_ids: ChildId | list[ChildId] | None = None
        timeout: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        named = arguments.child_ids
        children = [child.child_id for child in self._crew.children([named] if isinstance(named, str) else named)]

        async def act() -> Sequence[str]:
            await self._crew.family.wait(children, arguments.timeout)
            return children

        return self._plan("Collect the children's results", act, one=isinstance(named, str))


class SendMessage(_ChildTool["SendMessage.Arguments"]):
    name = "send_message"
    description = "Tell a running child something, before its next step."

    class Arguments(Value):
        child_id: ChildId
        message: Text

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        async def act() -> Sequence[str]:
            await self._crew.family.steer(arguments.child_id, arguments.message, "parent")
            return [arguments.child_id]

        return self._plan(f"Steer {self._name(arguments.child_id)}", act, one=True)


class StopChild(_ChildTool["StopChild.Arguments"]):
    name = "stop_child"
    description = "Stop a child and all below it."

    class Arguments(Value):
        child_id: ChildId

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        async def act() -> Sequence[str]:
            await self._crew.family.stop(arguments.child_id)
            return [arguments.child_id]

        return self._plan(f"Stop {self._name(arguments.child_id)}", act, one=True)


class ContinueChild(_ChildTool["ContinueChild.Arguments"]):
    name = "continue_child"
    description = "Run a child that has ended again, with its history."

    class Arguments(Value):
        child_id: ChildId
        message: Text | None = None
        max_steps: Annotated[int, Field(ge=1)] | None = None
        wait: bool = True

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        crew, child = self._crew, arguments.child_id

        async def act() -> Sequence[str]:
            async with crew.handing_over(wait=arguments.wait):
                await crew.resume(child, arguments.message or "", "parent", arguments.max_steps)
                await (crew.family.wait([child]) if arguments.wait else crew.under_way([child]))
            return [child]

        return self._plan(f"Continue {self._name(child)}", act, one=True)


class Materialize(_ChildTool["Materialize.Arguments"]):
    name = "materialize"
    description = "Copy the files of a private child into the workspace."

    class Arguments(Value):
        child_id: ChildId
        paths: str | list[str] | None = None

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        frame, (child,) = self._crew.frame, self._crew.children([arguments.child_id])
        if not child.private:
            raise ToolError(f"{child.name} has no folder of its own: its files are in yours already.")
        latest = (await Catalogue.of(frame.journal)).latest_in(child.child_id)
        written = {path: version for path, version in latest.items() if version.content}
        named = [arguments.paths] if isinstance(arguments.paths, str) else arguments.paths
        paths = list(written if named is None else dict.fromkeys(map(frame.link.files.name, named)))
        if missing := [path for path in paths if path not in written]:
            raise ToolError(f"{child.name} left no file {missing[0]}.")
        reasons = {reason: None for path in paths for reason in reasons_to_ask(scene, scene.workspace / path)}

        async def copy(_: str) -> Done:
            async for touched in materialize(frame.link.files, [written[path] for path in paths], frame.chat):
                frame.emit(touched.model_copy(update={"step": scene.step}))
            now = (await Catalogue.of(frame.journal)).latest_in("")
            return Done("\n".join(paths), value=[plain(now[path]) for path in paths if path in now])

        title = f"Copy the files of {child.name} into the workspace"
        return Plan(title, copy, Need(f"{title}?", source="\n".join(paths), reasons=tuple(reasons)))
