"""The programs that a session compiles for the inputs that it meets."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from tenon import _native
from tenon._cache import ModelCache
from tenon._compile import compile_file
from tenon._errors import Error, InputError, warn
from tenon._forks import ProcessLock
from tenon._snapshot import Snapshot
from tenon._source import Ranges
from tenon._specialization import Call, Specialization, exact_ranges, wider_ranges

# Each holds a copy of the weights.
MOST_LOADED = 8
NARROW_COMPILES_TO_WARN_AT = 6
# A refusal that advises one of these options is for want of what a call's inputs supply.
_OPTIONS_THAT_INPUTS_REPLACE = ("--dim", "--shape", "--bind")


class Program(NamedTuple):
    specialization: Specialization
    runner: _native.Runner

    def inputs(self, call: Call) -> dict[str, Any]:
        return {k: v for k, v in call.arrays.items() if k not in self.specialization.values}

    def takes(self, call: Call) -> bool:
        """A range may hold sizes that the model does not take, such as odd ones."""
        if self.specialization.breadth > 1:
            try:
                self.runner.check(self.inputs(call))
            except InputError:
                return False
        return True


class Programs:
    """Several threads may use it at once. `loaded` is replaced, and never changed."""

    def __init__(
        self,
        model: Snapshot,
        dims: Ranges,
        compiler: _native.Context,
        runtime: _native.Context,
        cache: ModelCache | None,
    ) -> None:
        self.loaded: tuple[Program, ...] = ()
        self._model = model
        self._dims = dims
        self._compiler = compiler
        self._runtime = runtime
        self._cache = cache
        self._lock = ProcessLock()
        self._refused: list[Ranges] = []
        self._last_refusal = ""
        self._narrow_compiles = 0
        self._prepare()

    def find(self, call: Call) -> Program:
        if program := self._find_among_loaded(call):
            return program
        with self._exclusively():
            return self._find_among_loaded(call) or self._find_elsewhere(call)

    def _prepare(self) -> None:
        """Compiles what needs no inputs, and reports what no inputs can mend."""
        with self._exclusively():
            cached = self._cached()
            if not cached or Specialization() in cached:
                try:
                    self._add(self._load(Specialization()) or self._compile({}, None))
                except Error as error:
                    if not any(option in str(error) for option in _OPTIONS_THAT_INPUTS_REPLACE):
                        raise
        if not self.loaded:
            self._model.keep()

    @contextlib.contextmanager
    def _exclusively(self) -> Iterator[None]:
        with self._lock(), self._cache.lock() if self._cache else contextlib.nullcontext():
            yield

    def _cached(self) -> list[Specialization]:
        return self._cache.specializations() if self._cache else []

    def _find_among_loaded(self, call: Call) -> Program | None:
        fitting = [
            each for each in self.loaded if each.specialization.covers(call) and each.takes(call)
        ]
        return min(fitting, key=lambda each: each.specialization.breadth, default=None)

    def _find_elsewhere(self, call: Call) -> Program:
        loaded = [each.specialization for each in self.loaded]
        cached = [each for each in self._cached() if each not in loaded]
        # If a range holds the call's sizes and still refuses them, so would a wider one.
        may_widen = not any(each.covers(call) for each in loaded)
        for each in sorted(cached, key=lambda each: each.breadth):
            if each.covers(call) and (program := self._load(each)):
                if program.takes(call):
                    return self._add(program)
                may_widen = False
        if may_widen and (program := self._compile_wider(call, loaded + cached)):
            self._add(program)
            if program.takes(call):
                return program
        return self._add(self._compile(exact_ranges(call), call))

    def _compile_wider(self, call: Call, earlier: list[Specialization]) -> Program | None:
        for ranges in wider_ranges(call, earlier):
            if ranges not in self._refused:
                try:
                    return self._compile(ranges, call)
                except Error as error:
                    self._refused.append(ranges)
                    self._last_refusal = str(error)
        return None

    def _count_narrow_compile(self, compiled: Specialization) -> None:
        self._narrow_compiles += 1
        if self._narrow_compiles != NARROW_COMPILES_TO_WARN_AT:
            return
        if compiled.values:
            cause = f"the values of {list(compiled.values)} decide shapes; give dims= their ranges"
        elif compiled.shapes:
            cause = f"it does not declare the shapes of {list(compiled.shapes)}"
        else:
            cause = f"one program cannot take a range of its sizes. {self._last_refusal}"
        warn(f"the model is compiled again and again: {cause}")

    def _load(self, wanted: Specialization) -> Program | None:
        runner = self._cache.load(wanted, self._runtime) if self._cache else None
        return Program(wanted, runner) if runner else None

    def _compile(self, ranges: Ranges, call: Call | None) -> Program:
        with self._model.file() as path:
            samples = call.arrays if call else {}
            artifact = compile_file(self._compiler, path, ranges | self._dims, samples=samples)
        runner = artifact.load(self._runtime)
        specialization = Specialization()
        if call:
            remaining = {port["name"] for port in runner.description["inputs"]}
            values = {name: call.digest(name) for name in samples if name not in remaining}
            specialization = Specialization(ranges, call.shapes, values)
        if specialization.values or specialization.breadth == 1:
            self._count_narrow_compile(specialization)
        if self._cache:
            self._cache.store(specialization, artifact)
        return Program(specialization, runner)

    def _add(self, program: Program) -> Program:
        """Unloads the ranges that it makes needless, and the oldest if there are too many."""
        kept = [
            each
            for each in self.loaded
            if each.specialization.breadth == 1
            or not program.specialization.contains(each.specialization)
        ]
        self.loaded = (*kept, program)[-MOST_LOADED:]
        return program
