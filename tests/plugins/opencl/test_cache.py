"""The cache of program binaries."""

from pathlib import Path

import pytest


@pytest.fixture
def cache(tenon):
    tenon.environment["TENON_CACHE_DIR"] = str(tenon.directory / "cache")
    return tenon.directory / "cache" / "opencl"


@pytest.fixture
def builds(tenon, softmax, layer):
    """Runs the example, and returns what the driver was given to build programs from."""

    def run(*options, flaw="", env=None, artifact=None):
        softmax.check(tenon, *options, env=layer.env(flaw) | (env or {}), artifact=artifact)
        return [each for each in layer.created() if each in ("source", "binary")]

    return run


def test_a_second_load_compiles_nothing(builds, cache):
    assert builds() == ["source"]
    assert builds() == ["binary"]
    assert len(list(cache.iterdir())) == 1


def test_the_source_the_device_and_the_driver_each_have_their_own_entry(builds, cache, softmax):
    builds()
    assert builds("--target", "opencl -max-threads=16", artifact=softmax.model) == ["source"]
    assert builds(env={"POCL_DEVICES": "basic"}) == ["source"]
    assert builds(flaw="other-driver") == ["source"]
    assert len(list(cache.iterdir())) == 4


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda data: b"", id="empty"),
        pytest.param(lambda data: data[: len(data) // 2], id="truncated"),
        pytest.param(lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], id="one-bit"),
    ],
)
def test_a_damaged_entry_never_reaches_the_driver_and_is_replaced(builds, cache, damage):
    builds()
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert builds() == ["source"]
    assert builds() == ["binary"]


@pytest.mark.usefixtures("cache")
def test_a_binary_that_the_driver_refuses_is_compiled_again(builds):
    builds()
    assert builds(flaw="refuses-binaries") == ["binary", "source"]


def test_a_cache_that_cannot_be_written_only_costs_time(builds, cache):
    cache.parent.write_text("a file")
    assert builds() == builds() == ["source"]


def test_the_folder_is_the_configured_one_or_else_the_users(tenon, builds):
    (tenon.directory / "my.toml").write_text('cache-dir = "configured"')
    for folder, options, env in [
        (Path(tenon.environment["HOME"], ".cache", "tenon"), (), {}),
        (tenon.directory / "xdg" / "tenon", (), {"XDG_CACHE_HOME": tenon.directory / "xdg"}),
        (tenon.directory / "configured", ("--config", "my.toml"), {}),
    ]:
        builds(*options, env=env)
        assert len(list((folder / "opencl").iterdir())) == 1


def test_entries_are_private(builds, cache):
    builds()
    assert [path.stat().st_mode & 0o777 for path in (cache, *cache.iterdir())] == [0o700, 0o600]


def test_a_bound_of_zero_turns_it_off(tenon, builds, cache):
    (tenon.directory / "my.toml").write_text("cache-megabytes = 0")
    assert builds("--config", "my.toml") == builds("--config", "my.toml") == ["source"]
    assert not cache.exists()
