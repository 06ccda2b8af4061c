"""The process that runs a job's command once, keeps its output within bounds, and writes how it ended."""

import errno
import json
import os
import select
import signal
import sys
import time
from pathlib import Path

from ..kernel.offspring import Offspring
from . import files

LOG_BYTES = 8_000_000
"""Of each of the two log files."""
GRACE_SECONDS = 10
_GLANCE_SECONDS = 0.2


class Keeper:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._record = json.loads((folder / files.RECORD).read_bytes())
        self._terminated = False
        self._cancelled = False
        self._gap = ""

    def run(self) -> int:
        folder = self._folder
        signal.signal(signal.SIGTERM, self._terminate)
        if (folder / files.CANCEL).exists():
            files.end(folder, "cancelled")
        if (folder / files.END).exists() or not files.mark(folder / files.STARTED):
            return 0
        try:
            code = self._watch()
        except OSError as error:
            self._end("failed", f"It could not run: {error}")
            return 1
        if self._cancelled:
            self._end("cancelled")
        elif self._record["backend"] == "slurm" and (self._terminated or code == -signal.SIGTERM):
            # Only Slurm knows whether that was its time limit, a preemption or a person.
            return 1
        elif self._terminated:
            self._end("lost", "It was stopped from outside, as when the machine shuts down.")
        elif code < 0:
            self._end("failed", f"Signal {-code} ended it ({signal.strsignal(-code)}).")
        else:
            self._end("failed" if code else "succeeded", exit_code=code)
        return code if code >= 0 else 1

    def _end(self, state: str, detail: str = "", exit_code: int | None = None) -> None:
        """Some file systems need room even to overwrite, and then the result waits here until there is some."""
        while True:
            try:
                return files.end(self._folder, state, f"{detail} {self._gap}".strip(), exit_code)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT) or self._terminated:
                    raise
                time.sleep(_GLANCE_SECONDS)

    def _terminate(self, *_: object) -> None:
        self._terminated = True

    def _watch(self) -> int:
        # This end stays open too, so that a command which closes its output does not make the wait spin.
        output, inlet = os.pipe()
        program = Offspring(self._record["argv"], Path(self._record["cwd"]), inlet)
        while program.poll() is None and not (self._cancelled or self._terminated):
            self._copy(output, _GLANCE_SECONDS)
            self._cancelled = (self._folder / files.CANCEL).exists()
        if self._cancelled or self._terminated:
            program.terminate()
            deadline = time.monotonic() + GRACE_SECONDS
            # The shell is often the first to go, while the program under it still saves its work.
            while time.monotonic() < deadline and program.living():
                self._copy(output, _GLANCE_SECONDS)
        code = program.kill()
        self._copy(output, 0)
        return code

    def _copy(self, output: int, seconds: float) -> None:
        if not select.select([output], [], [], seconds)[0]:
            return
        data = os.read(output, 1 << 20)
        earlier, latest = (self._folder / name for name in files.LOGS)
        # A full disk costs the log, and not the job.
        try:
            with latest.open("ab") as log:
                log.write(data)
                is_full = log.tell() >= LOG_BYTES
            if is_full:
                latest.replace(earlier)
        except OSError as error:
            self._gap = f"Part of its log was not saved: {error.strerror}."


if __name__ == "__main__":
    # With its parent gone, it is nobody's child to wait for or to clean up.
    if "--detach" in sys.argv and os.fork():
        os._exit(0)
    sys.exit(Keeper(Path(sys.argv[1])).run())
