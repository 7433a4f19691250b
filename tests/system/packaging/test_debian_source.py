"""Packages follow from the manifests."""

import json
import os
import re
import tarfile
from pathlib import Path

import pytest

from debian_packages.plugins import read_plugin
from debian_packages.source_tree import make_source_tree
from support.commands import run

ROOT = Path(__file__).resolve().parents[3]
MANIFEST = """
[plugin]
name = "npu"
abi = "1.2"
description = "An accelerator"
[libraries]
codegen = { file = "codegen.so", package = "npu-compiler" }
runtime = { file = "runtime.so", package = "npu-runtime" }
"""


def test_the_runtime_package_owns_the_manifest(tmp_path):
    (tmp_path / "plugin.toml").write_text(MANIFEST)
    (tmp_path / "debian.toml").write_text('codegen.depends = ["npu-tools"]\n')
    codegen, runtime = read_plugin(tmp_path).packages
    folder = "usr/lib/*/tenon/plugins/npu"
    assert (runtime.paths, runtime.excluded) == ([folder], [f"{folder}/codegen.so"])
    assert codegen.paths == runtime.excluded

    own = {"npu-tools", "npu-runtime (= ${binary:Version})"}
    assert set(codegen.relations["depends"]) - set(runtime.relations["depends"]) == own
    assert "tenon-plugin-abi-1 (>= 1.2)" in runtime.relations["depends"]


def test_a_misspelt_dependency_is_refused(tmp_path):
    (tmp_path / "plugin.toml").write_text(MANIFEST)
    (tmp_path / "debian.toml").write_text('codegen.depend = ["a"]\nruntiem.depends = ["b"]\n')
    with pytest.raises(ValueError, match=r"unknown keys: codegen\.depend, runtiem"):
        read_plugin(tmp_path)


def test_the_source_tree_has_every_plugin_but_those_left_out(tmp_path):
    tree = tmp_path / "tenon"
    make_source_tree(ROOT, tree, without=["metal"])
    names = {path.parent.name for path in ROOT.glob("plugins/*/plugin.toml")} - {"metal"}
    assert {path.name for path in (tree / "plugins").iterdir()} == names
    assert not (tree / "build").exists()

    control = (tree / "debian/control").read_text()
    assert all(f"Package: tenon-plugin-{name}\n" in control for name in names)
    assert "metal" not in control
    assert run("dpkg-parsechangelog", "--show-field", "Source", cwd=tree) == "tenon\n"

    assert "linux-any" not in control
    assert re.search(r"Package: tenon-plugin-dnnl\n.*\nArchitecture: amd64\n", control)
    (tarball,) = tmp_path.glob("tenon_*.orig.tar.gz")
    with tarfile.open(tarball) as sources:
        for member in filter(tarfile.TarInfo.isfile, sources):
            assert b"\x7fELF\x02" not in sources.extractfile(member).read(), member.name


def test_the_symbols_file_lists_the_c_api():
    header = (ROOT / "core/abi/runtime.h").read_text()
    listed = (ROOT / "packaging/debian/libtenon-runtime1.symbols").read_text()
    assert set(re.findall(r"(tenon_\w+)@", listed)) == set(
        re.findall(r"EXPORT \w+ (\w+)\(", header)
    )


@pytest.mark.slow
def test_the_packagers_flags_are_kept(tmp_path):
    tree = tmp_path / "tenon"
    make_source_tree(ROOT, tree, without=[])
    flags = {"DEB_BUILD_OPTIONS": "nocheck", "DEB_CXXFLAGS_SET": "-O1 -DTHE_PACKAGERS"}
    listing = "TENON_CMAKE_FLAGS=-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
    configure = 'eval "$(dpkg-buildflags --export=sh)" && debian/rules override_dh_auto_configure'
    run("env", listing, "sh", "-c", configure, cwd=tree, env=os.environ | flags)
    commands = json.loads((tree / "build/compile_commands.json").read_text())
    assert len(commands) > 50
    for each in commands:
        words = each["command"].split()
        assert "-DTHE_PACKAGERS" in words
        # These loops measure the hardware.
        last = "-O2" if each["file"].endswith("llvm/runtime/peaks.cc") else "-O1"
        assert [word for word in words if word.startswith("-O")][-1] == last, each["file"]
