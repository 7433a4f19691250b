"""Includes run one way, the core knows no target, and libraries show only their C interface."""

import platform
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
ARCHITECTURE = (ROOT / "docs/contributors/architecture.md").read_text()
# Each folder, and those whose headers it may include.
LAYERS_BELOW = {
    folder: re.findall(r"`([^`]+)`", below)
    for folder, below in re.findall(
        r"^\| `(\S+)` \|[^|]*\|([^|]*)\|$", ARCHITECTURE.partition("\n## ")[0], re.MULTILINE
    )
}
TARGET_NAMES = "llvm|opencl|vulkan|cuda|cublas|rocm|metal|compute-library|dnnl"
HEAVY_LIBRARIES = re.compile("llvm|lld|protobuf|onnx", re.IGNORECASE)


def sources(folder):
    paths = sorted(path for path in (ROOT / folder).rglob("*") if path.suffix in (".h", ".cc"))
    assert paths, f"{folder} holds no source"
    return paths


def includes(path):
    return re.findall(r'^\s*#\s*include\s*["<]([^">]+)', path.read_text(), re.MULTILINE)


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def symbols(path, *options):
    """Returns names without their versions, and not the versions' own (absolute) symbols."""
    rows = [line.split() for line in output_of("nm", "-P", *options, path).splitlines()]
    return {name.partition("@")[0] for name, kind, *_ in rows if kind != "A"}


def needed_libraries(path):
    return [Path(each) for each in re.findall(r"=> (.+) \(0x", output_of("ldd", path))]


def exports(library):
    return symbols(library, "--dynamic", "--defined-only")


@pytest.fixture
def runtime_library(tenon_binary):
    (path,) = tenon_binary.parent.parent.glob("lib*/**/libtenon_runtime.so")
    return path


def with_all_below(folder):
    return {folder}.union(*map(with_all_below, LAYERS_BELOW[folder]))


def test_the_architecture_page_lists_every_layer():
    folders = [*(ROOT / "core").iterdir(), *(ROOT / "tools").iterdir()]
    expected = {str(folder.relative_to(ROOT)) for folder in folders}
    assert LAYERS_BELOW.keys() == expected | {
        "api",
        "sdk",
        "plugins",
        "contrib",
        "templates",
        "python",
    }


@pytest.mark.parametrize("folder", LAYERS_BELOW)
def test_includes_run_one_way(tenon_binary, folder):
    links = tenon_binary.parents[1] / "include"
    allowed = [ROOT / each for each in with_all_below(folder)]
    for path in sources(folder):
        for include in includes(path):
            assert not re.match(r"\.\./|(core|sdk|plugins|tools|python)/", include), path
            if re.match(r"tenon/\w+/", include):
                header = (links / include).resolve(strict=True)
                assert any(map(header.is_relative_to, allowed)), f"{path} includes {include}"


@pytest.mark.parametrize("folder", ["core", "tools"])
def test_the_core_names_no_target(folder):
    # Comments may give examples.
    string_or_comment = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
    for path in sources(folder):
        code = string_or_comment.sub(lambda match: match[1] or "", path.read_text())
        named = re.findall(rf"(?<![a-z])(?:{TARGET_NAMES})(?![a-z])", code, re.IGNORECASE)
        assert not named, f"{path} names {named}"


def test_the_command_and_the_runtime_link_no_compiler_or_format_library(
    tenon_binary, runtime_library
):
    for binary in (tenon_binary, runtime_library):
        needed = [path.name for path in needed_libraries(binary)]
        assert any(name.startswith("libc.so") for name in needed)
        assert not list(filter(HEAVY_LIBRARIES.search, needed))
        assert not [name for name in symbols(binary) if re.match("_ZNK?(4llvm|6google)", name)]


def test_the_runtime_exports_just_its_c_api(runtime_library):
    header = (ROOT / "core" / "abi" / "runtime.h").read_text()
    assert exports(runtime_library) == set(re.findall(r"TENON_EXPORT \w+ (\w+)\(", header))


@pytest.mark.unsanitized("that build has no Python module")
def test_the_python_module_exports_just_its_entry_point(tenon_binary):
    (module,) = tenon_binary.parent.parent.glob("python/tenon/_native.*.so")
    assert exports(module) == {"PyInit__native"}
    assert not [path for path in needed_libraries(module) if HEAVY_LIBRARIES.search(path.name)]


def test_plugins_export_just_their_hooks(tenon_binary):
    manifests = list(tenon_binary.parent.parent.glob("lib*/**/tenon/plugins/*/plugin.toml"))
    assert manifests
    for path in manifests:
        manifest = tomllib.loads(path.read_text())
        for role, library in manifest["libraries"].items():
            is_for_arm = (path.parent.name, role) == ("compute-library", "runtime")
            if is_for_arm and platform.machine() != "aarch64":
                continue
            hooks = {
                hook["symbol"] for hook in manifest["hooks"].values() if hook["library"] == role
            }
            assert exports(path.parent / library["file"]) == hooks
