"""The first lines of the data files that a prompt names."""

import codecs
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

from .places import is_private

_SUFFIX = re.compile(r"\.(?:csv|tsv|tab|txt|dat|json|jsonl|ndjson)\b", re.IGNORECASE)
_MOST_FILES = 3
_MOST_WORDS = 8
_LINES = 4
_MOST_TITLE_LINES = 12


def open_text(path: Path) -> TextIO:
    """Excel's "Unicode text" and PowerShell write UTF-16."""
    with path.open("rb") as file:
        is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return path.open(encoding="utf-16" if is_wide else "utf-8-sig", errors="replace")


def named_files(prompt: str, workspace: Path) -> list[Path]:
    """Names may have spaces, so each run of words that ends in a suffix is tried, the longest first."""
    found: dict[Path, None] = {}
    for suffix in list(_SUFFIX.finditer(prompt))[:20]:
        tail = prompt[max(0, suffix.start() - 200) : suffix.end()]
        starts = [0, *(gap.end() for gap in re.finditer(r"[\s\"'`(“‘:@,]|[^\x00-\x7f](?=[\x00-\x7f])", tail))]
        for start in starts[-_MOST_WORDS:]:
            path = inside(workspace, tail[start:])
            if path:
                found[path] = None
                break
    return list(found)[:_MOST_FILES]


def inside(workspace: Path, name: str) -> Path | None:
    try:
        path = workspace / name
        within = path.resolve().relative_to(workspace.resolve()) if path.is_file() else None
        # The workspace may be known by a link, and the file by its real path.
        return within and (path if path.is_relative_to(workspace) else workspace / within)
    except (OSError, ValueError):
        return None


def head_of(path: Path, is_forbidden: Callable[[Path], bool]) -> list[str]:
    """The lines of a file's start, if they may be sent without a question."""
    if is_private(real := path.resolve()) or is_forbidden(real):
        return []
    with open_text(real) as file:
        return file.read(65_536).splitlines()


def previews(prompt: str, workspace: Path, is_forbidden: Callable[[Path], bool]) -> Iterator[tuple[str, list[str]]]:
    """Each file's name and its first lines as they are, so that a title row or a semicolon shows."""
    for path in named_files(prompt, workspace):
        try:
            lines = [line for line in head_of(path, is_forbidden) if line.strip()]
        except OSError:
            continue
        if lines:
            titles = next((index for index, line in enumerate(lines[:_MOST_TITLE_LINES]) if _is_row(line)), 0)
            yield path.relative_to(workspace).as_posix(), lines[: titles + _LINES]


def _is_row(line: str) -> bool:
    return not line.startswith("#") and sum(bool(field.strip()) for field in re.split("[,;\t]", line)) > 1
