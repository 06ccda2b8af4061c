"""Where standing context is kept, and how its files are read."""

import os
import re
import stat
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..engine.errors import UserError
from ..home import is_in_home
from ..ledger.redaction import CREDENTIAL_FILE

Scope = Literal["built-in", "personal", "workspace"]

LARGEST_FILE = 1_000_000
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r"^([\w-]+)[ \t]*:(.*(?:\n(?![\w-]+[ \t]*:).*)*)", re.MULTILINE)
_PLAIN = re.compile(r"[^\"'>|\[{#\n-][^\n]*")


class UnreadableError(UserError):
    """The message goes after the file's name."""


@dataclass(frozen=True)
class Place:
    scope: Scope
    folder: Path
    label: str
    """How the folder is written before a name in it."""
    forbidden: Callable[[Path], bool] | None = None

    @property
    def kit(self) -> str:
        """What comes before `skills` and `specialists`."""
        return ".agents/" if self.scope == "workspace" else ""

    def check(self, path: str | Path, *, may_be_linked: bool = True) -> None:
        """Whoever wrote a workspace gets nothing of the user's sent to the model by a link."""
        real = Path(os.path.realpath(path)) if may_be_linked else None
        if real and self.scope == "workspace" and (is_private(real) or not real.is_relative_to(self.folder)):
            raise UnreadableError("is a link to something outside its folder or private. Replace it with a copy.")
        if self.forbidden and self.forbidden(real or Path(path)):
            raise UnreadableError("is behind a standing rule that forbids reading it.")


def is_private(real: Path) -> bool:
    """Then it is never sent unasked."""
    return may_hold_credentials(real) or is_in_home(real)


def may_hold_credentials(real: Path) -> bool:
    """A clone's `.git` is the user's own, and a remote's address can hold a token."""
    return bool(CREDENTIAL_FILE.fullmatch(real.name)) or ".git" in real.parts


def personal_place(forbidden: Callable[[Path], bool] | None = None) -> Place:
    folder = Path(os.environ.get("OPENAI4S_AGENTS_DIR") or "~/.agents").expanduser()
    is_at_home = folder.is_relative_to(Path.home())
    label = f"~/{folder.relative_to(Path.home()).as_posix()}" if is_at_home else folder.as_posix()
    return Place("personal", folder.resolve(), f"{label}/", forbidden)


def workspace_places(workspace: Path, forbidden: Callable[[Path], bool] | None = None) -> list[Place]:
    """From the repository's root down to the workspace. Outside a repository, only the workspace."""
    workspace = workspace.resolve()
    folders = [workspace, *workspace.parents]
    height = next((index for index, folder in enumerate(folders) if os.path.lexists(folder / ".git")), 0)
    return [Place("workspace", folders[up], "../" * up, forbidden) for up in range(height, -1, -1)]


def read_text(path: str | Path) -> str:
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path for each of many Skills is slow
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableError("is not a file.")
        if status.st_size > LARGEST_FILE:
            raise UnreadableError(f"is larger than {LARGEST_FILE:,} bytes. Shorten it.")
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            text = file.read().decode()
    except UnicodeError:
        text = "\0"
    except OSError as error:
        raise UnreadableError(f"cannot be read: {error.strerror}.") from None
    if "\0" in text:
        raise UnreadableError("is not UTF-8 text. Save it as UTF-8.")
    return clean(text)


def clean(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def visible_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in ("node_modules", "__pycache__"))
        for name in sorted(names):
            path = Path(parent, name)
            if name[0] != "." and not CREDENTIAL_FILE.fullmatch(name) and not path.is_symlink() and path.is_file():
                yield path


def split_front_matter(text: str, keys: Collection[str] | None = None) -> tuple[dict[str, object], str]:
    """The fields, or only those of `keys`, and the body."""
    if not (found := _FRONT_MATTER.match(text)):
        return {}, text.strip()
    entries = (entry for entry in _ENTRY.finditer(found[1]) if keys is None or entry[1] in keys)
    return {entry[1]: _value(entry[1], entry[2]) for entry in entries}, text[found.end() :].strip()


def _value(key: str, text: str) -> object:
    # People write "Use when: …" without the quotes that YAML wants, and other agents take it.
    if _PLAIN.fullmatch(text.strip()):
        return text.strip()
    import yaml

    try:
        return yaml.load(f"value: {text}", yaml.BaseLoader)["value"]
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        raise UnreadableError(f"has a field {key} that is not valid YAML.") from None
