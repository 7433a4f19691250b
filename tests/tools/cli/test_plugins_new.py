"""What `tenon plugins new` writes and refuses. tests/system/packaging builds the result."""

import pytest


@pytest.mark.parametrize("kind", ["target", "library"])
def test_it_writes_a_small_plugin_of_the_name(tenon, kind):
    tenon.ok("plugins", "new", "big-chip2", "--kind", kind, "-o", "my work/chip")
    folder = tenon.directory / "my work/chip"
    text = "".join(path.read_text() for path in folder.iterdir())
    assert text.count("\n") < 300
    assert "my-plugin" not in text
    assert "my_plugin" not in text
    assert "TENON_HOOK(big_chip2_claim)" in text
    listed = tenon.json("plugins", "list", env={"TENON_PLUGIN_PATH": folder})[0]
    assert (listed["name"], listed["available"]) == ("big-chip2", True)
    assert list(listed["targets"]) == ["big-chip2"]


@pytest.mark.parametrize("name", ["", "My Chip", "2chip", "../chip", 'a"b', "cpu", "x" * 65])
def test_a_bad_name_is_refused(tenon, name):
    process = tenon("plugins", "new", name)
    assert process.returncode in (1, 2)
    assert "name" in process.stderr.lower()
    assert not list(tenon.directory.iterdir())


def test_it_replaces_nothing(tenon):
    (tenon.directory / "chip").mkdir()
    tenon.ok("plugins", "new", "chip")
    (tenon.directory / "chip/codegen.cc").write_text("my work")
    process = tenon("plugins", "new", "chip")
    assert process.returncode == 1
    assert "the folder 'chip' is not empty" in process.stderr
    assert (tenon.directory / "chip/codegen.cc").read_text() == "my work"


def test_a_name_that_is_taken_gets_a_warning(tenon):
    assert "has this name too" in tenon.ok("plugins", "new", "llvm").stderr
