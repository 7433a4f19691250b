"""One artifact serves a range of sizes, and shape arithmetic leaves no work for the run."""

import numpy as np
from onnx import TensorProto, helper

from support.onnx_models import node, random_tensor
from support.oracle import run_tenon

INT_MAX = 2**63 - 1


def sequence(cases, *shape):
    """Returns an input of `shape`, and a function that gives one of its sizes as a vector."""
    x = cases.input(random_tensor(*(dim if isinstance(dim, int) else 3 for dim in shape)), shape)
    return x, lambda axis: cases.step("Gather", cases.step("Shape", x), [axis])


def test_reshapes_expands_and_masks(cases):
    x, size = sequence(cases, "batch", "seq", 6)
    heads = cases.step("Concat", size(0), size(1), [2], cases.step("Div", size(2), [2]), axis=0)
    cases.add("Reshape", x, heads)
    cases.add("Reshape", x, [0, -1, 3])
    cases.add("Reshape", x, cases.step("Concat", cases.step("Mul", size(0), size(1)), [-1], axis=0))
    # This is how PyTorch spells the -1 of `expand`.
    asked = cases.step("Concat", [2], [-1], size(1), [-1], axis=0)
    ones = cases.step(
        "ConstantOfShape",
        cases.step("Shape", asked),
        value=helper.make_tensor("", TensorProto.INT64, [1], [1]),
    )
    cases.add("Expand", x, cases.step("Where", cases.step("Equal", asked, -1), ones, asked))
    cases.add("Range", 1, cases.step("Squeeze", size(1)), 2)
    cases.add("Trilu", cases.step("Expand", 1.0, cases.step("Concat", size(1), size(1), axis=0)))
    cases.add("Tile", x, cases.step("Concat", [1, 2], size(0), axis=0))
    cases.check_sizes({"batch": (1, 3), "seq": (1, 40)}, [(1, 1), (3, 17), (2, 40)])


def test_slices_and_splits(cases):
    x, size = sequence(cases, "seq", 2)
    table = cases.constant(random_tensor(16, 2))
    cases.add("Add", x, cases.step("Slice", table, [0], size(0)))
    cases.add("Add", x, cases.step("Slice", table, cases.step("Neg", size(0)), [INT_MAX]))
    cases.add("Slice", x, [-3], [INT_MAX])
    cases.add("Slice", x, [1], [-1], [0], [2])
    cases.add("Slice", x, [-1], [-INT_MAX], [0], [-1])
    cases.add("Slice", x, cases.step("Sub", size(0), [5]), [INT_MAX])
    cases.add("Gather", x, -1)
    cases.add("Reshape", cases.step("Concat", x, table, axis=0), [-1, 1, 2])
    half = cases.step("Div", size(0), [2])
    parts = cases.step("Concat", half, cases.step("Sub", size(0), half), axis=0)
    cases.add("Split", x, parts, outputs=2)
    cases.add("CumSum", x, 0)
    cases.add("ArgMax", x)
    cases.check_sizes({"seq": (1, 16)}, [(1,), (2,), (4,), (7,), (16,)])


def test_sizes_as_numbers(cases):
    x, size = sequence(cases, "seq")
    real = cases.step("Cast", size(0), to=TensorProto.FLOAT)
    cases.add("Div", x, cases.step("Sqrt", real))
    cases.add("Div", real, 4.0)
    cases.add("Ceil", cases.step("Div", real, 4.0))
    cases.add("Cast", cases.step("Mul", size(0), [30]), to=TensorProto.INT8)
    signed = cases.step("Sub", size(0), [5])
    for op_type in ["Div", "Mod", "Min", "Max", "Equal", "Less", "GreaterOrEqual"]:
        cases.add(op_type, signed, [-3, 2])
    cases.add("Abs", signed)
    cases.add("ReduceProd", cases.step("Concat", signed, size(0), axis=0))
    cases.add("ReduceMean", x)
    cases.add("Size", x)
    cases.check_sizes({"seq": (1, 9)}, [(1,), (2,), (5,), (7,), (9,)])


def test_images(cases):
    x, size = sequence(cases, 1, 2, "height", "width")
    w = cases.constant(random_tensor(2, 2, 3, 3))
    cases.add("Add", x, cases.step("Conv", x, w, auto_pad="SAME_UPPER"))
    cases.add("Conv", x, w, strides=[2, 2], auto_pad="SAME_LOWER")
    cases.add("ConvTranspose", x, w, strides=[2, 2], pads=[1] * 4, output_padding=[1, 1])
    cases.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)
    cases.add("AveragePool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    cases.add("Resize", x, None, [1.0, 1.0, 2.0, 0.5], mode="linear")
    cases.add("Resize", x, None, [1.0, 1.0, 2.0, 2.0])
    cases.add(
        "Resize", x, None, None, cases.step("Concat", [1, 2], size(3), [5], axis=0), mode="linear"
    )
    to_multiple = cases.step("Mod", cases.step("Neg", size(3)), [4])
    cases.add("Pad", x, cases.step("Concat", [1], to_multiple, axis=0), None, [3], mode="reflect")
    cases.check_sizes({"height": (4, 12), "width": (4, 12)}, [(4, 5), (7, 12), (12, 6)])


def test_shape_arithmetic_makes_no_kernel(cases, tenon):
    x, size = sequence(cases, "seq", 6)
    shape = cases.step("Concat", cases.step("Mul", size(0), [2]), [-1], axis=0)
    cases.add("Relu", cases.step("Reshape", x, shape))

    tenon.ok("compile", cases.save(), "-o", "model.tenon", "--dim", "seq=1..9")

    assert tenon.json("inspect", "model.tenon")["placement"] == {"llvm": 1}


def test_a_size_that_turns_negative_fails_that_run(cases):
    x, _ = sequence(cases, "seq")
    cases.add("Split", x, num_outputs=4, outputs=4)

    cases.check_sizes({"seq": (3, 12)}, [(4,), (6,), (11,)])
    assert "would have a size of -1" in cases.refused_run(**{x: random_tensor(5)})


def test_a_length_beyond_a_position_table_fails_that_run(cases):
    x, size = sequence(cases, "seq")
    cases.add("Add", x, cases.step("Slice", cases.constant(random_tensor(8)), [0], size(0)))

    cases.check_sizes({"seq": (1, 9)}, [(1,), (8,)])
    assert "(Add) cannot take the shapes [9] and [8]" in cases.refused_run(**{x: random_tensor(9)})


def branch(op_type, operand):
    output = helper.make_tensor_value_info(f"{op_type}_result", TensorProto.FLOAT, None)
    return helper.make_graph([node(op_type, [operand], [output.name])], op_type, [], [output])


def test_if_is_folded_where_the_range_decides_it(cases, tenon):
    x, size = sequence(cases, "seq")
    is_long = cases.step("Greater", size(0), [1])
    y = cases.add("If", is_long, then_branch=branch("Neg", x), else_branch=branch("StringSplit", x))

    np.testing.assert_array_equal(cases.run("--dim", "seq=2..9")[y], -cases.inputs[x])
    assert "StringSplit: node" in cases.refusal("--dim", "seq=1")
    assert "give the dim 'seq' a range that takes only one" in cases.refusal("--dim", "seq=1..9")


def test_an_input_that_decides_a_shape_may_be_read_or_bound(cases, tenon):
    x, shape = cases.input(random_tensor(2, 6)), cases.input(np.array([3, -1]), name="target")
    y = cases.add("Reshape", x, cases.step("Identity", shape))
    expected = cases.inputs[x].reshape(3, 4)

    np.testing.assert_array_equal(cases.run()[y], expected)
    tenon.ok("compile", "model.onnx")
    np.testing.assert_array_equal(run_tenon(tenon, "model.tenon", cases.inputs)[y], expected)
    np.save(tenon.directory / "target.npy", cases.inputs.pop(shape))
    tenon.ok("compile", "model.onnx", "-o", "model.tenon", "--bind", "target=target.npy")
    np.testing.assert_array_equal(run_tenon(tenon, "model.tenon", cases.inputs)[y], expected)
