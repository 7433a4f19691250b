"""Writes the .dist-info folder of a package that pip does not build.

Usage: python_metadata.py FOLDER VERSION
"""

import sys
import tomllib
from pathlib import Path
from typing import Any


def write_metadata(folder: Path, project: dict[str, Any], version: str, readme: str = "") -> Path:
    """`project` is that table of pyproject.toml."""
    lines = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {version}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        f"Requires-Python: {project['requires-python']}",
        "Description-Content-Type: text/markdown",
        *(f"Requires-Dist: {each}" for each in project["dependencies"]),
    ]
    for extra, needs in project["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {each}; extra == "{extra}"' for each in needs]
    groups = {"console_scripts": project["scripts"], **project["entry-points"]}
    entry_points = "".join(
        f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in entries.items())
        for group, entries in groups.items()
    )
    metadata = folder / f"{project['name'].replace('-', '_')}-{version}.dist-info"
    metadata.mkdir(parents=True, exist_ok=True)
    (metadata / "METADATA").write_text("\n".join(lines) + f"\n\n{readme}", encoding="utf-8")
    (metadata / "entry_points.txt").write_text(entry_points)
    return metadata


if __name__ == "__main__":
    settings = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
    write_metadata(Path(sys.argv[1]), settings["project"], sys.argv[2])
