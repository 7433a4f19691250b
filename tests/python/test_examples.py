"""The examples with published weights, which they download."""

import os
from pathlib import Path

import pytest

from support.commands import run

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
# Each test has a home of its own, which would download everything again.
DOWNLOADS = os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface"))


@pytest.fixture(autouse=True)
def shared_downloads(monkeypatch):
    monkeypatch.setenv("HF_HOME", DOWNLOADS)
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")


def scored_lines(output):
    """Returns the text and the number of each line that is a number and then text."""
    rows = [line.split(maxsplit=1) for line in output.splitlines() if line.startswith(" ")]
    return {row[1]: float(row[0]) for row in rows if row[0].lstrip("-").replace(".", "").isdigit()}


def test_image_classification_agrees_with_pytorch(python_with_torch):
    photo = next(python_with_torch.parents[1].glob("lib/*/site-packages/sklearn/*/*/flower.jpg"))
    script = (EXAMPLES / "image_classification" / "classify.py").read_text()
    on_pytorch = script.replace("model(image[None])", "network(image[None]).detach().numpy()")
    assert on_pytorch != script
    actual, expected = (
        scored_lines(run(python_with_torch, "-c", each, photo)) for each in (script, on_pytorch)
    )
    assert len(actual) == 3
    assert actual == pytest.approx(expected, abs=2e-4)


def test_sentence_embeddings_agree_with_onnxruntime(python_with_torch):
    script = (EXAMPLES / "sentence_embeddings" / "search.py").read_text()
    on_onnxruntime = script.replace("import tenon as", "import onnxruntime as")
    assert on_onnxruntime != script
    actual, expected = (
        scored_lines(run(python_with_torch, "-c", each)) for each in (script, on_onnxruntime)
    )
    assert len(actual) == 4
    assert next(iter(actual)).startswith("Bamboo")
    assert actual == pytest.approx(expected, abs=2e-4)
