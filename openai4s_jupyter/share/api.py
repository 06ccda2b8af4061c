"""The Python API: `share_notebook`, and the thread in which any host runs a share."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Generic, Literal, TypeVar

from jupyter_client.kernelspec import KernelSpecManager

from ..agent.services import Services
from ..agent.settings import load_settings
from ..inkernel.secrets import find_secrets
from .sharing import Original, Sharing
from .values import OutsideCell, Progress, ShareOptions
from .values import ShareReport as ShareReport

T = TypeVar("T")


class Work(Generic[T]):
    """It has an event loop of its own, so that the caller may be a server or a notebook's cell."""

    def __init__(self, work: Coroutine[None, None, T]) -> None:
        self.done: Future[T] = Future()
        self.done.set_running_or_notify_cancel()
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(work)
        threading.Thread(target=self._run, name="openai4s-share").start()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(asyncio.wait((self._task,)))
        if error := CancelledError() if self._task.cancelled() else self._task.exception():
            self.done.set_exception(error)
        else:
            self.done.set_result(self._task.result())

    def cancel(self) -> None:
        # A second cancellation would cut the cleaning up short.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(lambda: self._task.cancelling() or self._task.cancel())

    def wait(self) -> T:
        try:
            return self.done.result()
        except KeyboardInterrupt:
            self.cancel()
            self.done.exception()
            raise


class CancelledError(Exception):
    """The work was cancelled, and has cleaned up."""


def start_sharing(
    notebook: Path,
    folder: Path,
    options: ShareOptions,
    services: Services,
    specs: KernelSpecManager,
    progress: Progress,
) -> Work[ShareReport]:
    async def share() -> ShareReport:
        secrets = find_secrets(os.environ) | services.profiles.secrets()
        return await Sharing(notebook, folder, options, secrets, specs, progress, services.settings.isolate).run()

    return Work(share())


def share_notebook(
    notebook: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    minimal: bool = False,
    transcript: bool = True,
    environment: Literal["new", "current"] = "new",
    kernel: str | None = None,
    confirm: Callable[[OutsideCell], bool] = lambda _: False,
    progress: Progress = lambda _: None,
) -> ShareReport:
    """Write a Binder bundle to `folder` and replay it. `confirm` is asked about each cell that reaches outside."""
    path, target = (Path(os.path.abspath(Path(each).expanduser())) for each in (notebook, folder))  # noqa: PTH100
    services = Services(load_settings())
    answers: dict[str, bool] = {}

    def any_confirmed(cells: tuple[OutsideCell, ...]) -> bool:
        new = {cell.digest: confirm(cell) for cell in cells if cell.digest not in answers}
        answers.update(new)
        return any(new.values())

    any_confirmed(tuple(Work(Original.read(path)).wait().plans[0].outside))
    while True:
        confirmed = tuple(digest for digest, answer in answers.items() if answer)
        options = ShareOptions(
            minimal=minimal, transcript=transcript, environment=environment, kernel=kernel, confirmed=confirmed
        )
        report = start_sharing(path, target, options, services, KernelSpecManager(), progress).wait()
        if not any_confirmed(report.unconfirmed):
            return report
