"""How a turn goes, and how it ends."""

import asyncio
import json
import threading
from itertools import pairwise

import pytest

from openai4s_jupyter import UserError, run_task
from openai4s_jupyter.home import home
from tests.agents import cell, code_of, finish, scripted_agent, use
from tests.conftest import require_program
from tests.scripted import Call, Cut, Fail, Hold, Say, ScriptedModel, call


async def test_a_model_without_tools_does_the_whole_job_with_fences(tmp_path):
    async with scripted_agent(tmp_path, model={"tools": False}) as chat:
        result = await chat.run(cell("x = 6 * 7\nprint(x)"), "It is 42.", cell("host.submit_output({'answer': x})"))
    assert (result.stop_reason, result.completion.output, result.steps) == ("completed", {"answer": 42}, 3)
    assert result.figures[0].cell_id == chat.notebook.cells[0].id
    assert result.usage.requests == 3
    assert "submit_output" in chat.observations[1]
    assert len(json.dumps(chat.model.requests[0])) < 2000


async def test_a_model_without_tools_is_told_its_next_move_after_each_slip(tmp_path):
    table = "import pandas as pd\ndf = pd.DataFrame({'Leaf Area': [1]})\ndf['leaf_area']"
    two_values = "a, b = 1 / 4, 3 / 4\nhost.submit_output(a, b)"
    other = "import pandas as pd\nother = pd.DataFrame()\nimport host"
    slips = ("a = 1\nprint(a)", cell(other), cell(table), cell(two_values))
    async with scripted_agent(tmp_path, model={"tools": False}) as chat:
        result = await chat.run(*slips, cell("host.submit_output([a, b])"))
    assert result.completion.output == [0.25, 0.75]
    bare, imported, misspelt, refused, accepted = chat.observations
    assert "There is no column 'leaf_area'. Write 'Leaf Area'." in misspelt
    assert "other:" not in misspelt
    assert bare.endswith("Begin your reply with ```python")
    assert "without importing it" in imported
    assert refused.endswith("```python\nhost.submit_output([a, b])\n```")
    assert accepted.endswith("Answer received.")


async def test_a_model_without_tools_is_not_told_to_overwrite_the_users_variables(tmp_path):
    (tmp_path / "trees.csv").write_text("height\n1\n")
    async with scripted_agent(tmp_path, "df = cleaned()\nresult = fit(df)", model={"tools": False}) as chat:
        await chat.run(cell("host.submit_output(1)"), prompt="Count the rows of trees.csv")
    assert 'new_df = pd.read_csv("trees.csv")' in chat.model.last_text
    assert "host.submit_output(new_result)" in chat.model.last_text


async def test_prose_tools_and_a_literal_submission_start_no_kernel_and_add_no_cell(tmp_path):
    async with scripted_agent(tmp_path) as chat:
        result = await chat.run("Hello.", use("list_dir"), cell("host.submit_output({'a': 1}, ['Answered it'])"))
    assert (result.completion.output, result.completion.completion_bullets) == ({"a": 1}, ("Answered it",))
    assert chat.notebook.cells == []
    assert [event.generation for event in chat.of("cell_started")] == [0]
    assert len(json.dumps(chat.model.requests[0], separators=(",", ":"))) < 8000


async def test_with_a_person_there_prose_ends_the_turn_and_bare_code_gets_one_reminder(tmp_path):
    async with scripted_agent(tmp_path, on_question=pytest.fail) as chat:
        first = await chat.run("Which column?")
        second = await chat.run("import os\nprint(os.sep)", "import os\nprint(os.name)")
    assert (first.stop_reason, first.reply, first.steps) == ("awaiting_user", "Which column?", 1)
    assert (second.stop_reason, second.steps, len(chat.observations)) == ("awaiting_user", 2, 1)


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (Say(calls=[call("finalize_response", summary="Done."), call("list_dir")]), "only call"),
        (finish(confidence=1), "confidence"),
        (finish(" "), "summary"),
        (finish(metrics={"auc": True}), "metrics.auc"),
        (Say(calls=[Call("finalize_response", '{"summary": "x", "metrics": {"a": NaN}}')]), "finite"),
        (Say(calls=[call("finalize_response", summary="Done.")], truncated=True), "cut this call off"),
        (cell("host.submit_output({'n': 'x'}, output_schema={'properties': {'n': {'type': 'number'}}})"), "$.n"),
    ],
)
async def test_a_malformed_answer_completes_nothing_and_can_be_repaired(tmp_path, reply, told):
    async with scripted_agent(tmp_path) as chat:
        result = await chat.run(reply, finish("Repaired."))
    assert result.completion.summary == "Repaired."
    assert told in chat.model.last_text


async def test_a_cell_that_submits_and_then_raises_or_is_stopped_does_not_complete(tmp_path):
    async with scripted_agent(tmp_path) as chat:
        chat.on_event = lambda event: event.type == "outputs_streamed" and "sent" in str(event) and chat.agent.stop()
        stopped = "host.submit_output(2)\nprint('se' + 'nt', flush=True)\nimport time; time.sleep(60)"
        result = await chat.run(cell("host.submit_output(1)\n1 / 0"), cell(stopped))
    assert (result.stop_reason, result.completion, result.steps) == ("cancelled", None, 2)


@pytest.mark.parametrize(
    ("script", "reason", "steps"),
    [
        ([cell("1 / 0")] * 40, "same_action", 3),
        ([use("list_dir"), use("read_cells")] * 20, "same_action", 5),
        ([use(f"tool{number}") for number in range(40)], "malformed_calls", 3),
        ([cell(f"n = {number}\nraise ValueError(object())") for number in range(40)], "similar_error", 4),
        (["I will look into it."] * 40, "repeated_text", 3),
    ],
)
async def test_going_round_in_circles_stops_early(tmp_path, script, reason, steps):
    async with scripted_agent(tmp_path) as chat:
        result = await chat.run(*script)
    assert (result.stop_reason, result.progress_reason, result.steps) == ("no_progress", reason, steps)


async def test_searching_fixing_and_waiting_are_progress(tmp_path):
    script = [use("read_file", path=f"{year}.csv") for year in range(2020, 2025)]
    script += [cell(f"open('{year}.csv')") for year in range(2020, 2025)]
    script += [cell("import time\ntime.sleep(0.01)\nprint('running')")] * 5
    script += [cell("time.sleep(0.01)"), use("read_file", path="done.txt")] * 4
    async with scripted_agent(tmp_path) as chat:
        assert (await chat.run(*script, finish())).stop_reason == "completed"


async def test_a_turn_ends_at_its_step_limit_and_the_next_goes_on(tmp_path):
    async with scripted_agent(tmp_path, max_steps=2) as chat:
        assert (await chat.run(use("list_dir"), use("read_cells"))).stop_reason == "max_steps"
        assert (await chat.run(finish())).stop_reason == "completed"


@pytest.mark.parametrize(
    ("failure", "advice"),
    [(Fail(401), "key"), (Fail(429, headers={"retry-after": "0"}), "429"), ("", "empty"), (Cut("Half a"), "")],
)
async def test_a_failed_request_says_what_to_do_and_keeps_the_prompt(tmp_path, failure, advice):
    async with scripted_agent(tmp_path) as chat:
        result = await chat.run(failure, prompt="The precious prompt")
        assert result.stop_reason == "model_error"
        assert advice in result.message
        await chat.run(finish())
    assert "The precious prompt" in json.dumps(chat.model.requests[-1])


@pytest.mark.parametrize(
    ("item", "moment"), [(Hold("Let me"), "drafted"), (Fail(429, headers={"retry-after": "100"}), "waiting")]
)
async def test_stop_ends_a_stalled_stream_and_a_retry_wait(tmp_path, item, moment):
    async with scripted_agent(tmp_path) as chat:
        chat.on_event = lambda event: event.type == moment and chat.agent.stop()
        assert (await chat.run(item, finish())).stop_reason == "cancelled"
    assert len(chat.model.requests) == 1


async def test_each_request_begins_with_the_one_before_it_across_turns_and_restarts(tmp_path):
    requests = []
    for turn in range(3):
        async with scripted_agent(tmp_path, resume=True) as chat:
            steps = [use("insert_cell", source=f"x = {turn}.{step}") for step in range(15)]
            await chat.run(*steps, cell(f"print({turn})"), finish())
        requests += chat.model.requests
    assert len(requests) > 50
    for before, after in pairwise(requests):
        assert after["tools"] == before["tools"]
        assert after["messages"][: len(before["messages"])] == before["messages"]


async def test_a_spent_quota_refuses_the_request_before_it_is_sent(tmp_path, jupyter_settings):
    jupyter_settings(token_quota=100)
    async with scripted_agent(tmp_path) as chat:
        result = await chat.run(Say(calls=[call("list_dir")], usage=(90, 20)), finish())
    assert (result.stop_reason, len(chat.model.requests)) == ("quota", 1)
    (tmp_path / "other").mkdir()
    async with scripted_agent(tmp_path / "other") as chat:
        assert "110 of your 100" in (await chat.run(finish())).message


async def test_host_llm_asks_a_list_concurrently_and_is_metered(tmp_path):
    together = threading.Barrier(3, timeout=60)

    def shout(body):
        together.wait()
        return Say(body["messages"][-1]["content"].upper(), usage=None)

    async with scripted_agent(tmp_path) as chat:
        result = await chat.run(cell("host.submit_output(host.llm(['a', 'b', 'c']))"), shout, shout, shout)
    assert result.completion.output == ["A", "B", "C"]
    assert (result.usage.requests, result.usage.unknown_requests) == (4, 3)


async def test_run_task_works_inside_a_running_event_loop(tmp_path):
    with ScriptedModel(cell("host.submit_output(sum(range(5)))")) as model:
        options = {"model": "openai-compatible:scripted", "base_url": model.url, "approve": "auto"}
        assert run_task(tmp_path / "a.ipynb", "Add up.", **options).completion.output == 10
        with pytest.raises(UserError, match="no mode 'fast'"):
            run_task(tmp_path / "a.ipynb", "Add up.", mode="fast", **options)
        with pytest.raises(UserError, match="no option 'aprove'"):
            run_task(tmp_path / "a.ipynb", "Add up.", aprove="all")


async def test_two_processes_do_not_run_turns_on_one_notebook_at_once(tmp_path):
    async with scripted_agent(tmp_path) as first, scripted_agent(tmp_path) as second:
        running = asyncio.create_task(first.run(use("insert_cell", source="a"), Hold()))
        await asyncio.to_thread(first.model.wait_for_requests, 2)
        with pytest.raises(UserError, match="Another process"):
            await second.run()
        first.agent.stop()
        await running
        await second.run(use("insert_cell", source="b"), finish())
    assert code_of(second.notebook) == ["a", "b"]


async def test_an_endpoint_that_refuses_tools_gets_the_turn_without_them(tmp_path):
    async with scripted_agent(tmp_path, model={"tools": False, "pages": {}}) as chat:
        result = await chat.run("Let me see.", cell("host.submit_output('Hello')"))
    assert (result.stop_reason, result.steps) == ("completed", 2)
    assert ["tools" in request for request in chat.model.requests] == [True, False, False]
    assert "finalize_response" not in str(chat.model.requests[-1])


async def test_a_linked_folder_a_nameless_user_and_unreadable_rules_do_not_break_the_agent(tmp_path, monkeypatch):
    (real := tmp_path / "real").mkdir()
    (real / "a.csv").write_text("x,y\n1,2\n")
    (tmp_path / "link").symlink_to(real)
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("os.getuid", lambda: 123_456)
    require_program("bwrap")
    async with scripted_agent(tmp_path / "link", isolate=True) as chat:
        (rules := home() / "grants.json").write_text("{}", "utf-16")
        with pytest.raises(UserError, match=r"grants\.json is not UTF-8"):
            await chat.run()
        rules.unlink()
        assert (await chat.run(finish(), prompt=f"Look at {real}/a.csv")).stop_reason == "completed"
    assert '"a.csv" begins:\nx,y' in chat.of("briefed")[0].text
