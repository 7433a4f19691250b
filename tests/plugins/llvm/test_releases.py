"""The plugin, on the release of LLVM that no whole build uses."""

import shutil
from pathlib import Path

import pytest

from support.commands import build_project, run
from support.conformance import check
from support.operator_cases import CASES
from support.oracle import assert_matches_onnxruntime

ROOT = Path(__file__).resolve().parents[3]
RELEASE = "20.1.8"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("micromamba"), reason="conda-forge's LLVM needs micromamba")
def test_llvm_20(tenon, tmp_path):
    llvm = ROOT / f".cache/llvm-{RELEASE}"
    if not (llvm / "lib/liblldELF.a").exists():
        packages = (f"llvmdev={RELEASE}", f"lld={RELEASE}", "zlib")
        run("micromamba", "create", "--yes", "--prefix", llvm, "-c", "conda-forge", *packages)
    # Its libraries need a newer C++ library than the system's.
    newer = llvm / "lib/libstdc++.so.6"
    options = [f"-D{name}_DIR={llvm}/lib/cmake/{name.lower()}" for name in ("LLD", "LLVM")]
    options += [f"-DCMAKE_CXX_STANDARD_LIBRARIES={newer}", "-DCMAKE_BUILD_TYPE=None"]
    options += ["-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_POSITION_INDEPENDENT_CODE=ON"]
    build_project(ROOT / "plugins/llvm", tmp_path / "build", tenon.binary.parents[1], *options)
    folder = tmp_path / "build/plugins/llvm"
    assert "libLLVM.so.20" in run("readelf", "-d", folder / "libtenon_llvm_codegen.so")

    tenon.environment |= {"LD_PRELOAD": str(newer), "TENON_PLUGIN_PATH": str(folder)}
    report = check(tenon, folder)
    assert (report.process.returncode, report.failed) == (0, {})
    for case in CASES.values():
        model, inputs, dims = case.build()
        assert_matches_onnxruntime(tenon, model, inputs, *dims)
