"""A real kernel with our client on it, and a second client that stands for the user's browser."""

import asyncio
from contextlib import asynccontextmanager

from jupyter_client.session import Session

from openai4s_jupyter.engine.cells import output_text
from openai4s_jupyter.engine.stop import Stop
from openai4s_jupyter.kernel.client import Kernel
from openai4s_jupyter.kernel.owned import start_kernel
from openai4s_jupyter.kernel.values import RunWatcher
from openai4s_jupyter.ledger.blobs import Blobs
from openai4s_jupyter.ledger.redaction import Redactor

UNTIL_RELEASED = "import os, time\nwhile not os.path.exists('released'): time.sleep(0.01)"


def text(execution):
    return "".join(map(output_text, execution.outputs))


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


async def echo(call):
    return {"method": call.method, **call.arguments}


class Running(RunWatcher):
    def __init__(self, kernel, source, host):
        self.stop = Stop()
        self.is_queued, self.has_begun, self.has_output = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.shown = ()
        self.seen = ""
        self.ended = asyncio.ensure_future(kernel.run(source, stop=self.stop, watcher=self, host=host, cell_id="cell"))

    def queued(self):
        self.is_queued.set()

    def began(self):
        self.has_begun.set()

    def outputs(self, keep, outputs):
        self.shown = self.shown[:keep] + outputs
        self.seen += "".join(map(output_text, outputs))
        self.has_output.set()

    async def stopped(self):
        self.stop.request()
        return await self.ended


class Bench:
    def __init__(self, manager, folder):
        self.manager, self.folder = manager, folder
        self.redactor, self.blobs = Redactor(), Blobs(folder)
        self.reported = asyncio.Queue()
        self.kernel = self.browser = None

    async def attach(self):
        if self.kernel:
            await self.kernel.close()
        self.kernel = Kernel(
            self.manager, redactor=self.redactor, blobs=self.blobs, on_user_execution=self.reported.put_nowait
        )

    def start(self, source, host=echo):
        return Running(self.kernel, source, host)

    async def run(self, source, **options):
        return await self.start(source, **options).ended

    async def shows(self, source):
        execution = await self.run(source)
        assert execution.status == "ok", execution.error
        return text(execution).strip()

    async def user(self):
        if self.browser is None:
            self.browser = self.manager.client(session=Session(key=self.manager.session.key))
            self.browser.start_channels(hb=False)
            await self.browser.wait_for_ready()
        return self.browser

    async def user_starts(self, source):
        request = (await self.user()).execute(source)
        await self.published(lambda m: m["msg_type"] == "execute_input" and m["content"]["code"] == source)
        return request

    async def user_reply(self, request):
        while (reply := await self.browser.get_shell_msg())["parent_header"]["msg_id"] != request:
            pass
        return reply["content"]

    async def user_runs(self, source):
        return await self.user_reply(await self.user_starts(source))

    async def published(self, is_last):
        messages = [await self.browser.get_iopub_msg()]
        while not is_last(messages[-1]):
            messages.append(await self.browser.get_iopub_msg())
        return messages

    def release(self):
        (self.folder / "released").touch()


@asynccontextmanager
async def open_bench(folder, name=None, manager=None, **options):
    bench = Bench(manager or await start_kernel(name, folder, **options), folder)
    try:
        await bench.attach()
        yield bench
    finally:
        if bench.browser:
            bench.browser.stop_channels()
        await bench.kernel.close()
        if bench.manager.has_kernel:
            await bench.manager.shutdown_kernel(now=True)
