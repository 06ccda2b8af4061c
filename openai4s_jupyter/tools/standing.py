"""Tools that read a Skill and add to memory."""

import asyncio
import os
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ..context.places import UnreadableError, personal_place, workspace_places
from ..context.skills import Skill
from ..context.standing import MEMORY_FILE, read_notes
from ..engine.values import Value
from .permission import refuse_placeholders
from .tool import Done, Need, Plan, Scene, Tool, ToolError

Skills = Callable[[], Mapping[str, Skill]]
"""Those that the frame may use."""


class UseSkill(Tool["UseSkill.Arguments"]):
    name = "use_skill"
    description = "Read a Skill, or a file of it."
    reads_only = True

    class Arguments(Value):
        name: str
        file: str = ""

    def __init__(self, skills: Skills) -> None:
        self._skills = skills

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        skills, file = self._skills(), arguments.file
        if (skill := skills.get(arguments.name)) is None:
            near = "".join(f" Did you mean {name}?" for name in get_close_matches(arguments.name[:200], skills, 1))
            raise ToolError(f"You have no Skill {arguments.name!r}.{near}")
        title = f"Read {file} of the Skill {skill.name}" if file else f"Use the Skill {skill.name}"
        return Plan(title, lambda _: asyncio.to_thread(lambda: Done(skill.read(file) if file else skill.load())))


class Remember(Tool["Remember.Arguments"]):
    name = "remember"
    description = "Save a lasting fact for later chats here, or if personal everywhere."

    class Arguments(Value):
        note: Annotated[str, Field(pattern=r"\S", max_length=2000)]
        personal: bool = False

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        if scene.surroundings:
            raise ToolError("You can write only in your own folder. Put the note in your answer instead.")
        refuse_placeholders(arguments.note)
        place = personal_place() if arguments.personal else workspace_places(scene.workspace)[-1]
        path, label = Path(os.path.realpath(place.folder / MEMORY_FILE)), place.label + MEMORY_FILE

        async def add(note: str) -> Done:
            line = f"- {' '.join(scene.redactor.text(note).split())}"
            try:
                if line in (await asyncio.to_thread(read_notes, place, MEMORY_FILE)).splitlines():
                    return Done(f"{label} has that already.")
            except UnreadableError as error:
                raise ToolError(f"Nothing was saved: {label} {error}") from None
            if arguments.personal:
                await asyncio.to_thread(_append, path, line)
            else:
                await scene.change_file(path, lambda: _append(path, line))
            return Done(f"Saved in {label}.")

        whose = "your personal" if arguments.personal else "the workspace's"
        need = Need(
            f"Add this to {whose} memory?",
            source=scene.redactor.text(arguments.note),
            editable=True,
            reasons=("is read in all your workspaces",) * arguments.personal,
            path=path,
        )
        return Plan(f"Add to {whose} memory", add, need)


def _append(path: Path, line: str) -> None:
    """In one write at the end, so that children who remember at the same time lose nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        file.seek(0)
        old = file.read()
        end = b"\r\n" if b"\r\n" in old else b"\n"
        file.write(end * (old[-1:] not in b"\n") + line.encode() + end)
