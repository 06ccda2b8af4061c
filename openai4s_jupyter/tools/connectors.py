"""The tool that calls a connector's tools, which therefore never enter the tool list."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import JsonValue, field_validator

from ..connectors.pool import ConnectorPool
from ..connectors.store import Catalogue
from ..connectors.values import ConnectorError, RemoteTool
from ..engine.events import Noted
from ..engine.schema import tool_spec
from ..engine.stop import Stop
from ..engine.values import ToolSpec, Value
from .permission import refuse_placeholders
from .tool import Done, Need, Plan, Scene, Tool


@dataclass(frozen=True)
class Connections:
    """A frame's way to the connectors that it may use."""

    catalogue: Callable[[], Catalogue]
    pool: ConnectorPool
    stop: Stop

    @property
    def always_ask(self) -> bool:
        return not any(connector.trusted for connector in self.catalogue().connectors.values())

    async def tools(self, name: str, scene: Scene) -> list[RemoteTool] | str:
        """Or why it has none to give, which the user is told too."""
        try:
            return await (await self.pool.session(name, self.catalogue().get(name))).tools()
        except ConnectorError as error:
            scene.emit(Noted(text=str(error)))
            return str(error)

    def plan(self, title: str, name: str, tool: str, arguments: dict[str, JsonValue], scene: Scene) -> Plan:
        """What a server says of its own tools, such as that they only read, decides nothing."""
        connector, shown = self.catalogue().get(name), json.dumps(arguments, ensure_ascii=False, indent=2)
        # As a value, since JSON writes a secret with a quote or a backslash in another way.
        hidden = scene.redactor.value(CallConnector.Arguments(connector=name, tool=tool, arguments=arguments))
        refuse_placeholders(hidden.model_dump_json())

        async def call() -> Done:
            result = await (await self.pool.session(name, connector)).call(tool, arguments)
            text = result.text if result.ok else f"{tool} of the connector {name} failed: {result.text}"
            return Done(text, result.ok, result.images if scene.vision else (), result.structured)

        reasons = () if connector.trusted else (f"sends this to the connector {name}",)
        need = Need(f"{title}?", source=shown, language="json", reasons=reasons)
        return Plan(title, lambda _: self.stop.race(call()), need)


class _Offered(Value):
    connector: str
    tool: str
    arguments: str = ""


class CallConnector(Tool["CallConnector.Arguments"]):
    name = "call_connector"
    description = "Call a tool from find, with JSON arguments. In Python: host.mcp.call(connector, tool, dict)."

    class Arguments(Value):
        connector: str
        tool: str
        arguments: dict[str, JsonValue] = {}

        @field_validator("arguments", mode="before")
        @classmethod
        def _read(cls, arguments: object) -> object:
            return json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments

    def __init__(self, connections: Connections) -> None:
        self._connections = connections

    @property
    def spec(self) -> ToolSpec:
        """Some providers refuse an object whose properties are not listed."""
        return tool_spec(self.name, self.description, _Offered)

    @property
    def always_asks(self) -> bool:  # type: ignore[override]
        return self._connections.always_ask

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        name, tool = arguments.connector, arguments.tool
        return self._connections.plan(f"Call {tool} on {name}", name, tool, arguments.arguments, scene)
