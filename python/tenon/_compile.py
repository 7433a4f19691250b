"""Compiling."""

import json
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tenon import _native
from tenon._artifact import Artifact
from tenon._context import FilePath, encode_path, open_compiler_context, open_runtime_context
from tenon._errors import warn
from tenon._model import Model
from tenon._source import Source, model_file, serialize

Target = str | Mapping[str, Any]
Targets = Target | Sequence[Target]
Dims = Mapping[str, int | tuple[int, int]]
Ranges = dict[str, tuple[int, int]]


def compile(
    model: Source,
    target: Targets | None = None,
    *,
    dims: Dims | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    bind: Mapping[str, Any] | None = None,
    host: str | None = None,
    opt_level: int | None = None,
    enable_passes: Iterable[str] | None = None,
    disable_passes: Iterable[str] | None = None,
    threads: int | None = None,
    config: FilePath | None = None,
    tuning: FilePath | None = None,
    report: FilePath | None = None,
) -> Model:
    """Compiles a model file, the bytes of an ONNX file, or an onnx.ModelProto.

    The keywords are the options of `tenon compile`, and win over the config files.

    target: one, or a list in order of preference: "cuda, llvm" or ["cuda", "llvm"].
    dims: sizes of the model's named dims, or ranges with both ends included: {"seq": (1, 512)}.
    shapes: whole shapes, by the input's name.
    bind: inputs that become constants.
    threads: how many compile the model, and run it.
    tuning: a file of records that `tenon tune` wrote.
    report: where to write an HTML page of what the compiler did.
    """
    settings = compiler_settings(target, host, opt_level, enable_passes, disable_passes, threads)
    context = open_compiler_context(config, settings)
    runtime = open_runtime_context(config, threads)
    with model_file(serialize(model)) as path:
        artifact = compile_file(
            context,
            path,
            to_ranges(dims),
            shapes={k: [operator.index(size) for size in v] for k, v in (shapes or {}).items()},
            bound=_constants(context, path, bind) if bind else None,
            tuning=tuning,
            report=report,
        )
    return Model(artifact, runtime)


def compiler_settings(
    target: Targets | None = None,
    host: str | None = None,
    opt_level: int | None = None,
    enable_passes: Iterable[str] | None = None,
    disable_passes: Iterable[str] | None = None,
    threads: int | None = None,
) -> dict[str, Any]:
    def listed(names: Iterable[str] | None) -> list[str] | None:
        return [names] if isinstance(names, str) else None if names is None else list(names)

    def given(table: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in table.items() if value is not None}

    passes = {
        "opt-level": opt_level,
        "enable": listed(enable_passes),
        "disable": listed(disable_passes),
    }
    targets = [dict(target)] if isinstance(target, Mapping) else target
    runtime = None if threads is None else {"threads": threads}
    return given({"targets": targets, "host": host, "passes": given(passes), "runtime": runtime})


def to_ranges(dims: Dims | None) -> Ranges:
    ranges = {}
    for name, size in (dims or {}).items():
        try:
            least, most = size if isinstance(size, tuple | list) else (size, size)
            ranges[name] = (operator.index(least), operator.index(most))
        except (TypeError, ValueError):
            raise TypeError(f"the dim {name!r} takes a size or (min, max), not {size!r}") from None
    return ranges


def compile_file(
    context: _native.Context,
    path: bytes,
    dims: Ranges,
    *,
    shapes: dict[str, list[int]] | None = None,
    bound: dict[str, Any] | None = None,
    samples: dict[str, Any] | None = None,
    tuning: FilePath | None = None,
    report: FilePath | None = None,
) -> Artifact:
    """The arguments are members of ImportRequest (core/ir/text/wire.h) and of CompileOptions."""
    files = encode_path(tuning or ""), encode_path(report or "")

    def write(artifact: bytes) -> None:
        for warning in _native.compile(
            context, path, artifact, shapes or {}, dims, bound or {}, samples or {}, *files
        ):
            warn(warning)

    return Artifact.written_by(write)


def _constants(context: _native.Context, path: bytes, bind: Mapping[str, Any]) -> dict[str, Any]:
    """Gives Python's own numbers the types of their inputs."""
    ports = json.loads(_native.describe_model(context, path))["inputs"]
    types = {port["name"]: port["dtype"] for port in ports}
    return {name: _native.to_numpy(name, bind[name], types.get(name, "")) for name in bind}
