"""An installed provider, in a C program that links only ONNX Runtime."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from support.commands import build_project, run
from support.onnx_models import make_model, node, random_tensor

pytestmark = pytest.mark.unsanitized("ONNX Runtime would need the sanitizer too")

ROOT = Path(__file__).resolve().parents[3]


@pytest.fixture
def check_program(installed, tenon_binary, tmp_path):
    """Runs the example on a dense layer, with more variables in its environment."""
    settings = (tenon_binary.parents[1] / "CMakeCache.txt").read_text()
    (headers,) = re.findall("ONNXRUNTIME_INCLUDE_DIR:PATH=(.*)", settings)
    (library,) = (Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so.*")
    (tmp_path / "libonnxruntime.so.1").symlink_to(library)
    source, program = ROOT / "examples/onnxruntime_provider/main.c", tmp_path / "run"
    run("cc", source, f"-I{headers}", library, f"-Wl,-rpath,{tmp_path}", "-o", program)
    assert "tenon" not in run("readelf", "--dynamic", program).replace(str(tmp_path), "")

    x, weights = np.float32([[1, 2, 3]]), random_tensor(3, 4)
    nodes = [node("MatMul", ["x", "w"], ["product"]), node("Relu", ["product"], ["y"])]
    onnx.save(make_model(nodes, {"x": x}, constants={"w": weights}), tmp_path / "model.onnx")
    (provider,) = installed.binary.parents[1].rglob("libtenon_onnxruntime_provider.so")

    def check(**variables):
        environment = installed.environment | variables
        printed = run(program, provider, "model.onnx", 1, 2, 3, cwd=tmp_path, env=environment)
        np.testing.assert_allclose(np.float32(printed.split()), np.maximum(x @ weights, 0)[0], 1e-4)

    return check


def test_a_c_program_runs_a_model_on_tenon(check_program):
    check_program()


@pytest.mark.slow
def test_a_scaffolded_plugin_serves_onnx_runtime(check_program, installed, tmp_path):
    installed.ok("plugins", "new", "acme", "--kind", "target")
    build_project(tmp_path / "acme", tmp_path / "build", installed.binary.parents[1])
    run("cmake", "--install", tmp_path / "build")
    (tmp_path / "acme.toml").write_text('targets = ["acme"]\n[plugins]\ndisable = ["llvm"]\n')
    check_program(TENON_CONFIG=str(tmp_path / "acme.toml"))
