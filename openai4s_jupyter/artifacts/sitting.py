"""What one cell or tool does to files, from its start to the record of it. Everything here blocks on the disk."""

import logging
import os
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from ..engine.files import Content, Credit, FileRead, FileWrite
from ..inkernel.protocol import is_recordable
from .outsiders import written_by_outsiders
from .places import Signature, is_outside, is_skipped, relative, signature
from .snapshot import inputs_from
from .store import LARGEST_COPY, Store
from .tracker import Kept, Span, Touch, Tracker

log = logging.getLogger(__name__)

MOST_RECORDED = 1_000
MOST_COPIED_BYTES = 1_000_000_000
_ANOTHER_PROCESS = "?"


@dataclass(frozen=True)
class Findings:
    reads: tuple[FileRead, ...] = ()
    writes: tuple[FileWrite, ...] = ()
    outside_reads: tuple[str, ...] = ()
    outside_writes: tuple[str, ...] = ()
    omitted: int = 0


class Sitting:
    def __init__(self, tracker: Tracker, store: Store, span: Span, *, has_snapshot: bool) -> None:
        self.tracker, self.span = tracker, span
        self._store, self._root, self._notebook = store, tracker.root, span.notebook
        self._expected: dict[str, tuple[Signature | None, Kept | None]] = {}
        """Files as they were when it was about to use them. These are compared even where nothing watches."""
        self._outside_writes: set[str] = set()
        self._room = MOST_COPIED_BYTES
        self._began = time.time()
        self._late = False
        self._told = 0
        self._has_snapshot = has_snapshot

    def begin_at_once(self) -> bool:
        with self.tracker.if_current() as current:
            if current and self.span.named.isdisjoint(self.tracker.source.files):
                self.tracker.join(self.span)
                return True
        return False

    def begin(self) -> None:
        """A file that the source names is kept now, since a subprocess or a C library will give no warning."""
        with self.tracker.current():
            named = (self.span.named & self.tracker.source.files) - {self._notebook}
        with self.tracker.copying:
            for path in islice(sorted(named), MOST_RECORDED):
                if (found := signature(self._root / path)) and found.size <= LARGEST_COPY:
                    self._expected[path] = found, self._keep(path)
        with self.tracker.current():
            self.tracker.join(self.span)

    def begin_late(self, since: float) -> None:
        self._began, self._late = since, True
        with self.tracker.current():
            self.tracker.join_late(self.span, since)

    def claim(self, files: Iterable[str]) -> None:
        """It is about to write, move or delete these."""
        for path in islice(self._files_in(files), MOST_RECORDED):
            if not self.span.sure and is_outside(path):
                self._outside_writes.add(path)
            elif path not in self.span.claimed and (self.span.sure or self._counts(path)):
                self._claim(path)

    def end_at_once(self) -> bool:
        """Only if there is nothing to record."""
        span = self.span
        with self.tracker.if_current() as current:
            if current and not (span.reads or span.touches or span.earlier or self._expected or self._outside_writes):
                self.tracker.leave(span)
                return True
        return False

    def end(self) -> None:
        with self.tracker.current():
            self.tracker.leave(self.span)

    def findings(self, reported_reads: Collection[str] = (), kernel_pid: int = 0) -> Findings:
        span = self.span
        with self.tracker.copying:
            self.end()
            self.tracker.unsettled.discard(span)
            for path in self._expected:
                self._compare(path)
            self._allow_for_neighbours()
            if kernel_pid and (unannounced := span.touches.keys() - span.claimed):
                self._cede(written_by_outsiders(self._root, unannounced, kernel_pid))
            changed = [path for path in span.touches if self._is_artifact(path)]
            changed.sort(key=lambda path: path not in span.claimed)
            writes = self._untold()
            writes += filter(None, map(self._settle, changed[:MOST_RECORDED]))
            reported = [relative(self._root, file) for file in reported_reads]
            read = self._read_paths([path for path in reported if not is_outside(path)])
            reads = self._inputs(read)
        outside = {path for path in reported if is_outside(path)} - self._outside_writes
        if self._has_snapshot:
            named = (self._root / word for word in span.named if is_recordable(word))
            reads += tuple(inputs_from(self._root, (*map(Path, reported_reads), *named), self._store))
            outside -= {relative(self._root, file) for file in reported_reads if Path(file).is_relative_to(self._root)}
        return Findings(
            reads,
            tuple(writes),
            self._existing(outside),
            self._existing(self._outside_writes),
            omitted=max(0, len(changed) - MOST_RECORDED) + max(0, len(read) - MOST_RECORDED),
        )

    @property
    def has_news(self) -> bool:
        return len(self.span.earlier) > self._told

    def so_far(self, path: str = "") -> Findings:
        """While the cell goes on: what it wrote before another came to overwrite it, and that file as it is now."""
        tracker, span = self.tracker, self.span
        with tracker.copying:
            with tracker.current():
                self._compare(path)
                self._allow_for_neighbours()
                is_written = path in span.touches and self._is_artifact(path)
                read = self._read_paths(())
            if is_written and (kept := self._keep(path)):
                with tracker.current():
                    tracker.set_aside(span, path, kept)
                self._expected[path] = kept.signature, kept
            writes = self._untold()
            return Findings(self._inputs(read) if writes else (), tuple(writes))

    def _untold(self) -> list[FileWrite]:
        settled, self._told = self.span.earlier[self._told :], len(self.span.earlier)
        return [self._write(*each) for each in settled]

    def rest(self, waits: int) -> None:
        with self.tracker.current():
            self.span.waits += waits

    def _compare(self, path: str) -> None:
        """Find a change of which no notice came."""
        if path not in self._expected:
            return
        span, (was, kept) = self.span, self._expected[path]
        is_alone = all(other is span or other.waits for other in self.tracker.spans)
        if path in span.touches:
            span.touches[path].before = span.touches[path].before or kept
        elif (path in span.claimed or is_alone) and was != signature(self._root / path):
            span.touches[path] = Touch(was is None, kept)

    def _allow_for_neighbours(self) -> None:
        span = self.span
        theirs = self.tracker.neighbours.claims_since(self._began) if span.touches and not span.sure else None
        if theirs is None:
            return
        self._cede(theirs)
        for path in span.touches.keys() - span.claimed:
            span.touches[path].rivals.add(_ANOTHER_PROCESS)

    def _cede(self, theirs: set[str]) -> None:
        """Another process writes these. If this cell may have written one too, it is nobody's."""
        span = self.span
        for path in theirs & span.touches.keys():
            if path in span.claimed or path in span.named:
                span.touches[path].rivals.add(_ANOTHER_PROCESS)
            else:
                del span.touches[path]

    def _files_in(self, files: Iterable[str]) -> Iterator[str]:
        for file in files:
            if os.path.islink(file):  # noqa: PTH114 - Path's raises for a name that is too long
                continue
            path = relative(self._root, file)
            if not os.path.isdir(file):  # noqa: PTH112 - likewise
                yield path
            elif not is_outside(path):
                with self.tracker.current():
                    inside = [known for known in self.tracker.source.files if known.startswith(f"{path}/")]
                yield from sorted(inside)

    def _claim(self, path: str) -> None:
        tracker = self.tracker
        with tracker.copying:
            found = signature(self._root / path)
            # Hashing a file that cannot be put back would only hold up the cell.
            kept = self._keep(path) if found and found.size <= LARGEST_COPY else None
            with tracker.current():
                if kept and path in self.span.touches:
                    self._expected.pop(path, None)
                # The first to set it aside records it, so that should be one who announced the write.
                for span in sorted(tracker.unsettled, key=lambda span: path not in span.claimed):
                    if kept:
                        tracker.set_aside(span, path, kept)
                self.span.claimed.add(path)
                tracker.neighbours.claim(path)
                if path not in self.span.touches:
                    self._expected.setdefault(path, (found, kept))

    def _counts(self, path: str) -> bool:
        return path != self._notebook and is_recordable(path) and not is_skipped(self._root, path)

    def _is_artifact(self, path: str) -> bool:
        if self.span.sure:
            return True
        # Jupyter saves and reads every open notebook by itself.
        meant = not path.endswith(".ipynb") or path in self.span.claimed or path in self.span.named
        return meant and self._counts(path)

    def _existing(self, paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(path for path in paths if is_recordable(path) and signature(self._root / path)))

    def _keep(self, path: str) -> Kept | None:
        tracker, file, secrets = self.tracker, self._root / path, self._store.redactor.secrets
        if (found := signature(file)) is None:
            return None
        with tracker.current():
            known = tracker.kept.get(path)
        if known and known.signature == found and self._store.renew(known.content):
            return self._vetted(known)
        try:
            with tracker.own_read(path):
                kept = Kept(found, self._store.keep(file, found.size, room=self._room), secrets)
        except OSError as error:
            log.warning("Could not keep %s: %s", file, error)
            kept = None
        with tracker.current():
            if kept and signature(file) == found:
                tracker.kept[path] = kept
        self._room -= found.size if kept and kept.content.kept == "copy" else 0
        return kept

    def _vetted(self, kept: Kept) -> Kept:
        secrets = self._store.redactor.secrets
        if secrets <= kept.secrets:
            return kept
        return replace(kept, content=self._store.vet(kept.content), secrets=secrets)

    def _content(self, kept: Kept | None) -> Content | None:
        return self._vetted(kept).content if kept else None

    def _settle(self, path: str) -> FileWrite | None:
        touch, found = self.span.touches[path], signature(self._root / path)
        with self.tracker.current():
            is_recorded = not self.tracker.record(self.span, path, found)
        after = self._keep(path) if found and not is_recorded else None
        if is_recorded or (after is None and (found or touch.created)):
            return None
        return self._write(path, touch, after)

    def _write(self, path: str, touch: Touch, after: Kept | None) -> FileWrite:
        credit: Credit = "frame" if not touch.rivals else "chat" if touch.rivals == {self.span.chat} else "nobody"
        return FileWrite(
            path=path,
            created=touch.created,
            before=None if touch.created else self._content(touch.before),
            after=self._content(after),
            mtime=after.signature.mtime_ns / 1e9 if after else 0,
            credit=credit,
            inferred=not self._is_meant(path, touch),
        )

    def _is_meant(self, path: str, touch: Touch) -> bool:
        """No notice says who wrote. A named file that was read may be an input, which someone edited meanwhile."""
        span = self.span
        if path in span.claimed or any(folder.as_posix() in span.claimed for folder in Path(path).parents):
            return True
        return path in span.named and (path not in span.opened if self.tracker.source.sees_reads else touch.created)

    def _read_paths(self, reported: Iterable[str]) -> dict[str, float]:
        span = self.span
        if not self.tracker.source.sees_reads:
            reported = [*reported, *((span.named & self.tracker.source.files) - span.touches.keys())]
        inputs = (path for path in reported if path not in span.touches or not span.touches[path].created)
        read = dict.fromkeys(inputs, time.time()) | span.reads
        return {path: at for path, at in read.items() if self._is_artifact(path)}

    def _inputs(self, read: dict[str, float]) -> tuple[FileRead, ...]:
        return tuple(filter(None, (self._input(path, at) for path, at in islice(read.items(), MOST_RECORDED))))

    def _input(self, path: str, at: float) -> FileRead | None:
        touch = next((touch for other, touch, _ in self.span.earlier if other == path), self.span.touches.get(path))
        if touch:
            return None if touch.created else FileRead(path=path, content=self._content(touch.before))
        try:
            changed_since = (self._root / path).lstat().st_ctime > (self._began if self._late else at)
        except OSError:
            return FileRead(path=path, content=None) if path in self.span.reads else None
        _, expected = self._expected.get(path, (None, None))
        return FileRead(path=path, content=self._content(expected if changed_since else self._keep(path)))
