"""Ties a run to its worktree: where its agents work, and what the ledger keeps of commits, write-back and pushes."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from ...agent.frame import Frame
from ...agent.link import KernelLink
from ...agent.services import Services
from ...agent.slots import ChildLink, KernelSlots
from ...artifacts.places import WORKTREE
from ...artifacts.recorder import Recorder
from ...context.excerpt import clip, one_line
from ...engine.errors import ConflictError, UserError, explain
from ...engine.events import Briefed, Event, Noted
from ...engine.live import Waiting
from ...engine.runs import GitCommitted, GitDelivered
from ...engine.stop import Stop
from ...jobs.store import JobStore
from ...ledger.journal import Journal
from ..format import MAIN
from ..messages import texts
from ..state import RunState
from .delivery import Change, changes_in, write_back
from .files import Places, take_snapshot
from .pushing import Push, push
from .repository import Repository
from .state import GitView

T = TypeVar("T")

_MOST_NAMED = 30
_FIRST_SUBJECT = "The folder as the run found it"


def places_of(run: RunState, journal: Journal) -> Places:
    return Places(journal.blobs.workspace.resolve(), run.id, journal.path.name)


def link_for_main(root: Frame, run: RunState) -> KernelLink:
    """The notebook's own kernel is the user's, and stays in the user's folder."""
    link = ChildLink(root, root.id, None, KernelSlots(1, 1), 1, root.live, "", None, WORKTREE + run.id)
    link.emit = root.emit
    return link


@dataclass(frozen=True)
class Worktree:
    run: RunState
    journal: Journal
    services: Services

    @asynccontextmanager
    async def entered(self, root: Frame, link: KernelLink, stop: Stop) -> AsyncIterator[None]:
        """Meanwhile the root works through that link, and so every frame that starts from it is in the worktree."""
        if self._state.commits:
            await self._work(self._places.results)
        else:
            await self._create(root, stop)
        own, root.link = root.link, link
        try:
            yield
        finally:
            root.link = own

    async def commit(self, agent: str, report: str, *, ended: bool) -> None:
        """What a failed commit would have held goes into the next."""
        report = self.services.redactor.text(report)
        subject = f"Turn {len(self.run.hops) + 1}, {agent}" + (f": {one_line(report, 60)}" if ended else ", stopped")
        parent, message = self._state.commits[-1].commit, f"{subject}\n\n{clip(report, 4000)}".strip()
        try:
            commit, files = await self._work(lambda: Repository(self._places).commit(parent, agent, message))
        except UserError as error:
            self._record(Noted(text=f"This turn was not committed. {error}"))
        else:
            self._record(GitCommitted(commit=commit, subject=subject, files=files))

    async def finish(self, root: Frame) -> None:
        """The run is over, and its kernels have ended."""
        root.emit(Briefed(text=texts()["notes"]["left_worktree"]))
        if self.run.status == "completed":
            root.live(Waiting(text="Writing the run's files back."))
            try:
                await self._deliver(keep_both=False)
            except UserError as error:
                root.emit(GitDelivered(done=False, message=str(error)))
            root.live(Waiting(text=""))

    async def deliver(self, *, keep_both: bool) -> None:
        """At the user's request."""
        self._check()
        if not self.run.is_over or self.run.in_leg:
            raise ConflictError("The run has not ended. Let it complete, or cancel it, before you write it back.")
        await self._deliver(keep_both=keep_both)

    async def push(self, asked: Push) -> None:
        self._check()
        commit, redactor = self._state.commits[-1].commit, self.services.redactor
        repository, keys = Repository(self._places), self.services.profiles.secrets().values()
        try:
            self._record(await self._work(lambda: push(repository, commit, asked, redactor.secrets, keys)))
        except UserError as error:
            raise UserError(redactor.text(str(error))) from None
        await self.journal.commit()

    @property
    def _state(self) -> GitView:
        assert self.run.git
        return self.run.git

    @property
    def _places(self) -> Places:
        return places_of(self.run, self.journal)

    def _check(self) -> None:
        if not self.run.trusted:
            raise ConflictError("This run was recorded by another installation, so its worktree is not trusted.")
        if not self.run.git or not self.run.git.commits:
            raise ConflictError("This run has no worktree. A run gets one if its workflow has git.enabled.")

    def _record(self, event: Event) -> None:
        self.journal.append(event, self.run.id, self.run.turn)

    async def _work(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.to_thread(work)
        except OSError as error:
            raise UserError(explain(error)) from None

    async def _create(self, root: Frame, stop: Stop) -> None:
        if root.link.source.on_gateway:
            raise UserError("Kernels on a gateway cannot reach a worktree here. Start a run with git.enabled off.")
        places = self._places
        forbidden = self.services.grants.forbidden(places.workspace) or (lambda _: False)

        def fill() -> tuple[list[str], str, int]:
            try:
                live = take_snapshot(places, forbidden, lambda: stop.requested)
                (repository := Repository(places)).create()
                return live, *repository.commit(None, MAIN, _FIRST_SUBJECT)
            except BaseException:
                # Half a copy is of no use, and may be what has filled the disk.
                for folder in (places.worktree, places.repository):
                    shutil.rmtree(folder, ignore_errors=True)
                raise

        root.live(Waiting(text="Copying the folder into the run's worktree."))
        try:
            live, commit, files = await self._work(fill)
        finally:
            root.live(Waiting(text=""))
        self._record(GitCommitted(commit=commit, subject=_FIRST_SUBJECT, files=files, linked=tuple(live[:_MOST_NAMED])))
        await self.journal.commit()
        if not files and len(await self._work(places.results)) > 0:
            root.emit(Noted(text="Every file here is ignored by Git or too large, so the snapshot's commit is empty."))
        if live:
            named = ", ".join(live[:_MOST_NAMED]) + " and more" * (len(live) > _MOST_NAMED)
            root.emit(Noted(text=f"Linked and not copied, so a cell that writes there changes the original: {named}."))

    async def _deliver(self, *, keep_both: bool) -> None:
        places = self._places
        lock = FileLock(places.own(places.repository / "delivery.lock"), thread_local=False)
        try:
            await self._work(lambda: _acquire(lock))
            await self.journal.catch_up()
            if self._state.is_delivered:
                return
            jobs = await asyncio.to_thread(JobStore(places.workspace, self.services.redactor).all, self.run.id)
            if any(job.is_active for job in jobs):
                raise ConflictError("A job still works in the worktree. Write it back once the job has ended.")
            try:
                delivery = await self._write_back(await self._work(lambda: changes_in(places)), keep_both=keep_both)
            except UserError as error:
                delivery = GitDelivered(done=False, message=str(error))
            self._record(delivery)
            await self.journal.commit()
            if delivery.done:
                await asyncio.to_thread(shutil.rmtree, places.worktree, ignore_errors=True)
        finally:
            lock.release()

    async def _write_back(self, changes: Sequence[Change], *, keep_both: bool) -> GitDelivered:
        """Its files become artifacts of the run's last turn in the chat, so that undoing that takes them back."""
        places, delivery = self._places, GitDelivered(done=True)
        rules = [rule for rule in self.services.grants.rules(places.workspace) if rule.effect == "deny" and rule.path]

        def write() -> None:
            nonlocal delivery
            delivery = write_back(places, changes, is_denied, keep_both=keep_both)

        def is_denied(path: Path) -> bool:
            return any(rule.covers((rule.tool,), path) for rule in rules)

        names = [change.name for change in changes]
        names += [f"{places.aside}/{name}" for name in names] * keep_both
        if not names:
            return delivery
        first, *rest = (places.workspace / name for name in names)
        with closing(Recorder(self.journal, self.services.redactor)) as files:
            touched = await files.change(self.run.id, first, write, *rest)
        ours = set(names)
        if touched and (writes := tuple(each for each in touched.writes if each.path in ours)):
            last = (await self.journal.records(chat=self.run.id, types=("git_committed",)))[-1]
            self.journal.append(touched.model_copy(update={"reads": (), "writes": writes}), self.run.id, last.turn)
        return delivery


def _acquire(lock: FileLock) -> None:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise ConflictError("The run is being written back already.") from None
