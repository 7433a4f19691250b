"""The C ABI keeps all that the records here hold, and the comparison sees what breaks it."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from abi_record import HEADERS, RECORDS, find_breaks, version_of

FIRST_RECORD = RECORDS / "1.0.abi"
EVERY_RECORD = pytest.mark.parametrize("path", sorted(RECORDS.glob("*.abi")), ids=lambda p: p.stem)

BREAKS = {
    "a parameter's type": ("runtime.h", "size_t output_count,", "int output_count,"),
    "a removed function": ("runtime.h", "void tenon_model_destroy", "void tenon_model_free"),
    "a hook's signature": ("function.h", "size_t count,\n", "int count,\n"),
    "a constant": ("function.h", "TENON_DECLINED = 3", "TENON_DECLINED = 30"),
    "a struct without a size": ("execution.h", "} TenonSlice;", "int later; } TenonSlice;"),
    "an inserted member": ("execution.h", "void (*close)", "void* early; void (*close)"),
    "a removed member": ("execution.h", "void (*park)(void* self);", ""),
    "a member's signature": ("execution.h", "(*unload)(void* module", "(*unload)(int module"),
}


def edit(headers, name, old, new):
    text = (headers / name).read_text()
    assert old in text
    (headers / name).write_text(text.replace(old, new, 1))


@pytest.fixture
def grown(tmp_path):
    """The headers, with every kind of addition that a minor version may make."""
    headers = shutil.copytree(HEADERS, tmp_path / "headers")
    for table in ("TenonDeviceApi", "TenonLoaderApi", "TenonLaunch", "TenonThreadPool"):
        edit(headers, "execution.h", f"}} {table};", f"void* later; }} {table};")
    edit(headers, "function.h", "TENON_OK = 0,", "TENON_OK = 0, TENON_LATER = 99,")
    edit(headers, "runtime.h", "#endif", "TENON_EXPORT void tenon_later(void);\n#endif")
    return headers


def test_the_present_version_has_a_record():
    assert (RECORDS / f"{'.'.join(version_of(HEADERS))}.abi").exists(), (
        "run `scripts/abi_record.py`"
    )


@EVERY_RECORD
def test_the_headers_keep_the_recorded_abi(path):
    breaks = find_breaks(HEADERS, path)
    assert not breaks, f"this breaks plugins and programs that are already built:\n{breaks}"


@EVERY_RECORD
def test_the_runtime_keeps_the_recorded_symbols_and_soname(tenon_binary, path):
    (library,) = tenon_binary.parents[1].glob("lib*/**/libtenon_runtime.so")
    listing = subprocess.check_output(["readelf", "-W", "-d", "--dyn-syms", library], text=True)
    record = ElementTree.parse(path).getroot()
    recorded = {
        f"{symbol.get('name')}@@{symbol.get('version')}"
        for symbol in record.findall("elf-function-symbols/*")
    }
    assert recorded
    assert recorded <= set(re.findall(r"\S+@@\S+", listing))
    assert f"soname: [{record.get('soname')}]" in listing


def test_additions_are_no_break(grown):
    assert not find_breaks(grown, FIRST_RECORD)


@pytest.mark.parametrize("change", BREAKS)
def test_a_break_is_seen_among_additions(grown, change):
    edit(grown, *BREAKS[change])
    assert find_breaks(grown, FIRST_RECORD)
