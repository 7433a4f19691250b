"""Models that are yet to be compiled, as callers give them, and the options of their import."""

import contextlib
import importlib
import io
import json
import operator
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from tenon import _native
from tenon._context import FilePath, encode_path, expand_home
from tenon._errors import Error

_DESCRIPTORS = Path("/proc/self/fd")


class ModelProto(Protocol):
    """onnx.ModelProto, without depending on that package."""

    def SerializeToString(self) -> bytes: ...  # noqa: N802 (protobuf's name)


class ExportedProgram(Protocol):
    """torch.export.ExportedProgram, without depending on that package."""

    @property
    def graph_signature(self) -> object: ...


Source = FilePath | bytes | bytearray | memoryview | ModelProto | ExportedProgram
Dims = Mapping[str, int | tuple[int, int]]
Ranges = dict[str, tuple[int, int]]


def serialize(model: Source) -> Path | bytes:
    if isinstance(model, str | os.PathLike):
        return Path(expand_home(model))
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if hasattr(model, "SerializeToString"):
        return model.SerializeToString()
    if hasattr(model, "graph_signature"):
        archive = io.BytesIO()
        importlib.import_module("torch.export").save(model, archive)
        return archive.getvalue()
    raise TypeError(
        f"a model is a path, the bytes of an ONNX or .pt2 file, an onnx.ModelProto or a "
        f"torch.export.ExportedProgram, not a {type(model).__name__}"
    )


@contextlib.contextmanager
def memory_file(name: str) -> Iterator[Path]:
    """Yields the path of a file that is on no disk, and that no other user can open."""
    descriptor = _native.open_memory_file(name)
    try:
        yield _DESCRIPTORS / str(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def model_file(model: Path | bytes, name: str = "the model") -> Iterator[bytes]:
    """Yields a path to the model. Errors call a file in memory `name`."""
    if isinstance(model, Path):
        yield encode_path(model)
        return
    with memory_file("model.pt2" if model.startswith(b"PK") else "model.onnx") as path:
        path.write_bytes(model)
        try:
            yield encode_path(path)
        except Error as error:
            message = re.sub(rf"{path}\b", lambda _: name, str(error))
            if f"external data {_DESCRIPTORS}" in message:
                message = (
                    f"{name} keeps its weights in other files, which cannot be found from memory; "
                    f"give the path of the .onnx file"
                )
            error.args = (message,)
            raise


def to_ranges(dims: Dims | None) -> Ranges:
    ranges = {}
    for name, size in (dims or {}).items():
        try:
            least, most = size if isinstance(size, tuple | list) else (size, size)
            ranges[name] = (operator.index(least), operator.index(most))
        except (TypeError, ValueError):
            raise TypeError(f"the dim {name!r} takes a size or (min, max), not {size!r}") from None
    return ranges


def to_shapes(shapes: Mapping[str, Sequence[int]] | None) -> dict[str, list[int]]:
    return {name: list(map(operator.index, shape)) for name, shape in (shapes or {}).items()}


def to_constants(
    context: _native.Context, path: bytes, bind: Mapping[str, Any] | None
) -> dict[str, Any]:
    """Gives Python's own numbers the types of their inputs."""
    if not bind:
        return {}
    ports = json.loads(_native.describe_model(context, path))["inputs"]
    types = {port["name"]: port["dtype"] for port in ports}
    return {name: _native.to_numpy(name, bind[name], types.get(name, "")) for name in bind}
