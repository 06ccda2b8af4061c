"""The routes about workflows and their runs."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path, PurePosixPath

from ..engine.errors import NotFoundError, UserError
from ..workflow.api import terms_of
from ..workflow.binding import Models, bind
from ..workflow.format import json_schema
from ..workflow.git.pushing import Push, token_in
from ..workflow.git.worktree import Worktree
from ..workflow.harness.catalogue import listing
from ..workflow.inputs import input_warnings
from ..workflow.publishing import open_published, verify
from ..workflow.reading import read_text
from ..workflow.runner import Caller, Launch, budget_of
from ..workflow.state import RunState
from ..workflow.templates import template
from .handler import Handler, route
from .room import Room
from .room_handler import RoomHandler
from .workflow_wire import (
    DeliveryRequest,
    RunMessage,
    RunPush,
    RunRequest,
    RunResumption,
    WorkflowCheck,
    WorkflowDraft,
    WorkflowTemplate,
)


class _WorkflowHandler(RoomHandler):
    def locate(self, path: str) -> Path:
        """No link leads out of Jupyter's root either."""
        file = self.service.visible(path)
        if file is None or not file.resolve().is_relative_to(Path(self.contents_manager.root_dir).resolve()):
            raise NotFoundError(f"There is no file {path} in Jupyter's folder.")
        return file

    @asynccontextmanager
    async def run(self, run_id: str) -> AsyncIterator[tuple[Room, RunState]]:
        async with self.room() as room:
            await room.runner.book.refresh()
            yield room, room.runner.book.run(run_id)


class SchemaHandler(Handler):
    @route
    async def get(self) -> None:
        self.finish(json.dumps(json_schema()))


class TemplateHandler(Handler):
    @route
    async def get(self, name: str) -> None:
        self.answer(WorkflowTemplate(text=template(name)))


class CheckHandler(_WorkflowHandler):
    @route
    async def post(self) -> None:
        draft, service = self.body(WorkflowDraft), self.service
        folder = self.locate(self.get_query_argument("path")).parent
        models = Models(service.profiles, terms_of(service, {})) if service.profiles.current() else None

        def check() -> WorkflowCheck:
            reading = read_text(draft.text)
            workflow, names = reading.workflow, service.connector_names
            lacks = bind(workflow, folder, draft.bindings, models, names, self.locate).lacks if workflow else ()
            warnings = (*reading.warnings, *input_warnings(workflow, folder)) if workflow else ()
            harnesses = []
            # An agent that names one reports what is wrong with the user's file.
            with suppress(UserError):
                harnesses = listing()
            return WorkflowCheck(
                faults=tuple(reading.faults), warnings=warnings, lacks=tuple(lacks), harnesses=tuple(harnesses)
            )

        self.answer(await asyncio.to_thread(check))


class RunsHandler(_WorkflowHandler):
    @route
    async def get(self) -> None:
        async with self.room() as room:
            await room.runner.book.refresh()
            self.answer([run.view() for run in reversed(room.runner.book.runs.values())])

    @route
    async def post(self) -> None:
        asked, service = self.body(RunRequest), self.service
        budget = budget_of(asked.max_turns, asked.max_tokens, asked.idle_seconds)
        file = self.locate(asked.file)
        launch = Launch(file, asked.requirement, self.locate, asked.inputs, asked.bindings, asked.use_defaults, budget)
        async with self.room() as room:
            chat = await room.bench.chat(None, prompt_id=asked.id)
            if asked.posture:
                chat.set_posture(asked.posture)
            caller = Caller(self.user, attended=True, request_id=asked.id)
            self.answer((await room.runner.start(chat, launch, terms_of(service, {}), caller)).view())


class RunHandler(_WorkflowHandler):
    @route
    async def get(self, run_id: str) -> None:
        async with self.run(run_id) as (_, run):
            self.answer(run.view())


class RunControlHandler(_WorkflowHandler):
    @route
    async def post(self, run_id: str, action: str) -> None:
        async with self.run(run_id) as (room, run):
            runner = room.runner
            match action:
                case "pause":
                    await runner.book.signal(run, "pause")
                case "cancel":
                    await runner.cancel(run)
                case "resume":
                    asked = self.body(RunResumption) if self.request.body else RunResumption()
                    terms = terms_of(self.service, {}) if asked.current_model else None
                    caller = Caller(self.user, attended=True)
                    await runner.resume(run, caller, terms=terms, turns=asked.max_turns, tokens=asked.max_tokens)
                case _:
                    message = self.body(RunMessage)
                    caller = Caller(self.user, attended=True, request_id=message.id)
                    await runner.respond(run, message.text, caller, interrupt=message.interrupt)
            self.answer(run.view())


class WorktreeHandler(_WorkflowHandler):
    @route
    async def post(self, run_id: str, action: str) -> None:
        async with self.run(run_id) as (room, run):
            worktree = Worktree(run, room.journal, self.service)
            if action == "deliver":
                await worktree.deliver(keep_both=self.body(DeliveryRequest).keep_both)
            else:
                asked = self.body(RunPush)
                await worktree.push(Push(asked.remote, asked.branch, asked.username, token_in(asked.token_env)))
            self.answer(run.view())


class PublishedHandler(_WorkflowHandler):
    @route
    async def get(self, run_id: str) -> None:
        async with self.run(run_id) as (room, run):
            name = self.get_query_argument("file", strip=False)
            self.answer(await asyncio.to_thread(verify, run, room.journal.blobs.workspace, name))


class DownloadHandler(_WorkflowHandler):
    @route
    async def get(self, run_id: str) -> None:
        name = self.get_query_argument("file", strip=False)
        async with self.run(run_id) as (room, run):
            content = await asyncio.to_thread(open_published, run, room.journal.blobs.workspace, name)
        with content:
            await self.attach(content, PurePosixPath(name).name, run.published[name].media_type)


_RUN = r"runs/([\w-]+)"
ROUTES: list[tuple[str, type[Handler]]] = [
    ("workflows/schema", SchemaHandler),
    (r"workflows/templates/([\w-]+)", TemplateHandler),
    ("workflows/check", CheckHandler),
    ("runs", RunsHandler),
    (_RUN, RunHandler),
    (f"{_RUN}/(pause|resume|cancel|respond)", RunControlHandler),
    (f"{_RUN}/(deliver|push)", WorktreeHandler),
    (f"{_RUN}/published", PublishedHandler),
    (f"{_RUN}/download", DownloadHandler),
]
