"""Times SmolLM2-360M beside llama.cpp, ONNX Runtime GenAI and ONNX Runtime, in turns."""

import argparse
import json
import operator
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from bench.comparison import in_turns
from bench.engines.worker import Worker
from bench.language import files, huge_model, llama_cpp, peers
from bench.options import positive_integer

TENON = Path(__file__).resolve().parents[2] / "build" / "bin" / "tenon"
TYPES = ("Q4_0", "Q8_0", "Q4_K_M")
# Tokens of the prompt, generated, and in the context before.
JOBS = {"Decode": (0, 64, 0), "Prefill of 512": (512, 0, 0), "Decode after 2,048": (0, 32, 2048)}
MIB = 2**20


def _run(*command: object) -> tuple[str, float]:
    """Gives what it printed, and its peak resident memory in MiB."""
    words = ["/usr/bin/time", "--format=%M", *map(str, command)]
    process = subprocess.run(words, capture_output=True, text=True, errors="replace", check=True)
    return process.stdout, int(process.stderr.split()[-1]) / 1024


def _row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def _header(*titles: str) -> None:
    print()
    _row(*titles)
    _row("---", *["--:"] * (len(titles) - 1))


def _in_rounds(engines: Mapping[str, Callable[[], Any]], rounds: int) -> list[list[Any]]:
    results: dict[str, list[Any]] = {name: [] for name in engines}
    for name in in_turns(list(engines), rounds):
        results[name].append(engines[name]())
    return list(results.values())


def _rates(own: list[float], peer: list[float]) -> list[str]:
    ratio = statistics.median(a / b for a, b in zip(own, peer, strict=True))
    return [f"{statistics.median(own):.1f}", f"{statistics.median(peer):.1f}", f"{ratio:.2f}"]


def _tenon_turn(model: Path, job: tuple[int, int, int], threads: int) -> tuple[float, float, float]:
    """Gives the rate, the peak memory, and the bandwidth that a process measures right after."""
    command = [TENON, "bench", model, "--json", "--threads", threads, "--prompt-tokens"]
    printed, mib = _run(
        *command, job[0], "--generate-tokens", job[1], "--depth", job[2], "--repeat", 2
    )
    peaks = json.loads(_run(*command, 0, "--generate-tokens", 1, "--repeat", 1, "--profile")[0])[
        "peaks"
    ]
    rate = json.loads(printed)["prefill_tokens_per_s" if job[0] else "decode_tokens_per_s"]
    return rate, mib, peaks["llvm"]["gb_per_s"] * 1e9


def _peer_turn(model: Path, job: tuple[int, int, int], threads: int) -> tuple[float, float]:
    counts = ["-p", job[0], "-n", job[1], "-d", job[2]]
    printed, mib = _run(
        llama_cpp.tool("llama-bench"), "-m", model, "-t", threads, "-r", 2, "-o", "json", *counts
    )
    return json.loads(printed)[0]["avg_ts"], mib


def compare_with_llama_cpp(options: argparse.Namespace, folder: Path) -> None:
    _header("Job", "Tenon, tokens/s", "llama.cpp", "Speed", "Peak memory", "Share of the bandwidth")
    for kind in options.types:
        model, artifact = files.gguf(files.LARGE, kind), folder / "model.tenon"
        _run(TENON, "compile", model, "--target", "llvm", "-o", artifact)
        described = json.loads(_run(TENON, "inspect", artifact, "--json")[0])
        for title, job in JOBS.items():
            turns: dict[str, Callable[[], Any]] = {
                "own": partial(_tenon_turn, artifact, job, options.threads),
                "peer": partial(_peer_turn, model, job, options.threads),
            }
            own, peer = _in_rounds(turns, options.rounds)
            cache = described["state_bytes"] * job[2] / described["states"][0]["shape"][2]
            share = statistics.median(
                rate * (described["constant_bytes"] + cache) / peak for rate, _, peak in own
            )
            memory = max(each[1] for each in own) / max(each[1] for each in peer)
            rates = _rates([each[0] for each in own], [each[0] for each in peer])
            _row(f"{kind}: {title}", *rates, f"{memory:.2f}", "" if job[0] else f"{share:.0%}")


def compare_with_onnx_runtime(options: argparse.Namespace, _folder: Path) -> None:
    _header("Decode", "Tenon, tokens/s", "Peer", "Speed")
    int4, plain = files.genai(files.LARGE), files.plain_export(files.LARGE)
    onnx_runtime = partial(peers.FedBack, "onnxruntime", plain)
    pairs: dict[str, tuple[Callable[[int], object], ...]] = {
        "int4, against GenAI": (partial(peers.Tenon, int4), partial(peers.GenAi, int4)),
        "float32, as a LanguageModel": (partial(peers.Tenon, plain), onnx_runtime),
        "float32, as an InferenceSession": (partial(peers.FedBack, "tenon", plain), onnx_runtime),
    }
    for title, makers in pairs.items():
        workers = [Worker(partial(make, options.threads)) for make in makers]
        turns = {
            str(i): partial(worker.call, operator.methodcaller("decode", 48))
            for i, worker in enumerate(workers)
        }
        _row(title, *_rates(*_in_rounds(turns, 3 * options.rounds)))
        del workers, turns


def time_the_start(options: argparse.Namespace, folder: Path) -> None:
    _header(
        "First token, in a new process",
        "From the GGUF file, s",
        "From its artifact, s",
        "Peak memory from the file",
    )
    generate = [sys.executable, "-m", "tenon", "generate", "--chat", "--prompt", "Hello"]
    generate += ["--max-tokens", "1", "--threads", str(options.threads)]

    def timed(path: Path) -> float:
        start = time.perf_counter()
        _run(*generate, path)
        return time.perf_counter() - start

    for kind in options.types:
        model, artifact = files.gguf(files.LARGE, kind), folder / "model.tenon"
        _run(TENON, "compile", model, "-o", artifact)
        times = _in_rounds(
            {str(path): partial(timed, path) for path in (model, artifact)}, options.rounds
        )
        job = JOBS["Prefill of 512"]
        once = ["--repeat", 1, "--generate-tokens", 0, "--threads", options.threads]
        own = _run(TENON, "bench", model, *once)[1]
        memory = own / _peer_turn(model, job, options.threads)[1]
        _row(kind, *(f"{statistics.median(each):.2f}" for each in times), f"{memory:.2f}")


def compile_a_huge_model(_options: argparse.Namespace, folder: Path) -> None:
    _header("Compiling", "File, MiB", "Peak memory over the file", "Seconds")
    model = folder / "huge.gguf"
    huge_model.write(model)
    start = time.perf_counter()
    _, mib = _run(TENON, "compile", model, "--target", "llvm", "-o", folder / "huge.tenon")
    size = model.stat().st_size / MIB
    _row(
        "3.2 billion weights",
        f"{size:.0f}",
        f"{mib / size:.2f}",
        f"{time.perf_counter() - start:.0f}",
    )


PARTS = {
    "gguf": compare_with_llama_cpp,
    "onnx": compare_with_onnx_runtime,
    "start": time_the_start,
    "huge": compile_a_huge_model,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.language", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--types", nargs="+", default=TYPES, help="default: %(default)s")
    parser.add_argument("--rounds", type=positive_integer, default=3, help="default: %(default)s")
    parser.add_argument("--threads", type=positive_integer, default=2, help="default: %(default)s")
    options = parser.parse_args()
    for part in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](options, Path(folder))


if __name__ == "__main__":
    main()
