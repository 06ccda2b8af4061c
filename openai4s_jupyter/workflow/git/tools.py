"""Main's tools for the run's history."""

import asyncio
from typing import Annotated, Any

from pydantic import Field

from ...context.excerpt import clip
from ...engine.errors import UserError
from ...engine.values import Described, Value
from ...tools.tool import Done, Need, Plan, Scene, Tool, ToolError
from ..state import RunState
from .files import Places
from .repository import Repository

Number = Annotated[int, Field(ge=1, description="Of a commit, as git_log gives it.")]


class _AboutHistory:
    def __init__(self, run: RunState, places: Places) -> None:
        self._run = run
        self._repository = Repository(places)

    @property
    def _commits(self) -> list[str]:
        assert self._run.git
        return [each.commit for each in self._run.git.commits]

    def _span(self, number: int, *, and_later: bool) -> tuple[str, str | None]:
        if number >= len(commits := self._commits):
            raise ToolError(f"There is no commit {number}. The latest is {len(commits) - 1}.")
        return commits[number - 1], None if and_later else commits[number]


class GitLog(_AboutHistory, Tool["GitLog.Arguments"]):
    name = "git_log"
    description = "List the run's commits, latest first, with the files that each changed."
    reads_only = True

    class Arguments(Value):
        before: Number | None = None
        count: Annotated[int, Field(ge=1, le=50)] = 10

    arguments = Arguments

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        assert self._run.git
        listed = list(enumerate(self._run.git.commits))[1 : arguments.before][::-1][: arguments.count]

        def read() -> Done:
            told = (
                f"Commit {number}. {each.subject}\n"
                + clip(self._repository.diff(*self._span(number, and_later=False), stat=True), 1500)
                for number, each in listed
            )
            return Done(clip("\n".join(told), scene.cap) or "There is only the snapshot.")

        return Plan("Read the run's history", lambda _: asyncio.to_thread(read))


class GitDiff(_AboutHistory, Tool["GitDiff.Arguments"]):
    name = "git_diff"
    description = "Show what one commit changed or, without one, all that the run has changed."
    reads_only = True

    class Arguments(Value):
        commit: Number | None = None
        path: Annotated[str, Field(pattern=r"^[^\x00]*$")] = ""

    arguments = Arguments

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        span = self._span(arguments.commit, and_later=False) if arguments.commit else (self._commits[0], None)

        def read() -> Done:
            changes = scene.redactor.text(self._repository.diff(*span, arguments.path))
            return Done(clip(changes, scene.cap) or "Nothing changed.")

        title = f"Read commit {arguments.commit}" if arguments.commit else "Read the run's changes"
        return Plan(title, lambda _: asyncio.to_thread(read))


class GitRevert(_AboutHistory, Tool["GitRevert.Arguments"]):
    name = "git_revert"
    description = (
        "Take one commit's changes out of the files again; with and_later, all changes from that commit on. "
        "Ignored and large files, and the kernels' variables, stay as they are."
    )

    class Arguments(Described):
        commit: Number
        and_later: bool = False

    arguments = Arguments

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        span = self._span(arguments.commit, and_later=arguments.and_later)
        files = await asyncio.to_thread(self._repository.diff, *span, stat=True)
        if not files:
            raise ToolError("There is no change to revert.")

        def revert() -> Done:
            try:
                self._repository.undo(*span)
            except UserError as error:
                raise ToolError(f"Nothing was reverted, since later changes are in the way. {error}") from None
            return Done(clip(f"Reverted:\n{files}", scene.cap))

        title = f"Revert commit {arguments.commit}" + " and all later changes" * arguments.and_later
        return Plan(title, lambda _: asyncio.to_thread(revert), Need(f"{title}?", source=files))


def history_tools(run: RunState, places: Places, *, may_change: bool) -> list[Tool[Any]]:
    return [GitLog(run, places), GitDiff(run, places), *([GitRevert(run, places)] if may_change else [])]
