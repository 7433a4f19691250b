"""Runs `tenon plugins check`, and makes the test NPU visible to it."""

import os
from dataclasses import dataclass
from xml.etree import ElementTree

# The whole kit takes ten minutes on PoCL, and limits the time of each case itself.
KIT_SECONDS = 3600


@dataclass
class Report:
    """What the JUnit file says: the names that passed, and the others' messages by name."""

    process: object
    passed: list
    failed: dict
    skipped: dict


def check(tenon, plugin, *options, env=None):
    command = ("plugins", "check", plugin, "--junit", "report.xml", *options)
    process = tenon(*command, env=env, timeout=KIT_SECONDS)
    assert (tenon.directory / "report.xml").exists(), process.stderr
    suite = ElementTree.parse(tenon.directory / "report.xml").find("testsuite")
    failed, skipped = (
        {case.get("name"): each.get("message") for case in suite for each in case.findall(tag)}
        for tag in ("failure", "skipped")
    )
    names = [case.get("name") for case in suite]
    counts = [int(suite.get(key)) for key in ("tests", "failures", "skipped")]
    assert counts == [len(names), len(failed), len(skipped)]
    passed = [name for name in names if name not in failed | skipped]
    assert f"{len(passed)} passed, {len(failed)} failed, {len(skipped)} skipped" in process.stdout
    return Report(process, passed, failed, skipped)


def install_npu(tenon):
    """Returns the plugin's folder."""
    folder = tenon.binary.parent.parent / "tests/system/npu"
    assert (folder / "npu-compiler").exists(), "run `make test`, which builds the test NPU"
    tenon.environment["TENON_PLUGIN_PATH"] = str(folder / "plugins")
    tenon.environment["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
    return folder / "plugins" / "npu"
