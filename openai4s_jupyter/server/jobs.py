"""The routes about the jobs in a notebook's folder."""

import asyncio

from ..jobs.store import JobStore
from .handler import Handler, route
from .job_wire import JobLog


class _JobHandler(Handler):
    @property
    def store(self) -> JobStore:
        return JobStore(self.notebook.parent, self.service.redactor)


class JobsHandler(_JobHandler):
    @route
    async def get(self) -> None:
        self.answer(await asyncio.to_thread(self.store.all))


class JobLogHandler(_JobHandler):
    @route
    async def get(self, job: str) -> None:
        self.answer(JobLog(text=await asyncio.to_thread(self.store.log, job)))


class CancelJobHandler(_JobHandler):
    @route
    async def post(self, job: str) -> None:
        self.answer(await asyncio.to_thread(self.store.cancel, job))


ROUTES: list[tuple[str, type[Handler]]] = [
    ("jobs", JobsHandler),
    (r"jobs/(\w+)/log", JobLogHandler),
    (r"jobs/(\w+)/cancel", CancelJobHandler),
]
