"""Many architectures, from both of PyTorch's exporters, each at several sizes from one artifact."""

import numpy as np
import onnx
import pytest

from bench.accuracy import TOLERANCE
from bench.catalog import ARCHITECTURE_EXPORTS, DECODING_STEPS
from bench.tensors import load_tensors
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

pytestmark = pytest.mark.slow

# The least size that is tried for each dim. Its greatest is the sample's.
LEAST = {"batch": 1, "seq": 1, "target": 1, "height": 33, "width": 40, "samples": 101}


def by_name(exports):
    return pytest.mark.parametrize("export", exports, ids=[each.name for each in exports])


def named_axes(export):
    """Returns, for each input, the name of each axis, or "" for a fixed one."""
    graph = onnx.load(export.onnx_path, load_external_data=False).graph
    return {
        port.name: [dim.dim_param for dim in port.type.tensor_type.shape.dim]
        for port in graph.input
    }


@by_name(ARCHITECTURE_EXPORTS)
def test_one_artifact_matches_onnxruntime_at_its_least_and_greatest_sizes(
    tenon, compile_cached, export
):
    sample = load_tensors(export.inputs_path)
    axes = named_axes(export)
    greatest = {
        dim: size
        for name, dims in axes.items()
        for dim, size in zip(dims, sample[name].shape, strict=True)
        if dim
    }
    artifact = compile_cached(
        export, *(f"--dim={dim}={LEAST[dim]}..{size}" for dim, size in greatest.items())
    )
    # A detector has no open dim, and finds other objects in the negative of its image.
    other = {
        name: sample[name][tuple(slice(LEAST.get(dim)) for dim in dims)]
        if greatest
        else 1 - sample[name]
        for name, dims in axes.items()
    }
    for inputs in (sample, other):
        expected = run_onnxruntime(export.onnx_path, inputs)
        assert all(output.size for output in expected.values())
        assert_outputs_match(run_tenon(tenon, artifact, inputs), expected, TOLERANCE)


@by_name(DECODING_STEPS)
def test_one_artifact_decodes_with_a_growing_cache(tenon, compile_cached, export):
    artifact = compile_cached(export, "--dim=seq=1..16", "--dim=past=0..48", "--dim=total=1..64")
    sample = load_tensors(export.inputs_path)
    cache = {name: array[:, :, :0] for name, array in sample.items() if name.startswith("past.")}
    # "The quick brown fox"
    tokens = np.array([[464, 2068, 7586, 21831]])
    for total in range(4, 8):
        inputs = {"input_ids": tokens, "attention_mask": np.ones((1, total), np.int64), **cache}
        outputs = run_tenon(tenon, artifact, inputs)
        assert_outputs_match(outputs, run_onnxruntime(export.onnx_path, inputs), TOLERANCE)
        cache = {name: outputs[name.replace("past.", "present.")] for name in cache}
        tokens = outputs["logits"][:, -1:].argmax(axis=2)
