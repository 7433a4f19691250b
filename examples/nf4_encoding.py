"""NF4, a 4-bit format of weights, added from outside: python nf4_encoding.py MODEL [TARGET].

Its 16 levels are quantiles of the normal distribution, which trained weights roughly follow. Each
block of 64 weights has a scale. The format is from the QLoRA paper (Dettmers et al., 2023).
"""

import sys
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

import tenon
from tenon import ir

BLOCK = 64


def quantiles(count: int) -> list[float]:
    """Evenly spaced in probability, from just above 0 up to 1."""
    found = [NormalDist().inv_cdf(p) for p in np.linspace(0.5, 0.9677083, count + 1)[1:]]
    return [each / found[-1] for each in found]


LEVELS = np.array([*(-x for x in reversed(quantiles(7))), 0, *quantiles(8)], np.float32)


@ir.encoding("nf4")
def nf4(graph: ir.Graph, weights: NDArray[np.float32]) -> ir.Value:
    # The encoder is ordinary NumPy, and runs once.
    rows, depth = weights.shape
    blocks = np.pad(weights, [(0, 0), (0, -depth % BLOCK)]).reshape(rows, -1, BLOCK)
    scales = abs(blocks).max(axis=2, keepdims=True)
    borders = (LEVELS[1:] + LEVELS[:-1]) / 2
    codes = np.searchsorted(borders, blocks / np.where(scales > 0, scales, 1)).astype(np.uint8)
    pairs = codes[..., : BLOCK // 2] | codes[..., BLOCK // 2 :] << 4

    # The decoder is a graph, which each target compiles. Only its constants are stored.
    stored = graph.constant(pairs)
    indices = ir.concat([stored & 15, stored >> 4], axis=2).astype("int32")
    decoded = ir.gather(graph.constant(LEVELS), indices, axis=0) * graph.constant(scales)
    return ir.slice_axis(ir.reshape(decoded, (rows, blocks[0].size)), 1, 0, depth)


def main(model: str, target: str = "llvm") -> None:
    tenon.compile(model, target, weights="nf4").save("nf4.tenon")
    print("Wrote nf4.tenon, which runs without this file")


if __name__ == "__main__":
    main(*sys.argv[1:])
