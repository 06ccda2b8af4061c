"""Finds what a cell appears to do that the posture `auto` asks about. It catches mistakes; it is no sandbox."""

import ast
import os
import re
from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path

from ..engine.source import MAGIC, called_name, is_r_cell, parse
from ..inkernel.protocol import is_recordable
from ..ledger.blobs import STATE_FOLDER

SHELL = "runs a shell command"
INSTALLS = "installs packages"
DELETES = "deletes or moves files"
NETWORK = "uses the network"
CREDENTIALS = "reads credentials"

_HARMLESS_MAGIC = re.compile(
    r"%%?(?:time|timeit|capture|prun|matplotlib|config|who|whos|pwd|precision|autoreload|html|markdown|latex)\b"
    r"|%(?:re)?load_ext\b|%%(?:writefile|R)\b"
)
_WRAPPERS = re.compile(r"\A(?:\s*%%(?:time|timeit|capture|prun)\b[\w\t -]*\r?\n)+(?=\s*%%)")
_MEASURED = re.compile(r"^([ \t]*)%(?:timeit|prun)(?: +-(?:[nrpslv] \w+|\w+))* +", re.MULTILINE)
_NAMES = {
    SHELL: r"subprocess\b|pexpect\b|pty\b|os\.(?:system|popen|exec|spawn|posix_spawn|kill)|.*\.(?:system|getoutput)$"
    r"|.*\.run_(?:line|cell)_magic$",
    INSTALLS: r"(?:pip|ensurepip|micropip)\.",
    DELETES: r"os\.(?:remove|removedirs|rename|renames|replace|truncate)$|shutil\.(?:rmtree|move)$|send2trash"
    r"|.*\.(?:unlink|rmdir)$",
    NETWORK: r"(?:requests|httpx|aiohttp|urllib3|socket|ftplib|smtplib|paramiko|boto3|huggingface_hub|kagglehub)\."
    r"|urllib\.request|http\.client|.*\.(?:from_pretrained|load_dataset|fetch_\w+)$",
    CREDENTIALS: r"(?:keyring|getpass|dotenv|netrc)\.|os\.environ\.(?:items|values|copy)$",
}
_TEXTS = {
    NETWORK: re.compile(r"(?:https?|ftp|s3|gs|(?:postgres|mysql|mongodb)[\w+]{0,30})://"),
    CREDENTIALS: re.compile(
        r"(?:^|[/\\])\.(?:ssh|aws|netrc|env|pgpass|kube)\b|id_rsa|^[A-Z0-9_]*(?:_KEY|TOKEN|SECRET|PASSWORD)[A-Z0-9_]*$"
    ),
}
_R_CALLS = {
    SHELL: r"system2?|shell|pipe",
    INSTALLS: r"install\.packages|install_\w+|BiocManager::install",
    DELETES: r"unlink|file\.(?:remove|rename)",
    NETWORK: r"download\.file|url|GET|POST",
    CREDENTIALS: r"Sys\.getenv",
}
_WRITES = re.compile(
    r"to_(?:csv|excel|json|parquet|pickle|hdf|feather|netcdf|html|stata)|save\w*|write_\w+|imwrite|dump"
)
_COPIES = ("copy", "copy2", "copyfile")
_R_WRITES = re.compile(r"\b(?:write[._]\w+|writeLines|saveRDS|save|ggsave|fwrite|png|pdf)\s*\([^\n]*")
_QUOTED = re.compile(r"""["']([^"'\n]+)["']""")


def screen(source: str, language: str, workspace: Path, created: Callable[[Path], bool]) -> tuple[str, ...]:
    source = _WRAPPERS.sub("", source)
    is_python = language == "python" and not is_r_cell(source)
    tree = parse(_MEASURED.sub(r"\1", source)) if is_python else None
    reasons: list[str] = []
    if tree:
        code = _Code(tree)
        texts, targets = code.texts(), list(code.targets())
        reasons += code.reasons()
    else:
        texts = _QUOTED.findall(source)
        targets = [text for call in _R_WRITES.findall(source) for text in _QUOTED.findall(call)]
        reasons += (why for why, calls in _R_CALLS.items() if re.search(rf"(?<![\w.])(?:{calls})\s*\(", source))
        # A newer kernel may take syntax that this Python does not.
        if is_python and re.search(r"\bimport\b|\bopen\(|^[ \t]*[!%]", source, re.M):
            reasons.append("could not be checked")
    for text in texts:
        reasons += (why for why, pattern in _TEXTS.items() if pattern.search(text))
        if _is_outside(text, workspace):
            reasons.append(f"uses {text}, outside the workspace")
    for target in targets:
        path = workspace / os.path.expanduser(target)  # noqa: PTH111 - Path's raises for an unknown user
        if os.path.isfile(path) and (STATE_FOLDER in path.parts or not created(path)):  # noqa: PTH113 - likewise
            reasons.append(f"overwrites {target}")
    return tuple(dict.fromkeys(reasons))


def _is_outside(text: str, workspace: Path) -> bool:
    if not re.match(r"/[\w.]|~[/\\]|[A-Za-z]:[/\\]|(?:.*[/\\])?\.\.(?:[/\\]|$)", text) or not is_recordable(text):
        return False
    path = Path(os.path.realpath(workspace / os.path.expanduser(text[:1000])))  # noqa: PTH111 - as above
    # "/day" in a label is no path, since no such folder exists.
    return not path.is_relative_to(workspace.resolve()) and os.path.lexists(Path(*path.parts[:2]))


class _Code:
    def __init__(self, tree: ast.Module) -> None:
        self._nodes = list(ast.walk(tree))
        self._calls = [node for node in self._nodes if isinstance(node, ast.Call)]
        self._imported: dict[str, str] = {}
        self._assigned: dict[str, ast.expr] = {}
        for node in self._nodes:
            match node:
                case ast.Import():
                    self._imported |= {alias.asname: alias.name for alias in node.names if alias.asname}
                case ast.ImportFrom():
                    self._imported |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
                case ast.Assign(targets=[ast.Name(id=name)]):
                    self._assigned[name] = node.value

    def texts(self) -> list[str]:
        return [node.value for node in self._nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]

    def reasons(self) -> Iterator[str]:
        for call in self._calls:
            name = self._dotted(call.func)
            yield from (why for why, pattern in _NAMES.items() if re.match(pattern, name))
            if name == MAGIC and call.args and not _HARMLESS_MAGIC.match(line := self._text(call.args[0]) or ""):
                yield (
                    INSTALLS
                    if re.search(r"\b(?:pip3?|conda|mamba|uv|apt(?:-get)?)\b.*\b(?:install|add)\b", line)
                    else SHELL
                )
            if name.endswith("Path.home"):
                yield "uses the home folder, outside the workspace"
            if any(self._dotted(argument) == "os.environ" for argument in call.args):
                yield CREDENTIALS

    def targets(self) -> Iterator[str]:
        """The files that it writes, where their names can be read off the code."""
        for call in self._calls:
            name = called_name(call)
            given = [*call.args, *(keyword.value for keyword in call.keywords)]
            texts = [text for node in given if (text := self._text(node))]
            owner = self._text(call.func.value) if isinstance(call.func, ast.Attribute) else None
            if name == MAGIC:
                yield from re.findall(r"^%%writefile\s+(?:-a\s+)?(.+)", texts[0]) if texts else ()
            elif name in _COPIES:
                yield from texts[-1:]
            elif _WRITES.fullmatch(name) or (
                name == "open" and any(re.fullmatch(r"[wa][bt+]*|rb?\+", t) for t in texts)
            ):
                yield from [owner] if owner else texts[:1]

    def _dotted(self, node: ast.expr) -> str:
        match node:
            case ast.Name(id=name):
                return self._imported.get(name, name)
            case ast.Attribute():
                return f"{self._dotted(node.value)}.{node.attr}"
        return ""

    def _text(self, node: ast.expr, depth: int = 0) -> str | None:
        parts: list[ast.expr] = []
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.Name(id=name) if name in self._assigned:
                parts = [self._assigned[name]]
            case ast.Call() if called_name(node) in ("Path", "join", "str"):
                parts = node.args
            case ast.BinOp(op=ast.Div()):
                parts = [node.left, node.right]
        texts = list(takewhile(bool, (self._text(part, depth + 1) for part in parts))) if depth < 8 else []
        return "/".join(filter(None, texts)) if texts and len(texts) == len(parts) else None
