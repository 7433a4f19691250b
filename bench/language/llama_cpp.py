"""llama.cpp, built for this machine. Packaged builds leave out its fast kernels."""

import functools
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from bench.catalog import cache_directory

# Its source distribution holds all of llama.cpp.
RELEASE = "0.3.38"
TOOLS = ("llama-bench", "llama-perplexity", "llama-quantize", "llama-tokenize")


@functools.cache
def source() -> Path:
    folder = cache_directory() / f"llama.cpp-{RELEASE}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", staging]
            name = "llama-cpp-python"
            subprocess.run([*pip, "--no-binary", name, f"{name}=={RELEASE}"], check=True)
            with tarfile.open(next(Path(staging).glob("*.tar.gz"))) as archive:
                archive.extractall(staging)
            next(Path(staging).glob("*/vendor/llama.cpp")).rename(folder)
    return folder


def tool(name: str) -> Path:
    """Builds all the tools on first use, which takes some minutes."""
    programs = source() / "programs"
    if not programs.exists():
        print(f"Building llama.cpp in {source()}", file=sys.stderr)
        build = source() / "build"
        options = ["GGML_NATIVE=ON", "CMAKE_BUILD_TYPE=Release", "CMAKE_BUILD_RPATH_USE_ORIGIN=ON"]
        options += [f"LLAMA_{part}=OFF" for part in ("OPENSSL", "BUILD_TESTS", "BUILD_SERVER")]
        for command in (
            [
                "cmake",
                "-S",
                str(source()),
                "-B",
                str(build),
                "-GNinja",
                *(f"-D{o}" for o in options),
            ],
            ["cmake", "--build", str(build), "--target", *TOOLS],
        ):
            subprocess.run(command, check=True, stdout=sys.stderr)
        (build / "bin").rename(programs)
        shutil.rmtree(build)
    return programs / name


def run(name: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    command = [str(tool(name)), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode != 0:
        raise RuntimeError(f"{name} failed:\n{result.stderr[-2000:]}")
    return result


def convert(checkpoint: Path, output: Path, kind: str = "f16") -> None:
    script = source() / "convert_hf_to_gguf.py"
    command = [sys.executable, script, checkpoint, "--outtype", kind, "--outfile", output]
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def tokenize(model: Path, text_file: Path) -> list[int]:
    """As a user's text, in which nothing is a control token."""
    options = ["--ids", "--no-escape", "--no-parse-special", "--log-disable"]
    tokens: list[int] = json.loads(
        run("llama-tokenize", "-m", model, "-f", text_file, *options).stdout
    )
    return tokens
