#!/usr/bin/python3
"""Writes the record of a new version of the C ABI. The tests check each change against them all.

libabigail sees only what a library's symbols lead to, and no symbol of the runtime leads to a
plugin's tables or to a constant. So it is given a stand-in for the runtime, made from the headers,
that has a symbol for each of those too.
"""

import re
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
HEADERS = ROOT / "core" / "abi"
RECORDS = ROOT / "tests/core/abi"
EXPORTS = ROOT / "core" / "runtime" / "exports.map"
C_HEADERS = ("function.h", "execution.h", "runtime.h")


def write_stand_in(headers: Path) -> str:
    """Returns C that defines every function, and a variable for each type and constant."""
    text = "".join((headers / name).read_text() for name in C_HEADERS)
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    lines = ['#include "tenon/abi/runtime.h"']
    for declaration in re.findall(r"^TENON_EXPORT [^;]+", text, re.MULTILINE):
        lines.append(f"{declaration} {{ __builtin_trap(); }}")
    for name in sorted(set(re.findall(r"\bTenon\w+", text))):
        lines.append(f"{name}* tenon_type_{name};")
    for name in re.findall(r"\b(TENON_\w+) =", text):
        lines.append(f"struct {name}_ {{ char plus_one[{name} + 1]; }} tenon_value_{name};")
    return "\n".join(lines) + "\n"


def version_of(headers: Path) -> list[str]:
    """The major and the minor."""
    return re.findall(r"#define TENON_ABI_M..OR (\d+)", (headers / "function.h").read_text())


def describe(headers: Path) -> str:
    """Returns libabigail's description of the ABI, which names no path and no architecture."""
    major, _ = version_of(headers)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "tenon").mkdir()
        (folder / "tenon" / "abi").symlink_to(headers)
        (folder / "abi.c").write_text(write_stand_in(headers))
        linking = [f"-Wl,--version-script={EXPORTS}", f"-Wl,-soname,libtenon_runtime.so.{major}"]
        subprocess.run(
            ["cc", "-g", "-shared", "-fPIC", "-I.", "abi.c", "-o", "abi.so", *linking],
            cwd=folder,
            check=True,
        )
        unnamed = ("architecture", "comp-dir-path", "corpus-path", "elf-needed", "show-locs")
        return subprocess.check_output(
            ["abidw", *(f"--no-{each}" for each in unnamed), "--type-id-style", "hash", "abi.so"],
            cwd=folder,
            text=True,
        )


def drop_appended_members(current: ElementTree.Element, recorded: ElementTree.Element) -> None:
    """Cuts each table, a struct that starts with `size`, back to the size that was recorded.

    abidiff can overlook appended members itself, but then overlooks their struct's other changes.
    """
    recorded_bits = {
        struct.get("name"): int(struct.attrib["size-in-bits"])
        for struct in recorded.iter("class-decl")
        if struct.find("data-member[1]/var-decl[@name='size']") is not None
    }
    for struct in current.iter("class-decl"):
        bits = recorded_bits.get(struct.get("name"))
        if bits is None or int(struct.get("size-in-bits", 0)) <= bits:
            continue
        struct.set("size-in-bits", str(bits))
        for member in struct.findall("data-member"):
            if int(member.attrib["layout-offset-in-bits"]) >= bits:
                struct.remove(member)


def find_breaks(headers: Path, record: Path) -> str:
    """Returns how the headers differ from the record other than by additions; empty if not."""
    current = ElementTree.fromstring(describe(headers))
    drop_appended_members(current, ElementTree.parse(record).getroot())
    with tempfile.NamedTemporaryFile("w", suffix=".abi") as file:
        file.write(ElementTree.tostring(current, encoding="unicode"))
        file.flush()
        comparison = subprocess.run(
            ["abidiff", "--no-added-syms", "--no-default-suppression", record, file.name],
            capture_output=True,
            text=True,
            check=False,
        )
    if comparison.returncode == 0:
        return ""
    return f"abidiff exited with {comparison.returncode}\n{comparison.stdout}{comparison.stderr}"


if __name__ == "__main__":
    path = RECORDS / f"{'.'.join(version_of(HEADERS))}.abi"
    if path.exists():
        raise SystemExit(f"{path} is frozen; raise TENON_ABI_MINOR to record additions")
    path.write_text(describe(HEADERS))
    print(f"Wrote {path}")
