"""Every output is written whole or not at all: on a full disk, on a kill, and by two at once."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.cli import TIMEOUT_SECONDS, Tenon
from support.onnx_models import make_model, node, random_tensor

# Above the size of a model's code, which passes through files of its own.
LIMIT_BYTES = 256 << 10
WIDE = 1 << 17


@pytest.fixture(scope="module")
def files(tenon_binary, tmp_path_factory):
    """A folder of models that each make one output larger than the limit, and x.npy for them."""
    folder = tmp_path_factory.mktemp("large")
    x = random_tensor(1)
    constants = {"w": random_tensor(WIDE)}
    heavy = make_model([node("Add", ["x", "w"], ["y"])], {"x": x}, constants=constants)
    onnx.save(heavy, folder / "heavy.onnx")
    wordy = make_model([node("Neg", ["x"], ["y"], name="n" * LIMIT_BYTES)], {"x": x})
    onnx.save(wordy, folder / "wordy.onnx")
    np.save(folder / "x.npy", x)
    tenon = Tenon(tenon_binary, folder, folder)
    tenon.ok("compile", "heavy.onnx")
    tenon.ok("compile", "wordy.onnx")
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def has_unnamed_files(folder):
    try:
        os.close(os.open(folder, os.O_WRONLY | os.O_TMPFILE))
    except OSError:
        return False
    return True


@pytest.fixture(params=["full disk", "kill"])
def interrupted(request, tenon, tmp_path):
    """Runs a command that is stopped as a file passes `limit`, and returns the files it changed.

    The write fails where SIGXFSZ is ignored. Otherwise the signal kills.
    """
    kills = request.param == "kill"
    disposition = signal.SIG_DFL if kills else signal.SIG_IGN
    if kills and not has_unnamed_files(tmp_path):
        pytest.skip("this file system lacks O_TMPFILE, so a kill leaves a temporary file")

    def run(*arguments, limit=LIMIT_BYTES):
        before = contents(tmp_path)
        process = subprocess.run(
            ["prlimit", f"--fsize={limit}", "--core=0", tenon.binary, *arguments],
            cwd=tmp_path,
            env=tenon.environment,
            preexec_fn=lambda: signal.signal(signal.SIGXFSZ, disposition),
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        assert process.returncode == (-signal.SIGXFSZ if kills else 1), process.stderr
        assert kills or ("cannot write '" in process.stderr and "too large" in process.stderr)
        return {path for path, _ in contents(tmp_path).items() ^ before.items()}

    return run


# Each command, and the output that is there already.
WRITERS = {
    "artifact": ("compile {}/heavy.onnx --depfile out.d --report out.html -o", "out.tenon"),
    "npz": ("run {0}/heavy.tenon -i {0}/x.npy -o", "out.npz"),
    "npy": ("run {0}/heavy.tenon -i {0}/x.npy -o", "out.npy"),
    "report": ("bench {}/wordy.tenon --repeat 1 --report", "out.html"),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_an_interrupted_write_changes_nothing(tmp_path, files, interrupted, writer):
    command, output = WRITERS[writer]
    (tmp_path / output).write_text("precious")
    assert not interrupted(*(word.format(files) for word in command.split()), output)


def test_an_interrupted_dump_leaves_no_part_of_a_file(files, interrupted):
    assert not interrupted("compile", files / "wordy.onnx", "--dump-ir", "ir")


def test_an_interrupted_export_changes_none_of_its_files(tenon, tmp_path, files, interrupted):
    options = ("--target", "c", "--export", "source", "-o", "/dev/null")
    tenon.ok("compile", files / "heavy.onnx", *options)
    for path in (tmp_path / "source").iterdir():
        path.write_text("precious")
    assert not interrupted("compile", files / "heavy.onnx", *options)


def test_an_interrupted_new_plugin_has_no_file_and_can_be_tried_again(tenon, tmp_path, interrupted):
    tenon.ok("plugins", "new", "chip", "-o", "whole")
    largest = max(map(len, contents(tmp_path).values()))
    assert not interrupted("plugins", "new", "chip", limit=largest - 1)
    tenon.ok("plugins", "new", "chip")


@pytest.mark.parametrize("option", ["-o", "--depfile", "--report"])
def test_a_full_device_is_an_error(tenon, dense, option):
    process = tenon("compile", dense.model, "--dim", "batch=2", option, "/dev/full")
    assert process.returncode == 1
    assert "cannot write '/dev/full': No space left" in process.stderr


@pytest.mark.parametrize(
    "command", ["--help", "config", "plugins list --json", "inspect {}/wordy.tenon --json"]
)
def test_a_full_standard_output_is_an_error(tenon, files, command):
    with Path("/dev/full").open("w") as full:
        process = subprocess.run(
            [tenon.binary, *(word.format(files) for word in command.split())],
            cwd=tenon.directory,
            env=tenon.environment,
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            check=False,
        )
    assert process.returncode == 1
    assert "cannot write to standard output: No space left" in process.stderr


def test_writers_at_once_leave_the_whole_file_of_one(tenon, tmp_path, files):
    def write(value, output="out.npy"):
        tenon.ok("run", files / "heavy.tenon", "-i", f"{value}.npy", "-o", output)

    values = range(4)
    for value in values:
        np.save(tmp_path / f"{value}.npy", np.full(1, value, np.float32))
        write(value, f"whole-{value}.npy")
    wholes = [path.read_bytes() for path in tmp_path.glob("whole-*")]
    write(0)
    names = set(tmp_path.iterdir())
    with ThreadPoolExecutor(len(values)) as pool:
        writers = [pool.submit(write, value) for value in values for _ in range(3)]
        while not all(writer.done() for writer in writers):
            is_whole = (tmp_path / "out.npy").read_bytes() in wholes
            assert is_whole
    for writer in writers:
        writer.result()
    assert set(tmp_path.iterdir()) == names


def test_a_replaced_file_keeps_its_permissions_and_a_new_one_follows_the_umask(
    tenon, tmp_path, dense
):
    (tmp_path / "plain").touch()
    (tmp_path / "private.npz").touch(mode=0o600)
    for name in ("private.npz", "new.npz"):
        tenon.ok("run", dense.artifact, "-i", dense.inputs_file, "-o", name)
    assert (tmp_path / "private.npz").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "new.npz").stat().st_mode == (tmp_path / "plain").stat().st_mode
