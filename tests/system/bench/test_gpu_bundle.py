"""The bundle for a machine with an NVIDIA GPU, unpacked elsewhere and run on stand-ins."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile

import pytest

from bench.gpu.bundle import Bundle
from bench.gpu.pack import needed_libraries
from bench.tensors import load_tensors, save_tensors
from support.emulator import stand_ins
from support.operator_cases import CASES, OWN_RULE_CASES

pytestmark = pytest.mark.unsanitized("a bundle is made of the plain build")

OPERATORS = ("--stages", "operators", "--cases")
SANITIZER = ("--stages", "sanitizer", "--cases", "unary-7")


@pytest.fixture(scope="module")
def archive(tenon_binary, tmp_path_factory, pytestconfig):
    path = tmp_path_factory.mktemp("archive") / "bundle.tar.gz"
    options = ["--build", tenon_binary.parents[1], "--output", path]
    subprocess.run(
        [sys.executable, "-m", "bench.gpu.pack", *options],
        cwd=pytestconfig.rootpath,
        env=os.environ | {"PYTHONPATH": "tests"},
        check=True,
    )
    return path


@pytest.fixture(scope="module")
def bundle(archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked") / "another place"
    with tarfile.open(archive) as files:
        files.extractall(folder)
    return Bundle(folder / "tenon-gpu")


@pytest.fixture
def run(bundle, tenon_binary, tmp_path):
    """Runs the bundle in `tmp_path`, with none of this process's environment but PATH."""

    def run_bundle(*arguments, status, root=bundle.root, **env):
        environment = stand_ins(tenon_binary) | {"PYTHON": sys.executable} | env
        environment["PATH"] = f"{tmp_path}{os.pathsep}{environment['PATH']}"
        process = subprocess.run(
            [root / "run", *arguments],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert process.returncode == status, process.stdout + process.stderr
        return process

    return run_bundle


def install_sanitizer(folder, script):
    path = folder / "compute-sanitizer"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_it_is_small_and_holds_the_whole_suite(archive, bundle):
    assert archive.stat().st_size < 50e6
    assert bundle.read_manifest().compile_options.keys() >= {*CASES, *OWN_RULE_CASES}


def test_it_uses_its_own_libraries(bundle):
    paths = needed_libraries([bundle.tenon, *bundle.root.rglob("*.so")])
    assert "libtenon_runtime.so.1" in paths
    assert [path for path in paths.values() if not path.startswith(str(bundle.root))] == []


def test_without_a_gpu_it_says_why_and_writes_nothing(run, tmp_path):
    process = run(status=3, LD_LIBRARY_PATH="", CUDA_VISIBLE_DEVICES="")
    assert process.stderr.startswith("The cuda target does not work here: ")
    assert len(process.stderr.splitlines()) == 1
    assert list(tmp_path.iterdir()) == []


def test_it_goes_on_where_it_stopped(run, tmp_path):
    both = (*OPERATORS, "unary-7", "bounded-dense-6")
    run(*OPERATORS, "unary-7", status=0)
    assert "1 passed, 0 failed, 1 left" in run(*both, "--minutes", "0", status=75).stdout
    process = run(*both, status=0)
    assert process.stderr.splitlines()[:-1] == ["operators: bounded-dense-6 passed"]
    assert "2 passed, 0 failed, 0 left" in process.stdout
    assert (tmp_path / "tenon-results" / "report.md").read_text() == process.stdout
    assert "Pass another folder" in run(*both, "--target", "cuda -arch=sm_80", status=1).stderr


def test_a_wrong_output_fails_until_it_is_retried(run, bundle, tmp_path):
    copy = Bundle(shutil.copytree(bundle.root, tmp_path / "copy"))
    *_, path = copy.case_files("unary-7")
    right = load_tensors(path)
    save_tensors(path, right | {"Neg": right["Neg"] * 1.001})
    arguments = (*OPERATORS, "unary-7")
    assert "output 'Neg' is off by 1.0e-03" in run(*arguments, status=1, root=copy.root).stdout
    save_tensors(path, right)
    run(*arguments, status=1, root=copy.root)
    run(*arguments, "--retry", status=0, root=copy.root)


def test_a_sanitizer_that_refuses_the_device_is_skipped(run, tmp_path):
    install_sanitizer(tmp_path, "echo '===== Device not supported'; exit 1")
    report = run(*SANITIZER, status=0).stdout
    assert "sanitizer: skipped" in report
    assert "Device not supported" in report


def test_a_sanitizers_finding_is_a_failure(run, tmp_path):
    install_sanitizer(tmp_path, '[ $2 = racecheck ] && echo Hazard && exit $4; shift 4; exec "$@"')
    assert "Hazard\n    compute-sanitizer --tool racecheck" in run(*SANITIZER, status=1).stdout


@pytest.mark.parametrize(
    ("flaw", "run_that_differs"),
    [("idle-graphs", "run 2 of a session,"), ("race", "of a session,")],
)
def test_a_fault_that_only_graphs_show_is_found(run, flaw, run_that_differs):
    faulty = {"EMULATOR_FLAW": flaw, "EMULATOR_DEVICES": "sm_90"}
    report = run(*OPERATORS, "shared-intermediate", status=1, **faulty).stdout
    assert run_that_differs in report


def test_one_command_runs_what_the_machine_allows_and_writes_one_archive(run, tmp_path):
    install_sanitizer(tmp_path, 'shift 4; exec "$@"')
    small = ("--cases", "unary-7", "--products", "float16", "chain-serial", "--rounds", "1")
    process = run(*small, "--product-size", "16", status=0, EMULATOR_DEVICES="sm_90")
    assert "benchmark: skipped, since" in process.stdout
    assert re.search(r"^\| float16( \| [\d.]+){4} \|  \|  \|$", process.stdout, re.MULTILINE)
    steps = ["operators/unary-7", "products/float16", "products/chain-serial"]
    steps.append("sanitizer/unary-7")
    assert process.stderr.splitlines()[:-1] == [
        f"{each.replace('/', ': ')} passed" for each in steps
    ]
    with tarfile.open(tmp_path / "tenon-results.tar.gz") as archive:
        names = {name.removeprefix("tenon-results/") for name in archive.getnames()}
        assert archive.extractfile("tenon-results/report.md").read().decode() == process.stdout
    assert names == {
        "report.md",
        "conditions.json",
        *(f"{step}/{file}" for step in steps for file in ("log.txt", "outcome.txt")),
        *(f"{step}/times.json" for step in steps[1:3]),
    }


def test_the_other_kinds_of_product_are_checked(run):
    products = ("float16-cublas", "vector", "vector-transposed", "attention-causal")
    products += ("vector-4bit", "decoding-4bit")
    small = ("--product-size", "8", "--rounds", "1")
    report = run("--stages", "products", "--products", *products, *small, status=0).stdout
    assert "products: 6 passed" in report


def test_stages_keep_the_order_given_and_a_run_cut_short_has_its_archive(run, tmp_path):
    report = run("--stages", "products", "operators", "--minutes", "0", status=75).stdout
    assert re.findall(r"^- (\w+):", report, re.MULTILINE) == ["products", "operators"]
    assert (tmp_path / "tenon-results.tar.gz").exists()


@pytest.mark.slow
def test_the_benchmark_checks_and_times_every_engine(run, tenon_binary, tmp_path, pytestconfig):
    process = run(
        *("--stages", "export", "models", "benchmark", "--models", "resnet18", "--rounds", "1"),
        *("--target", "llvm", "--torch-device", "cpu", "--compile-modes", "default"),
        *("--minutes", "20"),
        status=0,
        PYTHON=pytestconfig.rootpath / ".venv-bench" / "bin" / "python",
        TENON_PLUGIN_PATH=tenon_binary.parents[1] / "lib" / "tenon" / "plugins",
    )
    assert "models: 1 passed" in process.stdout
    path = tmp_path / "tenon-results" / "benchmark" / "resnet18" / "measurement.json"
    results = json.loads(path.read_text())["models"]["resnet18"]
    assert list(results) == ["PyTorch eager", "torch.compile (default)", "Tenon (llvm)"]
    assert all(len(result["rounds_ms"]) == 1 for result in results.values())
    assert results["Tenon (llvm)"]["error"] < 1e-4
    assert "times that of torch.compile (default)" in process.stdout
