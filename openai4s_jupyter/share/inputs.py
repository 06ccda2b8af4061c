"""The files of a workspace that could be a notebook's inputs."""

import filecmp
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath

from ..context.standing import INSTRUCTIONS_FILE, MEMORY_FILE
from ..engine.errors import UserError
from ..inkernel.protocol import is_recordable
from ..ledger.blobs import STATE_FOLDER
from .code import Code, read_code
from .folder import MANIFEST

LARGEST_FILE = 100_000_000
"""GitHub refuses a larger one."""
MOST_FILES = 100_000
_MOST_TRIED_FILES, _MOST_TRIED_BYTES = 5000, 1_000_000_000
_NEVER = {STATE_FOLDER, ".git", ".ipynb_checkpoints", "__pycache__", "node_modules", "binder", ".binder"}
# The workspace is often the home folder.
_NEVER |= {".ssh", ".aws", ".gnupg", ".config", ".local", ".cache", ".jupyter", ".ipython", ".conda", ".npm"}
_NOT_DATA = ("pyvenv.cfg", "conda-meta", MANIFEST)
_LANGUAGES = {".py": "python", ".r": "r"}


class Workspace:
    """Paths are relative, with forward slashes. It is only ever read."""

    def __init__(self, notebook: Path, first_read: Mapping[str, Path], store: Path) -> None:
        self.root = notebook.parent.resolve()
        self.first_read = first_read
        self._notebook, self._store = notebook.name, store

    @cached_property
    def sizes(self) -> dict[str, int]:
        sizes = dict(islice(self._walk(), MOST_FILES))
        sizes |= {name: kept.stat().st_size for name, kept in self.first_read.items()}
        sizes.pop(self._notebook, None)
        return sizes

    def _walk(self) -> Iterator[tuple[str, int]]:
        folders = [self.root]
        for folder in folders:
            for path in sorted(folder.glob("*")):
                # A temporary file may be gone by now.
                with suppress(FileNotFoundError, PermissionError):
                    if path.is_file():
                        yield path.relative_to(self.root).as_posix(), path.stat().st_size
                    elif path.is_dir() and not (path.is_symlink() or path.name in _NEVER or _is_not_data(path)):
                        folders.append(path)

    def obstacle(self, name: str) -> str:
        """Why it cannot go into a bundle, and what to do."""
        if not (real := (self.root / name).resolve()).is_relative_to(self.root):
            return f"{name} is a link to {real}, outside the workspace. Put a real copy in its place."
        if real.name in (INSTRUCTIONS_FILE, MEMORY_FILE) or real.is_relative_to(self.root / STATE_FOLDER):
            return f"{name} is the agent's rules, memory or ledger, which never go out. Copy what is needed to a file."
        if (size := self.sizes.get(name, 0)) > LARGEST_FILE:
            limit = f"{size // 10**6} MB, and a bundle takes files up to {LARGEST_FILE // 10**6} MB"
            return f"{name} has {limit}. Use an extract, or publish it and download it in a cell."
        return ""

    def named_by(self, texts: Collection[str]) -> set[str]:
        """Includes what lies behind a link, so that it can be reported."""
        patterns = {_normal(text) for text in texts if len(text) < 300 and is_recordable(text)} - {"."}
        found = patterns & self.sizes.keys()
        for pattern in patterns - found:
            if "*" in pattern:
                found |= {name for name in self.sizes if _matches(name, pattern)}
            elif not any(other.startswith(f"{pattern}/") for other in patterns):
                found |= {name for name in self.sizes if name.startswith(f"{pattern}/")}
        folders = {text.partition("/")[0] for text in patterns} - {"", ".."}
        return found | {name for name in folders if os.path.islink(self.root / name) and self.obstacle(name)}  # noqa: PTH114

    def named_in(self, error: str) -> set[str]:
        words = set(re.findall(r"[^\s'\"`:]+", error)) | set(re.findall(r"['\"]([^'\"\n]+)['\"]", error))
        return {name for word in words for name in _tails(word.rstrip(".,")) if name in self.sizes}

    def modules(self, imports: Iterable[str]) -> set[str]:
        """The local files that importing these may load."""
        paths = {"/".join(name.split(".")[:depth]) for name in imports for depth in range(1, name.count(".") + 2)}
        return {file for path in paths for file in (f"{path}.py", f"{path}/__init__.py") if file in self.sizes}

    def code_in(self, names: Iterable[str]) -> dict[str, Code]:
        found = {}
        for name in sorted(names):
            if (language := _LANGUAGES.get(PurePosixPath(name).suffix.lower())) and not self.obstacle(name):
                [found[name]] = read_code([self.snapshot(name).read_text("utf-8", "replace")], language)
        return found

    def guess(self, code: Sequence[Code]) -> set[str]:
        """What the code names, and what the local modules among that name in turn."""
        found, unread = set[str](), list(code)
        while unread:
            texts = {text for each in unread for text in each.texts}
            new = (self.named_by(texts) | self.modules(name for each in unread for name in each.imports)) - found
            found |= new
            unread = list(self.code_in(new).values())
        return found

    def affordable(self, names: Iterable[str]) -> set[str]:
        """As many of these as one replay may try, the smallest first."""
        chosen, total = set[str](), 0
        for name in sorted(names, key=lambda name: self.sizes.get(name, 0)):
            if not self.obstacle(name):
                total += self.sizes[name]
                if total > _MOST_TRIED_BYTES or len(chosen) == _MOST_TRIED_FILES:
                    break
                chosen.add(name)
        return chosen

    def changed(self, names: Collection[str]) -> list[str]:
        """Those that no longer hold what a cell first read."""
        kept = ((name, blob) for name, blob in sorted(self.first_read.items()) if name in names)
        return [name for name, blob in kept if not filecmp.cmp(blob, self.snapshot(name), shallow=False)]

    def snapshot(self, name: str, *, as_first_read: bool = False) -> Path:
        """A copy, so that what goes out is what was verified even if the user's file changes meanwhile."""
        if as_first_read and name in self.first_read:
            return self.first_read[name]
        if not (copy := self._store / name).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            original = self.root / name
            try:
                shutil.copy2(original if original.exists() else self.first_read.get(name, original), copy)
            except OSError as error:
                raise UserError(f"Cannot copy {original}: {error.strerror}.") from None
        return copy


def _is_not_data(folder: Path) -> bool:
    return any(os.path.lexists(folder / sign) for sign in _NOT_DATA)


def _normal(text: str) -> str:
    return Path(os.path.normpath(text.removeprefix("sqlite:///"))).as_posix()


def _matches(name: str, pattern: str) -> bool:
    """A computed part is taken to be one level, and a pattern must say more than that."""
    level = "**" in pattern or name.count("/") == pattern.count("/")
    return level and bool(re.search(r"\w", pattern)) and fnmatchcase(name, pattern.replace("**/", "*"))


def _tails(path: str) -> Iterator[str]:
    parts = _normal(path or ".").split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))
