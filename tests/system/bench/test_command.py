"""The benchmark from end to end, on a small model that stands in for one of the eight."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from bench.engines.tenon import TenonEngine
from bench.parts.interface import Plan
from bench.parts.peak import measure_share_of_peak
from support.onnx_models import make_model, node, random_tensor

WEIGHTS_MIB = 8


@pytest.fixture
def bench(tenon, tmp_path, pytestconfig):
    cache = tmp_path / "tenon" / "bench"
    cache.mkdir(parents=True)
    inputs = {"x": random_tensor(2, 1024)}
    weights = {"w": random_tensor(1024, 256 * WEIGHTS_MIB)}
    model = make_model([node("MatMul", ["x", "w"], ["y"])], inputs, constants=weights)
    onnx.save(model, cache / "resnet18.onnx")
    np.savez(cache / "resnet18.inputs.npz", **inputs)

    def run(module, *arguments):
        return subprocess.run(
            [sys.executable, "-m", module, *map(str, arguments)],
            cwd=pytestconfig.rootpath,
            env=tenon.environment | {"TENON_BIN": str(tenon.binary), "XDG_CACHE_HOME": tmp_path},
            capture_output=True,
            text=True,
            check=False,
        )

    return run


@pytest.mark.unsanitized("it loads the runtime into Python")
def test_parts_go_into_one_file_from_which_the_plot_is_drawn(bench, tmp_path):
    results, plot = tmp_path / "results.json", tmp_path / "plot.svg"
    results.write_text('{"matmul": "from an earlier run"}')
    process = bench(
        *("bench", "--parts", "speed", "start", "compile", "--models", "resnet18"),
        *("--target=llvm", "--peers=tvm", "--rounds=1", "--turn-seconds=0.01", "--json", results),
    )
    assert process.returncode == 0, process.stderr
    assert "TVM failed on ResNet-18: the package apache-tvm is not installed" in process.stdout

    document = json.loads(results.read_text())
    assert document["matmul"] == "from an earlier run"
    assert document["compile"]["ResNet-18"]["peak_mib"]["median"] > WEIGHTS_MIB
    start = document["start"][0]["models"]["ResNet-18"]
    # The weights count, and Python with its imports, which is far larger, does not.
    assert WEIGHTS_MIB <= start["tenon_mib"]["median"] < 3 * WEIGHTS_MIB
    assert start["baseline_mib"]["median"] >= WEIGHTS_MIB

    assert bench("bench.plot", results, plot).returncode == 0
    speed = document["speed"][0]["against"]["ONNX Runtime"]["models"]["resnet18"]["median"]
    texts = [element.text for element in ElementTree.parse(plot).iter()]
    assert {"ResNet-18", "2 threads", f"{speed:.2f}"} <= set(texts)


def test_a_file_that_is_no_report_is_left_alone(bench, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    process = bench("bench", "--json", notes)
    assert process.returncode == 2
    assert f"cannot add to {notes}" in process.stderr
    assert notes.read_text() == "mine"


def test_a_product_is_set_against_the_peak_of_the_same_round(tenon, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    plan = Plan([TenonEngine(tenon.binary, "llvm", tmp_path)], [1], rounds=1, turn_seconds=0)
    figures = measure_share_of_peak(plan, side=64).document
    assert len(figures) == 2
    for row in figures.values():
        share = row["gflop_per_s"].median / row["peak_gflop_per_s"].median
        assert row["share"].median == pytest.approx(share)
