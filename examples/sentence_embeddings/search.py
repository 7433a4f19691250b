"""Ranks sentences by their nearness in meaning to a question, with all-MiniLM-L6-v2.

pip install huggingface_hub tokenizers
python search.py "What do pandas eat?"
"""

import sys

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import tenon as ort  # With `import onnxruntime as ort`, the rest stays the same.

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "Bamboo makes up almost all of the diet of these black and white bears.",
    "A compiler translates a program into machine code.",
    "The train to Lyon leaves at nine.",
    "Knead the dough, and let it rise for an hour.",
]

tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
tokenizer.enable_padding()
session = ort.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"))


def embed(texts: list[str]) -> NDArray[np.float32]:
    """Returns a unit vector for each text: the mean of its tokens' states."""
    encodings = tokenizer.encode_batch(texts)
    ids = np.array([each.ids for each in encodings])
    mask = np.array([each.attention_mask for each in encodings])
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    (states,) = session.run(["last_hidden_state"], inputs)
    sums = (states * mask[..., None]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)


question = " ".join(sys.argv[1:]) or "What do pandas eat?"
similarities = embed(SENTENCES) @ embed([question])[0]
for similarity, sentence in sorted(zip(similarities, SENTENCES, strict=True), reverse=True):
    print(f"{similarity:8.4f}  {sentence}")
