"""Attention's masks, against its definition written out in NumPy."""

import numpy as np
import pytest

from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_matches_onnxruntime, run_tenon

TARGETS = ["llvm", "vulkan", pytest.param("opencl", marks=pytest.mark.slow)]
BATCH, HEADS, SIZE = 2, 2, 8


def operands(queries, keys):
    q = random_tensor(BATCH, HEADS, queries, SIZE)
    return q, *(random_tensor(BATCH, HEADS, keys, SIZE, seed=seed) for seed in (1, 2))


def attend(q, k, v, mask=None, lengths=None, past=0, **options):
    """Returns the result, and the four stages that qk_matmul_output_mode chooses from."""
    key = np.arange(k.shape[2])
    first = past if lengths is None else lengths.reshape(-1, 1, 1, 1) - q.shape[2]
    ahead = key - (first + np.arange(q.shape[2])[:, None])
    seen = ahead <= (0 if options.get("is_causal") else options.get("right_window_size", np.inf))
    seen = seen & (-ahead <= options.get("left_window_size", np.inf))
    if lengths is not None:
        seen = seen & (key < lengths.reshape(-1, 1, 1, 1))
    if mask is not None and mask.dtype == bool:
        seen, mask = seen & mask, None
    bias = np.where(seen, 0 if mask is None else mask, -np.inf).astype(np.float32)
    product = q @ k.swapaxes(2, 3) / np.float32(np.sqrt(SIZE))
    cap = options.get("softcap")
    capped = np.tanh(product / cap) * cap if cap else product
    masked = capped + bias
    with np.errstate(invalid="ignore"):
        weights = np.exp(masked - masked.max(3, keepdims=True))
        weights /= weights.sum(3, keepdims=True)
    weights = np.where(np.isneginf(bias).all(-1, keepdims=True), 0, weights)
    return weights @ v, [product, capped, masked, weights]


def add_attention(cases, q, k, v, mask=None, lengths=None, **options):
    """Returns the expected outputs by name."""
    result, stages = attend(q, k, v, mask, lengths, **options)
    inputs = [q, k, v, mask, None, None, lengths]
    if "qk_matmul_output_mode" not in options:
        return {cases.add("Attention", *inputs, **options): result}
    names = cases.add("Attention", *inputs, outputs=4, **options)
    return dict(zip(names, [result, k, v, stages[options["qk_matmul_output_mode"]]], strict=True))


def left_padding(keys):
    return np.arange(keys) >= np.array([3, 0]).reshape(BATCH, 1, 1, 1)


@pytest.mark.parametrize("target", TARGETS)
def test_a_query_that_sees_no_key_gives_zeros(cases, target):
    cases.opset = 25
    by_rows = random_tensor(9, 12) > 0
    by_rows[[0, 5]] = False
    expected = {}
    for options in [
        {"mask": by_rows},
        {"mask": np.where(by_rows, random_tensor(HEADS, 9, 12), -np.inf)},
        {"mask": left_padding(12), "is_causal": 1},
        {"mask": left_padding(12), "is_causal": 1, "softcap": 2.0, "qk_matmul_output_mode": 3},
        {"mask": left_padding(12), "lengths": np.array([3, 7])},
        {"lengths": np.array([0, 7])},
        {"lengths": np.array([4, 12]), "is_causal": 1},
    ]:
        outputs = add_attention(cases, *operands(9, 12), **options)
        assert (next(iter(outputs.values())) == 0).all(axis=3).any()
        expected |= outputs
    expected |= add_attention(cases, *operands(9, 4), left_window_size=1)
    cases.compare(cases.run("--target", target), expected)


@pytest.mark.parametrize("target", TARGETS)
def test_a_nan_shows_in_the_rows_that_read_it(cases, target):
    cases.opset = 24
    q, k, v = operands(9, 9)
    mask = np.where(left_padding(9) & np.tri(9, dtype=bool), np.float32(0), -np.inf)
    q[0, 0, 5, 0] = mask[0, 0, 1, 4] = k[1, 1, 0, 0] = np.nan
    expected = add_attention(cases, q, k, v, mask)
    (result,) = expected.values()
    assert np.isnan(result[0, 0, :, 0]).tolist() == [row in (1, 5) for row in range(9)]
    cases.compare(cases.run("--target", target), expected)


def test_a_softmax_of_the_model_gives_nan_for_a_masked_row(cases):
    q, k, v = operands(9, 9)
    mask = np.zeros((9, 9), np.float32)
    mask[2] = -np.inf
    scores = cases.step("Add", cases.step("MatMul", q, k.swapaxes(2, 3)), mask)
    name = cases.add("MatMul", cases.step("Softmax", scores), v)
    assert (np.isnan(cases.run()[name]) == (np.arange(9) == 2)[:, None]).all()


def test_weights_that_are_zeroed_where_nan_are_still_one_attention(tenon):
    q, k, v = operands(9, 9)
    mask = np.zeros((9, 9), np.float32)
    mask[2] = -np.inf
    v[0, 0, 4, 1] = np.nan
    nodes = [
        node("MatMul", ["q", "k"], ["products"]),
        node("Add", ["products", "mask"], ["scores"]),
        node("Softmax", ["scores"], ["weights"]),
        node("IsNaN", ["weights"], ["is_nan"]),
        node("Where", ["is_nan", "zero", "weights"], ["guarded"]),
        node("MatMul", ["guarded", "v"], ["y"]),
    ]
    inputs = {"q": q, "k": k.swapaxes(2, 3).copy(), "v": v, "mask": mask}
    y = assert_matches_onnxruntime(
        tenon, make_model(nodes, inputs, constants={"zero": np.float32(0)}), inputs
    )["y"]
    assert (y[1, :, 2] == 0).all()
    tenon.ok("compile", "model.onnx")
    assert any(
        "attention" in step["label"] for step in tenon.json("inspect", "model.tenon")["steps"]
    )


def test_the_softcap_comes_before_the_mask(cases):
    cases.opset = 24
    mask = np.where(np.tri(4, 6, dtype=bool), random_tensor(4, 6), np.finfo(np.float32).min)
    expected = {}
    for mode in range(4):
        options = {"softcap": 0.5, "qk_matmul_output_mode": mode}
        expected |= add_attention(cases, *operands(4, 6), mask, **options)
    cases.compare(cases.run(), expected)


@pytest.mark.parametrize("target", TARGETS)
def test_queries_are_the_last_tokens_of_a_cache_of_any_size(cases, tenon, target):
    cases.opset = 25
    variants = [{"is_causal": 1}, {"left_window_size": 2, "right_window_size": 1}]
    for name, array in zip("qkv", operands(1, 1), strict=True):
        cases.input(array, [BATCH, HEADS, "new" if name == "q" else "cached", SIZE], name)
    cases.input(np.array([1, 1]), name="lengths")
    names = [cases.add("Attention", *"qkv", *[None] * 3, "lengths", **each) for each in variants]
    dims = ["--dim=new=1..20", "--dim=cached=1..70"]
    tenon.ok("compile", cases.save(), "-o", "model.tenon", "--target", target, *dims)

    for queries, keys, lengths in [(1, 8, [5, 8]), (3, 70, [69, 2]), (20, 20, [20, 11])]:
        inputs = dict(zip("qkv", operands(queries, keys), strict=True), lengths=np.array(lengths))
        expected = [attend(**inputs, **each)[0] for each in variants]
        actual = run_tenon(tenon, "model.tenon", inputs)
        cases.compare(actual, dict(zip(names, expected, strict=True)))


@pytest.mark.parametrize("target", ["llvm", "opencl"])
@pytest.mark.parametrize("lengths", [None, np.array([5, 7])], ids=["plain", "cache"])
def test_causal_attention_stores_neither_scores_nor_a_mask(cases, target, lengths):
    cases.opset = 24
    tokens = 4096
    cases.add("Attention", *operands(tokens, tokens), None, None, None, lengths, is_causal=1)
    assert cases.workspace_bytes("--target", target) < tokens * tokens // 4
