"""Which names a cell binds and reads, and which cells others depend on."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..engine.cells import Cell, ErrorOutput
from ..engine.source import called_name, parse

# Calls known to change nothing. Any other call may change what it is given, or the world.
_LOOKS = {
    *(
        "print",
        "display",
        "len",
        "type",
        "repr",
        "str",
        "dir",
        "list",
        "sorted",
        "round",
        "isinstance",
        "set",
    ),
    *("head", "tail", "info", "describe", "unique", "nunique", "value_counts", "isna", "isnull", "notna"),
    *("sum", "min", "max", "mean", "median", "std", "count", "any", "all", "tolist", "to_list", "to_string"),
    *("keys", "values", "items", "listdir", "glob", "exists", "getcwd", "duplicated", "corr"),
    *("read_csv", "read_excel", "read_parquet", "read_json"),
}
_RAISED_AT = re.compile(r"Cell.{0,20}In.?\[\d+\].{0,20}line (\d+)")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(frozen=True)
class Flow:
    binds: frozenset[str]
    """Names that it may assign or delete, imports aside."""
    imports: frozenset[str]
    replaces: frozenset[str]
    """Names that it certainly sets."""
    needs: frozenset[str]
    """Names that it may read before it has set them."""
    acts: bool
    """It may change an object, a file or anything else beyond binding names."""


def flow_as_run(cell: Cell) -> Flow | None:
    """Up to the line that raised. That is in the first frame of the last traceback of a chain, the cell's own."""
    traceback = "\n".join(line for each in cell.outputs if isinstance(each, ErrorOutput) for line in each.traceback)
    last = re.sub(r"\x1b\[[0-9;]*m", "", traceback.rpartition("Traceback (most recent call last)")[2])
    # IPython does not count the blank lines at a cell's start.
    line = None if re.match(r"\s*\n", cell.source) else _RAISED_AT.search(last)
    return flow(cell.source, raised_at=int(line[1]) if line else None)


def flow(source: str, *, raised_at: int | None = None) -> Flow | None:
    """`None` if the cell is not Python. Of a cell that raised at a line, only what ran before counts."""
    tree = parse(source)
    if tree is None:
        return None
    binds, imports, replaces, needs, acts = set[str](), set[str](), set[str](), set[str](), False
    for statement in tree.body:
        if raised_at and (statement.lineno > raised_at or _raised_whole(statement, raised_at)):
            break
        nodes = list(ast.walk(statement))
        needs |= {n.id for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Store)} - replaces
        acts |= any(map(_acts, nodes))
        names = set()
        for node in _at_top_level(statement):
            match node:
                case ast.Name(id=name, ctx=ast.Store() | ast.Del()):
                    binds.add(name)
                case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                    binds.add(name)
                case ast.alias():
                    imports.add(name := node.asname or node.name.partition(".")[0])
                case _:
                    continue
            names.add(name)
        if isinstance(statement, ast.AugAssign):
            needs |= names - replaces
        elif isinstance(statement, ast.Assign | ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef):
            replaces |= names
    return Flow(frozenset(binds), frozenset(imports), frozenset(replaces), frozenset(needs), acts or "*" in imports)


def _raised_whole(statement: ast.stmt, line: int) -> bool:
    """A loop may have gone round before it raised; a plain statement is taken to have done nothing."""
    return not hasattr(statement, "body") and statement.lineno <= line <= (statement.end_lineno or 0)


def _at_top_level(tree: ast.AST) -> Iterator[ast.AST]:
    nodes = [tree]
    while nodes:
        yield (node := nodes.pop())
        if not isinstance(node, _SCOPES + _COMPREHENSIONS):
            nodes += ast.iter_child_nodes(node)


def _acts(node: ast.AST) -> bool:
    match node:
        case ast.Call():
            return called_name(node) not in _LOOKS or any(keyword.arg in ("buf", "file") for keyword in node.keywords)
        case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store() | ast.Del()):
            return True
    return isinstance(node, ast.AugAssign | ast.Global)


def needed_by(cell: Flow, later: Sequence[Flow | None]) -> bool:
    """Whether a later cell may read a name that this one set. In doubt, it does."""
    names = cell.binds | cell.imports
    for other in later:
        if names and (other is None or names & other.needs):
            return True
        names -= other.replaces if other else frozenset()
    return False
