"""Each notebook's latest share. It goes on when its tab is closed, and ends with the server."""

import asyncio
import logging
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from jupyter_client.kernelspec import KernelSpecManager

from ..agent.services import Services
from ..engine.errors import ConflictError, NotFoundError, UserError, explain
from ..share.api import CancelledError, Work, start_sharing
from ..share.values import ShareReport
from .share_wire import ShareRequest, ShareState

log = logging.getLogger(__name__)

T = TypeVar("T")


class Share:
    def __init__(
        self, notebook: Path, folder: Path, request: ShareRequest, services: Services, specs: KernelSpecManager
    ) -> None:
        self.folder = folder
        self.state = ShareState(request=request)
        self._notebook, self._redact = notebook, services.redactor.text
        self._saved = notebook.stat().st_mtime_ns
        self.work = start_sharing(notebook, folder, request, services, specs, self._progress)
        self.work.done.add_done_callback(self._ended)

    @property
    def is_current(self) -> bool:
        return self.state.running or self._notebook.stat().st_mtime_ns == self._saved

    def _progress(self, text: str) -> None:
        self.state = ShareState(request=self.state.request, progress=self._redact(text))

    def _ended(self, done: Future[ShareReport]) -> None:
        report, message = None, ""
        match error := done.exception():
            case None:
                report = done.result()
            case UserError() | OSError():
                message = self._redact(explain(error))
            case CancelledError():
                pass
            case _:
                log.error("Sharing %s failed", self._notebook, exc_info=error)
                message = "Sharing failed; the server's log has the details."
        self.state = ShareState(request=self.state.request, running=False, report=report, error=message)


class Shares:
    def __init__(self, services: Services, specs: KernelSpecManager) -> None:
        self._services, self._specs = services, specs
        self._latest: dict[Path, Share] = {}
        self._awaited: set[Work[Any]] = set()

    @property
    def busy(self) -> bool:
        return any(share.state.running for share in self._latest.values())

    def start(self, notebook: Path, folder: Path, request: ShareRequest) -> Share:
        for other, share in self._latest.items():
            if share.state.running and (other == notebook or share.folder == folder):
                raise ConflictError(f"{other.name} is being shared. Wait for that, or stop it.")
        # What the folder held for another notebook is about to be replaced.
        self._latest = {other: share for other, share in self._latest.items() if share.folder != folder}
        self._latest[notebook] = Share(notebook, folder, request, self._services, self._specs)
        return self._latest[notebook]

    def current(self, notebook: Path) -> ShareState | None:
        share = self._latest.get(notebook)
        return share.state if share and share.is_current else None

    def latest(self, notebook: Path) -> Share:
        if notebook not in self._latest:
            raise NotFoundError(f"{notebook.name} has not been shared since Jupyter started.")
        return self._latest[notebook]

    def bundle(self, notebook: Path) -> Path:
        share = self.latest(notebook)
        if not (share.state.report and share.state.report.files):
            raise ConflictError(f"The latest share of {notebook.name} has written no bundle.")
        return share.folder

    async def result(self, work: Work[T]) -> T:
        self._awaited.add(work)
        try:
            return await asyncio.wrap_future(work.done)
        finally:
            self._awaited.discard(work)
            work.cancel()

    async def close(self) -> None:
        await asyncio.gather(*map(stop, (*self._awaited, *(share.work for share in self._latest.values()))))


async def stop(work: Work[Any]) -> None:
    """Return when it has cleaned up."""
    work.cancel()
    with suppress(Exception):
        await asyncio.wrap_future(work.done)
