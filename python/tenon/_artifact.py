"""Compiled models as files."""

import json
import mmap
import os
import tempfile
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tenon import _native
from tenon._context import FilePath, encode_path


class Artifact:
    """An open artifact, which outlives its file's removal or replacement."""

    def __init__(self, path: FilePath) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        self._path = f"/dev/fd/{self._descriptor}"

    @classmethod
    def written_by(cls, write: Callable[[bytes], object]) -> "Artifact":
        """Calls `write` with the path of a temporary file to make."""
        with tempfile.TemporaryDirectory(prefix="tenon-") as folder:
            path = Path(folder) / "model.tenon"
            write(encode_path(path))
            return cls(path)

    def describe(self) -> dict[str, Any]:
        description: dict[str, Any] = json.loads(_native.describe_artifact(self._path.encode()))
        return description

    def size(self) -> int:
        return os.fstat(self._descriptor).st_size

    def load(self, context: _native.Context) -> _native.Runner:
        return load_file(context, self._path)

    def save(self, path: FilePath) -> None:
        with mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ) as contents:
            _native.write_file(encode_path(path), contents)


def load_file(
    context: _native.Context, path: FilePath, options: Mapping[str, Any] | None = None
) -> _native.Runner:
    """`options` are those of tenon_model_load."""
    return _native.Runner(context, encode_path(path), json.dumps(options or {}))
