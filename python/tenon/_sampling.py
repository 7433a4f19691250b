"""Choosing the next token."""

import operator

import numpy as np
import numpy.typing as npt

from tenon._errors import Error, InputError


class Sampler:
    def __init__(self, temperature: float, top_k: int, top_p: float, seed: int | None) -> None:
        if not temperature >= 0 or operator.index(top_k) < 0 or not 0 < top_p <= 1:
            raise InputError(
                f"temperature and top_k must be 0 or more, and top_p above 0 and at most 1, not "
                f"{temperature}, {top_k} and {top_p}"
            )
        if seed is not None and operator.index(seed) < 0:
            raise InputError(f"a seed must be 0 or more, not {seed}")
        self._temperature = temperature
        self._top_k = top_k
        self._top_p = top_p
        self._random = np.random.default_rng(seed) if temperature > 0 else None

    def choose(self, logits: npt.NDArray[np.float32]) -> int:
        best = int(logits.argmax())
        if not np.isfinite(logits[best]):
            raise Error(
                "the model's logits are not finite: its weights are damaged, or its cache "
                "overflows; download it again, or compile it with the dim cache_bits=32"
            )
        if self._random is None:
            return best
        tokens = np.arange(len(logits))
        if 0 < self._top_k < len(logits):
            tokens = np.sort(np.argpartition(logits, -self._top_k)[-self._top_k :])
        weights = np.exp((logits[tokens].astype(np.float64) - logits[best]) / self._temperature)
        if self._top_p < 1:
            # All that are lighter than this together lie outside the nucleus, and need no sorting.
            wanted = self._top_p * weights.sum()
            heavy = np.flatnonzero(weights >= (weights.sum() - wanted) / len(weights))
            order = heavy[np.argsort(-weights[heavy], kind="stable")]
            kept = order[: np.searchsorted(np.cumsum(weights[order]), wanted) + 1]
            tokens, weights = tokens[kept], weights[kept]
        totals = np.cumsum(weights)
        return int(tokens[np.searchsorted(totals, self._random.random() * totals[-1], "right")])
