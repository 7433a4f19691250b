"""Compiled models as files."""

import json
import mmap
import operator
import os
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from tenon import _native
from tenon._context import FilePath, encode_path
from tenon._errors import Error
from tenon._source import memory_file


def seed_option(seed: int | None) -> dict[str, int]:
    return {} if seed is None else {"seed": operator.index(seed)}


class Artifact:
    """An open artifact, which outlives its file's removal or replacement.

    The models that it loads share its pages only if nothing will write to it.
    """

    def __init__(self, path: FilePath, *, will_not_change: bool = False) -> None:
        self._will_not_change = will_not_change
        self._name = os.fsdecode(path)
        try:
            self._descriptor = os.open(encode_path(path), os.O_RDONLY)
        except OSError as error:
            raise Error(f"cannot open {self._name}: {error.strerror}") from None
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        self._path = f"/dev/fd/{self._descriptor}"

    @classmethod
    def written_by(cls, write: Callable[[bytes], object]) -> "Artifact":
        """Calls `write` with the path of a file in memory."""
        with memory_file("model.tenon") as path:
            write(encode_path(path))
            return cls(path, will_not_change=True)

    def detach(self) -> None:
        """Goes on with a copy in sealed memory, which no write to the file can change."""
        with os.fdopen(_native.open_memory_file("tenon-artifact"), "wb", 0) as copy:
            try:
                done, size = 0, self.size()
                while sent := os.sendfile(copy.fileno(), self._descriptor, done, size - done):
                    done += sent
            except OSError as error:
                raise Error(f"cannot read {self._name}: {error.strerror}") from None
            _native.seal_memory_file(copy.fileno())
            os.dup2(copy.fileno(), self._descriptor, inheritable=False)

    def describe(self) -> dict[str, Any]:
        description: dict[str, Any] = json.loads(_native.describe_artifact(self._path.encode()))
        return description

    def size(self) -> int:
        return os.fstat(self._descriptor).st_size

    def load(
        self,
        context: _native.Context,
        options: Mapping[str, Any] | None = None,
        *,
        prepares: bool = True,
    ) -> _native.Runner:
        """`options` are those of tenon_model_load."""
        options = {"mmap": self._will_not_change, **(options or {})}
        try:
            runner = _native.Runner(context, self._path.encode(), json.dumps(options))
            if prepares:
                runner.prepare()
            return runner
        except Error as error:
            raise type(error)(str(error).replace(self._path, self._name)) from None

    def save(self, path: FilePath) -> None:
        with mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ) as contents:
            _native.write_file(encode_path(path), contents)
