"""What a cell's code says without running: the modules, paths and calls that it names."""

import ast
import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..engine.source import MAGIC, called_name, is_r_cell, parse

_WRITES = re.compile(r"to_\w+|save\w*|write\w*|imwrite|imsave|dump|tofile|touch|export\w*")
_COPIES = ("copy", "copy2", "copyfile", "move", "rename", "urlretrieve")
_JOINS = ("Path", "PurePath", "join", "joinpath", "str", "abspath", "resolve", "expanduser", "glob")
_WRITING_MODE = re.compile(r"[wax][bt+]*(?::\w+)?")
_SHELL_CALLS = re.compile(r"subprocess\.|os\.(?:system|popen)$")
_SHELL_WORD = re.compile(r""""([^"\n]+)"|'([^'\n]+)'|([^\s"'|;&<>=()]+)""")
_SHELL_TARGET = re.compile(r"(?:>|^%%writefile(?:\s+-a)?)\s*([^\s&|;]+)")
_EXTENSION = re.compile(r"%(?:re)?load_ext\s+([\w.]+)|%(matplotlib)")
_FIELD = re.compile(r"\{[^{}]*\}|%[\d.]*[sd]")
_R_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|#.*""")
_R_TEXT = re.compile(r""""([^"\n]+)"|'([^'\n]+)'""")
_R_WRITES = re.compile(r"\b(?:write[._]\w+|writeLines|saveRDS|save|ggsave|fwrite|png|pdf|svg|sink)\s*\(.*")
_R_CALL = re.compile(r"([A-Za-z][\w.]*)\s*\(")
_R_PACKAGE = re.compile(r"""\b(?:library|require|requireNamespace)\s*\(\s*["']?([\w.]+)|\b([A-Za-z][\w.]*)::""")
_DEEPEST = 8
_LONGEST_PATH = 4096


@dataclass(frozen=True)
class Call:
    name: str
    """Dotted, with imports resolved: `numpy.random.rand`. In R it starts with `R:`."""
    has_arguments: bool
    """Here and among the keywords, `None` does not count."""
    keywords: frozenset[str] = frozenset()
    function: str = ""
    """The function that it is in, if any."""
    texts: tuple[str, ...] = ()
    """Its arguments that could be paths."""
    writes: bool = False
    switched_off: frozenset[str] = frozenset()
    """The keywords that are `False`."""


@dataclass
class Code:
    source: str
    is_r: bool
    imports: set[str] = field(default_factory=set)
    r_packages: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    """All that could be a path, with `*` for what is computed."""
    targets: set[str] = field(default_factory=set)
    """The texts that it appears to write to."""
    calls: list[Call] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    """Magics and shell commands."""


def read_code(sources: Iterable[str], language: str) -> list[Code]:
    """Cells in the order of running, so that each knows the names which those before it have set."""
    reader = _Reader()
    return [_read_r(source) if language == "r" or is_r_cell(source) else reader.read(source) for source in sources]


def cache_files(code: Iterable[Code]) -> set[str]:
    """What is given to a function that looks whether a file is there, and also writes one."""
    calls = [(call.name.rpartition(".")[2], call) for each in code for call in each.calls]
    looking = {call.function for name, call in calls if name in ("exists", "isfile", "is_file")}
    caching = (looking & {call.function for _, call in calls if call.writes}) - {""}
    return {text for name, call in calls if name in caching for text in call.texts}


def _read_r(source: str) -> Code:
    def texts(text: str) -> set[str]:
        return {"".join(found) for found in _R_TEXT.findall(text)}

    plain = _R_COMMENT.sub(lambda found: found[1] or "", source)
    return Code(
        source,
        is_r=True,
        r_packages={"".join(found) for found in _R_PACKAGE.findall(plain)},
        texts=texts(plain),
        targets={text for line in _R_WRITES.findall(plain) for text in texts(line)},
        calls=[Call(f"R:{name}", has_arguments=True) for name in _R_CALL.findall(plain)],
        commands=[line for line in plain.splitlines() if re.search(r"\bsystem2?\s*\(", line)],
    )


class _Reader:
    def __init__(self) -> None:
        self._imported: dict[str, str] = {}
        self._assigned: dict[str, str] = {}
        self._none: set[str] = set()

    def read(self, source: str) -> Code:
        code = Code(source, is_r=False)
        if tree := parse(source):
            for node, function in _in_order(tree):
                self._visit(node, function, code)
        return code

    def _visit(self, node: ast.AST, function: str, code: Code) -> None:
        match node:
            case ast.Import():
                code.imports |= {alias.name for alias in node.names}
                self._imported |= {alias.asname: alias.name for alias in node.names if alias.asname}
            case ast.ImportFrom(module="random", names=[ast.alias(name="*")]):
                self._imported |= {name: f"random.{name}" for name in random.__all__}
            case ast.ImportFrom(level=0):
                code.imports |= {f"{node.module}.{alias.name}" for alias in node.names}
                self._imported |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
            case ast.Assign(targets=[ast.Name(id=name)]):
                self._assigned[name] = self._text(node.value)
                (self._none.add if self._is_none(node.value) else self._none.discard)(name)
            case ast.Call():
                self._call(node, function, code)
        if isinstance(node, ast.expr) and (text := self._text(node)).strip("*/"):
            code.texts.add(text)

    def _call(self, call: ast.Call, function: str, code: Code) -> None:
        name, last = self._dotted(call.func), called_name(call)
        keywords = frozenset(keyword.arg or "" for keyword in call.keywords if not self._is_none(keyword.value))
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        texts = [text for node in given if (text := self._text(node)) != "*"]
        owner = self._text(call.func.value) if isinstance(call.func, ast.Attribute) else "*"
        modes = texts if last == "open" else texts[owner == "*" :]
        writes = bool(_WRITES.fullmatch(last)) or any(map(_WRITING_MODE.fullmatch, modes))
        off = frozenset(each.arg or "" for each in call.keywords if getattr(each.value, "value", None) is False)
        code.calls.append(Call(name, not all(map(self._is_none, given)), keywords, function, tuple(texts), writes, off))
        if last == MAGIC or _SHELL_CALLS.match(name):
            words = (self._text(node) for argument in call.args for node in getattr(argument, "elts", [argument]))
            self._command(" ".join(words), code)
        elif last in _COPIES:
            code.targets.update(texts[-1:])
        elif name == "joblib.Memory":
            code.targets.update(f"{text}/joblib/**/*.*" for text in texts[:1])
        elif writes:
            code.targets.update(texts[:1] if owner == "*" else [owner])

    def _command(self, command: str, code: Code) -> None:
        code.imports |= {"".join(found) for found in _EXTENSION.findall(command)}
        if command.startswith(("%%writefile", "%%html", "%%markdown", "%%latex", "%%javascript")):
            head, _, body = command.partition("\n")
            command = head
            if head.strip().endswith(".py"):
                code.imports |= _Reader().read(body).imports
        code.commands.append(command)
        code.texts |= {_FIELD.sub("*", "".join(found)) for found in _SHELL_WORD.findall(command.lstrip("!%"))}
        code.targets.update(_SHELL_TARGET.findall(command))

    def _is_none(self, node: ast.expr) -> bool:
        return node.id in self._none if isinstance(node, ast.Name) else getattr(node, "value", "") is None

    def _dotted(self, node: ast.expr) -> str:
        match node:
            case ast.Name(id=name):
                return self._imported.get(name, name)
            case ast.Attribute():
                return f"{self._dotted(node.value)}.{node.attr}"
            case ast.Call():
                return f"{self._dotted(node.func)}()"
        return ""

    def _text(self, node: ast.expr, depth: int = 0) -> str:
        def joined(joint: str, *parts: ast.expr) -> str:
            text = joint.join(self._text(part, depth + 1) for part in parts)
            return re.sub(r"\*{3,}", "*", text[:_LONGEST_PATH]) or "*"

        match node if depth < _DEEPEST else None:
            case ast.Constant(value=str(text)):
                return text
            case ast.Name(id=name):
                return self._assigned.get(name, "*")
            case ast.JoinedStr(values=parts):
                return joined("", *parts)
            case ast.FormattedValue(value=value):
                return joined("", value)
            case ast.BinOp(left=left, op=ast.Div() | ast.Add() as operator, right=right):
                text = joined("/" if isinstance(operator, ast.Div) else "", left, right)
                return text if text.strip("*/") else "*"
            case ast.BinOp(left=form, op=ast.Mod()) | ast.Call(func=ast.Attribute(value=form, attr="format")):
                return _FIELD.sub("*", joined("", form))
            case ast.Call(func=callee, args=parts) as call if called_name(call) in _JOINS:
                owner = [callee.value] if isinstance(callee, ast.Attribute) else []
                if owner and isinstance(owner[0], ast.Constant):
                    return "*"
                return joined("/", *(part for part in owner if self._text(part, depth + 1) != "*"), *parts)
        return "*"


def _in_order(tree: ast.AST) -> Iterator[tuple[ast.AST, str]]:
    """Without the fixed parts of an f-string, since "/2" in `f"{n}/2"` is no path."""
    nodes = [(tree, "")]
    while nodes:
        yield (entry := nodes.pop())
        node, function = entry
        if not function and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            function = node.name
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.JoinedStr):
            children = [child for child in children if not isinstance(child, ast.Constant)]
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) and isinstance(node.right, ast.Constant):
            children = [node.left]
        nodes += ((child, function) for child in reversed(children))
