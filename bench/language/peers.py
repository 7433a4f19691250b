"""Greedy decoding in ONNX Runtime and in its GenAI library. Each runs in a worker of its own."""

import importlib
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np


def median_rate(step: Callable[[], object], tokens: int) -> float:
    seconds = []
    for _ in range(tokens):
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    return 1 / statistics.median(seconds)


class GenAi:
    def __init__(self, folder: Path, threads: int) -> None:
        import onnxruntime_genai as genai

        config = genai.Config(str(folder))
        options = {"session_options": {"intra_op_num_threads": threads}}
        config.overlay(json.dumps({"model": {"decoder": options}}))
        self._genai = genai
        self._model = genai.Model(config)

    def decode(self, tokens: int) -> float:
        settings = self._genai.GeneratorParams(self._model)
        settings.set_search_options(max_length=tokens + 3, min_length=tokens + 3, do_sample=False)
        generator = self._genai.Generator(self._model, settings)
        generator.append_tokens([1])
        return median_rate(generator.generate_next_token, tokens)


class FedBack:
    """An InferenceSession of `library`, which is fed each step's caches as the next past."""

    def __init__(self, library: str, folder: Path, threads: int) -> None:
        module = importlib.import_module(library)
        options = module.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = module.InferenceSession(str(folder / "model.onnx"), options)

    def decode(self, tokens: int) -> float:
        pasts = [port for port in self._session.get_inputs() if port.name.startswith("past")]
        feed = {
            port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32) for port in pasts
        }
        token = np.array([[1]])

        def step() -> None:
            length = feed[pasts[0].name].shape[2]
            given = {"input_ids": token, "position_ids": np.array([[length]])}
            given["attention_mask"] = np.ones((1, length + 1), np.int64)
            logits, *presents = self._session.run(None, feed | given)
            token[0, 0] = logits.argmax()
            feed.update(zip(list(feed), presents, strict=True))

        return median_rate(step, tokens)


class Tenon:
    def __init__(self, folder: Path, threads: int) -> None:
        import tenon

        self._model = tenon.LanguageModel(folder, target="llvm", threads=threads)

    def decode(self, tokens: int) -> float:
        self._model.rewind(0)
        token = np.array([1])
        return median_rate(lambda: self._model.logits(token).argmax(1, out=token), tokens)
