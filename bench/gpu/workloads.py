"""What the bundle times."""

from dataclasses import dataclass

from bench.catalog import BENCHMARK_MODELS, Model

FLOAT16_BATCH = 32
FLOAT16_MODEL = Model("minilm-l6.float16", f"MiniLM-L6, float16, batch {FLOAT16_BATCH}")
MODELS = {**BENCHMARK_MODELS, FLOAT16_MODEL.name: FLOAT16_MODEL}
SHORT_RUN_MODELS = ["resnet50", FLOAT16_MODEL.name]


@dataclass(frozen=True)
class Product:
    """Square matrices a and b, of which the result is a·b.

    With more layers it is tanh(...tanh(a·b)...·b), and so small that its launches take the time.
    """

    dtype: str
    tolerance: float
    layers: int = 1
    cuda_attribute: str = ""

    @property
    def model_name(self) -> str:
        return f"{self.dtype}-{self.layers}"


PRODUCTS = {
    "float32": Product("float32", 1e-4),
    "tf32": Product("float32", 5e-3, cuda_attribute="-tf32"),
    "float16": Product("float16", 1e-3),
    "chain": Product("float32", 1e-4, layers=32),
    "chain-overlapped": Product("float32", 1e-4, layers=32, cuda_attribute="-overlap-kernels"),
}


def is_cuda(target: str) -> bool:
    return target.split(maxsplit=1)[0] == "cuda"
