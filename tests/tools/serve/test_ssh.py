"""A board: the AArch64 runtime under QEMU, behind a test's own sshd on the loopback address."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import time
import tomllib
from pathlib import Path

import onnx
import pytest

from bench.catalog import BENCHMARK_MODELS
from support.aarch64 import EmulatedTenon
from support.commands import run
from support.conformance import check
from support.onnx_models import make_model, node, random_tensor
from support.remote import serving

pytestmark = pytest.mark.slow

BOARD = ("--remote", "board")


def write_script(path, command):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\nexec {command}\n")
    path.chmod(0o755)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(autouse=True)
def sshd(tenon, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ssh")
    for name in ("host", "user"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name)
    port = free_port()
    board = EmulatedTenon(tenon, "cortex-a76")
    write_script(folder / "board/tenon", serving(board, "env", f"HOME={folder}"))
    (folder / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/user.pub
        AuthenticationMethods publickey
        PidFile none
        StrictModes no
        ForceCommand PATH={folder}/board:/usr/bin:/bin; $SSH_ORIGINAL_COMMAND
    """)
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "ssh_config").write_text(f"""
        Host board
          HostName 127.0.0.1
          Port {port}
          User {getpass.getuser()}
          IdentityFile {folder}/user
          UserKnownHostsFile {folder}/known
          BatchMode yes
    """)
    # ssh finds its config by the password database, whatever HOME says.
    real = shlex.join([shutil.which("ssh"), "-F", str(folder / "ssh_config")])
    write_script(folder / "desk/ssh", f'{real} "$@"')
    tenon.environment["PATH"] = f"{folder}/desk:{os.environ['PATH']}"

    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    log = folder / "log"
    with subprocess.Popen(
        ["/usr/sbin/sshd", "-D", "-E", log, "-f", folder / "sshd_config"]
    ) as server:
        while not log.exists() or "Server listening" not in log.read_text():
            assert server.poll() is None, log.read_text()
            time.sleep(0.05)
        yield
        server.terminate()
    assert log.read_text().count("Accepted publickey") == 1, "a command connects once"


def test_resnet18_is_verified(tenon):
    model = BENCHMARK_MODELS["resnet18"]
    assert model.is_cached(), f"{model.onnx_path} is missing: run `make test-full PART=remote`"
    process = tenon.ok("verify", model.onnx_path, "-i", model.inputs_path, *BOARD)
    assert "Every output matches" in process.stdout


def test_a_small_model_is_tuned(tenon):
    inputs = {"x": random_tensor(24, 64)}
    model = make_model(
        [node("MatMul", ["x", "w"], ["y"])], inputs, constants={"w": random_tensor(64, 48)}
    )
    onnx.save(model, tenon.directory / "small.onnx")
    process = tenon.ok("tune", "small.onnx", "-o", "found.toml", "--budget", "15s", *BOARD)
    assert "warning" not in process.stderr
    (record,) = tomllib.loads((tenon.directory / "found.toml").read_text())["record"]
    assert record["tried"]
    assert record["machine"] == "generic, 128-bit vectors"


@pytest.mark.parametrize("plugin", ["llvm", "compute-library"])
def test_the_conformance_kit_passes(tenon, plugin):
    report = check(tenon, plugin, *BOARD)
    assert (report.process.returncode, report.failed) == (0, {})
    assert {"symbols/runtime", f"{plugin}/loader", f"{plugin}/sessions"} <= set(report.passed)
