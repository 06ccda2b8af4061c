"""Which chats belong to a notebook file: they follow a rename or a move, and never a copy."""

import asyncio
import json
import shutil
import sqlite3
from dataclasses import dataclass
from pathlib import Path

from ..engine.values import Value
from ..home import PrivateFile
from .blobs import DIGEST, Blobs
from .database import Database
from .rows import COLUMNS
from .schema import ledger_of, prepare

STAMP = "openai4s"
"""The key of our part of a notebook's or a cell's metadata."""


@dataclass(frozen=True)
class Marks:
    """What a notebook file says about itself."""

    stamp_id: str | None
    blank: bool


class _Places(Value):
    """Lets a notebook that was moved behind our back find the ledger that it came from."""

    workspaces: dict[str, str] = {}


def remember_place(notebook_id: str, workspace: Path) -> None:
    file = PrivateFile("places.json", _Places)
    if file.read().workspaces.get(notebook_id) != str(workspace):
        file.update(lambda old: _Places(workspaces=old.workspaces | {notebook_id: str(workspace)}))


async def identify(ledger: Database, path: Path, marks: Marks) -> str | None:
    """The notebook's id in its workspace's ledger, if it has ever had a turn."""
    if marks.stamp_id and await _claim(ledger, path, marks.stamp_id):
        return marks.stamp_id
    if not ledger.path.exists():
        return None
    query = "SELECT id, saved FROM notebooks WHERE name = ?"
    row = await ledger.read(lambda db: db.execute(query, (path.name,)).fetchone())
    if row and row[1] and marks.blank and marks.stamp_id != row[0]:
        # Ours had cells and a stamp, so this is a new file under an old name.
        await _name(ledger, row[0], None)
        return None
    return str(row[0]) if row else None


async def relocate(old: Path, new: Path | None) -> None:
    """Follow a rename, a move or a deletion that Jupyter has told us of."""
    source = ledger_of(old.parent)
    try:
        notebook_id = await identify(source, old, Marks(None, blank=False))
        if notebook_id and new and new.parent != old.parent:
            await _transfer(source, notebook_id, new)
        elif notebook_id:
            await _name(source, notebook_id, new.name if new else None)
    finally:
        await source.close()


async def follow(workspace: Path, notebook_id: str, path: Path) -> None:
    """Bring the chats of a notebook that has left this workspace to where it is now."""
    source = ledger_of(workspace)
    try:
        if (await _lookup(source, notebook_id))[0]:
            await _transfer(source, notebook_id, path)
    finally:
        await source.close()


async def _claim(ledger: Database, path: Path, notebook_id: str) -> bool:
    """Take the stamp's chats, unless the file that they belong to is still there."""
    known, name = await _lookup(ledger, notebook_id)
    if known:
        if name == path.name:
            return True
        if await _is_stamped(path.parent, name, notebook_id):
            return False
        await _name(ledger, notebook_id, path.name)
        return True
    workspace = PrivateFile("places.json", _Places).read().workspaces.get(notebook_id)
    if workspace is None:
        return False
    source = ledger_of(Path(workspace))
    try:
        known, name = await _lookup(source, notebook_id)
        if not known or await _is_stamped(Path(workspace), name, notebook_id):
            return False
        await _transfer(source, notebook_id, path)
        return True
    finally:
        await source.close()


async def _lookup(ledger: Database, notebook_id: str) -> tuple[bool, str | None]:
    if not ledger.path.exists():
        return False, None
    query = "SELECT name FROM notebooks WHERE id = ?"
    row = await ledger.read(lambda db: db.execute(query, (notebook_id,)).fetchone())
    return row is not None, Path(row[0]).name if row and row[0] else None


async def _is_stamped(folder: Path, name: str | None, notebook_id: str) -> bool:
    try:
        notebook = await asyncio.to_thread(lambda: json.loads((folder / (name or "")).read_bytes()))
        return bool(notebook["metadata"][STAMP]["id"] == notebook_id)
    except (OSError, ValueError, LookupError, TypeError):
        return False


async def _name(ledger: Database, notebook_id: str, name: str | None) -> None:
    def rename(db: sqlite3.Connection) -> None:
        db.execute("UPDATE notebooks SET name = NULL WHERE name = ?", (name,))
        db.execute("UPDATE notebooks SET name = ? WHERE id = ?", (name, notebook_id))

    await ledger.write(rename)


async def _transfer(source: Database, notebook_id: str, path: Path) -> None:
    """Copy first and delete last, so that a crash between the two loses nothing."""
    key = (notebook_id,)
    rows, saved = await source.read(
        lambda db: (
            db.execute(f"SELECT notebook, {COLUMNS} FROM events WHERE notebook = ?", key).fetchall(),
            db.execute("SELECT saved FROM notebooks WHERE id = ?", key).fetchone()[0],
        )
    )

    def insert(db: sqlite3.Connection) -> None:
        old, new = Blobs(source.path.parent.parent), Blobs(path.parent)
        for digest in {digest for row in rows for digest in DIGEST.findall(row[7])}:
            if old.path(digest).is_file() and not old.path(digest).is_symlink():
                new.path(digest).parent.mkdir(exist_ok=True)
                shutil.copyfile(old.path(digest), new.path(digest))
        db.execute("INSERT OR REPLACE INTO notebooks VALUES (?, NULL, ?)", (notebook_id, saved))
        db.executemany("INSERT OR REPLACE INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def delete(db: sqlite3.Connection) -> None:
        db.execute("DELETE FROM events WHERE notebook = ?", key)
        db.execute("DELETE FROM notebooks WHERE id = ?", key)

    prepare(path.parent)
    target = ledger_of(path.parent)
    try:
        await target.write(insert)
        await _name(target, notebook_id, path.name)
    finally:
        await target.close()
    remember_place(notebook_id, path.parent)
    await source.write(delete)
