"""What is stored with the user and never in a workspace: keys, rules, postures."""

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Generic, TypeVar

from filelock import FileLock
from jupyter_core.paths import jupyter_data_dir
from pydantic import BaseModel, ValidationError

from .engine.errors import UserError, describe

M = TypeVar("M", bound=BaseModel)
FileVersion = tuple[int, int, int]

_NAME = "openai4s"
_BINARY = getattr(os, "O_BINARY", 0)


def home() -> Path:
    folder = Path(jupyter_data_dir(), _NAME)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


class OvertakenError(Exception):
    """Somebody else has written the file since it was read."""


def version_of(file: Path | int) -> FileVersion | None:
    try:
        status = os.stat(file)  # noqa: PTH116 - or a descriptor
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def is_in_home(real: Path) -> bool:
    return real.is_relative_to(os.path.realpath(f"{jupyter_data_dir()}/{_NAME}"))


def replace_file(
    path: Path, content: bytes, *, private: bool = False, over: FileVersion | None = None
) -> FileVersion | None:
    with replacing(path, private=private, over=over) as file:
        file.write(content)
        file.flush()
        return version_of(file.fileno())


@contextmanager
def replacing(path: Path, *, private: bool = False, over: FileVersion | None = None) -> Iterator[BinaryIO]:
    """Write so that a crash leaves either the old content or the new. An existing file keeps its mode.

    Raises `OvertakenError`, and changes nothing, if at the last moment the file is no longer the version `over`.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".~{secrets.token_hex(6)}.tmp")
    try:
        descriptor = os.open(temporary, os.O_CREAT | os.O_EXCL | os.O_WRONLY | _BINARY, 0o600 if private else 0o666)
        with os.fdopen(descriptor, "wb") as file:
            if path.exists() and not private:
                if not os.access(path, os.W_OK):
                    raise PermissionError(errno.EACCES, "the file is read-only")
                shutil.copymode(path, temporary)
            yield file
            file.flush()
            os.fsync(descriptor)
        if over and version_of(path) != over:
            raise OvertakenError
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


class PrivateFile(Generic[M]):
    """One model as JSON in a file that only the user can read. A missing file is the model's defaults."""

    def __init__(self, name: str, model: type[M]) -> None:
        self.path = home() / name
        self._model = model

    def read(self) -> M:
        try:
            return self._model.model_validate_json(self.path.read_text(encoding="utf-8-sig"))
        except FileNotFoundError:
            return self._model()
        except UnicodeError:
            raise UserError(f"{self.path} is not UTF-8 text. Save it as UTF-8, or delete it.") from None
        except ValidationError as error:
            raise UserError(f"{self.path} cannot be read: {describe(error)}. Correct or delete it.") from None

    def update(self, change: Callable[[M], M]) -> M:
        with FileLock(f"{self.path}.lock"):
            value = change(self.read())
            replace_file(self.path, value.model_dump_json(indent=1).encode(), private=True)
        return value
