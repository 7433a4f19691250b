"""Listing, calling and registering functions."""

import json
import signal

import numpy as np
import pytest

import tenon
from support.onnx_models import make_model, node, random_tensor
from tenon import registry

X = random_tensor(2, 3)
W = random_tensor(3, 40, seed=1)
MODEL = make_model(
    [node("MatMul", ["x", "w"], ["h"]), node("Tanh", ["h"], ["y"])], {"x": X}, constants={"w": W}
)


def test_a_plugins_hooks_are_listed_and_can_be_called():
    assert {"import.onnx", "codegen.claim.llvm"} <= set(registry.names())
    target = json.dumps(
        {"kind": "llvm", "name": "llvm", "host": "x86_64-linux-gnu", "attributes": {}}
    )
    graph = 'graph version 1 dims()\n%0: f32[2] = input "x"\n%1: f32[2] = tanh(%0)\noutput "y" = %1'
    assert json.loads(registry.call("codegen.claim.llvm", target, [graph, []]))["groups"] == [[1]]
    with pytest.raises(tenon.Error, match="expected a list of at least"):
        registry.call("codegen.claim.llvm")
    with pytest.raises(tenon.UnavailableError, match=r"did you mean 'import\.onnx'"):
        registry.call("import.onx")


def test_every_kind_of_value_crosses_in_both_directions():
    registry.register("echo", lambda *arguments: arguments)
    assert "echo" in registry.names()
    pointer = registry.call("runtime.load.llvm")
    *plain, array, same = registry.call("echo", None, -(2**63), 0.5, "é", (b"\0", []), X.T, pointer)
    assert plain == [None, -(2**63), 0.5, "é".encode(), [b"\0", []]]
    np.testing.assert_array_equal(array, X.T, strict=True)
    assert type(same) is type(pointer)

    circle = []
    circle.append(circle)
    for value, kind in [(2**63, OverflowError), ({}, tenon.InputError), (circle, tenon.Error)]:
        with pytest.raises(kind):
            registry.call("echo", value)


def test_a_function_can_be_replaced_and_removed():
    registry.register("answer", lambda: 1)
    registry.register("answer", lambda: 2)
    assert registry.call("answer") == 2
    registry.unregister("answer")
    assert "answer" not in registry.names()
    with pytest.raises(tenon.Error, match="no function is registered"):
        registry.unregister("import.onnx")
    with pytest.raises(tenon.Error, match="cannot be written in Python"):
        registry.register("runtime.load.llvm", print)


def test_a_pass_changes_the_compiles_that_enable_it():
    @registry.register("pass.mine")
    def halve_weights_and_swap_tanh(graph):
        text, constants = graph
        halved = [(np.frombuffer(each, np.float32) / 2).tobytes() for each in constants]
        return text.replace(b"= tanh(", b"= exp("), halved

    changed = tenon.compile(MODEL, enable_passes=["mine"])
    np.testing.assert_allclose(changed(X), np.exp(X @ W / 2), rtol=1e-5)
    np.testing.assert_allclose(tenon.compile(MODEL)(X), np.tanh(X @ W), atol=1e-5)


def test_a_pass_that_fails_raises_its_own_exception():
    registry.register("pass.mine", lambda graph: 1 / 0)
    with pytest.raises(ZeroDivisionError) as caught:
        tenon.compile(MODEL, enable_passes=["mine"])
    assert caught.traceback[-1].name == "<lambda>"


@pytest.mark.parametrize(
    "rewrite", [lambda graph: None, lambda graph: (graph[0].replace(b'"y"', b'"z"'), graph[1])]
)
def test_a_pass_that_breaks_the_graph_is_named(rewrite):
    registry.register("pass.mine", rewrite)
    with pytest.raises(tenon.Error, match="mine"):
        tenon.compile(MODEL, enable_passes=["mine"])


@pytest.fixture
def interruptible():
    """A shell starts a background job with SIGINT ignored, and Python leaves it so."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("interruptible")
def test_an_interrupt_ends_a_compile():
    registry.register("pass.mine", lambda graph: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        tenon.compile(MODEL, enable_passes=["mine"])
