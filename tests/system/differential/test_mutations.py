"""A model that is damaged behind protobuf's back is compiled or refused, and that quickly."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, helper, numpy_helper

from system.differential import arithmetic, images, movement, sequences  # noqa: F401 (they register)
from system.differential.draw import DTYPES, GENERATORS, draws_at, type_code

INTEGERS = [0, 0, 1, -1, -1, 2, -2, 3, 17, 2**24, 2**31, 2**32, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 1e-30, 1e30, np.nan, np.inf, -np.inf]
# Far more than a refusal takes under the sanitizers.
SECONDS_FOR_A_MODEL = 60


def changed_list(draw, items, extremes):
    """One item is replaced, dropped or added, or none is left."""
    at = draw.integer(0, max(len(items) - 1, 0))
    before, new, after = items[:at], [draw.pick(*extremes)], items[at + 1 :]
    return draw.pick(before + new + after, before + new + after, before + after, items + new, [])


def change_attribute(draw, node, constants, inputs):
    if not draw.schema.attributes:
        return
    name = draw.pick(*sorted(draw.schema.attributes))
    kind = int(draw.schema.attributes[name].type)
    given = next((each for each in node.attribute if each.name == name), None)
    changed = AttributeProto(name=name, type=kind)
    if kind == AttributeProto.INT:
        changed.i = draw.pick(*INTEGERS)
    elif kind == AttributeProto.FLOAT:
        changed.f = draw.pick(*FLOATS)
    elif kind == AttributeProto.INTS:
        changed.ints.extend(changed_list(draw, list(given.ints) if given else [1], INTEGERS))
    elif kind == AttributeProto.FLOATS:
        changed.floats.extend(changed_list(draw, list(given.floats) if given else [1], FLOATS))
    if given:
        node.attribute.remove(given)
    node.attribute.append(changed)


def change_values(draw, node, constants, inputs):
    if not constants:
        return
    name = draw.pick(*constants)
    array = constants[name]
    extremes = FLOATS if array.dtype.kind == "f" else INTEGERS
    with np.errstate(all="ignore"):
        values = np.array(changed_list(draw, array.ravel().tolist(), extremes)).astype(array.dtype)
    constants[name] = values.reshape(array.shape) if values.size == array.size else values


def change_type(draw, node, constants, inputs):
    if not node.input or not (name := draw.pick(*node.input)):
        return
    if (array := constants.pop(name, None)) is not None:
        inputs[name] = (array.dtype, list(array.shape))
    dtype, shape = inputs[name]
    if draw.integer(0, 3) == 0:
        inputs[name] = (draw.pick(*DTYPES), shape)
    else:
        inputs[name] = (dtype, changed_list(draw, shape, [max(each, 0) for each in INTEGERS]))


def change_operands(draw, node, constants, inputs):
    names = draw.pick(node.input, node.input, node.output)
    extra = ["", *node.input] if names is node.input else ["", "extra"]
    names[:] = changed_list(draw, list(names), extra)


def mutated_model(draw):
    node, operands = GENERATORS[draw.operator](draw)
    # Any operand but the first may decide a shape.
    constants = dict(list(operands.items())[draw.pick(0, 1, 1) :])
    inputs = {
        name: (array.dtype, list(array.shape))
        for name, array in operands.items()
        if name not in constants
    }
    changes = [change_attribute] * 3 + [change_values, change_type] * 2 + [change_operands]
    for _ in range(draw.pick(1, 1, 2, 3)):
        draw.pick(*changes)(draw, node, constants, inputs)
    graph = helper.make_graph(
        [node],
        draw.name,
        [
            helper.make_tensor_value_info(name, type_code(dtype), shape)
            for name, (dtype, shape) in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", draw.opset)])


def check_mutations(tenon, opset, seeds):
    def status_of(draw):
        path = tenon.directory / f"{draw.name}.onnx"
        onnx.save(mutated_model(draw), path)
        process = subprocess.run(
            [tenon.binary, "compile", path, "--target", "llvm"],
            cwd=tenon.directory,
            env=tenon.environment,
            capture_output=True,
            timeout=SECONDS_FOR_A_MODEL,
            check=False,
        )
        # A sanitizer's report has the status of a refusal.
        is_clean = b"Sanitizer" not in process.stderr and b"runtime error" not in process.stderr
        return process.returncode if is_clean and process.returncode in (0, 1) else process

    draws = list(draws_at(opset, seeds))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        statuses = list(pool.map(status_of, draws))
    assert [each for each in statuses if each not in (0, 1)] == []
    assert set(statuses) == {0, 1}


def test_a_mutation_of_each_operator(tenon):
    check_mutations(tenon, 22, [0])


@pytest.mark.slow
@pytest.mark.parametrize("opset", [7, 9, 10, 11, 13, 18, 24])
def test_many_mutations(tenon, opset):
    check_mutations(tenon, opset, range(1, 6))
