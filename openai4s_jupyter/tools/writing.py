"""Tools that change files, keeping what was there so that the turn can be undone."""

import asyncio
from collections.abc import Callable, Iterator
from pathlib import Path

from ..engine.values import Value
from ..home import replace_file
from ..ledger.blobs import STATE_FOLDER
from .cells import replace_once
from .files import locate
from .permission import refuse_placeholders
from .tool import Done, Need, Plan, Scene, Tool, ToolError

LARGEST_FILE = 10_000_000


def _content(path: Path, name: str) -> bytes | None:
    if not path.exists():
        return None
    if not path.is_file() or path.stat().st_size > LARGEST_FILE:
        raise ToolError(f"{name} is not a file of at most {LARGEST_FILE:,} bytes. Change it from a cell.")
    return path.read_bytes()


def reasons_to_ask(scene: Scene, path: Path) -> Iterator[str]:
    if path.exists() and not scene.created(path):
        yield "overwrites a file that the agent did not create"
    if ".git" in path.parts:
        yield "changes Git's own files"


def writable(scene: Scene, name: str) -> tuple[Path, tuple[str, ...]]:
    """As `locate`, but it refuses what no tool may write."""
    path, reasons = locate(scene, name)
    own = scene.workspace.resolve()
    if scene.surroundings and not path.is_relative_to(own):
        raise ToolError(f"{name} is read-only. You can write only in your own folder.")
    if STATE_FOLDER in (part.lower() for part in (path.relative_to(own) if scene.surroundings else path).parts):
        raise ToolError(f"Nothing can be written under {STATE_FOLDER}/.")
    if path.suffix.lower() == ".ipynb":
        raise ToolError("A notebook is changed with edit_cell, insert_cell and delete_cell, not as a file.")
    return path, reasons


async def _plan(scene: Scene, verb: str, name: str, change: Callable[[str | None], str]) -> Plan:
    path, reasons = writable(scene, name)
    before = await asyncio.to_thread(_content, path, name)
    try:
        old = None if before is None else before.decode()
    except UnicodeDecodeError:
        raise ToolError(f"{name} is not UTF-8 text. Change it from a cell.") from None
    if old and scene.redactor.text(old) != old:
        raise ToolError(f"{name} holds a secret, so the ledger could not restore it. Ask the user to change it.")
    proposed = change(old)
    refuse_placeholders(scene.redactor.text(proposed))
    reasons += tuple(reasons_to_ask(scene, path))

    async def write(text: str) -> Done:
        refuse_placeholders(scene.redactor.text(text))
        after = text.encode()

        def replace() -> None:
            if _content(path, name) != before:
                raise ToolError(f"{name} changed meanwhile, so it was left as it is. Read it again.")
            replace_file(path, after)

        await scene.change_file(path, replace)
        return Done(f"Wrote {name} ({len(after):,} bytes).")

    language = path.suffix.removeprefix(".")
    need = Need(f"{verb} {name}?", True, proposed, old, language, editable=True, reasons=reasons, path=path)
    return Plan(f"{verb} {name}", write, need)


class WriteFile(Tool["WriteFile.Arguments"]):
    name = "write_file"
    description = "Write a text file."

    class Arguments(Value):
        path: str
        content: str

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        return await _plan(scene, "Write", arguments.path, lambda _: arguments.content)


class EditFile(Tool["EditFile.Arguments"]):
    name = "edit_file"
    description = "Replace the one occurrence of old in a text file with new."

    class Arguments(Value):
        path: str
        old: str
        new: str

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        def change(text: str | None) -> str:
            if text is None:
                raise ToolError(f"There is no file {arguments.path}.")
            # The model reads every line end as \n, and the file keeps its own.
            end = "\r\n" if "\r\n" in text else "\n"
            old, new = (part.replace("\r\n", "\n").replace("\n", end) for part in (arguments.old, arguments.new))
            return replace_once(text, old, new)

        return await _plan(scene, "Edit", arguments.path, change)
