"""The Python API: `WorkflowRun` to drive one run, `run_workflow` to take it to its first halt."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import IO, Unpack

from ..agent.api import Agent, Options, to_end
from ..agent.services import Services, local_user
from ..agent.settings import load_settings
from ..agent.workbench import Workbench
from ..engine.errors import UserError
from ..engine.events import Record
from ..engine.runs import RunTerms
from ..ledger.redaction import Redactor
from ..tools.rules import Grants
from .book import POLL_SECONDS, Book
from .git.pushing import Push, token_in
from .git.worktree import Worktree
from .publishing import open_published
from .runner import Caller, Launch, Runner, budget_of
from .state import RunState, RunView

Place = str | os.PathLike[str]


def locate(path: Place) -> Path:
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100 - a link keeps its name


def terms_of(services: Services, options: Options) -> RunTerms:
    chosen = services.profiles.resolve(options.get("model"), base_url=options.get("base_url"))
    return RunTerms(
        model=chosen.name,
        base_url=options.get("base_url"),
        context_window=options.get("context_window"),
        tools=options.get("tools"),
        vision=options.get("vision"),
        max_steps=services.check_steps(options.get("max_steps")),
        kernel=options.get("kernel"),
    )


class WorkflowRun(Agent):
    """One run on a notebook file: a new one, the one with that id, or with `resume=True` the latest.

    Opening a run starts no work. It goes on with the model and posture that it had, unless the options name others.
    """

    def __init__(self, notebook: Place, run: str | None = None, **options: Unpack[Options]) -> None:
        super().__init__(notebook, **options)
        self._id = run
        self._runner: Runner | None = None

    async def _open(self, exits: AsyncExitStack) -> Workbench:
        if self._options.pop("resume", False) or self._id:
            async with Book.of(self._path, Redactor()) as book:
                self._recall(book.run(self._id))
        bench = await super()._open(exits)
        self._runner = Runner(bench, isolated=bench.services.check_isolate(self._options.get("isolate")))
        exits.push_async_callback(self._runner.close)
        await self._runner.book.refresh()
        posture = self._chat.posture
        if self._id:
            self._chat = await bench.chat(self._id)
            self._chat.set_posture(posture, remember=False)
        return bench

    def _recall(self, run: RunState) -> None:
        self._id, given = run.id, {name: value for name, value in self._options.items() if value is not None}
        kept = run.terms.model_dump(exclude_defaults=True) if run.trusted else {}
        if "model" in given:
            kept = {name: kept[name] for name in kept.keys() - {"base_url", "context_window", "tools", "vision"}}
        kept["approve"] = Grants().postures(self._path.parent).get(run.id)
        if run.is_over and "on_question" not in given and (kept["approve"] or load_settings().approve) == "ask":
            # Nobody is needed to read it, write it back or push it.
            kept["approve"] = "read-only"
        self._options = Options(**kept | given)  # type: ignore[typeddict-item]

    @property
    def view(self) -> RunView:
        """Where the run stands now."""
        return self._state.view()

    async def start(
        self,
        file: Place,
        requirement: str,
        *,
        inputs: Sequence[Place] = (),
        bindings: Sequence[str] = (),
        use_defaults: bool = False,
        max_turns: int | None = None,
        max_tokens: int | None = None,
        idle_seconds: float | None = None,
    ) -> None:
        """Return once it is under way. Each binding is AGENT.KEY=VALUE."""
        names = [os.fspath(each) for each in inputs]
        budget = budget_of(max_turns, max_tokens, idle_seconds)
        launch = Launch(locate(file), requirement, locate, names, bindings, use_defaults, budget)
        self._id = (await self._ready.start(self._chat, launch, self._terms(), self._caller())).id
        self._keep_posture()

    async def resume(self, *, max_turns: int | None = None, max_tokens: int | None = None) -> None:
        """The budget of turns and tokens counts from now."""
        self._keep_posture()
        await self._ready.resume(self._state, self._caller(), terms=self._terms(), turns=max_turns, tokens=max_tokens)

    async def respond(self, text: str, *, interrupt: bool = False) -> None:
        """Write to Main. A run at rest goes on."""
        self._keep_posture()
        await self._ready.respond(self._state, text, self._caller(), interrupt=interrupt, terms=self._terms())

    async def pause(self) -> None:
        """The run rests once the turn that it is in has ended."""
        await self._ready.book.signal(self._state, "pause")

    async def cancel(self) -> None:
        await self._ready.cancel(self._state)

    def events(self, after: int = 0) -> AsyncIterator[Record]:
        """All records after that `seq`, then each new one until the run rests."""
        return self._ready.book.follow(self._state, after)

    async def wait(self) -> RunView:
        """Until the run rests, in whichever process it runs."""
        await self._ready.wait()
        while self._state.in_leg and not self._failure:
            await asyncio.sleep(POLL_SECONDS)
            await self._ready.book.refresh()
        failure, unsaved, view = self._failure, self._unsaved, self.view
        self._failure, self._unsaved, self._has_told = None, None, unsaved is not None
        if failure and failure is not unsaved:
            raise failure
        # The ledger could not take the run's end, so it still has the run as running.
        status = "interrupted" if view.status == "running" else view.status
        return view.model_copy(update={"status": status, "message": str(unsaved)}) if unsaved else view

    async def deliver(self, *, keep_both: bool = False) -> RunView:
        """Write the worktree back. With `keep_both`, the run's version of each conflict goes to a folder of its own."""
        await self._ready.book.refresh()
        await self._worktree.deliver(keep_both=keep_both)
        return self.view

    async def push(
        self,
        remote: str,
        *,
        branch: str | None = None,
        username: str | None = None,
        token_env: str | None = None,
        token: Callable[[], str] | None = None,
    ) -> RunView:
        """Send the run's commits there. `token` is called in a thread; without it or `token_env`, Git finds a way."""
        await self._ready.book.refresh()
        await self._worktree.push(Push(remote, branch, username, token or token_in(token_env)))
        return self.view

    async def open_artifact(self, path: str) -> IO[bytes]:
        """A published file, unless it has changed since."""
        return await asyncio.to_thread(open_published, self._state, self._path.parent, path)

    @property
    def _ready(self) -> Runner:
        if self._runner is None or self._bench is None:
            raise UserError("Open the run first: async with WorkflowRun(…) as run.")
        return self._runner

    @property
    def _state(self) -> RunState:
        book = self._ready.book
        if self._id is None:
            raise UserError("The run has not been started.")
        return book.run(self._id)

    @property
    def _worktree(self) -> Worktree:
        return Worktree(self._state, self._ready.book.journal, self._chat.frame.services)

    def _terms(self) -> RunTerms:
        return terms_of(self._chat.frame.services, self._options)

    def _caller(self) -> Caller:
        return Caller(local_user(), attended=self._options.get("on_question") is not None)

    def _keep_posture(self) -> None:
        """With the user, for whichever host resumes the run."""
        if self._state.status != "running" or self._chat.stop:
            self._chat.frame.services.grants.set_posture(self._path.parent, self._chat.id, self._chat.posture)


def run_workflow(
    notebook: Place,
    file: Place,
    requirement: str,
    *,
    inputs: Sequence[Place] = (),
    bindings: Sequence[str] = (),
    use_defaults: bool = False,
    max_turns: int | None = None,
    max_tokens: int | None = None,
    **options: Unpack[Options],
) -> RunView:
    """It also works inside a running event loop, such as a notebook's."""

    async def work() -> RunView:
        async with WorkflowRun(notebook, **options) as run:
            await run.start(
                file,
                requirement,
                inputs=inputs,
                bindings=bindings,
                use_defaults=use_defaults,
                max_turns=max_turns,
                max_tokens=max_tokens,
            )
            return await run.wait()

    return to_end(work())
