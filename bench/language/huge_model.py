"""A llama of 3.2 billion random weights, in Q4_K with a Q6_K embedding."""

from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

LAYERS, WIDTH, HIDDEN, HEADS, GROUPS, WORDS = 28, 3072, 8192, 24, 8, 128256


def write(path: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama", use_temp_file=True)
    writer.add_block_count(LAYERS)
    writer.add_context_length(131072)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(GROUPS)
    writer.add_layer_norm_rms_eps(1e-5)
    random = np.random.default_rng(0)

    def add_matrix(name: str, rows: int, depth: int, kind: Type = Type.Q4_K) -> None:
        values, size = gguf.GGML_QUANT_SIZES[kind]
        halves = random.integers(0, 2**16, (rows * depth // values, size // 2), np.uint16)
        # The scales come first in the one type, and last in the other.
        halves[:, [0, 1, -1]] = np.float16(1e-4).view(np.uint16)
        writer.add_tensor(f"{name}.weight", halves.view(np.uint8).reshape(rows, -1), raw_dtype=kind)

    add_matrix("token_embd", WORDS, WIDTH, Type.Q6_K)
    writer.add_tensor("output_norm.weight", np.ones(WIDTH, np.float32))
    shared = WIDTH // HEADS * GROUPS
    for block in (f"blk.{layer}" for layer in range(LAYERS)):
        for name, rows in {
            "attn_q": WIDTH,
            "attn_k": shared,
            "attn_v": shared,
            "attn_output": WIDTH,
            "ffn_gate": HIDDEN,
            "ffn_up": HIDDEN,
        }.items():
            add_matrix(f"{block}.{name}", rows, WIDTH)
        add_matrix(f"{block}.ffn_down", WIDTH, HIDDEN)
        for name in ("attn_norm", "ffn_norm"):
            writer.add_tensor(f"{block}.{name}.weight", np.ones(WIDTH, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
