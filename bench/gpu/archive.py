"""Packs what a run found into one small file, to be taken off the machine."""

import shutil
import tarfile
from pathlib import Path

# The report, and each step's log, outcome and figures. Models and artifacts stay behind.
PATTERNS = ("report.md", "conditions.json", "*/*/*.txt", "*/*/*.json")


def write_archive(results: Path) -> Path:
    """Returns its path, which is beside the folder."""
    path = results.with_name(f"{results.name}.tar.gz")
    draft = results / "archive.draft"
    with tarfile.open(draft, "w:gz") as archive:
        for file in sorted(file for pattern in PATTERNS for file in results.glob(pattern)):
            archive.add(file, file.relative_to(results.parent))
    return Path(shutil.move(draft, path))
