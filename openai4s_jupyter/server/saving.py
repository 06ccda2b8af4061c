"""Makes Jupyter replace an agent's notebook in one move.

Jupyter empties a notebook's file before it writes. A crash then leaves it empty, and a reader that comes in between
moves it aside and puts the old version back. That is rare when a person saves, but a turn saves all the time.
"""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any, BinaryIO

from jupyter_server.services.contents.fileio import FileManagerMixin
from tornado.web import HTTPError

from ..home import FileVersion, OvertakenError, replacing, version_of

_expected: ContextVar[FileVersion | None] = ContextVar("expected", default=None)


class _Synced(io.TextIOBase):
    """Jupyter writes in a thread but closes the file on the event loop, where little should be left to do."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, text: str) -> int:
        self._file.write(text.encode())
        self._file.flush()
        os.fsync(self._file.fileno())
        return len(text)


@contextmanager
def only_over(path: Path, version: FileVersion | None) -> Iterator[None]:
    """A save in here raises `OvertakenError` if another has come first. Jupyter's API has no such condition."""
    if version_of(path) != version:
        raise OvertakenError
    token = _expected.set(version)
    try:
        yield
    except HTTPError as error:
        if isinstance(error.__cause__, OvertakenError):
            raise OvertakenError from None
        raise
    finally:
        _expected.reset(token)


def save_atomically(contents: FileManagerMixin, is_ours: Callable[[Path], bool]) -> None:
    in_place = contents.atomic_writing

    @contextmanager
    def writing(os_path: str, *arguments: Any, **options: Any) -> Iterator[IO[Any] | _Synced]:
        if contents.use_atomic_writing and options.get("text", True) and is_ours(Path(os_path)):
            try:
                with contents.perm_to_403(os_path), replacing(Path(os_path), over=_expected.get()) as file:
                    yield _Synced(file)
            except OvertakenError as error:
                # Jupyter logs any other kind of exception as its own failure.
                raise HTTPError(HTTPStatus.CONFLICT) from error
        else:
            with in_place(os_path, *arguments, **options) as text:
                yield text

    contents.atomic_writing = writing  # type: ignore[method-assign]
