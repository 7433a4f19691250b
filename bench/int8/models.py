"""Benchmark models as ONNX Runtime's tools quantise them, and how close a result must stay."""

import logging
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
from onnxruntime import quantization

from bench.catalog import BENCHMARK_MODELS, Model, cache_directory
from bench.tensors import Tensors, load_tensors

# How much further from the float32 outputs than unoptimised ONNX Runtime an engine may be.
MOST_LOSS_RATIO = 1.5


def quantize_static(
    source: Path, destination: Path, samples: Iterable[Tensors], **options: object
) -> None:
    """Calibrates on `samples`. The options are those of ONNX Runtime's function."""
    remaining = iter(samples)
    reader = SimpleNamespace(get_next=lambda: next(remaining, None))
    quantization.quantize_static(source, destination, reader, **options)


def run_unoptimized(path: Path, inputs: Tensors) -> Tensors:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def loss_ratio(actual: Tensors, yardstick: Tensors, exact: Tensors) -> float:
    """Returns how many times as far from `exact` as `yardstick` the worst output is."""

    def distance(outputs: Tensors, name: str) -> float:
        return float(np.linalg.norm(outputs[name].astype(np.float64) - exact[name]))

    return float(np.max([distance(actual, name) / distance(yardstick, name) for name in exact]))


@dataclass(frozen=True)
class Int8Model(Model):
    """Weights have a scale for each channel. With `reduce_range` they use 7 bits."""

    source: Model
    is_dynamic: bool
    reduce_range: bool

    def add_to_cache(self) -> None:
        # The tools advise on every model, through the root logger.
        logging.getLogger().setLevel(logging.ERROR)
        options = {
            "per_channel": True,
            "reduce_range": self.reduce_range,
            "weight_type": quantization.QuantType.QInt8,
        }
        with tempfile.TemporaryDirectory(dir=cache_directory()) as directory:
            staged = Path(directory) / self.onnx_path.name
            if self.is_dynamic:
                quantization.quantize_dynamic(self.source.onnx_path, staged, **options)
            else:
                samples = [load_tensors(self.source.inputs_path)]
                options["activation_type"] = quantization.QuantType.QUInt8
                quantize_static(self.source.onnx_path, staged, samples, **options)
            shutil.copyfile(self.source.inputs_path, self.inputs_path)
            staged.replace(self.onnx_path)

    def loss_ratio(self, actual: Tensors) -> float:
        inputs = load_tensors(self.inputs_path)
        yardstick = run_unoptimized(self.onnx_path, inputs)
        return loss_ratio(actual, yardstick, run_unoptimized(self.source.onnx_path, inputs))


def int8_models(*, reduce_range: bool) -> list[Int8Model]:
    suffix = "int8-reduced" if reduce_range else "int8"
    return [
        Int8Model(
            f"{source.name}-{suffix}", f"{source.title}, {form}", source, dynamic, reduce_range
        )
        for source, form, dynamic in [
            (BENCHMARK_MODELS["resnet50"], "QDQ", False),
            (BENCHMARK_MODELS["minilm-l6"], "dynamic", True),
        ]
    ]
