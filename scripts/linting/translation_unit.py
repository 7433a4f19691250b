"""Translation units, as compile_commands.json describes them and as clang sees them."""

import json
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

CLANG = "clang-19"

# Options that name outputs, and GCC's options that clang rejects.
DROPPED_WITH_VALUE = {"-o", "-MF", "-MT"}
DROPPED = {"-c", "-MD", "-MMD", "-fno-gnu-unique", "-fno-fat-lto-objects"}
TOLERATE_GCC = ("-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument")


@dataclass(frozen=True)
class TranslationUnit:
    source: Path
    directory: Path
    flags: tuple[str, ...]

    def files_read(self) -> list[Path] | None:
        """Returns the source and all its headers, by the paths that clang opens them with.

        Returns None if the source does not preprocess.
        """
        process = subprocess.run(
            [CLANG, *self.flags, "-w", "-M", "-MT", "unit", self.source],
            cwd=self.directory,
            capture_output=True,
            text=True,
            check=False,
        )
        if process.returncode != 0:
            return None
        # A Makefile rule: lines continue after a backslash, which also escapes spaces.
        _target, *names = re.findall(r"(?:\\.|[^\s\\])+", process.stdout)
        return [self.directory / re.sub(r"\\(.)", r"\1", name) for name in names]


def read_compile_commands(build: Path) -> dict[Path, TranslationUnit]:
    """Returns the unit that compiles each source, or the first if there are several."""
    units: dict[Path, TranslationUnit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        directory = Path(entry["directory"])
        source = (directory / entry["file"]).resolve()
        flags = _flags_for_clang(entry["command"], entry["file"])
        for member in _members(source):
            units.setdefault(member, TranslationUnit(source, directory, flags))
    return units


def _members(source: Path) -> list[Path]:
    """Returns the sources that one of CMake's unity files includes, or else the file itself."""
    if source.parent.name != "Unity":
        return [source]
    names = re.findall(r'^#include "(.+)"$', source.read_text(), re.MULTILINE)
    return [Path(name).resolve() for name in names]


def _flags_for_clang(command: str, source: str) -> tuple[str, ...]:
    words = iter(shlex.split(command))
    # A cross compiler is named after its target, as aarch64-linux-gnu-g++ is.
    triple = re.match(r"\w+-linux-\w+", Path(next(words)).name)
    flags = [f"--target={triple[0]}"] if triple else []
    for word in words:
        if word in DROPPED_WITH_VALUE:
            next(words)
        elif word not in DROPPED and word != source:
            flags.append(word)
    return (*flags, *TOLERATE_GCC)
