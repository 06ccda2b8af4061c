"""Asks an approval question in the terminal."""

import asyncio
import difflib
import os
import shlex
import sys
import tempfile
from argparse import Namespace
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from ..engine.questions import Answer, Choice, Question
from ..engine.threads import in_own_thread
from .terminal import Style, Terminal

_KEYS: dict[Choice, tuple[str, str]] = {
    "once": ("y", "yes"),
    "auto_turn": ("t", "auto for this turn"),
    "always": ("a", "always"),
    "deny": ("n", "no, with an optional note"),
}
_reads: list[Future[str]] = []


async def ask(terminal: Terminal, question: Question, read: Callable[[str], Awaitable[str]] | None = None) -> Answer:
    """`read` shows a menu and returns the user's line; by default on this process's terminal."""
    _show(terminal, question)
    choices = {_KEYS[choice][0]: choice for choice in question.choices if choice in _KEYS}
    menu = [f"[{key}] {_KEYS[choice][1]}" for key, choice in choices.items()] + ["[e] edit first"] * question.editable
    while True:
        line = await (read or partial(_prompt, terminal))(f"{'  '.join(menu)}: ")
        word, _, note = line.strip().partition(" ")
        key = {"yes": "y", "no": "n"}.get(word.lower().rstrip(",:."), word.lower())
        if not line:
            return question.answer("deny", note="The terminal was closed.")
        if key in choices:
            return question.answer(choices[key], note=note.strip())
        if key == "e" and question.editable and (source := await _edit(question)) is not None:
            return question.answer("once", source=source)


def _show(terminal: Terminal, question: Question) -> None:
    terminal.line(f"\n{question.asker} asks: {question.title}" if question.asker else f"\n{question.title}", "bold")
    if question.before is None:
        terminal.line(question.source)
    else:
        diff = difflib.unified_diff(question.before.splitlines(), question.source.splitlines(), lineterm="")
        styles: dict[str, Style] = {"+": "green", "-": "red", "@": "dim"}
        for line in list(diff)[2:]:
            terminal.line(line, styles.get(line[:1], ""))
    if question.reasons:
        terminal.line(f"It {' and '.join(question.reasons)}.", "yellow")
    if question.rebinds:
        terminal.line(f"It assigns your variables {', '.join(question.rebinds)}.", "yellow")
    if "always" in question.choices:
        terminal.line(f"“always” adds the rule: {question.rule}", "dim")


async def _prompt(terminal: Terminal, menu: str) -> str:
    terminal.write(menu, "bold")
    line = await _read_line()
    terminal.answered()
    return line


async def _read_line() -> str:
    # The read for a question that was withdrawn goes on, and would take this one's answer.
    if not _reads or _reads[-1].done():
        _reads[:] = [in_own_thread(lambda: os.read(0, 4096).decode(errors="replace"))]
    return await asyncio.wrap_future(_reads[-1])


async def _edit(question: Question) -> str | None:
    """`None` if the editor failed."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if sys.platform == "win32" else "vi")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cell.py" if question.language == "python" else "text")
        path.write_text(question.source, encoding="utf-8")
        try:
            process = await asyncio.create_subprocess_exec(*shlex.split(editor), path)
        except OSError as error:
            print(f"Cannot start {editor}: {error.strerror}. Set EDITOR.", file=sys.stderr)
            return None
        return None if await process.wait() else path.read_text(encoding="utf-8-sig")


def is_attended(arguments: Namespace) -> bool:
    return not arguments.json and sys.stdin is not None and sys.stdin.isatty()
