"""The names of a model's inputs and outputs, for a compiled form that has only their order."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import onnx

FILE = "ports.json"


@dataclass(frozen=True)
class Ports:
    inputs: list[str]
    outputs: list[str]

    @classmethod
    def of(cls, model: onnx.ModelProto) -> Self:
        graph = model.graph
        return cls([port.name for port in graph.input], [port.name for port in graph.output])

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / FILE).read_text()))

    def save(self, folder: Path) -> None:
        (folder / FILE).write_text(json.dumps(asdict(self)))

    def name_results(self, returned: Any) -> dict[str, Any]:  # noqa: ANN401
        """Takes a function's one result, or its sequence of several."""
        results = [returned] if len(self.outputs) == 1 else returned
        return dict(zip(self.outputs, results, strict=True))
