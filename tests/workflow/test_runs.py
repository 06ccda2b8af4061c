"""A run's life, on real kernels."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from openai4s_jupyter import UserError, WorkflowRun, run_task, run_workflow
from openai4s_jupyter.cli import main
from openai4s_jupyter.engine.changes import CellStarted
from openai4s_jupyter.engine.live import OutputsStreamed
from openai4s_jupyter.workflow.activity import Activity
from tests.agents import cell, code_of, finish, read_notebook, use
from tests.cast import submit
from tests.scripted import Call, Hold, Say, ScriptedModel, call
from tests.teams import complete, refining, route, save, team, tools_of, turn_message

ONE = team({"a": "main"})


async def reach(run, kind, frame=None):
    async for record in run.events():
        if record.event.type == kind and frame in (None, record.frame):
            return record
    raise AssertionError(f"The run rested before {kind}")


async def test_each_agent_has_its_own_kernel_and_only_main_writes_in_the_notebook(stage, troupe, tmp_path):
    troupe.add(
        a=[
            cell("x = 41\nopen('x.txt', 'w').write('shared')"),
            finish("First."),
            cell("print(x + 1)"),
            finish("It is 42."),
        ],
        main=[cell("print('x' in dir(), open('x.txt').read())"), use("request_user", message="Again?")],
    )
    run = await stage.start(ONE)
    assert ((await run.wait()).status, run.view.message) == ("awaiting_user", "Again?")
    assert "False shared" in troupe.told("main")
    troupe.add(main=[route("a", "Add one."), complete("The mass is 42, not 17.5.")])
    await run.respond("Yes.")
    view = await run.wait()
    assert (view.trace, view.completion.summary) == (("a", "main", "main", "a", "main"), "The mass is 42, not 17.5.")
    assert "Your assignment from Main:\nAdd one." in troupe.told("a") and "Output:\n42" in troupe.told("a")
    ending = [record.event async for record in run.events() if record.event.type == "turn_ended"][-1]
    assert {figure.text: bool(figure.cell_id) for figure in ending.figures} == {"42": True, "17.5": False}
    notebook = read_notebook(tmp_path / "run.ipynb")
    assert code_of(notebook) == ["print('x' in dir(), open('x.txt').read())"]
    assert notebook.cells[-1].source.endswith("not 17.5.")


async def test_a_turns_message_is_whole_and_only_a_persistent_worker_remembers(stage, troupe):
    agents = {"measure": {"sessionPersistence": True, "instructions": "Use the scale."}}
    troupe.add(main=[complete()], assess=[finish("Too light."), use("read_handoffs", agent="assess"), finish()])
    await stage.run(refining(1, agents=agents, resultFormat={"presets": ["csv"]}))
    for words in (
        "Find the mass.",
        "from assess:\nToo light.",
        "iteration 1 of 1; batch 1, total 1",
        "It is good.",
        "csv",
    ):
        assert words in turn_message(troupe.requests["revise"][0])
    assert [troupe.told(name).count("Find the mass.") for name in ("measure", "assess")] == [2, 1]
    assert "Turn 2, assess (handoff):\nToo light." in troupe.told("assess")
    assert [name for name in troupe.requests if "Use the scale." in troupe.told(name)] == ["measure"]
    assert [name for name in troupe.requests if "you coordinate" in troupe.told(name)] == ["main"]


async def test_a_persistent_workers_metric_is_backed_by_an_earlier_turn_but_never_by_a_typed_number(stage, troupe):
    troupe.add(a=[cell("typed = 0.93\nprint(1 / 8)"), finish(), cell("print(typed)"), finish(metrics={"auc": 0.93})])
    troupe.add(a=[finish(metrics={"share": 0.125})], main=[route("a"), complete()])
    await stage.run(team({"a": "main"}, agents={"a": {"sessionPersistence": True}}))
    assert "'auc' = 0.93 is in no output" in troupe.told("a")
    assert '"share": 0.125' in turn_message(troupe.requests["main"][-1])


async def test_a_workers_older_cells_leave_its_outline_without_being_called_gone(stage, troupe):
    def notes(count):
        return [
            Say(calls=[call("insert_cell", source=f"x = {n}") for n in range(k, k + 10)]) for k in range(0, count, 10)
        ]

    troupe.add(a=[*notes(40), finish(), *notes(10), finish()], main=[route("a"), route("a"), complete()])
    await stage.run(team({"a": "main"}, agents={"a": {"sessionPersistence": True}}))
    assert troupe.told("a").count("(not run in this kernel): x =") == 40 and "are gone" not in troupe.told("a")


async def test_a_turn_takes_one_decision_and_none_beyond_its_capability(stage, troupe, tmp_path):
    both = Say(calls=[call("route_to_agent", target=name, assignment="Go.") for name in "bc"])
    tries = [route("a"), complete(), use("write_file", path="no.txt", content="x"), cell("open('no.txt', 'w')")]
    troupe.add(a=[complete(), finish()], main=[*tries, both, complete()])
    view = await stage.run(team({"a": "b c", "b": "main", "c": "main"}))
    assert view.trace == ("a", "main", "b", "main") and not (tmp_path / "no.txt").exists()
    for words in ("cannot route to 'a'", "no tool 'complete_project'", "read-only", "its decision already"):
        assert words in troupe.told("main")
    assert not {"publish_artifact", "delegate", "finalize_response"} & tools_of(troupe.requests["main"][0]).keys()


async def test_main_gets_one_reminder(stage, troupe):
    troupe.add(main=["Done, I think.", "Really done."])
    run = await stage.start(ONE)
    assert ((await run.wait()).status, len(troupe.requests["main"])) == ("interrupted", 2)
    troupe.add(main=["Done.", complete()])
    await run.resume()
    assert (await run.wait()).status == "completed"


async def test_main_is_told_when_its_question_was_passed_over(stage, troupe):
    troupe.add(main=[use("request_user", message="Grams?"), use("request_user", message="Really?"), complete()])
    run = await stage.start(ONE)
    await run.wait()
    await run.resume()
    await run.wait()
    await run.respond("Yes.")
    await run.wait()
    assert ["without answering" in turn_message(each) for each in troupe.requests["main"]] == [False, True, False]


async def test_a_model_without_tools_decides_by_submitting(stage, troupe):
    decision = {"decision": "route_to_agent", "target": "b", "assignment": "Go."}
    troupe.add(
        a=[submit("'Measured.'")],
        b=[submit("'Checked.'")],
        main=[submit(repr(decision | {"target": "a"})), submit(repr(decision))],
    )
    endings = ({"decision": "complete_project", "rationale": words} for words in ("…", "Good."))
    troupe.add(main=["It looks right.", *(submit(repr(ending)) for ending in endings)])
    view = await stage.run(team({"a": "b main", "b": "main"}), options={"tools": False})
    assert (view.trace, view.completion.summary) == (("a", "main", "b", "main"), "Good.")
    told = troupe.told("main")
    assert "words decide nothing" in told and "Use library methods" not in told


@pytest.mark.parametrize("tools", [True, False])
def test_after_the_run_its_chat_is_an_ordinary_one(troupe, tmp_path, capsys, tools):
    troupe.add(main=[complete() if tools else submit("{'decision': 'complete_project', 'rationale': 'Good.'}")])
    notebook, options = tmp_path / "run.ipynb", troupe.options | {"tools": tools, "approve": "auto"}
    view = run_workflow(notebook, save(tmp_path, team({})), "Find the mass.", **options)
    with ScriptedModel(submit("1")) as model:
        run_task(notebook, "And the volume?", resume=True, **options | {"base_url": model.url})
    system, *rest = (message["content"] for message in model.requests[0]["messages"])
    assert "You are Main" not in system and "Find the mass." in str(rest)
    assert main(["workflow", "show", "--notebook", str(notebook), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["usage"]["requests"] == view.usage.requests == 1


async def test_a_pause_waits_for_the_turn_and_a_cancel_does_not(stage, troupe):
    troupe.add(a=[first := Hold(rest=submit("'Measured.'"))], main=[Hold()])
    run = await stage.start(ONE)
    await reach(run, "briefed")
    await run.pause()
    assert (run.view.status, run.view.pausing) == ("running", True)
    first.release.set()
    assert ((await run.wait()).status, run.view.trace, run.view.agent) == ("paused", ("a",), "main")
    await run.resume()
    await asyncio.to_thread(troupe.model.wait_for_requests, 2)
    await run.cancel()
    assert ((await run.wait()).status, run.view.trace) == ("cancelled", ("a",))
    with pytest.raises(UserError, match="cancelled already"):
        await run.resume()


async def test_an_interruption_stops_the_cell_and_the_worker_goes_on_where_it_was(stage, troupe):
    troupe.add(revise=[cell("import time\ntime.sleep(100)")], main=[route("revise", "In grams."), complete()])
    run = await stage.start(refining(1, start="revise"))
    await reach(run, "cell_started")
    await run.respond("Use grams.", interrupt=True)
    view = await run.wait()
    assert (view.trace, view.loops["refine"].total) == (("main", "revise", "measure", "assess", "main"), 1)
    assert "Use grams." in turn_message(troupe.requests["main"][0])
    assert "Use grams." not in turn_message(troupe.requests["main"][1])
    assert troupe.told("revise").count("Your last turn was cut off") == 1 and "time.sleep" in troupe.told("revise")


async def test_a_spent_budget_pauses_and_resuming_grants_more(stage, troupe):
    run = await stage.start(refining(50), max_turns=3)
    assert ((await run.wait()).status, len(run.view.trace)) == ("paused", 3) and "3 turns" in run.view.message
    await run.resume()
    assert len((await run.wait()).trace) == 6
    await run.resume(max_tokens=1)
    assert len((await run.wait()).trace) == 7 and "tokens is spent" in run.view.message


async def test_a_silent_cell_fails_its_turn(stage, troupe):
    troupe.add(a=[cell("import time\ntime.sleep(100)")], main=[complete()])
    view = await stage.run(ONE, idle_seconds=0.2)
    assert view.trace == ("a", "a", "main") and "showed no progress" in turn_message(troupe.requests["a"][-1])


def test_raw_output_renews_a_cells_window_but_not_for_ever():
    now = 0
    frame = SimpleNamespace(chat="run", live=lambda event: None, journal=SimpleNamespace(listeners=[]))
    started = CellStarted(step=1, cell_id="c", source="", title="", generation=1)
    with (activity := Activity(frame, 10, lambda: now)).watching():
        frame.journal.listeners[0]([SimpleNamespace(chat="run", event=started)])
        while not activity.is_silent:
            frame.live(OutputsStreamed(cell_id="c", keep=0, outputs=()))
            now += 1
    assert now == 241


async def test_a_permission_caps_the_posture_and_never_raises_it(stage, troupe, tmp_path_factory):
    outside = tmp_path_factory.mktemp("elsewhere") / "note.txt"
    outside.write_text("From afar.")
    script = [use("read_file", path=str(outside)), use("write_file", path=f"{outside}.new", content="x"), finish()]
    agents = {name: {"permission": name} for name in ("workspace", "compute", "yolo")}
    document = team({"workspace": "compute", "compute": "yolo", "yolo": "main"}, agents=agents)
    for posture, denials in (("all", [2, 1, 0]), ("auto", [2, 2, 2])):
        troupe.add(main=[complete()], **dict.fromkeys(agents, script))
        await stage.run(document, options={"approve": posture})
        assert [troupe.told(name).count("Not allowed") for name in agents] == denials


async def test_a_workers_question_reaches_the_user_and_auto_for_a_turn_ends_with_it(stage, troupe, tmp_path):
    askers = []
    first, second, third = (use("write_file", path=f"{name}.txt", content="x") for name in "xyz")
    troupe.add(a=[first, second, finish()], main=[third, complete()])
    options = {"approve": "ask", "on_question": lambda asked: askers.append(asked.asker) or asked.answer("auto_turn")}
    await stage.run(ONE, options=options)
    assert askers == ["a", "main"] and len(list(tmp_path.glob("?.txt"))) == 3


async def test_each_worker_has_a_temporary_folder_until_the_run_is_over(stage, troupe, tmp_path):
    note = cell("import os, tempfile\nprint(tempfile.mkdtemp(), os.getppid(), file=open('seen', 'a'), flush=True)")
    troupe.add(a=[note, finish(), note, finish()], b=[note, finish()], main=[route("a"), complete()])
    await stage.run(team({"a": "b", "b": "main"}))
    made, servers = zip(*(line.rsplit(" ", 1) for line in (tmp_path / "seen").read_text().splitlines()), strict=True)
    first, other, again = (Path(each).parent for each in made)
    assert first == again != other and not first.exists() and not other.exists()
    assert len(set(servers)) == 1


async def test_more_workers_than_kernels_take_turns(stage, troupe, jupyter_settings):
    jupyter_settings(child_kernels=1, child_depth=1)
    troupe.add(a=[cell("x = 1"), finish()], b=[cell("y = 2"), finish()], main=[complete()])
    assert (await stage.run(team({"a": "b", "b": "main"}))).status == "completed"


async def test_a_published_file_is_refused_after_a_change_until_it_is_published_anew(stage, troupe, tmp_path):
    report = tmp_path / "report.md"
    report.write_text("One")
    (tmp_path / ".env").write_text("KEY=1")
    publish = [use("publish_artifact", path=path) for path in (".env", "../other", "missing.md", "report.md")]
    troupe.add(a=[*publish, finish()], main=[use("request_user", message="Good?"), publish[-1], complete()])
    run = await stage.start(ONE)
    (published,) = (await run.wait()).published
    assert (published.agent, published.hop, published.media_type) == ("a", 1, "text/markdown")
    status = report.stat()
    report.write_text("Two")
    os.utime(report, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(UserError, match="has changed"):
        await run.open_artifact("report.md")
    await run.respond("Publish it again.")
    await run.wait()
    with await run.open_artifact("report.md") as file:
        assert file.read() == b"Two"


async def test_nothing_is_published_where_the_result_format_is_none(stage, troupe):
    troupe.add(main=[complete()])
    await stage.run(team({"a": "main"}, resultFormat={"none": True}))
    assert not any("publish_artifact" in tools_of(request) for request in troupe.model.requests)


async def test_a_run_from_another_installation_is_shown_and_never_resumed(stage, troupe, tmp_path, monkeypatch):
    await stage.run(refining(2), max_turns=1)
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "someone-else"))
    async with WorkflowRun(tmp_path / "run.ipynb", resume=True, approve="all", **troupe.options) as run:
        assert (run.view.trace, run.view.trusted) == (("measure",), False)
        with pytest.raises(UserError, match="another installation"):
            await run.resume()


async def test_malformed_decisions_end_mains_turn_without_one(stage, troupe):
    troupe.add(main=[Say(calls=[Call("complete_project", "{")])] * 3)
    view = await stage.run(ONE)
    assert view.status == "interrupted" and "malformed" in view.message


def test_a_resumed_worker_is_shown_by_its_name(troupe, tmp_path, capsys):
    notebook = tmp_path / "run.ipynb"
    run_workflow(notebook, save(tmp_path, refining(2)), "Find the mass.", max_turns=3, approve="auto", **troupe.options)
    assert main(["workflow", "resume", "--notebook", str(notebook), "--max-turns", "1"]) == 3
    assert "[measure] > Turn 4" in capsys.readouterr().out


def test_other_processes_pause_stop_and_kill_a_run_that_then_finishes(troupe, tmp_path, capsys):
    notebook = ["--notebook", str(tmp_path / "run.ipynb"), "--json"]

    def command(*words, code=0):
        assert main(["workflow", *words, *notebook]) == code
        return json.loads(capsys.readouterr().out)

    def held(*words):
        troupe.add(revise=[hold := Hold(rest=submit("'Revised.'"))])
        count = len(troupe.requests["revise"])
        line = [sys.executable, "-m", "openai4s_jupyter.cli", "workflow", *words, *notebook]
        process = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        while len(troupe.requests["revise"]) == count:
            assert process.poll() is None
            hold.release.wait(0.02)
        return process, hold

    flags = ["--model", "openai-compatible:scripted", "--base-url", troupe.model.url, "--approve", "auto"]
    process, hold = held("run", str(save(tmp_path, refining(2))), "Find it.", *flags)
    assert command("pause")["pausing"]
    assert main(["workflow", "resume", *notebook]) == 2 and "running already" in capsys.readouterr().err
    hold.release.set()
    assert json.loads(process.communicate()[0])["trace"] == ["measure", "assess", "revise"]
    assert (process.returncode, command("show")["status"]) == (3, "paused")
    for number, code, status in ((signal.SIGINT, 130, "paused"), (signal.SIGKILL, -9, "interrupted")):
        process, _ = held("resume")
        process.send_signal(number)
        process.communicate()
        sent = len(troupe.model.requests)
        assert (process.returncode, command("list")["runs"][0]["status"]) == (code, status)
        assert len(troupe.model.requests) == sent
    troupe.add(main=[complete()])
    view = command("resume")
    assert view["trace"] == ["measure", "assess", *["revise", "measure", "assess"] * 2, "main"]
    assert view["loops"] == {"refine": {"iteration": 2, "batch": 1, "total": 2}}
    assert turn_message(troupe.requests["revise"][-1]).count("was cut off") == 1
    assert "cut off" not in troupe.told("measure")
    assert main(["workflow", "events", "--follow", *notebook[:2]]) == 0
    kinds = [json.loads(line)["event"]["type"] for line in capsys.readouterr().out.splitlines()]
    assert (kinds.count("hop_ended"), kinds[-1]) == (9, "turn_ended")


@pytest.mark.parametrize("vision", [True, False])
async def test_a_reopened_run_remembers_whether_its_model_is_sent_images(stage, troupe, tmp_path, vision):
    (tmp_path / "plot.png").write_bytes(b"\x89PNG")
    troupe.add(main=[use("request_user", message="Which?"), use("read_file", path="plot.png"), complete()])
    await stage.run(team({}), options={"vision": vision})
    async with WorkflowRun(tmp_path / "run.ipynb", resume=True) as run:
        await run.respond("The plot.")
        await run.wait()
    assert ("data:image/png" in str(troupe.requests["main"])) == vision
