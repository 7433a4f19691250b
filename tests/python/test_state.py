"""Sessions that keep state."""

import numpy as np
import pytest

import tenon
from support import caches
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime
from tenon import ir

TARGETS = pytest.mark.parametrize("target", ["llvm", "c", "opencl", "vulkan"])
DIMS = {"batch": (1, 2), "seq": (1, 4), "past": (0, 8)}


def decoder(target="llvm", dims=DIMS, state=caches.STATE):
    return tenon.compile(caches.attending(), target, dims=dims, state=state)


def decode_with_onnxruntime(steps):
    """Returns the last step's output, with the caches passed by hand."""
    past = dict.fromkeys(["past.key", "past.value"], steps[0][:, :, :0])
    for x in steps:
        outputs = run_onnxruntime(caches.attending(), {"x": x, **past})
        past = {name: outputs[name.replace("past", "present")] for name in past}
    return {"y": outputs["y"]}


def accumulator(target="llvm"):
    """Its state is a running sum and the sum before that, which exchange their places."""
    nodes = [node("Add", ["sum", "x"], ["next"]), node("Sub", ["next", "last"], ["y"])]
    nodes.append(node("Identity", ["sum"], ["now"]))
    inputs = dict.fromkeys(["x", "sum", "last"], random_tensor(3))
    model = make_model(nodes, inputs, ["y", "next", "now"])
    return tenon.compile(model, target, state={"sum": "next", "last": "now"})


@TARGETS
def test_a_cache_grows_and_is_rewound_and_reset(target):
    model = decoder(target)
    assert [port.name for port in (*model.inputs, *model.outputs)] == ["x", "y"]
    session, steps = model.session(), []

    def step(count):
        steps.append(caches.tokens(count, seed=len(steps) + count))
        assert_outputs_match(session.run({"x": steps[-1]}), decode_with_onnxruntime(steps))

    for count in (3, 1, 2):
        step(count)
    assert session.length == 6
    session.rewind(4)
    del steps[2:]
    step(4)
    assert session.length == 8
    session.reset()
    steps.clear()
    step(1)


@TARGETS
def test_state_of_one_shape_starts_as_zeros_and_is_each_sessions_own(target):
    model = accumulator(target)
    first, second = model.session(), model.session()
    x = np.array([1, 2, 3], np.float32)
    assert [first(x * factor)[0] for factor in (1, 10, 100)] == [1, 11, 110]
    assert second(x)[2] == 3
    first.reset()
    assert [first(x)[1] for _ in range(3)] == [2, 4, 4]


def test_a_full_cache_is_an_error_that_loses_nothing():
    session = decoder().session()
    steps = [caches.tokens(4, seed) for seed in range(3)]
    for x in steps:
        session(x)
    with pytest.raises(tenon.InputError, match=r"holds 12 positions.*larger --dim past"):
        session(steps[0])
    session.rewind(8)
    assert_outputs_match(session.run({"x": steps[2]}), decode_with_onnxruntime(steps))


def test_the_batch_changes_only_after_a_reset():
    session = decoder().session()
    session(caches.tokens(2))
    pair = caches.tokens(1, batch=2)
    with pytest.raises(tenon.Error, match="has batch = 1, but these inputs make that 2; reset"):
        session(pair)
    assert session.length == 2
    session.reset()
    assert_outputs_match(session.run({"x": pair}), decode_with_onnxruntime([pair]))


def test_what_cannot_be_done_with_state_is_refused():
    with pytest.raises(tenon.Error, match=r"call model\.session\(\)"):
        decoder()(caches.tokens(1))
    with pytest.raises(tenon.Error, match="keeps no history, so it cannot be rewound"):
        accumulator().session().rewind(0)
    with pytest.raises(tenon.Error, match="cannot rewind to 1 positions: the state holds 0"):
        decoder().session().rewind(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"state": {"past.kye": "present.key"}}, "lacks.*did you mean 'past.key'"),
        ({"state": {"past.*": "future.*"}}, "the output 'future.key', which the model lacks"),
        ({"state": {"past.key": "present.value"}}, "must keep its type, or grow by one Concat"),
        ({"dims": DIMS | {"past": 0}}, "holds nothing; give its length a range"),
        ({"state": caches.STATE | {"past.key": "y"}}, "names 'past.key' twice"),
        ({"dims": DIMS | {"past": (1, 8)}}, r"needs a range from 0, as in --dim past=0\.\."),
    ],
)
def test_a_wrong_declaration_names_its_fault(options, message):
    with pytest.raises(tenon.Error, match=message):
        decoder(**options)


@TARGETS
def test_a_run_that_fails_within_an_update_in_place_demands_a_reset(target):
    graph = ir.Graph()
    cache, at = graph.input("cache", [4]), graph.input("at", [], "int64")
    updated = ir.update_slice(cache, at, graph.input("x", [2]), 0)
    graph.output("updated", updated)
    graph.output("y", -updated)
    session = tenon.compile(graph, target, state={"cache": "updated"}).session()
    assert session(1, [1, 2]).tolist() == [0, -1, -2, 0]
    assert session(2, [3, 4]).tolist() == [0, -1, -3, -4]
    with pytest.raises(tenon.Error, match="out of range"):
        session(3, [5, 6])
    with pytest.raises(tenon.Error, match="reset the session"):
        session(0, [5, 6])
    session.reset()
    assert session(0, [5, 6]).tolist() == [-5, -6, 0, 0]
