"""One share from start to end. It blocks on the disk, so it needs an event loop of its own."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpec, KernelSpecManager, NoSuchKernel

from ..artifacts.store import digest
from ..engine.errors import NotFoundError, UserError
from ..kernel.sandbox import IsolationError
from ..notebook.format import read_notebook, to_cell
from .bundle import lay_out, notebook_bytes
from .configuration import version_notes
from .environment import building_place
from .folder import MANIFEST, Manifest, check_folder, install, keep_edits
from .history import History, read_history
from .inputs import Workspace
from .inside import confine
from .installed import survey_python, survey_r
from .plans import Plan, minimal, plans
from .prompts import without_prompts
from .readme import readme_of
from .report import report_of
from .search import Search, Trial
from .secrets import find_in_bundle
from .story import transcript_of
from .values import BundleFile, Content, OutsideCell, Progress, ShareOptions, ShareReport

_R_KERNEL = "ir"


@dataclass(frozen=True)
class Original:
    path: Path
    kernel: str
    history: History
    plans: Sequence[Plan]

    @classmethod
    async def read(cls, path: Path) -> "Original":
        notebook = read_notebook(path)
        spec = notebook.metadata.get("kernelspec", {})
        guessed = "r" if spec.get("name") == _R_KERNEL else notebook.metadata.get("language_info", {}).get("name")
        language = str(spec.get("language") or guessed or "python").lower()
        if language not in ("python", "r"):
            raise UserError(f"{path.name} is a {language} notebook. Only Python and R can be shared.")
        history = await read_history(path, notebook)
        cells = [to_cell(node, outputs=True) for node in notebook.cells]
        found = plans(list(without_prompts(cells, history.recordings)), language, history)
        if not found[0].code_cells:
            raise UserError(f"{path.name} has no code that ran without an error, so there is nothing to verify.")
        return cls(path, spec.get("name", ""), history, found)


@dataclass(frozen=True)
class Sharing:
    notebook: Path
    folder: Path
    options: ShareOptions
    secrets: Mapping[str, str]
    """Name to value."""
    specs: KernelSpecManager
    progress: Progress
    isolate: bool
    """Not even a confirmed cell may open files outside the bundle."""

    async def run(self) -> ShareReport:
        self.progress("Reading the notebook")
        original = await Original.read(self.notebook)
        check_folder(self.folder, self.notebook)
        if self.isolate and not confine.version():
            raise IsolationError("a replay is confined by Landlock, which needs Linux 5.19 or later.")
        notes: list[str] = []
        with tempfile.TemporaryDirectory(prefix="o4s-", ignore_cleanup_errors=True) as name:
            scratch = Path(name).resolve()
            with building_place(scratch) as place:
                search = await self._prepare(original, scratch, place, notes)
                first = search.draft(original.plans[0], search.guess(original.plans[0]))
                # What else goes out is known only after the replay.
                if found := find_in_bundle({self.notebook.name: first.files[self.notebook.name]}, self.secrets):
                    return ShareReport(verified=False, problems=tuple(found))
                trial, waiting = await self._best(original, search, first, notes)
                report = report_of(trial, search, waiting, notes)
                return self._finish(report, dict(_outgoing(trial, original.history)), original.history, scratch / "out")

    async def _prepare(self, original: Original, scratch: Path, place: Path, notes: list[str]) -> Search:
        is_r = original.plans[0].language == "r"
        spec = self._spec(original.kernel, _R_KERNEL if is_r else NATIVE_KERNEL_NAME, notes)
        self.progress("Asking the kernel's environment what it has installed")
        python = None if is_r else await survey_python(spec, scratch)
        notes += version_notes(python.minor) if python else ()
        uses_r = any(code.is_r for plan in original.plans for code in plan.code)
        r = await survey_r(spec if is_r else self._installed(_R_KERNEL), scratch) if uses_r else None
        history = original.history
        workspace = Workspace(self.notebook, history.files.first_read, scratch / "inputs")
        return Search(
            self.notebook.name, workspace, history, self.options, self.isolate, python, r, place, scratch, self.progress
        )

    def _spec(self, own: str, default: str, notes: list[str]) -> KernelSpec:
        if not self.options.kernel and own and own.lower() not in self.specs.find_kernel_specs():
            notes.append(f"The kernel {own} is not installed here, so the packages are those of {default}.")
            own = default
        return self._installed(self.options.kernel or own or default)

    def _installed(self, name: str) -> KernelSpec:
        try:
            spec: KernelSpec = self.specs.get_kernel_spec(name)
        except NoSuchKernel:
            known = ", ".join(sorted(self.specs.find_kernel_specs()))
            raise NotFoundError(f"There is no kernel named {name!r}. Installed: {known}.") from None
        return spec

    async def _best(
        self, original: Original, search: Search, draft: Trial, notes: list[str]
    ) -> tuple[Trial, list[OutsideCell]]:
        """The first plan that matches, or else the document's own order; and the cells that held a plan back."""
        fallback, waiting = None, list[OutsideCell]()
        # Another order is the likelier cure, and costs less than a replay with all the workspace.
        for explore, plan in product((False, True), original.plans):
            candidates = [plan]
            if self.options.minimal and (small := minimal(plan, original.history)).cells != plan.cells:
                candidates.insert(0, small)
            for candidate in candidates:
                if held := [cell for cell in candidate.outside if cell.digest not in self.options.confirmed]:
                    waiting += held
                    continue
                trial = await search.settle(candidate, explore=explore)
                if trial.matches:
                    if candidate is not candidates[0]:
                        notes.append("All cells are kept, since fewer did not give the same results.")
                    return trial, []
                if trial.replay is None:
                    return trial, []
                if candidate is plan and (fallback is None or fallback.plan is plan):
                    fallback = trial
        return fallback or draft, waiting

    def _finish(self, report: ShareReport, files: dict[str, Content], history: History, out: Path) -> ShareReport:
        self.progress("Looking for secrets")
        lay_out(files, out)
        listed = [_listed(out, name, content) for name, content in sorted(files.items())]
        transcript = transcript_of(history) if self.options.transcript else ""
        readme = readme_of(self.notebook.name, report.model_copy(update={"files": tuple(listed)}), transcript)
        name = "binder/README.md" if "README.md" in files else "README.md"
        files[name] = Content("report", readme.encode(errors="replace"))
        if found := find_in_bundle(files, self.secrets):
            return ShareReport(verified=False, problems=tuple(found), runs=report.runs)
        lay_out({name: files[name]}, out)
        listed.append(_listed(out, name, files[name]))
        manifest = Manifest(notebook=self.notebook.name, verified=report.verified, files=tuple(listed))
        lay_out({MANIFEST: (content := Content("configuration", manifest.model_dump_json(indent=1).encode()))}, out)
        self.progress("Writing the bundle")
        notes = (*report.notes, *check_folder(self.folder, self.notebook), *keep_edits(self.folder))
        install(out, self.folder)
        listed.append(_listed(out, MANIFEST, content))
        return report.model_copy(update={"files": tuple(sorted(listed, key=lambda file: file.path)), "notes": notes})


def _outgoing(trial: Trial, history: History) -> Iterator[tuple[str, Content]]:
    """A recording is found by its call's checksum alone, so those that were never opened cannot be missed."""
    read = trial.replay.read if trial.replay else ()
    # A match is kept as it ran, since a cell may only have looked whether a file is there.
    spare = set() if trial.matches else trial.unread
    for name, content in trial.files.items():
        if name in read if content.role == "recording" else name not in spare:
            yield name, content
    for name, notebook in history.frames.items():
        yield f"frames/{name}", Content("frame", notebook_bytes(notebook))


def _listed(folder: Path, name: str, content: Content) -> BundleFile:
    path = folder / name
    return BundleFile(path=name, role=content.role, size=path.stat().st_size, sha256=digest(path))
