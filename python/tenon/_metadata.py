"""What ONNX Runtime's sessions tell of their models."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

from tenon._ort_value import onnx_type_name


@dataclasses.dataclass(frozen=True)
class NodeArg:
    """An input or an output, with a type such as "tensor(float)"."""

    __module__ = "tenon"

    name: str
    type: str
    shape: list[Any]  # Sizes, the names of dims, and None for a dim that has no name.

    @classmethod
    def of_port(cls, port: Mapping[str, Any]) -> Self:
        spelled = f"tensor({onnx_type_name(port['dtype'])})"
        shape = [None if dim == "?" else dim for dim in port["shape"] or []]
        if "key_dtype" in port:
            spelled, shape = f"map({port['key_dtype']},{spelled})", []
        if "sequence" in port:
            spelled, shape = f"seq({spelled})", []
        return cls(port["name"], f"optional({spelled})" if "optional" in port else spelled, shape)


@dataclasses.dataclass(frozen=True)
class ModelMetadata:
    __module__ = "tenon"

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]
