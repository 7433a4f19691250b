"""Copies the sources, and fills in the debian folder from packaging/debian."""

import email.utils
import os
import re
import shutil
import sys
import tarfile
import time
from collections.abc import Collection
from pathlib import Path

from debian_packages.plugins import ARCHITECTURES, Plugin, read_plugin

# Debian's build machines have a compiler already, and need no cache. A plugin names the last for
# the processors that have it.
NO_BUILD_DEPENDENCY = {"ccache", "g++", "libdnnl-dev"}
# It sorts before any upload to Debian's archive.
REVISION = "0tenon1"


def find_plugins(root: Path, without: Collection[str]) -> list[Plugin]:
    folders = {path.parent.name: path.parent for path in sorted(root.glob("plugins/*/plugin.toml"))}
    if unknown := set(without) - set(folders):
        raise ValueError(f"there is no plugin {min(unknown)}; there are {', '.join(folders)}")
    return [read_plugin(folder) for name, folder in folders.items() if name not in without]


def project_version(root: Path) -> str:
    return _find(root / "CMakeLists.txt", r"project\(Tenon VERSION (\S+)")


def upstream_version(root: Path) -> str:
    """The suffix says that files are left out."""
    return f"{project_version(root)}+ds"


def make_source_tree(root: Path, tree: Path, without: Collection[str]) -> None:
    """Makes `tree` and its tarballs for dpkg-buildpackage, with all plugins but those named."""
    plugins = find_plugins(root, without)

    def left_out(folder: str, names: list[str]) -> list[str]:
        if Path(folder) == root / "plugins":
            return list(without)
        unwanted = r"\..*|build.*|dist" if Path(folder) == root else r"__pycache__|.*\.tenon"
        return [
            name
            for name in names
            if re.fullmatch(unwanted, name) or Path(folder, name, "CMakeCache.txt").exists()
        ]

    shutil.copytree(root, tree, symlinks=True, ignore=left_out)
    components = _add_components(root, tree)
    _write_tarballs(tree, upstream_version(root), components)
    debian = tree / "debian"
    shutil.copytree(root / "packaging" / "debian", debian)
    (debian / "changelog").write_text(_changelog(root))
    has_provider = "onnx" not in without and "onnxruntime" in components
    if not has_provider:
        print("The provider is left out: it needs ONNX Runtime's headers", file=sys.stderr)
    (debian / "control.provider").unlink()
    (debian / "control").write_text(_control(root, plugins, has_provider))

    excluded = []
    static = (debian / "static-libraries").read_text()
    for package in (package for plugin in plugins for package in plugin.packages):
        (debian / f"{package.name}.install").write_text("".join(f"{p}\n" for p in package.paths))
        excluded += [f"debian/{package.name}/{path}\n" for path in package.excluded]
        static += "".join(f"{package.name} {each}\n" for each in dict.fromkeys(package.static))
    (debian / "static-libraries").write_text(static)
    (debian / "in-other-packages").write_text("".join(excluded))


def _onnxruntime_headers() -> Path | None:
    prefixes = [*filter(None, os.environ.get("CMAKE_PREFIX_PATH", "").split(":")), "/usr"]
    inner = ("include", "include/onnxruntime", "include/onnxruntime/core/session")
    folders = (Path(prefix, folder) for prefix in prefixes for folder in inner)
    return next((each for each in folders if (each / "onnxruntime_ep_c_api.h").exists()), None)


def _add_components(root: Path, tree: Path) -> list[str]:
    """Adds the sources that Debian 12 has no package of, and returns their folders' names."""
    nanobind = next(root.glob(".venv/lib/*/site-packages/nanobind"), None)
    if nanobind is None:
        raise ValueError("nanobind's sources are missing; run `make .venv/installed`")
    shutil.copytree(nanobind, tree / "nanobind", ignore=shutil.ignore_patterns("__pycache__"))
    if not (headers := _onnxruntime_headers()):
        return ["nanobind"]
    (tree / "onnxruntime").mkdir()
    for header in headers.glob("onnxruntime_*.h"):
        shutil.copy(header, tree / "onnxruntime")
    return ["nanobind", "onnxruntime"]


def _write_tarballs(tree: Path, version: str, components: list[str]) -> None:
    def unless_a_component(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if entry.name.partition("/")[2] in components else entry

    with tarfile.open(tree.parent / f"tenon_{version}.orig.tar.gz", "w:gz") as tarball:
        tarball.add(tree, tree.name, filter=unless_a_component)
    for name in components:
        with tarfile.open(tree.parent / f"tenon_{version}.orig-{name}.tar.gz", "w:gz") as tarball:
            tarball.add(tree / name, name)


def _find(file: Path, pattern: str) -> str:
    return str(re.findall(pattern, file.read_text())[0])


def _maintainer() -> str:
    name = os.environ.get("DEBFULLNAME", "Tenon maintainers")
    return f"{name} <{os.environ.get('DEBEMAIL', 'tenon@example.org')}>"


def _changelog(root: Path) -> str:
    version = project_version(root)
    date = email.utils.formatdate(float(os.environ.get("SOURCE_DATE_EPOCH", time.time())), True)
    return (
        f"tenon ({upstream_version(root)}-{REVISION}) unstable; urgency=medium\n\n"
        f"  * Package Tenon {version}.\n\n"
        f" -- {_maintainer()}  {date}\n"
    )


def _control(root: Path, plugins: list[Plugin], has_provider: bool) -> str:
    listed = re.sub("#.*", "", (root / "scripts/packages/product.txt").read_text()).split()
    needed = [name for name in listed if name not in NO_BUILD_DEPENDENCY]
    needed += [each for plugin in plugins for each in plugin.build_depends]
    header = root / "core/abi/function.h"
    values = {
        "ARCHITECTURES": " ".join(ARCHITECTURES),
        "MAINTAINER": _maintainer(),
        "BUILD_DEPENDS": ",\n ".join(needed),
        "ABI_MAJOR": _find(header, r"TENON_ABI_MAJOR (\d+)"),
        "ABI_MINOR": _find(header, r"TENON_ABI_MINOR (\d+)"),
    }
    names = ["control", "control.provider"] if has_provider else ["control"]
    template = "\n".join((root / "packaging/debian" / name).read_text() for name in names)
    core = re.sub(r"@(\w+)@", lambda match: values[match[1]], template)
    return "\n".join([core, *(each.control() for plugin in plugins for each in plugin.packages)])
