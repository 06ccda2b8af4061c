"""`jupyter openai4s workflow`: write, check, run and steer a team of agents."""

import asyncio
import json
import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..agent.api import Options
from ..agent.services import Services
from ..agent.settings import load_settings
from ..context.excerpt import one_line
from ..engine.errors import UserError
from ..engine.values import Value
from ..home import replace_file
from ..workflow.api import WorkflowRun, locate, terms_of
from ..workflow.binding import Bound, Models, tell
from ..workflow.book import Book, checked_text
from ..workflow.format import json_schema
from ..workflow.git.worktree import Worktree
from ..workflow.harness.catalogue import listing, own_file
from ..workflow.inputs import check_input, input_warnings
from ..workflow.reading import InvalidWorkflowError, read_file
from ..workflow.rules import Fault
from ..workflow.runner import Launch
from ..workflow.servers import adopt, as_connector, servers_of, shown
from ..workflow.state import RunView
from ..workflow.templates import template
from . import advice
from .run import on_signals, options_from, refusal_as_object, show_unrecorded
from .terminal import Terminal
from .worktree import act, is_undelivered, show_git


def main(arguments: Namespace) -> int:
    terminal = Terminal(sys.stderr if getattr(arguments, "json", False) else sys.stdout, live=True)
    match arguments.action:
        case "init":
            _init(locate(arguments.file), template(arguments.template))
            terminal.line(f"Wrote {arguments.file}. Open it in JupyterLab, or run it with `workflow run`.")
            return 0
        case "draft":
            file = locate(arguments.file) if arguments.file else None
            if file and os.path.lexists(file):
                raise UserError(f"{file} exists already.")
            return advice.draft(arguments, partial(_init, file) if file else None)
        case "ask":
            return advice.ask(arguments, terminal)
        case "schema":
            print(json.dumps(json_schema(), indent=2))
            return 0
        case "validate":
            return _validate(arguments, terminal)
        case "harnesses":
            return _harnesses(terminal)
        case "connect":
            return _connect(arguments, terminal)
        case "run" | "resume" | "respond":
            with refusal_as_object(arguments, "status"):
                if arguments.action == "run":
                    _check_run(arguments)
                return asyncio.run((_attend if arguments.action == "respond" else _drive)(arguments, terminal))
    return asyncio.run(_attend(arguments, terminal))


def _init(file: Path, text: str) -> None:
    if os.path.lexists(file) or not file.parent.is_dir():
        raise UserError(f"{file} cannot be created: it exists already, or its folder does not.")
    replace_file(file, text.encode())


def _launch(arguments: Namespace) -> Launch:
    requirement, inputs = getattr(arguments, "requirement", ""), getattr(arguments, "input", ())
    return Launch(locate(arguments.file), requirement, locate, inputs, arguments.bind, arguments.use_defaults)


def _bind(arguments: Namespace) -> Bound:
    """Models are checked where there is a default to start from."""
    services = Services(load_settings())
    options = Options(model=arguments.model, base_url=arguments.base_url)
    has_default = arguments.model or services.profiles.current()
    models = Models(services.profiles, terms_of(services, options)) if has_default else None
    return _launch(arguments).bind(models, services.connector_names)


def _check_run(arguments: Namespace) -> None:
    """Before a notebook is created for it."""
    checked_text(arguments.requirement, "requirement")
    for source in _launch(arguments).sources(_bind(arguments).complete()):
        check_input(source)


def _validate(arguments: Namespace, terminal: Terminal) -> int:
    reading = read_file(file := locate(arguments.file))
    lacks = _bind(arguments).lacks if reading.workflow else ()
    warnings = (*reading.warnings, *input_warnings(reading.workflow, file.parent)) if reading.workflow else ()
    if arguments.json:
        found = {"faults": _listed(reading.faults), "warnings": _listed(warnings)}
        print(json.dumps({"valid": not reading.faults, **found, "lacks": [lack.model_dump() for lack in lacks]}))
    if reading.faults:
        terminal.line(str(InvalidWorkflowError(file.name, reading.faults)), "red")
        return 2
    terminal.line(f"{file.name} is valid.", "green")
    for warning in warnings:
        terminal.line(f"Warning: {warning}", "yellow")
    if lacks:
        terminal.line(f"To run here, it must be rebound:\n{tell(lacks)}", "yellow")
    return 0


def _harnesses(terminal: Terminal) -> int:
    for each in listing():
        terminal.line(f"✗ {each.name}: {each.problem}" if each.problem else f"✓ {each.name}: {each.title}")
    terminal.line(f"Add or adjust one in {own_file().path}.")
    return 0


def _connect(arguments: Namespace, terminal: Terminal) -> int:
    workflow, services = read_file(file := locate(arguments.file)).valid(file.name), Services(load_settings())
    new = [server for name, server in servers_of(workflow).items() if name not in services.connector_names]
    for server, connector in [(server, as_connector(workflow, server)) for server in new]:
        terminal.line(shown(server.name, connector))
        if arguments.yes:
            adopt(workflow, server, services.connectors)
    advice = "Nothing was added. They would run as you: read them in the file, then repeat this with --yes."
    terminal.line("You have all its connectors." if not new or arguments.yes else advice)
    return 0


def _listed(faults: Sequence[Fault]) -> list[dict[str, str]]:
    return [{"path": fault.path, "message": fault.message} for fault in faults]


async def _drive(arguments: Namespace, terminal: Terminal) -> int:
    """Work on a run in this process, until it rests."""
    options = options_from(arguments, terminal) | Options(resume=arguments.action != "run")
    stopped = False

    def stop() -> None:
        nonlocal stopped
        stopped = True
        run.stop()

    async with WorkflowRun(arguments.notebook, getattr(arguments, "run", None), **options) as run:
        if arguments.action == "run":
            await run.start(
                arguments.file,
                arguments.requirement,
                inputs=arguments.input,
                bindings=arguments.bind,
                use_defaults=arguments.use_defaults,
                max_turns=arguments.max_turns,
                max_tokens=arguments.max_tokens,
                idle_seconds=arguments.idle_seconds,
            )
        elif arguments.action == "resume":
            await run.resume(max_turns=arguments.max_turns, max_tokens=arguments.max_tokens)
        else:
            await run.respond(arguments.message, interrupt=arguments.interrupt)
        with on_signals(stop):
            view = await run.wait()
        unrecorded = run.unrecorded
    show_unrecorded(unrecorded, terminal)
    _show(view, arguments, terminal, unrecorded)
    if view.completion and not view.message and not is_undelivered(view):
        return 3 if view.completion.task_status in ("failed", "blocked") else 0
    return 130 if stopped else 3


async def _attend(arguments: Namespace, terminal: Terminal) -> int:
    """Read a run, or signal to whichever process works on it."""
    services = Services(load_settings())
    async with Book.of(locate(arguments.notebook), services.redactor) as book:
        if arguments.action == "list":
            _list([run.view() for run in reversed(book.runs.values())], arguments, terminal)
            return 0
        run = book.run(arguments.run)
        match arguments.action:
            case "events":
                past = await book.journal.records(chat=run.id, after=arguments.after)
                print(*(f"{record.model_dump_json()}\n" for record in past), sep="", end="", flush=True)
                if arguments.follow:
                    async for record in book.follow(run, past[-1].seq if past else arguments.after):
                        print(record.model_dump_json(), flush=True)
                return 0
            case "pause" | "cancel":
                await book.signal(run, arguments.action)
            case "deliver" | "push":
                await act(Worktree(run, book.journal, services), arguments)
            case "respond" if run.status == "running":
                await book.signal(run, "interrupt" if arguments.interrupt else "message", arguments.message)
            case "respond":
                return await _drive(arguments, terminal)
        _show(run.view(), arguments, terminal)
    return 3 if arguments.action == "deliver" and is_undelivered(run.view()) else 0


def _list(views: Sequence[RunView], arguments: Namespace, terminal: Terminal) -> None:
    if arguments.json:
        print(json.dumps({"runs": [view.model_dump(mode="json", exclude={"workflow"}) for view in views]}))
        return
    for view in views:
        terminal.line(f"{view.id}  {view.status:13}  {len(view.trace):4} turns  {one_line(view.requirement, 60)}")
    if not views:
        terminal.line(f"{arguments.notebook} has no workflow runs.")


def _show(view: RunView, arguments: Namespace, terminal: Terminal, unrecorded: Sequence[Value] = ()) -> None:
    if arguments.json:
        events = [event.model_dump(mode="json") for event in unrecorded]
        print(json.dumps(view.model_dump(mode="json", exclude={"workflow"}) | {"unrecorded": events}))
        return
    status = "pausing after this turn" if view.pausing else view.status.replace("_", " ")
    if view.completion and view.completion.task_status != "completed":
        status = f"ended, with the task {view.completion.task_status}"
    terminal.line(f"Run {view.id}: {status}", "bold")
    terminal.line(f"Turns: {' '.join(view.trace) or 'none'}" + f"; next: {view.agent}" * bool(view.agent))
    for name, count in view.loops.items():
        terminal.line(f"Loop {name}: iteration {count.iteration}, batch {count.batch}, total {count.total}")
    for file in view.published:
        terminal.line(f"Published by {file.agent}: {file.path}")
    if view.completion and arguments.action == "show":
        terminal.line(view.completion.summary)
    for text in view.unread:
        terminal.line(f"Main has not read: {one_line(text, 300)}", "yellow")
    if view.message:
        terminal.line(view.message, "yellow")
    terminal.show_usage(None, view.usage)
    show_git(view, arguments.notebook, terminal)
    if view.status in ("paused", "interrupted", "awaiting_user") and view.trusted:
        action, more = ("respond", " --message TEXT") if view.status == "awaiting_user" else ("resume", "")
        terminal.line(
            f"Next: jupyter openai4s workflow {action} {view.id} --notebook {shlex.quote(arguments.notebook)}{more}"
        )
