"""The manylinux wheels, in a root that holds glibc 2.28, libstdc++ and one Python."""

import os
import re
import shutil
import sys
import textwrap
import zipfile
from pathlib import Path

import numpy as np
import pytest

from support.aarch64 import LLVM_FOR_AARCH64
from support.commands import run
from support.gguf_models import RandomModel, assert_close, random_tokens

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]
DEMO = ROOT / "examples/demo"
LABEL = (DEMO / "sample_label.txt").read_text().strip()
# The user's own, with pip's, micromamba's and ccache's settings and caches.
OUTSIDE = dict(os.environ)
GLIBC = {"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"}
MEGABYTE = 1_000_000


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """The folder of wheels: $TENON_WHEELS, or else one that is built now."""
    if given := OUTSIDE.get("TENON_WHEELS"):
        return ROOT / given
    folder = tmp_path_factory.mktemp("wheels")
    for options in ([], ["--runtime"]):
        run(sys.executable, ROOT / "scripts/build-wheel", "-o", folder, *options, env=OUTSIDE)
    return folder


def wheel_of(wheels, name, processor="x86_64"):
    (wheel,) = wheels.glob(f"tenon_{name}-*-cp311-abi3-manylinux_2_28_{processor}.whl")
    return wheel


def conda_python(prefix, version, *options):
    create = ("micromamba", "create", "--yes", "--channel", "conda-forge", "--prefix", prefix)
    run(*create, *options, f"python={version}", "libstdcxx", env=OUTSIDE)


def sysroot(processor):
    return ROOT / f".cache/manylinux/{processor}/tools/{processor}-conda-linux-gnu/sysroot"


class BareRoot:
    """Its /work is a test's own folder."""

    def __init__(self, folder, version):
        if os.geteuid() != 0:
            pytest.skip("chroot needs root")
        self.folder = folder
        self.python = folder / "python"
        conda_python(self.python, version, "pip")
        shutil.copytree(sysroot("x86_64") / "lib64", folder / "root/lib64", symlinks=True)
        for name in ("libgcc_s.so.1", "libstdc++.so.6"):
            shutil.copy(self.python / "lib" / name, folder / "root/lib64")
        for name in ("dev", "proc", "sys", "tmp", "work", str(self.python).lstrip("/")):
            (folder / "root" / name).mkdir(parents=True, exist_ok=True)

    def run(self, *command):
        mounts = {"dev": "/dev", "proc": "/proc", "sys": "/sys", "work": ".", "$1": "$1"}
        script = " && ".join(f'mount --rbind "{what}" "$0/{to}"' for to, what in mounts.items())
        script += ' && shift && exec unshare --root "$0" --wd /work "$@"'
        private = ("unshare", "--mount", "sh", "-c", script, self.folder / "root", self.python)
        environment = {"PATH": f"{self.python}/bin:/usr/bin", "HOME": "/work"}
        return run(*private, *command, env=environment)

    def install(self, wheel, *others, extras=""):
        download = (self.python / "bin/python", "-m", "pip", "download", "--dest", "downloads")
        run(*download, f"{wheel}{extras}", *others, env=OUTSIDE)
        name = wheel.name.partition("-")[0]
        offline = ("--no-index", "--find-links", "downloads", "--no-compile")
        self.run("python", "-m", "pip", "install", *offline, f"{name}{extras}", *others)

    def script(self, text):
        return self.run("python", "-c", textwrap.dedent(text))


@pytest.fixture
def demo():
    for name in ("digits.onnx", "sample.npy"):
        shutil.copy(DEMO / name, name)


@pytest.fixture(params=["3.11", "3.13"])
def root(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    yield BareRoot(folder, request.param)
    shutil.rmtree(folder)


@pytest.mark.parametrize(
    ("name", "processor", "megabytes"),
    [("compiler", "x86_64", 100), ("runtime", "x86_64", 5), ("runtime", "aarch64", 5)],
)
def test_a_wheel_is_small_and_needs_only_glibc(wheels, tmp_path, name, processor, megabytes):
    wheel = wheel_of(wheels, name, processor)
    assert wheel.stat().st_size < megabytes * MEGABYTE
    report = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    assert int(re.search(r'platform tag: "manylinux_2_(\d+)_', report)[1]) <= 28

    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    for binary in [*tmp_path.glob("tenon/**/*.so*"), tmp_path / "tenon/bin/tenon"]:
        listing = run("readelf", "--dynamic", binary)
        needed = set(re.findall(r"Shared library: \[(?!ld-linux)(.+)\]", listing))
        assert needed <= GLIBC | {"libgcc_s.so.1", "libtenon_runtime.so.1"}, binary
        for path in re.findall(r"Library r\w+path: \[(.*)\]", listing):
            assert all(each.startswith("$ORIGIN") for each in path.split(":")), binary


@pytest.mark.usefixtures("demo")
def test_the_compiler_runs_onnx_gguf_and_the_provider(wheels, root):
    root.install(wheel_of(wheels, "compiler"), "onnxruntime")
    model = RandomModel(("F16",), width=64, heads=2, groups=1, hidden=32)
    model.write(Path("model.gguf"))
    np.save("tokens.npy", tokens := random_tokens(5))
    printed = root.script("""
        import numpy as np, onnxruntime, tenon
        image = np.load("sample.npy")
        print(tenon.compile("digits.onnx")(image).argmax())
        np.save("logits.npy", tenon.LanguageModel("model.gguf").logits(np.load("tokens.npy")))

        onnxruntime.register_execution_provider_library("tenon", tenon.provider.library_path())
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        session = onnxruntime.InferenceSession("digits.onnx", options, [tenon.provider.NAME])
        print(session.run(None, {"image": image})[0].argmax())
    """)
    assert printed.split()[-2:] == [LABEL] * 2
    assert_close(np.load("logits.npy"), model.logits(tokens), 2e-3)
    root.run("tenon", "verify", "digits.onnx", "-i", "sample.npy")
    for target in ("vulkan", "opencl", "metal", f"compute-library, {LLVM_FOR_AARCH64}"):
        root.run("tenon", "compile", "digits.onnx", "--target", target)
    assert "install your GPU's Vulkan driver" in root.run("tenon", "targets")


@pytest.mark.usefixtures("demo")
@pytest.mark.parametrize("root", ["3.13"], indirect=True)
def test_pips_nvrtc_is_found(wheels, root):
    root.install(wheel_of(wheels, "compiler"), "nvidia-cuda-nvrtc>=13,<14")
    root.run("tenon", "compile", "digits.onnx", "--target", "cuda -arch=sm_90")


RUN_AN_ARTIFACT = """
import numpy as np, tenon
print(tenon.load("digits.tenon")(np.load("sample.npy")).argmax())
try:
    tenon.compile("digits.onnx")
except tenon.UnavailableError as error:
    print(error)
"""


@pytest.mark.usefixtures("demo")
def test_the_runtime_runs_artifacts_and_says_what_it_lacks(wheels, root, tenon):
    root.install(wheel_of(wheels, "runtime"))
    tenon.ok("compile", "digits.onnx")
    label, refusal = root.script(RUN_AN_ARTIFACT).splitlines()
    assert label == LABEL
    assert "replace tenon-runtime with tenon-compiler" in refusal
    root.run("tenon", "run", "digits.tenon", "-i", "sample.npy", "-o", "out.npz")
    assert str(np.load("out.npz")["probabilities"].argmax()) == LABEL


@pytest.mark.usefixtures("demo")
def test_the_runtime_for_aarch64_serves_and_imports_under_qemu(wheels, tenon, tmp_path):
    conda_python(tmp_path / "python", "3.13", "--platform", "linux-aarch64")
    foreign = ("--platform", "manylinux_2_28_aarch64", "--python-version", "3.13")
    install = (sys.executable, "-m", "pip", "install", "--only-binary", ":all:", "--no-compile")
    run(*install, *foreign, "--target", "site", wheel_of(wheels, "runtime", "aarch64"), env=OUTSIDE)
    libraries = f"LD_LIBRARY_PATH={tmp_path}/python/lib"
    qemu = ["qemu-aarch64", "-L", str(sysroot("aarch64")), "-E", libraries]
    board = ("--remote-command", " ".join([*qemu, "site/tenon/bin/tenon", "serve"]))
    tenon.ok("verify", "digits.onnx", "-i", "sample.npy", *board)

    tenon.ok("compile", "digits.onnx", *board)
    python = (*qemu, "-E", "PYTHONPATH=site", tmp_path / "python/bin/python")
    assert run(*python, "-c", RUN_AN_ARTIFACT).splitlines()[0] == LABEL


@pytest.mark.usefixtures("demo")
def test_a_scaffold_becomes_a_wheel_that_turns_its_target_on(wheels, tmp_path):
    environment = {name: value for name, value in OUTSIDE.items() if name != "CMAKE_PREFIX_PATH"}
    run(sys.executable, "-m", "venv", "my venv")
    pip, command = (tmp_path / "my venv/bin" / name for name in ("pip", "tenon"))
    run(pip, "install", wheel_of(wheels, "compiler"), env=environment)
    run(command, "plugins", "new", "my-npu", env=environment)
    log = run(pip, "wheel", "--verbose", "--find-links", wheels, "./my-npu", env=environment)
    assert "will compile its own" not in log
    (wheel,) = tmp_path.glob("tenon_plugin_my_npu-0.1.0-py3-none-*.whl")
    shutil.rmtree("my-npu")

    run(pip, "install", wheel, env=environment)
    run(command, "verify", "digits.onnx", "-i", "sample.npy", "--target", "my-npu", env=environment)
    run(pip, "uninstall", "--yes", "tenon-plugin-my-npu", env=environment)
    assert "my-npu" not in run(command, "targets", env=environment)
