"""Tools that read the workspace's files."""

import asyncio
import base64
import mimetypes
import os
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ..context.places import may_hold_credentials, visible_files
from ..context.preview import open_text
from ..engine.values import Image, Value
from ..home import is_in_home
from ..ledger.blobs import STATE_FOLDER
from ..ledger.redaction import CREDENTIAL_FILE
from .tool import OUTSIDE, Done, Need, Plan, Scene, Tool, ToolError

_LARGEST_IMAGE = 3_500_000
_LARGEST_SEARCHED = 20_000_000
_LONGEST_LINE = 1_000_000
_MOST_ENTRIES = 300
_MOST_MATCHES = 100
_MOST_SEARCHED = 20_000


def locate(scene: Scene, name: str) -> tuple[Path, tuple[str, ...]]:
    """The real path, links resolved, and the reasons to ask before it is touched."""
    try:
        path = (scene.workspace / Path(name).expanduser()).resolve()
    except (RuntimeError, ValueError):
        raise ToolError(f"{name!r} is not a usable path.") from None
    if is_in_home(path):
        raise ToolError("That folder holds the user's keys and rules, and no tool touches it.")
    reasons = [] if path.is_relative_to((scene.surroundings or scene.workspace).resolve()) else [OUTSIDE]
    reasons += ["may hold credentials"] * may_hold_credentials(path)
    return path, tuple(reasons)


def reading(scene: Scene, name: str, *, folder: bool) -> tuple[Path, Need]:
    path, reasons = locate(scene, name)
    if not reasons:
        return path, Need(f"Let the agent read {name}?", changes=False, path=path, scope=path)
    # Allowing one file allows its neighbours, unless they are all that the user has.
    broad = Path.home().resolve().is_relative_to(path.parent) or CREDENTIAL_FILE.fullmatch(path.name)
    scope = path if folder or broad else path.parent
    shown = os.path.relpath(scope, scene.workspace.resolve())
    return path, Need(
        f"Let the agent read {shown} from now on?", changes=False, reasons=reasons, path=path, scope=scope
    )


class ListDir(Tool["ListDir.Arguments"]):
    name = "list_dir"
    description = "List a folder."
    reads_only = True

    class Arguments(Value):
        path: str = "."

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        path, need = reading(scene, arguments.path, folder=True)

        def listing() -> Done:
            if not path.is_dir():
                raise ToolError(f"There is no folder {arguments.path}.")
            with os.scandir(path) as found:
                entries = sorted((entry for entry in found if entry.name != STATE_FOLDER), key=lambda entry: entry.name)
            lines = []
            for entry in entries[:_MOST_ENTRIES]:
                # A temporary file may be gone by now.
                with suppress(FileNotFoundError):
                    about = "/" if entry.is_dir() else f" ({entry.stat(follow_symlinks=False).st_size:,} bytes)"
                    lines.append(entry.name + about)
            lines += [f"… and {len(entries) - _MOST_ENTRIES:,} more"] * (len(entries) > _MOST_ENTRIES)
            return Done("\n".join(lines) or "The folder is empty.", value=[entry.name for entry in entries])

        title = "List the workspace" if arguments.path == "." else f"List {arguments.path}"
        return Plan(title, lambda _: asyncio.to_thread(listing), need)


class ReadFile(Tool["ReadFile.Arguments"]):
    name = "read_file"
    description = "Read a text file from start_line on, or look at an image."
    reads_only = True

    class Arguments(Value):
        path: str
        start_line: Annotated[int, Field(ge=1, le=10**9)] = 1

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        path, need = reading(scene, arguments.path, folder=False)

        def read() -> Done:
            if not path.is_file():
                raise ToolError(f"There is no file {arguments.path}.")
            media_type = mimetypes.guess_type(path.name)[0]
            if media_type in ("image/png", "image/jpeg"):
                if not scene.vision or path.stat().st_size > _LARGEST_IMAGE:
                    return Done(f"{arguments.path} is an image that you cannot be shown.")
                image = Image(media_type=media_type, data=base64.b64encode(path.read_bytes()).decode())
                return Done(f"{arguments.path} is attached.", images=(image,))
            page = _page(path, arguments.start_line, scene.cap - 100)
            start = arguments.start_line
            nothing = "The file is empty." if start == 1 else f"The file has fewer than {start} lines."
            return Done(page or nothing, value=page)

        return Plan(f"Read {arguments.path}", lambda _: asyncio.to_thread(read), need)


def _lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        while line := file.readline(_LONGEST_LINE):
            if "\0" in line:
                raise ToolError(
                    f"{path.name} is not UTF-8 text. Open it in a cell, with the library or encoding that it needs."
                )
            yield line


def _page(path: Path, start: int, cap: int) -> str:
    page: list[str] = []
    for number, line in enumerate(islice(_lines(path), start - 1, None), start):
        cap -= len(line)
        if cap < 0 and page:
            return f"{''.join(page)}[The file goes on: read it with start_line={number}.]"
        page.append(line)
    return "".join(page)


class SearchFiles(Tool["SearchFiles.Arguments"]):
    name = "search_files"
    description = "Find lines that contain a text, in any case, in files under path whose name fits glob."
    reads_only = True

    class Arguments(Value):
        pattern: str
        path: str = "."
        glob: str = "*"

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        root, need = reading(scene, arguments.path, folder=True)
        forbidden, wanted = scene.forbids_reading(), arguments.pattern.lower()

        def matches(files: list[Path]) -> Iterator[str]:
            for path in files:
                if not fnmatch(path.name, arguments.glob.rpartition("/")[2]) or forbidden(path):
                    continue
                try:
                    if path.stat().st_size > _LARGEST_SEARCHED and path != root:
                        continue
                    for number, line in enumerate(_lines(path), 1):
                        if wanted in line.lower():
                            place = os.path.relpath(path, scene.workspace.resolve())
                            yield f"{place}:{number}: {scene.redactor.text(line).strip()[:200]}"
                except (OSError, ToolError):
                    continue

        def search() -> Done:
            if not root.exists():
                raise ToolError(f"There is no file or folder {arguments.path}.")
            files = [root] if root.is_file() else list(islice(visible_files(root), _MOST_SEARCHED))
            found = list(islice(matches(files), _MOST_MATCHES))
            stopped = len(found) == _MOST_MATCHES or len(files) == _MOST_SEARCHED
            lines = (found or ["No match."]) + ["The search stopped at its limit; narrow it."] * stopped
            return Done("\n".join(lines), value=list(found))

        return Plan(f"Search for “{arguments.pattern}”", lambda _: asyncio.to_thread(search), need)
