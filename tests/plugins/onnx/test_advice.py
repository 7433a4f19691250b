"""Each message that advises an option: doing what it says gives the right result."""

import re
import shlex
from dataclasses import dataclass

import numpy as np
import onnx
import pytest

from support.control_cases import floats, parse_graph
from support.onnx_models import random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime


@dataclass(frozen=True)
class Advice:
    graph: str
    inputs: dict
    # What the message must say, and the options that a reader makes of that.
    says: str
    then: str
    first: str = ""


NEGATE = "g (float[n] x) => (float[?] y) { y = Neg(x) }"
X = {"x": random_tensor(4)}
ADVICE = {
    "rank": Advice(
        "g (float[] x) => (float[] y) { y = Neg(x) }",
        X,
        r"add --shape (\w+)=SIZExSIZE\.\.\., with \? for any size",
        r"--shape \1=?",
    ),
    "axes": Advice(
        "g (float[n, 2] x, int64[1] axes) => (float[] y) { y = ReduceSum(x, axes) }",
        {"x": random_tensor(3, 2), "axes": np.array([1])},
        r"fix them with --bind (\w+)=FILE\.npy",
        r"--bind \1=\1.npy",
    ),
    "scales": Advice(
        """g (float[1, 1, 8] x, float[3] scales) => (float[1, 1, ?] y) {
            y = Resize<mode = "linear", antialias = 1>(x, , scales)
        }""",
        {"x": random_tensor(1, 1, 8), "scales": floats(1, 1, 0.5)},
        "fix them with --bind",
        "--bind scales=scales.npy",
    ),
    "a-size-of-1": Advice(
        "g (float[n, 2] x) => (float[] y) { y = Squeeze(x) }",
        {"x": random_tensor(1, 2)},
        "compile again with (.*)",
        r"\1",
    ),
    "a-count-of-1": Advice(
        "g (float[4] x) => (int64[] y) { found = NonZero(x)  y = Squeeze(found) }",
        {"x": floats(0, 0, 3, 0)},
        "compile again with (.*)",
        r"\1",
    ),
    "a-count-of-0": Advice(
        "g (float[4] x) => (int64[] y) { [find] found = NonZero(x)  y = Squeeze(found) }",
        {"x": floats(0, 0, 0, 0)},
        "leave its dim out of --dim",
        "",
        first="--dim find=1",
    ),
    "a-fixed-side": Advice(
        """g (float[n, n] unused, float[n, n] x) => (float y) { y = Det(x) }""",
        {"unused": random_tensor(1, 1), "x": random_tensor(3, 3)},
        r"the size (\S+) must be fixed here; give its dims one value each with --dim NAME=SIZE",
        r"--dim \1=3",
    ),
    "a-transform": Advice(
        "g (float[1, n, 1] x) => (float[1, ?, 2] y) { y = DFT(x) }",
        {"x": random_tensor(1, 12, 1)},
        r"--dim (\w+)=",
        r"--dim \1=1..16",
    ),
    "arms-of-two-ranks": Advice(
        """g (bool flat, float[1, 2] x) => (float[] y) {
            y = If(flat) <
                then_branch = t () => (float[2] a) { a = Squeeze(x) },
                else_branch = e () => (float[1, 2] b) { b = Neg(x) }>
        }""",
        {"flat": np.array(True), "x": random_tensor(1, 2)},
        "--bind",
        "--bind flat=flat.npy",
    ),
    "beyond-a-range": Advice(NEGATE, X, r"compile again with (--dim \S+)", r"\1", "--dim n=1..2"),
    "another-shape": Advice(NEGATE, X, "for this shape with --shape", "--shape x=4", "--dim n=2"),
    "beyond-a-count": Advice(
        "g (float[4] x) => (int64[1, ?] y) { [find] y = NonZero(x) }",
        X,
        r"the dim '(\w+)' reached (\d+).*a wider range for it in --dim",
        r"--dim \1=0..\2",
        first="--dim find=0..2",
    ),
    "an-idle-dim": Advice(NEGATE, X, "leave it out", "", "--dim x=0..2"),
    "export": Advice(
        NEGATE,
        X,
        r"as f32\[(\w+)\].*as in --dim NAME=(\S+)",
        r"--target c --export out --dim \1=\2",
        first="--target c --export out",
    ),
    "export-with-a-check": Advice(
        "g (float[n] x, float[m] z) => (float[?] y) { y = Add(x, z) }",
        X | {"z": random_tensor(4)},
        "one size each with --dim",
        "--target c --export out --dim n=4 --dim m=4",
        first="--target c --export out --dim n=1..4 --dim m=1..4",
    ),
    "too-wide-for-a-gpu": Advice(
        NEGATE,
        X,
        r"the dim '(\w+)' can be at most \d+; give it a smaller range with --dim",
        r"--target opencl --dim \1=1..1000",
        first="--target opencl --dim n=1..3000000000",
    ),
}


def attempt(tenon, advice, options):
    """Returns the message with which compiling or running fails, if one does."""
    process = tenon("compile", "model.onnx", *shlex.split(options))
    if process.returncode == 0:
        given = [name for name in advice.inputs if f"--bind {name}=" not in options]
        inputs = [f"--input={name}={name}.npy" for name in given]
        process = tenon("run", "model.tenon", *inputs, "-o", "outputs.npz")
    assert process.returncode in (0, 1), process.stderr
    return process.stderr if process.returncode else None


@pytest.mark.parametrize("name", ADVICE)
def test_following_the_advice_gives_the_right_result(tenon, name):
    advice = ADVICE[name]
    model = parse_graph(advice.graph)
    onnx.save(model, tenon.directory / "model.onnx")
    for input_name, array in advice.inputs.items():
        np.save(tenon.directory / input_name, array)

    message = attempt(tenon, advice, advice.first)
    found = re.search(advice.says, message or "")
    assert found, message
    assert attempt(tenon, advice, found.expand(advice.then)) is None
    with np.load(tenon.directory / "outputs.npz") as outputs:
        assert_outputs_match(dict(outputs), run_onnxruntime(model, advice.inputs))
