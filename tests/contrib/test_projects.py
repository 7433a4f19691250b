"""Each plugin of contrib/ is a small project of its own, which passes the conformance kit."""

import re
import subprocess

import pytest

from support import contrib
from support.conformance import check

ROOT = contrib.SOURCES.parent
RUNNABLE = [name for name in contrib.NAMES if name != "nvptx"]


@pytest.mark.parametrize(
    "level",
    [pytest.param(["--quick"], id="quick"), pytest.param([], id="whole", marks=pytest.mark.slow)],
)
@pytest.mark.parametrize("name", RUNNABLE)
def test_passes_the_kit(tenon, name, level):
    report = check(tenon, contrib.install(tenon, name), "--timeout", 500, *level)
    assert report.failed == {}
    assert f"{name}/{'operations' if level else 'sessions'}" in report.passed
    if not level:
        assert [reason for reason in report.skipped.values() if "float64" not in reason] == []


@pytest.mark.parametrize("name", contrib.NAMES)
def test_reads_no_header_of_tenons_source(tenon_binary, name):
    build = contrib.plugin_folder(tenon_binary, name).parents[1]
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    files = {(build / line.strip()).resolve() for line in listing.splitlines() if line[:1] == " "}
    own = [contrib.SOURCES / name, build.parent, ROOT / ".cache"]
    assert any(file.is_relative_to(build.parent / "tenon/include") for file in files)
    for file in files:
        assert not file.is_relative_to(ROOT) or any(map(file.is_relative_to, own)), file


def test_the_core_names_none_of_them():
    names = re.compile(r"\b(webgpu|wgsl|opengl|nvptx|hls|vm)\b", re.IGNORECASE)
    for path in [*(ROOT / "core").rglob("*.*"), *(ROOT / "tools").rglob("*.*")]:
        assert not names.search(path.read_text()), path


@pytest.mark.slow
@pytest.mark.parametrize("name", contrib.NAMES)
def test_makes_a_debian_package(tenon_binary, tmp_path, name):
    build = contrib.plugin_folder(tenon_binary, name).parents[1]
    subprocess.run(["cpack", "-B", tmp_path], cwd=build, check=True)
    (package,) = tmp_path.glob(f"tenon-plugin-{name}_*.deb")
    listing = subprocess.check_output(["dpkg-deb", "--contents", package], text=True)
    for file in ("plugin.toml", f"libtenon_{name}_codegen.so"):
        assert f"tenon/plugins/{name}/{file}" in listing
