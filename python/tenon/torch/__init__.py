"""Tenon as a back end of torch.compile.

model = torch.compile(model, backend="tenon", options={"target": "llvm"})
"""

import torch

from tenon.torch._backend import backend

__all__ = ["backend"]

# An installed package's entry point has the name already, and PyTorch registers what that gives.
if "tenon" not in torch.compiler.list_backends(exclude_tags=()):
    torch._dynamo.register_backend(backend, name="tenon")
