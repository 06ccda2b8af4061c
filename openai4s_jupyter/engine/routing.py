"""Turns a reply into its one action."""

import ast
import re
from dataclasses import dataclass

from .completion import FINALIZE
from .fences import Fence, find_fences, spoken
from .source import MAGIC, parse
from .values import Language, Reply, ToolCall

# A fence that opens in mid-line, and a call that the server's parser let through as text.
_ASTRAY = re.compile(r"(?! *>).*[^\s`~] ?```(?:python3?|py|r) *$| *<tool_call>", re.IGNORECASE)


@dataclass(frozen=True)
class Finalize:
    call: ToolCall


@dataclass(frozen=True)
class Batch:
    calls: tuple[ToolCall, ...]
    last_is_cut: bool


@dataclass(frozen=True)
class RunCell:
    language: Language
    source: str
    lead: str = ""
    """What the model wrote before the fence."""


@dataclass(frozen=True)
class NoAction:
    meant_to_act: bool
    """The reply is code without a runnable fence, or was cut off."""


Action = Finalize | Batch | RunCell | NoAction


@dataclass(frozen=True)
class Route:
    action: Action
    prose: str
    unrun: tuple[str, ...]
    """Runnable code that is not the action."""
    notice: str
    """Tells the model what did not run."""


def route(reply: Reply, *, may_run: bool = True) -> Route:
    text = spoken(reply.text)
    fences = find_fences(text)
    cells = [fence for fence in fences if fence.language and fence.closed]
    notices = []
    action: Action
    if reply.calls:
        sole = len(reply.calls) == 1 and reply.calls[0].name == FINALIZE and not reply.truncated
        action = Finalize(reply.calls[0]) if sole else Batch(reply.calls, reply.truncated)
        if cells:
            notices.append("Your code block did not run, because the reply also had tool calls.")
    elif cells and may_run:
        first = cells.pop(0)
        assert first.language
        lines = text.split("\n")
        lead = "\n".join(lines[: first.lines.start]).strip()
        action = RunCell(first.language, first.source, lead)
        # Whatever follows the fence was written before the cell ran, and is often an invented result.
        text = lead
        if cells:
            notices.append(f"Only your first code block ran; the {len(cells)} after it did not.")
    else:
        action = NoAction(reply.truncated or (may_run and _is_code(text, fences)))
        if cells:
            notices.append("Your code did not run, because this turn is read-only.")
    if any(fence.language and not fence.closed for fence in fences):
        notices.append("A code block had no closing fence, so it did not run.")
    if reply.truncated:
        notices.append("Your reply was cut off at the output limit. Write less at a time.")
    return Route(action, text.strip(), tuple(cell.source for cell in cells), " ".join(notices))


def _is_code(text: str, fences: tuple[Fence, ...]) -> bool:
    fenced = {line for fence in fences if fence.closed for line in fence.lines}
    if any(_ASTRAY.match(line) for number, line in enumerate(text.split("\n")) if number not in fenced):
        return True
    if fences:
        bare = (fence for fence in fences if not fence.label and not fence.shown)
        return any(fence.language and fence.source for fence in fences) or any(_has_statements(f.source) for f in bare)
    parts = (part for part in text.split("\n\n") if _has_statements(part))
    return _has_statements(text) or _has_statements("\n\n".join(parts), least=2)


def _has_statements(text: str, least: int = 1) -> bool:
    """Words such as "Yes" or "Mean: 4" are valid Python too, so only what does something counts."""
    tree = parse(text)
    return tree is not None and sum(map(_does_something, tree.body)) >= least


def _does_something(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Name(id=name) as function) as call):
            spaced = call.args and call.args[0].col_offset > (function.end_col_offset or 0) + 1
            return name != MAGIC and not spaced
        case ast.Assign(value=ast.Constant() | ast.UnaryOp()):
            return False
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.Assign | ast.For | ast.FunctionDef) or (
        isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    )
