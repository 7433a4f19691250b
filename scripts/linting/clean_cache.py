"""Remembers which translation units were clean, across checkouts and build folders."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from linting.translation_unit import TranslationUnit


class CleanCache:
    """One empty file for each clean verdict, named by a hash of all that the verdict rests on."""

    def __init__(self, root: Path, build: Path, linter_identity: str) -> None:
        cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self._directory = cache_home / "tenon" / "lint"
        self._linter_identity = linter_identity
        self._placeholders = {bytes(build): b"<build>", bytes(root): b"<root>"}
        longest_first = sorted(self._placeholders, key=len, reverse=True)
        self._local_path = re.compile(b"|".join(map(re.escape, longest_first)))
        self._digests: dict[tuple[Path, int], str] = {}

    def key(self, unit: TranslationUnit, files_read: Sequence[Path]) -> str:
        parts = [self._linter_identity, *unit.flags]
        parts += [f"{file} {self._digest(file)}" for file in files_read]
        return self._hash(os.fsencode("\0".join(parts)))

    def __contains__(self, key: str) -> bool:
        return (self._directory / key).exists()

    def add(self, key: str) -> None:
        self._directory.mkdir(parents=True, exist_ok=True)
        (self._directory / key).touch()

    def _digest(self, file: Path) -> str:
        version = (file, file.stat().st_mtime_ns)
        if version not in self._digests:
            self._digests[version] = self._hash(file.read_bytes())
        return self._digests[version]

    def _hash(self, text: bytes) -> str:
        """Leaves out where the checkout lies, which flags and unity files both say."""
        portable = self._local_path.sub(lambda path: self._placeholders[path[0]], text)
        return hashlib.sha256(portable).hexdigest()
