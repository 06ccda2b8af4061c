"""Which files a chat wrote, and which of them it created."""

from pathlib import Path

from ..engine.events import Event, FilesTouched
from .places import Signature, scratch_path, signature


class Written:
    def __init__(self) -> None:
        self._paths: set[str] = set()
        self._created: dict[str, tuple[int, float]] = {}

    def observe(self, event: Event) -> None:
        if not isinstance(event, FilesTouched) or event.by == "user":
            return
        self._paths.update(() if event.scratch else event.outside_writes)
        for write in (write for write in event.writes if write.credit != "nobody"):
            path = f"{scratch_path(event.scratch)}/{write.path}" if event.scratch else write.path
            if write.after is None:
                self._paths.discard(path)
                continue
            self._paths.add(path)
            if write.inferred:
                self._created.pop(path, None)
            elif write.created or path in self._created:
                self._created[path] = write.after.size, write.mtime

    def wrote(self, path: str) -> bool:
        """The file, or a file in the folder."""
        return path in self._paths or any(other.startswith(f"{path}/") for other in self._paths)

    def created(self, path: str, file: Path) -> bool:
        """For certain, and nobody else has changed it since."""
        match signature(file.resolve()):
            case Signature(size, mtime_ns):
                return self._created.get(path) == (size, mtime_ns / 1e9)
        return False
