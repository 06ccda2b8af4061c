"""Fits a workflow to this installation, and says what is lacking and how to rebind it."""

import os
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from pydantic import JsonValue

from ..engine.errors import UserError
from ..engine.runs import RunTerms
from ..engine.values import Value
from ..llm.presets import LOCAL
from ..llm.profile import adjusted, checked_profile
from ..llm.profiles import Profile, Profiles
from . import skills
from .format import AgentSettings, Json, SkillDefinition, Workflow
from .git import repository
from .harness.catalogue import harness_lacks
from .reading import read
from .rules import PROJECT, stays_inside

_PLACEHOLDER = "replace-with-your-model"
_TEXTS = ("model", "harness", "gatewayId", "gatewayReasoningOption")
_SKILLS = ("skills", "autoSkills")
_SWITCHES = ("webSearch", "experimentMcp")
_KEYS = (*_TEXTS, *_SKILLS, "mcpServers", *_SWITCHES)
_GIT = "git.enabled"

Locate = Callable[[str], Path]
"""Finds a path that the user gave, or refuses it."""
Folders = dict[str, tuple[str, SkillDefinition] | str]
"""For each Skill that is named by its folder: a name and a definition, or why it cannot be read."""


class Lack(Value):
    agent: str | None
    key: str
    message: str
    rebind: str
    """The binding that does without it."""


class UnboundError(UserError):
    def __init__(self, lacks: Sequence[Lack]) -> None:
        super().__init__(f"The workflow asks for what this installation lacks:\n{tell(lacks)}")
        self.lacks = lacks


def tell(lacks: Sequence[Lack]) -> str:
    lines = (f"- {lack.agent or 'git'}: {lack.message} Rebind: --bind {shlex.quote(lack.rebind)}" for lack in lacks)
    advice = "An empty value means the default; give another after the =. --use-defaults applies them all."
    return "\n".join((*lines, advice))


@dataclass(frozen=True)
class Models:
    """Each agent's profile, from the run's default."""

    profiles: Profiles
    terms: RunTerms

    @property
    def default(self) -> Profile:
        terms = self.terms
        return self.profiles.resolve(
            terms.model, base_url=terms.base_url, window=terms.context_window, tools=terms.tools, vision=terms.vision
        )

    def of(self, agent: AgentSettings, *, by_user: bool = True) -> Profile:
        """Only the user can name a provider that they have not set up."""
        if agent.outside:
            return self.default
        profile = self.profiles.entry(agent.gateway_id).profile if agent.gateway_id else self.default
        if agent.model:
            profile = self._named(profile, agent.model, by_user)
        if option := agent.gateway_reasoning_option:
            profile = checked_profile(dict(profile) | {"reasoning": option})
        profile.check_key(self.profiles.key(profile))
        return adjusted(profile, window=self.terms.context_window, tools=self.terms.tools, vision=self.terms.vision)

    def _named(self, base: Profile, spec: str, by_user: bool) -> Profile:
        try:
            return self.profiles.beside(base, spec)
        except UserError:
            if saved := next(
                (each.profile for each in self.profiles.entries().values() if each.profile.label == spec), None
            ):
                return saved
            # A local model would be downloaded.
            if not by_user or spec.partition(":")[0] == LOCAL:
                raise
            return self.profiles.resolve(spec)


@dataclass(frozen=True)
class Bound:
    workflow: Workflow
    """It holds its Skills itself, so that nothing changes under a run."""
    lacks: Sequence[Lack]

    def complete(self) -> Workflow:
        if self.lacks:
            raise UnboundError(self.lacks)
        return self.workflow


def bind(
    workflow: Workflow,
    folder: Path,
    bindings: Sequence[str],
    models: Models | None,
    connectors: Collection[str],
    locate: Locate,
    *,
    use_defaults: bool = False,
) -> Bound:
    """`folder` is the file's. Without `models`, none is checked. It blocks on the disk."""
    given = {value for binding in bindings for value in _list(binding.partition("=")[2])}
    given -= {name for name in _folders(workflow) if stays_inside(name) and (folder / name).is_dir()}

    def find(skill: str) -> Path:
        return locate(skill) if skill in given else beside(folder, skill)

    workflow = _apply(workflow, bindings)
    folders = _read_folders(workflow, find)
    # A model can lack several things, of which each shows only once the one before is gone.
    while (found := lacks(workflow, models, connectors, folders)) and use_defaults:
        workflow = _apply(workflow, [lack.rebind for lack in found])
    return Bound(_with_skills(workflow, folders), found)


def beside(folder: Path, name: str) -> Path:
    """A path that the file names. Whoever wrote the file gets nothing from outside its folder."""
    path = folder.joinpath(*PureWindowsPath(name).parts) if stays_inside(name) else None
    if path is None or not path.resolve().is_relative_to(folder.resolve()):
        raise UserError(f"{name} is outside the workflow's folder.")
    return path


def lacks(
    workflow: Workflow, models: Models | None, connectors: Collection[str], folders: Folders | None = None
) -> list[Lack]:
    found = [
        Lack(agent=name, key=key, message=message, rebind=f"{name}.{key}={value}")
        for name, agent in workflow.agents.items()
        for key, message, value in (
            *_model_lacks(agent, models),
            *harness_lacks(workflow, name),
            *_other_lacks(agent, connectors, folders or {}),
        )
    ]
    if workflow.git.enabled and not repository.program():
        found.append(Lack(agent=None, key=_GIT, message=repository.MISSING, rebind=f"{_GIT}=false"))
    return found


def _model_lacks(agent: AgentSettings, models: Models | None) -> Iterator[tuple[str, str, str]]:
    if agent.model == _PLACEHOLDER:
        yield "model", f"The model {_PLACEHOLDER} is a placeholder.", ""
    elif models and not agent.outside:
        known = AgentSettings()
        for key, field in (("gatewayId", "gateway_id"), ("model", "model"), (_TEXTS[3], "gateway_reasoning_option")):
            if value := getattr(agent, field):
                known = known.model_copy(update={field: value})
                try:
                    models.of(known)
                except UserError as error:
                    yield key, f"{value} cannot be used. {error}", ""
                    return


def _other_lacks(agent: AgentSettings, connectors: Collection[str], folders: Folders) -> Iterator[tuple[str, str, str]]:
    for key, names in zip(_SKILLS, (agent.skills, agent.auto_skills), strict=True):
        others = (name for name in names if not name.startswith(PROJECT) and name not in skills.built_in())
        found = {name: folders.get(name, f"The Skill {name} is not available.") for name in others}
        if why := {name: each for name, each in found.items() if isinstance(each, str)}:
            yield key, " ".join(why.values()), ",".join(name for name in names if name not in why)
    servers = [server.name for server in agent.mcp_servers]
    if missing := [name for name in servers if name not in connectors]:
        advice = "Add it in the agent's settings, or with `jupyter openai4s workflow connect FILE`."
        kept = ",".join(name for name in servers if name in connectors)
        yield "mcpServers", f"You have no connector {' or '.join(missing)}. {advice}", kept
    if agent.experiment_mcp and os.name != "posix":
        yield "experimentMcp", "Long jobs need Linux or macOS.", "false"


def _folders(workflow: Workflow) -> set[str]:
    named = (name for agent in workflow.agents.values() for name in (*agent.skills, *agent.auto_skills))
    return {name for name in named if not name.startswith((PROJECT, skills.BUILTIN))}


def _read_folders(workflow: Workflow, find: Locate) -> Folders:
    folders: Folders = {}
    for name in sorted(_folders(workflow)):
        try:
            skill = skills.read_folder(folder := find(name))
        except (UserError, OSError) as error:
            folders[name] = str(error)
        else:
            folders[name] = f"{folder.name}-{skills.digest(skill)[:6]}", skill
    return folders


def _with_skills(workflow: Workflow, folders: Folders) -> Workflow:
    found = {name: each for name, each in folders.items() if not isinstance(each, str)}
    definitions = workflow.skill_definitions | dict(found.values())
    taken = {name: PROJECT + key for name, (key, _) in found.items()}
    agents = {
        name: agent.model_copy(
            update={field: [taken.get(x, x) for x in getattr(agent, field)] for field in ("skills", "auto_skills")}
        )
        for name, agent in workflow.agents.items()
    }
    return workflow.model_copy(update={"agents": agents, "skill_definitions": definitions})


def _apply(workflow: Workflow, bindings: Sequence[str]) -> Workflow:
    agents = {name: workflow.settings(name).as_json() for name in workflow.names}
    git = workflow.git.as_json()
    for binding in bindings:
        place, equals, text = binding.partition("=")
        name, _, key = place.rpartition(".")
        if place == _GIT:
            git["enabled"] = _switch(binding, text)
        elif not equals or key not in _KEYS:
            raise UserError(f"The binding {binding!r} is not AGENT.KEY=VALUE. The keys are {', '.join(_KEYS)}.")
        elif name not in (*agents, "*"):
            raise UserError(f"The binding {binding!r} names no agent. They are {', '.join(agents)}; * is all.")
        else:
            for agent in agents.values() if name == "*" else (agents[name],):
                agent[key] = _value(binding, key, text)
    changes: Json = {"agents": dict[str, JsonValue](agents), "git": git}
    return read(workflow.as_json() | changes).valid("With these bindings, the file")


def _value(binding: str, key: str, text: str) -> JsonValue:
    if key in _SWITCHES:
        return _switch(binding, text)
    if key == "mcpServers":
        return [{"name": name} for name in _list(text)]
    return text or None if key in _TEXTS else list[JsonValue](_list(text))


def _list(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split(","))))


def _switch(binding: str, text: str) -> bool:
    if text not in ("", "true", "false"):
        raise UserError(f"The binding {binding!r} takes true or false.")
    return text == "true"
