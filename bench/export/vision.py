"""Image classifiers, with seeded random weights that behave like trained ones.

Default initialisation leaves biases at zero, norm scales at one and some outputs near zero. A
compiler that dropped a bias or folded a norm wrongly would still match on such a model.
"""

import timm
import torch
import torchvision

from bench.export.network import Network, randomize

IMAGE_SIZE = 224
CALIBRATION_IMAGES = 16


def torchvision_classifier(architecture: str) -> Network:
    return _classifier(torchvision.models.get_model(architecture, weights=None))


def timm_classifier(architecture: str) -> Network:
    return _classifier(timm.create_model(architecture, pretrained=False))


def resnet(blocks: int) -> Network:
    """Returns ResNet-18, which has 8 blocks, at another depth."""
    models = torchvision.models.resnet
    return _classifier(models.ResNet(models.BasicBlock, [blocks // 4] * 4))


def _classifier(module: torch.nn.Module) -> Network:
    torch.manual_seed(0)
    with torch.no_grad():
        randomize(module)
        calibrate_batch_norms(module, _random_images(CALIBRATION_IMAGES))
    return Network(module, {"image": _random_images(1).numpy()}, ["logits"])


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
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.train()
    module(images)
    module.eval()
