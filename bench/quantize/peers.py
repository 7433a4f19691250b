"""The models as other tools quantise them, on the same samples."""

import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx
from onnxruntime import quantization

from bench.catalog import cache_directory
from bench.int8.models import quantize_static
from bench.quantize.models import Trained
from bench.tensors import Tensors, load_tensors


def _calibration(model: Trained) -> list[Tensors]:
    return [load_tensors(path) for path in model.sample_paths("calibration")]


def by_onnxruntime(model: Trained, path: Path) -> None:
    """With a scale for each channel. Of a transformer, only the products, as its docs advise."""
    quantize_static(
        model.onnx_path,
        path,
        _calibration(model),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        op_types_to_quantize=["MatMul", "Gemm"] if model.is_transformer else None,
        extra_options={"MatMulConstBOnly": True},
    )


def by_onnxruntime_dynamically(model: Trained, path: Path) -> None:
    quantization.quantize_dynamic(model.onnx_path, path, per_channel=True)


def by_nncf(model: Trained, path: Path) -> None:
    import nncf

    nncf.set_log_level(logging.ERROR)
    samples = _calibration(model)
    quantized = nncf.quantize(
        onnx.load(model.onnx_path),
        nncf.Dataset(samples),
        subset_size=len(samples),
        model_type=nncf.ModelType.TRANSFORMER if model.is_transformer else None,
    )
    onnx.save(quantized, path)


def quantized_by(quantize: Callable[[Trained, Path], None], model: Trained) -> Path:
    path = cache_directory() / f"{model.name}.{quantize.__name__}.onnx"
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=cache_directory()) as folder:
            quantize(model, staged := Path(folder) / path.name)
            staged.replace(path)
    return path
