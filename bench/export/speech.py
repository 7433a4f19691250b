"""A speech model, with seeded random weights."""

import torch
import transformers

from bench.export.network import Network, randomize
from bench.export.text import NamedCall


def whisper_encoder() -> Network:
    """Returns Whisper-tiny's encoder, which the default sizes give, on its 30 seconds of sound."""
    config = transformers.WhisperConfig()
    encoder = transformers.WhisperModel(config).encoder
    torch.manual_seed(0)
    with torch.no_grad():
        randomize(encoder)
    features = torch.randn(1, config.num_mel_bins, 2 * config.max_source_positions)
    inputs, outputs = {"input_features": features.numpy()}, ["last_hidden_state"]
    return Network(NamedCall(encoder, list(inputs), outputs), inputs, outputs)
