"""Prepares the tests' models, with transformers' logits for their weights in float32."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.language import files, llama_cpp

TYPES = ("F16", "Q4_0", "Q8_0", "Q4_K_M")
_ROTARY = {"rope_theta": 5e4, "factor": 4.0, "original_max_position_embeddings": 32}
_LONG_ROPE = {"short_factor": [1 + i / 64 for i in range(24)], "long_factor": [2.0] * 24}
# Each is the `model_type` of transformers, and what sets this model apart.
FAMILIES: dict[str, tuple[str, dict[str, Any]]] = {
    "llama3": (
        "llama",
        {
            "rope_parameters": _ROTARY
            | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
        },
    ),
    "mistral": ("mistral", {"head_dim": 128, "sliding_window": None}),
    "qwen2": ("qwen2", {"rope_parameters": _ROTARY | {"rope_type": "yarn"}}),
    "qwen3": ("qwen3", {"head_dim": 128, "tie_word_embeddings": True}),
    "gemma3": (
        "gemma3_text",
        {
            "num_hidden_layers": 7,
            "head_dim": 128,
            "query_pre_attn_scalar": 128,
            "sliding_window": 16,
            "rope_parameters": {
                "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 1e6},
                "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
            },
        },
    ),
    "phi3": (
        "phi3",
        {
            "sliding_window": 24,
            "max_position_embeddings": 512,
            "original_max_position_embeddings": 128,
            "rope_parameters": _LONG_ROPE
            | {"rope_type": "longrope", "rope_theta": 1e4, "partial_rotary_factor": 0.75},
        },
    ),
}
# llama.cpp's converter, for a checkpoint that has no tokenizer.
_CONVERT = """
import runpy, sys
sys.path.insert(0, ".")
import conversion
kind = conversion.get_model_class(sys.argv.pop(1))
kind.set_vocab = lambda self: self._set_vocab_none()
runpy.run_path("convert_hf_to_gguf.py", run_name="__main__")
"""


def prose() -> Path:
    return llama_cpp.source() / "CONTRIBUTING.md"


def _save_logits(checkpoint: Path, model_file: Path, tokens: list[int], path: Path) -> None:
    import gguf
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    reader = gguf.GGUFReader(model_file)
    family = reader.fields["general.architecture"].contents()
    architecture = {name: key for key, name in gguf.MODEL_ARCH_NAMES.items()}[family]
    names = gguf.get_tensor_name_map(architecture, model.config.num_hidden_layers)
    stored = {tensor.name: tensor for tensor in reader.tensors}
    for name, parameter in model.named_parameters():
        if parameter.ndim == 1:
            continue
        tensor = stored[names.get_name(name, (".weight",))]
        weights = gguf.dequantize(tensor.data, tensor.tensor_type)
        if family == "llama" and ("q_proj" in name or "k_proj" in name):
            # The converter has made the two halves of each head neighbours.
            pairs = weights.reshape(-1, model.config.head_dim // 2, 2, weights.shape[1])
            weights = pairs.swapaxes(1, 2).reshape(weights.shape)
        parameter.data = torch.tensor(weights)
    with torch.no_grad():
        np.savez(path, tokens=tokens, logits=model(torch.tensor([tokens])).logits[0].numpy())


def published_logits(kind: str) -> Path:
    def make(path: Path) -> None:
        model = files.gguf(files.LARGE, kind)
        _save_logits(
            files.checkpoint(files.LARGE), model, llama_cpp.tokenize(model, prose())[:256], path
        )

    return files.cached(files.LARGE, f"{kind}.npz", make)


def _make_family(name: str, folder: Path) -> None:
    import torch
    import transformers

    kind, options = FAMILIES[name]
    sizes = {
        "vocab_size": 320,
        "hidden_size": 256,
        "intermediate_size": 512,
        "num_hidden_layers": 2,
    }
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 128}
    sizes |= {f"{role}_token_id": 0 for role in ("bos", "eos", "pad")}
    config = transformers.AutoConfig.for_model(kind, initializer_range=0.06, **sizes | options)
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data += 0.2 * torch.randn_like(parameter)
    folder.mkdir()
    with tempfile.TemporaryDirectory() as temporary:
        checkpoint = Path(temporary)
        model.save_pretrained(checkpoint)
        words = {"model": {"vocab": list(range(config.vocab_size))}, "added_tokens": []}
        (checkpoint / "tokenizer.json").write_text(json.dumps(words))
        arguments = [
            type(model).__name__,
            temporary,
            "--outtype",
            "f16",
            "--outfile",
            str(folder / "F16.gguf"),
        ]
        subprocess.run(
            [sys.executable, "-c", _CONVERT, *arguments], cwd=llama_cpp.source(), check=True
        )
        llama_cpp.run("llama-quantize", folder / "F16.gguf", folder / "Q4_K_M.gguf", "Q4_K_M")
        tokens = np.random.default_rng(0).integers(0, config.vocab_size, 100).tolist()
        for file in folder.glob("*.gguf"):
            _save_logits(checkpoint, file, tokens, file.with_suffix(".npz"))


def family(name: str) -> Path:
    """A folder with F16.gguf and Q4_K_M.gguf, and an .npz file for each."""
    return files.cached("random", name, partial(_make_family, name))


if __name__ == "__main__":
    for each in TYPES:
        published_logits(each)
    for each in FAMILIES:
        family(each)
    files.gguf(files.SMALL, "Q8_0")
    files.genai(files.LARGE)
    files.plain_export(files.LARGE)
