"""The products in PyTorch: cuBLAS, and FlashAttention 2."""

from collections.abc import Callable

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from bench.gpu.workloads import Product
from bench.tensors import Tensors


def pytorch_run(product: Product, inputs: Tensors) -> Callable[[], None] | None:
    """Returns a run on tensors that lie on the GPU. Like Tenon's, it waits for its result."""
    if product.kind == "chain" or not torch.cuda.is_available():
        return None
    torch.backends.cuda.matmul.allow_tf32 = "-tf32" in product.cuda_target
    tensors = [torch.from_numpy(array).cuda() for array in inputs.values()]
    stream = torch.cuda.Stream()

    def compute() -> None:
        if product.kind != "attention":
            torch.mm(tensors[0], tensors[1].T if product.transposed else tensors[1])
            return
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            scaled_dot_product_attention(*tensors[:3], is_causal=product.causal)

    # Replaying a graph keeps Python's dispatch out of the time.
    graph = torch.cuda.CUDAGraph()
    compute()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        compute()

    def run(_operands: object = tensors) -> None:
        graph.replay()
        torch.cuda.synchronize()

    return run
