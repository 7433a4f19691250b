"""The part of a graph that Tenon runs in one call. It is compiled when it is first called."""

import time
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from tenon._forks import ProcessLock
from tenon.torch import _weights
from tenon.torch._archive import is_size
from tenon.torch._compiler import Compiler
from tenon.torch._launch import Call, Program
from tenon.torch._layouts import Layout, layout_of
from tenon.torch._nodes import value_of
from tenon.torch._segment_graph import SegmentGraph, port_of

_MOST_PREPARED_CALLS = 256
_strides_of = torch.Tensor.stride
_shape_of = torch.Tensor.size


class _Variant:
    """A segment's programs for one set of weights, which may be empty."""

    def __init__(self, segment: "Segment", frozen: list[int], digests: list[bytes]) -> None:
        self.frozen = frozen
        self.watch = _weights.Watch(digests)
        self.compile_seconds = 0.0
        self._graph, self._compiler, self._device = segment.graph, segment.compiler, segment.device
        self._varying = sorted(set(range(len(self._graph.inputs))) - set(frozen))
        self._sizes = [i for i, symbol in enumerate(self._graph.given_symbols) if is_size(symbol)]
        self._lock = ProcessLock()
        self._programs: dict[tuple[Layout, ...], Program] = {}
        self._calls: dict[object, Call] = {}

    def __call__(self, tensors: Sequence[torch.Tensor], symbols: Sequence[Any]) -> Sequence[Any]:
        varying = [tensors[i] for i in self._varying] if self.frozen else tensors
        key: object = tuple(map(_strides_of, varying))
        if not self._graph.is_static:
            key = key, tuple(map(_shape_of, varying)), *(symbols[i] for i in self._sizes)
        call = self._calls.get(key)
        if call is None:
            if len(self._calls) >= _MOST_PREPARED_CALLS:
                self._calls.clear()
            call = self._calls[key] = self._program(tensors).prepare(varying, symbols)
        return call(varying, symbols)

    def _program(self, tensors: Sequence[torch.Tensor]) -> Program:
        layouts = [Layout(tuple(range(each.dim()))) for each in tensors]
        for i in self._varying:
            layouts[i] = layout_of(tensors[i], is_static=self._graph.is_static)

        def read_weights() -> dict[str, Any]:
            return {
                port_of(self._graph.inputs[i]): _weights.dense_copy_on_host(tensors[i])
                for i in self.frozen
            }

        with self._lock():
            if tuple(layouts) not in self._programs:
                start = time.monotonic()
                names = [port_of(self._graph.inputs[i]).encode() for i in self.frozen]
                runner = self._compiler.load(
                    self._graph.to_archive(layouts),
                    self._device,
                    names + self.watch.digests,
                    read_weights,
                )
                varying = [layouts[i] for i in self._varying]
                self._programs[tuple(layouts)] = Program(
                    self._graph, runner, varying, self._device, self._compiler.threads
                )
                self.compile_seconds += time.monotonic() - start
            return self._programs[tuple(layouts)]


class Segment:
    """Weights are compiled in as constants. Once they change, they are read in each call instead.

    They become constants again if they then stay the same while the calls take as long as compiling
    did. That wait doubles each time, so compiling never takes most of the time.
    """

    __name__ = "tenon_segment"

    def __init__(
        self, graph: SegmentGraph, compiler: Compiler, device: torch.device, weights: set[fx.Node]
    ) -> None:
        self.graph = graph
        self.compiler = compiler
        self.device = device
        values = [value_of(node) for node in graph.inputs]
        self._count = len(values)
        self._weights = [
            i
            for i, node in enumerate(graph.inputs)
            if node in weights and all(isinstance(size, int) for size in values[i].shape)
        ]
        self._lazy = [i for i, value in enumerate(values) if value.is_complex() or value.is_neg()]
        self._plain = _Variant(self, [], [])
        self._frozen: _Variant | None = None
        self._is_new = True
        self._patience = 0.0
        self._waited = 0.0
        self._last_digests: list[bytes] = []

    def __call__(self, *arguments: Any) -> Sequence[Any]:  # noqa: ANN401 (tensors, then numbers)
        tensors, symbols = list(arguments[: self._count]), arguments[self._count :]
        for i in self._lazy:
            tensors[i] = tensors[i].resolve_conj().resolve_neg()
        if not self._weights:
            return self._plain(tensors, symbols)
        if self._is_new or (self._frozen is None and self._waited > self._patience):
            self._try_to_freeze(tensors)
        if frozen := self._frozen:
            if frozen.watch.holds([tensors[i] for i in frozen.frozen]):
                return frozen(tensors, symbols)
            self._frozen = None
            self._patience = max(2 * self._patience, frozen.compile_seconds)
        start = time.monotonic() - self._plain.compile_seconds
        results = self._plain(tensors, symbols)
        self._waited += time.monotonic() - self._plain.compile_seconds - start
        return results

    def _try_to_freeze(self, tensors: Sequence[torch.Tensor]) -> None:
        is_watchable = _weights.watchable([tensors[i] for i in self._weights])
        self._weights = [i for i, can in zip(self._weights, is_watchable, strict=True) if can]
        digests = _weights.digests_of([tensors[i] for i in self._weights])
        if self._weights and (self._is_new or digests == self._last_digests):
            self._frozen = _Variant(self, self._weights, digests)
        self._is_new, self._waited, self._last_digests = False, 0.0, digests
