"""Copies the sources, and fills in the debian folder from packaging/debian."""

import email.utils
import os
import re
import shutil
import sys
import time
from collections.abc import Collection
from pathlib import Path

from debian_packages.plugins import Plugin, read_plugin

# Debian's build machines have a compiler already, and need no cache.
NO_BUILD_DEPENDENCY = {"ccache", "g++"}


def find_plugins(root: Path, without: Collection[str]) -> list[Plugin]:
    folders = {path.parent.name: path.parent for path in sorted(root.glob("plugins/*/plugin.toml"))}
    if unknown := set(without) - set(folders):
        raise ValueError(f"there is no plugin {min(unknown)}; there are {', '.join(folders)}")
    return [read_plugin(folder) for name, folder in folders.items() if name not in without]


def project_version(root: Path) -> str:
    return _find(root / "CMakeLists.txt", r"project\(Tenon VERSION (\S+)")


def make_source_tree(root: Path, tree: Path, without: Collection[str]) -> None:
    """Makes `tree`, ready for dpkg-buildpackage, with all plugins but those named."""
    plugins = find_plugins(root, without)

    def left_out(folder: str, names: list[str]) -> list[str]:
        if Path(folder) == root / "plugins":
            return list(without)
        unwanted = r"\..*|build.*|dist" if Path(folder) == root else "__pycache__"
        return [
            name
            for name in names
            if re.fullmatch(unwanted, name) or Path(folder, name, "CMakeCache.txt").exists()
        ]

    shutil.copytree(root, tree, symlinks=True, ignore=left_out)
    debian = tree / "debian"
    shutil.copytree(root / "packaging" / "debian", debian)
    (debian / "changelog").write_text(_changelog(root))
    control = _control(root, plugins)
    if "onnx" not in without and _has_onnxruntime_headers():
        control += "\n" + (debian / "control.provider").read_text()
    else:
        print("The provider is left out: it needs ONNX Runtime's headers", file=sys.stderr)
    (debian / "control.provider").unlink()
    (debian / "control").write_text(control)

    excluded = []
    for package in (package for plugin in plugins for package in plugin.packages):
        (debian / f"{package.name}.install").write_text("".join(f"{p}\n" for p in package.paths))
        excluded += [f"debian/{package.name}/{path}\n" for path in package.excluded]
    (debian / "in-other-packages").write_text("".join(excluded))


def _has_onnxruntime_headers() -> bool:
    prefixes = [*filter(None, os.environ.get("CMAKE_PREFIX_PATH", "").split(":")), "/usr"]
    folders = ("include", "include/onnxruntime", "include/onnxruntime/core/session")
    return any(
        Path(prefix, folder, "onnxruntime_ep_c_api.h").exists()
        for prefix in prefixes
        for folder in folders
    )


def _find(file: Path, pattern: str) -> str:
    return str(re.findall(pattern, file.read_text())[0])


def _maintainer() -> str:
    name = os.environ.get("DEBFULLNAME", "Tenon maintainers")
    return f"{name} <{os.environ.get('DEBEMAIL', 'tenon@example.org')}>"


def _changelog(root: Path) -> str:
    version = project_version(root)
    date = email.utils.formatdate(float(os.environ.get("SOURCE_DATE_EPOCH", time.time())), True)
    return (
        f"tenon ({version}) unstable; urgency=medium\n\n"
        f"  * Package Tenon {version}.\n\n"
        f" -- {_maintainer()}  {date}\n"
    )


def _control(root: Path, plugins: list[Plugin]) -> str:
    listed = re.sub("#.*", "", (root / "scripts/packages/product.txt").read_text()).split()
    needed = [name for name in listed if name not in NO_BUILD_DEPENDENCY]
    needed += [each for plugin in plugins for each in plugin.build_depends]
    header = root / "core/abi/function.h"
    values = {
        "MAINTAINER": _maintainer(),
        "BUILD_DEPENDS": ",\n ".join(needed),
        "ABI_MAJOR": _find(header, r"TENON_ABI_MAJOR (\d+)"),
        "ABI_MINOR": _find(header, r"TENON_ABI_MINOR (\d+)"),
    }
    template = (root / "packaging/debian/control").read_text()
    core = re.sub(r"@(\w+)@", lambda match: values[match[1]], template)
    return "\n".join([core, *(each.control() for plugin in plugins for each in plugin.packages)])
