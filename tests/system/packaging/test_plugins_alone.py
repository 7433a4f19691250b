"""Each plugin of the tree, built outside it against an installed Tenon, by any toolchain."""

import re
import shutil
from pathlib import Path

import pytest

from support.commands import build_project, run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[3]
DEMO = (ROOT / "examples/demo/digits.onnx", "-i", ROOT / "examples/demo/sample.npy")
PLUGINS = sorted(path.parent.name for path in ROOT.glob("plugins/*/plugin.toml"))
TARGETS = dict.fromkeys(("llvm", "gguf", "onnx", "torch"), "llvm") | {
    "cuda": "cuda -arch=sm_80, llvm"
}


def replace_plugin(name, installed, *options):
    """Builds a copy of the plugin's folder, installs it instead, and returns where that is."""
    prefix = installed.binary.parents[1]
    (folder,) = prefix.glob(f"**/tenon/plugins/{name}")
    files = sorted(folder.rglob("*"))
    shutil.rmtree(folder)

    source = shutil.copytree(ROOT / "plugins" / name, installed.directory / "source")
    build_project(source, installed.directory / "build", prefix, *options)
    run("cmake", "--install", installed.directory / "build")
    assert sorted(folder.rglob("*")) == files
    return folder


@pytest.mark.parametrize("name", PLUGINS)
def test_a_plugin_builds_alone_and_does_as_before(installed, name):
    target = TARGETS.get(name, f"{name}, llvm")

    def behaviour():
        process = installed("verify", *DEMO, "--target", target)
        return process.returncode, process.stderr, installed.json("targets")

    before = behaviour()
    assert before[0] in (0, 3), before[1]
    replace_plugin(name, installed, "-DCMAKE_UNITY_BUILD=ON")
    assert behaviour() == before


def test_a_plugin_built_with_clang_and_libcxx_works_in_this_core(installed):
    folder = replace_plugin(
        "opencl",
        installed,
        "-DCMAKE_UNITY_BUILD=ON",
        "-DCMAKE_CXX_COMPILER=clang++-19",
        "-DCMAKE_CXX_FLAGS=-stdlib=libc++",
        "-DCMAKE_MODULE_LINKER_FLAGS=-fuse-ld=lld",
    )

    def standard_libraries(path):
        return re.findall(r"\[(lib(?:std)?c\+\+)\.so", run("readelf", "-d", path))

    assert standard_libraries(installed.binary) == ["libstdc++"]
    assert [standard_libraries(path) for path in folder.glob("*.so")] == [["libc++"]] * 2
    installed.ok("verify", *DEMO, "--target", "opencl")

    # Each half throws an exception of its own library, which must come out as a message.
    process = installed("run", *DEMO, "--target", "opencl", "--device", "opencl=no such device")
    assert (process.returncode, "no such device" in process.stderr) == (3, True), process.stderr
    process = installed("compile", DEMO[0], "--target", "opencl -max-threads=-1")
    assert (process.returncode, "max-threads" in process.stderr) == (1, True), process.stderr
