"""The operators that ONNX Runtime's optimisers and model builders save, against its own kernels."""

import itertools

import numpy as np
import pytest

from support.onnx_models import random_tensor
from support.oracle import run_onnxruntime

MICROSOFT = {"domain": "com.microsoft"}
BATCH, TOKENS, HEADS, HEAD = 2, 5, 4, 16
HIDDEN = HEADS * HEAD
_seeds = itertools.count()


def fresh(*shape, scale=1.0):
    return random_tensor(*shape, seed=next(_seeds)) * np.float32(scale)


def int32(values):
    return np.array(values, np.int32)


def rotary_tables(cases, size=HEAD // 2):
    angles = fresh(32, size)
    return cases.constant(np.cos(angles)), cases.constant(np.sin(angles))


def add_activations(cases):
    x, bias = cases.input(fresh(BATCH, TOKENS, 12, scale=3)), cases.constant(fresh(12))
    cases.add("Gelu", x, **MICROSOFT)
    cases.add("BiasGelu", x, bias, **MICROSOFT)
    cases.add("FastGelu", x, **MICROSOFT)
    cases.add("FastGelu", x, bias, **MICROSOFT)
    cases.add("QuickGelu", x, **MICROSOFT)
    cases.add("QuickGelu", x, alpha=1.0, **MICROSOFT)


def add_products(cases):
    a, b = cases.input(fresh(3, 3, 3, 3)), cases.input(fresh(3, 3, 3, 3))
    for flags in itertools.product((0, 1), repeat=4):
        named = dict(zip(("transA", "transB", "transBatchA", "transBatchB"), flags, strict=True))
        cases.add("FusedMatMul", a, b, alpha=0.5, **named, **MICROSOFT)
    leaky = {"activation": "LeakyRelu", "activation_alpha": 0.3}
    cases.add("FusedGemm", fresh(4, 6), fresh(5, 6), fresh(5), transB=1, **leaky, **MICROSOFT)
    image, filters = cases.input(fresh(1, 3, 6, 6)), cases.constant(fresh(4, 3, 3, 3))
    for name, parameters in [("Relu", []), ("Clip", [-1.0, 2.0]), ("HardSigmoid", [0.2, 0.5])]:
        more = {"activation_params": parameters} if parameters else {}
        cases.add("FusedConv", image, filters, fresh(4), activation=name, **more, **MICROSOFT)
    cases.add("FusedConv", image, filters, None, fresh(1, 4, 4, 4), activation="Relu", **MICROSOFT)


def add_norms(cases):
    x, skip = (cases.input(fresh(BATCH, TOKENS, 12)) for _ in range(2))
    gamma, beta, bias = (cases.constant(fresh(12)) for _ in range(3))
    cases.add("SimplifiedLayerNormalization", x, gamma, epsilon=1e-3)
    cases.add("SkipLayerNormalization", x, skip, gamma, beta, bias, **MICROSOFT)
    cases.add("SkipLayerNormalization", x, fresh(TOKENS, 12), gamma, **MICROSOFT)
    names = cases.step("SkipSimplifiedLayerNormalization", x, skip, gamma, outputs=4, **MICROSOFT)
    cases.nodes[-1].output[1:3] = "", ""
    cases.outputs += names[0], names[3]
    ids, mask = int32([[3, 1, 9], [0, 2, 2]]), int32([[1, 1, 1], [1, 1, 0]])
    tables = [cases.constant(fresh(rows, 12)) for rows in (10, 8, 2)]
    operands = ids, ids % 2, *tables, gamma, beta, mask
    cases.add("EmbedLayerNormalization", *operands, outputs=3, **MICROSOFT)


def add_attention(cases):
    x = cases.input(fresh(BATCH, TOKENS, HIDDEN))
    weights = cases.constant(fresh(HIDDEN, 3 * HIDDEN, scale=0.2))
    bias = cases.constant(fresh(3 * HIDDEN))
    heads = {"num_heads": HEADS, **MICROSOFT}
    padding = int32(np.arange(TOKENS) < [[5], [3]])
    for mask in (None, int32([5, 3]), int32([5, 4, 1, 0]), padding):
        cases.add("Attention", x, weights, bias, mask, **heads)
    past = fresh(2, BATCH, HEADS, 3, HEAD)
    cases.add("Attention", x, weights, bias, None, past, unidirectional=1, outputs=2, **heads)
    cases.add("Attention", x, weights, bias, None, None, fresh(1, HEADS, 5, 5), scale=0.1, **heads)

    q, k, v = (cases.input(fresh(BATCH, TOKENS, HIDDEN)) for _ in range(3))
    cases.add("MultiHeadAttention", q, k, v, bias, padding, **heads)
    cases.add("MultiHeadAttention", q, k, v, unidirectional=1, **heads)
    cases.add(
        "MultiHeadAttention", q, fresh(BATCH, HEADS, 7, HEAD), fresh(BATCH, HEADS, 7, HEAD), **heads
    )
    cases.add("MultiHeadAttention", q, k, v, None, None, None, *past, outputs=3, **heads)


def add_rotary(cases):
    for interleaved in (0, 1):
        named = {"interleaved": interleaved, **MICROSOFT}
        for positions in (np.array([3]), np.arange(BATCH * TOKENS).reshape(BATCH, TOKENS)):
            for x in (fresh(BATCH, TOKENS, HIDDEN), fresh(BATCH, HEADS, TOKENS, HEAD)):
                cases.add("RotaryEmbedding", x, positions, *rotary_tables(cases), **named)
        part = {"rotary_embedding_dim": 8, "num_heads": HEADS, **named}
        x = fresh(BATCH, TOKENS, HIDDEN)
        cases.add("RotaryEmbedding", x, np.array([2]), *rotary_tables(cases, 4), **part)


def add_grouped_attention(cases):
    def add(batch, tokens, past, *tables, is_packed=False, **named):
        parts = [fresh(batch, tokens, count * HEAD) for count in (HEADS, 2, 2)]
        parts = [np.concatenate(parts, -1), None, None] if is_packed else parts
        caches = [fresh(batch, 2, past, HEAD) if past else None for _ in range(2)]
        lengths = int32([past + tokens - 1] * batch), cases.constant(int32(past + tokens))
        named |= {"num_heads": HEADS, "kv_num_heads": 2, "outputs": 3, **MICROSOFT}
        cases.add("GroupQueryAttention", *parts, *caches, *lengths, *tables, **named)

    for sizes in [(BATCH, TOKENS, 0), (BATCH, 1, 6), (1, 3, 6)]:
        add(*sizes)
        add(*sizes, local_window_size=3, softcap=2.0, is_packed=True)
        add(*sizes, local_window_size=3)
        add(*sizes, *rotary_tables(cases), do_rotary=1, scale=0.2)


GROUPS = [
    add_activations,
    add_products,
    add_norms,
    add_attention,
    add_rotary,
    add_grouped_attention,
]


@pytest.mark.parametrize("add", GROUPS)
@pytest.mark.parametrize(
    "target", ["llvm", *(pytest.param(t, marks=pytest.mark.slow) for t in ("opencl", "vulkan"))]
)
def test_results_are_onnxruntimes(cases, add, target):
    add(cases)
    expected = run_onnxruntime(cases.model(), cases.inputs)
    cases.compare(cases.run("--target", target), expected, atol=1e-4)


def test_fused_attention_reaches_the_attention_kernel(cases, tenon):
    q, k, v = (cases.input(fresh(1, 64, HIDDEN), ["batch", "tokens", HIDDEN]) for _ in range(3))
    cases.add("MultiHeadAttention", q, k, v, num_heads=HEADS, **MICROSOFT)
    cases.check_sizes({"batch": (1, 3), "tokens": (1, 40)}, [(1, 1), (3, 40), (2, 17)])
    steps = tenon.json("inspect", "model.tenon")["steps"]
    assert any("attention" in step["label"] for step in steps)


def test_group_norm_is_the_standard_one_with_channels_last(cases):
    x, gamma, beta = fresh(2, 3, 5, 8), fresh(8), fresh(8)
    name = cases.add("GroupNorm", x, gamma, beta, groups=2, activation=1, epsilon=1e-3, **MICROSOFT)
    groups = x.reshape(2, 15, 2, 4)
    mean, variance = groups.mean((1, 3), keepdims=True), groups.var((1, 3), keepdims=True)
    y = ((groups - mean) / np.sqrt(variance + 1e-3)).reshape(x.shape) * gamma + beta
    cases.compare(cases.run(), {name: y / (1 + np.exp(-y))})
