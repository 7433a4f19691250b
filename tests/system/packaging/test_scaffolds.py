"""What `tenon plugins new` writes, built against an installation."""

import json
from pathlib import Path

import pytest

from support.commands import build_project, run
from support.layers import Layers
from support.oracle import assert_matches_onnxruntime


@pytest.mark.parametrize("kind", ["library", pytest.param("target", marks=pytest.mark.slow)])
@pytest.mark.unsanitized("the plugin would need the sanitizer too")
def test_a_plugin_is_optimised_unless_a_build_type_is_given(prefix, tenon, tmp_path, kind):
    tenon.ok("plugins", "new", "acme", "--kind", kind)

    def are_optimised(*options):
        build = tmp_path / "build"
        settings = (f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
        run("cmake", "-GNinja", "-S", tmp_path / "acme", "-B", build, *settings, *options)
        commands = json.loads((build / "compile_commands.json").read_text())
        return {"-O3" in each["command"].split() for each in commands}

    assert are_optimised() == {True}
    assert are_optimised("-DCMAKE_BUILD_TYPE=Debug") == {False}


@pytest.mark.slow
def test_the_library_scaffold_takes_open_dims(installed, tmp_path):
    installed.ok("plugins", "new", "acme", "--kind", "library")
    build_project(tmp_path / "acme", tmp_path / "build", installed.binary.parents[1])
    run("cmake", "--install", tmp_path / "build")

    m = Layers()
    x = m.input(3, 5, 7)
    m.op("tanh", "Tanh", m.op("relu", "Relu", m.op("dense", "MatMul", x, (7, 4))))
    model = m.model(shapes={x: ["batch", "rows", 7]})
    options = ("--target", "acme", "--dim", "batch=1..8", "--dim", "rows=1..8")
    assert_matches_onnxruntime(installed, model, m.inputs, *options)


@pytest.mark.slow
def test_a_plugin_replaces_only_the_matmul_of_a_gpu_in_under_150_lines(installed, tmp_path):
    source = Path(__file__).resolve().parents[3] / "examples/gpu_matmul"
    assert sum(len(file.read_text().splitlines()) for file in source.iterdir()) < 150
    build_project(source, tmp_path / "build", installed.binary.parents[1])
    run("cmake", "--install", tmp_path / "build")

    m = Layers()
    x = m.input(3, 5, 7)
    m.op("softmax", "Softmax", m.op("relu", "Relu", m.op("dense", "MatMul", x, (7, 9))))
    model = m.model(shapes={x: ["batch", "rows", 7]})
    options = ("--target", "blocked", "--dim", "batch=1..8", "--dim", "rows=1..8")
    assert_matches_onnxruntime(installed, model, m.inputs, *options)
    installed.ok("compile", "model.onnx", *options)
    steps = installed.json("inspect", "model.tenon")["steps"]
    labels = [step["label"] for step in steps if step["kind"] == "launch"]
    assert labels == ["blocked_matmul", "softmax"]
    assert "0 failed" in installed.ok("plugins", "check", "blocked", "--only", "*matmul*").stdout
