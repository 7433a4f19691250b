"""The configuration, plugins and registered functions that an operation sees."""

import functools
import json
import operator
import os
import sys
from collections.abc import Callable, Mapping
from importlib import metadata, util
from typing import Any

from tenon import _native
from tenon._warnings import warn

FilePath = str | os.PathLike[str]

# By name. The module `registry` fills it.
python_functions: dict[str, Callable[..., Any]] = {}


def expand_home(path: FilePath) -> str:
    return os.path.expanduser(os.fsdecode(path))  # noqa: PTH111 (Path's fails on "~name.onnx")


def encode_path(path: FilePath) -> bytes:
    encoded = os.fsencode(expand_home(path))
    if b"\0" in encoded:
        raise ValueError(f"the path {encoded!r} holds a null byte")
    return encoded


def package_plugin_folders() -> list[str]:
    """Returns the folders of the packages that the entry points `tenon.plugins` name."""
    return _find_plugin_folders(tuple(sys.path))


@functools.cache
def _find_plugin_folders(_search_path: tuple[str, ...]) -> list[str]:
    folders = []
    for entry in sorted(metadata.entry_points(group="tenon.plugins"), key=lambda each: each.name):
        try:
            spec = util.find_spec(entry.module)
        except ImportError:
            spec = None
        if spec and spec.submodule_search_locations:
            folders += [os.path.realpath(each) for each in spec.submodule_search_locations]
        else:
            warn(f"the plugin '{entry.name}' is ignored: '{entry.value}' is no installed package")
    return folders


def open_context(
    config: FilePath | None = None, settings: Mapping[str, Any] | None = None
) -> _native.Context:
    """Reads the configuration as it is now. `settings` are shaped like tenon.toml, and win."""
    options: dict[str, Any] = {
        "search": ".",
        "settings": {"plugins": {"path": package_plugin_folders()}, **(settings or {})},
    }
    if config is not None:
        options["config"] = os.fspath(config)
    # NumPy's integers are no JSON numbers.
    context = _native.Context(json.dumps(options, default=operator.index))
    for warning in json.loads(context.config())["warnings"]:
        warn(warning)
    return context


def open_compiler_context(
    config: FilePath | None = None, settings: Mapping[str, Any] | None = None
) -> _native.Context:
    """As `open_context`, with the functions that are registered from Python."""
    context = open_context(config, settings)
    for name, function in list(python_functions.items()):
        context.register(name, function)
    return context


def open_runtime_context(config: FilePath | None, threads: int | None) -> _native.Context:
    return open_context(config, None if threads is None else {"runtime": {"threads": threads}})
