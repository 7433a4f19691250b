"""Has AOTAutograd turn what Dynamo captured into graphs of ATen's operators."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.nn.attention import SDPBackend, sdpa_kernel

from tenon.torch._compiler import Compiler
from tenon.torch._decompositions import decompositions
from tenon.torch._partition import Roles, partition


def backend(
    graph: fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
    name: str | None = None,
) -> Callable[..., Any]:
    """`options` are keywords of `tenon.compile`. `mode` and `name` are Inductor's, and ignored."""
    compiler = Compiler(options or {})
    compile_with = functools.partial(_compile_graph, compiler)
    trace = aot_autograd(
        fw_compiler=functools.partial(compile_with, _forward_roles),
        bw_compiler=functools.partial(compile_with, _backward_roles),
        inference_compiler=functools.partial(compile_with, _inference_roles),
        partition_fn=min_cut_rematerialization_partition,
        decompositions=decompositions(compiler.operators()),
    )
    # PyTorch would pick one of its own CUDA kernels, with results that only that one has.
    is_on_cuda = any(isinstance(each, torch.Tensor) and each.is_cuda for each in example_inputs)
    with sdpa_kernel(SDPBackend.MATH) if is_on_cuda else contextlib.nullcontext():
        compiled: Callable[..., Any] = trace(graph, example_inputs)
    return compiled


def _compile_graph(
    compiler: Compiler,
    find_roles: Callable[[fx.Graph], Roles],
    module: fx.GraphModule,
    _example_inputs: Sequence[Any],
) -> Callable[[list[Any]], Any]:
    run = partition(module, find_roles(module.graph), compiler).forward

    # AOTAutograd leaves the arguments to this list, so that saved tensors are freed early.
    def run_boxed(arguments: list[Any]) -> object:
        taken = arguments.copy()
        arguments.clear()
        return run(*taken)

    run_boxed._boxed_call = True  # type: ignore[attr-defined]
    return run_boxed


def _inference_roles(graph: fx.Graph) -> Roles:
    metadata = torch._guards.TracingContext.get().fw_metadata
    inputs = graph.find_nodes(op="placeholder")
    changed = {len(metadata.tokens) + index for index in metadata.mutated_inp_runtime_indices}
    return Roles(weights={inputs[i] for i in metadata.static_input_indices if i not in changed})


def _forward_roles(graph: fx.Graph) -> Roles:
    metadata = torch._guards.TracingContext.get().fw_metadata
    outputs, seen = graph.output_node().args[0], len(metadata.tokens) + metadata.num_forward
    return Roles(saved=set(outputs[seen:]) - set(outputs[:seen]))


def _backward_roles(graph: fx.Graph) -> Roles:
    return Roles(restored=set(graph.find_nodes(op="placeholder")))
