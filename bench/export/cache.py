"""Puts a model and its sample inputs into the cache."""

import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import huggingface_hub

from bench.catalog import PUBLISHED_MINILM, Batched, Export, Model, Opened, Stack, cache_directory
from bench.export import speech, text, vision
from bench.export.architectures import ARCHITECTURES
from bench.export.downloads import fetch
from bench.export.network import Network
from bench.published import Published
from bench.tensors import save_tensors

MINILM_REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"

NETWORKS: dict[str, Callable[[], Network]] = {
    "resnet18": partial(vision.torchvision_classifier, "resnet18"),
    "resnet50": partial(vision.torchvision_classifier, "resnet50"),
    "mobilenet-v2": partial(vision.torchvision_classifier, "mobilenet_v2"),
    "efficientnet-b0": partial(vision.torchvision_classifier, "efficientnet_b0"),
    "vit-s16": partial(vision.timm_classifier, "vit_small_patch16_224"),
    "minilm-l6": partial(text.encoder, MINILM_REPOSITORY),
    "bert-base": partial(text.encoder, "google-bert/bert-base-uncased"),
    "distilgpt2": partial(text.decoder, "distilbert/distilgpt2"),
    "held-out.densenet121": partial(vision.torchvision_classifier, "densenet121"),
    "held-out.convnext-t": partial(vision.torchvision_classifier, "convnext_tiny"),
    "held-out.swin-t": partial(vision.torchvision_classifier, "swin_t"),
    "held-out.whisper-encoder": speech.whisper_encoder,
    "held-out.efficientnet-v2-s": partial(vision.torchvision_classifier, "efficientnet_v2_s"),
    "held-out.inception-v3": partial(vision.timm_classifier, "inception_v3"),
    "held-out.poolformer-s12": partial(vision.timm_classifier, "poolformer_s12"),
    "held-out.rexnet-100": partial(vision.timm_classifier, "rexnet_100"),
    "held-out.fcn-resnet50": partial(vision.segmenter, "fcn_resnet50"),
    "held-out.mc3-18": partial(vision.video_classifier, "mc3_18"),
}

STACKED_NETWORKS: dict[str, Callable[[int], Network]] = {
    "resnet": vision.resnet,
    "encoder": lambda layers: text.random_encoder(
        hidden_size=384, intermediate_size=1536, num_hidden_layers=layers
    ),
}

# The same architectures, where nothing can be downloaded.
OFFLINE_NETWORKS: dict[str, Callable[[], Network]] = {
    **NETWORKS,
    "minilm-l6": partial(STACKED_NETWORKS["encoder"], 6),
    "bert-base": text.random_encoder,
    "distilgpt2": partial(text.random_decoder, n_layer=6),
}


def add_to_cache(model: Model, networks: Mapping[str, Callable[[], Network]] = NETWORKS) -> None:
    """Replaces any cached copy. An interrupted call leaves nothing that looks complete."""
    print(f"Preparing {model.title} in {cache_directory()}", file=sys.stderr)
    cache_directory().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_directory()) as directory:
        staging = Path(directory)
        onnx_path = staging / model.onnx_path.name
        if isinstance(model, Published):
            fetch(model, onnx_path)
            inputs = next(model.feeds())
        elif model == PUBLISHED_MINILM:
            onnx_path.symlink_to(huggingface_hub.hf_hub_download(model.title, "onnx/model.onnx"))
            inputs = text.sample_tokens(MINILM_REPOSITORY)
        elif isinstance(model, Export):
            network = ARCHITECTURES[model.title]()
            network.export(onnx_path, model.exporter)
            inputs = network.inputs
        elif isinstance(model, Stack):
            network = STACKED_NETWORKS[model.kind](model.depth)
            # Dynamo takes minutes over the deep ones.
            network.export(onnx_path, "torchscript")
            inputs = network.inputs
        elif isinstance(model, Opened):
            network = networks[model.source.name]()
            network.opened().export(onnx_path)
            inputs = network.inputs
        elif isinstance(model, Batched):
            network = networks[model.source.name]().batched(model.batch)
            network.export(onnx_path)
            inputs = network.inputs
        else:
            network = networks[model.name]()
            network.export(onnx_path)
            inputs = network.inputs
        save_tensors(staging / model.inputs_path.name, inputs)

        model.onnx_path.unlink(missing_ok=True)
        for path in sorted(staging.iterdir(), key=lambda path: path == onnx_path):
            path.replace(cache_directory() / path.name)
