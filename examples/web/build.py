"""Exports ResNet-18 and all-MiniLM-L6-v2 with their published weights, for the page beside this.

It needs the plugin `webgpu`, and the command `tenon` on the path.

pip install huggingface_hub onnxscript timm
python build.py site && python serve.py site
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import timm
import torch
from huggingface_hub import hf_hub_download

HERE = Path(__file__).resolve().parent
EMBEDDER = "Xenova/all-MiniLM-L6-v2"

site = Path(sys.argv[1])


def export(model: str | Path, name: str, *options: str) -> None:
    options += ("--config", str(HERE / "tenon.toml"), "-o", str(site / f"{name}.tenon"))
    subprocess.run(["tenon", "compile", model, "--export", site, *options], check=True)


site.mkdir(parents=True, exist_ok=True)
for name in ("index.html", "page.mjs", "word-pieces.mjs"):
    shutil.copy(HERE / name, site)

network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "classifier.onnx"
    names = {"input_names": ["image"], "output_names": ["scores"]}
    torch.onnx.export(network, (torch.zeros(1, 3, 224, 224),), path, verbose=False, **names)
    export(path, "classifier")
classes = timm.data.ImageNetInfo()
labels = [classes.index_to_description(index) for index in range(1000)]
(site / "labels.json").write_text(json.dumps(labels))

export(hf_hub_download(EMBEDDER, "onnx/model.onnx"), "embedder", "--dim", "batch_size=1")
tokenizer = json.loads(Path(hf_hub_download(EMBEDDER, "tokenizer.json")).read_bytes())
(site / "vocabulary.json").write_text(json.dumps(tokenizer["model"]["vocab"]))
