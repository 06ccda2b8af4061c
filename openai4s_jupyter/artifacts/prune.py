"""Frees the space of a workspace's blobs that nothing refers to and, if asked, that of old versions and children."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from ..engine.errors import NotFoundError
from ..engine.events import FilesTouched, Record
from ..engine.files import Content
from ..engine.values import Value
from ..ledger.blobs import DIGEST, STATE_FOLDER, Blobs
from ..ledger.schema import ledger_of
from .places import WORKTREE, scratch_path, signature
from .store import LARGEST_COPY, digest

# A blob is written a moment before the event that names it.
_GRACE_SECONDS = 60
_OLDEST_RUNNING_TURN = """SELECT min(time) FROM (
    SELECT time, type, max(seq) FROM events WHERE type IN ('turn_started', 'turn_ended') GROUP BY notebook, chat, frame
) WHERE type = 'turn_started'"""
_LAST_USE_OF_SCRATCH = """SELECT scratch, max(time) FROM events JOIN (
    SELECT json_extract(body, '$.scratch') AS scratch, json_extract(body, '$.child') AS child
    FROM events WHERE type = 'delegated'
) ON frame = child WHERE scratch != '' GROUP BY scratch"""


class Pruned(Value):
    blobs: int
    freed_bytes: int
    kept_bytes: int


async def prune(workspace: Path, *, older_than_days: int | None = None, dry_run: bool = False) -> Pruned:
    """Each file's latest version stays, and so does each input as it was first read."""
    ledger = ledger_of(workspace)
    old = 0 if older_than_days is None else time.time() - older_than_days * 86_400
    try:
        if not ledger.path.is_file():
            raise NotFoundError(f"The agent has recorded nothing in {workspace}.")
        used, running = await ledger.read(
            lambda db: (set(_used(db, old)), db.execute(_OLDEST_RUNNING_TURN).fetchone()[0])
        )
        last_use = await ledger.read(lambda db: dict(db.execute(_LAST_USE_OF_SCRATCH)))
    finally:
        await ledger.close()
    recent = min(running or time.time(), time.time()) - _GRACE_SECONDS
    blobs, scratch = workspace / STATE_FOLDER / "blobs", workspace.resolve() / scratch_path("")

    def verdicts() -> Iterator[tuple[Path, bool]]:
        yield from _judge(blobs.glob("*"), used, recent)
        for folder in (folder for folder in scratch.glob("*") if folder.resolve() == folder):
            if folder.name.startswith(WORKTREE):
                continue
            is_orphan = folder.name not in last_use and folder.stat().st_mtime < recent
            is_old = last_use.get(folder.name, recent) < min(old, recent)
            for parent, folders, files in os.walk(folder, topdown=False):
                for file in (Path(parent, name) for name in (*files, *folders)):
                    if signature(file) or file.is_symlink():
                        yield file, is_orphan or (is_old and (file.is_symlink() or _has_copy(file, blobs, used)))
                if (is_orphan or is_old) and not dry_run:
                    with suppress(OSError):
                        Path(parent).rmdir()

    return await asyncio.to_thread(_delete, verdicts(), dry_run)


async def prune_among(workspace: Path, deleted: Iterable[Record]) -> None:
    """Remove what is left of deleted records: the blobs that only they named, and their traces in the database."""
    ledger, blobs = ledger_of(workspace), Blobs(workspace)
    named = await asyncio.to_thread(
        lambda: {digest for record in deleted for digest in DIGEST.findall(record.event.model_dump_json())}
    )
    try:
        used, running = await ledger.read(
            lambda db: (set(_used(db, 0)), db.execute(_OLDEST_RUNNING_TURN).fetchone()[0])
        )
        recent = running - _GRACE_SECONDS if running else time.time()
        await asyncio.to_thread(_delete, _judge(map(blobs.path, named), used, recent), False)
        await ledger.erase_traces(rebuild=not running)
    finally:
        await ledger.close()


def _judge(blobs: Iterable[Path], used: set[str | None], recent: float) -> Iterator[tuple[Path, bool]]:
    for blob in blobs:
        with suppress(FileNotFoundError):
            is_ours = DIGEST.fullmatch(blob.name) or blob.suffix == ".part"
            yield blob, bool(is_ours) and blob.name not in used and blob.lstat().st_mtime < recent


def _used(db: sqlite3.Connection, old: float) -> Iterator[str | None]:
    lasting: dict[tuple[str, ...], Content | None] = {}
    query = "SELECT notebook, time, type, body FROM events ORDER BY notebook, seq"
    for notebook, at, kind, body in db.execute(query):
        event = None
        if kind == "files_touched":
            with suppress(ValidationError):
                event = FilesTouched.model_validate_json(body)
        if event is None or at >= old:
            yield from DIGEST.findall(body)
        for read in event.reads if event else ():
            lasting.setdefault((notebook, "read", read.path), read.content)
        for write in event.writes if event else ():
            lasting[notebook, "write", write.path, event.scratch if event else ""] = write.after
    yield from (content.sha256 for content in lasting.values() if content)


def _has_copy(file: Path, blobs: Path, used: set[str | None]) -> bool:
    with suppress(OSError):
        return file.stat().st_size <= LARGEST_COPY and (sha256 := digest(file)) in used and (blobs / sha256).is_file()
    return False


def _delete(verdicts: Iterator[tuple[Path, bool]], dry_run: bool) -> Pruned:
    blobs = freed = kept = 0
    for file, is_spare in verdicts:
        with suppress(FileNotFoundError, PermissionError):
            size = file.lstat().st_size
            if not is_spare:
                kept += size
                continue
            if not dry_run:
                file.unlink()
            blobs, freed = blobs + 1, freed + size
    return Pruned(blobs=blobs, freed_bytes=freed, kept_bytes=kept)
