"""Builds Tenon with a wheel's toolchain, and installs it as the package's folder."""

import shutil
import subprocess
import sys
from pathlib import Path

from wheels.toolchain import ROOT, Toolchain, run

# They link a large library of their vendor's, or have no device on Linux to run on.
NO_RUNTIME_HALF = ("compute-library", "dnnl", "metal")
ONLY_WITH_THE_COMPILER = (
    "ir",
    "onnxruntime",
    "te",
    "torch",
    "include",
    "lib/cmake",
    "lib/pkgconfig",
)


def _compiler_options(toolchain: Toolchain) -> dict[str, object]:
    libraries = toolchain.llvm / "lib"
    archives = [
        libraries / f"lib{name}.a" for name in ("lldELF", "lldWasm", "lldCommon", "z", "zstd")
    ]
    archives += sorted(libraries.glob("libLLVM*.a"))
    return {
        "CMAKE_PREFIX_PATH": toolchain.llvm,
        "LLD_DIR": libraries / "cmake/lld",
        "ONNXRUNTIME_INCLUDE_DIR": ROOT / ".cache/onnxruntime/include",
        "Protobuf_LITE_LIBRARY": toolchain.prefix / "lib/libprotobuf-lite.a",
        "TENON_LLVM_LIBRARIES": f"$<LINK_GROUP:RESCAN,{','.join(map(str, archives))}>",
        "TENON_PROVIDER": "ON",
    }


def _options(toolchain: Toolchain) -> dict[str, object]:
    options: dict[str, object] = {
        "CMAKE_INSTALL_LIBDIR": "lib",
        "PKG_CONFIG_ARGN": "--static",
        "Python_EXECUTABLE": sys.executable,
        "TENON_CCACHE": "ON",
        "TENON_COMPILER": "ON" if toolchain.has_compiler else "OFF",
        "TENON_HEADER_LIBRARIES": toolchain.prefix / "include",
        "TENON_PYTHON": "ON",
        "TENON_PYTHON_HEADERS": ";".join(map(str, toolchain.python_headers())),
        "TENON_TESTS": "OFF",
        "TENON_WHEEL": "ON",
    }
    left_out = ["dnnl"] if toolchain.has_compiler else NO_RUNTIME_HALF
    for manifest in ROOT.glob("plugins/*/plugin.toml"):
        name = manifest.parent.name
        option = "TENON_PLUGIN_" + name.upper().replace("-", "_")
        options[option] = "OFF" if name in left_out else "ON"
    return options | (_compiler_options(toolchain) if toolchain.has_compiler else {})


def _keep_relative_run_paths(package: Path) -> None:
    """The compiler adds its own folder to each."""
    for file in package.rglob("*"):
        if file.is_dir() or not (".so" in file.suffixes or file.parent.name == "bin"):
            continue
        given = subprocess.check_output(["patchelf", "--print-rpath", file], text=True).strip()
        kept = ":".join(each for each in given.split(":") if each.startswith("$ORIGIN"))
        run("patchelf", "--remove-rpath", file)
        if kept:
            run("patchelf", "--set-rpath", kept, file)


def install_tenon(toolchain: Toolchain, package: Path) -> None:
    kind = "wheel" if toolchain.has_compiler else "runtime-wheel"
    build = ROOT / f"build-{kind}-{toolchain.processor}"
    toolchain.configure(ROOT, build, *(f"-D{k}={v}" for k, v in _options(toolchain).items()))
    run("cmake", "--build", build)
    run("cmake", "--install", build, "--prefix", package)
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "python/tenon", package, ignore=ignored, dirs_exist_ok=True)

    # A wheel holds no links. The name without a version is for those who link it.
    runtime = package / "lib/libtenon_runtime.so"
    runtime.resolve().replace(package / "lib" / runtime.readlink())
    contents = runtime.read_bytes()
    runtime.unlink()
    if toolchain.has_compiler:
        runtime.write_bytes(contents)
    unwanted = () if toolchain.has_compiler else ONLY_WITH_THE_COMPILER
    for folder in ("share/bash-completion", "share/man", *unwanted):
        shutil.rmtree(package / folder)
    _keep_relative_run_paths(package)
