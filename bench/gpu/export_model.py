"""A step: exports one model, with random weights, unless the cache has it."""

import sys

from bench.catalog import Model
from bench.export.cache import OFFLINE_NETWORKS, add_to_cache
from bench.export.network import Network
from bench.gpu.workloads import FLOAT16_BATCH, FLOAT16_MODEL, MODELS


def float16_network() -> Network:
    network = OFFLINE_NETWORKS["minilm-l6"]().batched(FLOAT16_BATCH)
    network.module.half()
    return network


NETWORKS = OFFLINE_NETWORKS | {FLOAT16_MODEL.name: float16_network}


def export(model: Model) -> None:
    if not model.is_cached():
        add_to_cache(model, NETWORKS)


if __name__ == "__main__":
    export(MODELS[sys.argv[1]])
