"""What users stored with each format version still opens, whole. These files never change."""

import platform
import shutil
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pytest

from support.aarch64 import EmulatedTenon
from support.emulator import EMULATED
from support.oracle import assert_outputs_match, run_tenon

HERE = Path(__file__).resolve().parent
# A folder has the kinds of file whose format changed.
SETTINGS = [config.parent for config in sorted(HERE.glob("format-*/tenon.toml"))]
FORMATS = pytest.mark.parametrize("folder", SETTINGS, ids=lambda f: f.name)
ARTIFACTS = sorted(HERE.glob("format-*/*.tenon"))

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the files are for x86-64")


def stored_arrays(path):
    with np.load(path) as archive:
        return dict(archive)


def leaves(table, prefix=""):
    for key, value in table.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        elif key == "pin":
            yield from leaves({f"pin[{i}]": pin for i, pin in enumerate(value)})
        else:
            yield prefix + key, value


def test_no_frozen_file_has_changed():
    listed = {line.split()[1] for line in (HERE / "frozen.sha256").read_text().splitlines()}
    frozen = [
        *HERE.glob("format-*/**/*"),
        *HERE.glob("../../core/abi/*.abi"),
        *HERE.glob("../../core/abi/first_abi/*"),
    ]
    assert listed == {str(path.relative_to(HERE)) for path in frozen if path.is_file()}
    subprocess.run(["sha256sum", "--check", "--quiet", "frozen.sha256"], cwd=HERE, check=True)


@pytest.mark.parametrize("artifact", ARTIFACTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_each_variant_of_an_artifact_gives_its_outputs(tenon, artifact):
    EMULATED["metal"].install(tenon)
    inputs = stored_arrays(artifact.with_suffix(".inputs.npz"))
    expected = stored_arrays(artifact.with_suffix(".outputs.npz"))
    for number, variant in enumerate(tenon.json("inspect", artifact)["variants"]):
        machine = EmulatedTenon(tenon) if variant["host"].startswith("aarch64") else tenon
        assert_outputs_match(run_tenon(machine, artifact, inputs, "--variant", number), expected)


@FORMATS
def test_every_setting_of_a_config_is_in_force(tenon, folder):
    config = folder / "tenon.toml"
    lines = tenon.ok("config", "--config", config).stdout.splitlines()
    pairs = (line.split(" = ", 1) for line in lines)
    in_force = {key: tomllib.loads(f"value = {value}")["value"] for key, value in pairs}
    stored = dict(leaves(tomllib.loads(config.read_text())))
    stored["plugins.path[0]"] = str(folder / stored.pop("plugins.path")[0])
    assert stored.items() <= in_force.items()

    tenon.ok("compile", folder / "layers.onnx", "-o", "layers.tenon", "--config", config)
    assert tenon.json("inspect", "layers.tenon")["placement"].keys() == {"first", "llvm"}


@FORMATS
def test_every_tuning_record_is_used(tenon, folder):
    (tenon.directory / "tenon.toml").write_text('variants = [["opencl"], ["llvm -mcpu=x86-64"]]')
    records = folder / "tuning.toml"
    count = len(tomllib.loads(records.read_text())["record"])
    process = tenon.ok("compile", folder / "layers.onnx", "-o", "layers.tenon", "--tuning", records)
    assert f"Used {count} of {count} tuning records" in process.stderr


@FORMATS
def test_every_hook_and_attribute_of_a_manifest_is_read(tenon, folder):
    plugin = shutil.copytree(folder / "plugin", tenon.directory / "plugin")
    manifest = tomllib.loads((plugin / "plugin.toml").read_text())
    for library in manifest["libraries"].values():
        (plugin / library["file"]).touch()
    tenon.environment["TENON_PLUGIN_PATH"] = str(plugin)
    (listed,) = (each for each in tenon.json("plugins", "list") if each["name"] == "stored")
    assert listed["available"]
    assert manifest["plugin"].items() <= listed.items()
    assert {name for name, hook in listed["hooks"].items() if hook["available"]} == set(
        manifest["hooks"]
    )
    for table, key in (("hooks", "hooks"), ("target", "targets"), ("import", "imports")):
        assert dict(leaves(manifest[table])).items() <= dict(leaves(listed[key])).items()
