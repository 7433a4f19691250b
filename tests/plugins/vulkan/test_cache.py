"""The pipeline cache on disk."""

import pytest


@pytest.fixture
def finds_cache(tenon, dense, spy):
    """Runs a model, and says whether the driver was given a cache."""

    def run(flaw=""):
        dense.check(env=spy.env(flaw, TENON_CACHE_DIR=tenon.directory / "cache"))
        return "filled-cache" in spy.calls()

    return run


def test_the_second_load_finds_the_cache_unless_the_driver_has_changed(finds_cache):
    assert [finds_cache(), finds_cache()] == [False, True]
    assert [finds_cache("other-driver"), finds_cache()] == [False, True]


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[:-4] + b"oops"])
def test_a_damaged_cache_never_reaches_the_driver_and_is_replaced(tenon, finds_cache, damage):
    finds_cache()
    (entry,) = (tenon.directory / "cache" / "vulkan").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [finds_cache(), finds_cache()] == [False, True]


def test_a_cache_that_cannot_be_written_does_no_harm(tenon, finds_cache):
    (tenon.directory / "cache").write_text("a file")
    assert [finds_cache(), finds_cache()] == [False, False]


def test_the_default_is_the_users_cache_folder(tenon, dense):
    dense.check(env={"XDG_CACHE_HOME": tenon.directory / "xdg"})
    assert len(list((tenon.directory / "xdg" / "tenon" / "vulkan").iterdir())) == 1


def test_a_bound_of_zero_turns_it_off(tenon, dense):
    (tenon.directory / "my.toml").write_text("cache-megabytes = 0")
    dense.check("--config", "my.toml", env={"TENON_CACHE_DIR": tenon.directory / "cache"})
    assert not (tenon.directory / "cache").exists()
