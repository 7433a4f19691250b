"""Locks for a process that may fork. A child lacks the thread that held its parent's lock."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


class ProcessLock:
    """Calling it gives a lock of this process's own."""

    def __init__(self) -> None:
        self._by_process: dict[int, AbstractContextManager[Any]] = {}

    def __call__(self) -> AbstractContextManager[Any]:
        return self._by_process.setdefault(os.getpid(), threading.RLock())


class cached_property(Generic[_Value]):  # noqa: N801 (it stands in for functools')
    """As functools' own, which before Python 3.12 holds one lock for a whole class."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, _owner: object = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        known: dict[str, Any] = vars(instance)
        with known.setdefault("_lock", ProcessLock())():
            if self._compute.__name__ not in known:
                known[self._compute.__name__] = self._compute(instance)
        value: _Value = known[self._compute.__name__]
        return value
