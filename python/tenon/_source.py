"""Models that are yet to be compiled, as callers give them."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from tenon._context import FilePath, encode_path
from tenon._errors import Error


class ModelProto(Protocol):
    """onnx.ModelProto, without depending on that package."""

    def SerializeToString(self) -> bytes: ...  # noqa: N802 (protobuf's name)


Source = FilePath | bytes | bytearray | memoryview | ModelProto


def serialize(model: Source) -> Path | bytes:
    if isinstance(model, str | os.PathLike):
        return Path(os.fsdecode(model))
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if hasattr(model, "SerializeToString"):
        return model.SerializeToString()
    raise TypeError(
        f"a model is a path, the bytes of an ONNX file or an onnx.ModelProto, not a "
        f"{type(model).__name__}"
    )


@contextlib.contextmanager
def model_file(model: Path | bytes, name: str = "the model") -> Iterator[bytes]:
    """Yields a path to the model. Errors call a temporary file `name`."""
    if isinstance(model, Path):
        yield encode_path(model)
        return
    with tempfile.TemporaryDirectory(prefix="tenon-") as folder:
        path = Path(folder) / "model.onnx"
        path.write_bytes(model)
        try:
            yield encode_path(path)
        except Error as error:
            message = str(error).replace(str(path), name)
            if folder in message:
                message = (
                    f"{name} keeps its weights in other files, which cannot be found from memory; "
                    f"give the path of the .onnx file"
                )
            error.args = (message,)
            raise
