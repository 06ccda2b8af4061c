"""The harnesses that a workflow can name: our presets and the user's own. No command ever comes from a workspace."""

import json
import os
import shutil
import sys
import tomllib
from collections.abc import Collection, Iterator
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, JsonValue, RootModel, ValidationError

from ...agent.settings import OpenAI4S
from ...connectors.values import Connector
from ...engine.errors import ForbiddenError, UserError, describe
from ...engine.runs import Position
from ...engine.values import ModelTraits, Value
from ...home import PrivateFile
from ...inkernel.secrets import may_be_secret
from ...kernel.owned import environment_without
from ..format import MAIN, OWN_HARNESS, Json, Workflow, merge_patch
from ..routing import capability

TRAITS = ModelTraits(label="harness", window=128_000, tools=True, vision=False)
"""What a message is sized for. A harness manages its own window."""

_WORKSPACE = "{workspace}"
_JUPYTERS_OWN = ("JUPYTER_TOKEN", "JUPYTERHUB_", "JPY_", "OPENAI4S_")


class Harness(Value):
    title: str
    command: Annotated[str, Field(min_length=1)]
    args: tuple[str, ...] = ()
    env: Json = Field(default={}, repr=False)
    """`${NAME}` is a variable of Jupyter's. An object is passed as JSON, with `{workspace}` filled in."""
    needs: tuple[str, ...] = ()
    """Other programs that it starts."""
    install: str = ""
    asks: bool = False
    """Before every change that it makes, at least in `mode`."""
    mode: str = ""
    mcp: bool | None = None
    """Whether it takes an MCP server over HTTP. Absent, it is asked."""
    meta: Json = {}
    """The `_meta` of its sessions."""
    failure: Json = {}
    """The `_meta` of an update which says that the turn has failed."""
    without_persistence: Json = {}
    """Merged into all this for a Worker that does not keep its conversation."""

    def forgetful(self) -> Self:
        return self.model_validate(merge_patch(self.model_dump(mode="json"), self.without_persistence))

    def has_failed(self, meta: Json | None) -> bool:
        return bool(self.failure and meta) and merge_patch(meta, self.failure) == meta

    def program(self, workspace: Path) -> Connector:
        """With the variables that the user gave it, and no others."""
        place = json.dumps(str(workspace))[1:-1]
        env = {key: x if isinstance(x, str) else json.dumps(x) for key, x in self.env.items()}
        try:
            program = Connector(command=self.command, args=self.args, env=env).expanded()
        except KeyError as error:
            raise UserError(f"{self.title} needs the environment variable {error.args[0]}, which is not set.") from None
        for name in (program.command, *self.needs):
            if not _find(name):
                advice = f" Install it with `{self.install}`." if self.install else ""
                raise UserError(f"{self.title} is not installed: there is no program {name}.{advice}")
        if not all(map(find_spec, ("acp", "mcp"))):
            raise UserError("Outside harnesses need `pip install 'openai4s-jupyter[harnesses]'`.")
        if sys.platform == "win32":
            raise UserError("Outside harnesses do not run on Windows.")
        env = {key: text.replace(_WORKSPACE, place) for key, text in program.env.items()}
        return program.model_copy(update={"command": _find(program.command), "env": env})


class HarnessView(Value):
    name: str
    title: str
    problem: str
    """Why it cannot run here, if it cannot."""


class _Own(RootModel[dict[str, Json]]):
    root: dict[str, Json] = {}


def own_file() -> PrivateFile[_Own]:
    return PrivateFile("harnesses.json", _Own)


@cache
def _presets() -> Json:
    return tomllib.loads(files(__package__).joinpath("presets.toml").read_text(encoding="utf-8"))


def _entries() -> Json:
    try:
        own = dict[str, JsonValue](own_file().read().root)
    except (UnicodeError, OSError):
        raise UserError(f"{own_file().path} cannot be read as UTF-8 text.") from None
    entries = merge_patch(_presets(), own)
    assert isinstance(entries, dict)
    return {name: entry for name, entry in entries.items() if name != OWN_HARNESS}


def named(name: str) -> Harness:
    if name not in (entries := _entries()):
        raise UserError(f"There is no harness {name}. There are: {', '.join((OWN_HARNESS, *entries))}.")
    try:
        harness = Harness.model_validate(merge_patch({"title": name}, entries[name]))
        harness.forgetful()
    except ValidationError as error:
        raise UserError(f"The harness {name} in {own_file().path} is wrong: {describe(error)}.") from None
    return harness


def listing() -> list[HarnessView]:
    """It blocks on the disk."""
    views = []
    for name in _entries():
        title, problem = name, ""
        try:
            title = (harness := named(name)).title
            harness.program(Path())
        except UserError as error:
            problem = str(error)
        views.append(HarnessView(name=name, title=title, problem=problem))
    return views


def harness_lacks(workflow: Workflow, agent: str) -> Iterator[tuple[str, str, str]]:
    """Each is a key, why it cannot stay, and a value that does without."""
    settings = workflow.settings(agent)
    if not settings.outside:
        return
    can = capability(workflow, Position(agent=agent, cause="edge"))
    try:
        harness = named(settings.outside)
        if harness.mcp is False and can.needs_tools:
            raise UserError(f"{harness.title} cannot be given tools, so it can only fill a role with no decision.")
        if harness.mcp is False and (settings.mcp_servers or settings.web_search or settings.experiment_mcp):
            raise UserError(f"{harness.title} cannot be given connectors, web search or experiments.")
        if agent == MAIN and not harness.asks:
            raise UserError(f"{harness.title} makes changes without asking, and some of Main's turns are read-only.")
        harness.program(Path())
    except UserError as error:
        yield "harness", str(error), OWN_HARNESS
    else:
        if settings.gateway_id:
            yield "gatewayId", f"{harness.title} has its own endpoint and key, and takes no model profile.", ""


def check_allowed(workflow: Workflow, settings: OpenAI4S, *, isolated: bool) -> None:
    """A harness has its own models and runs outside our sandbox, so it must not be a way around either."""
    if not any(agent.outside for agent in workflow.agents.values()):
        return
    advice = f"Rebind: --bind '*.harness={OWN_HARNESS}'"
    if isolated:
        raise ForbiddenError(f"An outside harness cannot be isolated, and this run asks for isolation. {advice}")
    if {"profiles", "connectors"} & set(settings.locked):
        raise ForbiddenError(f"Your administrator manages models or connectors, so no outside harness runs. {advice}")


def inherited(secrets: Collection[str]) -> dict[str, str]:
    """Jupyter's environment, without any secret."""
    others = environment_without(secrets).items()
    kept = {key: x for key, x in others if not (key.startswith(_JUPYTERS_OWN) or may_be_secret(key, x))}
    return kept | {"PATH": _search_path()}


def _search_path() -> str:
    """A relative entry would find the workspace's programs. Jupyter is often started without its own on the PATH."""
    places = dict.fromkeys((*os.get_exec_path(), str(Path(sys.executable).parent)))
    return os.pathsep.join(place for place in places if Path(place).is_absolute())


def _find(name: str) -> str | None:
    return shutil.which(Path.home() / name.removeprefix("~/") if "/" in name else name, path=_search_path())
