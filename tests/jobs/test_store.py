"""A job's life, without an agent."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from openai4s_jupyter import Jobs, UserError
from openai4s_jupyter.cli import main
from openai4s_jupyter.home import home
from openai4s_jupyter.jobs import keeper, store
from openai4s_jupyter.ledger.schema import prepare
from tests.conftest import require_program
from tests.jobs.support import HELD, launch, release, until


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_request_runs_once_after_a_crash_before_its_launch_and_however_often_it_is_made(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(store, "_launch", lambda *_: 1 / 0)
        launch(tmp_path, HELD)
    assert [job.state for job in Jobs(tmp_path).all()] == ["unsent"] and not (tmp_path / "runs").exists()
    with ThreadPoolExecutor() as threads:
        ids = set(threads.map(lambda _: launch(tmp_path, HELD).id, range(4)))
    (job,) = release(tmp_path)
    assert (ids, job.state, launch(tmp_path, HELD)) == ({job.id}, "succeeded", job)
    assert (tmp_path / "runs").read_text() == "run\n"
    with pytest.raises(UserError, match="taken by another job"):
        launch(tmp_path, "true")


def test_a_job_whose_keeper_is_killed_is_lost_and_no_longer_runs(tmp_path):
    jobs, job = Jobs(tmp_path), launch(tmp_path, f"set -m; sleep 100 & echo $PPID $$ $!; {HELD}")
    its_keeper, *started = map(int, until(lambda: jobs.log(job.id).split()[:3]))
    os.kill(its_keeper, signal.SIGKILL)
    assert jobs.wait(job.id).state == "lost" == launch(tmp_path, job.command).state
    until(lambda: all(map(is_gone, started)))


@pytest.mark.parametrize("ending", ["succeeded", "cancelled"])
def test_what_has_left_a_jobs_process_group_ends_with_the_job(tmp_path, ending):
    detached = "import subprocess as s; print(s.Popen(['sleep', '100'], start_new_session=True).pid)"
    command = f'pid=$({sys.executable} -c "{detached}" | head -1); set -m; sleep 100 & echo $pid $!; {HELD}'
    jobs, job = Jobs(tmp_path), launch(tmp_path, command)
    started = until(lambda: jobs.log(job.id).split()[:2])
    jobs.cancel(job.id) if ending == "cancelled" else release(tmp_path)
    assert jobs.wait(job.id).state == ending and all(is_gone(int(pid)) for pid in started)


def test_the_command_line_lists_reads_and_cancels_and_a_copy_of_the_folder_can_do_none(tmp_path, capsys):
    (folder := tmp_path / "study").mkdir()
    prepare(folder)
    job = launch(folder, "(trap 'sleep 0.1; echo saved; exit' TERM; echo ready; sleep 100 & wait) & wait")
    until(lambda: Jobs(folder).log(job.id))
    copy = shutil.copytree(folder, tmp_path / "copy")
    renamed = str(folder.rename(tmp_path / "renamed"))
    shutil.copytree(copy, folder)
    assert Jobs(copy).all() == []
    assert [main(["jobs", "cancel", *each]) for each in ([str(copy), job.id], [renamed, "*"])] == [2, 2]
    assert main(["jobs", "list", renamed]) == 0 and "train: running" in capsys.readouterr().out
    with pytest.raises(UserError, match="Cancel it first"):
        Jobs(renamed).forget("chat")
    assert main(["jobs", "cancel", renamed, job.id, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["state"] == "cancelled"
    assert main(["jobs", "log", renamed, job.id]) == 0 and capsys.readouterr().out == "ready\nsaved\n"
    Jobs(renamed).forget("chat")
    assert Jobs(renamed).all() == []


def test_a_log_is_bounded_and_reads_as_in_a_terminal(tmp_path):
    flood = f"yes flood | head -c {3 * keeper.LOG_BYTES}"
    job = launch(tmp_path, rf"{flood}; printf '1%%\r99%%\r\n\033[31mbad \377\033[0m\n' >&2; exit 3")
    jobs = Jobs(tmp_path)
    assert jobs.wait(job.id).status == "failed with exit code 3."
    log = jobs.log(job.id)
    assert log.startswith("…") and log.endswith("flood\n99%\nbad \ufffd\n") and len(log) == store.LOG_CHARACTERS + 1
    assert sum(file.stat().st_size for file in home().rglob("*.log")) < 2.2 * keeper.LOG_BYTES


def test_a_job_that_fills_the_disk_still_says_how_it_ended():
    require_program("bwrap")
    fills = f"cat /dev/zero > {home()}/filler; seq 10000; exit 7"
    code = (
        "from pathlib import Path; from tests.jobs.support import Jobs, launch\n"
        f"print(Jobs('.').wait(launch(Path.cwd(), {fills!r}).id).status)"
    )
    small = ["bwrap", "--dev-bind", "/", "/", "--size", "100000", "--tmpfs", home()]
    said = subprocess.check_output([*small, sys.executable, "-c", code], cwd=Path(__file__).parents[2], text=True)
    assert said == "failed with exit code 7. Part of its log was not saved: No space left on device.\n"
