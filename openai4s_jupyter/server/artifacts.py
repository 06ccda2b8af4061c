"""The routes about a notebook's artifacts."""

import asyncio
from collections.abc import Sequence

from ..artifacts.catalogue import Catalogue, Version
from ..artifacts.prune import prune
from ..artifacts.recorder import Recorder
from ..artifacts.restore import restore
from .artifact_wire import ArtifactHistory, ArtifactList, Pruning
from .handler import Handler, route
from .room_handler import RoomHandler


class ListHandler(RoomHandler):
    @route
    async def get(self) -> None:
        async with self.room() as room:
            self.answer(ArtifactList(latest=tuple((await Catalogue.of(room.journal)).latest())))


class HistoryHandler(RoomHandler):
    @route
    async def get(self) -> None:
        async with self.room() as room:
            versions = (await Catalogue.of(room.journal)).versions(self.get_query_argument("file", strip=False))
            files = room.bench.link.files
            # Someone else's ledger does not get to choose which files are read.
            now = await files.digest(versions[-1].path) if versions[-1].trusted else None
            self.answer(await asyncio.to_thread(_history, files, tuple(versions), now))


def _history(files: Recorder, versions: Sequence[Version], now: str | None) -> ArtifactHistory:
    held = [version.id for version in versions if now and version.content and version.content.sha256 == now]
    return ArtifactHistory(
        versions=tuple(versions),
        available=tuple(version.id for version in versions if files.store.blob(version.content)),
        current=held[-1] if held else None,
    )


class LineageHandler(RoomHandler):
    @route
    async def get(self, version_id: str) -> None:
        async with self.room() as room:
            self.answer((await Catalogue.of(room.journal)).lineage(version_id))


class RestoreHandler(RoomHandler):
    @route
    async def post(self, version_id: str) -> None:
        async with self.room() as room:
            version = (await Catalogue.of(room.journal)).version(version_id)
            await room.bench.require_idle()
            if touched := await restore(room.bench.link.files, version):
                room.journal.append(touched)
                await room.journal.commit()
            self.answer()


class PruneHandler(RoomHandler):
    @route
    async def post(self) -> None:
        pruning = self.body(Pruning)
        async with self.room() as room:
            self.answer(await prune(room.journal.blobs.workspace, **pruning.model_dump()))


ROUTES: list[tuple[str, type[Handler]]] = [
    ("artifacts", ListHandler),
    ("artifacts/history", HistoryHandler),
    ("artifacts/prune", PruneHandler),
    (r"artifacts/([\w-]+)/lineage", LineageHandler),
    (r"artifacts/([\w-]+)/restore", RestoreHandler),
]
