"""Speech models."""

import torch
import transformers

from bench.export.network import Network, randomize
from bench.export.text import NamedCall


def recogniser(repository: str) -> Network:
    """Returns a model like wav2vec2 with its published weights, for sound of any length."""
    model = transformers.AutoModelForCTC.from_pretrained(repository, dtype=torch.float32)
    inputs, outputs = {"input_values": torch.randn(1, 16_000).numpy()}, ["logits"]
    axes = {"input_values": {0: "batch_size", 1: "sequence_length"}}
    return Network(NamedCall(model, list(inputs), outputs), inputs, outputs, axes)


def whisper_encoder() -> Network:
    """Returns Whisper-tiny's encoder, with seeded random weights, on its 30 seconds of sound."""
    config = transformers.WhisperConfig()
    encoder = transformers.WhisperModel(config).encoder
    torch.manual_seed(0)
    with torch.no_grad():
        randomize(encoder)
    features = torch.randn(1, config.num_mel_bins, 2 * config.max_source_positions)
    inputs, outputs = {"input_features": features.numpy()}, ["last_hidden_state"]
    return Network(NamedCall(encoder, list(inputs), outputs), inputs, outputs)
