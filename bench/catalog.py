"""The benchmark's models, and the cache that holds their exports."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Exporter = Literal["dynamo", "torchscript"]


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tenon" / "bench"


@dataclass(frozen=True)
class Model:
    name: str
    title: str

    @property
    def onnx_path(self) -> Path:
        return cache_directory() / f"{self.name}.onnx"

    @property
    def inputs_path(self) -> Path:
        return cache_directory() / f"{self.name}.inputs.npz"

    def is_cached(self) -> bool:
        return self.onnx_path.exists() and self.inputs_path.exists()


BENCHMARK_MODELS = {
    model.name: model
    for model in (
        Model("resnet18", "ResNet-18"),
        Model("resnet50", "ResNet-50"),
        Model("mobilenet-v2", "MobileNetV2"),
        Model("efficientnet-b0", "EfficientNet-B0"),
        Model("vit-s16", "ViT-S/16"),
        Model("minilm-l6", "MiniLM-L6"),
        Model("bert-base", "BERT-base"),
        Model("distilgpt2", "DistilGPT-2"),
    )
}


@dataclass(frozen=True)
class Batched(Model):
    source: Model
    batch: int


BATCHED_MODELS = [
    Batched(f"{model.name}.batch-8", model.title, model, 8) for model in BENCHMARK_MODELS.values()
]


@dataclass(frozen=True)
class Opened(Model):
    """With every size that the architecture allows left open, and the same sample inputs."""

    source: Model


OPENED_MODELS = [
    Opened(f"{model.name}.open", model.title, model) for model in BENCHMARK_MODELS.values()
]

# No rule of the compiler may be made by profiling these: they show whether its gains carry over.
HELD_OUT_MODELS = [
    Model("held-out.densenet121", "DenseNet-121"),
    Model("held-out.convnext-t", "ConvNeXt-T"),
    Model("held-out.swin-t", "Swin-T"),
    Model("held-out.whisper-encoder", "Whisper-tiny encoder"),
    Model("held-out.efficientnet-v2-s", "EfficientNetV2-S"),
    Model("held-out.inception-v3", "Inception-v3"),
    Model("held-out.poolformer-s12", "PoolFormer-S12"),
    Model("held-out.rexnet-100", "ReXNet-1.0"),
    Model("held-out.fcn-resnet50", "FCN-ResNet-50"),
    Model("held-out.mc3-18", "MC3-18"),
]


@dataclass(frozen=True)
class Stack(Model):
    """A model that is only compiled, to see how the cost grows with its depth."""

    kind: Literal["resnet", "encoder"]
    depth: int


# Each kind at its usual depth, and at ten times that.
STACKS = [
    *(Stack(f"resnet-{n}", f"ResNet of {n} blocks", "resnet", n) for n in (8, 80)),
    *(Stack(f"encoder-{n}", f"MiniLM of {n} layers", "encoder", n) for n in (6, 60)),
]

# Used as its publisher exported it, with symbolic dims. It is tested, and not timed.
PUBLISHED_MINILM = Model("xenova-minilm", "Xenova/all-MiniLM-L6-v2")


@dataclass(frozen=True)
class Export(Model):
    """An architecture, which is the title, as one of PyTorch's exporters writes it."""

    exporter: Exporter


def _exports(architectures: str, *exporters: Exporter) -> list[Export]:
    return [
        Export(f"{architecture}.{exporter}", architecture, exporter)
        for architecture in architectures.split()
        for exporter in exporters or ("dynamo", "torchscript")
    ]


# These are tested too, and not timed.
ARCHITECTURE_EXPORTS = [
    *_exports("densenet convnext shufflenet-v2 swin deeplab-v3 segformer yolos"),
    # Dynamo cannot export these, whose code branches on the number of boxes.
    *_exports("faster-rcnn retinanet ssd", "torchscript"),
    *_exports("wav2vec2 whisper t5 llama roberta"),
]
DECODING_STEPS = _exports("distilgpt2-step")
