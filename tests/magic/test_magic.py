"""`%%agent` where no server takes it: VS Code, a console, `jupyter execute`."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from openai4s_jupyter import Agent
from openai4s_jupyter.inkernel import protocol
from openai4s_jupyter.ledger.journal import Journal
from openai4s_jupyter.ledger.redaction import Redactor
from openai4s_jupyter.notebook.format import Marks
from tests.agents import cell, code_of, finish, read_notebook, use, write_notebook
from tests.live_server import scratch_environment
from tests.magic.front_end import LOAD, front_end, text_of
from tests.scripted import Hold, ScriptedModel
from tests.share.authors import contents, share, sources

PICTURE = "display({'image/png': 'iVBORw0KGgo=', 'text/plain': 'picture'}, raw=True)"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder, environment = tmp_path_factory.mktemp("work"), scratch_environment(tmp_path_factory.mktemp("home"))
    with ScriptedModel() as model, front_end(folder, environment) as front:
        yield model, front, environment


@pytest.fixture
def model(shared):
    shared[0].reset()
    yield shared[0]
    assert shared[0].violations == []


@pytest.fixture
def workspace(tmp_path):
    (folder := tmp_path / "workspace").mkdir()
    return folder


@pytest.fixture
def front(shared, workspace, monkeypatch):
    """As if the kernel had just started in the workspace."""
    _, front, environment = shared
    monkeypatch.setenv("JUPYTER_DATA_DIR", environment["JUPYTER_DATA_DIR"])
    front.run(f"%reset -f\n%cd -q {workspace}\nget_ipython().starting_dir = {str(workspace)!r}")
    return front


def prompt(model, text, options="--approve all"):
    return f"%%agent --model openai-compatible:scripted --base-url {model.url} {options}\n{text}"


def events(path, *types):
    async def read():
        journal = await Journal.open(path, Marks(None, blank=False), Redactor())
        try:
            return [record.event for record in await journal.records(types=types)]
        finally:
            await journal.close()

    return asyncio.run(read())


def test_a_turn_runs_in_this_kernel_and_is_replayed_without_the_model(front, model, workspace):
    asked = prompt(model, "What is {x} in $HOME doubled?")
    write_notebook(path := workspace / "a.ipynb", LOAD, "x = 21", asked)
    saved = path.read_bytes()
    before = front.run("x, runs = 21, []").reply["execution_count"]
    model.add(
        cell("import asyncio\nawait asyncio.sleep(0)\nruns.append(1)\nprint(nope)"),
        cell(f"open('out.txt', 'w').write('kept')\n{PICTURE}\nprint(host.llm('Name a colour.'))\nx * 2"),
        "teal",
        finish("It is 42."),
    )
    ran = front.run(asked)
    assert (ran.error, ran.reply["execution_count"]) == (None, before + 1)
    assert all(shown in ran.text for shown in ("print(nope)", "NameError", "model\nteal", "It is 42."))
    assert [list(each.data) for each in ran.outputs if "data" in each] == [["image/png", "text/plain"], ["text/plain"]]
    assert "x: int 21" in str(model.requests[0])
    assert "What is {x} in $HOME doubled?" in str(model.requests[0])
    ended = events(path, "cell_ended")
    assert [(each.status, each.execution_count) for each in ended] == [("error", before + 2), ("ok", before + 3)]
    assert [write.path for each in events(path, "files_touched") for write in each.writes] == ["out.txt"]
    assert path.read_bytes() == saved

    again = front.run(asked)
    assert (again.error, len(model.requests)) == (None, 4)
    assert all(shown in again.text for shown in ("recorded", "teal\n", "42", "It is 42."))
    assert front.run("runs").text == "[1, 1]"
    front.run("del x")
    assert "A recorded cell failed" in front.run(asked).error

    model.add("Still 42.")
    assert "Still 42." in front.run(asked.replace("all", "all --again"), answers=[]).text
    assert "It is 42." in str(model.requests[-1]), "it is one chat"


def test_the_input_box_answers_for_a_cell_and_for_a_host_call_inside_one(front, model, workspace):
    (workspace / "old.txt").write_text("mine")
    model.add(cell("first = 1"), cell("host.write_file('old.txt', 'new')"), "Written.")
    ran = front.run(prompt(model, "Write.", ""), answers=["n use a file", "what?", "y", "y"])
    assert (ran.error, len(ran.questions)) == (None, 4)
    assert "[y] yes" in ran.questions[0]
    assert "use a file" in str(model.requests[1])
    assert (workspace / "old.txt").read_text() == "new"
    assert front.run("'first' in dir()").text == "False"
    assert not list(workspace.glob("*.ipynb"))


@pytest.mark.parametrize("during", ["reply", "question", "cell"])
def test_an_interrupt_is_stop(front, model, workspace, during):
    asked = prompt(model, "Wait.", "" if during == "question" else "--approve all")
    write_notebook(path := workspace / "a.ipynb", asked)
    model.add(
        Hold("Thinking") if during == "reply" else cell("print('beg' + 'un', flush=True)\nimport time\ntime.sleep(600)")
    )
    sign = {"reply": lambda _: model.requests, "cell": lambda text: "begun" in text}.get(during)
    assert front.run(asked, answers=[None], interrupt_at=sign).error == "Stopped."
    assert [each.stop_reason for each in events(path, "turn_ended")] == ["cancelled"]
    assert front.run("input('Name: ')", answers=["free"]).text == "'free'"


def test_a_child_has_its_own_kernel_and_undo_takes_back_its_file(front, model, workspace):
    asked = prompt(model, "Hand it over.")
    write_notebook(path := workspace / "a.ipynb", asked)
    work = "print(file=open('child.txt', 'w'), flush=True)\nhost.submit_output({'sees': 'mine' in dir()}, ['Looked'])"
    model.add(cell("mine = 1\nhost.delegate('Look.')['output']"), cell(work), finish())
    assert "{'sees': False}" in front.run(asked).text
    assert (workspace / "child.txt").exists()

    async def undo():
        options = {"model": "openai-compatible:scripted", "base_url": model.url, "approve": "all", "resume": True}
        async with Agent(path, **options) as agent:
            await agent._bench.revise(agent._chat, 1, "undo")

    asyncio.run(undo())
    assert not (workspace / "child.txt").exists()


def test_wrong_use_names_its_cause_and_asks_nothing(front, model):
    assert "unrecognized arguments: Sum it" in front.run("%%agent Sum it\nplease").error
    assert "nobody is here" in front.run(prompt(model, "Sum it.", "")).error
    assert "--again" in str(front.run("%%agent?"))
    assert "first line" in front.run("get_ipython().run_cell_magic( 'agent', '', 'Sum it.')").error
    assert model.requests == []


def test_another_installations_recording_is_not_run(front, model, workspace):
    asked = prompt(model, "Leave a mark.")
    write_notebook(workspace / "a.ipynb", asked)
    model.add(cell("mark = 1"), finish())
    assert front.run(asked).error is None
    front.run("del mark")
    Path(os.environ["JUPYTER_DATA_DIR"], "openai4s", "installation.json").unlink()
    assert "Another installation" in front.run(asked).error
    assert (front.run("'mark' in dir()").text, len(model.requests)) == ("False", 2)


def test_a_kernel_that_dies_ends_the_turn_and_its_process(model, workspace):
    model.add(cell("import os, psutil\nprint(psutil.Process().children()[0].pid, file=open('pid', 'w'), flush=True)"))
    model.add(cell("os._exit(1)"), Hold("Again"))
    with front_end(workspace) as front:
        assert front.run(prompt(model, "Crash.")) is None
        pid = int((workspace / "pid").read_text())
        while psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            psutil.wait_procs([psutil.Process(pid)], timeout=0.05)
    _, died, turn = events(workspace / "console.ipynb", "cell_ended", "turn_ended")
    assert (died.status, turn.stop_reason) == ("died", "cancelled")


def test_jupyter_execute_asks_once_for_each_of_two_like_prompts_and_the_notebook_shares(model, workspace):
    asked = prompt(model, "Go on.")
    write_notebook(path := workspace / "analysis.ipynb", f"{LOAD}\nn = 1", asked, asked, "print(n)")
    model.add(cell("n += 1"), finish("Added."), cell("n *= 10"), finish("Scaled."))
    for output in (["--output", "a.ipynb"], ["--inplace"]):
        subprocess.run([sys.executable, "-m", "jupyter", "execute", path, *output], check=True)
    for name in ("a.ipynb", path.name):
        assert text_of(read_notebook(workspace / name).cells[-1].outputs) == "20\n"
    assert len(model.requests) == 4

    report = share(path)
    assert (report.verified, report.problems) == (True, ())
    bundle = workspace.parent / "bundle"
    first, second = (
        ["> Go on.", code, f"### Conclusion\n\n{said}"] for code, said in (("n += 1", "Added."), ("n *= 10", "Scaled."))
    )
    assert sources(bundle) == ["n = 1", *first, *second, "print(n)"]
    assert not [name for name, content in contents(bundle).items() if "require" in name and b"openai4s" in content]

    async def open_elsewhere():
        async with Agent(path, model="openai-compatible:scripted", base_url=model.url, approve="all"):
            pass

    asyncio.run(open_elsewhere())
    assert len(code_of(read_notebook(path))) == 4, "cells that were shown do not turn up later"


def test_a_cell_waits_for_a_slow_server_whose_tab_has_answered(front, workspace):
    def ask(kind, **content):
        client.control_channel.send(client.session.msg(kind, {"ticket": ticket, **content}))
        return client.get_control_msg(timeout=30)["content"]

    def next_of(kind):
        while (message := client.get_iopub_msg(timeout=30))["msg_type"] != kind:
            pass
        return message["content"]

    client, magic = front.client, "__import__('sys').modules['openai4s_jupyter.magic.extension']"
    clock = "lambda: os.path.exists('late') and (print('late', flush=True) or 60)"
    front.run(f"import os, time, types\n{magic}.time = types.SimpleNamespace(monotonic={clock})")
    content = {"code": "%%agent\nGo.", "silent": False}
    client.shell_channel.send(client.session.msg("execute_request", content, metadata={"deletedCells": []}))
    ticket = next_of(protocol.OFFER)["ticket"]
    ask(protocol.COMING, coming=True)
    (workspace / "late").touch()
    next_of("stream")
    entered = ask(protocol.ENTER)
    ask(protocol.LEAVE, error="", replay=[])
    client.get_shell_msg(timeout=30)
    front.run(f"{magic}.time = time")
    assert entered.get("request_id")


def test_the_line_can_keep_images_from_a_model_that_takes_them(front, model, workspace):
    (workspace / "plot.png").write_bytes(b"\x89PNG")
    model.add(use("read_file", path="plot.png"), finish())
    assert front.run(prompt(model, "Look.", "--approve all --no-vision")).error is None
    assert len(model.requests) == 2 and "data:image/png" not in str(model.requests)
