"""Published architectures, through torch.compile and through a .pt2 file."""

import functools

import numpy as np
import pytest
import timm
import torch
import transformers
from torch.utils._pytree import tree_leaves

from bench.accuracy import TOLERANCE, relative_error
from bench.export import text, vision
from bench.export.architectures import ARCHITECTURES
from bench.export.cache import NETWORKS
from bench.export.network import Network


def _published_timm(name):
    return Network(timm.create_model(name, pretrained=True), {"image": _image()}, ["logits"])


def _published(loader, repository, inputs, outputs, **options):
    model = loader.from_pretrained(repository, dtype=torch.float32, **options)
    arrays = inputs()
    return Network(text.NamedCall(model, list(arrays), outputs), arrays, outputs)


def _image():
    return vision.torchvision_classifier("squeezenet1_1").inputs["image"]


def _pixels():
    return {"pixel_values": _image()}


def _translation():
    tokens = text.sample_tokens("google-t5/t5-small")
    return tokens | {"decoder_input_ids": tokens["input_ids"][:, :9].copy()}


def _waveform():
    return {"input_values": np.random.default_rng(0).normal(size=(1, 16000)).astype(np.float32)}


def _from(loader, *arguments, **options):
    return functools.partial(_published, getattr(transformers, loader), *arguments, **options)


WITH_PUBLISHED_WEIGHTS = {
    "timm-resnet18": functools.partial(_published_timm, "resnet18.a1_in1k"),
    "timm-resnet50": functools.partial(_published_timm, "resnet50.a1_in1k"),
    "vit-base": _from(
        "AutoModelForImageClassification", "google/vit-base-patch16-224", _pixels, ["logits"]
    ),
    "dinov2-small": _from("AutoModel", "facebook/dinov2-small", _pixels, ["last_hidden_state"]),
    "detr": _from(
        "AutoModelForObjectDetection", "facebook/detr-resnet-50", _pixels, ["logits", "pred_boxes"]
    ),
    "t5-small": _from(
        "AutoModelForSeq2SeqLM", "google-t5/t5-small", _translation, ["logits"], use_cache=False
    ),
    "wav2vec2-base": _from("AutoModelForCTC", "facebook/wav2vec2-base-960h", _waveform, ["logits"]),
    "mpnet": functools.partial(text.encoder, "sentence-transformers/all-mpnet-base-v2"),
    "smollm2": functools.partial(text.decoder, "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "whisper-encoder": NETWORKS["held-out.whisper-encoder"],
    **{name: NETWORKS[name] for name in ("minilm-l6", "bert-base", "distilgpt2")},
}
WITH_SEEDED_WEIGHTS = {
    **{name: NETWORKS[name] for name in ("resnet18", "mobilenet-v2", "efficientnet-b0", "vit-s16")},
    **{
        name: functools.partial(vision.torchvision_classifier, name)
        for name in ("regnet_y_400mf", "mobilenet_v3_small")
    },
    **{
        name: functools.partial(vision.timm_classifier, name)
        for name in ("mobilevit_xxs", "poolformer_s12")
    },
    **{
        name: ARCHITECTURES[name]
        for name in (
            "densenet",
            "convnext",
            "shufflenet-v2",
            "swin",
            "deeplab-v3",
            "yolos",
            "whisper",
            "llama",
            "roberta",
        )
    },
}
MODELS = WITH_PUBLISHED_WEIGHTS | WITH_SEEDED_WEIGHTS
DYNAMIC = ["timm-resnet18", "mobilenet-v2", "convnext", "minilm-l6", "distilgpt2", "llama"]


def assert_agrees(actual, module, arguments):
    with torch.no_grad():
        expected = tree_leaves(module(*arguments))
    for got, wanted in zip(tree_leaves(actual), expected, strict=True):
        assert got.shape == wanted.shape
        assert relative_error(np.asarray(got), wanted.numpy()) <= TOLERANCE


def resized(arguments, batch, change):
    """Repeats the first sample, and shortens a text or the sides of an image."""
    cut = (
        each[:1, ..., :-change, : -2 * change] if each.dim() == 4 else each[:1, :-change]
        for each in arguments
    )
    return tuple(
        torch.cat([each.roll(i, -1) if each.dim() == 4 else each for i in range(batch)])
        for each in cut
    )


def run_file(tenon, program, all_arguments):
    """Compiles once from the command line, and yields the outputs for each of the arguments."""
    torch.export.save(program, "model.pt2")
    tenon.ok("compile", "model.pt2", "-o", "model.tenon")
    names = program.graph_signature.user_inputs
    for arguments in all_arguments:
        np.savez("inputs.npz", **dict(zip(names, arguments, strict=True)))
        tenon.ok("run", "model.tenon", "-i", "inputs.npz", "-o", "outputs.npz")
        with np.load("outputs.npz") as outputs:
            yield [outputs[name] for name in program.graph_signature.user_outputs]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_right_when_compiled_and_when_exported(name, tenon):
    network = MODELS[name]()
    module, arguments = network.module.eval(), network.arguments()
    with torch.no_grad():
        assert_agrees(
            torch.compile(module, backend="tenon", fullgraph=True)(*arguments), module, arguments
        )
    [outputs] = run_file(tenon, torch.export.export(module, arguments), [arguments])
    assert_agrees(outputs, module, arguments)


@pytest.mark.parametrize("name", DYNAMIC)
def test_one_compile_serves_every_size(name, tenon, compiles):
    network = MODELS[name]()
    module = network.module.eval()
    calls = [resized(network.arguments(), *each) for each in ((2, 1), (3, 5), (5, 3), (2, 7))]
    compiled = torch.compile(module, backend="tenon", fullgraph=True, dynamic=True)
    graphs = torch._dynamo.utils.counters["aot_autograd"]
    before = graphs["ok"]
    with torch.no_grad():
        for arguments in calls:
            assert_agrees(compiled(*arguments), module, arguments)
    assert len(compiles) == graphs["ok"] - before < len(calls)

    sizes = torch.export.ShapesCollection()
    for each in calls[0]:
        sizes[each] = dict.fromkeys(
            (0, 2, 3) if each.dim() == 4 else (0, 1), torch.export.Dim.DYNAMIC
        )
    program = torch.export.export(module, calls[0], dynamic_shapes=sizes)
    for outputs, arguments in zip(run_file(tenon, program, calls), calls, strict=True):
        assert_agrees(outputs, module, arguments)
