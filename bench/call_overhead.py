"""Times a call from Python to a model of one operator, on Tenon and on ONNX Runtime."""

import argparse
import statistics
import timeit
from collections.abc import Callable

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

import tenon
from bench.options import positive_integer

CALLS_IN_A_TURN = 20_000
BASELINE = "`onnxruntime.InferenceSession.run`"


def one_operator_model(rows: int | str) -> bytes:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [rows, 16]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "relu", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    return bytes(model.SerializeToString())


def ways_to_call(rows: int | str) -> dict[str, Callable[[], object]]:
    """Each side has its default settings, and makes a new array for the result."""
    source = one_operator_model(rows)
    x = np.linspace(-1, 1, 16, dtype=np.float32)[None]
    feed = {"x": x}
    theirs = onnxruntime.InferenceSession(source, providers=["CPUExecutionProvider"])
    ours = tenon.InferenceSession(source, target="llvm", cache=False)
    model = tenon.compile(source, "llvm", dims={rows: (1, 64)} if isinstance(rows, str) else None)
    for result in (theirs.run(None, feed)[0], ours.run(None, feed)[0], model(x)):
        np.testing.assert_array_equal(result, np.maximum(x, 0))
    return {
        BASELINE: lambda: theirs.run(None, feed),
        "`tenon.InferenceSession.run`": lambda: ours.run(None, feed),
        "`tenon.Model.run`": lambda: model.run(feed),
        "`model(x)`": lambda: model(x),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.call_overhead", description=__doc__)
    parser.add_argument("--rounds", type=positive_integer, default=15, help="default: %(default)s")
    rounds = parser.parse_args().rounds

    print("| Shape | Call | Time (µs) | Against ONNX Runtime |\n|---|---|--:|--:|")
    for rows in (1, "batch"):
        ways = ways_to_call(rows)
        times: dict[str, list[float]] = {name: [] for name in ways}
        for _ in range(rounds):
            for name, call in ways.items():
                times[name].append(timeit.timeit(call, number=CALLS_IN_A_TURN) / CALLS_IN_A_TURN)
        for name, seconds in times.items():
            ratios = [own / other for own, other in zip(seconds, times[BASELINE], strict=True)]
            print(
                f"| {rows} by 16 | {name} | {statistics.median(seconds) * 1e6:.2f} "
                f"| {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) |"
            )


if __name__ == "__main__":
    main()
