"""A decoder's folder as a language model, against the same model in ONNX Runtime."""

import json

import numpy as np
import onnx
import pytest

import tenon
from support.cli import Tenon
from support.gguf_models import assert_close
from support.onnx_models import make_model, node, random_tensor
from support.oracle import run_onnxruntime, run_tenon

WORDS, WIDTH, HEAD = 50, 64, 16
PASTS = ["past_key_values.0.key", "past_key_values.0.value"]
PRESENTS = ["present.0.key", "present.0.value"]
TOKENS = np.arange(11) * 7 % WORDS


def feed_for(tokens, past=0):
    feed = {"input_ids": tokens[None], "attention_mask": np.ones((1, past + len(tokens)), np.int64)}
    return feed | dict.fromkeys(PASTS, random_tensor(1, 2, past, HEAD))


def decoder(attention):
    caches = ["q", "k", "v", *PASTS]
    if attention == "grouped":
        heads = {"num_heads": 4, "kv_num_heads": 2, "domain": "com.microsoft"}
        middle = [
            node("ReduceSum", ["attention_mask", "one"], ["count"]),
            node("Sub", ["count", "one"], ["last"]),
            node("Cast", ["last"], ["lengths"], to=onnx.TensorProto.INT32),
            node("Shape", ["attention_mask"], ["size"], start=1),
            node("Cast", ["size"], ["total"], to=onnx.TensorProto.INT32),
            node("GroupQueryAttention", [*caches, "lengths", "total"], ["y", *PRESENTS], **heads),
        ]
    else:
        heads = {"q_num_heads": 4, "kv_num_heads": 2, "is_causal": 1}
        middle = [node("Attention", [*caches[:3], "", *PASTS], ["y", *PRESENTS], **heads)]
    nodes = [
        node("Gather", ["table", "input_ids"], ["x"]),
        *(node("MatMul", ["x", f"to {name}"], [name]) for name in "qkv"),
        *middle,
        node("MatMul", ["y", "head"], ["scores"]),
        node("Tanh", ["scores"], ["logits"]),
    ]
    sizes = {"to q": WIDTH, "to k": 2 * HEAD, "to v": 2 * HEAD, "head": WORDS}
    constants = {
        name: random_tensor(WIDTH, size, seed=len(name) + ord(name[-1])) / 8
        for name, size in sizes.items()
    }
    constants |= {"table": random_tensor(WORDS, WIDTH), "one": np.array([1])}
    shapes = {"input_ids": ["batch", "sequence"], "attention_mask": ["batch", "total"]}
    shapes |= {name: ["batch", 2, "past", HEAD] for name in PASTS}
    return make_model(
        nodes, feed_for(TOKENS), ["logits", *PRESENTS], constants=constants, shapes=shapes, opset=23
    )


def save_folder(folder, attention):
    folder.mkdir()
    onnx.save(decoder(attention), folder / "model.onnx")
    # As Notepad saves it.
    (folder / "config.json").write_text(json.dumps({"max_position_embeddings": 40}), "utf-8-sig")
    return folder


@pytest.mark.parametrize("attention", ["grouped", "concatenated"])
def test_the_cache_is_state_and_is_never_copied(tmp_path, attention):
    model = tenon.LanguageModel(save_folder(tmp_path / "model", attention), target="llvm")
    actual = np.concatenate([model.logits(part) for part in np.split(TOKENS, [6, 7, 9])])
    assert_close(actual, run_onnxruntime(decoder(attention), feed_for(TOKENS))["logits"][0], 1e-5)
    assert (model.context_size, model.model.description["copies"]) == (40, 0)
    with pytest.raises(tenon.Error, match=r"had no tokenizer\.json"):
        model.generate("hello")


@pytest.mark.parametrize(
    "target", ["llvm -check-bounds=true", pytest.param("vulkan", marks=pytest.mark.slow)]
)
def test_the_file_alone_takes_any_past(target):
    model = tenon.compile(decoder("grouped"), target)
    for tokens, past in [(11, 0), (1, 70), (3, 5), (9, 5)]:
        feed = feed_for(TOKENS[:tokens], past)
        expected = run_onnxruntime(decoder("grouped"), feed)["logits"]
        assert_close(model.run(feed)["logits"], expected, 1e-5)


def test_the_command_takes_the_folder(tenon_binary, tmp_path):
    command = Tenon(tenon_binary, tmp_path, tmp_path)
    folder = save_folder(tmp_path / "my.model", "grouped")
    actual = run_tenon(command, folder, {"tokens": TOKENS, "rows": np.array([-1])})["logits"]
    assert_close(
        actual, run_onnxruntime(decoder("grouped"), feed_for(TOKENS))["logits"][0, -1:], 1e-5
    )
    assert "Wrote my.model.tenon" in command.ok("compile", "my.model/").stdout
    (folder / "config.json").write_text("{'a': 1}")
    assert "config.json is not valid JSON" in command("compile", folder).stderr
    (folder / "config.json").unlink()
    assert "not a language model's" in command("compile", folder).stderr
