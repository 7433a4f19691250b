"""ONNX Runtime's options for a session, a run and the process."""

import dataclasses
import enum
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from tenon import _native
from tenon._errors import Error, UnsupportedError
from tenon._ort_value import OrtValue

# Tenon's seeds are below this.
_SEEDS = 2**31


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclasses.dataclass
class _ProcessOptions:
    seed: int | None = None
    threads: int = 0


process_options = _ProcessOptions()


def set_seed(seed: int, /) -> None:
    """Sets the seed of the random operators in the sessions that are made from now on."""
    process_options.seed = seed % _SEEDS


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    """The first is for the sessions whose `use_per_session_threads` is false."""
    process_options.threads = intra_op_num_threads


def _entry(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise Error(f"the options have no entry with the key {key!r}")
    return entries[key]


def needs_onnx_runtime(what: str) -> NoReturn:
    raise UnsupportedError(
        f"{what} needs ONNX Runtime itself; run Tenon inside it, with tenon.provider"
    )


class SessionOptions:
    """Those that only tune ONNX Runtime's optimiser, allocator or scheduler have no effect."""

    __module__ = "tenon"

    def __init__(self) -> None:
        self.intra_op_num_threads = 0
        self.use_per_session_threads = True
        self.enable_profiling = False
        self.profile_file_prefix = "onnxruntime_profile_"
        self.log_severity_level = -1
        self.logid = ""
        # It gets the model as it is, since Tenon's optimised form is no ONNX graph.
        self.optimized_model_filepath = ""

        self.inter_op_num_threads = 0
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.execution_mode = ExecutionMode.ORT_SEQUENTIAL
        self.execution_order = ExecutionOrder.DEFAULT
        self.enable_cpu_mem_arena = True
        self.enable_mem_pattern = True
        self.enable_mem_reuse = True
        self.log_verbosity_level = 0
        self.use_deterministic_compute = False

        self._dims: dict[str, int] = {}
        self._entries: dict[str, str] = {}
        self._weights: dict[str, OrtValue] = {}
        self._providers: list[tuple[str, Mapping[str, Any]]] = []

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        self._dims[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int, /) -> None:
        """The dim stays open, so the session takes this size and others."""

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str, /) -> str:
        return _entry(self._entries, key)

    def add_initializer(self, name: str, value: OrtValue, /) -> None:
        """Replaces one of the model's weights."""
        self._weights[name] = value

    def add_external_initializers(
        self, names: Sequence[str], values: Sequence[OrtValue], /
    ) -> None:
        self._weights.update(zip(names, values, strict=True))

    def add_provider(self, provider_name: str, provider_options: Mapping[str, Any]) -> None:
        self._providers.append((provider_name, provider_options))

    def has_providers(self) -> bool:
        return bool(self._providers)

    def set_provider_selection_policy(self, policy: object, /) -> None:
        """The targets of Tenon's configuration decide."""

    def add_provider_for_devices(self, *devices_and_options: object) -> None:
        needs_onnx_runtime("a plugin provider's device")

    def register_custom_ops_library(self, path: str, /) -> None:
        needs_onnx_runtime("a library of custom operators")

    def add_external_initializers_from_files_in_memory(self, *files: object) -> None:
        raise UnsupportedError("give each weight to add_external_initializers, or save the files")


class RunOptions:
    """Setting `terminate`, from any thread, ends the runs that were given these options."""

    __module__ = "tenon"

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False
        self._flag = _native.Flag()
        self._entries: dict[str, str] = {}

    @property
    def terminate(self) -> bool:
        return self._flag.is_set

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._flag.is_set = bool(value)

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str, /) -> str:
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: object, /) -> None:
        needs_onnx_runtime("a LoRA adapter")
