"""How a payload is built at load, and the cache of what was built."""

import os

import numpy as np
import onnx
import pytest

from support.onnx_models import make_model, node, random_tensor
from support.oracle import run_tenon

X = random_tensor(5)


@pytest.fixture
def cache(tenon):
    tenon.environment["TENON_CACHE_DIR"] = str(tenon.directory / "cache")
    return tenon.directory / "cache" / "c"


@pytest.fixture
def builds(tenon, cache):
    """Runs a model, and returns the arguments of each build that the compiler was asked for."""
    log = tenon.directory / "log"
    compiler = tenon.directory / "logging-cc"
    compiler.write_text(f"""#!/bin/sh
        for word; do [ "$word" = "$REFUSED" ] && exit 1; done
        echo "$@" >> '{log}'
        exec cc "$@" $HIDDEN
    """)
    compiler.chmod(0o755)

    def run(*options, op="Neg", flags="", **variables):
        onnx.save(make_model([node(op, ["x"], ["y"])], {"x": X}), tenon.directory / "case.onnx")
        tenon.environment |= {"CC": f"{compiler} {flags}", "REFUSED": "", "HIDDEN": ""} | variables
        log.write_text("")
        outputs = run_tenon(tenon, "case.onnx", {"x": X}, "--target", "c", *options)
        np.testing.assert_array_equal(outputs["y"], {"Neg": -X, "Abs": abs(X)}[op])
        return [line.split() for line in log.read_text().splitlines() if "-shared" in line]

    return run


def test_a_second_load_builds_nothing(builds, cache):
    assert [len(builds()), len(builds())] == [1, 0]
    assert [path.stat().st_mode & 0o777 for path in (cache, *cache.iterdir())] == [0o700, 0o600]


def test_the_source_the_command_and_the_predefined_macros_each_have_their_own_entry(builds, cache):
    builds()
    assert builds(op="Abs")
    assert builds(flags="-g")
    assert builds(HIDDEN="-D__OTHER_EXTENSION__")
    assert len(list(cache.iterdir())) == 4


def flip_a_bit(entry):
    data = bytearray(entry.read_bytes())
    data[len(data) // 2] ^= 1
    entry.write_bytes(data)


@pytest.mark.parametrize(
    "spoil",
    [
        flip_a_bit,
        pytest.param(lambda entry: entry.chmod(0o620), id="group-writable"),
        pytest.param(lambda entry: entry.chmod(0o602), id="world-writable"),
    ],
)
def test_an_entry_that_is_damaged_or_that_others_can_write_is_replaced(builds, cache, spoil):
    builds()
    spoil(*cache.iterdir())
    assert [len(builds()), len(builds())] == [1, 0]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
def test_another_users_entry_is_not_loaded(builds, cache):
    builds()
    os.chown(*cache.iterdir(), 12345, 12345)
    assert builds()


def test_a_bound_of_zero_turns_the_cache_off(tenon, builds, cache):
    (tenon.directory / "my.toml").write_text("cache-megabytes = 0")
    assert builds("--config", "my.toml")
    assert not cache.exists()


def test_code_is_for_this_cpu_unless_the_compiler_refuses_or_names_one(builds):
    assert "-march=native" in builds()[0]
    assert "-march=native" not in builds(REFUSED="-march=native")[0]
    assert "-ffp-contract=fast" not in builds(REFUSED="-ffp-contract=fast")[0]
    assert builds(flags="-march=native")[0].count("-march=native") == 1


def test_a_compiler_that_does_not_describe_itself_builds_at_every_load(builds, cache):
    assert builds(REFUSED="-dM")
    assert not cache.exists()
