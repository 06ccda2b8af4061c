"""Finds where a cell appears to reach outside the bundle. It catches mistakes; it is no sandbox."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..inkernel.protocol import is_recordable
from ..tools.screen import INSTALLS, NETWORK, screen
from .code import Code

DATABASE = "uses a database server"

_DRIVERS = re.compile(
    r"(?:psycopg2?|pymysql|MySQLdb|mysql\.connector|pyodbc|pymongo|redis|oracledb|asyncpg|snowflake)\.|R:dbConnect$"
)
_FETCHES = re.compile(r"\b(?:curl|wget|ssh|scp|rsync|aws|gsutil|gdown|git\s+(?:clone|pull|push|fetch))\b")
_OUTSIDE = re.compile(r"/[\w.]|~/|~\\|[A-Za-z]:[/\\]|\$HOME\b|(?:.*[/\\])?\.\.(?:[/\\]|$)")
_EVERYWHERE = re.compile(r"/(?:dev|proc|bin|usr/bin)/")


@dataclass(frozen=True)
class Reach:
    paths: tuple[str, ...]
    services: tuple[str, ...]
    """The network, a database or an installer, in words."""

    @property
    def reasons(self) -> tuple[str, ...]:
        return (*(f"uses {path}, outside the bundle" for path in self.paths), *self.services)


def reach_of(code: Code) -> Reach:
    screened = screen(code.source, "r" if code.is_r else "python", Path(os.devnull), lambda _: True)
    services = {reason for reason in screened if reason in (NETWORK, INSTALLS)}
    if any(_FETCHES.search(command) for command in code.commands):
        services.add(NETWORK)
    if any(_DRIVERS.match(call.name) for call in code.calls) and "SQLite" not in code.source:
        services.add(DATABASE)
    paths = {text for text in code.texts if _is_outside(text)}
    paths |= {"the home folder" for call in code.calls if call.name.endswith("Path.home")}
    return Reach(tuple(sorted(paths)), tuple(sorted(services)))


def _is_outside(text: str) -> bool:
    if not _OUTSIDE.match(text) or _EVERYWHERE.match(text) or not is_recordable(text):
        return False
    if text.startswith("/"):
        # "/day" in a label is no path, since no such folder exists.
        return os.path.lexists(Path(*Path(text).parts[:2]))
    return ".." not in text or os.path.normpath(text).startswith("..")
