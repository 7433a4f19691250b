"""Adds the metadata and the licences to an installed package, and packs it."""

import shutil
import sys
import tomllib
from pathlib import Path
from typing import Any

from debian_packages.source_tree import project_version
from python_metadata import write_metadata
from wheels.toolchain import GLIBC, PYTHONS, ROOT, Toolchain, run


def _project(toolchain: Toolchain) -> dict[str, Any]:
    project: dict[str, Any] = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    if toolchain.has_compiler:
        return project
    return project | {
        "name": "tenon-runtime",
        "description": "Runs machine-learning models that Tenon has compiled",
        "optional-dependencies": {"text": project["optional-dependencies"]["text"]},
        "entry-points": {},
    }


def _notices(toolchain: Toolchain) -> dict[str, Path]:
    """Of all that is compiled in, by its name."""
    notices = {path.parent.name: path for path in toolchain.prefix.glob("share/doc/*/copyright")}
    notices["libzip"] = toolchain.source("libzip") / "LICENSE"
    notices["zlib"] = Path("/usr/share/doc/zlib1g-dev/copyright")
    (notices["nanobind"],) = Path(sys.prefix).glob("lib/*/*/nanobind-*.dist-info/**/LICENSE")
    notices["libstdc++"] = next(toolchain.folder.glob("tools/share/licenses/**/RUNTIME.LIBRARY*"))
    if toolchain.has_compiler:
        notices["llvm"] = Path("/usr/share/doc/llvm-19-dev/copyright")
        notices["zstd"] = Path("/usr/share/doc/libzstd-dev/copyright")
    return notices


def write_wheel(toolchain: Toolchain, tree: Path, output: Path) -> Path:
    """`tree` holds the package `tenon`."""
    project, version = _project(toolchain), project_version(ROOT)
    metadata = write_metadata(tree, project, version, (ROOT / "README.md").read_text())
    platform = f"manylinux_{GLIBC.replace('.', '_')}_{toolchain.processor}"
    tag = f"cp{PYTHONS[0].replace('.', '')}-abi3-{platform}"
    (metadata / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: tenon\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )
    (metadata / "licenses").mkdir()
    for name, file in ({"LICENSE": ROOT / "LICENSE"} | _notices(toolchain)).items():
        shutil.copy(file, metadata / "licenses" / name)
    output.mkdir(parents=True, exist_ok=True)
    run(sys.executable, "-m", "wheel", "pack", "--dest-dir", output, tree)
    return output / f"{metadata.stem}-{tag}.whl"
