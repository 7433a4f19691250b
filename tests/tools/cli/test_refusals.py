"""A user's mistake gives its cause and its fix, and harms no file."""

import io
import shutil
import zipfile

import numpy as np
import pytest

from support.onnx_models import node, random_tensor


@pytest.mark.parametrize("command", ["compile", "run"])
def test_truncated_model(tmp_path, dense, refused, command):
    whole = dense.model.read_bytes()
    (tmp_path / "cut.onnx").write_bytes(whole[: len(whole) // 2])
    message = refused(command, "cut.onnx")
    assert "cut.onnx" in message
    assert "truncated" in message
    assert "again" in message


def test_truncated_artifact(tmp_path, dense, refused):
    (tmp_path / "cut.tenon").write_bytes(dense.artifact.read_bytes()[:-1])
    assert "truncated" in refused("run", "cut.tenon", "-i", dense.inputs_file)


def zipped_checkpoint():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("weights/data.pkl", b"\x80\x02}q\x00.")
        archive.writestr("weights/version", "3\n")
    return stream.getvalue()


# The contents, and the fix where they are given as an artifact and as an array.
OTHER_FILES = {
    "empty": (b"", "compile it again", "save or copy it again"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull", "git lfs pull"),
    "checkpoint": (zipped_checkpoint(), "torch.onnx.export", "tensor.numpy()"),
    "old checkpoint": (
        b"\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19.",
        "torch.onnx.export",
        "tensor.numpy()",
    ),
}


@pytest.mark.parametrize("case", OTHER_FILES)
def test_another_kind_of_file(tmp_path, dense, refused, case):
    contents, artifact_fix, array_fix = OTHER_FILES[case]
    (tmp_path / "other.tenon").write_bytes(contents)
    (tmp_path / "other.npz").write_bytes(contents)
    assert artifact_fix in refused("run", "other.tenon", "-i", dense.inputs_file)
    assert array_fix in refused("run", dense.artifact, "-i", "other.npz")
    assert array_fix in refused("compile", dense.model, "--bind", "offset=other.npz")


def test_a_checkpoint_as_a_model(tmp_path, refused):
    (tmp_path / "model.pt").write_bytes(zipped_checkpoint())
    assert "export the model with torch.onnx.export" in refused("compile", "model.pt")


def test_unsupported_operators_are_listed_at_once(save_model, refused):
    nodes = [
        node("Frobnicate", ["x"], ["a"], name="first", domain="com.example"),
        node("Relu", ["a"], ["b"], name="fine"),
        node("Twiddle", ["b"], ["y"], name="second", domain="com.example"),
    ]
    message = refused("compile", save_model(nodes, {"x": random_tensor(2)}))
    for word in ("Frobnicate", "first", "Twiddle", "second"):
        assert word in message
    assert "Relu" not in message


@pytest.fixture(params=["model", "artifact"])
def refused_inputs(request, tmp_path, dense, refused):
    """Runs on the right inputs, but for the changes given; None leaves one out."""

    def run(**changes):
        arrays = {k: v for k, v in (dense.inputs | changes).items() if v is not None}
        np.savez(tmp_path / "in.npz", **arrays)
        return refused("run", getattr(dense, request.param), "-i", "in.npz")

    return run


def test_input_of_wrong_name(dense, refused_inputs):
    message = refused_inputs(features=None, featurs=dense.inputs["features"])
    assert "'featurs'; did you mean 'features'?" in message


def test_a_named_input_that_the_model_lacks(tmp_path, dense, refused):
    np.savez(tmp_path / "in.npz", **dense.inputs)
    np.save(tmp_path / "labels.npy", np.arange(2))
    for file in (dense.model, dense.artifact):
        assert "labels" in refused("run", file, "-i", "in.npz", "-i", "labels=labels.npy")


def test_missing_input(refused_inputs):
    message = refused_inputs(offset=None)
    assert "missing input 'offset'" in message
    assert "-i NAME=FILE.npy" in message


@pytest.mark.parametrize("shape", [[2, 17], [16], [1, 2, 16]])
def test_input_of_wrong_shape(refused_inputs, shape):
    message = refused_inputs(features=random_tensor(*shape))
    for part in ("'features'", str(shape), "[batch, 16]"):
        assert part in message
    assert any(fix in message for fix in ("give it the model's shape", "resize it", "reshape it"))


def test_input_of_wrong_type(dense, refused_inputs):
    message = refused_inputs(offset=dense.inputs["offset"].astype(np.float64))
    for part in ("'offset'", "float64", 'astype("float32")'):
        assert part in message


@pytest.mark.parametrize("option", ["-i", "--bind"])
def test_int32_where_int64_is_wanted(tmp_path, save_model, refused, option):
    ids = np.arange(3)
    np.save(tmp_path / "ids.npy", ids.astype(np.int32))
    model = save_model([node("Neg", ["ids"], ["y"])], {"ids": ids})
    message = refused("run", model, option, "ids=ids.npy")
    for part in ("'ids'", "int32", 'astype("int64")'):
        assert part in message


def test_input_beyond_its_bound(tmp_path, dense, refused):
    np.savez(tmp_path / "in.npz", **dense.inputs | {"features": random_tensor(5, 16)})
    message = refused("run", dense.artifact, "-i", "in.npz")
    assert "batch from 1 to 4" in message
    assert "--dim batch=1..5" in message


def test_input_given_twice(tmp_path, dense, refused):
    np.save(tmp_path / "x.npy", dense.inputs["offset"])
    message = refused("run", dense.artifact, "-i", dense.inputs_file, "-i", "offset=x.npy")
    assert "'offset' is given twice" in message
    message = refused("run", dense.model, "-i", dense.inputs_file, "--bind", "offset=x.npy")
    assert "both -i and --bind" in message


def test_unnamed_array_for_two_inputs(tmp_path, dense, refused):
    np.save(tmp_path / "x.npy", dense.inputs["offset"])
    assert "-i NAME=x.npy" in refused("run", dense.artifact, "-i", "x.npy")


def test_files_that_cannot_be_read(tmp_path, dense, refused):
    (tmp_path / "folder").mkdir()
    for command in (["compile"], ["run"], ["run", dense.artifact, "-i"]):
        assert "'absent.onnx': No such file" in refused(*command, "absent.onnx")
        cause = (
            "'folder': Is a directory"
            if "-i" in command
            else "a folder, but not a language model's"
        )
        assert cause in refused(*command, "folder")


def test_an_artifact_cannot_be_compiled_again(dense, refused):
    assert "compiled already" in refused("compile", dense.artifact)
    assert "--dim cannot apply" in refused("run", dense.artifact, "--dim", "batch=2")


def test_an_output_never_replaces_a_source(tenon, tmp_path, dense):
    sources = [shutil.copy(path, tmp_path) for path in (dense.model, dense.inputs_file)]
    (tmp_path / "empty.toml").touch()
    for arguments in (
        ["compile", "dense.onnx", "--dim", "batch=2", "-o", "./dense.onnx"],
        ["compile", "dense.onnx", "--dim", "batch=2", "--depfile", "dense.onnx"],
        ["run", "dense.onnx", "-i", "inputs.npz", "-o", sources[0]],
        ["run", "dense.onnx", "-i", "inputs.npz", "-o", sources[1]],
        ["run", "dense.onnx", "-i", "inputs.npz", "--tuning", "empty.toml", "-o", "empty.toml"],
        ["run", "dense.onnx", "-i", "inputs.npz", "--config", "empty.toml", "-o", "empty.toml"],
    ):
        process = tenon(*arguments)
        assert process.returncode == 1
        assert "would replace" in process.stderr
    assert (tmp_path / "dense.onnx").read_bytes() == dense.model.read_bytes()
    assert (tmp_path / "inputs.npz").read_bytes() == dense.inputs_file.read_bytes()


def test_output_in_an_absent_folder(tenon, dense):
    process = tenon("run", dense.artifact, "-i", dense.inputs_file, "-o", "absent/out.npz")
    assert process.returncode == 1
    assert "cannot write 'absent/out.npz'" in process.stderr


@pytest.mark.parametrize("depfile", ["absent/out.d", "existing"])
def test_a_bad_depfile_leaves_the_artifact_alone(dense, refused, depfile):
    assert depfile in refused("compile", dense.model, "--dim", "batch=2", "--depfile", depfile)


def test_names_cannot_control_the_terminal(tenon, tmp_path, save_model):
    name, shown = "\x1b[2J\x9b\r\u202e出力", r"\x1b[2J\x9b\r\u202e出力"
    x = random_tensor(3)
    nodes = [node("Relu", [name], [name + "y"], name=name)]
    model = save_model(nodes, {name: x})
    np.save(tmp_path / "x.npy", x)
    for arguments in (
        ["inspect", model],
        ["run", model],
        ["run", model, "-i", "x.npy"],
        ["bench", model, "--repeat", 1, "--profile"],
        ["verify", model],
    ):
        process = tenon(*arguments)
        text = process.stdout + process.stderr
        assert shown in text
        assert text.replace("\n", "").isprintable()
    assert tenon.ok("inspect", model, "--json").stdout.isascii()
    assert tenon.json("inspect", model)["inputs"][0]["name"] == name


@pytest.mark.parametrize("option", ["--config", "--tuning"])
def test_a_key_of_very_many_parts_does_not_overflow_the_stack(tmp_path, dense, refused, option):
    (tmp_path / "deep.toml").write_text("part." * 200_000 + "last = 1")
    message = refused("compile", dense.model, "--dim", "batch=2", option, "deep.toml")
    assert "deep.toml: a key or a value has over 1000 dots" in message
