"""`host.save_artifact`, `host.artifacts` and `host.lineage`."""

from typing import Annotated, Any

from pydantic import Field, JsonValue

from ..artifacts.catalogue import Catalogue, Version
from ..engine.events import ArtifactSaved
from ..engine.values import Value
from ..ledger.blobs import blob_path
from ..tools.tool import Done, Plan, Scene, Tool, ToolError
from .frame import Frame


def plain(version: Version) -> JsonValue:
    content = version.content
    return {
        **version.model_dump(mode="json", include={"id", "path", "number", "time", "description", "scratch"}),
        "sha256": content.sha256 if content else None,
        "size": content.size if content else None,
        "copy": blob_path(content.sha256) if content and content.sha256 and content.kept == "copy" else None,
        "producer": version.producer.model_dump(mode="json") if version.producer else None,
    }


class _AboutArtifacts:
    reads_only = True
    native = False

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    async def _catalogue(self) -> Catalogue:
        return await Catalogue.of(self._frame.journal)


class SaveArtifact(_AboutArtifacts, Tool["SaveArtifact.Arguments"]):
    name = "save_artifact"
    description = "Keep a file that this chat wrote as it is now, without waiting for the cell to end."

    class Arguments(Value):
        path: str
        description: Annotated[str, Field(max_length=1000)] = ""

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        frame = self._frame
        path = frame.link.files.name(arguments.path)

        async def save(_: str) -> Done:
            if frame.watch and (touched := await frame.watch.so_far(path)):
                frame.emit(touched)
            version = (await self._catalogue()).last(path, frame.link.files.scratch)
            if not version or not frame.wrote(frame.workspace / path):
                raise ToolError(f"{path} is no file that this chat wrote in the workspace. Write it first.")
            frame.emit(ArtifactSaved(version=version.id, description=arguments.description))
            described = {"description": arguments.description or version.description}
            return Done(f"Version {version.number} of {path}.", value=plain(version.model_copy(update=described)))

        return Plan(f"Save {path}", save)


class ListArtifacts(_AboutArtifacts, Tool["ListArtifacts.Arguments"]):
    name = "artifacts"
    description = "The latest version of each artifact, or all the versions of one."

    class Arguments(Value):
        path: str | None = None

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        async def listing(_: str) -> Done:
            catalogue, path = await self._catalogue(), arguments.path
            versions = catalogue.latest() if path is None else catalogue.versions(self._frame.link.files.name(path))
            names = "\n".join(f"{version.path}, version {version.number}" for version in versions)
            return Done(names, value=[plain(version) for version in versions])

        return Plan("List the artifacts", listing)


class Lineage(_AboutArtifacts, Tool["Lineage.Arguments"]):
    name = "lineage"
    description = "The files that went into a version of an artifact, by default its latest."

    class Arguments(Value):
        path: str
        number: int | None = None

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        path = self._frame.link.files.name(arguments.path)

        async def trace(_: str) -> Done:
            catalogue = await self._catalogue()
            versions = catalogue.versions(path)
            number = len(versions) if arguments.number is None else arguments.number
            if not 1 <= number <= len(versions):
                raise ToolError(f"{path} has the versions 1 to {len(versions)}.")
            inputs = catalogue.lineage(versions[number - 1].id)
            return Done("\n".join(each.path for each in inputs), value=[each.model_dump() for each in inputs])

        return Plan(f"Trace {path}", trace)


def artifact_tools(frame: Frame) -> tuple[Tool[Any], ...]:
    return SaveArtifact(frame), ListArtifacts(frame), Lineage(frame)
