"""Strings, narrow numbers, sequences, optionals and maps, as the tensors that a program has.

sdk/frontend/port_forms.h describes the forms.
"""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tenon._errors import InputError

Port = dict[str, Any]

_NARROW_PREFIXES = ("float4", "float8", "int2", "int4", "uint2", "uint4")


def _is_narrow(dtype: str) -> bool:
    return dtype.startswith(_NARROW_PREFIXES)


def _narrow_type(name: str) -> np.dtype[Any]:
    import ml_dtypes

    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype


@dataclasses.dataclass
class Feed:
    """A call's inputs as a program takes them."""

    arrays: dict[str, Any] = dataclasses.field(default_factory=dict)
    ports: list[Port] = dataclasses.field(default_factory=list)
    # How many items each sequence has, and which optionals are empty.
    dims: dict[str, int] = dataclasses.field(default_factory=dict)
    # The strings that the model does not know, whose positions follow its own.
    new_texts: dict[str, int] = dataclasses.field(default_factory=dict)


class InputForms:
    def __init__(self, ports: Sequence[Port], texts: Sequence[str]) -> None:
        self._ports = ports
        self._positions = {text: position for position, text in enumerate(texts)}

    @classmethod
    def of_model(cls, description: Mapping[str, Any]) -> Self | None:
        """Returns None if every input is a plain tensor."""
        ports = description["inputs"]
        is_plain = all(
            port.keys() == {"name", "dtype", "shape"}
            and port["dtype"] != "string"
            and not _is_narrow(port["dtype"])
            for port in ports
        )
        return None if is_plain else cls(ports, description.get("texts", []))

    @classmethod
    def of_program(cls, forms: Mapping[str, Any]) -> Self:
        kinds = {"items": "sequence", "none": "optional"}
        ports = [port | {kinds.get(port["form"], ""): True} for port in forms["inputs"]]
        return cls(ports, forms["texts"])

    @property
    def names(self) -> list[str]:
        return [port["name"] for port in self._ports]

    def flatten(self, inputs: Mapping[str, Any]) -> Feed:
        feed = Feed(arrays={k: v for k, v in inputs.items() if k not in self.names})
        for port in self._ports:
            name, value = port["name"], inputs.get(port["name"])
            if value is None and port.get("optional"):
                feed.dims[f"{name}.present"] = 0
            elif value is None:
                raise InputError(f"the input '{name}' is missing; {list(inputs)} are given")
            elif port.get("key_dtype"):
                self._add_map(feed, port, value)
            elif port.get("sequence"):
                if not isinstance(value, list | tuple):
                    raise InputError(f"the input '{name}' is a sequence; give a list of arrays")
                feed.dims[f"{name}.items"] = len(value)
                for index, item in enumerate(value):
                    self._add(feed, port | {"name": f"{name}.{index}"}, item)
            else:
                self._add(feed, port, value)
        return feed

    def _add_map(self, feed: Feed, port: Port, value: object) -> None:
        name = port["name"]
        # ONNX Runtime takes a list of one map too.
        entries = value[0] if isinstance(value, list) and len(value) == 1 else value
        if not isinstance(entries, Mapping):
            raise InputError(f"the input '{name}' is a map; give a dict")
        self._add(feed, {"name": f"{name}.keys", "dtype": port["key_dtype"]}, list(entries))
        self._add(feed, {"name": f"{name}.values", "dtype": port["dtype"]}, list(entries.values()))

    def _add(self, feed: Feed, port: Port, value: object) -> None:
        name, dtype = port["name"], port["dtype"]
        if dtype == "string":
            value, dtype = self._positions_of(name, value, feed.new_texts), "int64"
        elif _is_narrow(dtype):
            array = np.asarray(value)
            if array.dtype not in (np.uint8, _narrow_type(dtype)):
                raise InputError(
                    f"the input '{name}' has type {array.dtype}, but the model wants {dtype}; "
                    f"convert it to ml_dtypes.{dtype}"
                )
            value, dtype = array.view(np.uint8), "uint8"
        feed.arrays[name] = value
        feed.ports.append({"name": name, "dtype": dtype, "shape": port.get("shape")})

    def _positions_of(self, name: str, value: object, new: dict[str, int]) -> NDArray[np.int64]:
        def position(element: object) -> int:
            text = element.decode(errors="replace") if isinstance(element, bytes) else element
            if not isinstance(text, str):
                raise InputError(f"the input '{name}' must hold strings, not {element!r}")
            known = self._positions.get(text)
            return new.setdefault(text, len(self._positions) + len(new)) if known is None else known

        texts = np.asarray(value, object)
        return np.fromiter(map(position, texts.flat), np.int64, texts.size).reshape(texts.shape)


class OutputForms:
    def __init__(self, forms: Mapping[str, Any]) -> None:
        self._ports: list[Port] = forms["outputs"]
        self._texts = np.array(forms["texts"], object)

    @property
    def names(self) -> list[str]:
        return [port["name"] for port in self._ports]

    def assemble(self, arrays: Sequence[Any], new_texts: Mapping[str, int]) -> list[Any]:
        """Returns the model's outputs, from the program's."""
        texts = np.append(self._texts, np.array([*new_texts], object)) if new_texts else self._texts
        rest = iter(arrays)
        return [self._take(port, rest, texts) for port in self._ports]

    @staticmethod
    def _take(port: Port, rest: Iterator[Any], texts: NDArray[Any]) -> object:
        def decoded(array: object, dtype: str) -> NDArray[Any]:
            held = np.asarray(array)
            if dtype == "string":
                return np.asarray(texts[held.ravel()]).reshape(held.shape)
            return held.view(_narrow_type(dtype)) if dtype else held

        form, dtype = port["form"], port["dtype"]
        if form == "items":
            return [decoded(next(rest), dtype) for _ in range(port["count"])]
        first = next(rest)
        if form == "tensor":
            return decoded(first, dtype) if dtype else first
        if form == "rows":
            rows = decoded(first, dtype)
            return [rows[index, ...] for index in range(len(rows))]
        if form == "none":
            return None
        key_dtype = "string" if port["key_dtype"] == "string" else ""
        if form == "map":
            keys, values = decoded(first, key_dtype), decoded(next(rest), dtype)
            return dict(zip(keys.tolist(), values.tolist(), strict=True))
        labels = decoded(np.array(port["keys"], np.int64), key_dtype).tolist()
        return [dict(zip(labels, row, strict=True)) for row in np.asarray(first).tolist()]
