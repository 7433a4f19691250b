"""A llama with random Q4_0 weights, as a GGUF file. It needs NumPy alone, and no download."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.tensors import Tensor

HEAD_SIZE, HEADS_IN_GROUP = 64, 4
CONTEXT = 4096
EPSILON = 1e-5
BLOCK = np.dtype([("scale", "<f2"), ("codes", "u1", 16)])
BLOCK_WEIGHTS = 32
ALIGNMENT = 32
# GGUF's numbers for the types of tensors, and for those of values.
F32, Q4_0 = 0, 2
UINT32, FLOAT32, STRING = 4, 6, 8


@dataclass(frozen=True)
class Decoder:
    layers: int
    width: int
    vocabulary: int
    tensors: dict[str, Tensor]

    @staticmethod
    def random(layers: int, width: int, vocabulary: int) -> "Decoder":
        """Its embedding is tied. `width` is a multiple of 256."""
        shared, hidden = width // HEADS_IN_GROUP, 4 * width
        layer = {"attn_q": (width, width), "attn_output": (width, width)}
        layer |= {"attn_k": (shared, width), "attn_v": (shared, width), "ffn_down": (width, hidden)}
        layer |= {"ffn_gate": (hidden, width), "ffn_up": (hidden, width)}
        shapes = {f"blk.{i}.{name}": shape for i in range(layers) for name, shape in layer.items()}
        shapes["token_embd"] = vocabulary, width
        random = np.random.default_rng(0)
        tensors = {name: _random_blocks(random, *shape) for name, shape in shapes.items()}
        norms = [f"blk.{i}.{part}_norm" for i in range(layers) for part in ("attn", "ffn")]
        tensors |= dict.fromkeys([*norms, "output_norm"], np.ones(width, np.float32))
        return Decoder(layers, width, vocabulary, tensors)

    def work(self) -> dict[str, float]:
        """For one token."""
        matrices = [each for each in self.tensors.values() if each.dtype == BLOCK]
        return {
            "flops": sum(2 * BLOCK_WEIGHTS * each.size for each in matrices),
            "bytes": sum(each.nbytes for each in matrices),
        }

    def first_logits(self, token: int) -> Tensor:
        """The first token attends to itself alone."""
        x = _decoded(self.tensors["token_embd"][token])
        for i in range(self.layers):
            values = self._apply(f"blk.{i}.attn_v", _normalized(x)).reshape(-1, HEAD_SIZE)
            x = x + self._apply(f"blk.{i}.attn_output", values.repeat(HEADS_IN_GROUP, 0).ravel())
            gate, up = (self._apply(f"blk.{i}.ffn_{n}", _normalized(x)) for n in ("gate", "up"))
            x = x + self._apply(f"blk.{i}.ffn_down", gate / (1 + np.exp(-gate)) * up)
        return self._apply("token_embd", _normalized(x))

    def write(self, path: Path) -> None:
        numbers = {
            "block_count": self.layers,
            "context_length": CONTEXT,
            "embedding_length": self.width,
            "feed_forward_length": 4 * self.width,
            "attention.head_count": self.width // HEAD_SIZE,
            "attention.head_count_kv": self.width // HEAD_SIZE // HEADS_IN_GROUP,
        }
        keys = {f"llama.{name}": struct.pack("<II", UINT32, n) for name, n in numbers.items()}
        keys["llama.attention.layer_norm_rms_epsilon"] = struct.pack("<If", FLOAT32, EPSILON)
        keys["general.architecture"] = struct.pack("<I", STRING) + _string("llama")
        header = b"GGUF" + struct.pack("<IQQ", 3, len(self.tensors), len(keys))
        header += b"".join(_string(name) + value for name, value in keys.items())
        # Every tensor's bytes are a multiple of the alignment.
        offset = 0
        for name, tensor in self.tensors.items():
            is_packed = tensor.dtype == BLOCK
            sizes = (tensor.shape[1] * BLOCK_WEIGHTS, len(tensor)) if is_packed else tensor.shape
            fields = len(sizes), *sizes, Q4_0 if is_packed else F32, offset
            header += _string(f"{name}.weight") + struct.pack(f"<I{len(sizes)}QIQ", *fields)
            offset += tensor.nbytes
        with path.open("wb") as file:
            file.write(header + bytes(-len(header) % ALIGNMENT))
            file.writelines(tensor.tobytes() for tensor in self.tensors.values())

    def _apply(self, name: str, x: Tensor) -> Tensor:
        matrix = self.tensors[name]
        parts = np.array_split(matrix, len(matrix) // 1024 + 1)
        return np.concatenate([_decoded(part) @ x for part in parts])


def _random_blocks(random: np.random.Generator, rows: int, depth: int) -> Tensor:
    """A product by them about keeps the size of its operand."""
    shape = rows, depth // BLOCK_WEIGHTS
    blocks = np.empty(shape, BLOCK)
    blocks["codes"] = random.integers(0, 256, (*shape, 16), np.uint8)
    blocks["scale"] = random.choice([-0.2, 0.2], shape) / depth**0.5
    return blocks


def _decoded(blocks: Tensor) -> Tensor:
    levels = np.concatenate([blocks["codes"] & 15, blocks["codes"] >> 4], -1).astype("f") - 8
    return np.asarray(levels * blocks["scale"][..., None]).reshape(*blocks.shape[:-1], -1)


def _normalized(x: Tensor) -> Tensor:
    return np.asarray(x / np.sqrt(np.mean(x * x) + EPSILON), np.float32)


def _string(text: str) -> bytes:
    return struct.pack("<Q", len(text)) + text.encode()
