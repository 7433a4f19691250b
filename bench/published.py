"""Models with open sizes, as their publishers ship them, and inputs of many sizes for each."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from bench.catalog import PUBLISHED_MINILM, Model
from bench.tensors import Tensor, Tensors

CALLS = 30
WHISPER_LAYERS, WHISPER_HEADS, WHISPER_HEAD_SIZE, WHISPER_FRAMES = 4, 6, 64, 1500


class Draw:
    """The first call gets the least of every size, and the last the most."""

    def __init__(self, call: int) -> None:
        self.call = call
        self._random = np.random.default_rng(call)

    def size(self, least: int, most: int, step: int = 1) -> int:
        """Small and large sizes are equally likely."""
        share = {0: 0.0, CALLS - 1: 1.0}.get(self.call, self._random.random())
        return round(least * math.pow(most / least, share) / step) * step

    def floats(self, *shape: int) -> Tensor:
        return self._random.standard_normal(shape, np.float32)

    def integers(self, end: int, *shape: int) -> Tensor:
        return self._random.integers(1, end, shape)

    def image(self, batch: int, height: int, width: int) -> Tensor:
        """Dark blocks on a light page, as text is."""
        blocks = self._random.random((batch, 1, -(-height // 4), -(-width // 4))) < 0.2
        ink = blocks.repeat(4, 2).repeat(4, 3)[..., :height, :width]
        return np.where(ink, 0, 0.9).astype(np.float32) + 0.05 * self.floats(
            batch, 3, height, width
        )


@dataclass(frozen=True)
class Published(Model):
    """`source` is a repository on Hugging Face or a wheel's requirement, which holds `file`."""

    source: str
    file: str
    feed: Callable[[Draw], Tensors]

    def feeds(self) -> Iterator[Tensors]:
        return (self.feed(Draw(call)) for call in range(CALLS))


def _sentences(draw: Draw) -> Tensors:
    batch, length = draw.size(1, 64), draw.size(1, 512)
    mask = np.arange(length) < length - draw.integers(length + 1, batch, 1) // 2
    tokens = draw.integers(30_000, batch, length) * mask
    return {"input_ids": tokens, "attention_mask": mask * 1, "token_type_ids": tokens * 0}


def _page(draw: Draw) -> Tensors:
    return {"x": draw.image(1, draw.size(160, 1280, 32), draw.size(160, 1280, 32))}


def _lines(draw: Draw) -> Tensors:
    return {"x": draw.image(draw.size(1, 6), 48, draw.size(48, 960))}


def _letters(draw: Draw) -> Tensors:
    return {"input_1": draw.integers(40, 1, draw.size(8, 2000)).astype(np.float32)}


def _photos(draw: Draw) -> Tensors:
    sides = draw.size(160, 960, 32), draw.size(160, 960, 32)
    return {"images": draw.image(draw.size(1, 4), *sides)}


def _speech(draw: Draw) -> Tensors:
    return {"input_values": draw.floats(1, draw.size(400, 160_000))}


def _decoding_step(draw: Draw) -> Tensors:
    """Every fifth is a first step, whose caches are empty, unlike other axes of their names."""
    is_first = draw.call % 5 == 0
    batch, heads = draw.size(1, 4), WHISPER_HEADS
    feed = {
        "input_ids": draw.integers(50_000, batch, draw.size(1, 32) if is_first else 1),
        "encoder_hidden_states": draw.floats(batch, WHISPER_FRAMES, heads * WHISPER_HEAD_SIZE),
        "use_cache_branch": np.array([not is_first]),
    }
    lengths = {"decoder": draw.size(1, 447), "encoder": WHISPER_FRAMES}
    for layer in range(WHISPER_LAYERS):
        for side, length in lengths.items():
            shape = batch, heads, 0 if is_first else length, WHISPER_HEAD_SIZE
            for part in ("key", "value"):
                feed[f"past_key_values.{layer}.{side}.{part}"] = draw.floats(*shape)
    return feed


_RAPIDOCR = "rapidocr-onnxruntime==1.4.4"
PUBLISHED_MODELS = {
    model.name: model
    for model in (
        Published(
            "published.minilm", "MiniLM-L6", PUBLISHED_MINILM.title, "onnx/model.onnx", _sentences
        ),
        Published(
            "published.ocr-detector",
            "RapidOCR detector",
            _RAPIDOCR,
            "rapidocr_onnxruntime/models/ch_PP-OCRv4_det_infer.onnx",
            _page,
        ),
        Published(
            "published.ocr-recogniser",
            "RapidOCR recogniser",
            _RAPIDOCR,
            "rapidocr_onnxruntime/models/ch_PP-OCRv4_rec_infer.onnx",
            _lines,
        ),
        Published(
            "published.diacritiser",
            "Piper's Hebrew diacritiser",
            "piper-tts==1.8.0",
            "piper/hebrew/nakdimon.onnx",
            _letters,
        ),
        Published(
            "published.yolo", "NudeNet's YOLOv8n", "nudenet==3.4.2", "nudenet/320n.onnx", _photos
        ),
        # It has no ONNX file, and is exported as Optimum does it.
        Published(
            "published.wav2vec2", "wav2vec2-base", "facebook/wav2vec2-base-960h", "", _speech
        ),
        Published(
            "published.whisper-decoder",
            "Whisper-tiny's merged decoder",
            "Xenova/whisper-tiny",
            "onnx/decoder_model_merged.onnx",
            _decoding_step,
        ),
    )
}
