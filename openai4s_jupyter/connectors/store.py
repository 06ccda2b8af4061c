"""The user's connectors. A workspace can only suggest one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pydantic import ConfigDict, Field, JsonValue, TypeAdapter, ValidationError

from ..engine.errors import ConflictError, ForbiddenError, NotFoundError, UserError, describe, explain
from ..engine.values import Value
from ..home import PrivateFile
from .values import Connector, Name, WebSearch

SUGGESTIONS_FILE = ".mcp.json"


class _Stored(Value):
    model_config = ConfigDict(extra="ignore")

    mcpServers: dict[str, JsonValue] = Field(default={}, repr=False)
    webSearch: WebSearch | None = None


@dataclass(frozen=True)
class Catalogue:
    connectors: Mapping[str, Connector] = field(default_factory=dict)
    search: WebSearch | None = None
    problems: tuple[str, ...] = ()

    def get(self, name: str) -> Connector:
        if name not in self.connectors:
            raise NotFoundError(f"You have no connector {name!r}. You have: {', '.join(self.connectors) or 'none'}.")
        return self.connectors[name]

    def secrets(self) -> dict[str, str]:
        return {f"{name}.{key}": x for name, each in self.connectors.items() for key, x in each.secrets().items()}


def _read_each(entries: Mapping[str, JsonValue], origin: str) -> Catalogue:
    """One that is wrong does not take the others with it."""
    connectors, problems = dict[str, Connector](), list[str]()
    for name, entry in entries.items():
        if isinstance(entry, dict) and entry.get("disabled") is True:
            continue
        try:
            connectors[name] = Connector.model_validate(entry)
        except ValidationError as error:
            problems.append(f"The connector {name} in {origin} is left out: {describe(error)}.")
    return Catalogue(connectors, None, tuple(problems))


def suggestions_in(text: str) -> Catalogue:
    try:
        return _read_each(_Stored.model_validate_json(text or "{}").mcpServers, SUGGESTIONS_FILE)
    except ValidationError as error:
        return Catalogue(problems=(f"{SUGGESTIONS_FILE} cannot be read: {describe(error)}.",))


class ConnectorStore:
    def __init__(self, supplied: Mapping[str, JsonValue], *, locked: bool) -> None:
        self.supplied = _read_each(supplied, "the setting OpenAI4S.connectors")
        self.locked = locked
        """The user can add none."""
        self._file = PrivateFile("connectors.json", _Stored)

    def read(self) -> Catalogue:
        try:
            stored = self._file.read()
        except (UserError, OSError) as error:
            return Catalogue(self.supplied.connectors, None, (*self.supplied.problems, explain(error)))
        own = _read_each({} if self.locked else stored.mcpServers, self._file.path.name)
        connectors = {**own.connectors, **self.supplied.connectors}
        search = stored.webSearch if stored.webSearch and stored.webSearch.connector in connectors else None
        return Catalogue(connectors, search, self.supplied.problems + own.problems)

    def add(self, name: str, connector: Connector) -> None:
        try:
            TypeAdapter(Name).validate_python(name)
        except ValidationError:
            raise UserError(f"{name!r} cannot name a connector: use up to 64 letters, digits and hyphens.") from None
        if name in self.read().connectors:
            raise ConflictError(f"There is a connector {name} already.")
        self._change(name, lambda _: connector.model_dump(mode="json", exclude_defaults=True))

    def trust(self, name: str, trusted: bool) -> None:
        self.read().get(name)
        self._change(name, lambda entry: entry | {"trusted": trusted} if isinstance(entry, dict) else entry)

    def remove(self, name: str) -> None:
        self.read().get(name)
        self._change(name, lambda _: None)

    def choose_search(self, search: WebSearch | None) -> None:
        if search:
            self.read().get(search.connector)
        self._file.update(lambda old: old.model_copy(update={"webSearch": search}))

    def _change(self, name: str, change: Callable[[JsonValue], JsonValue]) -> None:
        if self.locked or name in self.supplied.connectors:
            raise ForbiddenError("Your administrator manages that.")

        def changed(old: _Stored) -> _Stored:
            servers = old.mcpServers | {name: (entry := change(old.mcpServers.get(name)))}
            search = None if entry is None and old.webSearch and old.webSearch.connector == name else old.webSearch
            return _Stored(mcpServers={key: x for key, x in servers.items() if x is not None}, webSearch=search)

        self._file.update(changed)
