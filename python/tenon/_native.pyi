"""The C++ in python/native. JSON documents are those of core/abi/runtime.h, and paths are bytes."""

from collections.abc import Callable
from mmap import mmap
from typing import Any

from numpy.typing import NDArray

VERSION: str

class Context:
    def __init__(self, options: str, /) -> None: ...
    def config(self) -> str: ...
    def plugins(self) -> str: ...
    def functions(self) -> str: ...
    def probe(self, target: str, /) -> str: ...
    def call(self, name: str, arguments: tuple[Any, ...], /) -> object: ...
    def register(self, name: str, function: Callable[..., Any], /) -> None: ...

class Runner:
    """A loaded model, which gives its outputs in order."""

    def __init__(self, context: Context, path: bytes, options: str, /) -> None: ...
    @property
    def description(self) -> dict[str, Any]: ...
    def check(self, inputs: dict[str, Any], /) -> None:
        """Raises the InputError that `run` would."""
    def run(self, inputs: dict[str, Any], /) -> list[Any]: ...
    def run_into(self, inputs: dict[str, Any], outputs: dict[str, Any], /) -> list[Any]: ...
    def call(self, inputs: tuple[Any, ...], named_inputs: dict[str, Any], /) -> object: ...

def compile(
    context: Context,
    model: bytes,
    artifact: bytes,
    shapes: dict[str, list[int]],
    dims: dict[str, tuple[int, int]],
    bound: dict[str, Any],
    samples: dict[str, Any],
    /,
) -> list[str]:
    """Returns the warnings."""

def describe_artifact(path: bytes, /) -> str: ...
def describe_model(context: Context, path: bytes, /) -> str: ...
def to_numpy(input_name: str, value: object, dtype: str, /) -> NDArray[Any]:
    """Returns what a Runner would read. `dtype` is for Python's own numbers, and may be empty."""

def write_file(path: bytes, contents: bytes | mmap, /) -> None:
    """Writes it whole or not at all."""
