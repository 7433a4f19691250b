"""What a node should give, by ONNX Runtime and `onnx.reference`."""

import warnings

import numpy as np
from onnx.reference import ReferenceEvaluator

from support.onnx_models import make_model
from support.oracle import run_onnxruntime

# Where the two can disagree: the one that follows the specification, and how the other departs.
RUNTIME_IS_RIGHT = {
    "BatchNormalization": "the reference mixes in the batch's statistics before opset 14",
    "ConvTranspose": "the reference gives every group the first one's bias",
    "GridSample": "the reference clamps a cubic sample's centre, and not only its taps",
    "ReduceSumSquare": "the reference widens integers",
    **dict.fromkeys(
        ["AveragePool", "MaxPool"],
        "the reference misplaces SAME_LOWER's and ceil mode's padding",
    ),
    "RoiAlign": "the reference shifts by half a pixel before opset 16 too",
    **dict.fromkeys(["GRU", "LSTM", "RNN"], "the reference ignores lengths, clips and activations"),
    **dict.fromkeys(
        ["Hardmax", "LogSoftmax", "Softmax"], "the reference does not flatten before opset 13"
    ),
}
REFERENCE_IS_RIGHT = {
    "Clip": "the runtime makes infinities finite, which the operator's function body does not",
    "Col2Im": "the runtime misplaces uneven padding of three axes",
    "Sign": "the runtime gives 0 for a float16 NaN",
    "DFT": "the runtime loses digits at lengths that are no power of two",
    **dict.fromkeys(["ReduceMax", "ReduceMin"], "the runtime drops some NaNs"),
}


def difference(actual, expected):
    """Floats may differ by a share of the largest finite one. Anything else must be equal."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    is_same = actual == expected
    if expected.dtype.kind == "f":
        tolerance = 4e-3 if expected.dtype == np.float16 else 2e-5
        scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=1))
        is_same = np.isclose(actual, expected, 0, tolerance * scale, equal_nan=True)
    if np.all(is_same):
        return None
    return f"{actual[~is_same][:6]}, not {expected[~is_same][:6]}"


def _attempt(oracle):
    """Each lacks some types and attributes, and says so by an exception of any kind."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return [np.asarray(each) for each in oracle()]
    except Exception:
        return None


def _log_sum_exp(model, operands):
    """The reference refuses integers, and the runtime drops a NaN that is beside an infinity."""
    name = model.graph.node[0].input[0]
    only_nans = np.where(np.isnan(operands[name]), operands[name], 0)
    (has_nan,) = np.isnan(ReferenceEvaluator(model).run(None, operands | {name: only_nans}))
    (result,) = run_onnxruntime(model, operands).values()
    return [np.where(has_nan, np.nan, result).astype(result.dtype)]


def expected_outputs(node, operands, opset):
    """Returns the node's outputs in order, or None if no oracle can be relied on for it."""
    model = make_model([node], operands, opset=opset)
    if node.op_type == "ReduceLogSumExp":
        return _attempt(lambda: _log_sum_exp(model, operands))
    runtime = _attempt(lambda: run_onnxruntime(model, operands).values())
    reference = _attempt(lambda: ReferenceEvaluator(model).run(None, operands))
    if node.op_type in RUNTIME_IS_RIGHT:
        return runtime
    if node.op_type in REFERENCE_IS_RIGHT:
        return reference
    if runtime and reference:
        problems = list(filter(None, map(difference, runtime, reference)))
        assert not problems, f"the oracles disagree on {node.name}: {problems}"
    return runtime or reference
