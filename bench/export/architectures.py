"""Small instances of many architectures, with seeded weights. They are tested, and not timed."""

from collections.abc import Callable
from functools import partial

import torch
import transformers
from torchvision import models, ops
from torchvision.models import convnext, detection
from torchvision.models.detection import anchor_utils, backbone_utils, faster_rcnn, ssd
from torchvision.models.segmentation import deeplabv3

from bench.export.network import Network, randomize
from bench.export.text import NamedCall
from bench.export.vision import calibrate_batch_norms

BATCH = 2
TOKENS = 12
VOCABULARY = 100
SIDE = 64
CLASSES = 4

Axes = dict[str, dict[int, str]]
ANY_BATCH: Axes = {"image": {0: "batch"}}
ANY_IMAGE: Axes = {"image": {0: "batch", 2: "height", 3: "width"}}
ANY_TEXT = {0: "batch", 1: "seq"}
ENCODER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
ENCODER |= {"intermediate_size": 64}
BOTH_HALVES = {
    f"{half}_{size}": value
    for half in ("encoder", "decoder")
    for size, value in (("layers", 1), ("attention_heads", 4), ("ffn_dim", 64))
} | {"d_model": 32}


def _seeded(module: torch.nn.Module) -> torch.nn.Module:
    torch.manual_seed(0)
    with torch.no_grad():
        randomize(module)
    return module.eval()


def _on_images(module: torch.nn.Module, axes: Axes) -> Network:
    with torch.no_grad():
        calibrate_batch_norms(_seeded(module), torch.randn(8, 3, SIDE, SIDE))
    return Network(module, {"image": torch.randn(BATCH, 3, SIDE, SIDE).numpy()}, ["out"], axes)


def _small_resnet() -> torch.nn.Module:
    return models.ResNet(models.resnet.BasicBlock, [1, 1, 1, 1])


def _densenet() -> Network:
    return _on_images(models.DenseNet(8, (2, 2), 16, num_classes=CLASSES), ANY_IMAGE)


def _convnext() -> Network:
    blocks = [convnext.CNBlockConfig(16, 32, 1), convnext.CNBlockConfig(32, None, 1)]
    return _on_images(models.ConvNeXt(blocks, num_classes=CLASSES), ANY_IMAGE)


def _shufflenet() -> Network:
    return _on_images(models.ShuffleNetV2([2, 1, 1], [8, 16, 32, 64, 64], CLASSES), ANY_BATCH)


def _swin() -> Network:
    return _on_images(models.SwinTransformer([4, 4], 16, [2, 1], [2, 4], [4, 4]), {})


def _deeplab() -> Network:
    backbone = models._utils.IntermediateLayerGetter(_small_resnet(), {"layer2": "out"})
    head = deeplabv3.DeepLabHead(128, CLASSES, (2, 4))
    return _on_images(deeplabv3.DeepLabV3(backbone, head), ANY_BATCH)


class _OneImage(torch.nn.Module):  # type: ignore[misc]  # mypy does not see torch.
    def __init__(self, detector: torch.nn.Module) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        found = self.detector([image])[0]
        return found["boxes"], found["scores"], found["labels"]


def _detector(module: torch.nn.Module) -> Network:
    module = _seeded(_OneImage(module))
    image = torch.rand(3, SIDE, SIDE).numpy()
    return Network(module, {"image": image}, ["boxes", "scores", "labels"])


def _pyramid() -> torch.nn.Module:
    layers = {"layer1": "0", "layer2": "1"}
    return backbone_utils.BackboneWithFPN(_small_resnet(), layers, [64, 128], 16)


def _anchors() -> torch.nn.Module:
    return anchor_utils.AnchorGenerator(((8,), (16,), (32,)), ((0.5, 1.0),) * 3)


def _faster_rcnn() -> Network:
    return _detector(
        detection.FasterRCNN(
            _pyramid(),
            min_size=SIDE,
            max_size=SIDE,
            rpn_anchor_generator=_anchors(),
            rpn_pre_nms_top_n_test=50,
            rpn_post_nms_top_n_test=30,
            box_roi_pool=ops.MultiScaleRoIAlign(["0", "1"], 3, 2, canonical_scale=64),
            box_head=faster_rcnn.TwoMLPHead(16 * 3 * 3, 32),
            box_predictor=faster_rcnn.FastRCNNPredictor(32, CLASSES),
            box_score_thresh=0.3,
        )
    )


def _retinanet() -> Network:
    options = {"min_size": SIDE, "max_size": SIDE, "score_thresh": 0.6, "topk_candidates": 40}
    return _detector(
        detection.RetinaNet(_pyramid(), CLASSES, anchor_generator=_anchors(), **options)
    )


def _ssd() -> Network:
    backbone = _pyramid()
    backbone.out_channels = [16] * 3
    boxes = anchor_utils.DefaultBoxGenerator([[2]] * 3)
    return _detector(
        ssd.SSD(backbone, boxes, (SIDE, SIDE), CLASSES, score_thresh=0.5, topk_candidates=40)
    )


def _transformer(
    model: torch.nn.Module, inputs: dict[str, torch.Tensor], outputs: list[str], axes: Axes
) -> Network:
    arrays = {name: tensor.numpy() for name, tensor in inputs.items()}
    return Network(NamedCall(_seeded(model), list(inputs), outputs), arrays, outputs, axes)


def _noise(*shape: int) -> torch.Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def _tokens(length: int = TOKENS) -> torch.Tensor:
    generator = torch.Generator().manual_seed(length)
    return torch.randint(3, VOCABULARY, (BATCH, length), generator=generator)


def _language_model(model: torch.nn.Module, output: str = "logits") -> Network:
    mask = (torch.arange(TOKENS) < torch.tensor([[TOKENS], [TOKENS - 3]])).long()
    inputs = {"input_ids": _tokens(), "attention_mask": mask}
    axes = dict.fromkeys(inputs, ANY_TEXT)
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = _tokens(7)
        axes["decoder_input_ids"] = {0: "batch", 1: "target"}
    return _transformer(model, inputs, [output], axes)


def _t5() -> Network:
    config = transformers.T5Config(
        vocab_size=VOCABULARY, d_model=32, d_kv=8, d_ff=64, num_layers=1, num_heads=4
    )
    config.use_cache = False
    # Dynamo fails on the strides of T5's fused attention.
    config._attn_implementation = "eager"
    return _language_model(transformers.T5ForConditionalGeneration(config))


def _llama() -> Network:
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY, num_key_value_heads=2, use_cache=False, **ENCODER
    )
    return _language_model(transformers.LlamaForCausalLM(config))


def _roberta() -> Network:
    config = transformers.RobertaConfig(vocab_size=VOCABULARY, **ENCODER)
    return _language_model(transformers.RobertaForMaskedLM(config))


def _whisper() -> Network:
    special = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 0)
    config = transformers.WhisperConfig(
        vocab_size=VOCABULARY, max_source_positions=20, use_cache=False, **special, **BOTH_HALVES
    )
    inputs = {"input_features": _noise(BATCH, 80, 40), "decoder_input_ids": _tokens()}
    inputs["decoder_attention_mask"] = torch.ones(BATCH, TOKENS, dtype=torch.long)
    axes = dict.fromkeys(inputs, ANY_TEXT) | {"input_features": {0: "batch"}}
    model = transformers.WhisperForConditionalGeneration(config)
    return _transformer(model, inputs, ["logits"], axes)


def _wav2vec2() -> Network:
    config = transformers.Wav2Vec2Config(
        conv_dim=(16, 16),
        conv_stride=(5, 2),
        conv_kernel=(10, 3),
        num_conv_pos_embeddings=8,
        num_conv_pos_embedding_groups=2,
        **ENCODER,
    )
    inputs = {"input_values": _noise(BATCH, 400)}
    axes = {"input_values": {0: "batch", 1: "samples"}}
    return _transformer(transformers.Wav2Vec2ForCTC(config), inputs, ["logits"], axes)


def _on_pixels(model: torch.nn.Module, outputs: list[str]) -> Network:
    inputs = {"pixel_values": _noise(BATCH, 3, SIDE, SIDE)}
    return _transformer(model, inputs, outputs, {"pixel_values": {0: "batch"}})


def _segformer() -> Network:
    config = transformers.SegformerConfig(
        depths=[1] * 4, hidden_sizes=[8, 16, 20, 32], decoder_hidden_size=16, sr_ratios=[4, 2, 1, 1]
    )
    return _on_pixels(transformers.SegformerForSemanticSegmentation(config), ["logits"])


def _yolos() -> Network:
    config = transformers.YolosConfig(image_size=[96, 128], num_detection_tokens=10, **ENCODER)
    return _on_pixels(transformers.YolosForObjectDetection(config), ["logits", "pred_boxes"])


class _DecodingStep(torch.nn.Module):  # type: ignore[misc]  # mypy does not see torch.
    """Takes each layer's keys and values, and returns them with the new tokens' added."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ids, mask, *past = tensors
        cache = transformers.DynamicCache()
        for layer, pair in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(*pair, layer)
        logits = self.model(input_ids=ids, attention_mask=mask, past_key_values=cache).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def _decoding_step(repository: str) -> Network:
    model = transformers.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    parts = [
        f"{layer}.{part}" for layer in range(model.config.n_layer) for part in ("key", "value")
    ]
    past = _noise(1, model.config.n_head, 5, model.config.n_embd // model.config.n_head)
    inputs = {"input_ids": _tokens(3)[:1], "attention_mask": torch.ones(1, 8, dtype=torch.long)}
    inputs |= {f"past.{part}": past.clone() for part in parts}
    axes = {"input_ids": {1: "seq"}, "attention_mask": {1: "total"}}
    axes |= {f"past.{part}": {2: "past"} for part in parts}
    arrays = {name: tensor.numpy() for name, tensor in inputs.items()}
    outputs = ["logits", *(f"present.{part}" for part in parts)]
    return Network(_DecodingStep(model), arrays, outputs, axes)


ARCHITECTURES: dict[str, Callable[[], Network]] = {
    "densenet": _densenet,
    "convnext": _convnext,
    "shufflenet-v2": _shufflenet,
    "swin": _swin,
    "deeplab-v3": _deeplab,
    "segformer": _segformer,
    "faster-rcnn": _faster_rcnn,
    "retinanet": _retinanet,
    "ssd": _ssd,
    "yolos": _yolos,
    "wav2vec2": _wav2vec2,
    "whisper": _whisper,
    "t5": _t5,
    "llama": _llama,
    "roberta": _roberta,
    "distilgpt2-step": partial(_decoding_step, "distilbert/distilgpt2"),
}
