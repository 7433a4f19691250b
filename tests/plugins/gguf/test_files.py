"""GGUF files as they come, whole or not."""

import struct

import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type

from support.gguf_models import RandomModel, assert_close, random_tokens
from support.oracle import run_tenon


@pytest.fixture
def model():
    return RandomModel(("F16",), width=64, heads=2, groups=1, hidden=32)


def refusal(tenon, *options):
    process = tenon("compile", "model.gguf", *options)
    assert process.returncode == 1, process.stderr
    return process.stderr


def test_any_part_of_a_split_model_gives_the_whole(tenon, model):
    model.write(tenon.directory / "model.gguf", split_max_tensors=5)
    inputs = {"tokens": random_tokens(3), "rows": np.array([-1])}
    actual = run_tenon(tenon, "model-00002-of-00003.gguf", inputs)["logits"]
    assert_close(actual, model.logits(inputs["tokens"])[-1:], 2e-3)

    (tenon.directory / "model-00003-of-00003.gguf").unlink()
    assert "00003.gguf is missing" in tenon("compile", "model-00001-of-00003.gguf").stderr
    (tenon.directory / "model-00001-of-00003.gguf").rename(tenon.directory / "model.gguf")
    assert "must end in -00001-of-00003.gguf" in refusal(tenon)


def test_inspect_counts_the_types_of_a_file_with_any_name(tenon, model):
    model.tensors["odd.weight"] = np.zeros((1, 66), np.uint8), Type.IQ2_XXS
    described = tenon.json("inspect", model.write(tenon.directory / "sha256-1234"))
    assert described["operators"] == {"F16": 9, "F32": 3, "IQ2_XXS": 1}
    assert described["unsupported"] == ["IQ2_XXS"]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("llama.expert_count", 8, "mixture of experts"),
        ("llama.block_count", 2**31 - 1, "lacks the tensor 'blk.1.attn_norm.weight'"),
        ("llama.block_count", "one", "no key 'llama.block_count' that is a positive whole number"),
        ("llama.attention.head_count_kv", 3, "impossible attention"),
        ("llama.feed_forward_length", 64, "is [32, 64], but its keys make that [64, 64]"),
        ("general.type", "adapter", "holds no model, but its adapter"),
        ("general.alignment", 48, "alignment is no power of two"),
    ],
)
def test_a_key_that_does_not_fit_is_named(tenon, model, key, value, message):
    model.keys[key] = value
    model.write(tenon.directory / "model.gguf")
    assert message in refusal(tenon)


def test_what_is_unknown_is_named(tenon, model):
    path = tenon.directory / "model.gguf"
    model.tensors["blk.0.odd.weight"] = np.zeros(4, np.float32), Type.F32
    model.write(path)
    assert '"blk.0.odd.weight" has no place in a llama model' in refusal(tenon)
    model.tensors["blk.0.odd.weight"] = np.zeros((1, 66), np.uint8), Type.IQ2_XXS
    model.write(path)
    assert "has the type IQ2_XXS, which is not supported" in refusal(tenon)
    model.architecture = "mamba"
    model.write(path)
    assert '"mamba", but Tenon reads only gemma3, llama, phi3, qwen2, qwen3' in refusal(tenon)


def header(tensors, keys, version=3):
    return b"GGUF" + struct.pack("<IQQ", version, tensors, keys)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda _: b"", "it is empty"),
        (lambda _: b"<html>Not found</html>", "is not a GGUF file"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda whole: whole[:900], "ends within its header"),
        (lambda whole: whole[:-100], "ends within the tensor"),
        (lambda _: header(0, 0, 1), "GGUF version 1"),
        (lambda _: header(0, 0, 3 << 24), "big-endian"),
        (lambda _: header(2**60, 0), f"claims {2**60} tensors"),
        (lambda _: header(0, 1) + struct.pack("<Q", 2**63), "ends within its header"),
        (lambda _: header(0, 1) + struct.pack("<QIIQ", 0, 9, 0, 2**40), "values in a list"),
        (lambda _: header(1, 0) + struct.pack("<QIQQ", 0, 2, 2**32, 2**32), "an axis of size"),
    ],
)
def test_a_damaged_file_is_refused(tenon, model, damage, message):
    path = model.write(tenon.directory / "model.gguf")
    path.write_bytes(damage(path.read_bytes()))
    assert message in refusal(tenon)


def test_the_dims_of_a_language_model(tenon, model):
    model.write(tenon.directory / "model.gguf")
    assert "its dims are cache_bits, context, rows and tokens" in refusal(tenon, "--dim", "seq=3")
    assert "--dim context=9" in refusal(tenon, "--dim", "context=1..9")
    tenon.ok("compile", "model.gguf", "--dim", "context=9")
    states = tenon.json("inspect", "model.tenon")["states"]
    assert [(each["dtype"], each["shape"]) for each in states] == [("float16", [1, 1, 9, 32])] * 2


def test_bench_counts_tokens(tenon, model):
    model.write(tenon.directory / "model.gguf")
    counts = ("--generate-tokens", 4, "--depth", 298, "--prompt-tokens", 0)
    assert "--dim context=302" in tenon("bench", "model.gguf", *counts).stderr
    result = tenon.json("bench", "model.gguf", *counts, "--dim", "context=302", "--profile")
    assert result["prefill_tokens_per_s"] is None
    assert result["decode_tokens_per_s"] == pytest.approx(4000 / result["median_ms"])
    assert "copy" not in {step["kind"] for step in result["profile"]}
