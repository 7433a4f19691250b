"""Models with published weights, and their samples, in the cache."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import timm
import torch
import transformers

from bench.catalog import Model, cache_directory
from bench.export.cache import MINILM_REPOSITORY, add_to_cache
from bench.export.network import Network
from bench.export.text import NamedCall
from bench.quantize import samples
from bench.tensors import Tensors, save_tensors

SENTIMENT_REPOSITORY = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TOKEN_INPUTS = ["input_ids", "attention_mask"]


@dataclass(frozen=True)
class Trained(Model):
    """Its one output is "logits" if it is a classifier."""

    load: Callable[[], torch.nn.Module]
    output: str
    read_samples: Callable[[], tuple[list[Tensors], list[Tensors]]]
    is_transformer: bool = False

    def sample_paths(self, use: str) -> list[Path]:
        return sorted((cache_directory() / f"{self.name}.{use}").glob("*.npz"))

    def prepare(self) -> None:
        if self.is_cached():
            return
        both = self.read_samples()
        for use, each in zip(("calibration", "test"), both, strict=True):
            folder = cache_directory() / f"{self.name}.{use}"
            folder.mkdir(parents=True, exist_ok=True)
            for number, sample in enumerate(each):
                save_tensors(folder / f"{number:03}.npz", sample)
        add_to_cache(self, {self.name: lambda: Network(self.load(), both[1][0], [self.output])})


def _timm(name: str, title: str, weights: str) -> Trained:
    load = partial(timm.create_model, weights, pretrained=True)
    return Trained(f"trained.{name}", title, load, "logits", samples.photographs)


def _transformer(name: str, title: str, repository: str, output: str) -> Trained:
    is_text = "dino" not in repository

    def load() -> torch.nn.Module:
        kind = "AutoModelForSequenceClassification" if output == "logits" else "AutoModel"
        model = getattr(transformers, kind).from_pretrained(repository, dtype=torch.float32)
        return NamedCall(model, TOKEN_INPUTS if is_text else ["pixel_values"], [output])

    read = partial(samples.texts, repository) if is_text else samples.photographs
    return Trained(f"trained.{name}", title, load, output, read, is_transformer=True)


# The goals are over these.
MAIN_MODELS = [
    _timm("resnet50", "ResNet-50", "resnet50.a1_in1k"),
    _timm("resnet18", "ResNet-18", "resnet18.a1_in1k"),
    _transformer("dinov2", "DINOv2-small", "facebook/dinov2-small", "last_hidden_state"),
    _transformer("minilm", "MiniLM-L6", MINILM_REPOSITORY, "last_hidden_state"),
    _transformer("distilbert", "DistilBERT", SENTIMENT_REPOSITORY, "logits"),
]
MODELS = {
    model.name.removeprefix("trained."): model
    for model in (*MAIN_MODELS, _timm("mobilenet-v2", "MobileNetV2", "mobilenetv2_100.ra_in1k"))
}
