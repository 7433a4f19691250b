"""Published models, each compiled once with no flags, against ONNX Runtime at 30 sizes."""

import onnxruntime
import pytest

import tenon
from bench.accuracy import TOLERANCE
from bench.published import PUBLISHED_MODELS
from support.oracle import assert_outputs_match

pytestmark = pytest.mark.slow

SMALL_MODELS = ["ocr-detector", "ocr-recogniser", "diacritiser", "yolo"]
CASES = [(name, "llvm") for name in PUBLISHED_MODELS] + [
    (f"published.{name}", target) for name in SMALL_MODELS for target in ("opencl", "vulkan")
]


@pytest.mark.parametrize(("name", "target"), CASES)
def test_one_artifact_matches_onnxruntime_at_every_size(name, target):
    model = PUBLISHED_MODELS[name]
    if not model.is_cached():
        pytest.fail(f"{model.onnx_path} is missing: run `make test-full PART=models`", False)
    compiled = tenon.compile(model.onnx_path, target)
    assert list(compiled.description["placement"]) == [target]
    peer = onnxruntime.InferenceSession(model.onnx_path)
    names = [port.name for port in peer.get_outputs()]
    for feed in model.feeds():
        expected = dict(zip(names, peer.run(None, feed), strict=True))
        assert_outputs_match(compiled.run(feed), expected, TOLERANCE)
