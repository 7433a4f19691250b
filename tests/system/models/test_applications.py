"""Published packages, unchanged, under `python -m tenon.onnxruntime`."""

import numpy as np
import onnx
import onnxruntime
import pytest

import tenon
from bench.applications.files import FOLDER
from bench.applications.jobs import JOBS
from bench.applications.report import differences, run_job

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def files():
    if not (FOLDER / "complete").exists():
        pytest.fail(f"{FOLDER} is missing: run `make test-full PART=applications`", pytrace=False)


@pytest.mark.parametrize("name", JOBS)
def test_a_job_gives_onnxruntimes_answers(name, tmp_path, pytestconfig):
    job, python = JOBS[name], pytestconfig.rootpath / ".venv-bench" / "bin" / "python"
    actual, expected = (run_job(name, cache, python=python) for cache in (tmp_path, None))
    assert actual.engine.startswith("Tenon")
    assert not expected.engine.startswith("Tenon")
    assert not list(differences(actual.answers, expected.answers, job.tolerance))
    if job.has_stable_outputs:
        assert not list(differences(actual.first_results, expected.first_results, job.tolerance))


def test_kokoro_is_right_on_both_sides_of_its_phase():
    """Where there is no voice it takes the phase of bins that hold only rounding errors."""
    model = onnx.load(FOLDER / "kokoro" / "model.onnx")
    nodes = {
        node.name.removeprefix("/decoder/decoder/generator/"): node for node in model.graph.node
    }
    spectrum, phase = nodes["STFT"].output[0], nodes["Where_1"].output[0]
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, (spectrum, phase)))
    feed = {
        "input_ids": np.array([[0, 50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 158, 54, 46, 4, 0]]),
        "style": np.load(FOLDER / "kokoro" / "voices.npz")["plain"][0],
        "speed": np.ones(1, np.float32),
    }
    *expected, feed[phase] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)

    model.graph.node.remove(nodes["Where_1"])
    model.graph.output.pop()
    model.graph.input.append(onnx.helper.make_tensor_value_info(phase, 1, [1, 11, "frames"]))
    assert not list(differences(tenon.InferenceSession(model).run(None, feed), expected, 1e-2))
