"""Times the benchmark's models in ONNX Runtime with Tenon's provider, and in Tenon alone."""

import argparse
import statistics
import sys
import time
from functools import partial

from bench.__main__ import export_missing
from bench.accuracy import TOLERANCE, relative_errors
from bench.catalog import BENCHMARK_MODELS, Model
from bench.engines.worker import WARM_UP_SECONDS, Worker
from bench.options import positive_integer
from bench.tensors import Tensors

ENGINES = ("Tenon", "Provider", "ONNX Runtime")
ROUND_SECONDS = 0.4


class Session:
    def __init__(self, engine: str, model: Model, threads: int) -> None:
        import numpy as np
        import onnxruntime

        import tenon.provider

        library = tenon if engine == "Tenon" else onnxruntime
        options = library.SessionOptions()
        options.intra_op_num_threads = threads
        providers = None
        if engine == "Provider":
            onnxruntime.register_execution_provider_library("tenon", tenon.provider.library_path())
            # ONNX Runtime then refuses to run any node itself.
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
            providers = [tenon.provider.NAME]
        self._session = library.InferenceSession(str(model.onnx_path), options, providers)
        self._feed = dict(np.load(model.inputs_path))

    def outputs(self) -> Tensors:
        names = [port.name for port in self._session.get_outputs()]
        return dict(zip(names, self._session.run(None, self._feed), strict=True))

    def median_ms(self) -> float:
        for seconds in (WARM_UP_SECONDS, ROUND_SECONDS):
            times: list[float] = []
            while sum(times) < seconds:
                start = time.perf_counter()
                self._session.run(None, self._feed)
                times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.provider", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=BENCHMARK_MODELS, default=BENCHMARK_MODELS)
    parser.add_argument("--rounds", type=positive_integer, default=5, help="default: %(default)s")
    parser.add_argument("--threads", type=positive_integer, default=2, help="default: %(default)s")
    arguments = parser.parse_args()
    models = [BENCHMARK_MODELS[name] for name in arguments.models]
    export_missing(models)

    print(f"| Model | {' | '.join(f'{each}, ms' for each in ENGINES)} | Provider over Tenon |")
    print(f"|---|{'--:|' * (len(ENGINES) + 1)}")
    for model in models:
        workers = [Worker(partial(Session, each, model, arguments.threads)) for each in ENGINES]
        errors = relative_errors(*(worker.call(Session.outputs) for worker in workers[1:]))
        if not max(errors.values()) <= TOLERANCE:
            sys.exit(f"{model.title} is wrong through the provider: {errors}")
        rounds = [
            [each.call(Session.median_ms) for each in workers] for _ in range(arguments.rounds)
        ]
        cells = [*map(statistics.median, zip(*rounds, strict=True))]
        cells.append(statistics.median(provider / own for own, provider, _ in rounds))
        print(f"| {model.title} | {' | '.join(f'{cell:.2f}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    main()
