"""The machine, and this process's use of it."""

import platform
import time
from pathlib import Path


def _field(file: str, name: str) -> str | None:
    """Returns the value on the first line of a file in /proc that starts with `name`."""
    for line in Path(file).read_text().splitlines():
        if line.startswith(name):
            return line.partition(":")[2].strip()
    return None


def processor_name() -> str:
    return _field("/proc/cpuinfo", "model name") or platform.machine()


def processor_features() -> str:
    return _field("/proc/cpuinfo", "flags") or _field("/proc/cpuinfo", "Features") or ""


def peak_resident_mib() -> float:
    """Unlike getrusage's figure, this does not start from that of the parent process."""
    kib, _unit = str(_field("/proc/self/status", "VmHWM")).split()
    return int(kib) / 1024


def forget_peak_resident() -> None:
    """Brings the peak down to what is resident now."""
    Path("/proc/self/clear_refs").write_text("5")


def wait_until_idle() -> None:
    """Returns once no thread of this process, such as a spinning worker, uses the CPU."""
    window_seconds = 0.02
    for _ in range(250):
        before = time.process_time()
        time.sleep(window_seconds)
        if time.process_time() - before < window_seconds / 20:
            return
    raise RuntimeError("an engine left threads running, which would slow the next one's turn")
