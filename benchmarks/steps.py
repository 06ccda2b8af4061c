"""Time per step and size of the first request, beside openai4s, interleaved: python -m benchmarks.steps [PART…]"""

import itertools
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

from .figures import compare, report, run_parts
from .instant_model import SUBMIT, fence, instant_model, tool
from .peers import install_peer, run_ours, run_peer

STEPS = 40
JOBS = {
    "cell": lambda step: fence(f"x = {step}\nprint(x * 3)"),
    "tool": lambda step: tool("list_dir", path=f"folder{step}"),
}


def measure(run, job, steps=STEPS):
    """The gaps between requests in milliseconds, the sizes of the requests, and the seconds for the whole process."""
    counter = itertools.count()

    def respond(body):
        if "handoff" in body["messages"][0]["content"][:200]:
            return {"content": "Objective: go on."}
        return job(step) if (step := next(counter)) < steps else SUBMIT

    with tempfile.TemporaryDirectory() as name, instant_model(respond) as model:
        for step in range(STEPS):
            Path(name, "work", f"folder{step}").mkdir(parents=True)
            Path(name, "work", f"folder{step}", f"{step}.csv").touch()
        started = time.perf_counter()
        run(model.url, Path(name), steps + 5)
        assert len(model.gaps) >= steps, f"only {len(model.gaps)} of {steps} steps ran"
        return [gap * 1000 for gap in model.gaps], model.sizes, time.perf_counter() - started


def beside_peer(rounds=5):
    install_peer()
    for name, job in JOBS.items():
        runs = [[measure(run, job) for run in (run_ours, run_peer)] for _ in range(rounds)]
        compare(f"A {name} step", "ms", [[median(gaps[2:]) for gaps, _, _ in pair] for pair in runs], target=1 / 3)
        compare(f"{STEPS} {name} steps, whole process", "s", [[seconds for *_, seconds in pair] for pair in runs])
        compare("  all that the model is sent", "MB", [[sum(sizes) / 1e6 for _, sizes, _ in runs[0]]], target=1 / 2)
    first = [sizes[0] / 1000 for _, sizes, _ in runs[0]]
    compare("First request", "KB", [first], target=8 / first[1])
    _, sizes, _ = measure(lambda *given: run_ours(*given, "--no-tools"), JOBS["cell"], 1)
    report("First request without tools", sizes[0] / 1000, "KB", 2)


def long_work():
    gaps, sizes, _ = measure(partial(run_ours, window=16_000), JOBS["cell"], 1000)
    print(
        f"1,000 cell steps in a 16,000-token window: {median(gaps[2:202]):.2f} ms a step over the first 200, "
        f"{median(gaps[-200:]):.2f} ms over the last; the largest request had {max(sizes) // 4:,} tokens"
    )


if __name__ == "__main__":
    run_parts(peer=beside_peer, long_work=long_work)
