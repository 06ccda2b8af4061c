"""`jupyter openai4s share`: a verified Binder bundle."""

import json
import signal
import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path

from ..engine.errors import UserError
from ..home import replacing
from ..share.api import Work, share_notebook
from ..share.publish import push, write_zip
from ..share.readme import STATUS_WORDS
from ..share.values import OutsideCell, ShareReport
from .questions import is_attended
from .terminal import Terminal


def main(arguments: Namespace) -> int:
    terminal = Terminal(sys.stderr if arguments.json else sys.stdout, live=False)
    folder = Path(arguments.folder).expanduser().resolve()
    archive = arguments.zip and Path(arguments.zip).expanduser()
    if archive and (archive.exists() or not archive.parent.is_dir()):
        raise UserError(f"--zip needs a new file in a folder that exists, and {archive} is not one.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    attended = is_attended(arguments)

    def confirm(cell: OutsideCell) -> bool:
        if arguments.allow_outside or not attended:
            return bool(arguments.allow_outside)
        terminal.line(f"\n{cell.source}\n")
        terminal.line(f"This cell {' and '.join(cell.reasons)}. Run it again? [y/N]", "yellow")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    report = share_notebook(
        arguments.notebook,
        folder,
        minimal=arguments.minimal,
        transcript=not arguments.no_transcript,
        environment="current" if arguments.current_environment else "new",
        kernel=arguments.kernel,
        confirm=confirm,
        progress=lambda text: terminal.line(text, "dim"),
    )
    _show(terminal, report, folder)
    link = None
    if archive and report.files:
        with replacing(archive) as file:
            write_zip(folder, file)
    if arguments.push and report.verified:
        link = Work(push(folder, arguments.push, arguments.branch, attended=attended)).wait()
        terminal.line(f"Pushed. If the repository is public, it launches at {link}" if link else "Pushed.")
    elif arguments.push:
        terminal.line("Not pushed, since it is not verified.", "yellow")
    if arguments.json:
        print(json.dumps(report.model_dump(mode="json") | {"folder": str(folder), "link": link}))
    return 0 if report.verified else 3


def _show(terminal: Terminal, report: ShareReport, folder: Path) -> None:
    for cell in report.cells:
        if cell.diff:
            terminal.line(f"\n{cell.title}: {cell.status}", "bold")
            terminal.line(cell.diff)
    if report.files:
        terminal.line(f"\nIn {folder}:")
    for file in report.files:
        terminal.line(f"  {file.path}  ({file.size:,} bytes)")
    terminal.line("")
    for line in (*report.changes, *report.notes):
        terminal.line(line)
    if counts := Counter(STATUS_WORDS[cell.status] for cell in report.cells):
        terminal.line("Cells: " + ", ".join(f"{count} {word}" for word, count in counts.items()) + ".")
    if report.verified:
        terminal.line(f"Verified in {report.environment}.", "green")
        return
    terminal.line("Not verified:" if report.files else "Stopped, and nothing was written:", "red")
    for problem in report.problems:
        terminal.line(f"- {problem}")
    if report.unconfirmed:
        terminal.line("To confirm, add --allow-outside.")
