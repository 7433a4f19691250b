"""Exports the models that the cache lacks. To export one anew, delete its file there."""

import argparse

from bench.catalog import ARCHITECTURE_EXPORTS, BENCHMARK_MODELS, DECODING_STEPS, PUBLISHED_MINILM


def main() -> None:
    others = (PUBLISHED_MINILM, *ARCHITECTURE_EXPORTS, *DECODING_STEPS)
    known = BENCHMARK_MODELS | {model.name: model for model in others}
    parser = argparse.ArgumentParser(prog="python -m bench.export", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=known, default=list(known))
    missing = [known[name] for name in parser.parse_args().models if not known[name].is_cached()]
    if missing:
        # PyTorch takes seconds to import, and a full cache has no need of it.
        from bench.export.cache import add_to_cache

        for model in missing:
            add_to_cache(model)


if __name__ == "__main__":
    main()
