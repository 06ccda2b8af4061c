"""Finds the files and packages with which a plan reproduces: guess from the code, replay, and correct the guess."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ..inkernel.protocol import is_recordable
from ..ledger.blobs import STATE_FOLDER
from ..tools.screen import INSTALLS
from .bundle import notebook_bytes, notebook_of
from .code import Code, cache_files
from .configuration import python_files, r_files
from .environment import Builder, current_environment
from .history import History
from .inputs import Workspace
from .installed import Python, R
from .orders import may_take_an_order
from .packages import Packages
from .plans import Plan, digest_of
from .programs import ProgramError
from .replay import Replay, Stage, replay
from .stand_ins import stand_in_files
from .story import ending_of, opening_of
from .values import MATCHING, Content, Progress, ShareOptions
from .verdict import Judge, Verdict

_MAKES_FOLDERS = re.compile(r"\b(?:mkdir|makedirs|dir\.create)\b")
_PICTURE = re.compile(r"""!\[[^\]]*\]\(([^)\s]+)|<img[^>]+src=["']([^"']+)""")
_STORE = re.compile(r"\.(?:db|sqlite3?|duckdb|h5|hdf5?)$")
_KEEPS_FOLDER = ".gitkeep"
_NO_FOLDERS = ("", ".", ".git", "binder", STATE_FOLDER)
_BY_LUCK = "depends on the order of a set or of a folder's listing, which will be another on Binder. Use sorted()."


@dataclass(frozen=True)
class Needs:
    files: frozenset[str]
    packages: frozenset[str]
    folders: frozenset[str]
    """Those that the cells write into and do not make."""
    as_first_read: bool = True


@dataclass(frozen=True)
class Trial:
    plan: Plan
    needs: Needs
    files: Mapping[str, Content]
    problems: tuple[str, ...]
    environment: str = ""
    replay: Replay | None = None
    verdict: Verdict | None = None

    @property
    def matches(self) -> bool:
        return self.verdict is not None and self.verdict.matches

    @property
    def unread(self) -> set[str]:
        """The inputs that every cell is known to have done without."""
        if self.replay is None or self.replay.failure or not self.replay.saw_every_read:
            return set()
        return (self.files.keys() & self.needs.files) - self.replay.read


@dataclass
class Search:
    notebook_name: str
    workspace: Workspace
    history: History
    options: ShareOptions
    isolate: bool
    python: Python | None
    r: R | None
    building_place: Path
    scratch: Path
    progress: Progress
    runs: int = 0

    def __post_init__(self) -> None:
        self._packages = self.python and Packages(self.python)
        self._builder = self.python and Builder(self.python, self.building_place, self.progress)
        self._trials: dict[tuple[tuple[str, ...], Needs], Trial] = {}
        self._made = set[str]()
        """Files that a replay wrote."""

    def guess(self, plan: Plan) -> Needs:
        workspace = self.workspace
        files = workspace.guess(plan.code)
        code = [*plan.code, *workspace.code_in(files).values()]
        targets = {text for each in code for text in each.targets} | cache_files(code)
        written = workspace.named_by({text for text in targets if PurePosixPath(text).suffix})
        files -= written | self.history.files.written | self._made
        source = "\n".join(each.source for each in code)
        folders = set() if _MAKES_FOLDERS.search(source) else self._folders(targets)
        packages = frozenset[str]()
        if self._packages:
            imports = {name for each in code for name in each.imports if not workspace.modules([name])}
            packages = self._packages.providing(imports) | self._packages.implied_by(source)
        return Needs(frozenset(files), packages, frozenset(folders))

    def draft(self, plan: Plan, needs: Needs, earlier: Replay | None = None) -> Trial:
        """The bundle, not yet run. `earlier` gives their outputs to the cells that have none."""
        workspace = self.workspace
        texts = (cell.source for cell in plan.cells if cell.cell_type == "markdown")
        links = ("".join(found) for text in texts for found in _PICTURE.findall(text))
        pictures = {unquote(link).removeprefix("./") for link in links} & workspace.sizes.keys()
        names = workspace.affordable(needs.files | (pictures - self._made))
        files = {name: Content("input", workspace.snapshot(name, as_first_read=needs.as_first_read)) for name in names}
        for folder in needs.folders - {str(parent) for name in names for parent in PurePosixPath(name).parents}:
            files[f"{folder}/{_KEEPS_FOLDER}"] = Content("configuration", b"")
        configuration, problems = self._configuration(plan, needs)
        files |= {name: Content("configuration", text.encode()) for name, text in configuration.items()}
        files |= dict(stand_in_files(plan, workspace.root, self.history.files.of_children))
        blank = (cell.id for cell in plan.code_cells if cell.execution_count is None and not cell.outputs)
        outputs = {cell_id: earlier.cells[cell_id].outputs for cell_id in blank} if earlier else {}
        notebook = notebook_of(plan, opening_of(self.history), ending_of(self.history), outputs)
        files[self.notebook_name] = Content("notebook", notebook_bytes(notebook))
        return Trial(plan, needs, files, problems)

    async def settle(self, plan: Plan, *, explore: bool) -> Trial:
        """The trial that matched with the fewest files, or else the last one."""
        needs = self.guess(plan)
        trial = await self._converge(plan, needs, explore)
        if trial.replay and not trial.matches and self.workspace.changed(trial.needs.files - self._made):
            later = await self._converge(plan, replace(trial.needs, as_first_read=False), explore)
            trial = later if later.matches else trial
        if trial.matches and trial.verdict and trial.verdict.unseen:
            self.progress("Running it again, since some results have no original to be compared with")
            trial = await self._try(plan, trial.needs, earlier=trial.replay)
        if trial.matches and may_take_an_order([*plan.code, *self.workspace.code_in(trial.needs.files).values()]):
            self.progress("Running it again, with sets and folders' listings in the opposite order")
            other = await self._try(plan, trial.needs, earlier=trial.replay, reverse=True)
            changed = [cell for cell in other.verdict.cells if cell.status not in MATCHING] if other.verdict else []
            found = [f"“{cell.title}” {_BY_LUCK}" for cell in changed[:1]]
            trial = replace(trial, problems=tuple(dict.fromkeys([*trial.problems, *other.problems, *found])))
        return trial

    async def _converge(self, plan: Plan, needs: Needs, explore: bool) -> Trial:
        tried, best = set[Needs](), None
        while True:
            tried.add(needs)
            key = (tuple(cell.id for cell in plan.code_cells), needs)
            trial = self._trials[key] = self._trials.get(key) or await self._try(plan, needs)
            if (run := trial.replay) is None:
                return trial
            inputs = needs.files - self.outputs(needs)
            if inputs != needs.files:
                needs = replace(needs, files=inputs)
                continue
            if trial.matches:
                best, needs = trial, replace(needs, files=inputs - trial.unread)
            elif best and best.needs.files.isdisjoint(self.outputs(best.needs)):
                return best
            else:
                best, needs = None, self._from_failure(plan, needs, run)
                if needs in tried and explore:
                    explore, needs = False, await self._explore(trial)
            if needs in tried:
                return trial

    def outputs(self, needs: Needs) -> set[str]:
        """What must never go out as an input. A file that a cell only may have made goes if a replay misses it."""
        known = self.history.files
        return (self._made | (known.written - known.inferred)) - (known.rewritten if needs.as_first_read else set())

    def _from_failure(self, plan: Plan, needs: Needs, run: Replay) -> Needs:
        failure = run.failure.replace(f"{run.folder}/", "")
        if re.search("already exists|FileExistsError", failure):
            # What the cell finds in its way is what it made when the author ran it.
            in_the_way = self.workspace.named_in(failure) or self.workspace.named_by(_stores(plan.code))
            return replace(needs, files=needs.files - in_the_way)
        files = self.workspace.named_in(failure) - self.outputs(needs)
        words = set(re.findall(r"[^\s'\"]+", failure))
        folders = (
            self._folders(words | {f"{word}/-" for word in words}) if re.search("[Dd]irectory", failure) else set()
        )
        packages = self._packages.named_in(failure) if self._packages and re.search("Import|Module", failure) else set()
        return Needs(needs.files | files, needs.packages | packages, needs.folders | folders, needs.as_first_read)

    def _folders(self, paths: set[str]) -> set[str]:
        parents = {str(PurePosixPath(path).parent) for path in paths if len(path) < 200 and is_recordable(path)}
        inside = (name for name in parents if name.partition("/")[0] not in _NO_FOLDERS)
        return {name for name in inside if ".." not in name and (self.workspace.root / name).is_dir()}

    async def _explore(self, trial: Trial) -> Needs:
        """Replays with a copy of the whole workspace and all the author's packages, to see what gets used."""
        plan, needs, verdict = trial.plan, trial.needs, trial.verdict
        assert trial.replay and verdict
        others = self.workspace.sizes.keys() - self.outputs(needs) - needs.files
        more_packages = self._packages is not None and self.options.environment == "new"
        if not (others or more_packages) or (verdict.problems and not trial.replay.failure):
            return needs
        self.progress("Looking for files and packages that the code does not name")
        wide = await self._try(plan, replace(needs, files=needs.files | others), exploring=True)
        assert wide.replay
        read = (others & wide.replay.read) - self.outputs(needs)
        loaded = self._packages.providing(wide.replay.heard("module")) if self._packages and wide.matches else set()
        return replace(needs, files=needs.files | read, packages=needs.packages | loaded)

    async def _try(
        self, plan: Plan, needs: Needs, *, earlier: Replay | None = None, exploring: bool = False, reverse: bool = False
    ) -> Trial:
        trial = self.draft(plan, needs, earlier)
        try:
            stage = await self._stage(plan, needs, new=self.options.environment == "new" and not exploring)
        except ProgramError as error:
            advice = "If this machine is offline, verify in the current environment instead."
            return replace(trial, problems=(*trial.problems, f"The environment could not be built: {error} {advice}"))
        if reverse and earlier:
            stage = replace(stage, hash_seed=earlier.hash_seed, reverse=True)
        again = f"Replay {self.runs}. " if self.runs > 1 else ""
        run = await replay(trial.files, self.notebook_name, stage, lambda text: self.progress(again + text))
        self._made |= run.wrote
        places = [stage.python.description] if stage.python else []
        if stage.r:
            places.append(f"the author's own R {stage.r.version}, so the R packages in binder/ were not installed anew")
        modules = self.workspace.code_in(run.read & needs.files)
        verdict = Judge(plan, modules, self.workspace.root, run, earlier).verdict()
        return replace(trial, environment=" and ".join(places), replay=run, verdict=verdict)

    async def _stage(self, plan: Plan, needs: Needs, *, new: bool) -> Stage:
        environment = current_environment(self.python) if self.python else None
        if new and self._builder:
            installs = any(INSTALLS in reach.services for reach in plan.reaches)
            environment = await self._builder.build(self._configuration(plan, needs)[0], needs_pip=installs)
        pairs = zip(plan.code_cells, plan.reaches, strict=True)
        confirmed = [reach for cell, reach in pairs if digest_of(cell) in self.options.confirmed]
        allowed = {"paths" for reach in confirmed if reach.paths and not self.isolate}
        allowed |= {"network" for reach in confirmed if reach.services or not reach.paths}
        self.runs += 1
        (place := self.scratch / str(self.runs)).mkdir()
        return Stage(place, self.workspace.root, environment, self._r_for(plan), allowed, self.runs, reverse=False)

    def _r_for(self, plan: Plan) -> R | None:
        return self.r if any(code.is_r for code in plan.code) else None

    def _configuration(self, plan: Plan, needs: Needs) -> tuple[dict[str, str], tuple[str, ...]]:
        files, problems, r = dict[str, str](), tuple[str, ...](), self._r_for(plan)
        if r:
            code = (*plan.code, *self.workspace.code_in(needs.files).values())
            files |= r_files(r, {name for each in code for name in each.r_packages})
        if self.python and self._packages:
            pins = self._packages.pins(needs.packages)
            files |= python_files(self.python, pins, beside_r=r is not None)
            problems = pins.problems
        return files, problems


def _stores(code: Iterable[Code]) -> set[str]:
    return {text for each in code for text in each.texts if _STORE.search(text)}
