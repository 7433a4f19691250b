"""The plugins of contrib/, which `make contrib` builds against an installed Tenon."""

from pathlib import Path

import pytest

SOURCES = Path(__file__).resolve().parents[2] / "contrib"
NAMES = sorted(path.parent.name for path in SOURCES.glob("*/plugin.toml"))


def plugin_folder(tenon_binary, name):
    folder = tenon_binary.parent.parent / "contrib" / name / "plugins" / name
    assert folder.is_dir(), f"{folder} is missing: run `make contrib`"
    return folder


def install(tenon, name, runs=True):
    """Lets `tenon` find the plugin, and returns its target."""
    folder = plugin_folder(tenon.binary, name)
    if runs and name == "webgpu" and not (folder / "libtenon_webgpu_runtime.so").exists():
        pytest.skip("wgpu-native is missing; `make contrib` gets it with micromamba")
    tenon.environment["TENON_PLUGIN_PATH"] = str(folder)
    return name
