"""The tool that reads a web page, or searches through the connector that the user picked."""

import asyncio
import importlib
from typing import Annotated
from urllib.parse import unquote

from pydantic import Field

from ..engine.values import Value
from .connectors import Connections
from .permission import refuse_placeholders
from .screen import NETWORK
from .tool import Done, Need, Plan, Scene, Tool, ToolError


class Web(Tool["Web.Arguments"]):
    name = "web"
    description = "Read a url as text, or search for a query."

    class Arguments(Value):
        url: Annotated[str, Field(max_length=8000)] = ""
        query: str = ""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections

    @property
    def always_asks(self) -> bool:  # type: ignore[override]
        catalogue = self._connections.catalogue()
        return not (catalogue.search and catalogue.get(catalogue.search.connector).trusted)

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        if bool(arguments.url) == bool(arguments.query):
            raise ToolError("Give either url or query.")
        if arguments.query:
            return self._search(arguments.query, scene)
        for written in (arguments.url, unquote(arguments.url)):
            refuse_placeholders(scene.redactor.text(written))
        pages = await asyncio.to_thread(importlib.import_module, "..connectors.pages", __package__)
        url = pages.address(arguments.url)

        async def read(_: str) -> Done:
            return Done(await self._connections.stop.race(pages.read_page(url)))

        title = f"Read a page of {url.host}"
        return Plan(title, read, Need(f"{title}?", changes=False, source=str(url), reasons=(NETWORK,)))

    def _search(self, query: str, scene: Scene) -> Plan:
        if (search := self._connections.catalogue().search) is None:
            raise ToolError("You have no web search. The user can pick a connector for it in the agent's settings.")
        title = f"Search the web for “{query[:80]}”"
        return self._connections.plan(title, search.connector, search.tool, {search.argument: query}, scene)
