"""Photographs and text from Debian's packages. Calibration and tests have none in common."""

import random
from pathlib import Path

import numpy as np
import transformers
from PIL import Image

from bench.tensors import Tensors

CALIBRATION_SAMPLES, TEST_SAMPLES = 100, 200
SIDE, TOKENS = 224, 128
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

# Tux Paint's stamps are photographs of single things, cut out. MATE's backgrounds are scenes.
STAMPS = Path("/usr/share/tuxpaint/stamps")
SUBJECTS = ("animals", "food", "household", "vehicles")
SCENES = Path("/usr/share/backgrounds/mate/nature")
FORTUNES = Path("/usr/share/games/fortunes")
CALIBRATION_TOPICS, TEST_TOPICS = ("art", "law", "science"), ("people", "politics", "work")


def _pasted(stamp: Path, scene: Image.Image, draw: random.Random) -> Tensors:
    left, top = (draw.randrange(extent - 2 * SIDE) for extent in scene.size)
    image = scene.crop((left, top, left + 2 * SIDE, top + 2 * SIDE)).resize((SIDE, SIDE))
    thing = Image.open(stamp).convert("RGBA")
    scale = draw.uniform(0.7, 1) * SIDE / max(thing.size)
    thing = thing.resize([max(round(extent * scale), 1) for extent in thing.size])
    image.paste(thing, [(SIDE - extent) // 2 for extent in thing.size], thing)
    pixels = (np.asarray(image) / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
    return {"image": np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)}


def photographs() -> tuple[list[Tensors], list[Tensors]]:
    draw = random.Random(0)
    found = (path for subject in SUBJECTS for path in (STAMPS / subject).rglob("*.png"))
    stamps = sorted(path for path in found if not ("cartoon" in str(path) or "mirror" in path.name))
    draw.shuffle(stamps)
    scenes = [Image.open(path).convert("RGB") for path in sorted(SCENES.glob("*.jpg"))]
    first, rest = stamps[:CALIBRATION_SAMPLES], stamps[CALIBRATION_SAMPLES:][:TEST_SAMPLES]
    return (
        [_pasted(stamp, draw.choice(scenes[::2]), draw) for stamp in first],
        [_pasted(stamp, draw.choice(scenes[1::2]), draw) for stamp in rest],
    )


def texts(repository: str) -> tuple[list[Tensors], list[Tensors]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)

    def tokens(topics: tuple[str, ...], count: int) -> list[Tensors]:
        passages = [
            " ".join(passage.split())
            for topic in topics
            for passage in (FORTUNES / topic).read_text().split("\n%\n")
        ]
        options = {"padding": "max_length", "truncation": True, "max_length": TOKENS}
        encoded = (
            tokenizer(passage, return_tensors="np", **options)
            for passage in random.Random(0).sample(passages, count)
        )
        return [{name: each[name] for name in ("input_ids", "attention_mask")} for each in encoded]

    return tokens(CALIBRATION_TOPICS, CALIBRATION_SAMPLES), tokens(TEST_TOPICS, TEST_SAMPLES)
