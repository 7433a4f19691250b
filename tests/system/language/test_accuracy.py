"""Logits against transformers, and perplexity against llama.cpp.

`make test-full PART=language` prepares the files.
"""

import re

import numpy as np
import pytest

import tenon
from bench.language import files, llama_cpp, reference
from support.oracle import run_onnxruntime

pytestmark = pytest.mark.slow


def log_probabilities(logits):
    shifted = logits.astype(np.float64) - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def assert_diverges_at_most(model, tokens, logits, limit):
    expected = log_probabilities(logits)
    for way, parts in (("whole", [tokens]), ("token by token", tokens[:, None])):
        model.rewind(0)
        actual = log_probabilities(np.concatenate([model.logits(part) for part in parts]))
        divergence = (np.exp(expected) * (expected - actual)).sum(-1).mean()
        print(f"KL divergence, {way}: {divergence:.1e}")
        assert divergence <= limit


def check_against_transformers(model_file, logits_file, kind):
    stored = np.load(logits_file)
    model = tenon.LanguageModel(model_file, target="llvm")
    assert_diverges_at_most(
        model, stored["tokens"], stored["logits"], 1e-4 if kind == "F16" else 5e-3
    )
    return model


@pytest.mark.parametrize("kind", reference.TYPES)
def test_smollm2(kind):
    path = files.gguf(files.LARGE, kind)
    model = check_against_transformers(path, reference.published_logits(kind), kind)

    # llama.cpp scores the second half of each chunk.
    size, chunks = 512, 2
    options = ("-f", reference.prose(), "-c", size, "-b", size, "--chunks", chunks, "--no-escape")
    report = llama_cpp.run("llama-perplexity", "-m", path, *options)
    expected = float(re.search(r"Final estimate: PPL = ([\d.]+)", report.stdout + report.stderr)[1])
    tokens = np.array(model.tokenize(reference.prose().read_text())[: size * chunks])
    scores = []
    for chunk in tokens.reshape(chunks, size):
        model.rewind(0)
        scored = log_probabilities(model.logits(chunk)[size // 2 : -1])
        scores += list(np.take_along_axis(scored, chunk[size // 2 + 1 :, None], 1))
    perplexity = np.exp(-np.mean(scores))
    print(f"Perplexity: {perplexity:.3f}, and in llama.cpp {expected:.3f}")
    assert perplexity == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("kind", ["F16", "Q4_K_M"])
@pytest.mark.parametrize("name", reference.FAMILIES)
def test_each_family(name, kind):
    folder = reference.family(name)
    check_against_transformers(folder / f"{kind}.gguf", folder / f"{kind}.npz", kind)


@pytest.mark.parametrize(("export", "limit"), [(files.plain_export, 1e-6), (files.genai, 1e-2)])
def test_an_onnx_folder(export, limit):
    """With int4 weights, each side rounds its activations in its own way."""
    folder = export(files.LARGE)
    model = tenon.LanguageModel(folder, target="llvm")
    tokens = np.array(model.tokenize(reference.prose().read_text())[:48])
    assert list(tokens) == list(np.load(reference.published_logits("F16"))["tokens"][:48])
    feed = {"input_ids": tokens[None], "attention_mask": np.ones((1, 48), np.int64)}
    if export is files.plain_export:
        feed["position_ids"] = np.arange(48)[None]
    empty = np.zeros((1, 5, 0, 64), np.float32)
    feed |= {f"past_key_values.{i}.{part}": empty for i in range(32) for part in ("key", "value")}
    assert_diverges_at_most(
        model, tokens, run_onnxruntime(folder / "model.onnx", feed)["logits"][0], limit
    )
    assert "Paris" in "".join(
        model.generate([{"role": "user", "content": "What is the capital of France?"}], 12)
    )
