"""A session's profile, as the trace that ONNX Runtime writes."""

import json
import os
import threading
import time
from pathlib import Path
from typing import Any

# ONNX Runtime keeps as many.
_MOST_EVENTS = 1_000_000


class Profile:
    def __init__(self, prefix: str) -> None:
        self.start_time_ns = time.time_ns()
        self._path = Path(f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}.json")
        self._events: list[dict[str, Any]] = []

    def add_span(self, name: str, start_ns: int) -> None:
        """Notes work of the session's that has just ended."""
        self._add("Session", name, start_ns, time.time_ns() - start_ns, {})

    def add_run(self, start_ns: int, steps: str) -> None:
        """`steps` is the JSON of tenon_session_profile."""
        self.add_span("model_run", start_ns)
        for step in json.loads(steps):
            if step["runs"]:
                details = {"op_name": step["label"], "provider": step["target"] or "tenon"}
                name = f"{step['origin'] or step['label']}_kernel_time"
                self._add("Node", name, start_ns, step["nanoseconds"], details)
                start_ns += step["nanoseconds"]

    def save(self) -> str:
        self._path.write_text(json.dumps(self._events))
        return str(self._path)

    def _add(self, kind: str, name: str, start_ns: int, duration_ns: int, args: object) -> None:
        if len(self._events) < _MOST_EVENTS:
            where = {"pid": os.getpid(), "tid": threading.get_native_id()}
            when = {"ts": (start_ns - self.start_time_ns) // 1000, "dur": duration_ns // 1000}
            self._events.append({"cat": kind, "name": name, "ph": "X", "args": args} | where | when)
