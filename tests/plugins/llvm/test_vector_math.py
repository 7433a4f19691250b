"""The functions that are formulas for usual arguments, and library calls for the others."""

import numpy as np
import pytest

from support.machines import CPUS
from support.onnx_models import make_model, node

SPECIAL = [0, -0.0, 1, -1, 0.5, 2, -2, 3, -3, np.inf, -np.inf, np.nan, 1e-40, 1e38, 2**24 + 2]
COUNT = 20011


def spread(least, greatest, dtype=np.float32, seed=0):
    """Of either sign, with sizes between those powers of 2."""
    random = np.random.default_rng(seed)
    sizes = 2 ** random.uniform(least, greatest, COUNT)
    return (random.choice([-1, 1], COUNT) * sizes).astype(dtype)


def assert_within_units(actual, exact, units):
    with np.errstate(all="ignore"):
        rounded = exact.astype(actual.dtype)
        is_close = abs(actual - exact) <= units * np.spacing(abs(rounded)).astype(exact.dtype)
    is_same = (actual == rounded) | (np.isnan(actual) & np.isnan(rounded))
    wrong = np.flatnonzero(~(is_close | is_same))
    assert not wrong.size, (wrong[:5], actual[wrong[:5]], exact[wrong[:5]])
    assert (np.signbit(actual) == np.signbit(rounded))[~np.isnan(rounded)].all()


@pytest.mark.parametrize("machine", CPUS)
def test_sines_and_cosines(tenon, machine):
    turns = np.arange(COUNT) * 33 * np.pi / 2
    parts = [SPECIAL, spread(-30, 4, float), spread(0, 20, float), spread(15, 120, float), turns]
    inputs = {"x": np.concatenate(parts).astype(np.float32), "w": np.concatenate(parts)}
    nodes = [node(name, [x], [name + x]) for name in ("Sin", "Cos") for x in inputs]
    model = make_model(nodes, inputs, [each.output[0] for each in nodes])
    for name, y in machine.run(tenon, model, inputs).items():
        with np.errstate(invalid="ignore"):
            exact = getattr(np, name[:3].lower())(inputs[name[3]].astype(np.longdouble))
        assert_within_units(y, exact, 2.5)


@pytest.mark.parametrize("machine", CPUS)
def test_powers_and_remainders(tenon, machine):
    whole = np.arange(-40, 41)
    pairs = [
        np.meshgrid(SPECIAL, SPECIAL),
        np.meshgrid(whole, np.arange(-12, 13)),
        np.meshgrid(whole**2, [0.5, 1.5]),
        (abs(spread(-20, 20)), spread(-8, 3, seed=1)),
        (spread(-140, 127), spread(-140, 127, seed=1)),
        (1 + spread(-23, -3), spread(0, 26, seed=1)),
        (spread(0, 30), spread(-2, 3, seed=1)),
    ]
    x, y = (np.concatenate([np.ravel(each[i]) for each in pairs], dtype=np.float32) for i in (0, 1))
    nodes = [node("Pow", ["x", "y"], ["power"]), node("Mod", ["x", "y"], ["rest"], fmod=1)]
    inputs = {"x": x, "y": y}
    outputs = machine.run(tenon, make_model(nodes, inputs, ["power", "rest"]), inputs)
    with np.errstate(all="ignore"):
        assert_within_units(outputs["power"], np.power(x, y, dtype=float), 0.55)
        assert_within_units(outputs["rest"], np.fmod(x, y, dtype=float), 0)
