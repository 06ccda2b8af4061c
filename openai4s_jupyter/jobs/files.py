"""A job's folder, through which its keeper and all who look at it talk. Standard library only."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

RECORD = "job.json"
LOCK = "lock"
"""Held from before the record is written until the job's process on this machine has ended."""
SENT = "sent"
"""Made before Slurm is asked."""
STARTED = "started"
"""Made before the command runs, which is why it never runs twice."""
CANCEL = "cancel"
END = "end.json"
ROOM = "room"
"""Made with the record and overwritten with the end, so that a job which fills the disk can still say how it ended."""
LOGS = ("earlier.log", "latest.log")
SLURM = "slurm"


def mark(file: Path, content: str = "", room: Path | None = None) -> bool:
    """Make the file durably and whole, unless it is there. Say whether this call made it."""
    part = file.with_name(f"{os.urandom(6).hex()}.part")
    try:
        if room:
            with suppress(FileNotFoundError):
                room.rename(part)
        part.touch()
        with part.open("r+", encoding="utf-8") as stream:
            stream.write(content)
            stream.truncate()
            os.fsync(stream.fileno())
        os.link(part, file)
    except FileExistsError:
        return False
    finally:
        part.unlink(missing_ok=True)
    folder = os.open(file.parent, os.O_RDONLY)
    # Some network file systems cannot sync a folder.
    with suppress(OSError):
        os.fsync(folder)
    os.close(folder)
    return True


def end(folder: Path, state: str, detail: str = "", exit_code: int | None = None) -> None:
    """The first end that is written stands."""
    ending = {"state": state, "detail": detail, "exit_code": exit_code, "time": time.time()}
    mark(folder / END, json.dumps(ending), folder / ROOM)
