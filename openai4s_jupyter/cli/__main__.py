"""The command as a process of its own."""

import gc
import sys

from . import main

# Optional parts of jsonschema, httpx and ipykernel that we never use. The first takes most of a second to import.
_UNUSED = ("rfc3987_syntax", "isoduration", "httpx._main", "debugpy")


def hasten_imports() -> None:
    for name in _UNUSED:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    # Importing makes many objects and little garbage.
    gc.set_threshold(50_000)


def start() -> int:
    hasten_imports()
    status = main()
    try:
        sys.stderr.flush()
    except OSError:
        sys.stderr = None  # or the interpreter would try again as it ends, and change the exit code
    gc.freeze()  # or it would search everything for garbage
    return status


if __name__ == "__main__":
    sys.exit(start())
