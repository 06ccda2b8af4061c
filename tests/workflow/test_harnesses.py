"""Agents on an outside harness, which here is a real process that follows a script."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from openai4s_jupyter import UserError, ask_about_workflow
from openai4s_jupyter.cli import main
from openai4s_jupyter.workflow.harness import calls, keeper
from openai4s_jupyter.workflow.harness.catalogue import inherited, listing, named, own_file
from tests.cast import text_of
from tests.jobs.support import until
from tests.teams import complete, save, team

OUTSIDE = {"harness": "lab"}


class Lab:
    def __init__(self, folder):
        self.folder = folder
        self.install()

    def install(self, **more):
        script = str(Path(__file__).with_name("scripted_harness.py"))
        entry = {"command": sys.executable, "args": ["-S", script, str(self.folder)], "asks": True, **more}
        own_file().path.write_text(json.dumps({"lab": entry}, indent=1), encoding="utf-8-sig", newline="\r\n")

    def script(self, *prompts):
        (self.folder / "script.json").write_text(json.dumps(prompts))

    def __getitem__(self, wanted):
        notes = self.folder / "notes.jsonl"
        lines = notes.read_text().splitlines() if notes.exists() else ()
        return [value for key, value in map(json.loads, lines) if key == wanted]

    def is_gone(self):
        return not any(map(psutil.pid_exists, (*(start["pid"] for start in self["start"]), *self["detached"])))


@pytest.fixture
def lab(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("harness"))


async def events_of(run, agent, kind):
    records = [record async for record in run.events()]
    return [each.event for each in records if each.frame == run.view.frames[agent] and each.event.type == kind]


def routing(target):
    return {"target": target, "assignment": "It is 42."}


async def test_a_worker_works_under_the_gate_and_decides_with_its_turns_secret(
    stage, troupe, lab, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI4S_API_KEY", "short")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-ours-and-nobody-elses")
    monkeypatch.setenv("LAB_TOKEN", "given-on-purpose")
    monkeypatch.setenv("PATH", f".{os.pathsep}{os.environ['PATH']}")
    lab.install(env={"KEY": "${LAB_TOKEN}"}, mode="careful")
    (tmp_path / "mine.txt").write_text("The user's.")
    lab.script(
        [
            ("say", "I weigh it."),
            ("write", "mass.txt", "41"),
            ("write", "mass.txt", "42"),
            ("write", "mine.txt", "Lost."),
            ("write", "run.ipynb", "{}"),
            ("run", "cat mass.txt; echo $KEY", "mcp__openai4s__route_to_agent"),
            ("ask", {"kind": "switch_mode"}),
            ("ask", {"kind": "fetch"}),
            ("detach",),
            ("end", {"usage": {"totalTokens": 107, "inputTokens": 10, "cachedReadTokens": 90, "outputTokens": 7}}),
        ],
        [
            ("use", "publish_artifact", {"path": "mass.txt"}),
            ("guess", "route_to_agent", routing("b")),
            ("use", "route_to_agent", routing("main")),
            ("use", "route_to_agent", routing("c")),
            ("run", "touch late.txt"),
            ("hang",),
        ],
    )
    asked = []

    def answer(question):
        asked.append((question.asker, question.title, question.reasons))
        return question.answer("deny", note="Leave mine.") if "mine" in question.title else question.answer("once")

    agents = {"a": OUTSIDE | {"decisionBy": "agent", "permission": "workspace", "model": "large"}}
    troupe.add(main=[complete()])
    document = team({"a": "b c", "b": "main", "c": "main"}, agents=agents)
    run = await stage.start(document, options={"on_question": answer})
    view = await run.wait()
    assert (view.status, view.trace) == ("completed", ("a", "c", "main")) and "It is 42." in troupe.told("c")
    assert asked == [
        ("a", "Edit mine.txt?", ("overwrites a file that the agent did not create",)),
        ("a", "Run this command?", ("runs a shell command",)),
    ]
    assert set(lab["answer"]) == {"allow_once", "reject_once"} and (lab["mode"], lab["model"]) == (
        ["careful"],
        ["large"],
    )
    assert (tmp_path / "mine.txt").read_text() == "The user's." and not (tmp_path / "late.txt").exists()
    assert "Find the mass." in lab["prompt"][0] and "The user says: Leave mine." in lab["prompt"][1]
    assert lab["result"][:2] == ["Published mass.txt.", 401] and "You cannot route to 'main'" in lab["result"][2]
    ended = await events_of(run, "a", "call_ended")
    assert " ".join(each.status for each in ended[:10]) == "ok ok denied denied ok denied denied ok failed ok"
    assert ended[4].result.text.startswith("42[redacted:")
    assert [each.prose for each in await events_of(run, "a", "replied")] == ["I weigh it."]
    assert {x.path for each in await events_of(run, "a", "files_touched") for x in each.writes} == {"mass.txt"}
    shown = await events_of(run, "a", "cell_inserted"), await events_of(run, "a", "cell_edited")
    assert shown[0][0].cell.source == "I weigh it." and len(shown[1]) == len(ended)
    assert "*not allowed*" in shown[1][2].source and "```text\n42[redacted:" in shown[1][4].source
    metered = [(x.model, x.usage.input_tokens, x.usage.output_tokens) for x in await events_of(run, "a", "metered")]
    assert metered == [("lab:large", 100, 7), ("lab:large", None, None)] and view.usage.unknown_requests == 1
    (start,), (host, port, _) = lab["start"], lab["server"][0]
    assert start["env"].keys().isdisjoint(("OPENAI4S_API_KEY", "OPENAI_API_KEY", "LAB_TOKEN"))
    assert "." not in start["env"]["PATH"].split(os.pathsep) and start["cwd"] != str(tmp_path)
    assert host == "127.0.0.1" and lab.is_gone()
    assert port not in [each.laddr.port for each in psutil.Process().net_connections() if each.status == "LISTEN"]


def test_a_harness_inherits_no_password_however_short_or_plain(monkeypatch, tmp_path):
    withheld = {"PGPASSWORD": "1234", "MYSQL_PWD": "abc", "LAB_PASSPHRASE": "two words", "SMB_PASS": "/x9!"}
    withheld |= {"DATABASE_URL": "postgresql+psycopg://me:abc@db/lab", "ODBC": "Server=db;Uid=me;Pwd=abc"}
    kept = {"MAX_THINKING_TOKENS": "8000", "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path), "OLDPWD": "/gone"}
    kept |= {"LAB_URL": "https://lab.example:8443/@me", "TOKENIZERS_PARALLELISM": "false"}
    for name, value in (withheld | kept).items():
        monkeypatch.setenv(name, value)
    assert inherited(()).keys() & (withheld | kept).keys() == kept.keys()


async def test_a_crash_and_a_reported_failure_are_tried_again_in_the_same_conversation(stage, troupe, lab):
    lab.install(failure={"lab": {"state": "broken"}})
    lab.script(
        [("detach",), ("crash",)],
        [("say", "HTTP 500"), ("mark", {"lab": {"state": "broken", "more": 1}}), ("forget",)],
        [("spend", 5, 1), ("spend", 7, 2), ("say", "It is 42.")],
    )
    troupe.add(main=[complete()])
    run = await stage.start(team({"a": "main"}, agents={"a": OUTSIDE}))
    assert (await run.wait()).trace == ("a", "a", "a", "main") and "from a:\nIt is 42." in troupe.told("main")
    first, second, third = (each.session for each in await events_of(run, "a", "session_opened"))
    assert first == second != third and lab.is_gone()
    assert "failed: lab ended. It said: Out of weights" in lab["prompt"][1] and "in a team" in lab["prompt"][1]
    assert all(text in lab["prompt"][2] for text in ("in a team", "could not be restored", "lab failed. HTTP 500"))
    assert [each.prose for each in await events_of(run, "a", "replied")] == ["HTTP 500", "It is 42."]
    assert [each.usage.input_tokens for each in await events_of(run, "a", "metered")] == [None, None, 5, 7]


async def test_main_can_be_outside_and_a_worker_without_persistence_begins_anew(stage, lab):
    lab.install(without_persistence={"env": {"GOALS": "off"}})
    lab.script(
        [("say", "First.")],
        [("use", "read_handoffs", {}), ("say", "Second.")],
        [("use", "complete_project", {"rationale": "It is 42."})],
    )
    loop, agents = ("twice", "b", "a", 2, "main"), {"a": OUTSIDE, "main": OUTSIDE}
    run = await stage.start(team({"a": "b", "b": "a"}, loops=[loop], agents=agents))
    view = await run.wait()
    assert (view.trace, view.completion.summary) == (("a", "b", "a", "b", "main"), "It is 42.")
    assert len({each.session for each in await events_of(run, "a", "session_opened")}) == 2
    assert "First." not in lab["prompt"][1] and "First." in lab["result"][0]
    assert [start["env"].get("GOALS") for start in lab["start"]] == ["off", "off", None]
    assert len({secret for _, _, secret in lab["server"]}) == 2


@pytest.mark.parametrize("act", [("run", "true"), ("use", "job", {"request_id": "a", "command": "true"})])
async def test_cancel_during_a_question_ends_all_that_it_started(stage, lab, act):
    async def never(question):
        await run.cancel()
        await asyncio.Event().wait()

    lab.script([("detach",), act])
    run = await stage.start(
        team({"a": "main"}, agents={"a": OUTSIDE | {"experimentMcp": True}}),
        options={"approve": "ask", "on_question": never},
    )
    assert (await run.wait()).status == "cancelled" and lab["detached"] and lab.is_gone()


async def test_a_silent_harness_fails_its_turn(stage, lab):
    lab.script([("hang",)])
    run = await stage.start(team({"a": "main"}, agents={"a": OUTSIDE}), idle_seconds=0.05, max_turns=1)
    assert (await run.wait()).status == "paused" and lab.is_gone()
    assert [each.stop_reason for each in await events_of(run, "a", "turn_ended")] == ["no_progress"]


async def test_one_that_never_asks_is_not_started_without_approval(stage, lab):
    lab.install(asks=False)
    view = await stage.run(team({"a": "main"}, agents={"a": OUTSIDE | {"permission": "workspace"}}))
    assert (view.status, view.trace, lab["start"]) == ("interrupted", (), [])
    assert "runs commands and changes files without asking" in view.message


async def test_a_rule_against_running_code_binds_a_harness(stage, troupe, lab, jupyter_settings, tmp_path):
    jupyter_settings(rules=[{"effect": "deny", "tool": "run"}])
    lab.script([("run", "touch ran"), ("say", "I could not.")])
    run = await stage.start(team({"a": "a2", "a2": "main"}, agents={"a": OUTSIDE, "a2": OUTSIDE}), max_turns=1)
    await run.wait()
    assert lab["answer"] == ["reject_once"] and not (tmp_path / "ran").exists()
    lab.install(asks=False)
    await run.resume()
    assert "never to run code" in (await run.wait()).message and len(lab["start"]) == 1


async def test_an_administrators_lock_is_not_bypassed(stage, lab, jupyter_settings):
    jupyter_settings(locked=["connectors"])
    with pytest.raises(UserError, match="no outside harness runs"):
        await stage.start(team({"a": "main"}, agents={"a": OUTSIDE}))


def test_what_a_killed_host_started_ends_with_it():
    """Its death closes its end of the pipe, and does nothing else."""
    theirs, ours = os.pipe()
    command = [sys.executable, "-m", keeper.__name__, str(theirs), "sh", "-c", "(sleep 600 & echo $! $$); cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=[theirs]) as process:
        started = [psutil.Process(int(pid)) for pid in process.stdout.readline().split()]
        for end in (theirs, ours):
            os.close(end)
    assert len(started) == 2 and not any(each.is_running() for each in started)


def test_what_is_missing_is_said_before_the_run_and_a_workspace_names_no_command(lab, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", ".")
    (tmp_path / "codex-acp").touch(0o755)
    (tmp_path / "harnesses.json").write_text(json.dumps({"own": {"command": "/bin/sh"}}))
    harnesses = {"a": "codex", "b": "pi", "c": "/bin/sh", "d": "own"}
    agents = {name: {"harness": harness, "decisionBy": "agent"} for name, harness in harnesses.items()}
    agents["e"] = OUTSIDE | {"gatewayId": "Mine"}
    file = save(tmp_path, team({"a": "b", "b": "c d", "c": "e", "d": "e", "e": "main"}, agents=agents))
    assert main(["workflow", "validate", str(file), "--json"]) == 0
    lacks = {lack["rebind"]: lack["message"] for lack in json.loads(capsys.readouterr().out)["lacks"]}
    expected = {
        "a.harness=openai4s": "Install it with `npm install -g @agentclientprotocol/codex-acp`.",
        "b.harness=openai4s": "only fill a role with no decision",
        "c.harness=openai4s": "There is no harness /bin/sh.",
        "d.harness=openai4s": "There is no harness own.",
        "e.gatewayId=": "takes no model profile",
    }
    assert lacks.keys() == expected.keys() and all(text in lacks[key] for key, text in expected.items())
    assert main(["workflow", "harnesses"]) == 0
    assert "✓ lab" in capsys.readouterr().out


def test_a_users_entry_adjusts_a_preset_and_a_wrong_one_is_named():
    own_file().path.write_text(json.dumps({"codex": {"command": sys.executable}, "odd": {"comand": "x"}}))
    workspace = Path('/a "b"')
    kept, forgetful = (
        json.loads(each.program(workspace).env["CODEX_CONFIG"]) for each in (named("codex"), named("codex").forgetful())
    )
    assert kept["projects"] == {str(workspace): {"trust_level": "untrusted"}}
    assert "features" not in kept and forgetful == kept | {"features": {"goals": False}}
    assert [each.name for each in listing() if "is wrong" in each.problem] == ["odd"]


async def test_a_job_that_is_approved_late_runs_once_wakes_its_harness_despite_a_crash_and_is_explained(
    stage, troupe, lab, tmp_path, monkeypatch
):
    async def answer(question):
        await asyncio.to_thread(until, lambda: question.tool != "job" or len(lab["result"]) == 2)
        return question.answer("once")

    monkeypatch.setattr(calls, "PATIENCE_SECONDS", 0.01)
    first, again = ({"request_id": name, "command": "echo mass $((6 * 7)) | tee -a mass"} for name in "ab")
    lab.script(
        [("use", "job", first), ("use", "job", again), ("say", "I wait.")],
        [("say", "Submitted.")],
        [("crash",)],
        [("run", "tr 4 5 < mass"), ("say", "x" * 200_000), ("run", "true"), ("say", "It is 42.")],
    )
    troupe.add(main=[complete()])
    document = team({"a": "main"}, agents={"a": OUTSIDE | {"experimentMcp": True}}) | {"git": {"enabled": True}}
    view = await stage.run(document, options={"approve": "auto", "on_question": answer})
    assert view.trace == ("a", "a", "main") and "It is 42." in troupe.told("main")
    assert all("still under way" in result for result in lab["result"]) and "job has ended" in lab["prompt"][1]
    assert ["mass 42" in prompt for prompt in lab["prompt"]] == [False, False, True, True]
    assert ["in a team" in prompt for prompt in lab["prompt"]] == [True, False, False, True]
    assert (tmp_path / "mass").read_text() == "mass 42\n"
    troupe.model.add("It weighed.")
    await asyncio.to_thread(ask_about_workflow, tmp_path / "run.ipynb", "How?")
    told = text_of(troupe.model.requests[-1])
    assert all(text in told for text in ("mass 42", "tr 4 5", "mass 52", "a waited")) and "cut off" not in told
