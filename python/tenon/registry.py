"""The functions that plugins provide, and those registered from Python.

Arguments and results are None, int, float, bytes, arrays, opaque pointers, and lists of these.
A str goes in as UTF-8 and comes out as bytes.
"""

import json
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, overload

from tenon._context import open_compiler_context, python_functions
from tenon._errors import Error

__all__ = ["call", "names", "register", "unregister"]

Value: TypeAlias = Any
_Function = TypeVar("_Function", bound=Callable[..., Any])


def names() -> list[str]:
    """Returns the names of all functions, sorted. It loads no plugin."""
    listed: list[str] = json.loads(open_compiler_context().functions())
    return listed


def call(name: str, /, *arguments: object) -> Value:
    """Calls a function, after loading its plugin if this is the first use."""
    return open_compiler_context().call(name, arguments)


@overload
def register(name: str) -> Callable[[_Function], _Function]: ...
@overload
def register(name: str, function: _Function) -> _Function: ...
def register(name: str, function: Callable[..., Any] | None = None) -> Any:
    """Registers a function for the compiles that follow; with only a name, it is a decorator.

    The function hides a plugin's hook of the same name, and replaces an earlier one from Python.
    """
    if not isinstance(name, str):
        raise TypeError('register takes a name first, as in @register("pass.mine")')
    if function is None:
        return lambda decorated: register(name, decorated)
    if not callable(function):
        raise TypeError(f"{function!r} is not callable")
    if name.startswith("runtime."):
        raise Error(f"'{name}' cannot be written in Python: models run without the interpreter")
    python_functions[name] = function
    return function


def unregister(name: str) -> None:
    """Removes a function that was registered from Python."""
    if python_functions.pop(name, None) is None:
        raise Error(f"no function is registered from Python as '{name}'")


def _keywords_of(attributes: list[Any]) -> dict[str, Any]:
    """Returns the attributes that an `op.` hook gets, by name and with text as str."""

    def decoded(value: Value) -> Value:
        if isinstance(value, list):
            return [decoded(item) for item in value]
        return value.decode() if isinstance(value, bytes) else value

    return {name.decode(): decoded(value) for name, value in attributes}
