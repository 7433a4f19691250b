"""The package among others: its command, their plugins, and the order of imports."""

import ast
import json
import os
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import tenon
from support.commands import run

ROOT = Path(__file__).resolve().parents[2]
COMMAND = [sys.executable, "-m", "tenon"]
# Each library is used as soon as it is imported, and again once all are.
USE_IN_ORDER = """
    import sys
    import numpy as np

    path, sample, *order = sys.argv[1:]
    image = np.load(sample)
    scores = []

    def use_onnx():
        import onnx
        onnx.checker.check_model(onnx.shape_inference.infer_shapes(onnx.load(path)))

    def use_onnxruntime():
        import onnxruntime
        scores.append(onnxruntime.InferenceSession(path).run(None, {"image": image})[0])

    def use_tenon():
        import tenon
        scores.append(tenon.compile(path)(image))

    def use_torch():
        import torch
        ones = torch.ones(64, 64)
        assert (ones @ ones == 64).all()

    for name in order * 2:
        globals()[f"use_{name}"]()
    np.testing.assert_allclose(scores, [scores[0]] * 4, atol=1e-5)
"""


def use_in_order(python, order, **options):
    demo = ROOT / "examples" / "demo"
    python(USE_IN_ORDER, demo / "digits.onnx", demo / "sample.npy", *order.split(), **options)


@pytest.mark.parametrize("order", ["tenon onnx onnxruntime", "onnxruntime onnx tenon"])
def test_it_shares_a_process_with_onnx_and_onnxruntime(python, order):
    use_in_order(python, order)


@pytest.mark.slow
@pytest.mark.parametrize("order", ["tenon torch onnx onnxruntime", "onnxruntime onnx torch tenon"])
def test_it_shares_a_process_with_pytorch_too(python, python_with_torch, order):
    use_in_order(python, order, interpreter=python_with_torch)


@pytest.mark.slow
def test_pytorchs_tensors_are_read_and_written_in_place(python, python_with_torch):
    script = """
        import tracemalloc, onnx.parser, tenon, torch

        for name, dtype in [("float", torch.float32), ("bfloat16", torch.bfloat16)]:
            model = tenon.compile(onnx.parser.parse_model(f'''
                <ir_version: 8, opset_import: ["" : 18]>
                negate ({name}[256, 256] x) => ({name}[256, 256] y) {{ y = Neg(x) }}'''))
            x, y = torch.randn(2, 256, 256).to(dtype)
            for given in (x.T, x[:1].expand(256, 256), x.clone().requires_grad_(), x):
                model.run({"x": given}, out={"y": y})
                assert torch.equal(y, -given)
            tracemalloc.start()
            model.run({"x": x}, out={"y": y})
            assert tracemalloc.get_traced_memory()[1] < x.nbytes / 10
            tracemalloc.stop()
    """
    python(script, interpreter=python_with_torch)


def test_only_the_backend_imports_onnx(python):
    python("""
        import sys, tenon
        assert "onnx" not in sys.modules
        assert tenon.backend.supports_device("CPU")
    """)


def test_the_stubs_name_what_the_module_has():
    def compare(stub, actual):
        declared = {
            each.target.id if isinstance(each, ast.AnnAssign) else each.name: each
            for each in stub.body
            if isinstance(each, ast.AnnAssign | ast.ClassDef | ast.FunctionDef)
        }
        public = [{name for name in names if name[0] != "_"} for names in (declared, vars(actual))]
        assert public[0] == public[1]
        for name, each in declared.items():
            if isinstance(each, ast.ClassDef):
                compare(each, getattr(actual, name))

    compare(ast.parse((ROOT / "python" / "tenon" / "_native.pyi").read_text()), tenon._native)


def test_the_command_keeps_its_version_and_exit_statuses():
    assert run(*COMMAND, "--version") == f"tenon {tenon.__version__}\n"
    assert subprocess.run([*COMMAND, "compile"], capture_output=True, check=False).returncode == 2
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        process = subprocess.run([*COMMAND, "config"], stdout=closed, check=False)
    assert process.returncode == -signal.SIGPIPE


def test_plugins_are_found_by_other_packages_entry_points(monkeypatch, tmp_path):
    site = tmp_path / "site"
    shutil.copytree(Path(tenon.__file__).parent / "lib/tenon/plugins/onnx", site / "acme" / "onnx")
    manifest = site / "acme" / "onnx" / "plugin.toml"
    manifest.write_text(manifest.read_text().replace('".onnx"', '".acme"'))
    (site / "acme" / "__init__.py").write_text("raise SystemExit('this is never imported')")
    (site / "acme-1.dist-info").mkdir()
    (site / "acme-1.dist-info" / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (site / "acme-1.dist-info" / "entry_points.txt").write_text(
        "[tenon.plugins]\nacme = acme\nbroken = absent.package\n"
    )
    shutil.copy(ROOT / "examples" / "demo" / "digits.onnx", "digits.acme")
    assert str(site) not in subprocess.check_output(
        [*COMMAND, "plugins", "list", "--json"], text=True
    )

    monkeypatch.syspath_prepend(site)
    with pytest.warns(RuntimeWarning, match="the plugin 'broken' is ignored"):
        assert tenon.compile("digits.acme").inputs[0].name == "image"
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=":")
    listed = json.loads(subprocess.check_output([*COMMAND, "plugins", "list", "--json"]))
    assert listed[0]["folder"] == str(manifest.parent)


def test_a_failed_installation_names_the_packages_that_it_needs():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["scikit-build"]
    named = settings["messages"]["after-failure"].partition("apt-get install")[2].split()
    lists = [ROOT / "scripts" / "packages" / f"{name}.txt" for name in ("product", "wheel")]
    needed = {line for each in lists for line in each.read_text().splitlines() if "#" not in line}
    assert set(named) - {"\\"} == needed - {"ccache", "git"}


def test_cmake_leaves_the_package_out_without_nanobind(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(Alone NONE)\nset(TENON_COMPILER ON)\n"
        f'add_subdirectory("{ROOT}/python" python)\n'
    )
    configure = ["cmake", "-S", project, "-B", "out", "-DCMAKE_DISABLE_FIND_PACKAGE_nanobind=ON"]
    configure.append(f"-DPython_EXECUTABLE={sys.executable}")
    assert run(*configure).count("The Python package is left out: it needs") == 1
    with pytest.raises(AssertionError, match="TENON_PYTHON is ON, but"):
        run(*configure, "-DTENON_PYTHON=ON")
