"""Judges a replay against the original, cell by cell."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..engine.cells import Cell, Output, ResultOutput, StreamOutput
from ..engine.source import title
from ..ledger.blobs import STATE_FOLDER
from ..tools.screen import INSTALLS, NETWORK
from .chance import doubts, likely_cause
from .code import Code
from .likeness import IDENTICAL, Likeness, compare_contents, worst
from .outputs import Noise, compare_outputs, shows_something
from .plans import Plan, has_run, named
from .reach import Reach
from .replay import CellRun, Replay
from .stand_ins import RECORDINGS
from .timings import timing_patterns
from .values import MATCHING, CellReport, CellVerdict

_WHOLE_OUTPUT = re.compile(rf"\[… output left out; all of it is in ({re.escape(STATE_FOLDER)}/blobs/[0-9a-f]{{64}})")
# The ledger's receipt for a file is no result of the notebook.
_SHOWS_A_VERSION = re.compile(r"^(?:openai4s_)?host\.save_artifact\([^\n;]*\)\s*\Z", re.MULTILINE)
_MOVE_IT = "which a stranger does not have. Put it beside the notebook and use a relative path."
_STALE = "The cell or its data may have changed since it ran, or it used something that no cell sets."


@dataclass(frozen=True)
class Verdict:
    cells: tuple[CellReport, ...]
    problems: tuple[str, ...]
    """What stands against it even if every cell matches."""
    unseen: bool
    """Some output or file had no original, so it takes a second replay to judge it."""

    @property
    def matches(self) -> bool:
        return bool(self.cells) and all(cell.status in MATCHING for cell in self.cells)


class Judge:
    def __init__(
        self, plan: Plan, modules: Mapping[str, Code], workspace: Path, replay: Replay, earlier: Replay | None
    ) -> None:
        """`earlier` stands in for the original wherever there is none."""
        self._plan, self._modules, self._workspace = plan, modules, workspace
        self._replay, self._earlier = replay, earlier
        runs = (replay.cells.get(cell.id) for cell in plan.code_cells)
        drew = next((place for place, run in enumerate(runs) if run and "chance" in run.heard), None)
        self._doubts = doubts(plan.code, list(modules.values()), drew)
        self._timings = timing_patterns([code.source for code in (*plan.code, *modules.values()) if not code.is_r])
        self._last_writer = {name: cell_id for cell_id, run in replay.cells.items() for name in run.wrote}
        self._unseen = False

    def verdict(self) -> Verdict:
        cells = tuple(self._report(place, cell) for place, cell in enumerate(self._plan.code_cells))
        return Verdict(cells, tuple(dict.fromkeys(self._problems())), self._unseen)

    def _report(self, place: int, cell: Cell) -> CellReport:
        run, reach = self._replay.cells.get(cell.id), self._plan.reaches[place]
        status: CellVerdict
        if run is None:
            status, diff, cause = "not_run", "", ""
        elif run.failure:
            status, diff, cause = "failed", run.failure[:1000], _cause_of_failure(run)
        else:
            files = (self._compare_file(name) for name in sorted(run.wrote) if self._last_writer[name] == cell.id)
            found = worst([self._compare_outputs(cell, run, reach), *files])
            replayed = any(Path(name).is_relative_to(RECORDINGS) for name in run.heard.get("read", ()))
            status = "replayed" if replayed and found.status != "different" else found.status
            diff, cause = found.diff, self._cause(place, found.diff) if status == "different" else ""
        return CellReport(id=cell.id, title=title(cell.source), status=status, diff=diff, cause=cause)

    def _compare_outputs(self, cell: Cell, run: CellRun, reach: Reach) -> Likeness:
        folders = [str(each.folder) for each in (self._replay, self._earlier) if each]
        noise = Noise([*folders, str(self._workspace)], self._timings, INSTALLS in reach.services)
        if has_run(cell):
            outputs = self._whole(cell.outputs)
            if _SHOWS_A_VERSION.search(cell.source):
                outputs = tuple(output for output in outputs if not isinstance(output, ResultOutput))
            return compare_outputs(outputs, run.outputs, noise)
        if self._earlier:
            return compare_outputs(self._earlier.cells[cell.id].outputs, run.outputs, noise)
        self._unseen |= shows_something(run.outputs, noise)
        return IDENTICAL

    def _whole(self, outputs: tuple[Output, ...]) -> tuple[Output, ...]:
        """Of a very long text, the agent leaves only the head and the tail in the notebook."""
        cut = _WHOLE_OUTPUT.search("".join(output.text for output in outputs if isinstance(output, StreamOutput)))
        if not cut or not (blob := self._workspace / cut[1]).is_file():
            return outputs
        others = (output for output in outputs if not isinstance(output, StreamOutput))
        return (StreamOutput(name="stdout", text=blob.read_bytes().decode(errors="replace")), *others)

    def _compare_file(self, name: str) -> Likeness:
        new, old = self._replay.folder / name, self._workspace / name
        if not new.is_file():
            return IDENTICAL
        if not old.is_file() and self._earlier:
            old = self._earlier.folder / name
        elif not old.is_file():
            self._unseen = True
            return IDENTICAL
        if not old.is_file():
            return Likeness("different", f"{name}: only one of two replays wrote it")
        found = compare_contents(old.read_bytes(), new.read_bytes())
        return Likeness(found.status, f"{name}:\n{found.diff}") if found.diff else found

    def _cause(self, place: int, diff: str) -> str:
        if doubt := self._doubts.get(place):
            return f"It {doubt}."
        if cause := likely_cause(self._plan.code[place]):
            return cause
        if any(NETWORK in reach.services for reach in self._plan.reaches[: place + 1]):
            return "What the network gives may have changed. Save it as a file, and read that."
        if upstream := [doubt for at, doubt in self._doubts.items() if not place < at < len(self._plan.code)]:
            return f"Code that runs before it {upstream[0]}."
        sides = (" ".join(line[1:] for line in diff.splitlines() if line.startswith(sign)) for sign in "-+")
        old, new = (sorted(re.findall(r"\w+", side)) for side in sides)
        return (
            "Only the order differs, as it does for a set or a folder's listing. Sort it."
            if old == new != []
            else _STALE
        )

    def _problems(self) -> Iterator[str]:
        names = [*map(named, self._plan.code_cells), *self._modules]
        yield from (f"{names[place]} {doubt}." for place, doubt in self._doubts.items())
        for cell, reach in zip(self._plan.code_cells, self._plan.reaches, strict=True):
            heard = run.heard if (run := self._replay.cells.get(cell.id)) else {}
            for path in reach.paths or sorted(heard.get("outside", ()))[:3]:
                yield f"{named(cell)} uses {path}, {_MOVE_IT}"
            for host in sorted(heard.get("private", ())):
                yield f"{named(cell)} connects to {host}, which Binder cannot reach. Save the data as a file instead."
            if heard.get("refused"):
                yield f"{named(cell)} tried to use the network, and runs only once you confirm that."


def _cause_of_failure(run: CellRun) -> str:
    causes = {
        "ModuleNotFoundError|ImportError|no package called": "A package or local module is missing from the bundle.",
        "No such file|FileNotFoundError|not found\\.|cannot open": "A file is missing from the bundle.",
        "NameError|object '.*' not found": "It uses a name that no earlier cell sets; that cell may have been deleted.",
        "PermissionError|Permission denied": "It reaches outside the bundle.",
        "StdinNotImplementedError": "It waits for typed input. Write the value in the cell.",
        "only when the agent runs": "A bundle has no agent. Do that in plain Python.",
        "No recording of": "The agent never made this call with these arguments. Ask it to run the cell.",
    }
    return next((cause for sign, cause in causes.items() if re.search(sign, run.failure)), "")
