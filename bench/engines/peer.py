"""What the optional peers share: a package that may be missing, and a cache of compiled models."""

import hashlib
import importlib.metadata
import inspect
import resource
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.catalog import Model, cache_directory
from bench.engines.interface import EngineError
from bench.engines.worker import Session, Worker, WorkerRunner
from bench.machine import processor_features, processor_name
from bench.tensors import Tensors, load_tensors

NOT_INSTALLED = "not installed"
# Of CPU time, so that a busy machine does not put a false failure into the cache.
COMPILE_LIMIT_SECONDS = 300
RUN_LIMIT_SECONDS = 5.0


@dataclass(frozen=True)
class Peer:
    """Its functions run in a worker, so only they import the library."""

    name: str
    package: str
    # Takes the compiled folder or else the ONNX file, the inputs, and the number of threads.
    open_session: Callable[[Path, Tensors, int], Session]
    # Takes the ONNX file and an empty folder to fill.
    compile_model: Callable[[Path, Path], None] | None = None

    def version(self) -> str:
        try:
            return importlib.metadata.version(self.package)
        except importlib.metadata.PackageNotFoundError:
            return NOT_INSTALLED

    def prepare(self, model: Model, threads: int, scratch: Path) -> WorkerRunner:
        inputs = load_tensors(model.inputs_path)
        session = partial(self.open_session, self.compiled(model), inputs, threads)
        return WorkerRunner(session, RUN_LIMIT_SECONDS)

    def compiled(self, model: Model) -> Path:
        """Compiles at most once. A failure is kept too, until its folder is deleted."""
        if self.version() == NOT_INSTALLED:
            raise EngineError(f"the package {self.package} is {NOT_INSTALLED}")
        if self.compile_model is None:
            return model.onnx_path
        made_from = (
            self.version(),
            inspect.getsource(self.compile_model),
            processor_name(),
            processor_features(),
            model.onnx_path.stat().st_mtime_ns,
        )
        key = hashlib.sha256(repr(made_from).encode()).hexdigest()[:12]
        folder = cache_directory() / self.package / f"{model.name}-{key}"
        failure = Path("failure.txt")
        if not folder.exists():
            print(f"Compiling {model.title} with {self.name}, once", file=sys.stderr)
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as parent:
                staging = Path(tempfile.mkdtemp(dir=parent))
                work = partial(_compile_in_time, self.compile_model, model.onnx_path, staging)
                try:
                    Worker(work, seconds=20 * COMPILE_LIMIT_SECONDS)
                except EngineError as error:
                    staging = Path(tempfile.mkdtemp(dir=parent))
                    (staging / failure).write_text(str(error))
                staging.rename(folder)
        if (folder / failure).exists():
            raise EngineError(f"cannot compile: {(folder / failure).read_text()}")
        return folder


def _compile_in_time(compile_model: Callable[[Path, Path], None], onnx: Path, into: Path) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (COMPILE_LIMIT_SECONDS, COMPILE_LIMIT_SECONDS + 1))
    compile_model(onnx, into)
