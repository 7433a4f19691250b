"""The benchmark of int8 models, which `python -m bench.int8` runs."""
