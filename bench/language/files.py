"""The models' files, which are made from their checkpoints on first use."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import huggingface_hub

from bench.catalog import cache_directory
from bench.language import llama_cpp

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGE = "HuggingFaceTB/SmolLM2-360M-Instruct"
OPTIMUM = (
    "huggingface_hub==0.36.0",
    "optimum==2.1.0",
    "optimum-onnx==0.1.0",
    "tokenizers==0.22.1",
    "transformers==4.57.3",
)


def checkpoint(repository: str) -> Path:
    patterns = ["*.json", "*.safetensors", "*.txt"]
    return Path(huggingface_hub.snapshot_download(repository, allow_patterns=patterns))


def cached(repository: str, ending: str, make: Callable[[Path], object]) -> Path:
    """An interrupted `make` leaves nothing that looks complete."""
    path = cache_directory() / "language" / f"{Path(repository).name}-{ending}"
    if not path.exists():
        print(f"Preparing {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as staging:
            make(Path(staging, path.name))
            Path(staging, path.name).rename(path)
    return path


def gguf(repository: str, kind: str) -> Path:
    """`kind` is F16, or a type that llama-quantize makes."""

    def make(path: Path) -> None:
        if kind == "F16":
            llama_cpp.convert(checkpoint(repository), path)
        else:
            llama_cpp.run("llama-quantize", gguf(repository, "F16"), path, kind)

    return cached(repository, f"{kind}.gguf", make)


def genai(repository: str) -> Path:
    """The folder of ONNX Runtime GenAI's int4 model."""

    def make(path: Path) -> None:
        command = [
            sys.executable,
            "-m",
            "onnxruntime_genai.models.builder",
            "-p",
            "int4",
            "-e",
            "cpu",
        ]
        command += [
            "-i",
            str(checkpoint(repository)),
            "-o",
            str(path),
            "-c",
            str(path.parent / "work"),
        ]
        command += ["--extra_options", "hf_token=false", "int4_accuracy_level=4"]
        subprocess.run(command, check=True, stdout=sys.stderr)

    return cached(repository, "genai", make)


def plain_export(repository: str) -> Path:
    """The folder of Optimum's float32 export, which takes its cache as inputs."""

    def make(path: Path) -> None:
        # Optimum needs an older transformers than the other benchmarks have.
        packages = path.parent / "packages"
        pip = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--target",
            str(packages),
        ]
        subprocess.run([*pip, *OPTIMUM], check=True)
        command = [
            sys.executable,
            "-m",
            "optimum.exporters.onnx",
            "-m",
            str(checkpoint(repository)),
        ]
        command += ["--task", "text-generation-with-past", "--dtype", "fp32", str(path)]
        subprocess.run(
            command, check=True, stdout=sys.stderr, env=os.environ | {"PYTHONPATH": str(packages)}
        )

    return cached(repository, "float32", make)
