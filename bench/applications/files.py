"""The models and inputs that the jobs read. `python -m bench.applications.files` makes them."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from bench.catalog import cache_directory

FOLDER = cache_directory() / "applications"
SAMPLE_RATE = 16_000
SENTENCES = [
    "The quick brown fox jumps over the lazy dog.",
    "A compiler turns a model into machine code, once, and then runs it many times.",
    "It rained all night, and in the morning the river had covered the road to the village.",
    "Please call me back before noon.",
    "Seven ships left the harbour in the spring, and only two of them were seen again that year.",
]
PIPELINES = ["forest", "boosting", "logistic", "svm", "perceptron"]

_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_DOWNLOADS = {
    "piper": ("rhasspy/piper-voices", [_VOICE, f"{_VOICE}.json"]),
    "kokoro": (
        "onnx-community/Kokoro-82M-v1.0-ONNX",
        ["onnx/model.onnx", "onnx/model_quantized.onnx"],
    ),
    "whisper": (
        "Xenova/whisper-tiny",
        [
            "onnx/encoder_model.onnx",
            "onnx/decoder_model_merged.onnx",
            "added_tokens.json",
            "config.json",
            "vocab.json",
        ],
    ),
    "minilm": (
        "Xenova/all-MiniLM-L6-v2",
        [
            "onnx/model.onnx",
            "config.json",
            "special_tokens_map.json",
            "tokenizer.json",
            "tokenizer_config.json",
        ],
    ),
}
VOICE = FOLDER / "piper" / Path(_VOICE).name


def _download() -> None:
    from huggingface_hub import hf_hub_download

    for folder, (repository, files) in _DOWNLOADS.items():
        (FOLDER / folder).mkdir()
        for file in files:
            (FOLDER / folder / Path(file).name).symlink_to(hf_hub_download(repository, file))
    # Kokoro's own voices are not in its repository's ONNX folder. Any style vector makes speech.
    style = 0.1 * np.random.default_rng(0).standard_normal((1, 1, 256), np.float32)
    np.savez(FOLDER / "kokoro" / "voices.npz", plain=style.repeat(510, axis=0))


def _draw_pictures() -> None:
    from PIL import Image, ImageDraw, ImageFont
    from sklearn.datasets import load_sample_image

    font = ImageFont.load_default(22)
    for number, size in enumerate([(1000, 400), (1100, 700), (960, 1200)]):
        page = Image.new("RGB", size, "white")
        for row, top in enumerate(range(30, size[1] - 40, 70)):
            sentence = SENTENCES[(number + row) % len(SENTENCES)]
            ImageDraw.Draw(page).text((30, top), sentence, "black", font)
        page.save(FOLDER / f"page{number}.png")
    table = Image.new("RGB", (620, 260), "white")
    for row, column in np.ndindex(4, 3):
        left, top = 10 + 200 * column, 10 + 60 * row
        ImageDraw.Draw(table).rectangle((left, top, left + 200, top + 60), outline="black")
        ImageDraw.Draw(table).text((left + 20, top + 15), f"Item {row}{column}", "black", font)
    table.save(FOLDER / "table.png")
    for name in ("china", "flower"):
        Image.fromarray(load_sample_image(f"{name}.jpg")).save(FOLDER / f"{name}.png")


def _speak() -> None:
    from piper import PiperVoice
    from scipy.signal import resample_poly

    voice = PiperVoice.load(VOICE)
    clips: dict[str, Any] = {}
    for number, sentence in enumerate(SENTENCES):
        (chunk,) = voice.synthesize(sentence)
        clip = resample_poly(chunk.audio_float_array, SAMPLE_RATE, chunk.sample_rate)
        clips[str(number)] = np.pad(0.7 * clip, SAMPLE_RATE // 2).astype(np.float32)
    np.savez(FOLDER / "speech.npz", **clips)


def _train() -> None:
    from skl2onnx import to_onnx
    from sklearn import datasets, ensemble, linear_model, neural_network, preprocessing, svm
    from sklearn.decomposition import PCA
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline

    pixels, digits = datasets.load_digits(return_X_y=True)
    pixels = pixels.astype(np.float32)
    words = np.array(
        ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    )
    pipelines: dict[str, tuple[list[Any], Any]] = {
        "forest": ([ensemble.RandomForestClassifier(random_state=0)], words[digits]),
        "boosting": ([SimpleImputer(), ensemble.GradientBoostingRegressor(random_state=0)], digits),
        "logistic": ([preprocessing.StandardScaler(), linear_model.LogisticRegression()], digits),
        "svm": ([preprocessing.MinMaxScaler(), svm.SVC(probability=True, random_state=0)], digits),
        "perceptron": (
            [preprocessing.Normalizer(), PCA(32), neural_network.MLPClassifier(random_state=0)],
            digits,
        ),
    }
    for name in PIPELINES:
        steps, labels = pipelines[name]
        pipeline = make_pipeline(*steps).fit(pixels[::2], labels[::2])
        (FOLDER / f"{name}.onnx").write_bytes(to_onnx(pipeline, pixels[:1]).SerializeToString())
    np.save(FOLDER / "digits.npy", pixels[1::2])


def _optimise() -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    fused = optimize_model(str(FOLDER / "minilm" / "model.onnx"), num_heads=12, hidden_size=384)
    fused.save_model_to_file(str(FOLDER / "minilm" / "optimised.onnx"))


def make_missing() -> None:
    if (FOLDER / "complete").exists():
        return
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    for step in (_download, _draw_pictures, _speak, _train, _optimise):
        step()
    (FOLDER / "complete").touch()


if __name__ == "__main__":
    make_missing()
