"""Immutable content, kept as files named by their SHA-256."""

import filecmp
import hashlib
import os
import re
import tempfile
from pathlib import Path

STATE_FOLDER = ".openai4s"
DIGEST = re.compile(r"[0-9a-f]{64}")


def blob_path(digest: str) -> str:
    """Relative to the workspace."""
    return f"{STATE_FOLDER}/blobs/{digest}"


class BlobWriter:
    """A blob that arrives in parts. Its methods block on the disk."""

    def __init__(self, folder: Path) -> None:
        descriptor, name = tempfile.mkstemp(dir=folder, suffix=".part")
        self._file = os.fdopen(descriptor, "wb")
        self._path = Path(name)
        self._hash = hashlib.sha256()

    def write(self, part: bytes) -> None:
        self._file.write(part)
        self._hash.update(part)

    def finish(self) -> str:
        digest = self._hash.hexdigest()
        blob = self._path.with_name(digest)
        with self._file:
            self._file.flush()
            is_there = blob.is_file() and not blob.is_symlink() and filecmp.cmp(blob, self._path, shallow=False)
            if not is_there:
                os.fsync(self._file.fileno())
        if is_there:
            blob.touch()  # pruning spares what is recent
            self.discard()
        else:
            self._path.replace(blob)
        return digest

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
        self._file.close()


class Blobs:
    def __init__(self, workspace: Path) -> None:
        self.workspace = workspace

    def path(self, digest: str) -> Path:
        return self.workspace / blob_path(digest)

    def writer(self) -> BlobWriter:
        folder = self.workspace / STATE_FOLDER / "blobs"
        folder.mkdir(parents=True, exist_ok=True)
        return BlobWriter(folder)

    def put(self, content: bytes) -> str:
        writer = self.writer()
        try:
            writer.write(content)
            return writer.finish()
        finally:
            writer.discard()
