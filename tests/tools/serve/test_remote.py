"""The commands, with `tenon serve` at the other end of a pipe."""

import os
import pty
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.aarch64 import EmulatedTenon
from support.conformance import check, install_npu
from support.emulator import stand_ins
from support.gguf_models import RandomModel
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_matches_onnxruntime, run_tenon
from support.remote import recorded, remote, serving
from support.small_networks import perceptron

DEMO = Path(__file__).resolve().parents[3] / "examples/demo"
DIGITS = (DEMO / "digits.onnx", "-i", DEMO / "sample.npy")
FAILED, UNAVAILABLE = 1, 3
WEIGHT_BYTES = 1024 * 1280 * 4


@pytest.fixture
def heavy(tenon):
    """Its weights take more than one piece."""
    inputs = {"x": random_tensor(2, 1024)}
    nodes = [node("MatMul", ["x", "w"], ["h"]), node("Relu", ["h"], ["y"])]
    model = make_model(nodes, inputs, constants={"w": random_tensor(1024, 1280)})
    onnx.save(model, tenon.directory / "heavy.onnx")
    return model, inputs


def copies_sent(tenon):
    return round((tenon.directory / "up").stat().st_size / WEIGHT_BYTES, 1)


def cached_files(tenon):
    return list(Path(tenon.environment["HOME"]).glob(".cache/tenon/serve/*"))


def test_a_model_runs_there_with_sizes_that_its_data_decide(tenon):
    inputs = {"x": np.float32([[0, 2, 0], [3, 0, 4]]), "none": np.zeros((0, 3), np.float16)}
    nodes = [node("NonZero", ["x"], ["where"]), node("Neg", ["none"], ["still none"])]
    model = make_model(nodes, inputs, ["where", "still none"], shapes={"x": ["n", 3]})
    assert_matches_onnxruntime(tenon, model, inputs, *remote(tenon))


def test_a_later_command_sends_only_what_is_new(tenon, heavy):
    assert_matches_onnxruntime(tenon, *heavy, *recorded(tenon))
    assert copies_sent(tenon) == 1
    assert {path.stat().st_mode & 0o777 for path in cached_files(tenon)} == {0o600}
    other_code = ("--target", "llvm -check-bounds=true")
    assert_matches_onnxruntime(tenon, *heavy, *recorded(tenon), *other_code)
    assert copies_sent(tenon) == 0

    max(cached_files(tenon), key=os.path.getsize).write_bytes(b"damaged")
    assert_matches_onnxruntime(tenon, *heavy, *recorded(tenon))
    assert copies_sent(tenon) == 0.8


@pytest.mark.usefixtures("heavy")
def test_without_a_cache_weights_are_sent_once_and_touch_no_disk(tenon):
    (tenon.directory / "private.toml").write_text("cache-megabytes = 0\n")
    # It loads the model and then, to find the node that differs, parts of it.
    exact = ("--rtol", 0, "--atol", 0, "--config", "private.toml")
    assert (
        "the first node that differs"
        in tenon("verify", "heavy.onnx", *exact, *recorded(tenon)).stderr
    )
    assert (tenon.directory / "up").read_bytes().count(b"complete") > 1
    assert copies_sent(tenon) == 1
    assert not cached_files(tenon)


def test_bench_times_there_and_moves_no_tensor_for_a_run(tenon):
    tenon.ok("compile", DIGITS[0], "-o", "digits.tenon")
    options = ("--repeat", 500, "--threads", 3, "--profile", *recorded(tenon))
    result = tenon.json("bench", "digits.tenon", *options)
    assert (result["runs"], result["threads"]) == (500, 3)
    assert result["profile"]
    assert result["peaks"]["llvm"]["gflop_per_s"] > 0
    assert (tenon.directory / "up").read_bytes().count(b"time") == 2


@pytest.mark.parametrize(("cpu", "has_dot_products"), [("cortex-a72", False), ("max", True)])
def test_the_target_is_the_far_sides_cpu(tenon, cpu, has_dot_products):
    board = remote(EmulatedTenon(tenon, cpu))
    tenon.ok("verify", *DIGITS, *board)
    tenon.ok("compile", DIGITS[0], *board)
    program = tenon.json("inspect", "digits.tenon")
    assert program["host"] == "aarch64-linux-gnu"
    assert ("dotprod" in program["requires"]["features"].get("llvm", [])) == has_dot_products

    tenon.ok("compile", DIGITS[0], *board, "--target", "llvm -mcpu=cortex-a53")
    assert not tenon.json("inspect", "digits.tenon")["requires"]["features"].get("llvm")


def test_for_the_same_cpu_it_uses_the_same_instructions(tenon):
    def features(*options):
        tenon.ok("compile", DIGITS[0], *options)
        return tenon.json("inspect", "digits.tenon")["requires"]

    assert features(*remote(tenon)) == features()


def test_the_target_is_the_far_sides_gpu(tenon):
    tenon.environment |= stand_ins(tenon.binary, "sm_90")
    board = remote(tenon, "env", "EMULATOR_DEVICES=sm_86 sm_80")
    tenon.ok("verify", *DIGITS, "--target", "cuda", "--device", "cuda=1", *board)
    tenon.ok("compile", DIGITS[0], "--target", "cuda", *board)
    (target,) = tenon.json("inspect", "digits.tenon")["targets"]
    assert target["attributes"]["arch"] == ["sm_86"]


def test_a_model_is_calibrated_there(tenon):
    network = perceptron()
    network.save(tenon.directory)
    board = EmulatedTenon(tenon, "max")
    tenon.ok("quantize", "model.onnx", "--samples", "samples", "--goal", "size", *remote(board))
    assert 0 < network.error(run_tenon(board, "model.tenon", network.unseen())) < 0.1


def test_a_language_model_is_timed_by_its_tokens(tenon):
    RandomModel(("F16",), width=64, heads=2, groups=1, hidden=32).write(tenon.directory / "m.gguf")
    tokens = ("--prompt-tokens", 4, "--generate-tokens", 3, "--depth", 2, "--profile")
    result = tenon.json("bench", "m.gguf", *tokens, *remote(tenon))
    assert min(result["prefill_tokens_per_s"], result["decode_tokens_per_s"]) > 0


def test_another_host_is_refused(tenon):
    process = tenon("run", *DIGITS, "--host", "riscv64-linux-gnu", *remote(tenon))
    assert re.search(r"two hosts disagree: \S+ \(the far side\) and riscv64", process.stderr)


def test_the_kit_checks_the_far_sides_runtime_half(tenon):
    folder = install_npu(tenon)
    report = check(tenon, "npu", "--quick", *remote(tenon))
    assert not report.failed
    assert {"symbols/runtime", "npu/loader", "npu/device", "npu/operations"} <= set(report.passed)

    process = tenon("plugins", "check", folder, *remote(tenon, "env", "-u", "TENON_PLUGIN_PATH"))
    assert process.returncode == UNAVAILABLE
    assert "install its runtime half there" in process.stderr


def test_a_login_script_may_print(tenon):
    tenon.ok("run", *DIGITS, "--remote-command", f"printf 'Welcome\\nto it'; {serving(tenon)}")


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("no-such-tenon serve", UNAVAILABLE, "ended with status 127"),
        ("yes", UNAVAILABLE, "did not start"),
        ("echo 'tenon serve 9.9 (protocol 7)'", UNAVAILABLE, r"Tenon 9\.9.*the same version"),
        ("{serve} | (head -n 2; echo noise; cat)", FAILED, "something other than Tenon wrote"),
        ("dd bs=1 count=3000 status=none | {serve}", FAILED, "the connection to .* was lost"),
    ],
)
def test_a_broken_connection_is_explained(tenon, command, status, message):
    process = tenon("run", *DIGITS, "--remote-command", command.format(serve=serving(tenon)))
    assert process.returncode == status
    assert re.search(message, process.stderr), process.stderr


def test_a_host_is_one_word_for_ssh(tenon, tmp_path):
    (tmp_path / "ssh").write_text('#!/bin/sh\nprintf "%s\\n" "$@" > words\n')
    (tmp_path / "ssh").chmod(0o755)
    tenon.environment["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    for host in ("-oProxyCommand=touch", "a;touch b", "$(touch b)", "a b", ""):
        process = (
            tenon("run", *DIGITS, "--remote", host) if host else tenon("targets", "--remote", "")
        )
        assert process.returncode != 0
        assert not (tmp_path / "words").exists()

    tenon("run", *DIGITS, "--remote", "pi@[fe80::1%eth0]")
    assert (tmp_path / "words").read_text().endswith("\n--\npi@[fe80::1%eth0]\ntenon serve\n")


def test_the_server_takes_no_terminal(tenon):
    ours, theirs = pty.openpty()
    process = subprocess.run([tenon.binary, "serve"], stdin=theirs, capture_output=True, text=True)
    os.close(ours)
    os.close(theirs)
    assert (process.returncode, process.stdout) == (FAILED, "")
    assert "--remote HOST" in process.stderr
