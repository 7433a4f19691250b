"""Calls of a segment's programs, on PyTorch's tensors, threads and streams."""

import ctypes
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from tenon import _native
from tenon.torch._archive import is_size
from tenon.torch._layouts import Layout, Order, inverse_of, strides_in
from tenon.torch._nodes import value_of
from tenon.torch._segment_graph import SegmentGraph

_HOST = -1
_address_of = torch.Tensor.const_data_ptr

# It takes the tensors that are no constants, and the symbols' values.
Call = Callable[[Sequence[torch.Tensor], Sequence[Any]], Sequence[Any]]


@functools.cache
def _openmp_functions() -> tuple[int, ...]:
    library = ctypes.CDLL(torch._C.__file__)
    functions = library.GOMP_parallel, library.omp_get_thread_num
    return tuple(ctypes.cast(each, ctypes.c_void_p).value or 0 for each in functions)


def _in_memory(tensor: torch.Tensor, layout: Layout) -> list[torch.Tensor]:
    """Returns views that are the program's inputs for the tensor."""
    if layout.order is not None:
        views = [tensor.permute(layout.order)]
    else:
        pairs = zip(tensor.shape, tensor.stride(), strict=True)
        memory = tensor.as_strided([1 + sum((size - 1) * stride for size, stride in pairs)], [1])
        views = [*map(_holder_of_size, (*tensor.shape, *tensor.stride())), memory]
    return [torch.view_as_real(each) if each.is_complex() else each for each in views]


def _holder_of_size(size: int) -> torch.Tensor:
    return torch.empty((size, 0), dtype=torch.uint8, device="cpu")


class Program:
    """A segment as it is compiled for some layouts."""

    def __init__(
        self,
        graph: SegmentGraph,
        runner: _native.Runner,
        layouts: Sequence[Layout],
        device: torch.device,
        threads: int | None,
    ) -> None:
        """`layouts` are those of the tensors that are no constants."""
        self._graph = graph
        self._runner = runner
        self._layouts = layouts
        self._device = device
        self._threads = threads
        self._launcher = _native.Launcher(runner, *_openmp_functions())

    def prepare(self, tensors: Sequence[torch.Tensor], symbols: Sequence[Any]) -> Call:
        """Returns the call for all tensors of these shapes and strides, and for the same sizes."""
        if not self._graph.knows_output_sizes:
            return self._run_to_new_arrays
        views = [_in_memory(*pair) for pair in zip(tensors, self._layouts, strict=True)]
        extras = self._extras(symbols, draws=False)
        ports = [([*each.shape], each.get_device()) for each in itertools.chain(*views, extras)]
        device = self._device
        launch = self._launcher.prepare(ports, _HOST if device.type == "cpu" else device.index)
        outputs = [
            (*_sizes_and_strides(shape, order), value_of(node).dtype)
            for shape, order, node in zip(
                launch.output_shapes, self._graph.output_orders, self._graph.outputs, strict=True
            )
        ]
        repeats = [len(each) for each in views]
        is_plain = len(tensors) == sum(repeats)

        def call(tensors: Sequence[torch.Tensor], symbols: Sequence[Any]) -> list[torch.Tensor]:
            results = [
                torch.empty_strided(sizes, strides, dtype=dtype, device=device)
                for sizes, strides, dtype in outputs
            ]
            if not is_plain:
                tensors = [
                    each for each, count in zip(tensors, repeats, strict=True) for _ in range(count)
                ]
            operands = [*tensors, *(self._extras(symbols) if extras else ()), *results]
            stream = torch.cuda.current_stream(device).cuda_stream if device.type == "cuda" else 0
            threads = self._threads or torch.get_num_threads()
            launch.run([*map(_address_of, operands)], threads, stream, self._graph.may_take_indices)
            return results

        return call

    def _extras(self, symbols: Sequence[Any], *, draws: bool = True) -> list[torch.Tensor]:
        extras = [
            _holder_of_size(value)
            if is_size(symbol)
            else torch.tensor(
                value, dtype=torch.int64 if symbol.is_integer else torch.float64, device="cpu"
            )
            for symbol, value in zip(self._graph.given_symbols, symbols, strict=True)
        ]
        if self._graph.is_random:
            seed = torch.empty((), dtype=torch.int64, device="cpu")
            extras.append(seed.random_() if draws else seed)
        return extras

    def _run_to_new_arrays(
        self, tensors: Sequence[torch.Tensor], symbols: Sequence[Any]
    ) -> list[Any]:
        """For outputs whose sizes only the run can tell, which pass through the host."""
        views = [
            view.detach()
            for pair in zip(tensors, self._layouts, strict=True)
            for view in _in_memory(*pair)
        ]
        names = [port["name"] for port in self._runner.description["inputs"]]
        arrays = self._runner.run(dict(zip(names, (*views, *self._extras(symbols)), strict=True)))
        results = []
        for array, order, node in zip(
            arrays, self._graph.output_orders, self._graph.outputs, strict=True
        ):
            declared = value_of(node)
            if not isinstance(declared, torch.Tensor):
                results.append(array.item())
                continue
            sizes, strides = _sizes_and_strides(array.shape, order)
            memory = torch.from_numpy(array.reshape(-1).view(np.uint8)).to(self._device)
            elements = (
                memory.view(declared.dtype)
                if math.prod(sizes)
                else memory.new_empty(0, dtype=declared.dtype)
            )
            results.append(elements.as_strided(sizes, strides))
        return results


def _sizes_and_strides(
    shape: Sequence[int], order: Order
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """From the shape in memory, which for complex numbers has one more axis."""
    sizes = tuple(shape[position] for position in inverse_of(order))
    return sizes, strides_in(order, sizes)
