"""The `jupyter openai4s` command."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module

from .arguments import parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows has a legacy encoding, which lacks "✓" and most of what a model may write.
        sys.stdout.reconfigure(encoding="utf-8" if getattr(arguments, "json", False) else None, errors="replace")
    # Only the chosen command is imported, so that `--help` and a usage error answer at once.
    command = import_module(f"{__name__}.{arguments.command}")
    from ..engine.errors import UserError, explain

    try:
        status: int = command.main(arguments)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # A reader such as `head` has seen enough.
        sys.stdout = None
        return 0
    except (UserError, OSError) as error:
        from .terminal import Terminal

        Terminal(sys.stderr, live=False).line(f"jupyter openai4s: {explain(error)}")
        return 2
    return status
