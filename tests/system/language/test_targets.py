"""SmolLM2-135M on each target."""

import gguf
import numpy as np
import pytest

import tenon as package
from bench.language import files
from support.aarch64 import LLVM_FOR_AARCH64, EmulatedTenon
from support.commands import build_project
from support.emulator import EMULATED
from support.gguf_models import assert_close
from support.oracle import run_tenon

pytestmark = pytest.mark.slow

PROMPT = "The capital of France is"
OPENING = 8
SIZES = {"context": 16}


@pytest.fixture(scope="module")
def path():
    return files.gguf(files.SMALL, "Q8_0")


def opening(path, target):
    """The text, and the tokens of the context: the prompt's and all but the last of the text's."""
    model = package.LanguageModel(path, target=target, dims=SIZES)
    return "".join(model.generate(PROMPT, OPENING + 1)), np.array(model.tokens)


@pytest.fixture(scope="module")
def expected(path):
    text, tokens = opening(path, "llvm")
    assert text.startswith(" Paris")
    return text, tokens


@pytest.mark.parametrize("target", ["opencl", "vulkan"])
def test_the_same_opening(path, expected, target):
    assert opening(path, target)[0] == expected[0]


def assert_predicts(tenon, runner, path, target, tokens):
    """If each token is the likeliest after those before it, greedy decoding gives them all."""
    tenon.ok("compile", path, "-o", "model.tenon", "--target", target, "--dim", "context=16")
    inputs = {"tokens": tokens, "rows": np.arange(-OPENING - 1, -1)}
    assert list(run_tenon(runner, "model.tenon", inputs)["logits"].argmax(1)) == list(
        tokens[-OPENING:]
    )


def test_the_same_opening_on_aarch64(tenon, path, expected):
    target = f"{LLVM_FOR_AARCH64} -mattr=+dotprod,+i8mm"
    assert_predicts(tenon, EmulatedTenon(tenon, "max"), path, target, expected[1])


def test_the_same_opening_on_the_scaffolded_plugin(tenon, path, expected, tmp_path):
    tenon.ok("plugins", "new", "acme")
    build_project(tmp_path / "acme", tmp_path / "build", tenon.binary.parents[1])
    manifest = next((tmp_path / "build").rglob("plugin.toml"))
    tenon.environment["TENON_PLUGIN_PATH"] = str(manifest.parents[1])
    assert_predicts(tenon, tenon, path, "acme", expected[1])


@pytest.fixture(scope="module")
def two_layers(path, tmp_path_factory):
    reader = gguf.GGUFReader(path)
    short = tmp_path_factory.mktemp("short") / "model.gguf"
    writer = gguf.GGUFWriter(short, "llama")
    for key, field in reader.fields.items():
        if key.startswith("llama."):
            writer.add_key_value(
                key, 2 if key.endswith("block_count") else field.contents(), field.types[0]
            )
    for tensor in reader.tensors:
        if not tensor.name.startswith("blk.") or int(tensor.name.split(".")[1]) < 2:
            writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return short


@pytest.mark.parametrize("name", ["cuda", "rocm-wave64", "metal"])
def test_two_layers_on_an_emulated_gpu(tenon, two_layers, expected, name):
    target = EMULATED[name].install(tenon)
    tenon.ok("compile", two_layers, "--target", target, "--dim", "context=16")
    for count in (3, 9):
        inputs = {"tokens": expected[1][:count], "rows": np.array([-1])}
        exact = run_tenon(tenon, two_layers, inputs, "--target", "llvm -activations=float")
        assert_close(run_tenon(tenon, "model.tenon", inputs)["logits"], exact["logits"], 1e-3)
