"""Help, and the status of wrong usage."""

import re

import pytest

COMMANDS = ["compile", "run", "bench", "verify", "inspect", "targets", "config", "plugins list"]


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_every_command_has_help_and_version(tenon, command):
    words = command.split()
    text = tenon.ok(*words, "--help").stdout
    assert " ".join(["Usage: tenon", *words]) in text
    assert "--config" in text
    assert re.fullmatch(r"tenon \d+\.\d+\.\d+\n", tenon.ok(*words, "--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("", "compile"),
        ("plugins", "list"),
        ("compiel m.onnx", "did you mean 'compile'?"),
        ("compile", "MODEL"),
        ("compile m.onnx n.onnx", "'n.onnx'"),
        ("compile m.onnx --traget llvm", "did you mean '--target'?"),
        ("compile m.onnx -O4", "-O"),
        ("compile m.onnx --shape 1x3", "NAME=SIZES"),
        ("compile m.onnx --shape x=1x", "NAME=SIZES"),
        ("compile m.onnx --shape x=1,3", "NAME=SIZES"),
        ("compile m.onnx --shape x=-1x3", "NAME=SIZES"),
        ("compile m.onnx --dim n=9..1", "seq=1..512"),
        ("compile m.onnx --dim n=1.5", "seq=1..512"),
        ("compile m.onnx --dim n=99999999999999999999", "seq=1..512"),
        ("compile m.onnx --dim n=1 --dim n=2", "two values"),
        ("compile m.onnx --bind x.npy", "NAME=FILE.npy"),
        ("run m.onnx --threads -1", "--threads"),
        ("run m.onnx --threads many", "--threads"),
        ("run m.onnx --device 1", "TARGET=DEVICE"),
        ("bench m.onnx --repeat 0", "--repeat"),
        ("verify m.onnx --rtol nan", "--rtol"),
    ],
)
def test_wrong_usage(tenon, arguments, hint):
    process = tenon(*arguments.split())
    assert (process.returncode, process.stdout) == (2, "")
    assert hint in process.stderr
