"""The Python API: `Agent` for a chat, `run_task` for one turn."""

import asyncio
import inspect
import os
import secrets
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, nullcontext, suppress
from itertools import starmap
from pathlib import Path
from typing import Annotated, Any, Self, TypedDict, TypeVar, Unpack

import nbformat
from pydantic import GetPydanticSchema

from ..engine.completion import Completion, Figure
from ..engine.errors import NotFoundError, UserError
from ..engine.events import ROOT_FRAME, Asked, Event, Metered, QuestionWithdrawn, Record, Replied, TurnEnded
from ..engine.live import FromChild, Live
from ..engine.modes import detect_mode, parse_mode
from ..engine.questions import Answer, Question
from ..engine.values import ProgressReason, StopReason, Value
from ..ledger.journal import Journal
from ..ledger.usage import UsageTotal, total
from ..notebook.document import FileDocument
from ..notebook.format import marks_of, read_notebook, write_notebook
from .local import OwnKernel, Terms
from .order import Order
from .services import Services, local_user
from .settings import load_settings
from .workbench import Watcher, Workbench

T = TypeVar("T")


class TurnResult(Value):
    chat: str
    stop_reason: StopReason
    progress_reason: ProgressReason | None
    message: str
    """What happened and what to do, unless the turn ended in an answer."""
    completion: Completion | None
    figures: tuple[Figure, ...]
    reply: str
    """The last prose."""
    steps: int
    usage: UsageTotal
    # Built as `Any`, which spares each run a second schema of all events.
    unrecorded: Annotated[tuple[Event | FromChild, ...], GetPydanticSchema(lambda _, build: build(Any))] = ()
    """What happened and could not be written to the ledger, as on a full disk."""


class Options(TypedDict, total=False):
    model: str | None
    """PROVIDER:NAME or a profile's name; by default the one chosen in the panel."""
    base_url: str | None
    approve: str | None
    resume: bool
    """Go on in the notebook's latest chat."""
    max_steps: int | None
    context_window: int | None
    tools: bool | None
    vision: bool | None
    kernel: str | None
    isolate: bool | None
    """Kernels see only the workspace, granted folders and their software. It needs bubblewrap."""
    on_event: Callable[[Event | Live], None] | None
    on_question: Callable[[Question], Answer | Awaitable[Answer]] | None
    """With it a person counts as present, so a reply without an action ends the turn."""


class Agent(Watcher):
    """A chat on a notebook file, with a kernel of its own that lasts until the agent is closed."""

    starts_kernel_early = False
    """Where cells run unasked, while the model is thinking. Otherwise it starts for the first cell."""

    def __init__(self, notebook: str | os.PathLike[str], **options: Unpack[Options]) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            raise UserError(
                f"There is no option {min(unknown)!r}. The options are {', '.join(Options.__annotations__)}."
            )
        self._path = Path(notebook).expanduser().absolute()
        self._options = options
        self._exits = AsyncExitStack()
        self._bench: Workbench | None = None
        self._heard: list[Event] = []
        self._answering: set[asyncio.Task[None]] = set()
        self._failure: BaseException | None = None
        self._unsaved: UserError | None = None
        """Why the latest turn is not all in the ledger and the notebook."""
        self._has_told = False

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as exits:
            self._bench = await self._open(exits)
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._bench = None
        # Closing tries once more to save, and its failure must not take the place of a result that told of it.
        with suppress(UserError) if self._has_told else nullcontext():
            await self._exits.aclose()

    async def _open(self, exits: AsyncExitStack) -> Workbench:
        options, path = self._options, self._path
        services = Services(load_settings())
        exits.push_async_callback(services.close)
        posture = services.check_posture(options.get("approve") or services.default_posture)
        if posture == "ask" and not options.get("on_question"):
            raise UserError(
                "The posture ask needs someone to answer, and nobody is here. Choose read-only, auto or all."
            )
        self._max_steps = services.check_steps(options.get("max_steps"))
        self._profile = services.check_model(
            options.get("model"),
            base_url=options.get("base_url"),
            window=options.get("context_window"),
            tools=options.get("tools"),
            vision=options.get("vision"),
        )
        if path.suffix != ".ipynb":
            raise UserError(f"{path.name} is not a notebook: its name must end in .ipynb.")
        if not path.parent.is_dir():
            raise NotFoundError(f"There is no folder {path.parent}.")
        notebook = read_notebook(path) if path.exists() else nbformat.v4.new_notebook()
        name = options.get("kernel") or notebook.metadata.get("kernelspec", {}).get("name")
        held = (*filter(None, [services.profiles.key(self._profile)]), *services.profiles.secrets().values())
        terms = Terms(path.parent, services.grants, lambda: held, services.check_isolate(options.get("isolate")))
        try:
            kernel = OwnKernel(name, path.parent, terms)
        except NotFoundError as error:
            raise NotFoundError(f"{error} Name it with --kernel, or kernel= in Python.") from None
        stuck = False
        exits.push_async_callback(lambda: kernel.close(now=stuck))
        await kernel.check()
        if self.starts_kernel_early and posture in ("auto", "all"):
            await kernel.warm_up()
        if not path.exists():
            spec = kernel.spec
            notebook.metadata.kernelspec = {
                "name": kernel.name,
                "display_name": spec.display_name,
                "language": spec.language,
            }
            write_notebook(path, notebook)
        elif posture != "read-only" and not os.access(path, os.W_OK):
            raise UserError(f"{path} is read-only. Work on a copy.")
        journal = await Journal.open(path, marks_of(notebook), services.redactor)
        exits.push_async_callback(journal.close)
        document = FileDocument(journal)
        exits.push_async_callback(document.close)
        bench = Workbench(services, journal, document, kernel, self)

        async def close_bench() -> None:
            nonlocal stuck
            stuck = bool(bench.link.kernel and bench.link.kernel.stuck)
            await bench.close()

        exits.push_async_callback(close_bench)
        await bench.refresh()
        chats = await journal.chats() if options.get("resume") else []
        self._chat = await bench.chat(chats[0].id if chats else None)
        self._chat.set_posture(posture, remember=False)
        journal.listeners.append(self._hear)
        return bench

    async def run(self, prompt: str, *, mode: str | None = None) -> TurnResult:
        if self._bench is None:
            raise UserError("Open the agent first: async with Agent(…) as agent.")
        if self._bench.busy:
            raise UserError("This agent is in a turn already.")
        order = Order(
            id=secrets.token_hex(6),
            text=prompt,
            user=local_user(),
            profile=lambda: self._profile,
            max_steps=self._max_steps,
            attended=self._options.get("on_question") is not None,
            mode=parse_mode(mode) if mode else detect_mode(prompt),
            mode_is_chosen=bool(mode),
        )
        self._heard, self._failure, self._unsaved = [], None, None
        work = await self._bench.submit(self._chat, order)
        assert work
        try:
            ending = await asyncio.shield(work)
        except asyncio.CancelledError:
            self.stop()
            await asyncio.wait((work,))
            raise
        finally:
            for task in self._answering:
                task.cancel()
        if self._failure and self._failure is not self._unsaved:
            raise self._failure
        self._has_told = self._unsaved is not None
        if self._unsaved:
            ending = ending.model_copy(update={"stop_reason": "interrupted", "message": str(self._unsaved)})
        return self._result(ending)

    def _result(self, ending: TurnEnded) -> TurnResult:
        heard = [*self._heard, *(event for frame, event in self._unwritten() if _is_counted(frame, event))]
        replies = [event for event in heard if isinstance(event, Replied)]
        return TurnResult(
            chat=self._chat.id,
            **{name: getattr(ending, name) for name in type(ending).model_fields if name != "type"},
            reply=next((reply.prose for reply in reversed(replies) if reply.prose), ""),
            steps=sum(not reply.cut_short for reply in replies),
            usage=total(event for event in heard if isinstance(event, Metered)),
            unrecorded=self.unrecorded,
        )

    @property
    def unrecorded(self) -> tuple[Event | FromChild, ...]:
        """What has happened and is not in the ledger, as on a full disk. Closing drops it."""
        return tuple(starmap(_as_told, self._unwritten()))

    def _unwritten(self) -> list[tuple[str, Event]]:
        return self._chat.frame.journal.unwritten(self._chat.id)

    def stop(self) -> None:
        """End the running turn, as the panel's Stop does."""
        if self._bench:
            self._bench.stop(self._chat)

    def live(self, chat: str, event: Live) -> None:
        self._tell(event)

    def failed(self, error: UserError) -> None:
        self._unsaved = self._unsaved or error
        self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        self._failure = self._failure or error
        self.stop()

    def _tell(self, event: Event | Live) -> None:
        try:
            if on_event := self._options.get("on_event"):
                on_event(event)
        except Exception as error:  # noqa: BLE001 - the caller's own error, which `run` raises
            self._give_up(error)

    def _hear(self, records: Sequence[Record]) -> None:
        for frame, event in ((record.frame, record.event) for record in records if record.chat == self._chat.id):
            self._tell(_as_told(frame, event))
            if _is_counted(frame, event):
                self._heard.append(event)
            elif isinstance(event, QuestionWithdrawn):
                for task in self._answering:
                    task.cancel()
            elif isinstance(event, Asked):
                task = asyncio.create_task(self._answer(event.question))
                self._answering.add(task)
                task.add_done_callback(self._answering.discard)

    async def _answer(self, question: Question) -> None:
        on_question = self._options.get("on_question")
        assert on_question
        try:
            answer = on_question(question)
            answer = await answer if inspect.isawaitable(answer) else answer
            if self._chat.is_asking(question.id):
                self._chat.answer(answer)
        except Exception as error:  # noqa: BLE001 - the caller's own error, which `run` raises
            self._give_up(error)


def _as_told(frame: str, event: Event) -> Event | FromChild:
    return event if frame == ROOT_FRAME else FromChild(frame=frame, event=event)


def _is_counted(frame: str, event: Event) -> bool:
    return isinstance(event, Metered) or (isinstance(event, Replied) and frame == ROOT_FRAME)


def run_task(
    notebook: str | os.PathLike[str], prompt: str, *, mode: str | None = None, **options: Unpack[Options]
) -> TurnResult:
    """One turn, from start to end. It also works inside a running event loop, such as a notebook's."""

    async def run() -> TurnResult:
        async with Agent(notebook, **options) as agent:
            return await agent.run(prompt, mode=mode)

    return to_end(run())


def to_end(work: Coroutine[None, None, T]) -> T:
    """In a thread and a loop of its own."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(loop.run_until_complete, task).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise
        finally:
            thread.submit(loop.run_until_complete, loop.shutdown_asyncgens())
            thread.submit(loop.close)
