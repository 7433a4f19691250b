"""Xenova/all-MiniLM-L6-v2 as published, with a batch and a length that are settled at run time."""

import numpy as np
import pytest

from bench.accuracy import TOLERANCE
from bench.catalog import PUBLISHED_MINILM
from bench.tensors import load_tensors
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

pytestmark = pytest.mark.slow


def sample_of_size(batch, length):
    """Repeats the sample's text, and pads the end of each row by more than the one before."""
    sample = load_tensors(PUBLISHED_MINILM.inputs_path)
    is_text = sample["attention_mask"] == 1
    padding = np.arange(1, batch + 1)[:, np.newaxis] * length // 5
    kept = np.arange(length) < length - padding
    return {name: np.resize(values[is_text], kept.shape) * kept for name, values in sample.items()}


def test_one_artifact_matches_onnxruntime_at_several_batches_and_lengths(
    tenon, compile_cached, subtests
):
    artifact = compile_cached(
        PUBLISHED_MINILM, "--dim", "batch_size=1..4", "--dim", "sequence_length=1..512"
    )
    for batch, length in ((1, 1), (4, 17), (3, 128), (1, 512)):
        with subtests.test(batch=batch, length=length):
            inputs = sample_of_size(batch, length)
            expected = run_onnxruntime(PUBLISHED_MINILM.onnx_path, inputs)
            assert_outputs_match(run_tenon(tenon, artifact, inputs), expected, TOLERANCE)
