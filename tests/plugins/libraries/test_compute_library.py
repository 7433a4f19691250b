"""What is particular to the Arm Compute Library, which runs under QEMU."""

import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.aarch64 import LIBRARY_FOLDERS, EmulatedTenon
from support.commands import run
from support.layers import Layers
from support.oracle import assert_outputs_match
from support.outlier_cases import Outliers
from support.step_cases import patterns_behind_steps


def one_convolution():
    m = Layers()
    m.conv("conv", m.input(1, 32, 8, 8), (32, 32, 3, 3), pads=[1, 1, 1, 1])
    return m


def test_it_adds_takes_maxima_and_reshapes(compute_library):
    m = Layers()
    x = m.input(2, 3, 7)
    m.op("add", "Add", x, m.input(2, 3, 7))
    m.op("add row", "Add", (7,), x)
    m.op("max", "Max", x, m.input(2, 3, 7))
    m.op("relu", "Relu", m.input(5, 8))
    m.op("reshape", "Reshape", x, np.array([7, 6]))
    m.op("column", "Add", x, m.input(2, 3, 1))
    m.conv("grouped", m.input(1, 4, 5, 5), (4, 2, 3, 3), bias=False, group=2)
    m.conv("framed", m.input(1, 4, 5, 5), (4, 4, 1, 1), bias=False, pads=[1, 1, 1, 1])
    m.conv("causal", m.input(2, 4, 6), (4, 1, 3), bias=False, group=4, pads=[2, 0])
    compute_library.check(m)
    assert compute_library.calls.keys() == {"add", "add row", "max", "relu", "reshape"}
    reasons = {"column": "broadcasts", "grouped": "grouped", "framed": "1x1", "causal": "left"}
    for name, reason in reasons.items():
        assert re.search(f"not on compute-library: '{name}': .*{reason}", compute_library.summary)


def test_an_output_depends_on_its_own_window_alone(compute_library):
    m = Outliers(channels=32, filters=12, side=18)
    compute_library.compile(m.model(), "--dump-code", "code")
    (calls,) = (compute_library.compiler.directory / "code").rglob("*calls.txt")
    assert "may_use_winograd" in calls.read_text()
    m.check(compute_library.run(m.inputs)["y"])


@pytest.mark.slow
def test_nothing_flips_a_comparison_a_rounding_or_a_cast(compute_library):
    m, expected = patterns_behind_steps(seed=0, rounds=2)
    compute_library.compile(m.model())
    assert_outputs_match(compute_library.run(m.inputs), expected, tolerance=0)


def test_for_another_host_it_takes_nothing_and_says_why(tenon):
    onnx.save(one_convolution().model(), tenon.directory / "model.onnx")
    targets = "compute-library, llvm -mtriple=x86_64-linux-gnu"
    process = tenon.ok("compile", "model.onnx", "--target", targets)
    assert "it runs on aarch64, and the host is x86_64" in process.stdout + process.stderr
    assert list(tenon.json("inspect", "model.tenon")["placement"]) == ["llvm"]


@pytest.mark.parametrize("name", ["acl", "arm-compute-lib"])
def test_its_other_names_are_errors_that_give_the_right_one(tenon, name):
    onnx.save(one_convolution().model(), tenon.directory / "model.onnx")
    process = tenon("compile", "model.onnx", "--target", f"{name}, llvm")
    assert process.returncode == 1
    assert "its name in Tenon is 'compute-library'" in process.stderr


def test_an_installation_needs_no_shared_copy_of_the_library(compute_library, tenon, tmp_path):
    compute_library.compile(one_convolution().model())
    others = tmp_path / "libraries"
    others.mkdir()
    for library in (each for folder in LIBRARY_FOLDERS for each in folder.glob("*.so.*")):
        if "arm_compute" not in library.name:
            (others / library.name).symlink_to(library)
    runtime = EmulatedTenon(tenon, library_folders=[others])
    # Unlike the build folder, an installation does not record where the libraries were.
    build = runtime.program.parent.parent
    subprocess.run(["cmake", "--install", build, "--prefix", tmp_path / "board"], check=True)
    runtime.program = tmp_path / "board" / "bin" / "tenon"
    runtime.ok("bench", "model.tenon", "--repeat", 1)


def test_an_applications_own_scheduler_is_left_alone(compute_library, tenon):
    compute_library.compile(one_convolution().model())
    assert compute_library.calls
    runtime = EmulatedTenon(tenon)
    build = runtime.program.parent.parent
    unpacked = LIBRARY_FOLDERS[1].parents[1]
    (library,) = build.glob("lib*/**/libtenon_runtime.so")
    runtime.program = tenon.directory / "application"
    run(
        *("aarch64-linux-gnu-g++", "-std=c++17", "-o", runtime.program),
        Path(__file__).with_name("application_scheduler.cc"),
        *(f"-I{build}/include", f"-I{unpacked}/include", f"-I{unpacked}/include/aarch64-linux-gnu"),
        *(library, f"-Wl,-rpath,{library.parent}", f"-L{LIBRARY_FOLDERS[1]}"),
        *("-larm_compute", "-larm_compute_core", "-Wl,--allow-shlib-undefined"),
    )
    assert runtime.ok("model.tenon").stdout == "kept, 3 threads\n"
