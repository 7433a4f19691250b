"""Quantising a model."""

import contextlib
import io
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon import _native, ir
from tenon._compile import Targets, compile, compiler_settings
from tenon._context import FilePath, encode_path, open_compiler_context
from tenon._errors import Error, InputError
from tenon._model import Model
from tenon._source import Dims, Source, memory_file
from tenon._warnings import warn

_SETTINGS = ("host", "opt_level", "enable_passes", "disable_passes", "threads")
_BAR_WIDTH = 24


@dataclass(frozen=True)
class Quantization:
    """What calibration found. Each pair is of the float model, and of the quantised one."""

    # By name, such as "int8" or "float".
    layers: dict[str, str]
    # Of each output on the held-out samples, as a share of its spread about its mean.
    errors: dict[str, float]
    # Of one run; None if the targets do not run here.
    seconds: tuple[float | None, float | None]
    # Of the artifact, in bytes.
    sizes: tuple[int, int]
    # As TOML.
    recipe: str


class QuantizedModel(Model):
    __module__ = "tenon"

    # None if there were no samples.
    quantization: Quantization | None = None


def quantize(
    model: Source | ir.Graph,
    samples: Iterable[Any] | None = None,
    target: Targets | None = None,
    *,
    weights: str | None = None,
    max_error: float | None = None,
    ranges: str = "headroom",
    goal: str = "speed",
    recipe: FilePath | None = None,
    save_recipe: FilePath | None = None,
    dims: Dims | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    bind: Mapping[str, Any] | None = None,
    config: FilePath | None = None,
    **options: Any,  # noqa: ANN401 (those of `compile`)
) -> QuantizedModel:
    """Calibrates a model on samples of its inputs, and compiles it with 8-bit layers.

    samples: each is a dict of arrays by input, a tuple of them in order, or the only input's.
    weights: quantises only those, to "int8", "int4", "float16" or an encoding. It needs no samples.
    max_error: of the outputs, as a share of their spread; layers stay in float to keep within it.
    ranges: how activations are clipped: "headroom", "min-max", "percentile" or "kl".
    goal: with "size", layers are quantised also where that makes them slower.
    recipe: a file whose layers stay as it says.
    save_recipe: where to write the decisions, for `tenon.compile(recipe=...)`.

    The other parameters are those of `tenon.compile`.
    """
    sizes: dict[str, Any] = {"dims": dims, "shapes": shapes, "bind": bind}
    if samples is None:
        if not (weights or recipe) or save_recipe or max_error is not None:
            raise Error('give samples to calibrate on, or only weights="int8", "int4" or "float16"')
        options |= {"weights": weights, "recipe": recipe, **sizes}
        return _as_quantized(compile(model, target, config=config, **options), None)
    if goal not in ("speed", "size"):
        raise Error(f'the goal is "speed" or "size", not {goal!r}')
    if max_error is not None and not max_error >= 0:
        raise Error(f"max_error must be at least 0, not {max_error}")

    if not isinstance(model, ir.Graph):
        model, sizes = ir.load(model, config=config, **sizes), {}
    settings = compiler_settings(target, **{name: options.get(name) for name in _SETTINGS})
    context = open_compiler_context(config, settings)
    with _spooled(samples, model) as (count, read), _progress_bar() as progress:
        wishes = weights or "", encode_path(recipe or ""), max_error, ranges, goal == "size"
        found = _native.plan_quantization(context, model._handle, count, read, progress, *wishes)
    for message in found.pop("warnings"):
        warn(message)
    found["errors"] = dict(found["errors"])
    quantization = Quantization(**found)
    if save_recipe:
        _native.write_file(encode_path(save_recipe), quantization.recipe.encode())
    with memory_file("recipe.toml") as path:
        path.write_bytes(quantization.recipe.encode())
        compiled = compile(model, target, config=config, recipe=path, **sizes, **options)
    return _as_quantized(compiled, quantization)


def _as_quantized(model: Model, quantization: Quantization | None) -> QuantizedModel:
    quantized = QuantizedModel(model._artifact, model._context, model._seed)
    quantized.quantization = quantization
    return quantized


def _by_name(sample: object, graph: ir.Graph) -> dict[str, Any]:
    ports = graph.inputs
    if not isinstance(sample, Mapping):
        arrays = sample if isinstance(sample, tuple | list) else [sample]
        if len(arrays) != len(ports):
            raise InputError(
                f"a sample has {len(arrays)} arrays, but the model takes {list(ports)};"
                " leave out any labels"
            )
        sample = dict(zip(ports, arrays, strict=True))
    return {
        name: _native.to_numpy(name, sample[name], port.dtype)
        for name, port in ports.items()
        if name in sample
    }


@contextlib.contextmanager
def _spooled(
    samples: Iterable[Any], graph: ir.Graph
) -> Iterator[tuple[int, Callable[[int], dict[str, Any]]]]:
    """Samples are read several times. A file holds them, since they may come only once."""
    with tempfile.TemporaryFile() as file:
        places = []
        for sample in [samples] if isinstance(samples, Mapping | np.ndarray) else samples:
            arrays = _by_name(sample, graph)
            places.append((file.seek(0, io.SEEK_END), {k: x.dtype for k, x in arrays.items()}))
            for array in arrays.values():
                np.save(file, array)

        def read(position: int) -> dict[str, Any]:
            start, types = places[position]
            file.seek(start)
            return {name: np.load(file).view(dtype) for name, dtype in types.items()}

        yield len(places), read


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    def show(activity: str, done: int, total: int) -> None:
        if not (sys.stderr and sys.stderr.isatty()):
            return
        if total:
            activity += f" [{'#' * (done * _BAR_WIDTH // total):{_BAR_WIDTH}}] {done} of {total}"
        print(f"\r\x1b[K{activity}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        show("", 0, 0)
