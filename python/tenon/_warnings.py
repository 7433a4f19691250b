"""Warnings, which ONNX Runtime's settings for its log can silence or divert."""

import contextlib
import contextvars
import dataclasses
import sys
import warnings
from collections.abc import Callable, Iterator
from types import FrameType

# Of a warning, among ONNX Runtime's levels from 0 to 4.
_SEVERITY = 2
_FATAL = 4

# It gets the severity, a category, the log's id, a place in the source and the message.
LogCallback = Callable[[int, str, str, str, str], object]


@dataclasses.dataclass
class _Logger:
    least_severity: int = _SEVERITY
    callback: LogCallback | None = None


_default = _Logger()
# A session's least severity, or -1 for the default, and its id.
_session: contextvars.ContextVar[tuple[int, str]] = contextvars.ContextVar("log", default=(-1, ""))


def warn(message: str) -> None:
    """Warns at the line that called the package."""
    own_severity, log_id = _session.get()
    if (_default.least_severity if own_severity < 0 else own_severity) > _SEVERITY:
        return
    if _default.callback:
        _default.callback(_SEVERITY, "tenon", log_id, "", message)
        return
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "tenon":
        frame = frame.f_back
        level += 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)


@contextlib.contextmanager
def session_log(least_severity: int, log_id: str) -> Iterator[None]:
    token = _session.set((least_severity, log_id))
    try:
        yield
    finally:
        _session.reset(token)


def set_default_logger_severity(severity: int, /) -> None:
    """From 3 on, Tenon gives no warnings. It has no messages of a lower severity."""
    if not 0 <= severity <= _FATAL:
        raise ValueError(f"a severity is from 0 to {_FATAL}, not {severity}")
    _default.least_severity = severity


def set_default_logger_callback(callback: LogCallback | None, severity: int = _SEVERITY) -> None:
    if callback is not None:
        set_default_logger_severity(severity)
    _default.callback = callback
