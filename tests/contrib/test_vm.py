"""Artifacts of bytecode, and loading that refuses all others."""

import struct
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon as api
from support import contrib
from support.checksums import checksum
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

INPUTS = {"x": random_tensor(3, 70)}
MODEL = make_model([node("Relu", ["x"], ["y"])], INPUTS)
# As contrib/vm/bytecode.h numbers them.
LOAD, STORE, REPEAT = 36, 37, 44
INSTRUCTION = struct.Struct("<4B4I")


@pytest.fixture(autouse=True)
def model_file(tenon):
    contrib.install(tenon, "vm")
    onnx.save(MODEL, tenon.directory / "model.onnx")
    np.savez(tenon.directory / "x.npz", **INPUTS)


def test_only_a_variant_of_bytecode_is_taken(tenon):
    (tenon.directory / "tenon.toml").write_text('variants = [["llvm"], ["c"], ["vm"]]\n')
    tenon.ok("compile", "model.onnx")
    assert tenon.json("bench", "model.tenon", "--repeat", 1)["variant"] == 0
    assert tenon.json("bench", "model.tenon", "--repeat", 1, "--no-native-code")["variant"] == 2
    actual = run_tenon(tenon, "model.tenon", INPUTS, "--no-native-code")
    assert_outputs_match(actual, run_onnxruntime(MODEL, INPUTS))


@pytest.mark.parametrize("target", ["llvm", "c", "opencl"])
def test_native_code_is_refused_before_its_plugin_is_opened(tenon, target):
    tenon.ok("compile", "model.onnx", "--target", target)
    arguments = ["run", "model.tenon", "-i", "x.npz"]
    library = f"libtenon_{target}_runtime.so"
    assert library in tenon.ok(*arguments, env={"LD_DEBUG": "files"}).stderr
    process = tenon(*arguments, "--no-native-code", env={"LD_DEBUG": "files"})
    assert process.returncode == 3
    assert f"target {target}: native code is not allowed" in process.stderr
    assert library not in process.stderr


def test_python_has_the_option(tenon):
    tenon.ok("compile", "model.onnx")
    with pytest.raises(api.UnavailableError, match="native code is not allowed"):
        api.load(tenon.directory / "model.tenon", native_code=False)


@pytest.mark.parametrize("host", ["riscv64-linux-gnu", "x86_64-windows-gnu"])
def test_bytecode_runs_whatever_host_it_was_compiled_for(tenon, host):
    tenon.ok("compile", "model.onnx", "--target", "vm", "--host", host)
    assert_outputs_match(run_tenon(tenon, "model.tenon", INPUTS), run_onnxruntime(MODEL, INPUTS))


def change_instruction(path: Path, opcode, field, value):
    """Sets a field of the first such instruction of the only kernel, and mends the checksums."""
    file = bytearray(path.read_bytes())
    # The payload is the only blob: 7 numbers, since there is no local array, and then the code.
    start = 64 + 7 * 8
    end = start + struct.unpack_from("<Q", file, start - 8)[0]
    old = checksum(file[64:end])
    at = next(at for at in range(start, end, INSTRUCTION.size) if file[at] == opcode)
    fields = list(INSTRUCTION.unpack_from(file, at))
    fields[["opcode", "type", "source", "is_wide", "result", "a", "b", "c"].index(field)] = value
    INSTRUCTION.pack_into(file, at, *fields)
    assert file.count(old) == 1
    file = file.replace(old, checksum(file[64:end]))
    file[40:48] = checksum(file[struct.unpack_from("<Q", file, 24)[0] :])
    file[56:64] = checksum(file[:56])
    path.write_bytes(file)


@pytest.mark.parametrize(
    ("opcode", "field", "value", "message"),
    [
        (LOAD, "opcode", 200, "an instruction is unknown"),
        (LOAD, "type", 99, "an instruction is unknown"),
        (LOAD, "result", 2**32 - 4, "a register lies outside the frame"),
        (LOAD, "b", 2, "an array that it does not have"),
        (REPEAT, "c", 10**6, "it jumps outside its code"),
        # The input is the first buffer.
        (STORE, "b", 0, "it writes to a buffer that it may only read"),
        # Twice as wide as the elements.
        (LOAD, "type", 4, "the bytecode reached outside a buffer"),
    ],
)
def test_bytecode_that_strays_is_refused(tenon, opcode, field, value, message):
    tenon.ok("compile", "model.onnx", "--target", "vm")
    change_instruction(tenon.directory / "model.tenon", opcode, field, value)
    process = tenon("run", "model.tenon", "-i", "x.npz", "--no-native-code")
    assert process.returncode == 1
    assert message in process.stderr
