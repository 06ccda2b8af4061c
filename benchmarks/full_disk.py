"""Fills a real disk at each request of a workflow run, and checks that the run says so and goes on once there is room.

Linux only. It mounts a small tmpfs, so start it in a namespace: unshare -rm python -m benchmarks.full_disk
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from itertools import product
from pathlib import Path

from tests.agents import cell, finish
from tests.jobs.support import submit
from tests.live_server import scratch_environment
from tests.scripted import ScriptedModel
from tests.teams import agent_of, complete, save, team

COMMAND = [sys.executable, "-m", "openai4s_jupyter.cli"]
DATA = os.urandom(1_000_000).hex()
_WRITES = "print('wrote', open('result.txt', 'w').write('r' * 2_000_000) * 2)"


def fill(disk: Path, spare: int) -> None:
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        for _ in range(shutil.disk_usage(disk).free // 4096 - spare // 4096):
            filler.write(bytes(4096))


def attempt(disk: Path, workspace: Path, home: Path, at: int, spare: int, *, git: bool) -> str:
    """What went wrong. The disk fills during request number `at`, or with 0 before the start."""
    workspace.mkdir()
    home.mkdir()
    (workspace / "data.csv").write_text(DATA)
    document = team({"a": "b", "b": "main"}, agents={"a": {"experimentMcp": True}}) | {"git": {"enabled": git}}
    file, requests = save(workspace, document), []

    terms = {"env": scratch_environment(home) | {"TMPDIR": str(home)}, "capture_output": True, "text": True}

    def respond(request: dict) -> object:
        requests.append(request)
        if len(requests) == at:
            fill(disk, spare)
        said = json.dumps(request["messages"][1:])
        if agent_of(request) == "main":
            return complete()
        if agent_of(request) == "b":
            return finish() if "6 * 7" in said else cell("print(6 * 7)")
        if "wrote 4000000" not in said:
            return cell(_WRITES) if said.count("No space left") < 2 or not (disk / "filler").exists() else finish()
        return finish() if "request_id" in said else submit("echo done", f"job-{len(requests)}")

    with ScriptedModel(respond=respond) as model:

        def command(*words: object) -> tuple[int, str]:
            flags = ["--model", "openai-compatible:scripted", "--base-url", model.url, "--approve", "all"]
            line = [*COMMAND, "workflow", *map(str, words)]
            line += ["--notebook", str(workspace / "run.ipynb"), *flags * (words[0] in ("run", "resume"))]
            ended = subprocess.run(line, **terms, check=False)
            return ended.returncode, ended.stdout + ended.stderr

        if not at:
            # So that what is written only once is there.
            with ScriptedModel(finish()) as other:
                first = ["run", workspace / "other.ipynb", "Hi.", "--model", "openai-compatible:scripted"]
                subprocess.run([*COMMAND, *first, "--base-url", other.url, "--approve", "all"], **terms, check=True)
            fill(disk, spare)
        code, said = command("run", file, "Go.", "--max-turns", 12)
        asked, told = len(requests), "\n    ".join(said.strip().splitlines()[-6:])
        print(f"git={git}, full at request {at}, {spare:,} bytes left: exit {code} after {asked} requests\n    {told}")
        if code and ("Traceback" in said or "space" not in said):
            return f"The message is not clear:\n{said}"
        (disk / "filler").unlink(missing_ok=True)
        if code:
            runs = command("list")[1]
            step = ("deliver",) if "completed" in runs else ("resume",) if " turns " in runs else ("run", file, "Go.")
            code, said = command(*step)
    if code or (workspace / "data.csv").read_text() != DATA or (workspace / "result.txt").stat().st_size != 2_000_000:
        return f"It did not go on:\n{said}"
    return "It went on asking the model." if asked > at + 7 else ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--at", type=int, nargs="+", default=range(8))
    parser.add_argument("--spare", type=int, nargs="+", default=[0, 1_000_000, 3_000_000], help="bytes that are left")
    parser.add_argument("--git", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--holds", nargs="+", default=["both", "workspace", "home"], help="what is on the small disk")
    given, faults = parser.parse_args(), 0
    for holds, with_git, at, spare in product(given.holds, given.git, given.at, given.spare):
        with tempfile.TemporaryDirectory() as folder:
            (disk := Path(folder, "disk")).mkdir()
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "none", disk], check=True)
            workspace, home = (
                Path(disk if holds in ("both", name) else folder, name) for name in ("workspace", "home")
            )
            try:
                if fault := attempt(disk, workspace, home, at, spare, git=bool(with_git)):
                    faults += 1
                    print(f"FAULT. {fault}", flush=True)
            finally:
                subprocess.run(["umount", "--lazy", disk], check=True)
    sys.exit(faults > 0)
