"""A session's program, and the others that it needs where a rank or an axis depends on the run."""

import contextlib
import shlex
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tenon import _native
from tenon._cache import ModelCache
from tenon._compile import compile_file
from tenon._errors import Error
from tenon._forks import ProcessLock
from tenon._forms import OutputForms
from tenon._snapshot import Snapshot
from tenon._source import Ranges
from tenon._specialization import Call, Shapes, Specialization
from tenon._warnings import warn

# Each holds a copy of the weights.
MOST_SPECIALIZED = 4
COMPILES_TO_WARN_AT = 6
# A refusal that advises one of these options is for want of what a call's inputs supply.
_OPTIONS_THAT_INPUTS_REPLACE = ("--dim", "--shape", "--bind")
# In the error of a run that takes another rank than its program's, before flags that give it.
_ADVICE = "; compile again with "

# The arguments of Runner.run after the inputs.
RunExtras = tuple[dict[str, Any] | None, _native.Flag | None, list[str] | None]


def advised_dims(error: Error) -> dict[str, int]:
    flags = str(error).partition(_ADVICE)[2].partition("\n")[0]
    with contextlib.suppress(ValueError):
        pairs = (word.rpartition("=") for word in shlex.split(flags)[1::2])
        return {name: int(size) for name, _, size in pairs}
    return {}


def _needs_inputs(error: Error) -> bool:
    return any(option in str(error) for option in _OPTIONS_THAT_INPUTS_REPLACE)


class Program:
    def __init__(self, specialization: Specialization, runner: _native.Runner) -> None:
        self.specialization = specialization
        self.runner = runner
        forms = runner.description["forms"]
        self.forms = OutputForms(forms) if forms else None


class Recipe(NamedTuple):
    """What every compile and every load of a session's model has in common."""

    dims: Ranges
    weights: dict[str, Any]
    compiler: _native.Context
    runtime: _native.Context
    load_options: dict[str, int]


class Programs:
    """Several threads may use it at once. `general` takes every size, if the model allows one."""

    def __init__(self, model: Snapshot, recipe: Recipe, cache: ModelCache | None) -> None:
        self.general: Program | None = None
        self._model = model
        self._recipe = recipe
        self._cache = cache
        self._lock = ProcessLock()
        # It is replaced, and never changed.
        self._specialized: tuple[Program, ...] = ()
        self._compiles = 0
        self._last_refusal = ""
        self._prepare()

    def run(
        self, call: Call, dims: Mapping[str, int], extras: RunExtras
    ) -> tuple[Program, list[Any]]:
        """For a call that `general` does not take. `dims` are those that the call settles."""
        while True:
            program = self._find(call, dims)
            bound = program.specialization.values
            arrays = {k: v for k, v in call.arrays.items() if k not in bound}
            try:
                return program, program.runner.run(arrays, *extras)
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
                    self.general = self._load(Specialization()) or self._compile({}, {})
                except Error as error:
                    if not _needs_inputs(error):
                        raise
                    self._last_refusal = str(error)
        checks = self.general.runner.description["checks"] if self.general else []
        has_optional = any("optional" in port for port in self._model.description["inputs"])
        if not self.general or has_optional or any(_ADVICE in each["message"] for each in checks):
            self._model.keep()
        elif not self._model.description["optional_inputs"]:
            self._model.release()

    @contextlib.contextmanager
    def _exclusively(self) -> Iterator[None]:
        with self._lock(), self._cache.lock() if self._cache else contextlib.nullcontext():
            yield

    def _cached(self) -> list[Specialization]:
        return self._cache.specializations() if self._cache else []

    def _find(self, call: Call, dims: Mapping[str, int]) -> Program:
        def among_loaded() -> Program | None:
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

    def _specialize(self, call: Call, dims: Mapping[str, int]) -> Program:
        """Settles as little as it can: the ranks, then values too, and then the sizes."""
        for samples in (None, call):
            try:
                return self._compile(dims, call.ranks(), samples)
            except Error as error:
                if not _needs_inputs(error):
                    raise
                self._last_refusal = str(error)
        return self._compile(dims, call.shapes(), call)

    def _load(self, wanted: Specialization) -> Program | None:
        runtime, options = self._recipe.runtime, self._recipe.load_options
        runner = self._cache.load(wanted, runtime, options) if self._cache else None
        return Program(wanted, runner) if runner else None

    def _compile(
        self, dims: Mapping[str, int], shapes: Shapes, call: Call | None = None
    ) -> Program:
        with self._model.file() as path:
            artifact = compile_file(
                self._recipe.compiler,
                path,
                self._recipe.dims | {name: (size, size) for name, size in dims.items()},
                shapes={name: list(shape) for name, shape in shapes.items()},
                bound=self._recipe.weights,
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
        runner = artifact.load(self._recipe.runtime, self._recipe.load_options)
        return Program(specialization, runner)
