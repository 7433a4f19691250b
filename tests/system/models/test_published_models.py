"""Published models, each compiled once with no flags, against ONNX Runtime at 30 sizes."""

import numpy as np
import onnxruntime
import pytest

import tenon
from bench.accuracy import TOLERANCE
from bench.published import PUBLISHED_MODELS
from support.oracle import assert_outputs_match

pytestmark = pytest.mark.slow

SMALL_MODELS = ["ocr-detector", "ocr-recogniser", "diacritiser", "yolo"]
# A driver that runs a GPU's kernels on the CPU takes about a minute for 300 of its steps.
MOST_LETTERS_ON_A_GPU = 32
CASES = [(name, "llvm") for name in PUBLISHED_MODELS] + [
    (f"published.{name}", target) for name in SMALL_MODELS for target in ("opencl", "vulkan")
]


@pytest.mark.parametrize(("name", "target"), CASES)
def test_one_artifact_matches_onnxruntime_at_every_size(name, target, monkeypatch):
    # PoCL would compile each kernel again for each size of its grid.
    monkeypatch.setenv("POCL_WORK_GROUP_SPECIALIZATION", "0")
    model = PUBLISHED_MODELS[name]
    if not model.is_cached():
        pytest.fail(f"{model.onnx_path} is missing: run `make test-full PART=models`", False)
    compiled = tenon.compile(model.onnx_path, target)
    assert list(compiled.description["placement"]) == [target]
    peer = onnxruntime.InferenceSession(model.onnx_path)
    names = [port.name for port in peer.get_outputs()]
    for feed in model.feeds():
        if target != "llvm" and np.size(feed.get("input_1")) > MOST_LETTERS_ON_A_GPU:
            continue
        expected = dict(zip(names, peer.run(None, feed), strict=True))
        assert_outputs_match(compiled.run(feed), expected, TOLERANCE)
