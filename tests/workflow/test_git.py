"""Runs in a worktree: nothing of the user's changes before the end, and nothing of theirs is lost at it."""

import errno
import json
import os
import subprocess
import sys

import pytest

from openai4s_jupyter import UserError, WorkflowRun
from openai4s_jupyter.artifacts.prune import prune
from openai4s_jupyter.cli import main
from openai4s_jupyter.workflow.git import files
from tests.agents import cell, code_of, finish, read_notebook, use
from tests.cast import delegate, text_of
from tests.conftest import require_program
from tests.repositories import contents, git, write
from tests.teams import complete, route, save, team, tools_of

ONE = team({"a": "main"}) | {"git": {"enabled": True, "provider": "github", "repositoryName": "study"}}


@pytest.fixture(autouse=True)
def _has_git():
    require_program("git")


def put(path, content):
    return use("write_file", path=path, content=content)


async def test_a_dirty_repository_gets_the_result_as_uncommitted_changes(stage, troupe, tmp_path):
    write(tmp_path, {"model.py": "v1", "old.txt": "old", "staged.txt": "v1", ".gitignore": "data/\n"})
    git(tmp_path, "init", "-q")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-qm", "Mine")
    write(tmp_path, {"staged.txt": "v2"})
    git(tmp_path, "add", "staged.txt")
    write(tmp_path, {"staged.txt": "v3", "data/raw.csv": "1,2", ".env": "KEY=1"})
    internals, midway = contents(tmp_path / ".git"), {}
    work = """import os, pathlib, subprocess
print(open("staged.txt").read(), open("data/raw.csv").read(), os.path.exists(".env"))
for name in ("model.py", "data/clean.csv"):
    pathlib.Path(name).write_text("made")
os.remove("old.txt")
subprocess.run(["git", "add", "-A"], check=True)
print("Blobs:", os.path.realpath(".openai4s/blobs"))"""

    def look(_):
        midway.update(contents(tmp_path))
        return cell("print('Main sees', open('model.py').read())")

    troupe.add(
        a=[cell(work), use("publish_artifact", path="model.py"), finish("Refitted.")],
        main=[look, use("git_log"), use("git_diff", commit=1), complete()],
    )
    run = await stage.start(ONE)
    view = await run.wait()
    assert (view.status, view.git.delivery.done, view.git.delivery.files) == ("completed", True, 3)
    assert "v3 1,2 False" in troupe.told("a") and f"Blobs: {tmp_path}/.openai4s/blobs" in troupe.told("a")
    assert (midway["model.py"], midway["old.txt"], "data/clean.csv" in midway) == (b"v1", b"old", False)
    assert all(text in troupe.told("main") for text in ("Main sees made", "Commit 1. Turn 1, a: Refitted.", "+made"))
    assert code_of(read_notebook(tmp_path / "run.ipynb")) == ["print('Main sees', open('model.py').read())"]
    assert contents(tmp_path / ".git") == internals
    assert git(tmp_path, "status", "--short", "-uno") == " M model.py\n D old.txt\nMM staged.txt\n"
    assert (tmp_path / "data/clean.csv").read_text() == "made" and not (tmp_path / view.git.worktree).exists()
    assert (await run.open_artifact("model.py")).read() == b"made"
    history = git(tmp_path / view.git.repository, "log", "--format=%s", "--name-only").split("\n")
    assert history[:5] == ["Turn 2, main: It is good.", "Turn 1, a: Refitted.", "", "model.py", "old.txt"]
    assert not {".env", "data/raw.csv", "run.ipynb"} & {*history}

    troupe.model.add(cell("import os; print(os.getcwd())"), finish())
    await run.run("Where are you?")
    assert f"{tmp_path}\n" in troupe.model.last_text + "\n"
    await run._bench.revise(run._chat, 1, "undo")
    assert git(tmp_path, "status", "--short", "-uno") == "MM staged.txt\n"
    assert not (tmp_path / "data/clean.csv").exists()


async def test_main_reverts_a_turn_in_a_folder_that_is_no_repository(stage, troupe, tmp_path):
    write(tmp_path, {"a.txt": "mine\r\n"})
    troupe.add(
        a=[put("a.txt", "1"), finish(), put("b.txt", "b"), finish(), put("a.txt", "3"), put("c.txt", "c"), finish()],
        main=[
            *(route("a"), route("a")),
            *(use("git_revert", commit=number) for number in (1, 99, 3)),
            *(use("git_diff"), use("git_revert", commit=1, and_later=True), put("d.txt", "d"), complete()),
        ],
    )
    view = await stage.run(ONE)
    told = troupe.told("main")
    assert "later changes are in the way" in told and "There is no commit 99" in told
    assert "+++ b/c.txt" in told and "+++ b/b.txt" not in told
    assert [each.files for each in view.git.commits[1:]] == [1, 0, 1, 0, 2, 4]
    found = contents(tmp_path)
    assert (found["a.txt"], found.keys()) == (b"mine\r\n", {"a.txt", "d.txt", "run.ipynb", "workflow.json"})


def test_a_file_that_the_user_changed_stops_the_write_back_until_both_are_kept(troupe, tmp_path, capsys):
    write(tmp_path, {"notes.md": "first"})
    notebook = ["--notebook", str(tmp_path / "run.ipynb")]
    troupe.add(
        a=[put("notes.md", "the run's"), put("new.txt", "new"), finish()],
        main=[lambda _: write(tmp_path, {"notes.md": "mine"}) or complete()],
    )
    model = ["--model", "openai-compatible:scripted", "--base-url", troupe.model.url, "--approve", "all"]
    assert main(["workflow", "run", str(save(tmp_path, ONE)), "Go.", *notebook, *model]) == 3
    said = capsys.readouterr().out
    assert "notes.md was changed in your folder during the run." in said and "--keep-both" in said
    assert main(["workflow", "deliver", *notebook]) == 3
    assert not (tmp_path / "new.txt").exists()
    for _ in range(2):
        capsys.readouterr()
        assert main(["workflow", "deliver", *notebook, "--keep-both", "--json"]) == 0
    aside, found = json.loads(capsys.readouterr().out)["git"]["delivery"]["aside"], contents(tmp_path)
    assert (found["notes.md"], found[f"{aside}/notes.md"], found["new.txt"]) == (b"mine", b"the run's", b"new")

    git(tmp_path, "init", "-q", "--bare", "remote.git")
    assert main(["workflow", "push", *notebook, "--remote", "remote.git", "--branch", "result"]) == 0
    assert git(tmp_path / "remote.git", "show", "result:notes.md") == "the run's"


async def test_a_published_file_opens_also_if_it_came_out_as_before_or_was_set_aside(stage, troupe, tmp_path):
    write(tmp_path, {"same.txt": "42", "notes.md": "first"})
    os.utime(tmp_path / "same.txt", (0, 0))
    made = {"same.txt": "42", "notes.md": "the run's"}
    troupe.add(
        a=[cell("open('same.txt', 'w').write('42')"), put("notes.md", "the run's")],
        main=[lambda _: write(tmp_path, {"notes.md": "mine"}) or complete()],
    )
    troupe.add(a=[use("publish_artifact", path=name) for name in made])
    run = await stage.start(ONE)
    await run.wait()
    await run.deliver(keep_both=True)
    assert {name: (await run.open_artifact(name)).read().decode() for name in made} == made


async def test_rules_about_the_users_files_hold_for_their_copies(stage, troupe, tmp_path, jupyter_settings):
    def answer(question):
        offered.append(question.rule)
        return question.answer("once")

    write(tmp_path, dict.fromkeys(("allow", "deny", "ask"), "mine"))
    effects, offered = ("allow", "deny"), []
    jupyter_settings(rules=[{"effect": each, "tool": "write_file", "path": str(tmp_path / each)} for each in effects])
    troupe.add(a=[put(name, "new") for name in (*effects, "ask")], main=[complete()])
    assert (await stage.run(ONE, options={"approve": "ask", "on_question": answer})).git.delivery.done
    assert [(tmp_path / name).read_text() for name in (*effects, "ask")] == ["new", "mine", "new"]
    async with WorkflowRun(tmp_path / "run.ipynb", resume=True) as unattended:
        assert (await unattended.deliver()).git.delivery.done
    assert len(offered) == 1 and f" {tmp_path / 'ask'}" in offered[0]


_DIES = """
import os, sys
from openai4s_jupyter.cli import main

def die(event, arguments):
    if event == "os.link" and os.fspath(arguments[1]) == sys.argv[1]:
        os._exit(9)

sys.addaudithook(die)
main(sys.argv[2:])
"""


async def test_a_crash_during_the_write_back_loses_nothing(troupe, tmp_path):
    write(tmp_path, dict.fromkeys("abc", "old"))
    troupe.add(a=[*(put(name, "new") for name in "abc"), finish()], main=[complete()])
    model = ["--model", "openai-compatible:scripted", "--base-url", troupe.model.url, "--approve", "all"]
    command = ["workflow", "run", save(tmp_path, ONE), "Go.", "--notebook", tmp_path / "run.ipynb", *model]
    died = subprocess.run([sys.executable, "-c", _DIES, tmp_path / "b", *command], capture_output=True, check=False)
    assert died.returncode == 9
    async with WorkflowRun(tmp_path / "run.ipynb", resume=True) as run:
        assert (run.view.status, run.view.git.delivery) == ("completed", None)
        assert [path.read_text() for path in tmp_path.glob(f".~{run.view.id}-*")] == ["old"]
        assert [(tmp_path / name).read_text() for name in "ac"] == ["new", "old"]
        assert (await run.deliver()).git.delivery.done
    found = contents(tmp_path)
    assert [found.pop(name) for name in "abc"] == [b"new"] * 3 and found.keys() == {"run.ipynb", "workflow.json"}
    assert contents(next(tmp_path.glob(".openai4s/git/*/replaced"))) == dict.fromkeys("abc", b"old")


async def test_a_run_at_rest_keeps_its_worktree_and_a_cancelled_one_is_written_back_on_request(stage, troupe, tmp_path):
    troupe.add(a=[put("x.txt", "x"), use("publish_artifact", path="x.txt"), finish()])
    run = await stage.start(ONE, max_turns=1)
    worktree = tmp_path / (await run.wait()).git.worktree
    os.utime(worktree, (0, 0))
    await prune(tmp_path, older_than_days=0)
    assert (await run.open_artifact("x.txt")).read() == b"x"
    with pytest.raises(UserError, match="has not ended"):
        await run.deliver()
    worktree.rename(tmp_path / ".openai4s" / "elsewhere")
    await run.resume()
    assert "is gone" in (await run.wait()).message
    await run.cancel()
    assert "is gone" in (await run.deliver()).git.delivery.message
    (tmp_path / ".openai4s" / "elsewhere").rename(worktree)
    assert not (tmp_path / "x.txt").exists()
    assert (await run.deliver()).git.delivery.done and (tmp_path / "x.txt").exists()
    await run._bench.delete(run._chat)
    assert (tmp_path / "x.txt").exists() and not any((tmp_path / ".openai4s" / "git").iterdir())


async def test_isolated_agents_and_their_children_can_write_only_in_the_worktree(stage, troupe, tmp_path):
    require_program("bwrap")
    troupe.add(
        a=[
            put(str(tmp_path / "tool.txt"), "x"),
            delegate("Write"),
            delegate("Read", private=True),
            cell(f"open('out.txt', 'w').write('x'); open({str(tmp_path / 'cell.txt')!r}, 'w')"),
            finish(),
        ],
        main=[complete()],
    )
    reading = cell("print('Child sees', open('workspace/child.txt').read()); open('private.txt', 'w')")
    child = iter((put("child.txt", "x"), finish(), reading, finish()))
    troupe.model.add(*[lambda body: next(child) if "Your task:" in text_of(body) else troupe(body)] * 20)
    view = await stage.run(ONE, options={"isolate": True})
    assert "Read-only file system" in troupe.told("a") and "git_log" not in tools_of(troupe.requests["a"][0])
    assert view.git.commits[1].files == 2 and any("Child sees x" in text_of(each) for each in troupe.model.requests)
    assert contents(tmp_path).keys() == {"out.txt", "child.txt", "run.ipynb", "workflow.json"}


async def test_without_git_the_run_must_be_rebound(stage, troupe, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match=r"git is not installed\. Rebind: --bind git\.enabled=false"):
        await stage.start(ONE)
    troupe.add(main=[complete()])
    assert (await stage.run(ONE, use_defaults=True)).git is None


async def test_a_snapshot_that_fills_the_disk_gives_the_room_back_and_is_taken_again(
    stage, troupe, tmp_path, monkeypatch
):
    def fails(file):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), file.name)

    with monkeypatch.context() as patch:
        patch.setattr(files, "flush", fails)
        run = await stage.start(ONE)
        view = await run.wait()
    assert view.status == "interrupted" and "No space left on device. Free some space" in view.message
    assert not any((tmp_path / folder).exists() for folder in (view.git.worktree, view.git.repository))
    troupe.add(main=[complete()])
    await run.resume()
    assert (await run.wait()).git.delivery.done
