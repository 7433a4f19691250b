"""ONNX Runtime's classes, and its exceptions as Tenon's."""

from tenon import _errors
from tenon.onnxruntime import *  # noqa: F403 (the same names)

Fail = RuntimeException = _errors.Error
InvalidArgument = _errors.InputError
InvalidGraph = NotImplemented = _errors.UnsupportedError
InvalidProtobuf = _errors.InvalidProtobufError
NoSuchFile = _errors.NoSuchFileError
EPFail = _errors.UnavailableError
EngineError = _errors.InternalError


class _NeverRaisedError(_errors.Error):
    """Tenon has no such state to be in."""


DeviceReset = ModelLoadCanceled = ModelLoaded = _NeverRaisedError
ModelRequiresCompilation = NoModel = NotFound = _NeverRaisedError
