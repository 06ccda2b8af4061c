"""Published files stay where they are, and are given out only while they are what was published."""

import asyncio
import hashlib
import mimetypes
import os
import tempfile
from pathlib import Path
from typing import IO

from ..engine.errors import ConflictError, NotFoundError
from ..engine.runs import Fingerprint, Published
from ..engine.values import Value
from ..ledger.blobs import STATE_FOLDER
from ..tools.files import locate
from ..tools.tool import Done, Need, Plan, Scene, Tool, ToolError
from .state import RunState

_PART = 1 << 20


def _fingerprint(path: Path, copy: IO[bytes] | None = None) -> Fingerprint:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while part := file.read(_PART):
            digest.update(part)
            if copy:
                copy.write(part)
        status = os.fstat(file.fileno())
    return Fingerprint(sha256=digest.hexdigest(), size=status.st_size, mtime=status.st_mtime)


def verify(run: RunState, workspace: Path, name: str, copy: IO[bytes] | None = None) -> Published:
    """It blocks on the disk."""
    if (published := run.published.get(name)) is None or not run.trusted:
        raise NotFoundError(f"This run has published no {name}.")
    path, delivery = workspace.resolve() / run.folder / name, run.git and run.git.delivery
    if delivery and delivery.aside and (aside := workspace.resolve() / delivery.aside / name).is_file():
        path = aside
    found = _fingerprint(path, copy) if path.resolve() == path and path.is_file() else None
    if found and run.git and run.git.is_delivered:
        # A file that the run made just as it was before is not written back.
        found = found.model_copy(update={"mtime": published.fingerprint.mtime})
    if found != published.fingerprint:
        raise ConflictError(f"{name} has changed or gone since {published.agent} published it. Have it published anew.")
    return published


def open_published(run: RunState, workspace: Path, name: str) -> IO[bytes]:
    """The very bytes that were compared, whatever happens to the file meanwhile. It blocks on the disk."""
    copy = tempfile.SpooledTemporaryFile(8 * _PART)  # noqa: SIM115 - the caller closes it
    try:
        verify(run, workspace, name, copy)
    except BaseException:
        copy.close()
        raise
    copy.seek(0)
    return copy


class PublishArtifact(Tool["PublishArtifact.Arguments"]):
    name = "publish_artifact"
    description = "Show the user a finished file as a result of the run. Publish it again if you change it."
    reads_only = True

    class Arguments(Value):
        path: str
        description: str = ""

    arguments = Arguments

    def __init__(self, agent: str, hop: int) -> None:
        self._agent = agent
        self._hop = hop

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        path, reasons = locate(scene, arguments.path)
        if reasons:
            raise ToolError(f"{arguments.path} {' and '.join(reasons)}, so it cannot be published.")
        if not path.is_relative_to(scene.workspace.resolve()):
            raise ToolError(f"{arguments.path} is not in the run's worktree, so it cannot be published.")
        name = path.relative_to(scene.workspace.resolve())
        if not path.is_file() or STATE_FOLDER in name.parts:
            raise ToolError(f"There is no file {arguments.path} to publish.")

        async def run(_: str) -> Done:
            published = Published(
                path=name.as_posix(),
                description=arguments.description[:2000],
                agent=self._agent,
                hop=self._hop,
                media_type=mimetypes.guess_type(path.name)[0] or "application/octet-stream",
                fingerprint=await asyncio.to_thread(_fingerprint, path),
            )
            scene.emit(published)
            return Done(f"Published {published.path}.")

        title = f"Publish {name.as_posix()}"
        return Plan(title, run, Need(title, changes=False, path=path))
