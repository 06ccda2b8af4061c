"""Writes a worktree's changes back to the workspace, and never over the user's. Everything here blocks on the disk.

It keeps no record of its progress. A file is as the snapshot found it, as the run left it, or the user's, so a
write-back that was cut off is simply made again. No file is checked and then replaced, since a save could come between:
it is taken from its place and then checked, and the new one takes the name only if that is still free.
"""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ...artifacts.places import Signature, signature
from ...engine.errors import UserError, explain
from ...engine.runs import Conflict, GitDelivered
from .files import FOLDER, LINK, Places, fingerprint, flush

MOST_LISTED = 200
_CHANGED = "was changed in your folder during the run"


@dataclass(frozen=True)
class Change:
    name: str
    before: str | None
    after: str | None


def write_back(
    places: Places, changes: Sequence[Change], is_denied: Callable[[Path], bool], *, keep_both: bool
) -> GitDelivered:
    """With a conflict nothing is written, unless `keep_both` sends the run's version to a folder of its own."""
    whys, deleted = dict[Change, str](), set[str]()
    try:
        for change in changes:
            _put_back(places, change.name)
            whys[change] = _conflict(places.workspace, change, deleted, is_denied)
            if change.after is None and not whys[change]:
                deleted.add(change.name)
        if keep_both or not any(whys.values()):
            for change in (change for change in changes if not whys[change]):
                whys[change] = _apply(places, change)
        clashes = [change for change in changes if whys[change]]
        aside = _set_aside(places, clashes) if keep_both else ""
    except OSError as error:
        return GitDelivered(done=False, message=explain(error))
    except UserError as error:
        return GitDelivered(done=False, message=str(error))
    return GitDelivered(
        done=keep_both or not clashes,
        files=len(changes) - len(clashes),
        conflicts=tuple(Conflict(path=_printable(change.name), why=whys[change]) for change in clashes[:MOST_LISTED]),
        more_conflicts=max(0, len(clashes) - MOST_LISTED),
        aside=aside,
    )


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()


def changes_in(places: Places) -> list[Change]:
    """Deletions come first, since a file may take a folder's place."""
    worktree = places.worktree
    now = {name: fingerprint(worktree, name) for name in places.results()}
    try:
        then: dict[str, str] = {name: str(found) for name, found in json.loads(places.manifest.read_bytes()).items()}
    except (ValueError, AttributeError):
        raise UserError("The list of the snapshot's files is damaged.") from None
    # What still stands in a folder that has since become an environment was not deleted.
    gone = (name for name in then.keys() - now.keys() if _is_inside(name) and not signature(worktree / name))
    changes = (Change(name, then.get(name), now.get(name)) for name in (*sorted(gone), *sorted(now)))
    return [change for change in changes if change.before != change.after]


def _is_inside(name: str) -> bool:
    """The snapshot's list lies where cells can write."""
    return not Path(name).anchor and ".." not in Path(name).parts and "\0" not in name


def _conflict(workspace: Path, change: Change, deleted: set[str], is_denied: Callable[[Path], bool]) -> str:
    """Empty if there is none."""
    name, path = change.name, workspace / change.name
    if Path(os.path.realpath(path.parent)) != path.parent:
        return "lies behind a link in your folder"
    if change.before and change.before.startswith(LINK):
        is_settled = not os.path.lexists(path) or (change.after and fingerprint(workspace, name) == change.after)
        return "" if is_settled else "was only linked into the run, which has removed or replaced the link"
    now = fingerprint(workspace, name)
    if now == FOLDER and change.after is None:
        return ""
    if now == FOLDER and all(each.relative_to(workspace).as_posix() in deleted for each in _files_in(path)):
        now = None
    if now == change.after:
        return ""
    if is_denied(path):
        return "is closed to agents by one of your rules"
    if any(each.as_posix() not in deleted and signature(workspace / each) for each in Path(name).parents):
        return "lies where your folder has a file"
    if now == change.before:
        return ""
    if now is None:
        return "was deleted from your folder during the run"
    return _CHANGED if change.before else "exists in your folder, and the run has made another"


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()]


def _apply(places: Places, change: Change) -> str:
    """Return why not, if the user came first after all."""
    path = places.own(Path(change.name).parent) / Path(change.name).name
    seen, now = signature(path), fingerprint(places.workspace, change.name)
    if now == FOLDER:
        if change.after is None:
            return ""
        for folder, _, _ in os.walk(path, topdown=False):
            Path(folder).rmdir()
        now = None
    if now == change.after:
        return ""
    if now not in (None, change.before):
        return _CHANGED
    if change.after is not None:
        with _staged(places, change, path, like=path if seen else None) as staged:
            return "" if _swap(places, change.name, seen, staged) else _CHANGED
    if not _swap(places, change.name, seen, None):
        return _CHANGED
    with suppress(OSError):
        for parent in Path(change.name).parents[:-1]:
            if not (places.worktree / parent).is_dir():
                (places.workspace / parent).rmdir()
    return ""


def _swap(places: Places, name: str, seen: Signature | None, new: Path | None) -> bool:
    """Put the new file, or none, in the place of the one that was `seen`. Say whether that one was still there."""
    path, taken = places.workspace / name, _taken(places, name)
    try:
        if seen:
            with suppress(FileNotFoundError):
                path.rename(taken)
        if is_done := signature(taken) == seen and (new is None or _claim(path, new)):
            _keep(places, name)
        return is_done
    finally:
        _put_back(places, name)


def _taken(places: Places, name: str) -> Path:
    """Where a file is for the instant in which it is checked. It is beside it, and so on the same disk."""
    return (places.workspace / name).with_name(f".~{places.run}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}")


def _put_back(places: Places, name: str) -> None:
    if os.path.lexists(taken := _taken(places, name)):
        places.own(taken.parent)
        if not _claim(places.workspace / name, taken):
            _keep(places, name)


def _keep(places: Places, name: str) -> None:
    """The history lacks ignored and large files. It is moved, so that a program which has it open writes on into it."""
    if os.path.lexists(taken := _taken(places, name)):
        kept = places.own(places.repository / "replaced" / name)
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.unlink(missing_ok=True)
        shutil.move(taken, kept, lambda source, copy: flush(Path(shutil.copy2(source, copy))))


def _claim(path: Path, file: Path) -> bool:
    """Move the file there, unless the name is taken."""
    try:
        os.link(file, path, follow_symlinks=False)
    except (OSError, NotImplementedError):
        # Some network and FAT drives have no hard links.
        if is_free := not os.path.lexists(path):
            file.rename(path)
        return is_free
    file.unlink()
    return True


@contextmanager
def _staged(places: Places, change: Change, path: Path, like: Path | None) -> Iterator[Path]:
    """The run's version, beside the path. What a crash leaves has the same name next time, and goes."""
    assert change.after
    staged = path.with_name(f".~{places.run}.tmp")
    path.parent.mkdir(parents=True, exist_ok=True)
    staged.unlink(missing_ok=True)
    try:
        if change.after.startswith(LINK):
            staged.symlink_to(change.after.removeprefix(LINK))
        else:
            _copy(places.worktree / change.name, staged, like)
        yield staged
    finally:
        staged.unlink(missing_ok=True)


def _copy(source: Path, target: Path, like: Path | None) -> None:
    """Who may read a file stays the user's choice, also where the run has made it anew."""
    mode = stat.S_IMODE(source.stat().st_mode)
    if like:
        theirs = stat.S_IMODE(like.stat().st_mode) & 0o666
        mode = theirs | (theirs & 0o444) >> 2 if mode & stat.S_IXUSR else theirs
    target.touch(0o600)
    flush(Path(shutil.copyfile(source, target)))
    os.utime(target, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))
    # Some network and FAT drives have no modes.
    with suppress(PermissionError):
        target.chmod(mode)


def _set_aside(places: Places, clashes: list[Change]) -> str:
    """Return the folder, if anything went there."""
    name, written = places.aside, [change for change in clashes if change.after]
    for change in written:
        path = places.own(Path(name, change.name).parent) / Path(change.name).name
        if fingerprint(places.workspace / name, change.name) != change.after:
            with _staged(places, change, path, like=None) as staged:
                if not _claim(path, staged):
                    raise UserError(f"{name}/{change.name} exists already. Move it away.")
    return name * bool(written)
