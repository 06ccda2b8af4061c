"""The tool that submits, reads and cancels long jobs. It is one, since each rides on every request."""

import asyncio
import os
import re
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, JsonValue

from ..engine.errors import NotFoundError
from ..engine.schema import tool_spec
from ..engine.stop import Stop
from ..engine.values import Described, ToolSpec
from ..jobs import slurm
from ..jobs.values import Backend, Job, Request
from ..kernel.sandbox import IsolationError, sandbox_command
from ..tools.permission import Gate, refuse_placeholders
from ..tools.screen import SHELL, screen
from ..tools.tool import Done, Need, Plan, Scene, Tool, ToolError
from .job_news import JobNews, line
from .local import OwnKernel

_SCRIPT = re.compile(r"python3?(?: -u)? (\w[\w./-]*\.py)((?: [\w./=:,+-]+)*)", re.ASCII)
_LARGEST_SCREENED = 1_000_000
_TOLD_CHARACTERS = 12_000
_GLANCE_SECONDS = 0.25


def job_tools(news: JobNews, gate: Gate, stop: Stop) -> Sequence[Tool[Any]]:
    can_have_jobs = news.scope is not None and os.name == "posix" and not news.frame.link.source.on_gateway
    return [JobTool(news, gate, stop)] if can_have_jobs else ()


class _Offered(Described):
    request_id: Annotated[str, Field(pattern=r"^[^\n]*$", max_length=100)] = ""
    command: Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=20_000)] = ""
    cancel: bool = False


class _OfferedWithSlurm(_Offered):
    slurm: Annotated[str, Field(max_length=2000)] = ""
    """To use Slurm: time=90 gpus=1"""


class JobTool(Tool["JobTool.Arguments"]):
    name = "job"
    description = (
        "Run a long shell command that outlives this turn, once per request_id. With no command, read its log."
    )

    class Arguments(_OfferedWithSlurm):
        backend: Backend = "local"
        wait: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0

    def __init__(self, news: JobNews, gate: Gate, stop: Stop) -> None:
        self._news, self._frame, self._gate, self._stop = news, news.frame, gate, stop

    @property
    def spec(self) -> ToolSpec:
        return tool_spec(self.name, self.description, _OfferedWithSlurm if slurm.is_present() else _Offered)

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        name = arguments.request_id.strip()
        if not name and (arguments.cancel or arguments.command.strip()):
            raise ToolError("Give the job's request_id, a short name.")
        if arguments.cancel:
            return self._cancelling(await self._job(name))
        if arguments.command.strip():
            return await self._submitting(name, arguments, scene)
        title = f"Read the job {name}" if name else "List the jobs"
        return self._reading(title, lambda: self._read(name, arguments.wait, scene) if name else self._list())

    def _reading(self, title: str, read: Callable[[], Awaitable[Done]]) -> Plan:
        return Plan(title, lambda _: self._stop.race(read()), Need(title, changes=False))

    async def _job(self, name: str) -> Job:
        if found := next((job for job in await self._news.jobs() if name in (job.id, job.request_id)), None):
            return found
        raise NotFoundError(f"You submitted no job {name!r}.")

    async def _list(self) -> Done:
        jobs = await self._news.jobs()
        values: list[JsonValue] = [job.model_dump(mode="json") for job in jobs]
        return Done("\n".join(map(line, jobs)) or "There are no jobs.", value=values)

    async def _read(self, name: str, wait: float, scene: Scene, lead: str = "") -> Done:
        deadline = time.monotonic() + wait
        while (job := await self._job(name)).is_active and time.monotonic() < deadline:
            await asyncio.sleep(_GLANCE_SECONDS)
        log = await asyncio.to_thread(self._news.store.log, job.id)
        told = await self._news.report(job, min(scene.cap, _TOLD_CHARACTERS) - len(lead))
        return Done(lead + told, value=job.model_dump(mode="json") | {"log": log})

    def _cancelling(self, job: Job) -> Plan:
        async def cancel(_: str) -> Done:
            after = await asyncio.to_thread(self._news.store.cancel, job.id)
            return Done(line(after), value=after.model_dump(mode="json"))

        title = f"Cancel the job {job.request_id}"
        return Plan(title, cancel, Need(f"{title}?", source=job.command, language="sh"))

    async def _submitting(self, name: str, arguments: Arguments, scene: Scene) -> Plan:
        news, options = self._news, slurm.read_options(arguments.slurm)
        refuse_placeholders(scene.redactor.text(f"{arguments.command} {name} {arguments.slurm}"))
        request = Request(
            chat=self._frame.chat,
            scope=news.scope or "",
            request_id=name,
            command=arguments.command.strip(),
            backend="slurm" if options else arguments.backend,
            options=options,
        )
        title = f"Submit the job {name}" + " to Slurm" * (request.backend == "slurm")
        if (known := await asyncio.to_thread(news.store.repeated, request)) and known.state != "unsent":
            lead = "This request_id was submitted before, so nothing new runs.\n"
            return self._reading(f"Read the job {name}", partial(self._read, known.id, 0, scene, lead))
        kernel = self._check(request)

        async def submit(command: str) -> Done:
            job = await asyncio.to_thread(self._submit, request, command, kernel)
            if job.ended and not job.started:
                return Done(f"{line(job)} Another try needs a new request_id.", ok=False)
            after = "End your turn now; you are woken" if news.scope else "Do not poll. Your next turn begins"
            return Done(f"{line(job)}\n{after} with its result once it has ended.", value=job.model_dump(mode="json"))

        reasons = await asyncio.to_thread(self._reasons, request)
        need = Need(f"{title}?", source=request.command, language="sh", editable=True, reasons=reasons)
        return Plan(title, submit, need)

    def _check(self, request: Request) -> OwnKernel:
        """Returns a kernel that is never started, whose surroundings the job gets."""
        frame = self._frame
        self._gate.check_may_run_code()
        kernel = frame.link.source.child(None, frame.workspace)
        if not isinstance(kernel, OwnKernel) or not kernel.is_local:
            raise ToolError("This notebook's code runs on another machine than Jupyter, so it can have no jobs.")
        if request.backend == "slurm":
            if kernel.isolation():
                raise IsolationError("a job on Slurm runs outside the sandbox.")
            slurm.check_usable()
        return kernel

    def _reasons(self, request: Request) -> tuple[str, ...]:
        """A Python script of the workspace is read as a cell is. Anything else is a shell command."""
        frame = self._frame
        options = " ".join(f"{name}={value}" for name, value in request.options.items())
        cluster = (f"uses the cluster, with {options or 'its defaults'}",) * (request.backend == "slurm")
        if match := _SCRIPT.fullmatch(request.command):
            file = (frame.workspace / match[1]).resolve()
            is_ours = file.is_relative_to(frame.workspace.resolve()) and not self._gate.forbids_reading()(file)
            if is_ours and file.is_file() and file.stat().st_size <= _LARGEST_SCREENED:
                sources = (file.read_text("utf-8-sig", "replace"), repr(re.split("[ =,]", match[2])))
                found = (why for each in sources for why in screen(each, "python", frame.workspace, frame.created))
                return (*dict.fromkeys(found), *cluster)
        return (SHELL, *cluster)

    def _submit(self, request: Request, command: str, kernel: OwnKernel) -> Job:
        folder, environment = self._frame.workspace.resolve(), kernel.environment()
        program = kernel.spec.argv[0]
        # As Jupyter reads a kernelspec.
        program = sys.executable if re.fullmatch(r"python[\d.]*", program) else program
        if Path(program).is_absolute():
            environment["PATH"] = os.pathsep.join((str(Path(program).parent), environment.get("PATH", os.defpath)))
        environment["PYTHONUNBUFFERED"] = "1"
        argv = ["bash", "-c", command]
        if isolation := kernel.isolation():
            argv[:0] = sandbox_command(isolation, (program,), folder, folder, environment)
        return self._news.store.submit(request, command, argv, folder, environment)
