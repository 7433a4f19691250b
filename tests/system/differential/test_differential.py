"""Tenon against the oracles. All of an opset's nodes are in one model, to be compiled at once."""

import pytest

from support.onnx_models import make_model
from support.oracle import run_tenon
from system.differential import arithmetic, images, movement, sequences  # noqa: F401 (they register)
from system.differential.draw import GENERATORS, draws_at
from system.differential.oracles import difference, expected_outputs

# ONNX Runtime reads no later one.
OPSETS = range(7, 29)
# Between them, these have most versions of the operators whose meaning has changed.
QUICK_OPSETS = [9, 12, 18, 24]
LEAST_SHARE_WITH_AN_ORACLE = 0.85


def check_sweep(tenon, target, opset, seeds):
    draws = list(draws_at(opset, seeds))
    nodes, inputs, constants, expected = [], {}, {}, {}
    for draw in draws:
        node, operands = GENERATORS[draw.operator](draw)
        outputs = expected_outputs(node, operands, opset)
        if outputs is None:
            continue
        nodes.append(node)
        expected |= zip(node.output, outputs, strict=True)
        for name, array in operands.items():
            draw.pick(inputs, inputs, constants)[name] = array
    assert len(nodes) >= LEAST_SHARE_WITH_AN_ORACLE * len(draws)

    model = make_model(nodes, inputs, list(expected), constants=constants, opset=opset)
    actual = run_tenon(tenon, model, inputs, "--target", target)

    problems = {name: difference(actual[name], wanted) for name, wanted in expected.items()}
    assert not {name: problem for name, problem in problems.items() if problem}


@pytest.mark.parametrize("opset", QUICK_OPSETS)
def test_one_node_of_each_operator(tenon, opset):
    check_sweep(tenon, "llvm", opset, [0])


@pytest.mark.slow
@pytest.mark.parametrize("opset", OPSETS)
def test_every_opset(tenon, opset):
    check_sweep(tenon, "llvm", opset, range(1, 4))
