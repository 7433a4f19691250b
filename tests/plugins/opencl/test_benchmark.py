"""The comparison with CLBlast."""

import json
import subprocess
import sys

import pytest


@pytest.mark.slow
def test_it_checks_both_products_and_reports_a_ratio(tenon, pytestconfig):
    process = subprocess.run(
        [sys.executable, "-m", "bench.opencl", "--sizes", "33x17x65", "--rounds", "1", "--json"],
        cwd=pytestconfig.rootpath,
        env=tenon.environment | {"TENON_BIN": str(tenon.binary)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert process.returncode == 0, process.stderr
    report = json.loads(process.stdout)
    result = report["models"]["matmul-33x17x65"]["Tenon (opencl)"]
    assert report["baseline"] == "CLBlast"
    assert result["error"] < 1e-5
    assert result["speed"]["median"] > 0
