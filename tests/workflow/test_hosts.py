"""Every vector gives the same run through the Python API, the command line and the server."""

import json
import re
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest

from openai4s_jupyter import run_workflow
from openai4s_jupyter.cli import main
from tests.agents import finish, use
from tests.jobs.support import until
from tests.live_server import LiveServer
from tests.scripted import Fail, ScriptedModel
from tests.server.test_faults import no_room
from tests.teams import agent_of, complete, route, save, team, tools_of, turn_message
from tests.workflow.vectors import PATCH, VECTORS

RIGHTS = {"complete_project": "complete", "request_user": "ask", "apply_workflow": "apply"}


class Player:
    """Plays a vector's turns, and notes where the run strays from them."""

    def __init__(self, vector, write):
        self.steps, self.write, self.strayed = list(vector.steps), write, []

    def __call__(self, request):
        message, tools = turn_message(request), tools_of(request)
        step = self.steps[int(re.search(r"Turn (\d+) of", message)[1]) - 1]
        targets = (
            tools["route_to_agent"]["parameters"]["properties"]["target"]["enum"] if "route_to_agent" in tools else ()
        )
        offered = {*targets, *(RIGHTS[name] for name in tools if name in RIGHTS)}
        if agent_of(request) != step.agent or step.offered not in (None, offered):
            self.strayed.append((step, agent_of(request), offered))
        if step.message:
            self.write("Mind the units.")
        if step.kind == "apply":
            base = re.search(r"the hash is (\w+)", message)[1]
            return use("apply_workflow", base_hash=base, changes=json.dumps(PATCH), rationale="b must follow a.")
        return {
            "handoff": finish(),
            "route": route(step.target),
            "complete": complete(),
            "ask": use("request_user", message="Which column?"),
            "failed": Fail(400, "Refused."),
            "undecided": "I pick a. The project is complete.",
        }[step.kind]


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="module")
def server(tmp_path_factory, model):
    with LiveServer(tmp_path_factory.mktemp("hosts"), model=model) as server:
        yield server


def play(model, vector, write):
    model.reset()
    model.add(*[player := Player(vector, write)] * 50)
    return player


def check(view, vector, player, model):
    assert {key: view[key] for key in vector.outcome} == vector.outcome
    assert (player.strayed, model.violations) == ([], [])


def writer(notebook):
    return lambda text: main(["workflow", "respond", "--notebook", str(notebook), "-m", text, "--json"])


@pytest.mark.parametrize("name", VECTORS)
def test_the_python_api(name, model, tmp_path):
    vector, notebook = VECTORS[name], tmp_path / "run.ipynb"
    player = play(model, vector, writer(notebook))
    options = {"model": "openai-compatible:scripted", "base_url": model.url, "approve": "auto"}
    view = run_workflow(notebook, save(tmp_path, vector.workflow), "Find it.", **options)
    check(view.model_dump(mode="json"), vector, player, model)


@pytest.mark.parametrize("name", VECTORS)
def test_the_command_line(name, model, tmp_path, capsys):
    vector, notebook = VECTORS[name], tmp_path / "run.ipynb"
    player = play(model, vector, writer(notebook))
    flags = ["--model", "openai-compatible:scripted", "--base-url", model.url, "--approve", "auto", "--json"]
    code = main(
        ["workflow", "run", str(save(tmp_path, vector.workflow)), "Find it.", "--notebook", str(notebook), *flags]
    )
    check(json.loads(capsys.readouterr().out.splitlines()[-1]), vector, player, model)
    assert code == (0 if vector.status == "completed" else 3)


@pytest.mark.parametrize(("task_status", "code"), [("failed", 3), ("blocked", 3), ("partial", 0)])
def test_the_exit_code_tells_that_main_gave_up(task_status, code, model, tmp_path, capsys):
    model.reset()
    model.add(use("complete_project", rationale="The data has no masses.", task_status=task_status))
    notebook = ["--notebook", str(tmp_path / "run.ipynb")]
    flags = ["--model", "openai-compatible:scripted", "--base-url", model.url, "--approve", "auto"]
    assert main(["workflow", "run", str(save(tmp_path, team({}))), "Find it.", *notebook, *flags]) == code
    assert f"ended, with the task {task_status}" in capsys.readouterr().out
    assert main(["workflow", "show", *notebook, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["completion"]["task_status"] == task_status


def at_rest(server, notebook):
    while (view := server.api("GET", "runs", notebook).json()[0])["status"] == "running":
        time.sleep(0.02)
    return view


def start(server, document, **fields):
    notebook = server.new_notebook()
    file = save((server.root / notebook).parent, document).relative_to(server.root).as_posix()
    body = {"id": "first", "file": file, "requirement": "Find it.", "posture": "auto"} | fields
    return notebook, body


@pytest.mark.parametrize("name", VECTORS)
def test_the_server(name, model, server):
    vector = VECTORS[name]
    notebook, body = start(server, vector.workflow)

    def write(text):
        run = server.api("GET", "runs", notebook).json()[0]["id"]
        server.api("POST", f"runs/{run}/respond", notebook, {"id": "message", "text": text}).raise_for_status()

    player = play(model, vector, write)
    server.api("POST", "runs", notebook, body).raise_for_status()
    check(at_rest(server, notebook), vector, player, model)


def test_the_server_starts_a_repeated_request_once_and_gives_a_prompt_to_main(model, server):
    notebook, body = start(server, VECTORS["Main asks"].workflow)
    model.reset()
    model.add(finish(), use("request_user", message="Which column?"), complete(), "You are welcome.")
    (run,) = {server.api("POST", "runs", notebook, body).json()["id"] for _ in range(2)}
    view = at_rest(server, notebook)
    assert view["message"] == "Which column?"
    refused = server.api("POST", f"chats/{run}/children/{view['frames']['a']}/continue", notebook, {})
    assert refused.status_code == 409 and "only its workflow" in refused.text
    for _ in range(2):
        server.api("POST", "prompts", notebook, {"id": "reply", "chat": run, "text": "Mass."}).raise_for_status()
    assert at_rest(server, notebook)["trace"] == ["a", "main", "main"]
    assert model.last_text.count("A message from the user:\nMass.") == 1
    server.api("POST", "prompts", notebook, {"id": "after", "chat": run, "text": "Thanks."}).raise_for_status()
    model.wait_for_requests(4)
    assert "complete_project" not in tools_of(model.requests[-1])
    assert at_rest(server, notebook)["status"] == "completed"


def test_the_server_takes_no_path_outside_its_root(model, server):
    notebook, body = start(server, VECTORS["Main asks"].workflow)
    model.reset()
    outside = save(server.root.parent, VECTORS["Main asks"].workflow)
    (outside.parent / "SKILL.md").write_text("Outside.")
    (server.root / "link.json").symlink_to(outside)
    for path in ("../workflow.json", str(outside), "link.json"):
        for wrong in ({"file": path}, {"inputs": [path]}):
            response = server.api("POST", "runs", notebook, body | wrong)
            assert (response.status_code, "in Jupyter's folder" in response.text) == (404, True)
        assert server.api("POST", "workflows/check", path, {"text": "{}"}).status_code == 404
    response = server.api("POST", "runs", notebook, body | {"bindings": [f"a.skills={outside.parent}"]})
    assert (response.status_code, "in Jupyter's folder" in response.text) == (400, True)
    assert (server.api("GET", "runs", notebook).json(), model.requests) == ([], [])


def test_the_server_gives_out_a_published_file_until_it_changes(model, server):
    notebook, body = start(server, VECTORS["Main asks"].workflow)
    report = (server.root / notebook).with_name("résumé 1.html")
    report.write_text("<p>Old</p>")
    model.reset()
    model.add(use("publish_artifact", path=report.name), finish(), complete())
    run = server.api("POST", "runs", notebook, body).json()["id"]
    at_rest(server, notebook)
    response = server.api("GET", f"runs/{run}/download", notebook, file=report.name)
    assert (response.text, response.headers["content-type"]) == ("<p>Old</p>", "text/html")
    assert response.headers["content-disposition"].startswith("attachment")
    assert server.api("GET", f"runs/{run}/download", notebook, file="workflow.json").status_code == 404
    report.write_text("<p>New</p>")
    for way in ("download", "published"):
        assert server.api("GET", f"runs/{run}/{way}", notebook, file=report.name).status_code == 409


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the files of another process")
def test_a_run_on_a_full_disk_says_so_and_goes_on_in_the_same_server(model, server):
    notebook, body = start(server, VECTORS["Main asks"].workflow)
    model.reset()
    with ExitStack() as full:
        model.add(lambda _: full.enter_context(no_room(server)) or finish("It is 42."))
        model.add(*[lambda request: complete() if agent_of(request) == "main" else finish("It is 42.")] * 6)
        run = server.api("POST", "runs", notebook, body).json()["id"]
        model.wait_for_requests(1)
        until(lambda: "The disk may be full" in server.api("GET", "runs", notebook).text)
    until(lambda: server.api("GET", "runs", notebook).is_success)
    # If room comes back before the run needs it, the run never rests.
    if at_rest(server, notebook)["status"] == "interrupted":
        server.api("POST", f"runs/{run}/resume", notebook).raise_for_status()
    assert at_rest(server, notebook)["status"] == "completed" and "It is 42." in model.last_text


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the files of another process")
def test_a_run_on_a_full_disk_ends_with_its_object_and_is_resumed(model, tmp_path, capsys):
    model.reset()
    model.add(lambda _: psutil.Process(child.pid).rlimit(psutil.RLIMIT_FSIZE, (0, 0)) or complete(), complete())
    flags = ["--model", "openai-compatible:scripted", "--base-url", model.url, "--approve", "auto", "--json"]
    flags += ["--notebook", str(tmp_path / "run.ipynb")]
    command = [sys.executable, "-m", "openai4s_jupyter.cli", "workflow", "run", save(tmp_path, team({})), "Go.", *flags]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    view = json.loads(child.communicate()[0])
    assert (child.returncode, view["status"]) == (3, "interrupted") and "The disk may be full" in view["message"]
    assert "complete_project" in str(view["unrecorded"])
    assert main(["workflow", "resume", *flags]) == 0
    capsys.readouterr()
    assert main(["workflow", "resume", "gone", *flags]) == 2
    refusal = json.loads(capsys.readouterr().out)
    assert refusal["status"] is None and "gone" in refusal["message"]
