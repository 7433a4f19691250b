"""The exceptions, which follow the command's exit statuses."""


class Error(RuntimeError):
    """Tenon refused something, or it failed. The message names the cause."""

    __module__ = "tenon"


class InputError(Error, ValueError):
    """The names, types or shapes of the arrays given do not suit the model."""

    __module__ = "tenon"


class UnavailableError(Error):
    """This machine lacks a plugin, a driver or a device."""

    __module__ = "tenon"


class InternalError(Error):
    """A bug in Tenon or in a plugin."""

    __module__ = "tenon"


_KEYWORDS = {
    "--bind": "bind={NAME: ARRAY}",
    "--device": "devices={TARGET: DEVICE}",
    "--dim": "dims={NAME: SIZE} or dims={NAME: (MIN, MAX)}",
    "--shape": "shapes={NAME: (SIZE, ...)}",
    "--target": "target=",
    "--threads": "threads=",
}


def reword(message: bytes) -> str:
    """Returns one of the library's messages, with the keywords for the options that it names."""
    text = message.decode(errors="backslashreplace")
    hints = [f"{option} is {keyword}" for option, keyword in _KEYWORDS.items() if option in text]
    return f"{text}\nIn Python, {'; '.join(hints)}" if hints else text


# The kinds of Error that ONNX Runtime's callers catch by name.


class NoSuchFileError(Error):
    """A session's model is not there."""


class InvalidProtobufError(Error):
    """A session's model is no ONNX file."""


class UnsupportedError(Error):
    """ONNX Runtime can do this, and Tenon cannot. The message says what to do instead."""
