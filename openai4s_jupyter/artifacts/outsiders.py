"""Asks Linux which files are open for writing in programs that are no part of a kernel. Elsewhere it finds none."""

import re
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

_PROCESSES = Path("/proc")
# The last of a process's numbers is the one by which it knows itself, also in a sandbox.
_NUMBERS = re.compile(rb"^PPid:\s+(\d+)$.*^NSpid:[^\n]*\s(\d+)$", re.MULTILINE | re.DOTALL)


def written_by_outsiders(root: Path, paths: Collection[str], kernel_pid: int) -> set[str]:
    wanted, found = {root / path: path for path in paths}, set()
    for process in _PROCESSES.glob("[0-9]*"):
        with suppress(OSError):
            for descriptor in (process / "fd").iterdir():
                with suppress(OSError):
                    path = wanted.get(descriptor.readlink())
                    if path and descriptor.lstat().st_mode & stat.S_IWUSR and _is_outsider(process, kernel_pid):
                        found.add(path)
    return found


def _is_outsider(process: Path, kernel_pid: int) -> bool:
    numbers = _NUMBERS.search((process / "status").read_bytes())
    if numbers is None or int(numbers[2]) == kernel_pid:
        return False
    return numbers[1] == b"0" or _is_outsider(_PROCESSES / numbers[1].decode(), kernel_pid)
