"""Compiling."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tenon import _native
from tenon._artifact import Artifact
from tenon._context import FilePath, encode_path, open_compiler_context, open_runtime_context
from tenon._errors import Error
from tenon._model import Model
from tenon._source import (
    Dims,
    Ranges,
    Source,
    model_file,
    serialize,
    to_constants,
    to_ranges,
    to_shapes,
)
from tenon._warnings import warn
from tenon.ir import Graph

Target = str | Mapping[str, Any]
Targets = Target | Sequence[Target]


def compile(
    model: Source | Graph,
    target: Targets | None = None,
    *,
    dims: Dims | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    bind: Mapping[str, Any] | None = None,
    state: Mapping[str, str] | None = None,
    weights: str | None = None,
    recipe: FilePath | None = None,
    host: str | None = None,
    opt_level: int | None = None,
    enable_passes: Iterable[str] | None = None,
    disable_passes: Iterable[str] | None = None,
    threads: int | None = None,
    config: FilePath | None = None,
    tuning: FilePath | None = None,
    report: FilePath | None = None,
    seed: int | None = None,
) -> Model:
    """Compiles a model file or its bytes, an onnx.ModelProto, an ExportedProgram or an ir.Graph.

    The keywords are the options of `tenon compile`, and win over the config files.

    target: one, or a list in order of preference: "cuda, llvm" or ["cuda", "llvm"].
    dims: sizes of the model's named dims, or ranges with both ends included: {"seq": (1, 512)}.
    shapes: whole shapes, by the input's name.
    bind: inputs that become constants.
    state: inputs, and the outputs that they are in a session's next run: {"past.*": "present.*"}.
    weights: a format to quantise them to: "int8", "int4", "float16" or an encoding's name.
    recipe: a file that `tenon.quantize` wrote, to quantise as it did.
    threads: how many compile the model, and run it.
    tuning: a file of records that `tenon tune` wrote.
    report: where to write an HTML page of what the compiler did.
    seed: for random operators; by default a random one. It is not saved.
    """
    settings = compiler_settings(target, host, opt_level, enable_passes, disable_passes, threads)
    context = open_compiler_context(config, settings)
    runtime = open_runtime_context(config, threads)
    options = compile_options(tuning, report, state, weights, recipe)
    if isinstance(model, Graph):
        if dims or shapes or bind:
            raise Error("a graph's sizes are settled; give dims, shapes and bind to tenon.ir.load")
        write = functools.partial(_native.compile_graph, context, model._handle)
        return Model(_write_artifact(write, options), runtime, seed)
    with model_file(serialize(model)) as path:
        artifact = compile_file(
            context,
            path,
            to_ranges(dims),
            shapes=to_shapes(shapes),
            bound=to_constants(context, path, bind),
            options=options,
        )
    return Model(artifact, runtime, seed)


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


def compile_file(
    context: _native.Context,
    path: bytes,
    dims: Ranges,
    *,
    shapes: dict[str, list[int]] | None = None,
    bound: dict[str, Any] | None = None,
    samples: dict[str, Any] | None = None,
    options: _native.CompileOptions | None = None,
) -> Artifact:
    """The arguments are members of ImportRequest (core/ir/text/wire.h)."""

    def write(artifact: bytes, options: _native.CompileOptions) -> list[str]:
        request = shapes or {}, dims, bound or {}, samples or {}
        return _native.compile(context, path, artifact, *request, options)

    return _write_artifact(write, options or compile_options())


def compile_options(
    tuning: FilePath | None = None,
    report: FilePath | None = None,
    state: Mapping[str, str] | None = None,
    weights: str | None = None,
    recipe: FilePath | None = None,
) -> _native.CompileOptions:
    files = encode_path(tuning or ""), encode_path(report or "")
    return _native.CompileOptions(
        *files, state_pairs(state), weights or "", encode_path(recipe or "")
    )


def state_pairs(state: Mapping[str, str] | None) -> list[tuple[str, str]]:
    pairs = list(dict(state or {}).items())
    if not all(isinstance(name, str) for pair in pairs for name in pair):
        raise TypeError(f"state maps the names of inputs to those of outputs, unlike {state!r}")
    return pairs


def _write_artifact(
    compile_to: Callable[[bytes, _native.CompileOptions], list[str]],
    options: _native.CompileOptions,
) -> Artifact:
    """`compile_to` takes the artifact's path, and gives warnings."""

    def write(artifact: bytes) -> None:
        for warning in compile_to(artifact, options):
            warn(warning)

    return Artifact.written_by(write)
