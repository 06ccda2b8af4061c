"""A notebook's artifacts as the ledger tells them: each file's versions, and what each was made from."""

import asyncio
from typing import ClassVar, Literal
from weakref import WeakKeyDictionary

from ..engine.errors import NotFoundError
from ..engine.events import ROOT_FRAME, ArtifactSaved, ChatDeleted, FilesTouched, Record
from ..engine.files import Content, FileRead, FileWrite
from ..engine.values import Value
from ..ledger.journal import Journal

MOST_ANCESTORS = 200
_TYPES = ("files_touched", "artifact_saved", "chat_deleted")


class Producer(Value):
    by: Literal["cell", "tool", "user"]
    chat: str
    turn: int
    frame: str
    step: int
    cell_id: str
    generation: int
    inferred: bool
    """Only the time speaks for the cell: another program, such as a terminal, may have written the file."""


class Version(Value):
    id: str
    path: str
    number: int
    content: Content | None
    """`None` where the file was deleted."""
    time: float
    producer: Producer | None
    """`None` if it was found like this, or if cells that overlapped leave it open who wrote it."""
    found: bool = False
    """It was there before a cell or tool changed it."""
    scratch: str = ""
    """The child in whose own folder it was written, if not in the workspace."""
    description: str = ""
    trusted: bool


class Input(Value):
    path: str
    sha256: str | None
    version: str | None
    """Its id, if the file is an artifact too."""
    of: str
    """The id of the version that it went into."""
    direct: bool
    """The cell that wrote read it. Otherwise an earlier cell of that kernel did, and variables may have carried it."""


class Catalogue:
    _known: ClassVar[WeakKeyDictionary[Journal, "Catalogue"]] = WeakKeyDictionary()

    def __init__(self) -> None:
        self._seq = 0
        self.files: dict[str, list[Version]] = {}
        """The versions of each path, oldest first."""
        self._places: dict[str, tuple[str, int]] = {}
        self._kernel_reads: dict[tuple[str, str, int], list[tuple[FileRead, str | None]]] = {}
        self._reads: dict[str, tuple[list[tuple[FileRead, str | None]], int, int]] = {}

    @classmethod
    async def of(cls, journal: Journal) -> "Catalogue":
        """Only new records are read, since a cell may save a version in each round of a long loop."""
        await journal.commit()
        catalogue = cls._known.setdefault(journal, cls())
        records = await journal.records(types=_TYPES, after=catalogue._seq)
        if catalogue._seq and any(isinstance(record.event, ChatDeleted) for record in records):
            catalogue = cls._known[journal] = cls()
            records = await journal.records(types=_TYPES)
        for record in records:
            if record.seq > catalogue._seq:
                catalogue._apply(record)
                await asyncio.sleep(0)
        return catalogue

    def latest(self) -> list[Version]:
        """Of each file, the most recent first."""
        return sorted((versions[-1] for versions in self.files.values()), key=lambda version: -version.time)

    def versions(self, path: str) -> list[Version]:
        if path not in self.files:
            raise NotFoundError(f"No cell or tool of this notebook has written {path}.")
        return self.files[path]

    def latest_in(self, scratch: str) -> dict[str, Version]:
        """By path, in a child's own folder or, for "", in the workspace."""
        return {path: version for path in self.files if (version := self.last(path, scratch))}

    def last(self, path: str, scratch: str) -> Version | None:
        return next((version for version in reversed(self.files.get(path, ())) if version.scratch == scratch), None)

    def version(self, version_id: str) -> Version:
        if version_id not in self._places:
            raise NotFoundError(f"This notebook has no version {version_id}.")
        path, index = self._places[version_id]
        return self.files[path][index]

    def lineage(self, version_id: str) -> list[Input]:
        """What went into it, then what went directly into those, and so on."""
        inputs, queue = list[Input](), [self.version(version_id).id]
        for of in queue:
            reads, start, end = self._reads.get(of, ([], 0, 0))
            last = {read.path: index for index, (read, _) in enumerate(reads[:end])}
            for index in sorted(last.values(), reverse=True):
                read, version = reads[index]
                if index >= start or of == version_id:
                    sha256 = read.content.sha256 if read.content else None
                    inputs.append(Input(path=read.path, sha256=sha256, version=version, of=of, direct=index >= start))
                    queue += [version] if version and version not in queue else []
            if len(inputs) >= MOST_ANCESTORS:
                break
        return inputs[:MOST_ANCESTORS]

    def _apply(self, record: Record) -> None:
        self._seq = record.seq
        match record.event:
            case FilesTouched() as event:
                self._add(record, event)
            case ArtifactSaved(version=version, description=text) if text and version in self._places:
                path, index = self._places[version]
                self.files[path][index] = self.files[path][index].model_copy(update={"description": text})

    def _add(self, record: Record, event: FilesTouched) -> None:
        kernel = (record.chat if record.frame != ROOT_FRAME else "", record.frame, event.generation)
        reads = self._kernel_reads.setdefault(kernel, []) if event.generation else []
        firsts = {write.path: (index, write) for index, write in reversed(list(enumerate(event.writes)))}
        for index, write in firsts.values():
            if write.before and not event.scratch and self._holds(write.path, write.before) is None:
                self._append(f"{record.seq}-{index}-found", record, write.path, write.before, None, found=True)
        start = len(reads)
        reads += ((read, self._holds(read.path, read.content, event.scratch)) for read in event.reads)
        for index, write in enumerate(event.writes):
            version_id, producer = f"{record.seq}-{index}", _producer(record, event, write)
            self._append(version_id, record, write.path, write.after, producer, scratch=event.scratch)
            if producer:
                self._reads[version_id] = self._reads.get(event.copy_of, (reads, start, len(reads)))

    def _holds(self, path: str, content: Content | None, scratch: str = "") -> str | None:
        """The id of the file's latest version, if that is what it holds. A child also reads the workspace's."""
        last = self.last(path, scratch)
        if last and last.content and content and last.content.sha256 == content.sha256:
            return last.id
        return self._holds(path, content) if scratch else None

    def _append(
        self,
        version_id: str,
        record: Record,
        path: str,
        content: Content | None,
        producer: Producer | None,
        *,
        found: bool = False,
        scratch: str = "",
    ) -> None:
        versions = self.files.setdefault(path, [])
        self._places[version_id] = path, len(versions)
        versions.append(
            Version(
                id=version_id,
                path=path,
                number=len(versions) + 1,
                content=content,
                time=record.time,
                producer=producer,
                found=found,
                scratch=scratch,
                trusted=record.trusted,
            )
        )


def _producer(record: Record, event: FilesTouched, write: FileWrite) -> Producer | None:
    if write.credit != "frame":
        return None
    place = {"chat": record.chat, "turn": record.turn, "frame": record.frame, "inferred": write.inferred}
    return Producer(by=event.by, step=event.step, cell_id=event.cell_id, generation=event.generation, **place)
