"""The vendors' table of back ends is true, and the small ones stay small."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PARTS = ("cpu", "gpu", "library", "printer")
FOLDERS = {
    path.parent.name: path.parent
    for path in sorted([*ROOT.glob("plugins/*/plugin.toml"), *ROOT.glob("contrib/*/plugin.toml")])
    if "[target." in path.read_text()
}
RUNNING = {"runtime", "web", "loader.cc", "simulation.cc", "move_bytes.wgsl"}
# In the folder of hls's test bench, these are the design's top function.
DESIGN = {"PREFIX.cpp.in", "PREFIX.cl.in"}


def measure(name):
    """Returns the lines of each half, and the SDK's parts that are included."""
    lines, parts = [0, 0], set()
    for path in FOLDERS[name].rglob("*.*"):
        is_bench = path.parent.name == "testbench" and path.name not in DESIGN
        if path.suffix in (".toml", ".txt") or is_bench:
            continue
        text = path.read_text()
        lines[path.relative_to(FOLDERS[name]).parts[0] in RUNNING] += text.count("\n")
        parts |= {part for part in PARTS if f'"tenon/sdk/{part}/' in text}
    return *lines, sorted(parts)


@pytest.mark.parametrize("name", FOLDERS)
def test_the_table_has_its_size_and_its_parts(name):
    table = (ROOT / "docs/vendors/back-ends.md").read_text()
    row = re.search(
        rf"^\| \[`{name}`\]\S+ \| ([\d,]+) \| ([\d,]+) \|([^|]*)\|", table, re.MULTILINE
    )
    *sizes, parts = measure(name)
    assert [int(row[i].replace(",", "")) for i in (1, 2)] == pytest.approx(sizes, rel=0.1, abs=5)
    assert re.findall(r"`(\w+)`", row[3]) == parts


@pytest.mark.parametrize(("name", "limit"), [("opengl", 300), ("hls", 300), ("webgpu", 500)])
def test_its_compiling_half_is_small(name, limit):
    assert measure(name)[0] < limit
