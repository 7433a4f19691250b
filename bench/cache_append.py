"""Times a step that appends one row to a cache, at two capacities."""

import argparse
import itertools
import statistics
import timeit
from collections.abc import Callable

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

import tenon
from bench.options import positive_integer

CAPACITIES = (128, 32_768)
HEADS, WIDTH = 8, 64
STEPS_IN_A_TURN = 1024
ROW = np.ones((1, HEADS, 1, WIDTH), np.float32)
Step = Callable[[], object]


def appending_model(capacity: int) -> bytes:
    cache = [1, HEADS, capacity, WIDTH]
    graph = helper.make_graph(
        [helper.make_node("TensorScatter", ["cache", "row", "at"], ["updated"])],
        "append",
        [
            helper.make_tensor_value_info("cache", TensorProto.FLOAT, cache),
            helper.make_tensor_value_info("row", TensorProto.FLOAT, ROW.shape),
            helper.make_tensor_value_info("at", TensorProto.INT64, [1]),
        ],
        [helper.make_tensor_value_info("updated", TensorProto.FLOAT, cache)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 24)], ir_version=11)
    return bytes(model.SerializeToString())


def positions() -> "itertools.cycle[np.ndarray]":
    """Both capacities write the same rows, which then lie in the same level of the CPU's cache."""
    return itertools.cycle(np.arange(min(CAPACITIES))[:, None])


def with_state(target: str, capacity: int) -> Step:
    model = tenon.compile(appending_model(capacity), target, state={"cache": "updated"})
    session, at = model.session(), positions()
    return lambda: session(ROW, next(at))


def with_alias(target: str, capacity: int) -> Step:
    model, at = tenon.compile(appending_model(capacity), target), positions()
    cache = model.to_device(np.zeros((1, HEADS, capacity, WIDTH), np.float32))

    def step() -> None:
        model.run({"cache": cache, "row": ROW, "at": next(at)}, {"updated": cache})

    step()
    assert np.asarray(cache).sum() == ROW.sum()
    return step


def on_onnxruntime(capacity: int) -> Step:
    """One buffer is bound as the input and the output, which it then updates in place."""
    source = appending_model(capacity)
    session = onnxruntime.InferenceSession(source, providers=["CPUExecutionProvider"])
    memory = np.zeros((1, HEADS, capacity, WIDTH), np.float32)
    cache, binding, at = (
        onnxruntime.OrtValue.ortvalue_from_numpy(memory),
        session.io_binding(),
        positions(),
    )
    binding.bind_ortvalue_input("cache", cache)
    binding.bind_ortvalue_output("updated", cache)
    binding.bind_cpu_input("row", ROW)

    def step() -> None:
        binding.bind_cpu_input("at", next(at))
        session.run_with_iobinding(binding)

    return step


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.cache_append", description=__doc__)
    parser.add_argument("--rounds", type=positive_integer, default=15, help="default: %(default)s")
    parser.add_argument("--target", nargs="+", default=["llvm", "vulkan"])
    options = parser.parse_args()

    ways = {"ONNX Runtime, bound in place": [on_onnxruntime(each) for each in CAPACITIES]}
    for target in options.target:
        ways[f"`{target}`, as state"] = [with_state(target, each) for each in CAPACITIES]
        ways[f"`{target}`, output on the input"] = [with_alias(target, each) for each in CAPACITIES]
    print(f"| Cache | {CAPACITIES[0]} rows, µs | {CAPACITIES[1]:,} rows, µs | Ratio |")
    print("|---|--:|--:|--:|")
    for name, steps in ways.items():
        rounds = [
            [timeit.timeit(step, number=STEPS_IN_A_TURN) / STEPS_IN_A_TURN for step in steps]
            for _ in range(options.rounds + 1)
        ][1:]
        small, large = (statistics.median(each) * 1e6 for each in zip(*rounds, strict=True))
        ratios = [second / first for first, second in rounds]
        print(
            f"| {name} | {small:.1f} | {large:.1f} "
            f"| {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) |"
        )


if __name__ == "__main__":
    main()
