"""Sees which files the agent's cell opens through Python, and lets the server keep one before it changes."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import site
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any

from .bridge import Bridge, Run
from .protocol import is_recordable

_MOST_FILES = 1000
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr", "/lib", "/var/cache", "/System", "/Library")

Paths = tuple[Iterable[Any], Iterable[Any]]


def _opened(path: Any, mode: Any, flags: int) -> Paths:
    # A file that is added to is an input as well.
    return [path] * (not flags & (os.O_TRUNC | os.O_EXCL)), [path] * bool(flags & _WRITING)


def _in(folder: int | None, path: Any) -> list[Any]:
    """A name in an open folder comes from `shutil.rmtree`, which has announced the whole tree."""
    return [path] if folder in (None, -1) else []


_EVENTS: dict[str, Callable[..., Paths]] = {
    "open": _opened,
    "os.remove": lambda path, folder: ((), _in(folder, path)),
    "os.rename": lambda old, new, *folders: (_in(folders[0], old), _in(folders[0], old) + _in(folders[1], new)),
    "os.truncate": lambda path, length: ((), [path]),
    "shutil.rmtree": lambda path, *folder: ((), [path]),
    "sqlite3.connect": lambda path: ([path], [path] * (path not in ("", ":memory:"))),
}


class FileHook:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._pid = os.getpid()
        self._thread = threading.local()
        installed = (sys.prefix, sys.base_prefix, site.getusersitepackages(), *_SYSTEM)
        self._installed = tuple(os.path.join(folder, "") for folder in installed)  # noqa: PTH118

    def listeners(self) -> dict[str, Callable[[str, tuple[Any, ...]], None]]:
        """By audit event."""
        return dict.fromkeys(_EVENTS, self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        run = self._bridge.calling_run()
        if run is None or not run.folder or os.getpid() != self._pid or getattr(self._thread, "busy", False):
            return
        self._thread.busy = True
        try:
            # An error here would come out of the user's own call, which may well succeed without us.
            with contextlib.suppress(OSError, TypeError, ValueError):
                reads, writes = _EVENTS[event](*arguments)
                if len(run.reads) < _MOST_FILES:
                    run.reads.update(path for path in self._paths(run, reads) if path not in run.claimed)
                self._claim(run, writes, follow_links=event not in ("os.remove", "os.rename"))
        finally:
            self._thread.busy = False

    def _claim(self, run: Run, writes: Iterable[Any], *, follow_links: bool) -> None:
        new = [path for path in self._paths(run, writes) if path not in run.claimed and "__pycache__" not in path]
        if new and len(run.claimed) < _MOST_FILES and self._bridge.can_wait():
            self._bridge.before_writing(run, [os.path.realpath(path) for path in new] if follow_links else new)
            # Only now, or another thread would write there while the copy is being made.
            run.claimed.update(new)

    def _paths(self, run: Run, given: Iterable[Any]) -> Iterable[str]:
        for name in (name for name in given if not isinstance(name, int)):
            path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100 - this runs for each file of each import
            if not is_recordable(path):
                continue
            if path.startswith(run.folder):
                within = path[len(run.folder) - 1 :]
            elif path.startswith(self._installed):
                continue
            else:
                within = path
            if f"{os.sep}." in os.path.dirname(within) or "site-packages" in within:  # noqa: PTH120
                continue
            # An import that finds its cache never opens the source.
            yield importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
