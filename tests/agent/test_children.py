import asyncio
import json

import nbclient
import psutil
import pytest

from openai4s_jupyter.engine.events import Record
from openai4s_jupyter.ledger.roster import Roster
from openai4s_jupyter.notebook.frames import FrameDocument
from tests.agents import cell, code_of, finish, use
from tests.cast import delegate, journal_of, submit, team, text_of
from tests.connectors.support import LAB, connect
from tests.context.support import skill
from tests.scripted import Hold, Say, ScriptedModel


async def records_of(path) -> list[Record]:
    async with journal_of(path) as journal:
        return await journal.records()


async def children_of(path):
    return {child.task.split()[0]: child for child in Roster(await records_of(path)).reports.values()}


async def test_children_work_in_kernels_and_frames_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI4S_API_KEY", "sk-a-key-of-the-parent")
    draw = (
        "import os, random\nopen(f'{os.getpid()}.txt', 'w').close()\n"
        "host.submit_output([random.random(), os.getpid(), 'mine' in dir(), 'OPENAI4S_API_KEY' in os.environ])"
    )
    root = (
        "mine = 1\nhost.submit_output(host.delegate(['draw', {'task': 'draw', 'name': 'Two'}], context_summary='Dice'))"
    )
    async with team(tmp_path, root=[cell(root)], draw=lambda _: Say(cell(draw), usage=(100, 10))) as (scripted, cast):
        result = await scripted.run()
        one, two = result.completion.output
        assert not any(psutil.pid_exists(child["output"][1]) for child in (one, two))
    assert [one["name"], two["name"], one["stop_reason"], one["task_status"]] == ["Child 1", "Two", *["completed"] * 2]
    assert one["output"][0] != two["output"][0]
    assert one["output"][2:] == [False, False]
    assert (tmp_path / f"{one['output'][1]}.txt").exists()
    assert "Dice" in cast.told("draw")
    assert code_of(scripted.notebook) == [root]
    assert (one["usage"]["input_tokens"], result.usage.requests, result.steps) == (100, 3, 1)
    records = await records_of(scripted.path)
    events = {r.event.type: r.event for r in records if r.frame == one["frame_id"]}
    started, ended = events["cell_started"], events["cell_ended"]
    assert (started.origin, started.generation, ended.execution_count) == ("delegate", 1, 1)
    assert {(r.chat, r.turn, r.event.user) for r in records if r.event.type == "metered"} == {
        (result.chat, 1, events["turn_started"].user)
    }


async def test_a_parent_can_report_what_its_child_computed_and_wrote(tmp_path):
    root = [delegate("sum"), finish(metrics={"total": 4950}, artifacts=["total.txt"])]
    work = [cell("print(sum(range(100)))\nopen('total.txt', 'w').close()"), finish("It is 4950.")]
    async with team(tmp_path, root=root, sum=work) as (scripted, cast):
        result = await scripted.run()
    assert result.completion.metrics == {"total": 4950}
    assert json.loads(scripted.results[0])["output"] == "It is 4950."
    assert not scripted.of("generation_started")
    assert len(json.dumps(cast.requests["root"][0], separators=(",", ":"))) < 8000


async def test_a_child_is_shown_its_output_schema_and_held_to_it(tmp_path):
    schema = {"type": "object", "required": ["count"]}
    root = [delegate("code", "words", output_schema=schema), finish()]
    words = [finish("Three."), finish('{"count": 3}')]
    async with team(tmp_path, root=root, code=[submit("[2]"), submit("{'count': 2}")], words=words) as (scripted, cast):
        await scripted.run()
    assert [child.output for child in (await children_of(scripted.path)).values()] == [{"count": 2}, {"count": 3}]
    assert json.dumps(schema) in text_of(cast.requests["code"][0])
    assert "does not fit output_schema" in cast.told("code")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"request": ["a"] * 49}, "1 to 48 tasks, not 49"),
        ({"request": []}, "1 to 48 tasks"),
        ({"request": ["a", " "]}, "task"),
        ({"request": [{"task": "a", "skils": []}]}, "skils"),
        ({"request": ["a", {"task": "b", "output_schema": {"type": "nothing"}}]}, "output_schema is not usable"),
        ({"request": ["a", {"task": "b", "model": "anthropic:other"}]}, "has not set up the model"),
        ({"request": ["a", {"task": "b", "kernel": "absent"}]}, "absent"),
    ],
)
async def test_a_request_with_a_fault_starts_no_child(tmp_path, arguments, cause):
    async with team(tmp_path, root=[use("delegate", **arguments), finish()]) as (scripted, _):
        await scripted.run()
    assert cause in scripted.results[0]
    assert not scripted.of("delegated")


async def test_a_tree_is_at_most_four_deep_and_usage_adds_up_through_it(tmp_path):
    def deeper(request):
        return Say(calls=(finish() if len(request["messages"]) > 2 else delegate("deeper")).calls, usage=(10, 1))

    async with team(tmp_path, root=deeper, deeper=deeper) as (scripted, cast):
        result = await scripted.run()
    reports = Roster(await records_of(scripted.path)).reports.values()
    assert [(child.depth, child.usage.input_tokens) for child in reports] == [(1, 80), (2, 60), (3, 40), (4, 20)]
    assert result.usage.input_tokens == 100
    assert any("at most 4 deep" in text_of(request) for request in cast.requests["deeper"])


async def test_the_limit_on_a_chats_children_counts_the_whole_tree(tmp_path, jupyter_settings):
    jupyter_settings(max_children=3)
    root = [delegate("parent"), delegate("leaf"), finish()]
    parent = [delegate("leaf", "leaf"), finish()]
    async with team(tmp_path, root=root, parent=parent, leaf=lambda _: finish()) as (scripted, _):
        await scripted.run()
    assert "can have 3 children, and this one has 3" in scripted.results[1]


async def test_48_children_at_depth_two_get_through_a_cap_of_four_kernels(tmp_path, jupyter_settings):
    jupyter_settings(child_kernels=4, child_depth=2)
    (tmp_path / "pids").mkdir()
    count = (
        "import os, psutil\nopen(f'pids/{os.getpid()}', 'w').close()\n"
        "live = sum(psutil.pid_exists(int(pid)) for pid in os.listdir('pids'))\n"
    )
    scripts = {
        "root": [delegate(*["parent"] * 4), finish()],
        "parent": lambda _: cell(count + "host.submit_output([c['output'] for c in host.delegate(['leaf'] * 12)])"),
        "leaf": lambda _: cell(count + "host.submit_output(live)"),
    }
    async with team(tmp_path, **scripts) as (scripted, _):
        await scripted.run()
    alive = [live for line in scripted.results[0].splitlines() for live in json.loads(line)["output"]]
    assert len(alive) == 48
    assert max(alive) == 4


async def test_a_grandchild_cannot_regain_what_its_grandparent_lacked(tmp_path):
    connect(x=LAB)
    for name in "abc":
        skill(tmp_path / ".agents", name, "A Skill.")
    narrow = {"tools": ["delegate", "list_dir", "write_file"], "skill_names": ["a", "b"], "connectors": []}
    wide = {"tools": ["delegate", "read_file", "write_file"], "skill_names": ["b", "c"], "connectors": ["x"]}
    scripts = {
        "root": [delegate({"task": "child", "skill_names": ["a", "b", "c"]}, posture="read-only", **narrow), finish()],
        "child": [delegate("grandchild"), finish()],
        "grandchild": [delegate("last", posture="all", **wide), finish()],
        "last": [use("read_file", path="x"), use("write_file", path="x", content=""), cell("open('x', 'w')"), finish()],
    }
    options = {"on_question": lambda question: question.answer("once")}
    async with team(tmp_path, options=options, **scripts) as (scripted, cast):
        await scripted.run()
    *_, last = Roster(await records_of(scripted.path)).origins.values()
    assert (last.allowance.skill_names, last.allowance.connectors) == (("b",), ())
    assert cast.tools("last") == {"delegate", "write_file", "finalize_response"}
    assert "There is no tool 'read_file'" in cast.told("last")
    assert cast.told("last").count("this turn is read-only") == 2
    assert not (tmp_path / "x").exists()


async def test_stopping_a_child_ends_its_subtree_and_nothing_else(tmp_path):
    late, slow = Hold(rest=submit("'late'")), Hold(rest=submit("'sibling'"))
    cast_root = [
        cell("a, b = host.delegate(['parent', 'sibling'], wait=False)\nprint(a['state'])"),
        lambda _: cast.wait_for("leaf", "sibling") or cell("print(host.stop_child(a['child_id'])['stop_reason'])"),
        lambda _: late.release.set() or slow.release.set() or submit("[c['output'] for c in host.collect()]"),
    ]
    async with team(tmp_path, root=cast_root, parent=[delegate("leaf")], leaf=[late], sibling=[slow]) as (
        scripted,
        cast,
    ):
        result = await scripted.run()
    assert ["running" in scripted.observations[0], "cancelled" in scripted.observations[1]] == [True, True]
    assert result.completion.output == [None, "sibling"]
    reasons = {name: child.stop_reason for name, child in (await children_of(scripted.path)).items()}
    assert reasons == {"parent": "cancelled", "leaf": "cancelled", "sibling": "completed"}


async def test_a_message_is_read_before_the_next_step_even_by_a_child_about_to_answer(tmp_path):
    first = Hold(rest=submit("'metres'"))
    root = [
        cell("child = host.delegate('measure', wait=False)['child_id']"),
        lambda _: (
            cast.wait_for("measure")
            or cell("host.send_message(child, 'Use feet.')\nprint(host.collect(child, timeout=0)['state'])")
        ),
        lambda _: first.release.set() or cell("print(host.collect(child)['output'])\nhost.send_message(child, 'Late')"),
        finish(),
    ]
    async with team(tmp_path, root=root, measure=[first, submit("'feet'")]) as (scripted, cast):
        await scripted.run()
    assert cast.told("measure").endswith("Use feet.")
    assert "running" in scripted.observations[1]
    assert "feet" in scripted.observations[2]
    assert "Child 1 has ended" in scripted.observations[2]


async def test_an_agent_can_address_only_its_own_children(tmp_path):
    def meddle(_):
        stranger = scripted.of("delegated")[0].child
        calls = "host.collect, host.stop_child, host.continue_child, lambda c: host.send_message(c, 'Hi')"
        return cell(
            f"errors = []\nfor act in {calls}:\n  try: act({stranger!r})\n"
            "  except host.HostError as error: errors.append(str(error))\nhost.submit_output([errors, host.children()])"
        )

    root = [delegate("first"), delegate("second"), finish()]
    async with team(tmp_path, root=root, first=[finish()], second=[meddle]) as (scripted, _):
        await scripted.run()
    errors, own = (await children_of(scripted.path))["second"].output
    assert [error.startswith("You started no child") for error in errors] == [True] * 4
    assert own == []


async def test_a_repeated_request_makes_no_model_call_and_another_under_its_id_conflicts(tmp_path):
    once = delegate("work", request_id="fit")
    async with team(tmp_path, root=[once, finish()], work=[finish("Fitted.")]) as (first, _):
        await first.run()
    root = [once, delegate("other", request_id="fit"), finish()]
    async with team(tmp_path, options={"resume": True}, root=root) as (second, cast):
        result = await second.run()
    assert second.results[0] == first.results[0]
    assert "used for another request" in second.results[1]
    assert (list(cast.requests), result.usage.requests) == (["root"], 3)


async def test_a_child_whose_kernel_died_keeps_its_cells_and_can_be_continued(tmp_path):
    root = cell(
        "first = host.delegate('work', max_steps=2)\n"
        "host.submit_output([first, host.continue_child(first['child_id'], 'Be gentle.')])"
    )
    work = [cell("print('before')"), cell("import os; os._exit(1)"), cell("host.submit_output(6 * 7)")]
    async with team(tmp_path, root=[root], work=work) as (scripted, cast):
        result = await scripted.run()
    first, second = result.completion.output
    assert (first["stop_reason"], second["output"], second["attempts"]) == ("max_steps", 42, 2)
    assert second["child_id"] == first["child_id"]
    assert "before" in cast.told("work")
    assert cast.told("work").endswith("Be gentle.")
    async with journal_of(scripted.path) as journal:
        cells = await FrameDocument(journal, result.chat, first["frame_id"]).read(text=True)
        starts = await journal.records(frames=[first["frame_id"]], types=["cell_started"])
    assert [cell.outputs[0].output_type for cell in cells[:2]] == ["stream", "error"]
    assert [record.event.generation for record in starts] == [1, 1, 2]


async def test_questions_come_one_at_a_time_and_auto_for_the_turn_covers_the_other_children(tmp_path):
    async def answer(question):
        await asyncio.to_thread(cast.wait_for, "a", "b", "c")
        return question.answer("auto_turn" if "auto_turn" in question.choices else "deny")

    def writes(name):
        return [use("write_file", path=name, content=""), finish()]

    root = [delegate("a", "b", "c"), delegate({"task": "d", "name": "Wary", "posture": "ask"}), finish()]
    options = {"approve": "ask", "on_question": answer}
    async with team(tmp_path, options=options, root=root, **{name: writes(name) for name in "abcd"}) as (
        scripted,
        cast,
    ):
        await scripted.run()
    first, wary = (event.question.asker for event in scripted.of("asked"))
    assert (first[:5], wary) == ("Child", "Wary")
    waits = [each.event.text for each in scripted.of("from_child") if each.event.type == "waiting"]
    assert waits.count("Waiting for your approval.") == waits.count("") >= 2
    assert sorted(path.name for path in tmp_path.glob("?")) == ["a", "b", "c"]


async def test_an_answer_stops_the_children_that_still_run_and_withdraws_their_question(tmp_path):
    asked = Hold()

    async def never(_):
        asked.release.set()
        await asyncio.Future()

    root = [delegate("slow", wait=False), lambda _: asked.release.wait() and finish()]
    options = {"approve": "ask", "on_question": never}
    async with team(tmp_path, options=options, root=root, slow=[cell("1")]) as (scripted, _):
        result = await scripted.run()
    assert result.stop_reason == "completed"
    assert (await children_of(scripted.path))["slow"].stop_reason == "cancelled"
    assert scripted.of("question_withdrawn")[0].question_id == scripted.of("asked")[0].question.id


async def test_a_reply_in_prose_waits_for_children_until_stop_ends_their_cells(tmp_path):
    root = [delegate("sleep", wait=False), "They are at it."]
    sleep = [cell("import time; print('asleep', flush=True); time.sleep(600)")]
    async with team(tmp_path, options={"on_question": print}, root=root, sleep=sleep) as (scripted, _):
        heard = set()

        def stop_when_both_wait(event):
            heard.add(getattr(event, "event", event).type)
            if {"outputs_streamed", "waiting"} <= heard:
                scripted.agent.stop()

        scripted.on_event = stop_when_both_wait
        result = await scripted.run()
    assert result.stop_reason == "cancelled"
    assert [e.event.status for e in scripted.of("from_child") if e.event.type == "cell_ended"] == ["interrupted"]


async def test_the_quota_counts_and_refuses_children(tmp_path, jupyter_settings):
    jupyter_settings(token_quota=1000)
    root = [Say(calls=delegate("spend").calls, usage=(10, 1))]
    async with team(tmp_path, root=root, spend=[Say("Hm.", usage=(1000, 1))]) as (scripted, _):
        result = await scripted.run()
    assert (result.stop_reason, result.usage.requests) == ("quota", 2)
    assert (await children_of(scripted.path))["spend"].stop_reason == "quota"


async def test_a_child_compacts_against_the_window_of_its_own_model(tmp_path, jupyter_settings):
    def small_model(request):
        if "tools" not in request:
            return "So far: listing."
        return finish() if "So far" in text_of(request) else Say("word " * 1200, use("list_dir").calls)

    with ScriptedModel(respond=small_model, window=6000) as small:
        jupyter_settings(
            profiles=[{"name": "small", "provider": "openai-compatible", "model": "scripted", "base_url": small.url}]
        )
        root = [delegate({"task": "long", "model": "small"}, {"task": "near", "model": "mini"}), finish()]
        async with team(tmp_path, root=root, near=[finish()]) as (scripted, cast):
            await scripted.run()
    children = await children_of(scripted.path)
    assert [r.frame for r in await records_of(scripted.path) if r.event.type == "compacted"] == [
        children["long"].frame_id
    ]
    assert children["long"].stop_reason == "completed"
    assert cast.requests["near"][0]["model"] == "mini"


async def test_a_rerun_of_a_delegating_cell_returns_the_recording(tmp_path):
    root = [cell("print(host.delegate('work')['output'])"), finish()]
    async with team(tmp_path, root=root, work=[finish("Recorded.")]) as (scripted, _):
        await scripted.run()
    notebook = scripted.notebook
    await nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).async_execute()
    assert notebook.cells[1].outputs[0].text == "Recorded.\n"


async def test_a_result_stands_for_its_child_and_a_generator_is_no_task(tmp_path):
    root = [
        cell("host.delegate(task for task in ['work'])"),
        cell(
            "(child,) = host.collect(host.delegate(['work'], wait=False))\n"
            "host.submit_output(host.continue_child(child)['attempts'])"
        ),
    ]
    async with team(tmp_path, root=root, work=lambda _: finish()) as (scripted, _):
        assert (await scripted.run()).completion.output == 2
    assert "takes no generator" in scripted.observations[0]
    assert len(scripted.of("delegated")) == 1
