"""Picks the cells that a notebook's results depend on. In doubt a cell stays; a replay has the last word."""

import builtins
from collections.abc import Collection, Sequence

from ..engine.cells import Cell
from ..notebook.dataflow import Flow, flow
from .code import Code

_BUILT_IN = frozenset(dir(builtins)) | {"display"}


def needed_cells(cells: Sequence[Cell], code: Sequence[Code], cited: Collection[str]) -> set[str]:
    """The results are the last output, pictures, written files, and the numbers that an answer cites."""
    flows = [None if each.is_r else flow(each.source) for each in code]
    modules = {name for found in flows if found for name in found.imports}
    last = next((cell for cell in reversed(cells) if cell.outputs), None)
    needed, names = set(), set[str]()
    for place in reversed(range(len(cells))):
        cell, found = cells[place], flows[place]
        is_result = cell is last or cell.id in cited or cell.has_figure or code[place].targets or last is None
        if found is None or is_result or code[place].commands or _affects(found, names, flows[:place], modules):
            needed.add(cell.id)
            names = (names - found.replaces) | (found.needs - _BUILT_IN) if found else names
    return needed


def _affects(cell: Flow, names: set[str], earlier: Sequence[Flow | None], modules: set[str]) -> bool:
    if (cell.binds | cell.imports) & names or "*" in cell.imports:
        return True
    if not cell.acts:
        return False
    # Two names may be one object if any earlier cell made one from the other.
    touched = set(cell.needs) - modules - _BUILT_IN
    for found in (*earlier, *reversed(earlier)):
        if found and found.binds and touched & (related := (found.binds | found.needs) - modules - _BUILT_IN):
            touched |= related
    # A call such as `np.random.seed(0)` changes a module that later cells use.
    return bool(touched & names) or (not cell.binds and bool((cell.needs | cell.imports) & modules))
