"""What the bundle times."""

import math
from dataclasses import dataclass
from typing import Literal

from bench.catalog import BENCHMARK_MODELS, Model

FLOAT16_BATCH = 32
FLOAT16_MODEL = Model("minilm-l6.float16", f"MiniLM-L6, float16, batch {FLOAT16_BATCH}")
MODELS = {**BENCHMARK_MODELS, FLOAT16_MODEL.name: FLOAT16_MODEL}
SHORT_RUN_MODELS = ["resnet50", FLOAT16_MODEL.name]

CHAIN_LAYERS, CHAIN_SIZE = 32, 256
ATTENTION_BATCH, ATTENTION_HEADS, HEAD_SIZE = 4, 16, 128
LIBRARY_FIRST = "cublas, "


@dataclass(frozen=True)
class Product:
    """What is computed, from tensors that have the size n.

    - matmul: a·b, of square matrices.
    - chain: tanh(...tanh(a·b)...·b), so small that its launches take the time.
    - vector: one row times a matrix of 2n by 2n, which no cache holds; also with it `transposed`.
    - attention: of n queries and keys, also `causal`.
    - decoding: one token of a language model with 4-bit weights; see decoder.py.
    - packed: the same with one wide layer, whose time goes to multiplying a row by 4-bit weights.
    """

    kind: Literal["matmul", "chain", "vector", "attention", "decoding", "packed"]
    dtype: str
    tolerance: float
    transposed: bool = False
    causal: bool = False
    cuda_target: str = ""  # With {} for the plain one.

    @property
    def is_language_model(self) -> bool:
        return self.kind in ("decoding", "packed")

    def shapes(self, size: int) -> dict[str, tuple[int, ...]]:
        if self.kind == "attention":
            return dict.fromkeys("qkv", (ATTENTION_BATCH, ATTENTION_HEADS, size, HEAD_SIZE))
        side = {"chain": min(size, CHAIN_SIZE), "vector": 2 * size}.get(self.kind, size)
        return {"a": (1 if self.kind == "vector" else side, side), "b": (side, side)}

    def flops(self, size: int) -> int:
        first = math.prod(next(iter(self.shapes(size).values())))
        if self.kind == "attention":
            return (2 if self.causal else 4) * first * size
        return 2 * first * self.shapes(size)["b"][0] * (CHAIN_LAYERS if self.kind == "chain" else 1)


PRODUCTS = {
    "float32": Product("matmul", "float32", 1e-4),
    "tf32": Product("matmul", "float32", 5e-3, cuda_target="{} -tf32"),
    "float16": Product("matmul", "float16", 1e-3),
    "float16-cublas": Product("matmul", "float16", 1e-3, cuda_target=LIBRARY_FIRST + "{}"),
    "vector": Product("vector", "float16", 1e-3),
    "vector-transposed": Product("vector", "float16", 1e-3, transposed=True),
    "vector-4bit": Product("packed", "float32", 5e-3),
    "decoding-4bit": Product("decoding", "float32", 5e-3),
    "attention": Product("attention", "float16", 1e-3),
    "attention-causal": Product("attention", "float16", 1e-3, causal=True),
    "chain": Product("chain", "float32", 1e-4),
    "chain-serial": Product("chain", "float32", 1e-4, cuda_target="{} -overlap-kernels=false"),
}


def is_cuda(target: str) -> bool:
    return target.split(maxsplit=1)[0] == "cuda"
