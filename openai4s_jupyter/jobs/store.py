"""A workspace's jobs. They are kept with the user, so nothing in a workspace can start, watch or end a process."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError

from ..engine.errors import ConflictError, NotFoundError, UserError
from ..home import home
from ..ledger.blobs import STATE_FOLDER
from ..ledger.redaction import Redactor
from . import files, slurm
from .values import Job, JobEnd, JobRecord, JobState, Request

MOST_ACTIVE = 100
MOST_IN_A_CHAT = 1000
LOG_CHARACTERS = 20_000

_NAME = re.compile(r"[\w-]{1,64}")
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_LONGEST_SECRET = 10_000
_UNSENT = "It was recorded and never started. The same request starts it."
_GONE = "Its process is gone and left no result, as after a restart of the machine."


class JobStore:
    """Every method blocks, on the disk or on Slurm. Looking never starts anything."""

    def __init__(self, workspace: Path, redactor: Redactor) -> None:
        self._workspace = workspace
        self._redactor = redactor
        self._root = home() / "jobs"

    def any_in(self, chat: str) -> bool:
        """One look at the disk, after which most turns need no more."""
        return (self._root / chat).exists()

    def all(self, chat: str | None = None, scope: str | None = None) -> list[Job]:
        """Oldest first."""
        jobs = (self._look(*each) for each in self._own(chat) if scope in (None, each[1].request.scope))
        return sorted(jobs, key=lambda job: job.submitted)

    def get(self, job: str) -> Job:
        return self._look(*self._find(job))

    def repeated(self, request: Request) -> Job | None:
        """The job that this request got before."""
        for folder, record in self._own(request.chat):
            if record.request.key == request.key:
                if record.request != request:
                    raise ConflictError(f"The request_id {request.request_id!r} is taken by another job. Choose anew.")
                return self._look(folder, record)
        return None

    def submit(self, request: Request, command: str, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Job:
        """Wherever an earlier call with this request was cut off, the command runs once."""
        chat = self._root / request.chat
        chat.mkdir(parents=True, exist_ok=True)
        with FileLock(chat / files.LOCK):
            if (known := self.repeated(request)) and known.state != "unsent":
                return known
            if known:
                shutil.rmtree(chat / known.id)
            jobs = self.all(request.chat)
            if len(jobs) >= MOST_IN_A_CHAT or sum(job.is_active for job in jobs) >= MOST_ACTIVE:
                raise UserError(f"A chat can have {MOST_IN_A_CHAT:,} jobs, and {MOST_ACTIVE} of them at one time.")
            record = JobRecord(
                request=request,
                command=command,
                backend=request.backend,
                options=request.options,
                argv=tuple(argv),
                cwd=str(cwd),
                workspace=str(self._workspace.resolve()),
                birthmark=_birthmark(self._workspace),
                time=time.time(),
            )
            (folder := chat / secrets.token_hex(4)).mkdir()
            with _locked(folder, to_launch=True) as lock:
                assert lock is not None
                files.mark(folder / files.ROOM, " " * 4000)
                files.mark(folder / files.RECORD, record.model_dump_json())
                _launch(folder, record, env, lock)
        return self._look(folder, record)

    def cancel(self, job: str) -> Job:
        """It may take its keeper a moment to end it. One that has ended stays as it is."""
        folder, record = self._find(job)
        if (before := self._look(folder, record)).ended is None:
            files.mark(folder / files.CANCEL)
            if record.backend == "slurm" and before.is_active:
                slurm.QUEUE.cancel(job)
        return self._look(folder, record)

    def log(self, job: str, characters: int = LOG_CHARACTERS) -> str:
        """The end of what it printed, as a terminal would leave it, without secrets."""
        folder, _ = self._find(job)
        data = b""
        wanted = 4 * characters + _LONGEST_SECRET
        for name in reversed(files.LOGS):
            with suppress(FileNotFoundError), (folder / name).open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - (wanted - len(data))))
                data = file.read(wanted - len(data)) + data
        is_cut = len(data) >= wanted
        text = _ESCAPES.sub("", data.decode(errors="replace"))
        # A secret may be cut off at either end.
        text = self._redactor.text(text) if (folder / files.END).exists() else self._redactor.split(text)[0]
        text = text[max(map(len, self._redactor.secrets), default=0) * is_cut :]
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
        return f"…{text[-characters:]}" if is_cut or len(text) > characters else text

    def forget(self, chat: str) -> None:
        """Delete a chat's jobs with their logs."""
        jobs = self.all(chat)
        if any(job.is_active for job in jobs):
            raise ConflictError("A job of this chat has not ended. Cancel it first.")
        for job in jobs:
            shutil.rmtree(self._root / chat / job.id)

    def _own(self, chat: str | None, job: str | None = None) -> Iterator[tuple[Path, JobRecord]]:
        if not all(name is None or _NAME.fullmatch(name) for name in (chat, job)):
            return
        place, birthmark = str(self._workspace.resolve()), _birthmark(self._workspace)
        for file in self._root.glob(f"{chat or '*'}/{job or '*'}/{files.RECORD}"):
            # It may have been deleted just now, and a damaged one must not hide the others.
            with suppress(FileNotFoundError, ValidationError):
                record = _record(file)
                is_kin = birthmark and record.birthmark == birthmark
                # A copy by hard links has the birthmark too, but then so has the original.
                if record.workspace == place or (is_kin and _birthmark(Path(record.workspace)) != birthmark):
                    yield file.parent, record

    def _find(self, job: str) -> tuple[Path, JobRecord]:
        if found := next(self._own(None, job), None):
            return found
        raise NotFoundError(f"There is no job {job[:80]!r} in {self._workspace.name}.")

    def _look(self, folder: Path, record: JobRecord) -> Job:
        state, detail = ("lost", "") if (folder / files.END).exists() else _progress(folder, record)
        end = JobEnd.model_validate_json((folder / files.END).read_bytes()) if (folder / files.END).exists() else None
        job = Job(
            id=folder.name,
            **record.request.model_dump(include={"request_id", "chat", "scope", "backend", "options"}),
            command=record.command,
            state=end.state if end else state,
            detail=end.detail if end else "It is being cancelled." if (folder / files.CANCEL).exists() else detail,
            exit_code=end.exit_code if end else None,
            submitted=record.time,
            started=(folder / files.STARTED).stat().st_mtime if (folder / files.STARTED).exists() else None,
            ended=end.time if end else None,
        )
        return self._redactor.value(job)


def _birthmark(workspace: Path) -> str:
    """From a file that is written once. A copy gets another inode, and a new folder another time."""
    with suppress(OSError):
        status = (workspace / STATE_FOLDER / ".gitignore").stat()
        return f"{status.st_ino} {status.st_mtime_ns}"
    return ""


@lru_cache(maxsize=4096)
def _record(file: Path) -> JobRecord:
    return JobRecord.model_validate_json(file.read_bytes())


@contextmanager
def _locked(folder: Path, *, to_launch: bool = False) -> Iterator[int | None]:
    """`None` while a process of the job lives. Unlike a process id, a lock means nothing else after a reboot."""
    import fcntl

    with (folder / files.LOCK).open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX if to_launch else fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            yield None
        else:
            yield file.fileno()


def _launch(folder: Path, record: JobRecord, env: Mapping[str, str], lock: int) -> None:
    module, flags = ("sbatch", ()) if record.backend == "slurm" else ("keeper", ("--detach",))
    # Not in the workspace, whose files must not be imported outside the sandbox.
    launcher = subprocess.run(
        [sys.executable, "-m", f"{__package__}.{module}", str(folder), *flags],
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=(lock,),
        start_new_session=True,
        check=False,
    )
    if launcher.returncode:
        files.end(folder, "failed", f"Its launcher ended with exit code {launcher.returncode}.")


def _progress(folder: Path, record: JobRecord) -> tuple[JobState, str]:
    """Of a job that had not ended. Where that turns out to be over, this writes the end."""
    with _locked(folder) as lock:
        has_started, is_cancelled = ((folder / name).exists() for name in (files.STARTED, files.CANCEL))
    state: JobState = "running" if has_started or record.backend == "local" else "queued"
    if lock is None:
        return state, ""
    if not (folder / files.SENT).exists():
        if is_cancelled:
            files.end(folder, "cancelled")
        elif has_started:
            files.end(folder, "lost", _GONE)
        return "unsent", _UNSENT
    try:
        entry = slurm.QUEUE.find(folder.name)
    except UserError as error:
        return state, str(error)
    if entry and entry.state not in slurm.ENDS:
        reason = f" ({entry.reason})" * (entry.reason != "None")
        return state, f"Slurm's job {entry.number} is {entry.state}{reason}."
    ending = slurm.ENDS[entry.state] if entry else "cancelled" if is_cancelled else "lost"
    told = f"Slurm's job {entry.number} ended as {entry.state}." if entry else "Slurm no longer knows it."
    files.end(folder, ending, f"{told} {_slurms_words(folder)}".strip())
    return state, ""


def _slurms_words(folder: Path) -> str:
    """Such as that the time ran out, or that the node cannot find our Python."""
    lines = [
        line
        for log in (folder / files.SLURM).glob("*.out")
        for line in log.read_text(errors="replace").splitlines()
        if line.strip() and not line.startswith("submitit INFO")
    ]
    return lines[-1][-300:] if lines else ""
