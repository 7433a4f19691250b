"""Times torch.compile with Tenon, beside eager PyTorch and Inductor with freezing."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial

from bench.__main__ import export_missing
from bench.accuracy import TOLERANCE, relative_errors
from bench.catalog import BENCHMARK_MODELS, Model
from bench.engines.worker import WARM_UP_SECONDS, Worker
from bench.options import positive_integer
from bench.tensors import Tensors

EAGER, INDUCTOR, TENON, FROM_ONNX = "Eager", "Inductor", "Tenon", "Tenon from ONNX"
TRAINED_MODELS = ("resnet18", "minilm-l6")
TRAINING_BATCH = 8
ROUND_SECONDS = 0.5


class Job:
    """One engine's calls of one model. The first call finds every cache empty."""

    def __init__(self, engine: str, model: Model, threads: int, trains: bool) -> None:
        self._caches = tempfile.TemporaryDirectory()
        os.environ["TENON_CACHE_DIR"] = os.environ["TORCHINDUCTOR_CACHE_DIR"] = self._caches.name
        os.environ["TORCHINDUCTOR_FREEZING"] = "1"
        self._call = (_onnx_call if engine == FROM_ONNX else partial(_torch_call, engine, trains))(
            model, threads
        )

    def first_call(self) -> tuple[float, Tensors]:
        import numpy as np

        start = time.perf_counter()
        outputs = self._call()
        seconds = time.perf_counter() - start
        return seconds, {str(i): np.asarray(each) for i, each in enumerate(outputs)}

    def median_ms(self) -> float:
        for seconds in (WARM_UP_SECONDS, ROUND_SECONDS):
            times: list[float] = []
            while sum(times) < seconds:
                start = time.perf_counter()
                self._call()
                times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times)

    def remove_caches(self) -> None:
        self._caches.cleanup()


def _onnx_call(model: Model, threads: int) -> Callable[[], Sequence[object]]:
    import numpy as np

    import tenon

    compiled, feed = (
        tenon.compile(model.onnx_path, threads=threads),
        dict(np.load(model.inputs_path)),
    )
    return lambda: [*compiled.run(feed).values()]


def _torch_call(
    engine: str, trains: bool, model: Model, threads: int
) -> Callable[[], Sequence[object]]:
    import torch

    import tenon.torch  # noqa: F401 (it registers the back end)
    from bench.export.cache import NETWORKS
    from bench.export.training import training_step

    torch.set_num_threads(threads)
    network = NETWORKS[model.name]().batched(TRAINING_BATCH if trains else 1)
    module = network.module.train(trains)
    if engine != EAGER:
        module = torch.compile(module, backend=engine.lower(), fullgraph=True)
    arguments = network.arguments()
    if trains:
        step = training_step(module, arguments)
        return lambda: [step()]
    torch.set_grad_enabled(False)
    return lambda: torch.utils._pytree.tree_leaves(module(*arguments))


def measure(
    engines: Sequence[str], model: Model, arguments: argparse.Namespace, trains: bool
) -> tuple[dict[str, list[float]], dict[str, float]]:
    """Returns each engine's times in the rounds, and the seconds of its first call."""
    workers, first_calls, outputs = {}, {}, {}
    for engine in engines:
        workers[engine] = Worker(partial(Job, engine, model, arguments.threads, trains))
        first_calls[engine], outputs[engine] = workers[engine].call(Job.first_call)
    # In training, each engine drops other elements.
    if (
        not trains
        and not max(relative_errors(outputs[TENON], outputs[EAGER]).values()) <= TOLERANCE
    ):
        sys.exit(f"{model.title} is wrong through torch.compile")
    rounds = [
        [each.call(Job.median_ms) for each in workers.values()] for _ in range(arguments.rounds)
    ]
    for worker in workers.values():
        worker.call(Job.remove_caches)
    return dict(zip(engines, map(list, zip(*rounds, strict=True)), strict=True)), first_calls


def print_table(models: Sequence[Model], arguments: argparse.Namespace, *, trains: bool) -> None:
    engines = [EAGER, INDUCTOR, TENON, *([] if trains else [FROM_ONNX])]
    ratios = (
        ["Speed over the faster peer"]
        if trains
        else ["Speed over Inductor", "Time over that from ONNX"]
    )
    headings = [
        *(f"{each}, ms" for each in engines),
        *ratios,
        *(f"First call: {each}, s" for each in (INDUCTOR, TENON)),
    ]
    print(f"\n| {'Training step' if trains else 'Inference'} | {' | '.join(headings)} |")
    print(f"|---|{'--:|' * len(headings)}")
    speeds = []
    for model in models:
        times, first_calls = measure(engines, model, arguments, trains)
        peer = [*map(min, times[EAGER], times[INDUCTOR])] if trains else times[INDUCTOR]
        speeds.append(_median_ratio(peer, times[TENON]))
        cells = [*map(statistics.median, times.values()), speeds[-1]]
        cells += [] if trains else [_median_ratio(times[TENON], times[FROM_ONNX])]
        cells += [first_calls[INDUCTOR], first_calls[TENON]]
        print(f"| {model.title} | {' | '.join(f'{cell:.2f}' for cell in cells)} |", flush=True)
    print(f"\nGeometric mean of the speed: {statistics.geometric_mean(speeds):.2f}")


def _median_ratio(first: Sequence[float], second: Sequence[float]) -> float:
    return statistics.median(a / b for a, b in zip(first, second, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.pytorch", description=__doc__)
    parser.add_argument("--models", nargs="*", choices=BENCHMARK_MODELS, default=BENCHMARK_MODELS)
    parser.add_argument("--train", nargs="*", choices=BENCHMARK_MODELS, default=TRAINED_MODELS)
    parser.add_argument("--rounds", type=positive_integer, default=5, help="default: %(default)s")
    parser.add_argument("--threads", type=positive_integer, default=2, help="default: %(default)s")
    arguments = parser.parse_args()
    export_missing([BENCHMARK_MODELS[name] for name in arguments.models])
    for names, trains in ((arguments.models, False), (arguments.train, True)):
        if names:
            print_table([BENCHMARK_MODELS[name] for name in names], arguments, trains=trains)


if __name__ == "__main__":
    main()
