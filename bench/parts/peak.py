"""A large matrix product on one thread, against the peak that `tenon bench --profile` measures."""

import json
from collections import defaultdict

from bench.accuracy import OPERATOR_TOLERANCE
from bench.comparison import checked_error, in_turns
from bench.engines.onnx_runtime import OnnxRuntimeSession
from bench.matmul import save_product
from bench.parts.interface import Findings, Plan
from bench.report import figures_table, summarize_all
from bench.tensors import load_tensors

COLUMNS = {
    "gflop_per_s": ("GFLOP/s", ".1f"),
    "peak_gflop_per_s": ("Peak", ".1f"),
    "share": ("Share", ".1%"),
    "fastest_share": ("Share in the fastest run", ".1%"),
}


def measure_share_of_peak(plan: Plan, side: int = 1024) -> Findings:
    runners = {}
    for title, has_weights in (("Input times weights", True), ("Input times input", False)):
        model = save_product(side, side, side, has_weights=has_weights)
        runners[title] = plan.tenons[0].runner(model, threads=1)
        reference = OnnxRuntimeSession(model.onnx_path, load_tensors(model.inputs_path), threads=1)
        checked_error(runners[title].outputs(), reference.outputs(), OPERATOR_TOLERANCE)

    gflop = 2 * side**3 / 1e9
    rounds: dict[str, dict[str, list[float]]] = {title: defaultdict(list) for title in runners}
    for title in in_turns(list(runners), plan.rounds):
        result = json.loads(runners[title].execute("bench", "--repeat", 15, "--profile", "--json"))
        peak = max(peak["gflop_per_s"] for peak in result["peaks"].values())
        median, fastest = (1000 * gflop / result[key] for key in ("median_ms", "min_ms"))
        for key, value in zip(COLUMNS, (median, peak, median / peak, fastest / peak), strict=True):
            rounds[title][key].append(value)
    figures = summarize_all(rounds)
    return Findings(figures_table(f"{side}³, one thread", figures, COLUMNS), figures)
