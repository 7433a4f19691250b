"""Image classifiers, with seeded random weights that behave like trained ones.

Default initialisation leaves biases at zero, norm scales at one and some outputs near zero. A
compiler that dropped a bias or folded a norm wrongly would still match on such a model.
"""

from collections.abc import Callable

import timm
import torch
import torchvision

from bench.export.network import Network, randomize

IMAGE_SIZE = 224
FRAMES = 8
CALIBRATION_IMAGES = 16


def torchvision_classifier(architecture: str) -> Network:
    return _classifier(torchvision.models.get_model(architecture, weights=None))


def timm_classifier(architecture: str) -> Network:
    return _classifier(timm.create_model(architecture, pretrained=False))


def segmenter(architecture: str) -> Network:
    module = torchvision.models.get_model(architecture, weights=None, weights_backbone=None)
    module.register_forward_hook(lambda _module, _inputs, results: results["out"])
    return _classifier(module)


def video_classifier(architecture: str) -> Network:
    def clips(count: int) -> torch.Tensor:
        frames = _random_images(count * FRAMES)[..., ::2, ::2]
        return frames.unflatten(0, (count, FRAMES)).transpose(1, 2).contiguous()

    return _classifier(torchvision.models.get_model(architecture, weights=None), clips)


def resnet(blocks: int) -> Network:
    """Returns ResNet-18, which has 8 blocks, at another depth."""
    models = torchvision.models.resnet
    return _classifier(models.ResNet(models.BasicBlock, [blocks // 4] * 4))


def _classifier(
    module: torch.nn.Module, draw: Callable[[int], torch.Tensor] | None = None
) -> Network:
    draw = draw or _random_images
    torch.manual_seed(0)
    with torch.no_grad():
        randomize(module)
        calibrate_batch_norms(module, draw(CALIBRATION_IMAGES))
    return Network(module, {"image": draw(1).numpy()}, ["logits"])


def _random_images(count: int) -> torch.Tensor:
    """Returns noise at several scales, so that images still differ after pooling."""
    octaves = [
        torch.nn.functional.interpolate(
            torch.randn(count, 3, side, side), size=IMAGE_SIZE, mode="bilinear"
        )
        for side in (4, 14, 56, IMAGE_SIZE)
    ]
    return torch.stack(octaves).sum(dim=0) / 2


def calibrate_batch_norms(module: torch.nn.Module, images: torch.Tensor) -> None:
    """Sets each batch norm's statistics to those that it sees on `images`."""
    module.eval()
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d | torch.nn.BatchNorm3d):
            layer.momentum = 1.0
            layer.train()
    module(images)
    module.eval()
