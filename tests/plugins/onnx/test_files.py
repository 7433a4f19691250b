"""Model files, their weights and their external data."""

import pickle
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from support.control_cases import parse_graph
from support.onnx_models import make_model, node, random_tensor
from support.oracle import run_tenon

X = random_tensor(2, 4)
WEIGHTS = random_tensor(2, 4, seed=1)


def add_weights():
    return make_model([node("Add", ["x", "w"], ["y"])], {"x": X}, constants={"w": WEIGHTS})


def refusal(tenon, path):
    process = tenon("compile", path, "-o", "model.tenon")
    assert process.returncode == 1, process.stderr
    return process.stderr


def save_with_external_data(tenon, **entries):
    """Returns the path of a model in a folder of its own, with weights as `entries` describe."""
    model = add_weights()
    weights = model.graph.initializer[0]
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        weights.external_data.add(key=key, value=str(value))
    path = tenon.directory / "folder" / "model.onnx"
    path.parent.mkdir()
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is empty"),
        (b"<!DOCTYPE html><title>404</title>", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\nsize 9\n", "git lfs pull"),
        (pickle.dumps({"weight": [1.0]}, protocol=2), "torch.onnx.export"),
    ],
)
def test_other_files_are_recognised(tenon, contents, message):
    (tenon.directory / "model.onnx").write_bytes(contents)
    assert message in refusal(tenon, "model.onnx")


def test_a_zipped_checkpoint_is_recognised(tenon):
    with zipfile.ZipFile(tenon.directory / "model.onnx", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))
    assert "PyTorch checkpoint" in refusal(tenon, "model.onnx")


def test_a_model_cut_anywhere_is_refused(tenon):
    contents = add_weights().SerializeToString()
    for length in range(1, len(contents)):
        (tenon.directory / "model.onnx").write_bytes(contents[:length])
        assert "truncated" in refusal(tenon, "model.onnx"), length


@pytest.mark.parametrize("offset", [0, 3, 4096])
def test_external_data_at_any_offset(tenon, offset):
    path = save_with_external_data(tenon, location="data/weights.bin", offset=offset)
    (path.parent / "data").mkdir()
    (path.parent / "data" / "weights.bin").write_bytes(bytes(offset) + WEIGHTS.tobytes() + b"end")

    np.testing.assert_array_equal(run_tenon(tenon, path, {"x": X})["y"], X + WEIGHTS)
    tenon.ok("compile", path, "-o", "model.tenon", "--depfile", "model.d")
    assert "data/weights.bin" in (tenon.directory / "model.d").read_text()


def test_an_external_length_of_zero_stands_for_none(tenon):
    path = save_with_external_data(tenon, location="weights.bin", offset=4, length=0)
    (path.parent / "weights.bin").write_bytes(bytes(4) + WEIGHTS.tobytes() + b"end")
    np.testing.assert_array_equal(run_tenon(tenon, path, {"x": X})["y"], X + WEIGHTS)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "missing.bin"}, "missing.bin: No such file"),
        ({"offset": 8}, "needs 32 bytes at offset 8"),
        ({"offset": 2**64 - 4, "length": 32}, "which has only 32"),
        ({"offset": -4}, "no number of bytes"),
        ({"length": 16}, "holds 16 bytes, but a f32[2, 4] takes 32"),
        ({"location": "."}, "cannot read"),
        ({"location": "../outside.bin"}, "not inside the model's folder"),
        ({"location": "link.bin"}, "leads out of the model's folder"),
    ],
)
def test_bad_external_data_is_refused(tenon, entries, message):
    path = save_with_external_data(tenon, **{"location": "weights.bin"} | entries)
    (path.parent / "weights.bin").write_bytes(WEIGHTS.tobytes())
    (tenon.directory / "outside.bin").write_bytes(WEIGHTS.tobytes())
    (path.parent / "link.bin").symlink_to("../outside.bin")

    error = refusal(tenon, path)

    assert "the weight 'w'" in error
    assert message in error


@pytest.mark.slow
def test_weights_of_over_two_gigabytes(tenon):
    rows, width = 600_000, 1024
    last = random_tensor(width)
    with (tenon.directory / "table.bin").open("wb") as file:
        file.seek((rows - 1) * last.nbytes)
        file.write(last.tobytes())
    inputs = {"at": np.array([-1, 0])}
    model = make_model([node("Gather", ["table", "at"], ["y"])], inputs)
    table = model.graph.initializer.add(
        name="table", data_type=TensorProto.FLOAT, dims=[rows, width]
    )
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")

    np.testing.assert_array_equal(run_tenon(tenon, model, inputs)["y"], [last, np.zeros(width)])


def with_sparse_weights(indices):
    model = add_weights()
    del model.graph.initializer[0]
    values = numpy_helper.from_array(np.array([3, 5], np.float32), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [2, 4])
    model.graph.sparse_initializer.append(sparse)
    return model


@pytest.mark.parametrize("indices", [[1, 6], [[0, 1], [1, 2]]])
def test_sparse_weights(tenon, indices):
    y = run_tenon(tenon, with_sparse_weights(indices), {"x": X})["y"]
    np.testing.assert_array_equal(y, X + np.array([[0, 3, 0, 0], [0, 0, 5, 0]], np.float32))


@pytest.mark.parametrize(
    ("indices", "message"), [([[0, 1], [0, 4]], "index 4 is out of range"), ([1], "do not fit")]
)
def test_bad_sparse_weights_are_refused(tenon, indices, message):
    onnx.save(with_sparse_weights(indices), tenon.directory / "model.onnx")
    assert message in refusal(tenon, "model.onnx")


def test_an_absolute_location_is_refused(tenon):
    outside = tenon.directory / "outside.bin"
    outside.write_bytes(WEIGHTS.tobytes())
    path = save_with_external_data(tenon, location=outside)
    assert "not inside the model's folder" in refusal(tenon, path)


def test_a_download_cache_of_links_is_followed(tenon):
    blobs = save_with_external_data(tenon, location="weights.bin").parent
    (blobs / "hash").write_bytes(WEIGHTS.tobytes())
    snapshot = tenon.directory / "snapshot"
    snapshot.mkdir()
    (snapshot / "model.onnx").symlink_to(blobs / "model.onnx")
    (snapshot / "weights.bin").symlink_to(blobs / "hash")

    outputs = run_tenon(tenon, snapshot / "model.onnx", {"x": X})

    np.testing.assert_array_equal(outputs["y"], X + WEIGHTS)


@pytest.mark.parametrize(("store", "is_read"), [("blobs/ab", True), ("elsewhere", False)])
def test_a_download_cache_may_link_on_only_to_its_shared_store(tenon, store, is_read):
    model = save_with_external_data(tenon, location="weights.bin")
    cache = tenon.directory / "cache"
    blobs, snapshot = cache / "repository/blobs", cache / "repository/snapshots/main"
    for folder in (blobs, snapshot, cache / store):
        folder.mkdir(parents=True)
    (cache / store / "data").write_bytes(WEIGHTS.tobytes())
    (blobs / "second").symlink_to(cache / store / "data")
    (snapshot / "weights.bin").symlink_to("../../blobs/second")
    model.rename(blobs / "first")
    (snapshot / "model.onnx").symlink_to("../../blobs/first")

    if is_read:
        assert (run_tenon(tenon, snapshot / "model.onnx", {"x": X})["y"] == X + WEIGHTS).all()
    else:
        assert "leads out of the model's folder" in refusal(tenon, snapshot / "model.onnx")


def test_files_as_they_are(tenon):
    """Nodes out of order, no extension, [1] for a scalar, and a key that is no input."""
    inputs = {"x": X, "scale": np.array(2, np.float32)}
    model = make_model([node("Mul", ["x", "scale"], ["p"]), node("Neg", ["p"], ["y"])], inputs)
    model.graph.node.reverse()
    (tenon.directory / "model").write_bytes(model.SerializeToString())
    outputs = run_tenon(tenon, "model", {"x": X, "scale": np.float32([2]), "label": np.array(3)})
    np.testing.assert_array_equal(outputs["y"], -2 * X)


def test_inspect_marks_what_is_unsupported_in_subgraphs_too(tenon):
    model = parse_graph("""choose (bool flag, float[2] x) => (float[2] y) {
        y = If (flag) <then_branch = a () => (float[2] p) { p = StringSplit(x) },
                       else_branch = b () => (float[2] q) { q = Neg(x) }>
    }""")
    onnx.save(model, tenon.directory / "model.onnx")
    listing = tenon.ok("inspect", "model.onnx").stdout
    assert "3 nodes, with its 2 subgraphs" in listing
    assert [line.split()[0] for line in listing.splitlines() if "unsupported" in line] == [
        "StringSplit"
    ]


def test_inspect_needs_no_weights(tenon):
    description = tenon.json("inspect", save_with_external_data(tenon, location="missing.bin"))

    assert description["inputs"] == [{"name": "x", "dtype": "float32", "shape": [2, 4]}]
    assert description["operators"] == {"Add": 1}


@pytest.mark.parametrize("raw", [False, True])
def test_weights_of_every_type(cases, raw):
    integers = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    dtypes = ["bool", *integers, "float32", "float64"]
    expected = {}
    for array in (np.array([-1, 0, 100]).astype(dtype) for dtype in dtypes):
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        listed = helper.make_tensor("", code, array.shape, array.tolist())
        expected[cases.add("Constant", value=numpy_helper.from_array(array) if raw else listed)] = (
            array
        )
    cases.compare(cases.run(), expected)


@pytest.mark.parametrize("dims", [[2, 5], [-2, -4], [2**40, 2**40]])
def test_a_weight_whose_shape_belies_its_bytes_is_refused(tenon, dims):
    model = add_weights()
    model.graph.initializer[0].dims[:] = dims
    onnx.save(model, tenon.directory / "model.onnx")
    assert "the weight 'w'" in refusal(tenon, "model.onnx")


def test_a_name_may_hold_any_character(tenon):
    name = 'é "/:{}\n'
    model = make_model(
        [node("Relu", [name], ["y"], name=name)], {name: X}, shapes={name: [name, 4]}
    )

    outputs = run_tenon(tenon, model, {name: X}, "--dim", f"{name}=1..3")

    np.testing.assert_array_equal(outputs["y"], np.maximum(X, 0))


def test_an_initializer_listed_as_an_input_is_its_default(tenon):
    model = make_model(
        [node("Add", ["x", "w"], ["y"])], {"x": X, "w": WEIGHTS}, constants={"w": WEIGHTS}
    )

    np.testing.assert_array_equal(run_tenon(tenon, model, {"x": X})["y"], X + WEIGHTS)
    np.testing.assert_array_equal(run_tenon(tenon, model, {"x": X, "w": X})["y"], X + X)
