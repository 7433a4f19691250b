"""Keeps a peer in a process of its own, where a crash, a hang or pinned threads do no harm."""

import multiprocessing
import os
import signal
import statistics
import sys
import time
import weakref
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, Protocol

from bench.engines.interface import EngineError
from bench.machine import wait_until_idle
from bench.tensors import Tensors

# As in `tenon bench`: at least one run, and this long.
WARM_UP_SECONDS = 0.1
# Only for what hangs.
PATIENCE_SECONDS = 600.0
LONGEST_MESSAGE = 300


class Session(Protocol):
    """A loaded model with its inputs. Libraries are imported in the process that makes one."""

    def outputs(self) -> Tensors:
        """Runs the model. It is called before `run`."""

    def run(self) -> None:
        """Runs it with as little of Python's work as the library allows."""


class Worker:
    """Makes an object in a new process, and calls its methods there. It ends with this object."""

    def __init__(self, make: Callable[[], object], seconds: float = PATIENCE_SECONDS) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, make), daemon=True)
        self._process.start()
        theirs.close()
        self._stop = weakref.finalize(self, _kill, self._process)
        self._receive(seconds)

    def call(
        self, function: Callable[..., Any], *arguments: object, seconds: float = PATIENCE_SECONDS
    ) -> Any:  # noqa: ANN401
        """Returns `function(the object, *arguments)`, once the process is idle again."""
        self._connection.send((function, arguments))
        return self._receive(seconds)

    def _receive(self, seconds: float) -> object:
        if not self._connection.poll(seconds):
            self._stop()
            raise EngineError(f"it takes more than {seconds:g} s")
        try:
            failure, value = self._connection.recv()
        except (EOFError, ConnectionError):
            self._stop()
            if self._process.exitcode == -signal.SIGXCPU:
                raise EngineError("it takes more CPU time than the limit") from None
            raise EngineError(f"it crashed, with status {self._process.exitcode}") from None
        if failure:
            raise EngineError(failure)
        return value


def _kill(process: multiprocessing.process.BaseProcess) -> None:
    process.kill()
    process.join()


def _serve(connection: Connection, make: Callable[[], object]) -> None:
    # Standard output is the report's.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        subject = make()
        value = None
        while True:
            wait_until_idle()
            connection.send((None, value))
            function, arguments = connection.recv()
            value = function(subject, *arguments)
    except (EOFError, KeyboardInterrupt):
        pass
    except Exception as error:  # Each library has exceptions of its own.
        message = " ".join(str(error).split())[:LONGEST_MESSAGE]
        connection.send((f"{type(error).__name__}: {message}", None))


class WorkerRunner:
    """A session that stays open between its turns."""

    def __init__(
        self, open_session: Callable[[], Session], run_limit_seconds: float = PATIENCE_SECONDS
    ) -> None:
        self._worker = Worker(open_session)
        self._run_limit_seconds = run_limit_seconds

    def outputs(self) -> Tensors:
        outputs: Tensors = self._worker.call(_outputs, seconds=self._run_limit_seconds)
        return outputs

    def median_ms(self, repeat: int) -> float:
        return float(self._worker.call(_median_ms, repeat))


def _outputs(session: Session) -> Tensors:
    return session.outputs()


def _median_ms(session: Session, repeat: int) -> float:
    warm_at = time.perf_counter() + WARM_UP_SECONDS
    while time.perf_counter() < warm_at:
        session.run()
    seconds = []
    for _ in range(repeat):
        start = time.perf_counter()
        session.run()
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds)
