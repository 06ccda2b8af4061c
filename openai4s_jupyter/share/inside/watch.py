"""Logs what a replay's cells open, import, draw and connect to, and refuses what a stranger could not do."""

from __future__ import annotations

import copy
import ipaddress
import json
import os
import sys
from pathlib import Path, PurePath
from typing import Any

from IPython.core.getipython import get_ipython

_WRITING = os.O_WRONLY | os.O_RDWR
_LOOKS = {"os.listdir", "os.scandir", "os.chdir"}
# The events that change files, with how many of their first arguments are paths.
_CHANGES = {"os.remove": 1, "os.rmdir": 1, "os.rename": 2, "os.mkdir": 1, "os.truncate": 1, "shutil.rmtree": 1}


def _within(path: str, folders: list[str]) -> bool:
    return any(path == folder or path.startswith(folder.rstrip(os.sep) + os.sep) for folder in folders)


def _has_drawn_without_a_seed() -> bool:
    """From NumPy's own generator, which pandas, SciPy and scikit-learn use too. Seeding it drops its first entropy."""
    bits = getattr(getattr(sys.modules.get("numpy.random.mtrand"), "_rand", None), "_bit_generator", None)
    sequence: Any = getattr(bits, "_seed_seq", None)
    if bits is None or not isinstance(getattr(sequence, "entropy", None), int) or sequence.entropy < 2**64:
        return False
    return bool(type(bits)(sequence).random_raw() != copy.deepcopy(bits).random_raw())


class Watch:
    def __init__(self, log: str, own: list[str], system: list[str], workspace: str, allowed: list[str]) -> None:
        self._log = os.open(log, os.O_WRONLY | os.O_APPEND)
        self._folder = os.path.realpath(Path.cwd())
        self._own, self._system, self._workspace, self._allowed = own, system, workspace, allowed
        self._modules, self._searched = set(sys.modules), set(map(os.path.realpath, sys.path))
        shell: Any = get_ipython()
        self._shell = shell
        self._shell.events.register("post_run_cell", self._after_cell)
        sys.addaudithook(self._hear)

    def _note(self, kind: str, what: str) -> None:
        os.write(self._log, f"{json.dumps([kind, what])}\n".encode())

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._use(arguments[0], writing=bool(arguments[2] & _WRITING))
        elif event in _LOOKS or event == "sqlite3.connect":
            self._use(arguments[0], writing=False)
        elif event in _CHANGES:
            for path in arguments[: _CHANGES[event]]:
                if event != "os.mkdir" or not os.path.lexists(path):
                    self._use(path, writing=True)
        elif event == "socket.connect" and isinstance(arguments[1], tuple):
            self._connect(str(arguments[1][0]))

    def _is_outside(self, path: str) -> bool:
        return not _within(path, self._own) and (_within(path, [self._workspace]) or not _within(path, self._system))

    def _use(self, name: object, *, writing: bool) -> None:
        if not isinstance(name, (str, bytes, os.PathLike)):
            return
        path = os.path.realpath(os.fsdecode(name))
        if _within(path, [self._folder]):
            if not writing:
                self._note("read", os.path.relpath(path, self._folder))
        elif self._is_outside(path) and (writing or os.path.lexists(path)):
            # Python lists these whenever it looks for a package, and does without them.
            if writing or path not in self._searched:
                self._note("outside", path)
            if "paths" not in self._allowed or (writing and _within(path, [self._workspace])):
                raise PermissionError(f"{path} is outside the bundle")

    def _connect(self, host: str) -> None:
        if "network" not in self._allowed:
            self._note("refused", host)
            raise PermissionError(f"A connection to {host} was not confirmed")
        try:
            public = ipaddress.ip_address(host).is_global
        except ValueError:
            public = "." in host
        self._note("network" if public else "private", host)

    def _after_cell(self, _: object = None) -> None:
        for name in set(sys.modules) - self._modules:
            self._modules.add(name)
            if name.count(".") < 2:
                self._note("module", name)
        if _has_drawn_without_a_seed():
            self._note("chance", "numpy")
        # Python hears nothing of a file that a C library opens, but its path is often in a variable.
        for name, value in list(self._shell.user_ns.items()):
            if not name.startswith("_") and (type(value) is str or issubclass(type(value), PurePath)):
                path = str(value)
                is_file = os.path.isabs(path) and os.path.isfile(path)  # noqa: PTH113, PTH117
                if is_file and self._is_outside(os.path.realpath(path)):
                    self._note("outside", path)
