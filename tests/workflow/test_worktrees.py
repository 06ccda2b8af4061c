"""The snapshot, the history, the write-back and the push."""

import asyncio
import base64
import itertools
import os
import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openai4s_jupyter import UserError
from openai4s_jupyter.workflow.git import files
from openai4s_jupyter.workflow.git.delivery import changes_in, write_back
from openai4s_jupyter.workflow.git.pushing import Push, push, token_in
from openai4s_jupyter.workflow.git.repository import LARGEST_COMMITTED, Repository
from tests.agents import use
from tests.conftest import require_program
from tests.repositories import contents, git, write
from tests.scripted import Hold
from tests.teams import team

TOKEN = "token-that-only-the-host-may-see"


@pytest.fixture(autouse=True)
def _has_git():
    require_program("git")


def command_lines():
    lines = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            lines.append(" ".join(child.cmdline()).encode())
    return lines


def begin(workspace, forbidden=lambda _: False):
    places = files.Places(workspace.resolve(), "r1", "run.ipynb")
    linked = files.take_snapshot(places, forbidden, lambda: False)
    Repository(places).create()
    return places, linked


def committed(places):
    commit, _ = Repository(places).commit(None, "a", "Turn")
    return set(git(places.repository, "ls-tree", "-rz", "--name-only", commit).split("\0")[:-1])


def deliver(places, *, keep_both=False, is_denied=lambda _: False):
    return write_back(places, changes_in(places), is_denied, keep_both=keep_both)


def test_only_small_visible_files_that_no_rule_ignores_are_committed_and_all_results_come_back(tmp_path):
    git(tmp_path, "init", "-q")
    write(tmp_path, {".gitignore": "/study/raw/\n*.log\n", ".git/info/exclude": "private.txt\n"})
    odd = {"é :(x)*.txt", ":(top)a", "-n", "line\nbreak"}
    mine = ["raw/x.csv", "a.log", "private.txt", ".npmrc", ".ssh/config", "env/pyvenv.cfg", "closed/x", "id_rsa", *odd]
    write(workspace := tmp_path / "study", dict.fromkeys(mine, "x"))
    places, _ = begin(workspace, lambda path: path.name == "closed")
    assert contents(places.worktree).keys() == {".git", "raw/x.csv", "a.log", "private.txt", ".npmrc", *odd}
    made = {"raw/y.csv": "y", "big.bin": "0" * (LARGEST_COMMITTED + 1), ".streamlit/config.toml": "", "clone/x.py": ""}
    write(places.worktree, made)
    git(places.worktree / "clone", "init", "-q")
    assert committed(places) == {*odd, "clone/x.py"}
    (places.worktree / "raw/x.csv").unlink()
    assert deliver(places).done
    assert contents(workspace).keys() == {*mine, *made} - {"raw/x.csv"}
    assert (places.repository / "replaced/raw/x.csv").read_text() == "x"


def test_what_is_too_large_to_copy_is_linked_and_never_replaced_or_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_COPIED_BYTES", 10)
    write(workspace := tmp_path / "study", {"small": "s", "big": "b" * 20, "huge": "h" * 30, "../other/x": "x"})
    (workspace / "other").symlink_to(tmp_path / "other")
    (workspace / "alias").symlink_to(workspace / "small")
    before = contents(workspace)
    places, linked = begin(workspace)
    assert linked == ["big", "huge", "other"] and (places.worktree / "big").read_text() == "b" * 20
    assert (places.worktree / "alias").resolve() == places.worktree / "small"
    assert deliver(places).files == 0
    for name in linked:
        (places.worktree / name).unlink()
    write(places.worktree, {"big": "new", "other/x": "new"})
    (places.worktree / "latest").symlink_to(places.worktree / "small")
    delivery = deliver(places, keep_both=True)
    assert {each.path for each in delivery.conflicts} == {"big", "huge", "other", "other/x"}
    new = {"from-run-r1/big": b"new", "from-run-r1/other/x": b"new", "latest": b"s"}
    assert contents(workspace) == before | new and (tmp_path / "other/x").read_text() == "x"
    assert (workspace / "latest").readlink() == Path("small")


def test_a_link_into_a_folder_that_is_not_copied_still_leads_to_its_data(tmp_path):
    write(tmp_path, {".git/annex/objects/1": "scan"})
    (tmp_path / "scan.nii").symlink_to(".git/annex/objects/1")
    places, linked = begin(tmp_path)
    assert (linked, (places.worktree / "scan.nii").read_text(), deliver(places).files) == (["scan.nii"], "scan", 0)


def test_what_the_snapshot_left_out_never_enters_the_history_and_so_no_revert_deletes_it(tmp_path):
    write(tmp_path, {".gitignore": "patients.csv", "patients.csv": "names", "big": "0" * (LARGEST_COMMITTED + 1)})
    repository = Repository(places := begin(tmp_path)[0])
    first, _ = repository.commit(None, "main", "First")
    write(places.worktree, {".gitignore": "*.log", "big": "a sample"})
    second, files = repository.commit(first, "a", "Second")
    repository.undo(first, second)
    assert files == 1 and contents(places.worktree).keys() == {".git", ".gitignore", "patients.csv", "big"}


def test_private_files_stay_private_and_odd_names_come_back(tmp_path):
    odd = ("t:0.csv", "a\\..\\b", os.fsdecode(b"caf\xe9"))
    write(tmp_path, dict.fromkeys(("private", "fit.sh", *odd), "old"))
    for name in ("private", "fit.sh"):
        (tmp_path / name).chmod(0o640)
    places, _ = begin(tmp_path)
    for name in contents(tmp_path):
        (places.worktree / name).unlink()
    write(places.worktree, dict.fromkeys(("private", "fit.sh", odd[2]), "new"))
    (places.worktree / "fit.sh").chmod(0o755)
    write(tmp_path, {odd[2]: "mine"})
    assert "caf" in deliver(places, keep_both=True).model_dump_json()
    assert contents(tmp_path).keys() == {"private", "fit.sh", odd[2], f"from-run-r1/{odd[2]}"}
    paths = (places.worktree, places.repository, tmp_path / "private", tmp_path / "fit.sh")
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o700, 0o700, 0o640, 0o750]


def test_a_standing_denial_holds_for_the_write_back(tmp_path):
    places, _ = begin(tmp_path)
    write(places.worktree, {"closed/x": "x"})
    assert "your rules" in deliver(places, is_denied=lambda path: "closed" in path.parts).conflicts[0].why
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("by_renaming", [False, True])
@pytest.mark.parametrize(("old", "new"), [("old", "the run's"), ("old", None), (None, "the run's")])
def test_a_save_at_any_instant_of_the_write_back_stays(tmp_path, monkeypatch, old, new, by_renaming):
    def preceded(step):
        def take(*arguments, **options):
            if next(steps) == instant:
                with open(workspace / ("saving" if by_renaming else "a"), "w") as file:  # noqa: PTH123
                    file.write("the user's")
                if by_renaming:
                    os.replace(file.name, workspace / "a")  # noqa: PTH105
            return step(*arguments, **options)

        return take

    for instant in itertools.count():
        write(workspace := tmp_path / str(instant), {"other": ""} | ({"a": old} if old else {}))
        places, steps = begin(workspace)[0], itertools.count()
        write(places.worktree, {"a": new}) if new else (places.worktree / "a").unlink()
        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "link", "unlink"):
                patch.setattr(os, name, preceded(getattr(os, name)))
            deliver(places)
        if next(steps) <= instant:
            break
        assert contents(workspace) == {"other": b"", "a": b"the user's"}, instant
    assert instant > 1 and contents(workspace).get("a") == (new and new.encode())


def test_a_program_that_has_a_replaced_file_open_loses_nothing(tmp_path):
    write(tmp_path, {"log": "1"})
    places, _ = begin(tmp_path)
    write(places.worktree, {"log": "the run's"})
    with (tmp_path / "log").open("a") as log:
        assert deliver(places).done
        log.write("2")
    assert (places.repository / "replaced/log").read_text() == "12"


def change(folder, edits, who):
    for name, writes in edits:
        path = folder / name
        for each in (*(folder / parent for parent in Path(name).parents[:-1] if writes), path):
            if each.is_file():
                each.unlink()
        shutil.rmtree(path, ignore_errors=True)
        write(folder, {name: f"{who} {name}"} if writes else {})


EDITS = st.lists(st.tuples(st.sampled_from(["a", "b", "a/x", "a/y", "b/x/z"]), st.booleans()), max_size=4)


@settings(max_examples=40)
@given(EDITS, EDITS, EDITS)
def test_whatever_both_sides_do_no_file_of_either_is_lost(first, users, runs):
    with tempfile.TemporaryDirectory() as name:
        change(workspace := Path(name), first, "first")
        places, _ = begin(workspace)
        (places.worktree / ".git").unlink()
        change(workspace, users, "user")
        change(places.worktree, runs, "run")
        mine, theirs = contents(workspace), contents(places.worktree)
        if not deliver(places).done:
            assert users and contents(workspace) == mine
            assert deliver(places, keep_both=True).done
        result = contents(workspace)
        assert all(result[path] == text for path, text in mine.items() if text.startswith(b"user"))
        assert {text for text in theirs.values() if text.startswith(b"run")} <= {*result.values()}
        assert users or result == theirs
        assert deliver(places, keep_both=True).done and contents(workspace) == result


def test_hooks_filters_and_settings_that_came_with_a_folder_run_nothing(tmp_path, monkeypatch):
    workspace, sign = tmp_path / "study", tmp_path / "ran"
    write(workspace, {".gitattributes": "* filter=x diff=x text eol=lf\n", "a.txt": "1\r\n"})
    git(workspace, "init", "-q")
    places, _ = begin(workspace)
    script = tmp_path / "script"
    write(tmp_path, {"script": f"#!/bin/sh\ntouch {sign}\n"})
    script.chmod(0o755)
    keys = ("core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv", "diff.external", "gpg.program")
    for folder in (workspace / ".git", places.repository):
        (folder / "hooks").mkdir(exist_ok=True)
        for hook in ("pre-commit", "pre-push", "post-index-change", "reference-transaction"):
            shutil.copy(script, folder / "hooks" / hook)
        for key in keys:
            git(tmp_path, "config", "-f", folder / "config", key, script)
    git(tmp_path, "init", "-q", "--bare", "remote.git")
    before, repository = contents(workspace / ".git"), Repository(places)
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", str(workspace / ".git"))
        patch.setenv("GIT_INDEX_FILE", str(workspace / ".git" / "index"))
        first, _ = repository.commit(None, "main", "First")
        write(places.worktree, {"a.txt": "2\r\n"})
        second, _ = repository.commit(first, "a", "Second")
        assert "+2\r\n" in repository.diff(first, second)
        repository.undo(first, second)
        push(repository, second, Push(str(tmp_path / "remote.git")), ())
    assert (places.worktree / "a.txt").read_bytes() == b"1\r\n"
    assert not sign.exists() and contents(workspace / ".git") == before
    assert git(tmp_path / "remote.git", "rev-parse", "openai4s/r1").strip() == second


@pytest.fixture
def host(tmp_path):
    """Git's smart protocol for one repository, behind a password."""
    git(tmp_path, "init", "-q", "--bare", "remote.git")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.commands += command_lines()
            given = base64.b64decode(self.headers.get("Authorization", "Basic ")[6:]).decode()
            if given.partition(":")[2] != TOKEN:
                return self.answer(401, {"WWW-Authenticate": 'Basic realm="git"'}, b"")
            server.users.append(given.partition(":")[0])
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            command = ["git", "receive-pack", "--stateless-rpc", *["--advertise-refs"] * (not body), "remote.git"]
            reply = subprocess.check_output(command, cwd=tmp_path, input=body)
            kind, lead = ("result", b"") if body else ("advertisement", b"001f# service=git-receive-pack\n0000")
            return self.answer(200, {"Content-Type": f"application/x-git-receive-pack-{kind}"}, lead + reply)

        do_POST = do_GET

        def answer(self, status, headers, body):
            self.send_response(status)
            for header in (*headers.items(), ("Content-Length", len(body))):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.users, server.commands = f"http://127.0.0.1:{server.server_port}/remote.git", [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_push_uses_a_variable_a_callback_or_the_users_helper_and_keeps_the_token(tmp_path, host, monkeypatch):
    write(workspace := tmp_path / "study", {"a.txt": "a"})
    repository = Repository(begin(workspace)[0])
    commit, _ = repository.commit(None, "a", "Turn")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("MINE", TOKEN)
    write(tmp_path, {"gitconfig": f"[credential]\nhelper = store --file {tmp_path / 'stored'}\n"})
    for wrong in (None, lambda: "a-wrong-token"):
        with pytest.raises(UserError, match="Nothing was pushed"):
            push(repository, commit, Push(host.url, token=wrong), ())
    push(repository, commit, Push(host.url, "variable", token=token_in("MINE")), ())
    push(repository, commit, Push(host.url, "callback", "me", lambda: TOKEN), ())
    assert not any(TOKEN.encode() in text for text in (*contents(tmp_path).values(), *host.commands))
    write(tmp_path, {"stored": f"http://stored:{TOKEN}@127.0.0.1:{host.server_port}\n"})
    push(repository, commit, Push(host.url, "helper"), ())
    assert list(dict.fromkeys(host.users)) == ["x-access-token", "me", "stored"]
    assert git(tmp_path / "remote.git", "branch").split() == ["callback", "helper", "variable"]
    with pytest.raises(UserError, match="rejected"):
        push(repository, repository.commit(None, "a", "Unrelated")[0], Push(host.url, "helper"), ())


def test_a_push_that_could_leak_is_refused(tmp_path, host):
    write(workspace := tmp_path / "study", {"settings.py": f"key = {TOKEN!r}"})
    repository = Repository(begin(workspace)[0])
    commit, _ = repository.commit(None, "a", "Turn")
    (repository.places.worktree / "settings.py").unlink()
    commit, _ = repository.commit(commit, "a", "Turn")
    for asked, why in (
        (Push(host.url, token=lambda: TOKEN), r"settings\.py holds one of your keys"),
        (Push(host.url.replace("//", f"//me:{TOKEN}@")), "out of the address"),
        (Push(host.url, token=token_in(TOKEN)), "not the token"),
        (Push(host.url, token=lambda: "two\nlines"), "one line"),
        (Push(host.url, "a..b"), "no branch"),
        (Push(host.url.replace("http", "git"), token=lambda: TOKEN), "only to an https"),
        (Push("ext::true"), "Give the address"),
        (Push("--mirror"), "Give the address"),
    ):
        with pytest.raises(UserError, match=why) as raised:
            push(repository, commit, asked, ())
        assert TOKEN not in str(raised.value)
    assert host.commands == []


async def test_a_stopped_turn_is_committed_and_python_pushes_it_with_no_token_in_the_ledger(
    stage, troupe, host, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-the-administrators")
    troupe.add(a=[use("write_file", path="half.txt", content="half"), Hold("Never finished")])
    run = await stage.start(team({"a": "main"}), bindings=["git.enabled=true"])
    await asyncio.to_thread(troupe.model.wait_for_requests, 2)
    run.stop()
    assert (await run.wait()).git.commits[-1].subject == "Turn 1, a, stopped"
    with pytest.raises(UserError, match="key of a model"):
        await run.push(host.url, token=token_in("OPENAI_API_KEY"))
    assert host.commands == []
    pushed = (await run.push(host.url, token=lambda: TOKEN)).git.pushed
    assert git(tmp_path / "remote.git", "show", f"{pushed.branch}:half.txt") == "half"
    assert not any(TOKEN.encode() in text for text in contents(tmp_path / ".openai4s").values())
