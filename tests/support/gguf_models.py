"""Small random language models as GGUF files, and their logits by NumPy."""

import itertools

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

# Where each type keeps the float16 numbers that scale its blocks.
HALVES = {
    **dict.fromkeys(("IQ4_NL", "IQ4_XS", "Q4_0", "Q5_0", "Q8_0"), (0,)),
    **dict.fromkeys(("Q4_1", "Q4_K", "Q5_1", "Q5_K"), (0, 2)),
    "Q2_K": (80, 82),
    "Q3_K": (108,),
    "Q6_K": (208,),
    "TQ2_0": (64,),
}
TYPES = (*HALVES, "MXFP4", "F16", "BF16", "F32")
CONTROLS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
MERGES = ["h e", "l l", "he ll", "hell o"]
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def byte_tokens():
    """Each byte as byte-level BPE spells it."""
    others = itertools.count(256)
    return [chr(b if 32 < b < 127 or (b > 160 and b != 173) else next(others)) for b in range(256)]


# Their number fills no whole panel.
TOKENS = [*byte_tokens(), *(merge.replace(" ", "") for merge in MERGES), *CONTROLS]


def random_matrix(random, kind, rows, depth):
    """Gives the file's bytes. A product by it about keeps the size of its operand."""
    if kind not in HALVES:
        floats = random.standard_normal((rows, depth), np.float32) / np.float32(depth**0.5)
        return gguf.quantize(floats, Type[kind])
    values, size = gguf.GGML_QUANT_SIZES[Type[kind]]
    blocks = random.integers(0, 256, (rows * depth // values, size), np.uint8)
    scales = random.uniform(0.5, 1, (len(blocks), 2)) * random.choice([-1, 1], (len(blocks), 2))

    def with_scales(factor):
        for column, offset in enumerate(HALVES[kind]):
            halves = (scales[:, column, None] * factor).astype(np.float16)
            blocks[:, offset : offset + 2] = halves.view(np.uint8)
        return blocks.reshape(rows, -1)

    return with_scales(1 / (depth**0.5 * gguf.dequantize(with_scales(1)[:64], Type[kind]).std()))


class RandomModel:
    """A llama whose matrices take `types` in turn. Tests may change `keys` and `tensors`."""

    def __init__(
        self,
        types=("Q4_0",),
        layers=1,
        width=256,
        heads=4,
        groups=2,
        hidden=256,
        tied=False,
        window=0,
    ):
        self.layers, self.heads, self.groups, self.window = layers, heads, groups, window
        self.architecture = "llama"
        self.keys = {
            "llama.block_count": layers,
            "llama.context_length": 300,
            "llama.embedding_length": width,
            "llama.feed_forward_length": hidden,
            "llama.attention.head_count": heads,
            "llama.attention.head_count_kv": groups,
            "llama.attention.layer_norm_rms_epsilon": 1e-5,
            "llama.attention.sliding_window": window,
            "tokenizer.ggml.model": "gpt2",
            "tokenizer.ggml.pre": "smollm",
            "tokenizer.ggml.tokens": TOKENS,
            "tokenizer.ggml.token_type": [3 if token in CONTROLS else 1 for token in TOKENS],
            "tokenizer.ggml.merges": MERGES,
            "tokenizer.ggml.eos_token_id": len(TOKENS) - 1,
            "tokenizer.chat_template": TEMPLATE,
        }
        shared = width // heads * groups
        layer = {"attn_q": (width, width), "attn_k": (shared, width), "attn_v": (shared, width)}
        layer |= {"attn_output": (width, width), "ffn_down": (width, hidden)}
        layer |= {"ffn_gate": (hidden, width), "ffn_up": (hidden, width)}
        shapes = dict.fromkeys(
            ["token_embd"] if tied else ["token_embd", "output"], (len(TOKENS), width)
        )
        shapes |= {f"blk.{i}.{name}": shape for i in range(layers) for name, shape in layer.items()}
        random = np.random.default_rng(0)
        self.tensors = {
            f"{name}.weight": (random_matrix(random, kind, *shape), Type[kind])
            for (name, shape), kind in zip(shapes.items(), itertools.cycle(types), strict=False)
        }
        norms = [f"blk.{i}.{part}_norm" for i in range(layers) for part in ("attn", "ffn")]
        for name in [*norms, "output_norm"]:
            self.tensors[f"{name}.weight"] = random.uniform(0.5, 1.5, width).astype("f"), Type.F32

    def write(self, path, **options):
        writer = gguf.GGUFWriter(path, self.architecture, **options)
        adders = {int: writer.add_uint32, float: writer.add_float32, str: writer.add_string}
        adders |= {list: writer.add_array, bool: writer.add_bool}
        for key, value in self.keys.items():
            adders[type(value)](key, value)
        for name, (data, kind) in self.tensors.items():
            writer.add_tensor(name, data, raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path

    def weight(self, name):
        return gguf.dequantize(*self.tensors[f"{name}.weight"]).astype(np.float64)

    def logits(self, tokens):
        x = self.weight("token_embd")[tokens]
        for i in range(self.layers):
            x = x + self._attend(f"blk.{i}.attn_", self._norm(f"blk.{i}.attn_norm", x))
            unit = self._norm(f"blk.{i}.ffn_norm", x)
            gate, up = (unit @ self.weight(f"blk.{i}.ffn_{name}").T for name in ("gate", "up"))
            x = x + (gate / (1 + np.exp(-gate)) * up) @ self.weight(f"blk.{i}.ffn_down").T
        head = self.weight("output" if "output.weight" in self.tensors else "token_embd")
        return (self._norm("output_norm", x) @ head.T).astype(np.float32)

    def _norm(self, name, x):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * self.weight(name)

    def _attend(self, prefix, x):
        count, size = len(x), x.shape[1] // self.heads
        q, k, v = ((x @ self.weight(prefix + name).T).reshape(count, -1, size) for name in "qkv")
        turns = np.exp(
            1j * np.arange(count)[:, None, None] * 1e4 ** -(np.arange(0, size, 2) / size)
        )
        q, k = ((heads.view(complex) * turns).view(float) for heads in (q, k))
        k, v = (heads.repeat(self.heads // self.groups, 1) for heads in (k, v))
        behind = np.arange(count)[:, None] - np.arange(count)
        weights = np.exp(np.einsum("ihd,jhd->hij", q, k) / size**0.5)
        weights *= (behind >= 0) & (behind < (self.window or count))
        mixed = np.einsum("hij,jhd->ihd", weights / weights.sum(-1, keepdims=True), v)
        return mixed.reshape(count, -1) @ self.weight(prefix + "output").T


def random_tokens(count):
    return np.random.default_rng(count).integers(0, len(TOKENS), count)


def assert_close(actual, expected, tolerance):
    """The error of each row, as a share of its size."""
    assert actual.shape == expected.shape
    errors = np.linalg.norm(actual - expected, axis=-1) / np.linalg.norm(expected, axis=-1)
    assert errors.max() < tolerance, errors
