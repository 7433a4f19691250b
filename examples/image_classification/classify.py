"""Says what photographs show, with ResNet-18 and its published ImageNet weights.

pip install pillow timm onnxscript
python classify.py photo.jpg ...
"""

import sys
from pathlib import Path

import timm
import torch
from PIL import Image

import tenon

ARTIFACT = Path("resnet18.tenon")

network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
labels = timm.data.ImageNetInfo()

# Compile once. The artifact holds the weights, and needs neither PyTorch nor the compiler to run.
if not ARTIFACT.exists():
    exported = torch.onnx.export(network, (torch.zeros(1, 3, 224, 224),), verbose=False)
    tenon.compile(exported.model_proto).save(ARTIFACT)
model = tenon.load(ARTIFACT)

for path in sys.argv[1:]:
    image = prepare(Image.open(path).convert("RGB"))
    scores = model(image[None])  # It reads PyTorch's tensor in place, and returns NumPy's.
    best = torch.from_numpy(scores[0]).softmax(0).topk(3)
    print(path)
    for probability, index in zip(best.values.tolist(), best.indices.tolist(), strict=True):
        print(f"  {probability:.4f}  {labels.index_to_description(index)}")
