"""The packages of a plugin, from its plugin.toml and its optional debian.toml."""

import textwrap
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

RELATIONS = ("depends", "recommends", "suggests")
# Tenon needs a 64-bit, little-endian processor, and `llvm` generates code for these.
ARCHITECTURES = ("amd64", "arm64", "riscv64")
ABOUT_TENON = """\
 Tenon compiles a trained model ahead of time for the hardware that a machine
 has. Every target and model format is a plugin, in packages of its own.
 .
"""
PURPOSES = {"codegen": "compiles models", "runtime": "runs compiled models"}


@dataclass
class Package:
    name: str
    section: str
    summary: str
    contents: str
    relations: dict[str, list[str]]
    architectures: list[str]
    # The packages of the libraries that are compiled into it.
    static: list[str]
    # Patterns of installed paths: those that it takes, and those among them that it leaves out.
    paths: list[str] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)

    def control(self) -> str:
        """Returns its paragraph of debian/control."""
        lines = [f"Package: {self.name}", f"Section: {self.section}"]
        lines += [f"Architecture: {' '.join(self.architectures)}", "Multi-Arch: same"]
        lines.append("Static-Built-Using: ${static:Built-Using}")
        lines += [f"{key.title()}: {', '.join(on)}" for key, on in self.relations.items() if on]
        lines.append(f"Description: {self.summary}")
        details = textwrap.indent(textwrap.fill(self.contents, 78), " ")
        return "\n".join(lines) + f"\n{ABOUT_TENON}{details}\n"


@dataclass
class Plugin:
    packages: list[Package]
    build_depends: list[str]


def read_settings(path: Path, roles: list[str]) -> dict[str, Any]:
    """Refuses an unknown key, since a misspelt one would lose a dependency."""
    settings = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    unknown = set(settings) - {"architectures", "section", "build-depends", *roles}
    for role in roles:
        unknown |= {
            f"{role}.{key}" for key in settings.get(role, {}).keys() - {*RELATIONS, "static"}
        }
    if unknown:
        raise ValueError(f"{path} has unknown keys: {', '.join(sorted(unknown))}")
    return settings


def read_plugin(folder: Path) -> Plugin:
    """The runtime library's package, or else the first, owns the manifest; the others need it."""
    manifest = tomllib.loads((folder / "plugin.toml").read_text(encoding="utf-8-sig"))
    header, libraries = manifest["plugin"], manifest["libraries"]
    for role, library in libraries.items():
        if "package" not in library:
            raise ValueError(f"{folder / 'plugin.toml'}: libraries.{role} names no package")
    settings = read_settings(folder / "debian.toml", list(libraries))
    owner = libraries.get("runtime", next(iter(libraries.values())))["package"]
    installed = f"usr/lib/*/tenon/plugins/{header['name']}"
    abi = f"tenon-plugin-abi-{header['abi'].partition('.')[0]} (>= {header['abi']})"

    packages: dict[str, Package] = {}
    for name in dict.fromkeys(library["package"] for library in libraries.values()):
        roles = [role for role, library in libraries.items() if library["package"] == name]
        relations = {
            key: [each for role in roles for each in settings.get(role, {}).get(key, [])]
            for key in RELATIONS
        }
        relations["depends"] += [abi, "${misc:Depends}", "${shlibs:Depends}"]
        if name != owner:
            relations["depends"].append(f"{owner} (= ${{binary:Version}})")
        purpose = " and ".join(PURPOSES[role] for role in roles if role in PURPOSES)
        holds = f"the part of it that {purpose}" if purpose else "all of it"
        packages[name] = Package(
            name,
            settings.get("section", "science"),
            f"{header['name']} plugin for the Tenon model compiler - {' and '.join(roles)} library",
            f"The plugin {header['name']}: {header['description']}. This package holds {holds}.",
            relations,
            settings.get("architectures", list(ARCHITECTURES)),
            # The SDK holds it.
            ["nlohmann-json3-dev"] * any(role != "runtime" for role in roles)
            + [each for role in roles for each in settings.get(role, {}).get("static", [])],
        )

    packages[owner].paths.append(installed)
    for library in libraries.values():
        if library["package"] != owner:
            packages[library["package"]].paths.append(f"{installed}/{library['file']}")
            packages[owner].excluded.append(f"{installed}/{library['file']}")
    return Plugin(list(packages.values()), settings.get("build-depends", []))
