import asyncio
import json

from pydantic import TypeAdapter

from openai4s_jupyter.engine.cells import Output
from openai4s_jupyter.kernel.transcript import Transcript
from openai4s_jupyter.ledger.blobs import blob_path
from tests.kernel.bench import UNTIL_RELEASED, text, until

KEY = "sk-live-0123456789abcdef"


async def test_a_cell_shares_the_users_variables_and_their_cells_are_reported(bench):
    assert await bench.kernel.probe() is not None
    await bench.user_runs("x = 41; print('set')")
    execution = await bench.run("x + 1")
    assert (execution.status, text(execution), execution.execution_count) == ("ok", "42\n", 2)
    await bench.user_runs("1 / 0")
    first, second = await bench.reported.get(), await bench.reported.get()
    assert (first.source, text(first), first.execution_count) == ("x = 41; print('set')", "set\n", 1)
    assert second.status == "error"
    await bench.run("x")
    assert bench.reported.empty()


async def test_failures_have_one_line_and_input_does_not_wait(bench):
    assert (await bench.run("raise ValueError('one\\ntwo')")).error == "ValueError: one"
    assert (await bench.run("%nonsense")).error.startswith("UsageError")
    assert (await bench.run("input()")).error.startswith("StdinNotImplementedError")
    assert (await bench.run("import asyncio; raise asyncio.CancelledError")).status == "error"
    assert "Return the number of items" in await bench.shows("len?")
    assert await bench.shows("def f(word):\n    !echo {word}\nf('local')") == "local"


async def test_output_streams_while_the_cell_runs(bench):
    running = bench.start(f"print('a', flush=True); display(1); print('b', flush=True)\n{UNTIL_RELEASED}")
    await until(lambda: len(running.shown) == 3)
    bench.release()
    assert (await running.ended).outputs == running.shown


async def test_displays_are_cleared_and_updated_within_and_across_cells(bench):
    first = await bench.run(
        "from IPython.display import clear_output\n"
        "print('old'); clear_output(wait=True); print('new')\n"
        "handle = display(1, display_id='d'); handle.update(2); clear_output(wait=True)"
    )
    assert (text(first), first.displays) == ("new\n2\n", {"d": (1,)})
    second = await bench.run("handle.update(3)")
    assert (second.outputs, second.foreign_updates["d"].data) == ((), {"text/plain": "3"})


async def test_output_for_a_widget_reaches_it_and_the_browser(bench):
    await bench.user()
    first = await bench.run("import ipywidgets\nout = ipywidgets.Output()\nwith out: print('in')\nprint('out')")
    assert text(first) == "out\n"
    *_, echo = await bench.published(lambda m: m["content"].get("data", {}).get("method") == "echo_update")
    assert echo["content"]["data"]["state"]["outputs"][0]["text"] == "in\n"
    await bench.run("with out: print('more')")
    assert await bench.shows("print(out.outputs[0]['text'])") == "in\nmore"
    slider = await bench.run("f = ipywidgets.interact(lambda n: print('n is', n), n=3)")
    assert [output.output_type for output in slider.outputs] == ["display_data"]
    assert await bench.shows("print(f.widget.out.outputs[0]['text'])") == "n is 3"


async def test_a_widget_fills_while_its_cell_runs(bench):
    await bench.user()
    running = bench.start(f"import ipywidgets\nwith (out := ipywidgets.Output()): print('early')\n{UNTIL_RELEASED}")
    *_, update = await bench.published(lambda m: m["content"].get("data", {}).get("state", {}).get("outputs"))
    assert update["content"]["data"]["state"]["outputs"][0]["text"] == "early\n"
    bench.release()
    await running.ended
    assert await bench.shows("[output['text'] for output in out.outputs]") == "['early\\n']"


async def test_a_flood_of_output_waits_for_a_slow_disk(bench, monkeypatch):
    waiting, done = asyncio.Event(), asyncio.Event()

    async def slow(transcript):
        waiting.set()
        await done.wait()

    monkeypatch.setattr(Transcript, "caught_up", slow)
    running = bench.start("for n in range(30):\n    open('at', 'w').write(str(n)); print('x' * 999_999)")
    await waiting.wait()
    assert (bench.folder / "at").read_text() == "2"
    done.set()
    assert bench.blobs.path((await running.ended).whole_output).stat().st_size == 30_000_000
    running = bench.start("while True: print('x' * 9_999_999)")
    await running.has_output.wait()
    execution = await running.stopped()
    assert (execution.status, execution.still_running) == ("interrupted", False)


async def test_long_output_keeps_head_and_tail_and_all_of_it_in_a_blob(bench):
    execution = await bench.run("print(''.join(f'{n} é\\\\\\n' for n in range(400_000)), end='')")
    shown = text(execution)
    assert shown.startswith("0 é\\\n") and shown.endswith("\n399999 é\\\n") and len(shown) < 101_000
    assert blob_path(execution.whole_output) in shown
    whole = bench.blobs.path(execution.whole_output).read_text("utf-8")
    assert whole == "".join(f"{n} é\\\n" for n in range(400_000))


async def test_outputs_that_are_not_valid_json_or_unicode_can_be_stored(bench):
    execution = await bench.run("print('a\\udc80b'); display({'application/json': {'x': float('nan')}}, raw=True)")
    stored = json.loads(TypeAdapter(tuple[Output, ...]).dump_json(execution.outputs))
    assert [output["output_type"] for output in stored[:2]] == ["stream", "display_data"]


async def test_a_secret_that_the_cell_loads_is_in_no_output_or_blob(bench):
    (bench.folder / "key").write_text(KEY)
    execution = await bench.run(
        "import os\nkey = os.environ['LAB_API_KEY'] = open('key').read()\n"
        "print(f'{key}\\n' * 50_000); display(key); raise ValueError(key)"
    )
    assert "sk-live" not in repr(execution) + bench.blobs.path(execution.whole_output).read_text()
    assert execution.error == "ValueError: [redacted:LAB_API_KEY]"


async def test_a_secret_that_the_cell_loads_is_not_streamed_even_if_the_kernel_then_dies(bench):
    (bench.folder / "key").write_text(KEY)
    loads = "import os; os.environ['LAB_API_KEY'] = open('key').read(); print(os.environ.pop('LAB_API_KEY'))"
    running = bench.start(f"{loads}\n{UNTIL_RELEASED}\nos._exit(1)")
    await until(lambda: running.seen.endswith("\n"))
    bench.release()
    assert "sk-live" not in repr(await running.ended)
    assert running.seen.endswith("[redacted:LAB_API_KEY]\n") and "sk-live" not in running.seen


async def test_a_secret_that_the_user_loads_is_not_reported_even_before_our_first_cell(bench):
    await bench.user()
    await until(lambda: bench.browser.kernel_info() and bench.kernel.identity)
    for name in ("ONE", "TWO"):
        await bench.user_runs(f"import os; os.environ['{name}_TOKEN'] = '{KEY}{name}'; print('{KEY}{name}')")
        reported = await bench.reported.get()
        assert text(reported) == f"[redacted:{name}_TOKEN]\n"
        assert KEY not in reported.source


async def test_a_queued_cell_runs_after_the_users_and_our_failure_spares_theirs(bench):
    await bench.run("order = []")
    await bench.user_starts(f"{UNTIL_RELEASED}\norder.append('user')")
    running = bench.start("order.append('agent'); 1 / 0")
    await running.is_queued.wait()
    later = bench.browser.execute("pass")
    bench.release()
    assert (await running.ended).status == "error"
    assert (await bench.user_reply(later))["status"] == "ok"
    assert await bench.shows("order") == "['user', 'agent']"


async def test_a_failing_cell_of_the_users_drops_ours(bench):
    await bench.run("get_ipython().kernel.stop_on_error_timeout = 0.5")
    await bench.user_starts(f"{UNTIL_RELEASED}\n1 / 0")
    running = bench.start("open('ran', 'w')")
    await running.is_queued.wait()
    bench.release()
    assert (await running.ended).status == "not_run"
    assert not (bench.folder / "ran").exists()


async def test_two_of_our_clients_share_a_kernel(bench):
    await bench.run("n = 0")
    first, bench.kernel = bench.kernel, None
    await bench.attach()
    second, runs = bench.kernel, []
    for bench.kernel in (first, second) * 5:
        runs.append(bench.start("n += 1").ended)
    assert {execution.status for execution in await asyncio.gather(*runs)} == {"ok"}
    assert await bench.shows("n") == "10"
    await first.close()
