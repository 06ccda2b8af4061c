"""`jupyter openai4s run`: one turn, with live progress."""

import asyncio
import json
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ..agent.api import Agent, Options, TurnResult
from ..engine.errors import UserError, explain
from ..engine.events import Event, Replied
from ..engine.live import FromChild
from .questions import ask, is_attended
from .terminal import Terminal


def main(arguments: Namespace) -> int:
    terminal = Terminal(sys.stderr if arguments.json else sys.stdout, live=True)
    agent = Agent(arguments.notebook, **options_from(arguments, terminal) | Options(resume=arguments.resume))
    agent.starts_kernel_early = True
    with refusal_as_object(arguments, "stop_reason"):
        result = asyncio.run(_run(agent, arguments))
    if arguments.json:
        print(result.model_dump_json())
    show_unrecorded(result.unrecorded, terminal)
    if result.message and result.message != terminal.last_failure:
        terminal.line(result.message, "red")
    if not arguments.json:
        terminal.show_usage(result.steps, result.usage)
    return exit_code(result)


@contextmanager
def refusal_as_object(arguments: Namespace, state: str) -> Iterator[None]:
    """With `--json`, even work that cannot begin ends in one object, whose field `state` is null."""
    try:
        yield
    except (UserError, OSError) as error:
        if arguments.json:
            print(json.dumps({state: None, "message": explain(error)}))
        raise


def show_unrecorded(events: Sequence[Event | FromChild], terminal: Terminal) -> None:
    if events:
        terminal.line("This happened too, and is in neither the ledger nor the notebook:", "yellow")
        terminal.live = False
        for event in events:
            terminal.show(event)
            # An answer that could not be checked is nowhere else.
            for call in event.reply.calls if isinstance(event, Replied) else ():
                terminal.line(f"{call.name} {call.arguments}", "dim")


def options_from(arguments: Namespace, terminal: Terminal) -> Options:
    return Options(
        model=arguments.model,
        base_url=arguments.base_url,
        approve=arguments.approve,
        max_steps=arguments.max_steps,
        context_window=arguments.context_window,
        tools=False if arguments.no_tools else None,
        vision=arguments.vision,
        kernel=arguments.kernel,
        isolate=arguments.isolate,
        on_event=terminal.show,
        on_question=(lambda question: ask(terminal, question)) if is_attended(arguments) else None,
    )


@contextmanager
def on_signals(stop: Callable[[], None]) -> Iterator[None]:
    loop, numbers = asyncio.get_running_loop(), (signal.SIGINT, signal.SIGTERM)
    handlers = [signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)


async def _run(agent: Agent, arguments: Namespace) -> TurnResult:
    async with agent:
        with on_signals(agent.stop):
            return await agent.run(arguments.prompt, mode=arguments.mode)


def exit_code(result: TurnResult) -> int:
    if result.stop_reason == "cancelled":
        return 130
    if result.completion and result.stop_reason == "completed":
        return 3 if result.completion.task_status in ("failed", "blocked") else 0
    return 0 if result.stop_reason == "awaiting_user" else 3
