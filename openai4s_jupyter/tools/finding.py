"""The search for Skills and connectors' tools, which keeps the prompt small however many there are."""

import asyncio
import json
from collections.abc import Iterator, Sequence

from ..connectors.values import RemoteTool
from ..context.excerpt import clip, one_line
from ..context.ranking import best
from ..context.skills import fitting
from ..engine.values import Value
from .connectors import Connections
from .standing import Skills
from .tool import Done, Plan, Scene, Tool

_MOST_TOOLS = 6


class Find(Tool["Find.Arguments"]):
    name = "find"
    description = "Search Skills and connectors' tools by keywords."
    reads_only = True

    class Arguments(Value):
        query: str

    def __init__(self, skills: Skills, connections: Connections) -> None:
        self._skills = skills
        self._connections = connections

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        async def find(_: str) -> Done:
            names = self._connections.catalogue().connectors
            lists = await asyncio.gather(*(self._connections.tools(name, scene) for name in names))
            tools = [tool for each in lists if not isinstance(each, str) for tool in each]
            lines = await asyncio.to_thread(list, self._tell(arguments.query, tools))
            failures = [each for each in lists if isinstance(each, str)]
            return Done("\n".join((*(lines or ["Nothing fits. Try other words."]), *failures)))

        return Plan(f"Find “{arguments.query[:80]}”", find)

    def _tell(self, query: str, tools: Sequence[RemoteTool]) -> Iterator[str]:
        if skills := fitting(query, list(self._skills().values())):
            yield "Skills:"
            yield from (skill.line[:300] for skill in skills)
        found = best(query, tools, lambda tool: (f"{tool.connector} {tool.name}", tool.description), _MOST_TOOLS)
        for tool in found:
            parameters = json.dumps(tool.parameters, ensure_ascii=False, separators=(",", ":"))
            yield f"Connector {tool.connector}, tool {tool.name}: {one_line(tool.description, 800)}"
            yield f"  Arguments: {clip(parameters, 4000)}"
        if others := [f"{tool.connector}: {tool.name}" for tool in tools if tool not in found]:
            yield clip(f"Other tools: {', '.join(others)}", 300 if found else 2000)
