"""The importer of .pt2 files, from the command line and with no PyTorch."""

import json
import zipfile

import numpy as np
import pytest

from support.oracle import run_tenon
from support.pt2_models import PROGRAMS, ROWS, Archive, Name

WEIGHT = np.arange(8, dtype=np.float32).reshape(2, 4) / 8
X = np.linspace(-1, 1, 20, dtype=np.float32).reshape(5, 4)


def layer(activation="aten.tanh.default", **others):
    archive = Archive()
    y = archive.call(
        "aten.linear.default",
        [ROWS, 2],
        input=archive.input("x", [ROWS, 4]),
        weight=archive.weight("fc.weight", WEIGHT),
    )
    return archive.returning(archive.call(activation, [ROWS, 2], self=y, **others))


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("name", ["model.pt2", "model"])
def test_one_artifact_takes_every_exported_size(tenon, tmp_path, name, compression):
    tenon.ok("compile", layer().write(tmp_path / name, compression), "-o", "model.tenon")
    for rows in (1, 5):
        outputs = run_tenon(tenon, "model.tenon", {"x": X[:rows]})
        np.testing.assert_allclose(outputs["tanh_1"], np.tanh(X[:rows] @ WEIGHT.T), atol=1e-6)
    np.savez(tmp_path / "long.npz", x=np.zeros((51, 4), np.float32))
    assert "50" in tenon("run", "model.tenon", "-i", "long.npz").stderr


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_agrees_with_the_evaluator(tenon, tmp_path, name):
    inputs = {"x": X[0], "flag": np.array(False)}
    if name != "cond":
        image = np.sin(np.arange(50, dtype=np.float32)).reshape(1, 2, 5, 5)
        inputs = {
            "x": X,
            "image": image,
            "filters": np.resize(image, (2, 2, 3, 3)),
            "places": np.array([4, -1, 0]),
        }
    np.savez(tmp_path / "inputs.npz", **inputs)
    tenon.ok("verify", PROGRAMS[name]().write(tmp_path / "model.pt2"), "-i", "inputs.npz")


def test_the_gradient_of_a_weight(tenon, tmp_path):
    archive = layer()
    archive.signature["output_specs"].clear()
    archive.returning(archive.call("aten.sum.default", [], self=Name("tanh_1")))
    tenon.ok(
        "compile",
        archive.write(tmp_path / "model.pt2"),
        "--gradient",
        "sum_2",
        "--wrt",
        "fc.weight",
        "--wrt",
        "x",
    )
    outputs = run_tenon(tenon, "model.tenon", {"x": X, "fc.weight": 2 * WEIGHT})
    slopes = 1 - np.tanh(X @ (2 * WEIGHT).T) ** 2
    np.testing.assert_allclose(outputs["grad.fc.weight"], slopes.T @ X, atol=1e-5)
    np.testing.assert_allclose(outputs["grad.x"], slopes @ (2 * WEIGHT), atol=1e-5)


def test_inspect_marks_what_is_unsupported(tenon, tmp_path):
    described = tenon.json(
        "inspect", layer("aten.special_airy_ai.default").write(tmp_path / "model.pt2")
    )
    assert described["unsupported"] == ["aten.special_airy_ai.default"]
    assert described["inputs"] == [{"name": "x", "dtype": "float32", "shape": ["s0", 4]}]


def changed(change):
    def make():
        archive = layer()
        change(archive)
        return archive

    return make


def with_program(text):
    return changed(lambda archive: archive.members.update({"models/model.json": text}))


REFUSALS = {
    "operator": (
        lambda: layer("aten.special_airy_ai.default"),
        "aten.special_airy_ai.default: node 'special_airy_ai_1', from net.py:11: y = f(x)",
    ),
    "argument": (
        lambda: layer(sharpness=2),
        "net.py:11: y = f(x)): its argument 'sharpness' is not supported",
    ),
    "rank": (
        lambda: (own := Archive()).returning(own.call("aten.eye.default", [3], n=3)),
        "fewer axes than it needs",
    ),
    "pickle": (
        changed(lambda archive: archive.payloads["fc.weight"].update(use_pickle=True)),
        "'fc.weight' is stored as a pickle",
    ),
    "no weight": (changed(lambda archive: archive.members.clear()), "lacks 'data/weights/p_0'"),
    "short weight": (
        changed(lambda archive: archive.members.update({"data/weights/p_0": bytes(28)})),
        "the weight 'fc.weight'",
    ),
    "newer": (with_program(json.dumps({"schema_version": {"major": 9}})), "schema version 9"),
    "not JSON": (with_program("{"), "malformed"),
    "deep": (with_program("[" * 200_000), "malformed"),
}


@pytest.mark.parametrize(("make", "message"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_names_its_cause(tenon, tmp_path, make, message):
    process = tenon("compile", make().write(tmp_path / "model.pt2"))
    assert (process.returncode, message in process.stderr) == (1, True), process.stderr


def test_damaged_and_foreign_files(tenon, tmp_path):
    path = layer().write(tmp_path / "model.pt2")
    whole = path.read_bytes()
    with zipfile.ZipFile(tmp_path / "pickle", "w") as pickled:
        pickled.writestr("archive/data.pkl", b"\x80\x02")
    for contents, message in (
        (whole[: len(whole) // 2], "not a whole .pt2 archive"),
        (whole.replace(WEIGHT.tobytes(), bytes(WEIGHT.nbytes)), "is damaged"),
        ((tmp_path / "pickle").read_bytes(), "torch.export.save"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ):
        path.write_bytes(contents)
        assert message in tenon("compile", path).stderr
