"""Checks and times Tenon on this machine's GPU, offline, and writes one archive of the results.

If time is up first it exits with status 75, and the same command goes on from there.
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path

from bench.gpu import machine
from bench.gpu.archive import write_archive
from bench.gpu.bundle import THIS_BUNDLE
from bench.gpu.steps import Stage, Step, perform
from bench.gpu.summary import summarize_stages
from bench.gpu.workloads import MODELS, PRODUCTS, SHORT_RUN_MODELS, is_cuda
from bench.options import positive_integer

STAGES = ("operators", "products", "export", "models", "benchmark", "sanitizer")
COMPILE_MODES = ("default", "reduce-overhead", "max-autotune")

# Both are below the default of --minutes, so that a step that hangs cannot hold up every run.
CASE_SECONDS = 240
MODEL_SECONDS = 480

# Each takes a context on the GPU, or gigabytes of memory for an export.
MOST_JOBS = 10

UNFIT_MACHINE = 3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    if not THIS_BUNDLE.manifest_path.exists():
        parser.error("this runs from a bundle, which `make bundle-gpu` packs")
    manifest = THIS_BUNDLE.read_manifest()
    cases = list(manifest.compile_options)
    add = parser.add_argument
    add("--full", action="store_true", help="time every model, and sanitize every case")
    add("--stages", nargs="+", choices=STAGES, default=STAGES, help="in order; default: all")
    add("--cases", nargs="+", choices=cases, metavar="NAME", help="of the operator suite")
    add("--products", nargs="+", choices=PRODUCTS, help="default: all that the target has")
    add("--models", nargs="+", choices=MODELS, metavar="NAME", help="of %(choices)s")
    add("--product-size", type=positive_integer, default=4096, help="default: %(default)s")
    add("--rounds", type=positive_integer, default=7, help="default: %(default)s")
    add("--minutes", type=float, default=9, help="when to stop (default: %(default)s)")
    add("--results", type=Path, default="tenon-results", help="a folder (default: %(default)s)")
    add("--retry", action="store_true", help="run failed steps again")
    add("--target", default="cuda", help="Tenon's (default: %(default)s)")
    add("--torch-device", default="cuda", help="PyTorch's (default: %(default)s)")
    add(
        "--compile-modes",
        nargs="*",
        choices=COMPILE_MODES,
        default=["reduce-overhead"],
        help="a column of torch.compile for each (default: reduce-overhead)",
    )
    arguments = parser.parse_args()
    arguments.results = arguments.results.resolve()
    sanitized = cases if arguments.full else manifest.short_run_sanitizes
    arguments.sanitized_cases = arguments.cases or sanitized
    arguments.cases = arguments.cases or cases
    arguments.models = arguments.models or (list(MODELS) if arguments.full else SHORT_RUN_MODELS)
    arguments.products = arguments.products or [
        name
        for name, product in PRODUCTS.items()
        if is_cuda(arguments.target) or not product.cuda_target
    ]
    return arguments


def timing_options(arguments: argparse.Namespace) -> list[str]:
    return [
        f"--target={arguments.target}",
        f"--torch-device={arguments.torch_device}",
        f"--rounds={arguments.rounds}",
        "--compile-modes",
        *dict.fromkeys(arguments.compile_modes),
    ]


def plan(stage: str, arguments: argparse.Namespace) -> Stage:
    def steps(module: str, names: list[str], *options: str) -> list[Step]:
        command = [sys.executable, "-m", f"bench.gpu.{module}"]
        return [
            Step(arguments.results / stage / name, [*command, name, *options])
            for name in dict.fromkeys(names)
        ]

    jobs = min(MOST_JOBS, len(os.sched_getaffinity(0)))
    target = f"--target={arguments.target}"
    if stage == "operators":
        return Stage(stage, steps("check_case", arguments.cases, target), CASE_SECONDS, jobs)
    if stage == "sanitizer":
        cases = steps("check_case", arguments.sanitized_cases, target, "--sanitize")
        return Stage(stage, cases, CASE_SECONDS, jobs, machine.sanitizer_obstacle())
    if stage == "products":
        options = (target, f"--size={arguments.product_size}", f"--rounds={arguments.rounds}")
        return Stage(stage, steps("time_product", arguments.products, *options), CASE_SECONDS)
    obstacle = machine.export_obstacle()
    if stage == "export":
        return Stage(stage, steps("export_model", arguments.models), MODEL_SECONDS, jobs, obstacle)
    if stage == "models":
        checks = steps("time_model", arguments.models, *timing_options(arguments), "--rounds=0")
        return Stage(stage, checks, MODEL_SECONDS, jobs, obstacle)
    models = steps("time_model", arguments.models, *timing_options(arguments))
    return Stage(stage, models, MODEL_SECONDS, obstacle=obstacle)


def claim_results(arguments: argparse.Namespace, device: str) -> None:
    """Refuses to add to results that were got under other conditions."""
    conditions = {
        "bundle": THIS_BUNDLE.read_manifest().packed_at,
        "device": device,
        "options": " ".join(timing_options(arguments)),
    }
    path = arguments.results / "conditions.json"
    if not path.exists():
        arguments.results.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(conditions, indent=2))
    for name, earlier in json.loads(path.read_text()).items():
        if earlier != conditions[name]:
            sys.exit(
                f"{arguments.results} holds results for the {name} {earlier!r}, not"
                f" {conditions[name]!r}. Pass another folder as --results."
            )


def main() -> int:
    start = time.monotonic()
    arguments = parse_arguments()
    machine.extend_search_paths()
    try:
        device = machine.find_device(THIS_BUNDLE.tenon, arguments.target)
    except machine.UnfitMachineError as error:
        print(error, file=sys.stderr)
        return UNFIT_MACHINE
    stages = [plan(stage, arguments) for stage in dict.fromkeys(arguments.stages)]
    claim_results(arguments, device)
    # Models with random weights must not replace the published ones in the user's cache.
    os.environ["XDG_CACHE_HOME"] = str(arguments.results / "cache")
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(arguments.results / "cache" / "inductor")
    os.environ["HF_HUB_OFFLINE"] = "1"

    steps = [step for stage in stages for step in stage.steps]
    if arguments.retry:
        for step in filter(Step.has_failed, steps):
            step.forget()
    perform(stages, 60 * arguments.minutes - (time.monotonic() - start))

    report = f"# {arguments.target} on {device}\n\n{summarize_stages(stages)}\n"
    (arguments.results / "report.md").write_text(report)
    print(report, end="")
    print(f"The report and the logs are in {write_archive(arguments.results)}", file=sys.stderr)
    if any(stage.pending() for stage in stages):
        print("Steps are left. Run the same command again to go on.", file=sys.stderr)
        return os.EX_TEMPFAIL
    return 1 if any(step.has_failed() for step in steps) else 0


if __name__ == "__main__":
    sys.exit(main())
