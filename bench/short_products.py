"""Times the benchmark's models with 16-bit products, beside Tenon's own float32."""

import argparse
import statistics

import numpy as np

import tenon
from bench.__main__ import export_missing
from bench.catalog import BENCHMARK_MODELS
from bench.options import positive_integer
from bench.turns import median_ms


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.short_products", description=__doc__)
    parser.add_argument("--products", choices=["bfloat16", "float16"], default="bfloat16")
    parser.add_argument("--rounds", type=positive_integer, default=5, help="default: %(default)s")
    parser.add_argument("--threads", type=positive_integer, default=2, help="default: %(default)s")
    arguments = parser.parse_args()
    export_missing(list(BENCHMARK_MODELS.values()))

    print(f"| Model | float32, ms | {arguments.products}, ms | Speed | Error |")
    print("|---|--:|--:|--:|--:|")
    speeds = []
    for model in BENCHMARK_MODELS.values():
        inputs = dict(np.load(model.inputs_path))
        runs = {
            name: tenon.compile(
                model.onnx_path, target=f"llvm -products={name}", threads=arguments.threads
            ).run
            for name in ("float32", arguments.products)
        }
        exact, close = (next(iter(run(inputs).values())) for run in runs.values())
        error = np.linalg.norm(close - exact) / np.linalg.norm(exact)
        wide, short = median_ms(runs, inputs, arguments.rounds).values()
        speeds.append(wide / short)
        print(f"| {model.title} | {wide:.2f} | {short:.2f} | {speeds[-1]:.2f} | {error:.3f} |")
    print(f"| Geometric mean | | | {statistics.geometric_mean(speeds):.2f} | |")


if __name__ == "__main__":
    main()
