"""Times `tenon plugins list` with many plugins installed."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# A real manifest: two libraries, a target with four attributes, and five hooks.
MODEL_PLUGIN = "cuda"
RUNS = 31


def install_plugins(folder: Path, count: int) -> None:
    """Makes plugins `extra0` and so on, whose libraries are empty files."""
    manifest = (ROOT / "plugins" / MODEL_PLUGIN / "plugin.toml").read_text()
    for name in (f"extra{index}" for index in range(count)):
        (folder / name).mkdir(parents=True)
        (folder / name / "plugin.toml").write_text(manifest.replace(MODEL_PLUGIN, name))
        for role in ("codegen", "runtime"):
            (folder / name / f"libtenon_{name}_{role}.so").touch()


def time_listing(tenon: Path, count: int) -> list[float]:
    """Returns the milliseconds of each run, from the process's start to its end."""
    times = []
    with tempfile.TemporaryDirectory() as folder:
        install_plugins(Path(folder), count)
        environment = os.environ | {"TENON_PLUGIN_PATH": folder}
        for _ in range(RUNS):
            start = time.perf_counter()
            subprocess.check_output([tenon, "plugins", "list"], env=environment)
            times.append((time.perf_counter() - start) * 1e3)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenon", type=Path, default=ROOT / "build" / "bin" / "tenon")
    parser.add_argument("--plugins", type=int, default=200, help="beyond those of the build")
    options = parser.parse_args()
    for count in (0, options.plugins):
        times = time_listing(options.tenon, count)
        print(
            f"{count:5} more plugins: median {statistics.median(times):.1f} ms, "
            f"from {min(times):.1f} to {max(times):.1f} in {RUNS} runs"
        )


if __name__ == "__main__":
    main()
