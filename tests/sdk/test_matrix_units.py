"""Products and attention on each target's matrix unit, on the stand-ins for the drivers."""

import numpy as np
import onnx
import pytest

from support.emulator import EMULATED, Emulated
from support.integer_cases import conv_integer, integers, matmul_integer
from support.matrix_products import PRODUCTS, assert_summed_in_float32, product
from support.onnx_models import make_model, node, random_tensor
from support.operator_cases import causal_mask
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

UNITS = {
    "cuda": "sm_80",
    "rocm-wave64": "gfx90a",
    "rocm-wave32": "gfx1100",
}


def sampled(targets, names, quick):
    """Every pair, of which those outside `quick` are slow but for cuda's."""
    pairs = [
        pytest.param(
            target, name, marks=() if target == "cuda" or name in quick else pytest.mark.slow
        )
        for target in targets
        for name in names
    ]
    return pytest.mark.parametrize(("unit", "name"), pairs)


def rounded_to_tf32(x):
    return ((x.view(np.uint32) + np.uint32(0x1000)) & np.uint32(0xFFFFE000)).view(np.float32)


def target_for(tenon, unit, name):
    return f"{EMULATED[unit].install(tenon)} -compute-units={PRODUCTS[name][-1]}"


def source_of(tenon):
    (path,) = (
        each
        for each in (tenon.directory / "code").iterdir()
        if each.suffix in (".cu", ".hip", ".metal")
    )
    return path.read_text()


@pytest.mark.parametrize("name", PRODUCTS)
def test_tf32_gives_the_product_of_the_rounded_factors(tenon, name):
    model, inputs = product(name)
    actual = run_tenon(tenon, model, inputs, "--target", target_for(tenon, "cuda", name) + " -tf32")
    rounded = {key: rounded_to_tf32(value) for key, value in inputs.items()}
    # Rounding moves the result by some 1e-4, so a product in float32 would fail this.
    assert_outputs_match(actual, run_onnxruntime(model, rounded), 5e-6)


def test_by_default_nothing_is_rounded(tenon):
    model, inputs = product("small-tiles")
    actual = run_tenon(tenon, model, inputs, "--target", target_for(tenon, "cuda", "small-tiles"))
    assert_outputs_match(actual, run_onnxruntime(model, inputs), 5e-6)


@sampled([*UNITS, "metal"], PRODUCTS, ["small-tiles", "transposed"])
def test_float16_factors_are_summed_in_float32(tenon, unit, name):
    model, inputs = product(name, np.float16)
    options = ("--target", target_for(tenon, unit, name), "--dump-code", "code")
    actual = run_tenon(tenon, model, inputs, *options)["y"]
    assert_summed_in_float32(actual, name)
    instruction = "simdgroup_multiply_accumulate(" if unit == "metal" else "= multiply_f16("
    assert instruction in source_of(tenon)


@sampled([*UNITS, "rocm-gfx942"], ["bytes"], [])
def test_products_of_bytes_are_exact(tenon, unit, name):
    zeros = np.array(37, np.uint8), np.array(0, np.int8)
    emulated = EMULATED.get(unit) or Emulated("rocm -arch=gfx942", "gfx942")
    for nodes, operands, expected in [
        matmul_integer(integers(np.uint8, 70, 328), integers(np.int8, 328, 72), *zeros),
        conv_integer(integers(np.uint8, 1, 14, 9, 7), integers(np.int8, 21, 14, 3, 3), *zeros),
    ]:
        inputs = {"a": operands.pop("a")}
        model = make_model(nodes, inputs, constants=operands)
        options = ("--target", emulated.install(tenon), "--dump-code", "code")
        np.testing.assert_array_equal(run_tenon(tenon, model, inputs, *options)["y"], expected)
        assert "= multiply_bytes(" in source_of(tenon)


def run_tiled(tenon, unit, model, inputs, problem, **parameters):
    """Runs with the tiling that `parameters` name."""
    target = EMULATED[unit].install(tenon)
    fields = ", ".join(f"{key} = {value}" for key, value in parameters.items())
    (tenon.directory / "tiling.toml").write_text(
        f'tenon-tuning = 1\n[[record]]\ntarget = "{target.split()[0]}"\n'
        f'machine = "{UNITS[unit]}"\ndevice = "any"\n'
        f'problem = "{problem} on the matrix unit"\nparameters = {{ {fields} }}\n'
    )
    onnx.save(model, tenon.directory / "model.onnx")
    options = ("--target", target, "--tuning", "tiling.toml", "--dump-code", "code")
    process = tenon.ok("compile", "model.onnx", *options)
    assert "warning" not in process.stderr
    assert "Used 1 of 1" in process.stderr
    tenon.environment["EMULATOR_BANK_LOG"] = str(tenon.directory / "conflicts.log")
    return run_tenon(tenon, "model.tenon", inputs)


def has_bank_conflicts(tenon):
    return (tenon.directory / "conflicts.log").exists()


@pytest.mark.parametrize("transposes", [0, 1])
@pytest.mark.parametrize(
    ("rows", "columns", "share", "depth", "stages"),
    [
        (128, 128, 64, 64, 3),
        (128, 256, 64, 64, 2),
        (256, 128, 64, 32, 4),
        (64, 32, 32, 16, 2),
        (16, 16, 16, 128, 3),
    ],
)
def test_pipelines_are_right_and_free_of_bank_conflicts(
    tenon, rows, columns, share, depth, stages, transposes
):
    a, b = (random_tensor(*shape, dtype=np.float16) for shape in [(136, 520), (520, 144)])
    inputs = {"a": a.T.copy(), "b": b.T.copy()} if transposes else {"a": a, "b": b}
    gemm = node("Gemm", ["a", "b"], ["y"], transA=transposes, transB=transposes)
    model = make_model([gemm], inputs)
    tiling = {"rows": rows, "columns": columns, "subgroup_rows": share, "subgroup_columns": share}
    tiling |= {"depth": depth, "steps": -(-520 // depth), "stages": stages}
    problem = "matmul f16 batch=1 rows=136 columns=144 depth=520"
    actual = run_tiled(tenon, "cuda", model, inputs, problem, **tiling)
    assert_outputs_match(actual, run_onnxruntime(model, inputs))
    assert not has_bank_conflicts(tenon)


def attention(q, k, v, mask=None, dtype=None):
    """Returns a model, its inputs, and the result in float64. With `dtype` the model casts."""
    inputs = {"q": q, "k": k, "v": v} | ({} if mask is None else {"mask": mask})
    nodes = [node("Attention", list(inputs), ["y"])]
    if dtype:
        nodes = [node("Cast", [name], [f"{name}16"], to=dtype) for name in inputs]
        nodes.append(node("Attention", [f"{name}16" for name in inputs], ["y16"]))
        nodes.append(node("Cast", ["y16"], ["y"], to=onnx.TensorProto.FLOAT))
    scores = q.astype(np.float64) @ k.swapaxes(2, 3) / q.shape[3] ** 0.5
    scores += 0 if mask is None else mask
    weights = np.exp(scores - scores.max(axis=3, keepdims=True))
    return make_model(nodes, inputs, opset=23), inputs, weights @ v / weights.sum(3, keepdims=True)


def heads(size, head, dtype=np.float16, count=1):
    return [random_tensor(1, count, size, head, seed=seed, dtype=dtype) for seed in range(3)]


@pytest.mark.parametrize(
    ("unit", "head", "queries", "share", "keys"),
    [
        ("cuda", 128, 128, 32, 64),
        ("cuda", 64, 64, 16, 128),
        ("cuda", 96, 32, 32, 16),
        ("rocm-wave64", 64, 64, 32, 64),
        ("rocm-wave32", 48, 64, 16, 32),
    ],
)
def test_attention_in_each_tiling(tenon, unit, head, queries, share, keys):
    model, inputs, expected = attention(*heads(150, head))
    problem = f"attention f16 batch=1 queries=150 keys=150 key_size={head} value_size={head}"
    tiling = {"queries": queries, "subgroup_queries": share, "keys": keys}
    actual = run_tiled(tenon, unit, model, inputs, problem, **tiling)
    np.testing.assert_allclose(actual["y"], expected, atol=1e-3)
    # Rows of twelve vectors are written with some.
    assert head == 96 or not has_bank_conflicts(tenon)


@sampled(UNITS, ["bfloat16"], [])
def test_a_masks_lowest_number_hides_nothing_in_a_row_that_has_no_other(tenon, unit, name):
    q, k, v = (np.round(each * 8) / 8 for each in heads(40, 16, np.float32))
    lowest = np.float32(-(2.0**127))
    mask = np.where(np.isinf(causal_mask(40)), lowest, 0).astype(np.float32)
    mask[5] = lowest
    model, inputs, expected = attention(q, k, v, mask, onnx.TensorProto.BFLOAT16)
    options = ("--target", EMULATED[unit].install(tenon), "--dump-code", "code")
    np.testing.assert_allclose(run_tenon(tenon, model, inputs, *options)["y"], expected, atol=2e-2)
    assert "= multiply_bf16(" in source_of(tenon)


@pytest.mark.parametrize("operand", range(3))
def test_a_nan_reaches_the_rows_that_see_it(tenon, operand):
    tensors = heads(40, 16)
    tensors[operand][0, 0, 7, 3] = np.nan
    model, inputs, expected = attention(*tensors)
    actual = run_tenon(tenon, model, inputs, "--target", EMULATED["cuda"].install(tenon))
    np.testing.assert_allclose(actual["y"], expected, atol=2e-3)
    assert np.isnan(expected).any()


MASKS = {
    "causal": causal_mask(530),
    "window": causal_mask(530, 140),
    "padding": np.where(np.arange(530) < 201, 0, -np.inf)[None, None, None],
    "heads-apart": np.stack([causal_mask(530), causal_mask(530).T - 1]),
}


@pytest.mark.parametrize(
    ("target", "dtype", "name"),
    [
        *(("cuda", np.float16, name) for name in MASKS),
        ("opencl", np.float32, "window"),
        ("vulkan", np.float32, "heads-apart"),
    ],
)
def test_tiles_that_a_mask_hides_are_not_read(tenon, target, dtype, name):
    target = EMULATED[target].install(tenon) if target in EMULATED else target
    model, inputs, expected = attention(*heads(530, 16, dtype, 2), MASKS[name].astype(dtype))
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "--target", f"{target} -compute-units=1")
    np.testing.assert_allclose(run_tenon(tenon, "model.tenon", inputs)["y"], expected, atol=2e-3)
    # Any weight, even 0, would carry a NaN to the first head's first rows.
    inputs["v"][0, 0, -1] = np.nan
    first_rows = run_tenon(tenon, "model.tenon", inputs)["y"][0, 0, :128]
    np.testing.assert_allclose(first_rows, expected[0, 0, :128], atol=2e-3)
