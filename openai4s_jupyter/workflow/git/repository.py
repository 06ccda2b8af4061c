"""A run's history, through the program `git`. Everything here blocks.

Each call gets a new and empty Git directory, and takes from the workspace only objects and an index. So no hook, filter
or setting that a folder came with, or that a cell wrote, is ever read, and the user's own repository is never opened.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...artifacts.places import signature
from ...engine.errors import UserError
from ...home import replace_file
from ...ledger.redaction import CREDENTIAL_FILE
from .files import HIDDEN_BUT_WANTED, Places

LARGEST_COMMITTED = 10_000_000
MISSING = "The program git is not installed."

_LONGEST_SECONDS = 3600
_AS_THEY_ARE = "* -text -filter -ident -working-tree-encoding !diff !merge\n"
_SETTINGS = ("core.fsmonitor=false", "core.quotePath=false", "core.fsync=loose-object,index", "core.fsyncMethod=batch")
_OF_THE_USERS_ACCOUNT = ("GIT_CONFIG_", "GIT_SSH", "GIT_SSL_", "GIT_ASKPASS", "GIT_PROXY_", "GIT_EXEC_PATH")
_IMPORT = ("-c", "pack.compression=1", "fast-import", "--quiet", "--depth=0")
_LARGEST_PACKED, _PACKED_AT_ONCE = 100_000, 20_000_000
_DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color")


def program() -> str | None:
    return shutil.which("git")


@dataclass(frozen=True)
class Repository:
    places: Places

    def git(
        self,
        *arguments: str,
        feed: bytes = b"",
        tree: Path | None = None,
        env: Mapping[str, str] | None = None,
        as_user: bool = False,
        attended: bool = False,
        fine: Collection[int] = (0,),
    ) -> bytes:
        """It reads the account's settings only `as_user`, and can use the terminal only if it is `attended`."""
        if (git := program()) is None:
            raise UserError(MISSING)
        places = self.places
        with tempfile.TemporaryDirectory(prefix="openai4s-git-") as folder:
            _make_repository(Path(folder))
            Path(folder, "info").mkdir()
            Path(folder, "info", "attributes").write_text(_AS_THEY_ARE)
            whole = {
                name: value
                for name, value in os.environ.items()
                if not name.startswith("GIT_") or (as_user and name.startswith(_OF_THE_USERS_ACCOUNT))
            }
            whole |= {} if as_user else {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
            whole |= {
                "GIT_DIR": folder,
                "GIT_WORK_TREE": str(tree or folder),
                "GIT_OBJECT_DIRECTORY": str(places.own(places.repository / "objects")),
                "GIT_INDEX_FILE": str(self._index if tree == places.worktree else Path(folder, "index")),
                "GIT_TERMINAL_PROMPT": str(int(attended)),
            }
            settings = (word for setting in (*_SETTINGS, f"core.hooksPath={os.devnull}") for word in ("-c", setting))
            try:
                ended = subprocess.run(
                    (git, *settings, *arguments),
                    cwd=tree or folder,
                    env=whole | dict(env or {}),
                    input=feed,
                    capture_output=True,
                    check=False,
                    timeout=_LONGEST_SECONDS,
                    start_new_session=not attended,
                )
            except subprocess.TimeoutExpired:
                raise UserError("Git did not end within an hour.") from None
        if ended.returncode not in fine:
            lines = ended.stderr.decode(errors="replace").splitlines()
            raise UserError(f"Git says: {' '.join([line for line in lines if not line.startswith('hint:')][-8:])}")
        return ended.stdout

    def create(self) -> None:
        """A `git` that a cell runs in the worktree finds this repository, and so not the user's."""
        places = self.places
        _make_repository(places.repository)
        way = Path(os.path.relpath(places.repository, places.worktree)).as_posix()
        replace_file(places.own(places.worktree / ".git"), f"gitdir: {way}\n".encode())

    def commit(self, parent: str | None, author: str, message: str) -> tuple[str, int]:
        """Of the worktree as it is. Return its id, and how many files changed."""
        places, tree = self.places, self._stage(is_first=parent is None)
        identity = {"AUTHOR_NAME": f"Agent {author}", "COMMITTER_NAME": "OpenAI4S"}
        identity |= dict.fromkeys(("AUTHOR_EMAIL", "COMMITTER_EMAIL"), "agent@openai4s.invalid")
        commit = _line(
            self.git(
                *("commit-tree", tree, *(("-p", parent) if parent else ())),
                feed=message.replace("\0", "").encode(errors="replace") + b"\n",
                env={f"GIT_{name}": value for name, value in identity.items()},
            )
        )
        # For people and cells who look into the repository. We go by the ledger.
        replace_file(places.own(places.repository / "refs/heads/main"), f"{commit}\n".encode())
        if self._index.exists():
            replace_file(places.own(places.repository / "index"), self._index.read_bytes())
        changed = self.git("diff-tree", "-r", "-z", "--root", "--no-commit-id", "--name-only", commit)
        return commit, changed.count(b"\0")

    def diff(self, old: str, new: str | None, path: str = "", *, stat: bool = False) -> str:
        """`None` is the worktree as it is."""
        options = ("--stat=120", *(() if stat else ("--patch",)), old, new or self._stage())
        found = self.git("--literal-pathspecs", *_DIFF, *options, "--", *filter(None, [path]))
        return found.decode(errors="replace")

    def undo(self, old: str, new: str | None) -> None:
        """Take what changed between them out of the worktree: all of it, or nothing."""
        if patch := self.git(*_DIFF, "--binary", "--no-renames", new or self._stage(), old):
            self.git("apply", "--whitespace=nowarn", feed=patch, tree=self.places.worktree)

    @property
    def _index(self) -> Path:
        return self.places.own(self.places.repository / "turns.index")

    def _stage(self, *, is_first: bool = False) -> str:
        """Return the tree's id."""
        worktree, names = self.places.worktree, set(self.places.results())
        wanted = {name for name in names if _is_for_history(worktree, name)}
        wanted -= self._ignored(wanted)
        # If such a file came in later, a push would send it, and reverting that commit would delete it.
        left_out = self.places.own(self.places.repository / "left-out")
        if is_first:
            replace_file(left_out, _listed(names - wanted))
            self._pack(worktree / name for name in wanted)
        wanted -= _names(left_out.read_bytes())
        # Only the process that holds the run comes here, so a lock is a dead one's.
        self._index.with_suffix(".index.lock").unlink(missing_ok=True)
        gone = _names(self.git("ls-files", "-z", tree=worktree)) - wanted
        for names, options in ((gone, ("--force-remove",)), (wanted, ("--add", "--remove", "--replace"))):
            if names:
                self.git("update-index", *options, "-z", "--stdin", feed=_listed(names), tree=worktree)
        return _line(self.git("write-tree", tree=worktree))

    def _pack(self, files: Iterable[Path]) -> None:
        """Only for speed: Git then finds the small ones stored, and need not write a file for each."""
        feed = bytearray()
        for file in (file for file in files if file.stat().st_size <= _LARGEST_PACKED):
            content = file.read_bytes()
            feed += b"blob\ndata %d\n%s\n" % (len(content), content)
            if len(feed) > _PACKED_AT_ONCE:
                self.git(*_IMPORT, feed=bytes(feed))
                feed.clear()
        self.git(*_IMPORT, feed=bytes(feed))

    def _ignored(self, names: Collection[str]) -> set[str]:
        """By the worktree's rules and the account's, and by those of the repository that the workspace is in."""
        workspace = self.places.workspace
        ignored = self._check_ignore(self.places.worktree, "./", names, ())
        if root := next((each for each in (workspace, *workspace.parents) if os.path.lexists(each / ".git")), None):
            folders = {name: (workspace / name).parent for name in names}
            linked = {folder for folder in set(folders.values()) if folder.resolve() != folder}
            excludes = root / ".git" / "info" / "exclude"
            ignored |= self._check_ignore(
                root,
                f"./{workspace.relative_to(root).as_posix()}/",
                (name for name in names if folders[name] not in linked),
                ("-c", f"core.excludesFile={excludes}") if excludes.is_file() else (),
            )
        return ignored

    def _check_ignore(self, tree: Path, prefix: str, names: Iterable[str], settings: Sequence[str]) -> set[str]:
        asked, feed = ("check-ignore", "--no-index", "-z", "--stdin"), _listed(prefix + name for name in names)
        found = self.git(*settings, *asked, feed=feed, tree=tree, as_user=True, fine=(0, 1))
        return {name.removeprefix(prefix) for name in _names(found)}


def _make_repository(folder: Path) -> None:
    for name in ("objects", "refs"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "HEAD").write_text("ref: refs/heads/main\n")


def _is_for_history(worktree: Path, name: str) -> bool:
    parts = name.split("/")
    if CREDENTIAL_FILE.fullmatch(parts[-1]) or any(part[0] == "." and part not in HIDDEN_BUT_WANTED for part in parts):
        return False
    return (found := signature(worktree / name)) is not None and found.size <= LARGEST_COMMITTED


def _listed(names: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in sorted(names))


def _names(output: bytes) -> set[str]:
    return set(map(os.fsdecode, output.split(b"\0")[:-1]))


def _line(output: bytes) -> str:
    return output.decode().strip()
