import asyncio
import itertools
import json
import shutil

import nbformat
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

from openai4s_jupyter.engine.errors import UserError
from openai4s_jupyter.engine.stop import Stop
from openai4s_jupyter.inkernel.host import Host
from openai4s_jupyter.inkernel.protocol import TOKEN
from openai4s_jupyter.kernel.setup_cell import setup_source
from openai4s_jupyter.kernel.values import RunWatcher
from openai4s_jupyter.notebook.attempts import setup_needed_by
from tests.kernel.bench import open_bench, text


async def test_calls_carry_their_arguments_and_errors(bench):
    async def refuse(call):
        raise UserError("Not allowed.")

    assert eval(await bench.shows("host.llm(['a'], system='s')")) == {
        "method": "llm",
        "prompt": ["a"],
        "system": "s",
    }
    written = await bench.shows("from pathlib import Path; host.write_file(Path('a'), 'é')")
    assert eval(written) == {"method": "write_file", "path": "a", "content": "é"}
    assert await bench.shows("len(host.call('big', text='x' * 2_000_000)['text'])") == "2000000"
    assert (await bench.run("host.call('x')", host=refuse)).error == "HostError: Not allowed."
    assert "It has: submit_output" in (await bench.run("host.nothing")).error


async def test_calls_from_threads_overlap_and_are_served_once(bench):
    together, served = asyncio.Barrier(4), []

    async def meet(call):
        served.append(call.id)
        await together.wait()
        return call.arguments["prompt"]

    execution = await bench.run(
        "from concurrent.futures import ThreadPoolExecutor\nlist(ThreadPoolExecutor(4).map(host.llm, 'abcd'))",
        host=meet,
    )
    assert text(execution) == "['a', 'b', 'c', 'd']\n"
    assert len(served) == 4


async def test_a_slow_call_and_many_quick_ones_are_each_served_once(bench):
    served = []

    async def serve(call):
        served.append(call.arguments["n"])
        while call.arguments["n"] == 1 and len(served) < 200:
            await asyncio.sleep(0.3)  # long enough for the kernel to ring for it as well
        return call.arguments["n"]

    source = "from concurrent.futures import ThreadPoolExecutor\nhost.call('x', n=0)\n"
    source += "sum(ThreadPoolExecutor(4).map(lambda n: host.call('x', n=n), range(1, 200)))"
    assert text(await bench.run(source, host=serve)) == "19900\n"
    assert sorted(served) == list(range(200))


async def test_stop_cancels_a_call_and_frees_its_thread(bench):
    called, cancelled = asyncio.Event(), asyncio.Event()

    async def hang(call):
        called.set()
        try:
            await asyncio.Future()
        finally:
            cancelled.set()

    running = bench.start(
        "from concurrent.futures import ThreadPoolExecutor\n"
        "with ThreadPoolExecutor() as pool: pool.submit(host.llm, 'a').result()",
        host=hang,
    )
    await called.wait()
    execution = await running.stopped()
    assert (execution.status, execution.still_running, cancelled.is_set()) == ("interrupted", False, True)
    assert await bench.shows("host.llm('b')['prompt']") == "'b'"


async def test_other_clients_hear_no_argument_no_secret_and_no_false_idle(bench):
    await bench.run("pass")
    await bench.user()
    await bench.run("import os; os.environ['A_TOKEN'] = 'secret' * 3; host.llm('secret' * 3); print('end')")
    heard = await bench.published(lambda message: message["msg_type"] == "stream")
    start = max(index for index, message in enumerate(heard) if message["msg_type"] == "execute_input")
    assert {message["msg_type"] for message in heard[start + 1 : -1]} == {"openai4s_ring"}
    assert "secretsecret" not in json.dumps(heard, default=str)


async def test_the_last_submission_comes_with_the_result(bench):
    execution = await bench.run("host.submit_output(1); host.submit_output({2}, ['b'], summary='s', odd=True)")
    assert execution.submission == {"output": [2], "completion_bullets": ["b"], "summary": "s", "odd": True}
    await bench.user_runs("host.submit_output(3)")
    assert (await bench.run("pass")).submission is None
    assert "has no JSON form" in (await bench.run("host.submit_output(object())")).error


async def test_host_outlives_a_reset_and_yields_to_the_users_variable(bench):
    await bench.user_runs("host = 'db.example'")
    assert await bench.shows("host, openai4s_host") == "('db.example', <openai4s host>)"
    assert (await bench.kernel.probe()).host_name == "openai4s_host"
    await bench.run("%reset -f")
    assert await bench.shows("host.llm('a')['prompt']") == "'a'"
    assert await bench.shows("%who_ls") == "[]"
    assert (await bench.kernel.probe()).host_name == "host"


async def test_a_forked_process_is_told_that_it_cannot_call(bench):
    execution = await bench.run(
        "import multiprocessing\n"
        "def ask(prompt):\n"
        "    try: host.llm(prompt)\n"
        "    except host.HostError as error: return str(error)\n"
        "with multiprocessing.get_context('fork').Pool(1) as pool: print(pool.map(ask, 'a'))"
    )
    assert "A forked process cannot call the host" in text(execution)


async def test_a_rerun_acts_on_files_and_replays_each_reply_in_its_place(bench):
    numbers = itertools.count()

    async def count(call):
        return next(numbers)

    sources = ["print([host.llm('a'), host.llm('a')], host.collect())", "print(host.llm('a'), host.collect())"]
    for source in (*sources, "host.read_file('a/b'), host.search_files('x')"):
        await bench.run(source, host=count)
    sources += [
        "print(host.llm('a'), 'edited')",
        "host.collect()",
        "host.search_files('x')",
        "host.submit_output(1); host.read_file('missing')",
        "host.write_file('a/b', '\\ufeffé\\r\\n'); print([host.read_file('a/b')], host.list_dir('a'))",
    ]
    expected = ["[0, 1] 2", "3 4", "3 edited", "No recording of collect", "only when the agent", "missing: No such"]
    expected += ["['é\\n'] ['b']"]
    for source, shown in zip(sources, expected, strict=True):
        await bench.user_runs(source)
        assert shown in text(await bench.reported.get())

    shutil.rmtree(bench.folder / "a")
    cells = [nbformat.v4.new_code_cell(source) for source in (setup_source("host"), *sources)]
    await NotebookClient(nbformat.v4.new_notebook(cells=cells), allow_errors=True).async_execute(cwd=bench.folder)
    for each, shown in zip(cells[1:], expected, strict=True):
        assert shown in each.outputs[0].get("text", each.outputs[0].get("evalue"))


async def test_a_rerun_gets_the_recorded_result_after_a_change_of_folder(bench):
    await bench.user_runs(setup_source("host"))
    source = "import os; os.chdir('..'); assert host.llm('a', system='s')['system'] == 's'"
    assert (await bench.run(source)).status == "ok"
    await bench.user_runs(setup_source("host"))
    assert await bench.shows("host") == "<openai4s host>"
    assert (await bench.user_runs(source))["status"] == "ok"
    assert "No recording of llm()" in (await bench.user_runs("host.llm('changed')"))["evalue"]


async def test_a_write_under_a_lock_that_jupyterlabs_debugger_needs_does_not_hang_the_cell(tmp_path):
    """Its request takes the control thread, by which our answer would come, and asks for the temporary folder."""

    async def meets_the_debugger(call):
        if token := call.arguments.get("token"):
            (tmp_path / f"{TOKEN}{token}").unlink(missing_ok=True)
            return
        request = {"type": "request", "seq": 0, "command": "debugInfo"}
        browser.control_channel.send(browser.session.msg("debug_request", request))
        await bench.published(lambda message: message["parent_header"].get("msg_type") == "debug_request")

    manager = AsyncKernelManager()  # our own kernels have no debugger
    await manager.start_kernel(cwd=tmp_path)
    source = "import tempfile; tempfile.tempdir = None; tempfile.gettempdir()"
    options = {"stop": Stop(), "watcher": RunWatcher(), "cell_id": "cell", "folder": f"{tmp_path}/"}
    async with open_bench(tmp_path, manager=manager) as bench, asyncio.timeout(50):
        browser = await bench.user()
        assert (await bench.kernel.run(source, host=meets_the_debugger, **options)).status == "ok"
        assert (await browser.get_control_msg())["content"]["success"]


def test_every_method_of_the_host_calls_for_the_set_up_cell():
    methods = [name for name in vars(Host) if not name.startswith("_")]
    assert [name for name in methods if setup_needed_by(f"host.{name}()") != "host"] == []
