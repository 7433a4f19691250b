"""The user's files are neither replaced nor copied to where others, or later runs, find them."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.cli import TIMEOUT_SECONDS
from support.conformance import install_npu
from support.onnx_models import make_model, node, random_tensor

INPUTS = ["m.onnx", "w", "unused", "x.npy", "my.toml", "records.toml", "code.a", "link-to-w"]
SETTINGS = "--config my.toml --tuning records.toml"


@pytest.fixture
def folder(tmp_path):
    x = random_tensor(4, 64)
    constants = {"w": random_tensor(64, 64), "unused": random_tensor(64)}
    model = make_model([node("MatMul", ["x", "w"], ["y"])], {"x": x}, constants=constants)
    onnx.save(
        model,
        tmp_path / "m.onnx",
        save_as_external_data=True,
        all_tensors_to_one_file=False,
        size_threshold=0,
    )
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "my.toml").write_text('target.llvm.link = ["code.a"]')
    (tmp_path / "code.a").write_text("!<arch>\n")
    (tmp_path / "records.toml").touch()
    (tmp_path / "link-to-w").symlink_to("w")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    "command",
    [
        "compile m.onnx --bind x=x.npy -o",
        "compile m.onnx --bind x=x.npy --depfile",
        "compile m.onnx --bind x=x.npy --report",
        "run m.onnx -i x.npy -o",
        "bench m.onnx -i x.npy --report",
        "verify m.onnx -i x.npy --report",
        "tune m.onnx -i x.npy -o new.toml --report",
    ],
)
def test_no_output_replaces_an_input(tenon, folder, command):
    before = contents(folder)
    for name in INPUTS:
        process = tenon(*command.split(), name, *SETTINGS.split())
        assert (process.returncode, "would replace" in process.stderr) == (1, True), name
        assert contents(folder) == before


@pytest.mark.parametrize(
    "command",
    [
        "compile m.onnx -o out --depfile ./out",
        "compile m.onnx --depfile m.tenon",
        "compile m.onnx --depfile out --report out",
        "compile m.onnx --target c --export . -o model.c",
        "compile m.onnx --dump-ir . -o 000-imported.graph",
        "run m.onnx -i x.npy -o out --report out",
        "tune m.onnx -o out --report out",
    ],
)
def test_no_output_replaces_another(tenon, folder, command):
    before = contents(folder)
    process = tenon(*command.split())
    assert (process.returncode, "are both" in process.stderr) == (1, True), process.stderr
    assert contents(folder) == before


def test_the_junit_file_replaces_no_input(tenon, folder):
    for name in ("my.toml", "m.onnx", "w"):
        options = ("--config", "my.toml", "--model", "m.onnx", "--junit", name)
        assert "would replace" in tenon("plugins", "check", "onnx", *options).stderr


def test_a_tilde_after_an_equals_sign_is_the_home_folder(tenon, folder):
    tenon.environment["HOME"] = str(folder)
    options = ("--depfile=~/deps", "--target", "llvm -link=~/code.a", "--dump-ir=~/ir")
    tenon.ok("compile", "m.onnx", "--bind", "x=~/x.npy", *options)
    assert str(folder / "code.a") in (folder / "deps").read_text()
    assert not (folder / "~").exists()


@pytest.mark.parametrize(
    "setting",
    [
        'target.llvm.link = ["code.a"]',
        'targets = ["llvm -link=code.a"]',
        'targets = [{ kind = "llvm", link = ["code.a"] }]',
        """targets = '{"cpu": "llvm -link=code.a"}'""",
        'variants = [["llvm"], ["generic/aarch64 -link=code.a"]]',
        'targets = ["mine"]\ntarget.mine = { kind = "generic/aarch64", link = ["code.a"] }',
    ],
)
def test_a_found_file_links_nothing(tenon, folder, setting):
    (folder / "tenon.toml").write_text(setting)
    process = tenon.ok("compile", "m.onnx", "--depfile", "deps")
    assert "is ignored in a file that was only found" in process.stderr
    assert "code.a" not in (folder / "deps").read_text()
    assert not tenon.ok("compile", "m.onnx", "--depfile", "deps", "--config", "tenon.toml").stderr
    assert "code.a" in (folder / "deps").read_text()


def test_a_path_in_a_users_file_or_a_preset_is_not_the_working_directorys(tenon, folder):
    settings = Path(tenon.environment["HOME"], ".config", "tenon")
    plugin = folder / "plugins" / "boards"
    for place in (settings, plugin / "presets"):
        place.mkdir(parents=True)
        (place / "code.a").write_text("!<arch>\n")
    (settings / "tenon.toml").write_text('target.llvm.link = ["code.a"]')
    (plugin / "plugin.toml").write_text('plugin = { name = "boards", abi = "1.0", ir = 1 }')
    (plugin / "presets" / "board.toml").write_text('kind = "llvm"\nlink = ["code.a"]')
    for target, place in (("llvm", settings), ("board", plugin / "presets")):
        (folder / "tenon.toml").write_text(f'targets = ["{target}"]')
        tenon.ok("compile", "m.onnx", "--depfile", "deps", env={"TENON_PLUGIN_PATH": plugin})
        (linked,) = (word for word in (folder / "deps").read_text().split() if "code.a" in word)
        assert linked == str(place / "code.a")


def start(tenon, *arguments):
    """In a process group of its own, with the folder `tmp` for temporary files."""
    (tenon.directory / "tmp").mkdir()
    environment = tenon.environment | {"TMPDIR": str(tenon.directory / "tmp")}
    return subprocess.Popen(
        [tenon.binary, *arguments], cwd=tenon.directory, env=environment, process_group=0
    )


@pytest.mark.parametrize("command", ["bench --repeat 1000000000", "tune -o out --budget 1h"])
def test_a_killed_command_leaves_no_weights(tenon, folder, command):
    weights = (folder / "w").read_bytes()[:16]
    process = start(tenon, *command.split(), "m.onnx")
    maps = Path(f"/proc/{process.pid}/maps")
    wait_until(lambda: (folder / "out").exists() or "libtenon_llvm_runtime" in maps.read_text())
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert not [path for path, data in contents(folder / "tmp").items() if weights in data]
    assert not list((folder / "tmp").rglob("*.tenon"))


def test_a_tools_files_go_when_the_command_is_killed(tenon, folder):
    install_npu(tenon)
    tool = folder / "npu-compiler"
    tool.write_text(f"#!/bin/sh\n[ $# = 0 ] || {{ touch started; sleep {TIMEOUT_SECONDS}; }}")
    tool.chmod(0o755)
    tenon.environment["PATH"] = f"{folder}:{os.environ['PATH']}"
    process = start(tenon, "compile", "m.onnx", "--target", "npu")
    wait_until((folder / "started").exists)
    (netlist,) = (folder / "tmp").rglob("netlist")
    assert netlist.parent.stat().st_mode & 0o077 == 0
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    wait_until(lambda: not netlist.parent.exists())
