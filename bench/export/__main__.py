"""Exports the models that the cache lacks. To export one anew, delete its file there."""

import argparse

from bench.catalog import (
    ARCHITECTURE_EXPORTS,
    BATCHED_MODELS,
    BENCHMARK_MODELS,
    DECODING_STEPS,
    HELD_OUT_MODELS,
    OPENED_MODELS,
    PUBLISHED_MINILM,
    STACKS,
)
from bench.published import PUBLISHED_MODELS


def main() -> None:
    tested = [*BENCHMARK_MODELS.values(), PUBLISHED_MINILM, *ARCHITECTURE_EXPORTS, *DECODING_STEPS]
    tested += PUBLISHED_MODELS.values()
    timed = [*BATCHED_MODELS, *OPENED_MODELS, *HELD_OUT_MODELS, *STACKS]
    known = {model.name: model for model in (*tested, *timed)}
    parser = argparse.ArgumentParser(prog="python -m bench.export", description=__doc__)
    parser.add_argument(
        "--models",
        nargs="+",
        choices=known,
        default=[model.name for model in tested],
        help="default: those that the tests use",
    )
    missing = [known[name] for name in parser.parse_args().models if not known[name].is_cached()]
    if missing:
        # PyTorch takes seconds to import, and a full cache has no need of it.
        from bench.export.cache import add_to_cache

        for model in missing:
            add_to_cache(model)


if __name__ == "__main__":
    main()
