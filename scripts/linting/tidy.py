"""Runs clang-tidy, in parallel, on the translation units that are not known to be clean."""

import functools
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from linting.clean_cache import CleanCache
from linting.translation_unit import TranslationUnit, read_compile_commands

CLANG_TIDY = "clang-tidy-19"

# Every unit reads much the same thousand headers.
_resolve = functools.cache(Path.resolve)


@dataclass(frozen=True)
class _Verdict:
    files_read: Sequence[Path]
    cached: bool = False
    complaints: str | None = None


class _Tidy:
    def __init__(self, root: Path, build: Path) -> None:
        self._root = root
        self._build = build
        self._config = root / ".clang-tidy"
        # The full text of --version names the host's CPU, which has no bearing on a verdict.
        version = subprocess.check_output([CLANG_TIDY, "--version"], text=True).splitlines()[0]
        identity = version + self._config.read_text() + Path(__file__).read_text()
        self._cache = CleanCache(root, build, identity)

    def check(self, unit: TranslationUnit) -> _Verdict:
        files_read = unit.files_read()
        if files_read is None:
            return _Verdict([unit.source], complaints=self._complaints(unit, []))
        key = self._cache.key(unit, files_read)
        if key in self._cache:
            return _Verdict(files_read, cached=True)
        complaints = self._complaints(unit, files_read)
        # A file that was edited meanwhile may not be the one that clang-tidy read.
        if complaints is None and key == self._cache.key(unit, files_read):
            self._cache.add(key)
        return _Verdict(files_read, complaints=complaints)

    def _complaints(self, unit: TranslationUnit, files_read: Sequence[Path]) -> str | None:
        # The build folder holds both generated headers and links to the project's own, so only a
        # header's resolved path says whose it is.
        foreign = {str(file.parent) for file in files_read if not self._is_ours(_resolve(file))}
        process = subprocess.run(
            [
                CLANG_TIDY,
                "--quiet",
                f"--config-file={self._config}",
                "--header-filter=.*",
                f"--exclude-header-filter=^({'|'.join(map(re.escape, foreign)) or '/'})/[^/]*$",
                unit.source,
                "--",
                *unit.flags,
            ],
            cwd=unit.directory,
            capture_output=True,
            text=True,
            check=False,
        )
        if process.returncode == 0:
            return None
        return process.stdout or f"{unit.source}: clang-tidy failed:\n{process.stderr}"

    def _is_ours(self, file: Path) -> bool:
        elsewhere = (self._build, self._root / "build", self._root / ".cache")
        return file.is_relative_to(self._root) and not any(map(file.is_relative_to, elsewhere))


def run_tidy(files: Sequence[Path], root: Path, *builds: Path) -> bool:
    """Checks the sources among `files`, with the project's headers that they include.

    Each gets its flags from the first of `builds` that compiles it. Prints the complaints, names
    the files that no compiled source reaches, and returns whether everything was clean.
    """
    compiled: dict[Path, tuple[_Tidy, TranslationUnit]] = {}
    for build in builds:
        tidy = _Tidy(root, build)
        for file, unit in read_compile_commands(build).items():
            compiled.setdefault(file, (tidy, unit))
    units = list(dict.fromkeys(compiled[file] for file in files if file in compiled))
    unreached = set(files)
    printed: set[str] = set()
    cached = failed = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for verdict in pool.map(lambda job: _Tidy.check(*job), units):
            unreached -= set(map(_resolve, verdict.files_read))
            cached += verdict.cached
            if verdict.complaints is not None:
                failed += 1
                _print_new(verdict.complaints, printed)

    for file in sorted(unreached):
        name = file.relative_to(root)
        print(f"clang-tidy: skipped {name}: no checked source reaches it", file=sys.stderr)
    print(f"clang-tidy: {len(units)} units, {cached} cached, {failed} failed", file=sys.stderr)
    return failed == 0


def _print_new(complaints: str, printed: set[str]) -> None:
    """Prints each complaint once: every unit that includes a faulty header repeats it."""
    for complaint in re.split(r"^(?=.+:\d+:\d+: error: )", complaints, flags=re.MULTILINE):
        if complaint not in printed:
            printed.add(complaint)
            print(complaint, end="", flush=True)
