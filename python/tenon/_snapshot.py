"""An ONNX model as it was when a session was made, for compiles that come later."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tenon import _native
from tenon._context import encode_path
from tenon._errors import Error, InvalidProtobufError, NoSuchFileError
from tenon._source import Source, model_file, serialize


def _version_of(path: Path) -> tuple[int, int, int] | None:
    """Changes when a file is written or replaced, even by one of the same size and date."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


def _digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Snapshot:
    """Scripts remove or overwrite a model's file once they have a session for it."""

    def __init__(self, source: Source, context: _native.Context) -> None:
        self._model = serialize(source)
        self._name = "the model"
        self._versions: dict[Path, tuple[int, int, int] | None] = {}
        # A caller who keeps a model in memory may have a reason, as when its file is encrypted.
        self.is_on_disk = False
        if isinstance(self._model, Path):
            self._name = str(self._model)
            if not self._model.is_file():
                raise NoSuchFileError(f"cannot read {self._name}: there is no such file")
            self.is_on_disk = self._model.stat().st_nlink > 0
            # A descriptor's path may come to mean another file.
            if self.is_on_disk and self._model.absolute().parts[1] not in ("dev", "proc"):
                self._model = self._model.absolute()
                self._versions[self._model] = _version_of(self._model)
            else:
                self._model = self._model.read_bytes()
        try:
            with self.file() as path:
                self.description: dict[str, Any] = json.loads(_native.describe_model(context, path))
        except Error as error:
            raise (InvalidProtobufError if type(error) is Error else type(error))(
                str(error)
            ) from None
        if isinstance(self._model, Path):
            for location in map(Path, self.description["external_data"]):
                # The importer refuses the others.
                if not location.is_absolute() and ".." not in location.parts:
                    file = self._model.parent / location
                    self._versions[file] = _version_of(file)

    def digests(self) -> list[str | None]:
        """Returns those of the model's contents and of its external data."""
        if isinstance(self._model, bytes):
            return [hashlib.sha256(self._model).hexdigest()]
        return [_digest_file(file) if file.is_file() else None for file in self._versions]

    def save(self, path: Path) -> None:
        """Writes a copy, which finds its external data only in the same folder."""
        with self.file() as own:
            source = Path(os.fsdecode(own))
            if self.description["external_data"] and not source.parent.samefile(path.parent):
                raise Error(f"{self._name} has external data, so its copy must be in its folder")
            _native.write_file(encode_path(path), source.read_bytes())

    def keep(self) -> None:
        """Reads the model into memory, unless its weights are in other files."""
        if isinstance(self._model, Path) and not self.description["external_data"]:
            with self.file():
                contents = self._model.read_bytes()
            self._model, self._versions = contents, {}

    def release(self) -> None:
        """Frees a model that is in memory, and will not be compiled again."""
        if isinstance(self._model, bytes):
            self._model = b""

    @contextlib.contextmanager
    def file(self) -> Iterator[bytes]:
        """Yields a path to the model, and fails if it changes before or during the block."""
        self._refuse_changes()
        with model_file(self._model, self._name) as path:
            yield path
        self._refuse_changes()

    def _refuse_changes(self) -> None:
        for file, earlier in self._versions.items():
            if _version_of(file) != earlier:
                raise Error(f"{file} has changed since the session was made; make a new session")
