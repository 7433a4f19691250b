"""tenon.compile, save and load."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from support.onnx_models import make_model, node, random_tensor

X = random_tensor(2, 3)
W = random_tensor(3, 400, seed=1)
PRODUCT = make_model([node("MatMul", ["x", "w"], ["y"])], {"x": X}, constants={"w": W})
BATCHED = make_model([node("Neg", ["x"], ["y"])], {"x": X}, shapes={"x": ["batch", 3]})
DETERMINANT = make_model([node("Det", ["x"], ["y"])], {"x": X}, shapes={"x": ["n", "n"]})


def assert_is_the_product(model):
    np.testing.assert_allclose(model(X), X @ W, atol=1e-5)


def test_a_path_bytes_and_a_proto_give_the_commands_artifact():
    onnx.save(PRODUCT, "модель 1.onnx")
    subprocess.run(
        [sys.executable, "-m", "tenon", "compile", "модель 1.onnx", "-o", "a"], check=True
    )
    for source in ["модель 1.onnx", Path("модель 1.onnx"), PRODUCT.SerializeToString(), PRODUCT]:
        model = tenon.compile(source)
        assert_is_the_product(model)
        model.save("b")
        assert Path("b").read_bytes() == Path("a").read_bytes()


def test_tuning_records_reach_the_target_and_a_report_is_written():
    Path("records.toml").write_text(
        'tenon-tuning = 1\n[[record]]\ntarget = "opencl"\ndevice = "a GPU"\n'
        'problem = "matmul f32 batch=1 rows=33 columns=24 depth=40"\nparameters = { rows = 7 }\n'
    )
    x, w = random_tensor(33, 40), random_tensor(40, 24)
    product = make_model([node("MatMul", ["x", "w"], ["y"])], {"x": x}, constants={"w": w})
    with pytest.warns(RuntimeWarning, match="opencl does not take the parameters"):
        tenon.compile(product, "opencl", tuning="records.toml", report=Path("page.html"))
    assert "opencl" in Path("page.html").read_text()


def test_a_loaded_model_outlives_its_file():
    tenon.compile(PRODUCT).save("first.tenon")
    model = tenon.load("first.tenon", threads=1)
    model.save("first.tenon")
    Path("first.tenon").unlink()
    assert_is_the_product(model)
    model.save(Path("second.tenon"))
    assert_is_the_product(tenon.load("second.tenon"))


def test_a_file_replaced_during_a_load_does_not_mix_two_models(monkeypatch):
    tenon.compile(PRODUCT).save("model.tenon")
    other = tenon.compile(BATCHED, dims={"batch": 5})
    make_runner = tenon._native.Runner

    def make_and_replace(*arguments):
        runner = make_runner(*arguments)
        other.save("model.tenon")
        return runner

    with monkeypatch.context() as patch:
        patch.setattr(tenon._native, "Runner", make_and_replace)
        model = tenon.load("model.tenon")
    model.save("copy.tenon")
    assert_is_the_product(tenon.load("copy.tenon"))


def test_a_failed_load_names_the_file():
    with pytest.raises(tenon.Error, match=r"cannot open absent\.tenon: No such file"):
        tenon.load("absent.tenon")
    Path("notes.txt").write_text("These are notes. " * 20)
    with pytest.raises(tenon.Error, match=r"^notes\.txt is not a Tenon artifact"):
        tenon.load("notes.txt")


@pytest.mark.parametrize("take", [tenon.compile, tenon.InferenceSession])
def test_an_artifact_is_not_taken_for_a_model(take):
    tenon.compile(PRODUCT).save("product.tenon")
    with pytest.raises(tenon.Error, match=r"product\.tenon' is compiled already; load it"):
        take("product.tenon")


def test_a_model_describes_itself():
    model = tenon.compile(BATCHED, ["llvm"], dims={"batch": (1, np.int64(8))})
    assert model.inputs == (tenon.TensorInfo("x", "float32", ("batch", 3)),)
    assert model.outputs[0].name == "y"
    assert model.description["placement"] == {"llvm": 1}
    assert repr(model) == "<tenon.Model (x: float32['batch', 3]) -> (y: float32['batch', 3])>"
    for batch in (1, 8):
        np.testing.assert_array_equal(model(random_tensor(batch, 3)), -random_tensor(batch, 3))


@pytest.mark.parametrize("options", [{"dims": {"batch": 5}}, {"shapes": {"x": (5, 3)}}])
def test_sizes_can_be_fixed(options):
    assert tenon.compile(BATCHED, **options).inputs[0].shape == (5, 3)


def test_bound_inputs_become_constants():
    inputs = {"x": X, "shape": np.array([3, 2])}
    reshape = make_model([node("Reshape", ["x", "shape"], ["y"])], inputs)
    model = tenon.compile(reshape, bind={"shape": [3, 2]})
    np.testing.assert_array_equal(model(X), X.reshape(3, 2))


def test_options_win_over_the_config_file():
    Path("mine.toml").write_text('targets = ["absent"]\n[passes]\nopt-level = 0\n')
    nodes = [node("Exp", ["w"], ["e"]), node("MatMul", ["x", "e"], ["y"])]
    foldable = make_model(nodes, {"x": X}, constants={"w": W})

    def kernels(**options):
        model = tenon.compile(foldable, {"kind": "llvm"}, config="mine.toml", **options)
        return model.description["placement"]["llvm"]

    with pytest.raises(tenon.Error, match=r"mine\.toml.*absent"):
        tenon.compile(foldable, config="mine.toml")
    assert kernels(opt_level=2) == kernels(enable_passes=["fold-constants"]) == 1 < kernels()
    assert kernels(enable_passes=["fold-constants"], disable_passes="fold-constants") > 1


def test_a_model_for_another_machine_can_be_saved_but_not_called():
    model = tenon.compile(PRODUCT, "llvm -mtriple=aarch64-linux-gnu")
    model.save("arm.tenon")
    with pytest.raises(tenon.UnavailableError, match=r"^the model cannot run.*aarch64"):
        model(X)
    with pytest.raises(tenon.UnavailableError, match=r"^the model cannot run.*aarch64"):
        tenon.load("arm.tenon")


def test_load_chooses_a_variant():
    Path("tenon.toml").write_text('variants = [["llvm -mtriple=aarch64-linux-gnu"], ["llvm"]]')
    tenon.compile(PRODUCT).save("both.tenon")
    assert_is_the_product(tenon.load("both.tenon"))
    with pytest.raises(tenon.UnavailableError):
        tenon.load("both.tenon", variant=0)
    with pytest.raises(tenon.Error, match="has no target 'gpu'"):
        tenon.load("both.tenon", devices={"gpu": 1})


@pytest.mark.parametrize(
    ("model", "options", "kind", "message"),
    [
        (DETERMINANT, {}, tenon.Error, r"(?s)the size n .*In Python, --dim is dims=\{NAME"),
        (BATCHED, {"dims": {"batch": "1..8"}}, TypeError, r"a size or \(min, max\)"),
        (b"no model", {}, tenon.Error, "^the model is truncated, damaged or not an ONNX model"),
        ("absent.onnx", {}, tenon.Error, "cannot read absent.onnx"),
        ("a.onnx\0b", {}, ValueError, "null byte"),
        (X, {}, TypeError, "not a ndarray"),
        (PRODUCT, {"target": "lvm"}, tenon.Error, "did you mean 'llvm'"),
    ],
    ids=["unbound", "range", "bytes", "absent", "null", "array", "target"],
)
def test_refusals_name_the_cause(model, options, kind, message):
    with pytest.raises(kind, match=message):
        tenon.compile(model, **options)


def test_external_data_needs_a_path():
    copy = onnx.load_from_string(PRODUCT.SerializeToString())
    onnx.save(copy, "split.onnx", save_as_external_data=True, location="weights")
    assert_is_the_product(tenon.compile("split.onnx"))
    with pytest.raises(tenon.Error, match="give the path"):
        tenon.compile(Path("split.onnx").read_bytes())


def test_threads_may_compile_at_once():
    with ThreadPoolExecutor(4) as pool:
        for model in pool.map(tenon.compile, [PRODUCT] * 4):
            assert_is_the_product(model)


def test_compiling_leaves_the_signals_to_the_application(python):
    onnx.save(PRODUCT, "model.onnx")
    script = """
        import signal, tenon
        signal.signal(signal.SIGUSR1, lambda *_: print("handled"))
        tenon.compile("model.onnx")
        signal.raise_signal(signal.SIGUSR1)
    """
    assert python(script) == "handled\n"


def test_the_configs_warnings_point_at_the_caller():
    Path("tenon.toml").write_text('[plugins]\npath = ["here"]\n')
    with pytest.warns(RuntimeWarning, match="'plugins.path' is ignored") as caught:
        tenon.compile(PRODUCT)
    assert caught[0].filename == __file__
