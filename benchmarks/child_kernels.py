"""Time and proportional memory for eight child kernels to start and run one cell each. Linux only."""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from openai4s_jupyter.agent.local import OwnKernel, Terms
from openai4s_jupyter.engine.stop import Stop
from openai4s_jupyter.kernel.client import Kernel
from openai4s_jupyter.kernel.values import RunWatcher
from openai4s_jupyter.ledger.blobs import Blobs
from openai4s_jupyter.ledger.redaction import Redactor
from openai4s_jupyter.tools.rules import Grants

CHILDREN = 8
ROUNDS = 3


async def run_cell(child, folder):
    kernel = Kernel(await child.start(), redactor=Redactor(), blobs=Blobs(folder))
    execution = await kernel.run("print(6 * 7)", stop=Stop(), watcher=RunWatcher(), host=None, cell_id="cell")
    assert execution.status == "ok", execution.error
    await kernel.close()


async def fan_out(root, folder):
    began = time.perf_counter()
    children = [root.child(None, folder) for _ in range(CHILDREN)]
    await asyncio.gather(*(run_cell(child, folder) for child in children))
    ran = time.perf_counter() - began
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    megabytes = sum(process.memory_full_info().pss for process in processes) / 1e6
    began = time.perf_counter()
    await asyncio.gather(*(child.close() for child in children))
    return ran, time.perf_counter() - began, megabytes


async def main(folder):
    rounds = {"first fan-out": [], "a later one": []}
    for _ in range(ROUNDS):
        root = OwnKernel(None, folder, Terms(folder, Grants(), tuple))
        for results in rounds.values():
            results.append(await fan_out(root, folder))
        await root.close()
        await asyncio.sleep(0.1)
    for name, results in rounds.items():
        ran, ended, megabytes = map(statistics.median, zip(*results, strict=True))
        print(f"{name}: {ran:.2f} s to run, {ended:.2f} s to end, {megabytes:.0f} MB with this process")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
