import asyncio
import io
import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from openai4s_jupyter.cli import main
from tests.agents import cell, code_of, finish, read_notebook, use, write_notebook
from tests.conftest import require_program
from tests.live_server import free_port
from tests.scripted import Fail, Say, ScriptedModel

COMMAND = [sys.executable, "-m", "openai4s_jupyter.cli"]


def on(model):
    return ["--model", "openai-compatible:scripted", "--base-url", getattr(model, "url", model)]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, and returns its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            code = main(arguments)
        except SystemExit as ending:
            code = ending.code
        return code, *capsys.readouterr()

    return run


def test_a_run_prints_one_object_and_the_log_has_all_of_it(cli, tmp_path):
    with ScriptedModel(
        "Adding.\n" + cell("print(40 + 2)"), finish("It is 42."), finish(task_status="blocked")
    ) as model:
        code, out, err = cli("run", "new.ipynb", "Add up.", *on(model), "--approve", "auto", "--json")
        result = json.loads(out)
        assert (code, result["stop_reason"], result["steps"], result["reply"]) == (0, "completed", 2, "Adding.")
        assert (result["completion"]["summary"], result["progress_reason"]) == ("It is 42.", None)
        assert result["usage"].keys() >= {"input_tokens", "output_tokens", "cached_input_tokens", "unknown_requests"}
        assert "\n42\n" in err
        code, out, _ = cli("run", "new.ipynb", "More.", *on(model), "--approve", "auto", "--json", "--continue")
        assert (code, json.loads(out)["chat"]) == (3, result["chat"])
    assert read_notebook(tmp_path / "new.ipynb").cells[0].outputs[0].text == "42\n"
    records = [json.loads(line) for line in cli("log", "new.ipynb", "--json")[1].splitlines()]
    assert [record["seq"] for record in records] == list(range(1, len(records) + 1))
    assert [record["turn"] for record in records if record["event"]["type"] == "turn_ended"] == [1, 2]
    assert "> Add up." in cli("log", "new.ipynb")[1]


def test_a_childs_lines_name_it_and_the_log_has_its_cells(cli):
    child = cell("print(6 * 7)"), finish("Multiplied.")
    with ScriptedModel(use("delegate", request=["Multiply."]), *child, finish()) as model:
        code, out, _ = cli("run", "new.ipynb", "Delegate.", *on(model), "--approve", "auto")
    assert (code, "[Child 1] ✓ completed: Multiplied." in out) == (0, True)
    assert "[Child 1] print(6 * 7)\n  [Child 1] 42\n" in cli("log", "new.ipynb")[1]


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (b"{not json", ["--approve", "all"], "not JSON"),
        (b"", ["--approve", "all"], "not JSON"),
        (b"[1]", ["--approve", "all"], "not a notebook"),
        (
            b'{"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": [{"cell_type": "code", "metadata": {}}]}',
            ["--approve", "all"],
            "cells/0",
        ),
        (None, [], "nobody is here"),
        (None, ["--approve", "all", "--fast"], "--fast"),
        (None, ["--approve", "all", "--mode", "quick"], "quick"),
        (None, ["--approve", "all", "--max-steps", "0"], "above 0"),
        (None, ["--approve", "all", "--kernel", "absent"], "not installed"),
        (
            b'{"nbformat": 4, "nbformat_minor": 5, "cells": [],'
            b' "metadata": {"kernelspec": {"name": "theirs", "display_name": "Theirs"}}}',
            ["--approve", "all"],
            "--kernel",
        ),
    ],
)
def test_bad_input_gets_one_message_and_harms_nothing(cli, tmp_path, content, arguments, message):
    if content is not None:
        (tmp_path / "a.ipynb").write_bytes(content)
    with ScriptedModel() as model:
        code, out, err = cli("run", "a.ipynb", "Go.", *on(model), *arguments)
    assert (code, out, err.count("\n"), model.visits) == (2, "", 1, [])
    assert message in err
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == (
        {} if content is None else {"a.ipynb": content}
    )


def test_a_missing_notebook_or_model_and_an_unreachable_endpoint_are_named(cli, tmp_path):
    assert cli("log", "a.ipynb")[::2] == (2, f"jupyter openai4s: There is no notebook at {tmp_path / 'a.ipynb'}.\n")
    write_notebook(tmp_path / "a.ipynb", "x = 1")
    before = (tmp_path / "a.ipynb").read_bytes()
    code, _, err = cli("run", "a.ipynb", "Go.", "--approve", "all")
    assert (code, "--model" in err) == (2, True)
    address = f"127.0.0.1:{free_port()}"
    code, out, _ = cli("run", "a.ipynb", "Go.", "--approve", "all", *on(f"http://{address}/v1"))
    assert (code, out.count(address)) == (3, 1)
    assert (tmp_path / "a.ipynb").read_bytes() == before


def test_a_read_only_folder_is_named(tmp_path):
    write_notebook(tmp_path / "a.ipynb", "x = 1")
    tmp_path.chmod(0o555)
    # Root may write anywhere, until it gives that up.
    plain = [require_program("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    with ScriptedModel() as model:
        command = [*plain, *COMMAND, "run", tmp_path / "a.ipynb", "Go.", "--approve", "all", *on(model)]
        ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stderr.count("\n"), model.requests) == (2, 1, [])
    assert "read-only" in ended.stderr


async def test_a_terminal_approves_denies_and_stops(tmp_path):
    ours, theirs = os.openpty()
    script = [
        cell("print('\\x1b]0;title\\x07first')"),
        cell("x = 2"),
        cell("print('be' + 'gun', flush=True)\nwhile True: pass"),
    ]
    with ScriptedModel(*script) as model:
        process = await asyncio.create_subprocess_exec(
            *COMMAND, "run", tmp_path / "a.ipynb", "Go.", *on(model), stdin=theirs, stdout=subprocess.PIPE
        )
        seen = b""
        for answer in (b"y\n", b"n Not that.\n", b"y\n"):
            seen += await process.stdout.readuntil(b"edit first: ")
            os.write(ours, answer)
        await process.stdout.readuntil(b"begun")
        process.send_signal(signal.SIGINT)
        await process.communicate()
    os.close(ours)
    os.close(theirs)
    assert (process.returncode, b"\x1b" in seen) == (130, False)
    assert "Not that." in model.last_text
    assert [source.startswith("#") for source in code_of(read_notebook(tmp_path / "a.ipynb"))] == [False, True]


def test_the_doctor_checks_everything_and_shows_no_key(cli, monkeypatch):
    monkeypatch.setenv("OPENAI4S_API_KEY", key := "sk-0123456789abcdef")
    with ScriptedModel(use("list_dir"), finish(), "OK", Fail(401, f"Bad key {key}")) as model:
        cli("run", "a.ipynb", "Go.", "--approve", "all", *on(model))
        code, out, _ = cli("doctor", *on(model))
        assert (code, out.count("✓"), "intact" in out) == (0, 4, True)
        code, out, _ = cli("doctor", *on(model))
    assert (code, "✗ Model" in out, key in out) == (3, True, False)


def test_a_missing_key_is_a_wrong_setting(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    code, _, err = cli("run", "a.ipynb", "Go.", "--approve", "all", "--model", "anthropic:m")
    assert (code, "ANTHROPIC_API_KEY" in err, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize(("flags", "shown"), [([], "? The answer: Your answer was not"), (["--json"], "完成")])
def test_output_in_a_legacy_encoding_does_not_stop_the_turn(cli, monkeypatch, flags, shown):
    with (
        ScriptedModel(cell("host.submit_output(1, metrics={'a': 1})"), finish("完成")) as model,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stdout", io.TextIOWrapper(pipe := io.BytesIO(), encoding="cp1252", write_through=True))
        assert cli("run", "a.ipynb", "Go.", "--approve", "all", *on(model), *flags)[0] == 0
        assert shown.encode() in pipe.getvalue()


def test_usage_that_is_unknown_is_not_shown_as_zero(cli):
    with ScriptedModel(Say(cell("host.submit_output('Hi')"), usage=None)) as model:
        out = cli("run", "a.ipynb", "Go.", "--approve", "all", *on(model))[1]
    assert out.endswith("1 step · tokens unknown for 1 of 1 requests\n")


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the files of another process")
def test_a_full_disk_ends_in_one_object_with_all_that_the_ledger_did_not_take(tmp_path):
    fill = "import os, resource\nresource.prlimit(os.getppid(), resource.RLIMIT_FSIZE, (0, 0))\nprint(6 * 7)"
    with ScriptedModel(cell(fill), finish("It is 42.")) as model, (tmp_path / "progress").open("w") as progress:
        command = [*COMMAND, "run", tmp_path / "a.ipynb", "Go.", "--approve", "all", "--json", *on(model)]
        ended = subprocess.run(command, stdout=subprocess.PIPE, stderr=progress, check=False)
    result = json.loads(ended.stdout)
    assert (ended.returncode, result["stop_reason"], result["usage"]["requests"]) == (3, "interrupted", 2)
    assert "The disk may be full" in result["message"]
    events = {event["type"]: event for event in result["unrecorded"]}
    assert (events["cell_ended"]["outputs"][0]["text"], "It is 42." in str(events["replied"])) == ("42\n", True)


def test_a_notebook_that_cannot_be_saved_is_no_success_and_a_refusal_is_an_object_too(cli):
    with ScriptedModel(cell("open('a.ipynb', 'w').close()"), finish()) as model:
        code, out, _ = cli("run", "a.ipynb", "Go.", "--approve", "all", *on(model))
        assert (code, out.count("The ledger keeps the agent's changes")) == (3, 1)
        code, out, _ = cli("run", "a.ipynb", "Go.", "--approve", "all", "--json", *on(model))
    assert (code, json.loads(out)["stop_reason"], "not JSON" in json.loads(out)["message"]) == (2, None, True)


def test_a_model_is_sent_images_once_it_is_said_to_take_them(cli, tmp_path):
    (tmp_path / "plot.png").write_bytes(b"\x89PNG")
    with ScriptedModel(use("read_file", path="plot.png"), finish(), vision=False) as model:
        cli("run", "a.ipynb", "Look.", "--approve", "all", *on(model), "--vision")
    assert "data:image/png" in json.dumps(model.requests)


def test_a_kernel_that_was_started_early_for_nothing_is_ended(cli, tmp_path):
    def kernels():
        found = psutil.process_iter(["cwd", "cmdline"])
        return [
            each for each in found if each.info["cwd"] == str(tmp_path) and "IPKernelApp" in str(each.info["cmdline"])
        ]

    during = []
    with ScriptedModel(lambda _: during.extend(kernels()) or finish()) as model:
        assert cli("run", "a.ipynb", "Go.", "--approve", "auto", *on(model))[0] == 0
    assert (len(during), kernels()) == (1, [])
