"""The command reads what NumPy writes, and NumPy reads what the command writes."""

import io
import subprocess
import zipfile

import numpy as np
import pytest
from numpy.lib import format as npy_format

from support.onnx_models import node, random_tensor

DTYPES = ["bool", "float32", "float64"] + [
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
]
SAMPLE = random_tensor(2, 3, 5)


@pytest.fixture
def identity(save_model):
    """Saves a model that gives each input NAME back as NAME/out."""

    def save(arrays):
        nodes = [node("Identity", [name], [f"{name}/out"]) for name in arrays]
        return save_model(nodes, arrays, [f"{name}/out" for name in arrays])

    return save


@pytest.fixture
def assert_read_as(tenon, tmp_path, identity):
    """Requires that the values of `-i` reach a model as `arrays`, and come back to NumPy."""

    def check(arrays, *inputs):
        options = [word for each in inputs for word in ("-i", each)]
        tenon.ok("run", identity(arrays), *options, "-o", "out.npz")
        with np.load(tmp_path / "out.npz") as outputs:
            assert list(outputs) == [f"{name}/out" for name in arrays]
            for name, array in arrays.items():
                np.testing.assert_array_equal(outputs[f"{name}/out"], array, strict=True)

    return check


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    npy_format.write_array(stream, array, version)
    return stream.getvalue()


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("layout", "CF")
def test_every_type_in_every_order(tmp_path, assert_read_as, byte_order, layout):
    values = np.random.default_rng(0).integers(-(2**62), 2**62, (2, 3, 5))
    arrays = {dtype: (values > 0 if dtype == "bool" else values).astype(dtype) for dtype in DTYPES}
    stored = {
        name: array.astype(array.dtype.newbyteorder(byte_order), order=layout)
        for name, array in arrays.items()
    }
    np.savez(tmp_path / "in.npz", **stored)
    assert_read_as(arrays, "in.npz")


def test_every_format_version(tmp_path, assert_read_as):
    for major in (1, 2, 3):
        (tmp_path / f"{major}.npy").write_bytes(npy_bytes(SAMPLE * major, (major, 0)))
    arrays = {f"v{major}": SAMPLE * major for major in (1, 2, 3)}
    assert_read_as(arrays, "v1=1.npy", "v2=2.npy", "v3=3.npy")


def test_compressed_scalar_empty_and_large_arrays(tmp_path, assert_read_as):
    arrays = {
        "scalar": np.array(-7, np.int64),
        "vector": np.array([np.nan, np.inf, -0.0], np.float32),
        "empty": np.zeros((2, 0, 3), np.float32),
        "large": random_tensor(300, 301),
    }
    np.savez_compressed(tmp_path / "in.npz", **arrays)
    assert_read_as(arrays, "in.npz")


def test_zip64_directory(tmp_path, assert_read_as, monkeypatch):
    with monkeypatch.context() as patch:
        # Makes a small archive take the form of one beyond 4 GiB.
        patch.setattr(zipfile, "ZIP64_LIMIT", 8)
        np.savez(tmp_path / "in.npz", a=SAMPLE, b=-SAMPLE)
    assert b"PK\x06\x06" in (tmp_path / "in.npz").read_bytes()
    assert_read_as({"a": SAMPLE, "b": -SAMPLE}, "in.npz")


def test_any_byte_but_zero_is_true(tmp_path, assert_read_as):
    np.save(tmp_path / "in.npy", np.array([0, 1, 2, 255], np.uint8).view(bool))
    assert_read_as({"mask": np.array([False, True, True, True])}, "in.npy")
    with np.load(tmp_path / "out.npz") as outputs:
        assert outputs["mask/out"].view(np.uint8).tolist() == [0, 1, 1, 1]


NAMES = [
    "/a/b:0",
    "k=v",
    "../up",
    "入力",
    "é ß",
    "x.npy",
    'it\'s "q"',
    "back\\slash",
    "[a,b]",
    "\x1b[",
]


def test_keys_with_any_characters(tmp_path, assert_read_as):
    arrays = {name: SAMPLE + i for i, name in enumerate(NAMES)}
    np.savez(tmp_path / "in.npz", **arrays)
    assert_read_as(arrays, "in.npz")


def test_names_and_paths_with_any_characters(tmp_path, assert_read_as):
    arrays = {name: SAMPLE + i for i, name in enumerate(NAMES)}
    for i, array in enumerate(arrays.values()):
        np.save(tmp_path / f"seed={i}.npy", array)
    assert_read_as(arrays, *(f"{name}=seed={i}.npy" for i, name in enumerate(NAMES)))


@pytest.mark.parametrize(("save", "file"), [(np.save, "lr=1.npy"), (np.savez, "in.npz")])
def test_the_only_input_needs_no_name(tmp_path, assert_read_as, save, file):
    save(tmp_path / file, SAMPLE)
    assert_read_as({"image": SAMPLE}, file)


def test_input_from_a_pipe(tenon, tmp_path, identity):
    command = [tenon.binary, "run", identity({"x": SAMPLE}), "-i", "/dev/stdin", "-o", "out.npy"]
    subprocess.run(
        command, input=npy_bytes(SAMPLE), cwd=tmp_path, env=tenon.environment, check=True
    )
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), SAMPLE, strict=True)


def test_a_npy_file_cannot_take_two_outputs(tenon, tmp_path, identity):
    np.savez(tmp_path / "in.npz", a=SAMPLE, b=SAMPLE)
    process = tenon("run", identity({"a": SAMPLE, "b": SAMPLE}), "-i", "in.npz", "-o", "out.npy")
    assert process.returncode == 1
    assert "'out.npz'" in process.stderr
    assert not (tmp_path / "out.npy").exists()


@pytest.mark.parametrize("name", ["出\x1b力", "cut\0short"])
def test_a_key_is_never_garbled(tenon, tmp_path, save_model, refused, name):
    np.save(tmp_path / "x.npy", SAMPLE)
    model = save_model([node("Relu", ["x"], [name])], {"x": SAMPLE})
    # Newer releases of libzip take control characters in UTF-8.
    if tenon("run", model, "-i", "x.npy", "-o", "out.npz").returncode == 0:
        with np.load(tmp_path / "out.npz") as outputs:
            assert list(outputs) == [name]
    else:
        assert "rename the output" in refused("run", model, "-i", "x.npy")


def test_an_output_that_is_listed_twice(tenon, tmp_path, save_model):
    np.save(tmp_path / "x.npy", SAMPLE)
    model = save_model([node("Neg", ["x"], ["y"])], {"x": SAMPLE}, ["y", "y"])
    tenon.ok("run", model, "-i", "x.npy", "-o", "out.npz")
    with np.load(tmp_path / "out.npz") as outputs:
        assert list(outputs) == ["y"]
        np.testing.assert_array_equal(outputs["y"], -SAMPLE)


def npz_bytes(**arrays):
    stream = io.BytesIO()
    np.savez(stream, **arrays)
    return stream.getvalue()


def with_header(text):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode()


def with_shape(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


GOOD_NPY = npy_bytes(SAMPLE)
GOOD_NPZ = npz_bytes(features=SAMPLE)
BAD_FILES = {
    "objects": (npy_bytes(np.array([[1], [2, 3]], object)), "Python objects"),
    "strings": (npy_bytes(np.array(["a cat"])), "strings"),
    "bytes": (npy_bytes(np.array([b"a cat"])), "strings"),
    "structured": (npy_bytes(np.zeros(2, [("a", "f4"), ("b", "i4")])), "structured"),
    "complex": (npy_bytes(SAMPLE.astype(np.complex64)), "'<c8'"),
    "complex entry": (
        npz_bytes(features=SAMPLE.astype(np.complex64)),
        "'features': it holds elements of type '<c8'",
    ),
    "empty file": (b"", "it is empty"),
    "text": (b"1.0,2.0,3.0\n", "not a NumPy array"),
    "cut in the prefix": (GOOD_NPY[:7], "truncated"),
    "cut in the header": (GOOD_NPY[:40], "truncated"),
    "cut in the data": (GOOD_NPY[:-1], "truncated"),
    "cut archive": (GOOD_NPZ[:-30], "truncated"),
    "changed data": (GOOD_NPZ.replace(SAMPLE.tobytes(), (-SAMPLE).tobytes()), "damaged"),
    "future version": (GOOD_NPY.replace(b"NUMPY\x01", b"NUMPY\x04"), "version 4"),
    "missing key": (with_header("{'descr': '<f4'}"), "header"),
    "negative size": (with_shape((-1,)), "header"),
    "too many axes": (with_shape((1,) * 65), "header"),
    "absent terabytes": (with_shape((2**40,)), "truncated"),
    "overflowing size": (with_shape((2**40, 2**40)), "too large"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_bad_files_are_refused(tmp_path, dense, refused, case):
    contents, cause = BAD_FILES[case]
    (tmp_path / "bad.dat").write_bytes(contents)
    message = refused("run", dense.artifact, "-i", "features=bad.dat")
    assert "'bad.dat'" in message
    assert cause in message
