"""Every plugin of this tree that can run here passes the conformance kit."""

import tomllib
from pathlib import Path

import pytest

from support.conformance import check
from support.emulator import EMULATED

MANIFESTS = {
    manifest["plugin"]["name"]: manifest
    for path in sorted((Path(__file__).resolve().parents[3] / "plugins").glob("*/plugin.toml"))
    for manifest in [tomllib.loads(path.read_text())]
}


@pytest.mark.parametrize(
    "level",
    [pytest.param(["--quick"], id="quick"), pytest.param([], id="whole", marks=pytest.mark.slow)],
)
@pytest.mark.parametrize("name", MANIFESTS)
def test_passes(tenon, name, level):
    kinds = MANIFESTS[name].get("target", {})
    options = ["--timeout", 500, *level]
    for emulated in EMULATED.values():
        if emulated.target.split()[0] in kinds:
            options += ["--target", emulated.install(tenon)]
            break
    if name not in [plugin["name"] for plugin in tenon.json("plugins", "list")]:
        pytest.skip("this build leaves the plugin out")
    for target in tenon.json("targets") if kinds else []:
        if target["plugin"] == name and not target["can_run"]:
            pytest.skip(target["reason"])

    report = check(tenon, name, *options)
    assert report.failed == {}
    assert report.process.returncode == 0, report.process.stderr
    for kind in kinds:
        assert f"{kind}/{'operations' if level else 'sessions'}" in report.passed
