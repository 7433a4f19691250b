"""ONNX Runtime's settings for what Tenon does not have: arenas, telemetry and a verbose log."""

import dataclasses
import enum


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtExecutionProviderDevicePolicy(enum.IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


@dataclasses.dataclass(frozen=True)
class OrtMemoryInfo:
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


def host_memory() -> OrtMemoryInfo:
    return OrtMemoryInfo("Cpu", OrtAllocatorType.ORT_DEVICE_ALLOCATOR, 0, OrtMemType.DEFAULT)


class OrtArenaCfg:
    def __init__(self, *settings: object) -> None:
        """A session's workspace is as large as its runs need, so it has nothing to set."""


def create_and_register_allocator(
    mem_info: OrtMemoryInfo, arena_cfg: OrtArenaCfg | None, /
) -> None:
    """Sessions do not share memory."""


def create_and_register_allocator_v2(*settings: object) -> None:
    """Sessions do not share memory."""


def enable_telemetry_events() -> None:
    """Tenon reports nothing to anyone."""


def disable_telemetry_events() -> None:
    """Tenon reports nothing to anyone."""


def preload_dlls(*libraries: object, **named: object) -> None:
    """Each plugin opens its driver when it is first used."""


def set_default_logger_verbosity(verbosity: int, /) -> None:
    """Tenon has no verbose messages."""
