"""A session's program, and the others that it needs where a rank or an axis depends on the run."""

import contextlib
import shlex
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tenon import _native
from tenon._cache import ModelCache
from tenon._compile import compile_file
from tenon._errors import Error, warn
from tenon._forks import ProcessLock
from tenon._snapshot import Snapshot
from tenon._source import Ranges
from tenon._specialization import Call, Shapes, Specialization

# Each holds a copy of the weights.
MOST_SPECIALIZED = 4
COMPILES_TO_WARN_AT = 6
# A refusal that advises one of these options is for want of what a call's inputs supply.
_OPTIONS_THAT_INPUTS_REPLACE = ("--dim", "--shape", "--bind")
# In the error of a run that takes another rank than its program's, before flags that give it.
_ADVICE = "; compile again with "


def advised_dims(error: Error) -> dict[str, int]:
    flags = str(error).partition(_ADVICE)[2].partition("\n")[0]
    with contextlib.suppress(ValueError):
        pairs = (word.rpartition("=") for word in shlex.split(flags)[1::2])
        return {name: int(size) for name, _, size in pairs}
    return {}


def _needs_inputs(error: Error) -> bool:
    return any(option in str(error) for option in _OPTIONS_THAT_INPUTS_REPLACE)


class _Program(NamedTuple):
    specialization: Specialization
    runner: _native.Runner


class Programs:
    """Several threads may use it at once. `general` takes every size, if the model allows one."""

    def __init__(
        self,
        model: Snapshot,
        dims: Ranges,
        compiler: _native.Context,
        runtime: _native.Context,
        cache: ModelCache | None,
    ) -> None:
        self.general: _native.Runner | None = None
        self._model = model
        self._dims = dims
        self._compiler = compiler
        self._runtime = runtime
        self._cache = cache
        self._lock = ProcessLock()
        # It is replaced, and never changed.
        self._specialized: tuple[_Program, ...] = ()
        self._compiles = 0
        self._last_refusal = ""
        self._prepare()

    def run(self, call: Call, dims: Mapping[str, int]) -> list[Any]:
        """For a call that `general` does not take. `dims` are those that its error advised."""
        while True:
            program = self._find(call, dims)
            bound = program.specialization.values
            try:
                return program.runner.run({k: v for k, v in call.arrays.items() if k not in bound})
            except Error as error:
                more = {**advised_dims(error), **dims}
                if more == dims:
                    raise
                dims = more

    def _prepare(self) -> None:
        """Compiles what needs no inputs, and reports what no inputs can mend."""
        with self._exclusively():
            cached = self._cached()
            if not cached or Specialization() in cached:
                try:
                    self.general = (self._load(Specialization()) or self._compile({}, {})).runner
                except Error as error:
                    if not _needs_inputs(error):
                        raise
                    self._last_refusal = str(error)
        checks = self.general.description["checks"] if self.general else []
        if not self.general or any(_ADVICE in check["message"] for check in checks):
            self._model.keep()
        elif not self._model.description["optional_inputs"]:
            self._model.release()

    @contextlib.contextmanager
    def _exclusively(self) -> Iterator[None]:
        with self._lock(), self._cache.lock() if self._cache else contextlib.nullcontext():
            yield

    def _cached(self) -> list[Specialization]:
        return self._cache.specializations() if self._cache else []

    def _find(self, call: Call, dims: Mapping[str, int]) -> _Program:
        def among_loaded() -> _Program | None:
            return next((p for p in self._specialized if p.specialization.covers(call, dims)), None)

        if program := among_loaded():
            return program
        with self._exclusively():
            if program := among_loaded():
                return program
            stored = (self._load(each) for each in self._cached() if each.covers(call, dims))
            program = next(filter(None, stored), None) or self._specialize(call, dims)
            self._specialized = (*self._specialized, program)[-MOST_SPECIALIZED:]
            return program

    def _specialize(self, call: Call, dims: Mapping[str, int]) -> _Program:
        """Settles as little as it can: the ranks, then values too, and then the sizes."""
        for samples in (None, call):
            try:
                return self._compile(dims, call.ranks(), samples)
            except Error as error:
                if not _needs_inputs(error):
                    raise
                self._last_refusal = str(error)
        return self._compile(dims, call.shapes(), call)

    def _load(self, wanted: Specialization) -> _Program | None:
        runner = self._cache.load(wanted, self._runtime) if self._cache else None
        return _Program(wanted, runner) if runner else None

    def _compile(
        self, dims: Mapping[str, int], shapes: Shapes, call: Call | None = None
    ) -> _Program:
        with self._model.file() as path:
            artifact = compile_file(
                self._compiler,
                path,
                self._dims | {name: (size, size) for name, size in dims.items()},
                shapes={name: list(shape) for name, shape in shapes.items()},
                samples=call.arrays if call else {},
            )
        remaining = {port["name"] for port in artifact.describe()["inputs"]}
        values = {k: call.digest(k) for k in call.arrays if k not in remaining} if call else {}
        specialization = Specialization(dims, shapes, values)
        if self._cache:
            self._cache.store(specialization, artifact)
        self._compiles += 1
        if self._compiles == COMPILES_TO_WARN_AT:
            warn(f"the model is compiled again and again. {self._last_refusal}".strip())
        return _Program(specialization, artifact.load(self._runtime))
