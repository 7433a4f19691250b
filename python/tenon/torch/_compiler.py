"""Compiles and loads the programs of one torch.compile, by way of the disk cache."""

import contextlib
import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from tenon import _native
from tenon._cache import open_cache
from tenon._compile import compile_file, compile_options, compiler_settings
from tenon._context import (
    expand_home,
    open_compiler_context,
    open_runtime_context,
    python_functions,
)
from tenon._errors import Error
from tenon._source import model_file
from tenon._specialization import Specialization

_SETTINGS = ("target", "host", "opt_level", "enable_passes", "disable_passes", "threads")
_OPTIONS = (*_SETTINGS, "config", "tuning", "report")


class Compiler:
    def __init__(self, options: Mapping[str, Any]) -> None:
        for name in sorted(options.keys() - _OPTIONS):
            raise Error(f"Tenon has no option {name!r}; `options` takes {', '.join(_OPTIONS)}")
        self._options = dict(options)
        self.threads: int | None = options.get("threads")
        self._context = self._open(None)

    def operators(self) -> frozenset[str]:
        names: Any = self._context.call("torch.operators", ())
        return frozenset(name.decode() for name in names)

    def refusals(self, archive: bytes) -> dict[str, str]:
        """Returns why the importer cannot take each node that it cannot."""
        with model_file(archive, "the graph") as path:
            found: dict[str, str] = json.loads(_native.describe_model(self._context, path))[
                "refusals"
            ]
        return found

    def load(
        self,
        archive: bytes,
        device: torch.device,
        digests: list[bytes],
        read_weights: Callable[[], dict[str, Any]],
    ) -> _native.Runner:
        """The weights replace inputs, and `digests` stand for them."""
        is_cuda = device.type == "cuda"
        context = self._open("cuda") if is_cuda else self._context
        runtime = open_runtime_context(self._options.get("config"), self.threads)
        options: dict[str, Any] = {"devices": {"cuda": str(device.index)}} if is_cuda else {}
        tuning, report = self._options.get("tuning"), self._options.get("report")

        def identify() -> str:
            records = Path(expand_home(tuning)).read_bytes() if tuning else b""
            return hashlib.sha256(b"".join([archive, *digests, records])).hexdigest()

        cache = open_cache(context, identify, may_keep=not (report or python_functions))
        with cache.lock() if cache else contextlib.nullcontext():
            if cache and (runner := cache.load(Specialization(), runtime, options, prepares=False)):
                return runner
            with model_file(archive, "the graph") as path:
                artifact = compile_file(
                    context, path, {}, bound=read_weights(), options=compile_options(tuning, report)
                )
            if cache:
                cache.store(Specialization(), artifact)
        return artifact.load(runtime, options, prepares=False)

    def _open(self, default_target: str | None) -> _native.Context:
        given: dict[str, Any] = {name: self._options.get(name) for name in _SETTINGS}
        given["target"] = given["target"] or default_target
        settings = compiler_settings(**given)
        return open_compiler_context(self._options.get("config"), settings)
