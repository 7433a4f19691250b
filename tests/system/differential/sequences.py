"""Generators for recurrent layers, attention and signals."""

import numpy as np

from system.differential.draw import generates, type_code
from system.differential.images import floats

# With the number of parameters that each takes.
ACTIVATIONS = {"Tanh": 0, "Sigmoid": 0, "Softsign": 0, "HardSigmoid": 2, "ScaledTanh": 2}


@generates("GRU", "LSTM", "RNN")
def recurrent(d):
    gates, functions = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[d.operator]
    direction = d.pick("forward", "reverse", "bidirectional")
    ways = 2 if direction == "bidirectional" else 1
    steps, (batch, width, hidden) = d.pick(1, 3, 20), d.integers(1, 4, 3)
    activations = d.maybe([d.pick(*ACTIVATIONS) for _ in range(ways * functions)])
    parameters = [0.75] * sum(ACTIVATIONS[name] > 0 for name in activations or [])
    return d.node(
        floats(d, steps, batch, width),
        floats(d, ways, gates * hidden, width),
        floats(d, ways, gates * hidden, hidden) / 2,
        B=d.maybe(floats(d, ways, 2 * gates * hidden)),
        sequence_lens=d.maybe(np.array(d.integers(1, steps, batch), np.int32)),
        initial_h=d.maybe(floats(d, ways, batch, hidden)),
        initial_c=d.maybe(floats(d, ways, batch, hidden)),
        P=d.maybe(floats(d, ways, 3 * hidden)),
        hidden_size=hidden,
        direction=direction,
        activations=activations,
        activation_alpha=parameters or None,
        activation_beta=parameters or None,
        clip=d.maybe(0.8),
        linear_before_reset=d.flag(),
        input_forget=d.flag(),
        outputs=3,
    )


@generates("Attention")
def attention(d):
    batch, kv_heads, sharing = d.integers(1, 2, 3)
    queries, keys, size, value_size = d.integers(1, 5, 4)
    past, is_packed = d.pick(0, 3), d.flag()

    def heads(count, tokens, width):
        return floats(
            d, *([batch, tokens, count * width] if is_packed else [batch, count, tokens, width])
        )

    mask = floats(d, *d.pick([], [batch, 1]), queries, keys + past)
    if d.flag():
        mask = mask > -0.5
        mask[..., 0] = True
    return d.node(
        heads(kv_heads * sharing, queries, size),
        heads(kv_heads, keys, size),
        heads(kv_heads, keys, value_size),
        attn_mask=d.maybe(mask),
        past_key=floats(d, batch, kv_heads, past, size) if past else None,
        past_value=floats(d, batch, kv_heads, past, value_size) if past else None,
        q_num_heads=kv_heads * sharing if is_packed else None,
        kv_num_heads=kv_heads if is_packed else None,
        # ONNX Runtime takes a single query to come after every key.
        is_causal=d.flag() * (queries > 1),
        scale=d.maybe(0.3),
        outputs=3 if past else 1,
    )


@generates("RotaryEmbedding")
def rotary_embedding(d):
    batch, heads, tokens = d.integers(1, 3, 3)
    rotated, ids = d.maybe(4), d.maybe(d.random.integers(0, 9, [batch, tokens]))
    table = [*([batch, tokens] if ids is None else [9]), (rotated or 8) // 2]
    x = floats(d, *d.pick([batch, heads, tokens, 8], [batch, tokens, heads * 8]))
    options = {"interleaved": d.flag(), "rotary_embedding_dim": rotated, "num_heads": heads}
    return d.node(x, floats(d, *table), floats(d, *table), ids, **options)


@generates("DFT")
def fourier_transform(d):
    inverse, onesided = d.flag(), d.flag()
    parts = 1 + inverse if onesided else d.integer(1, 2)
    # Some lengths are too long for one matrix, and one of those is a prime.
    shape, axis = [2, 3, 2, parts], d.integer(1, 2)
    shape[axis] = d.pick(2, 7, 16, 600, 521)
    length = d.maybe(d.integer(1, 2 * shape[axis]))
    axis = d.pick(axis, axis - 4)
    return d.node(floats(d, *shape), length, axis=axis, inverse=inverse, onesided=onesided)


@generates("STFT")
def short_time_fourier_transform(d):
    onesided, length = d.flag(), d.pick(4, 7, 16)
    signal = floats(d, d.integer(1, 2), d.integer(16, 40), 1 if onesided else d.integer(1, 2))
    return d.node(signal, d.integer(1, 9), d.maybe(floats(d, length)), length, onesided=onesided)


@generates("BlackmanWindow", "HammingWindow", "HannWindow")
def window(d):
    dtype = type_code(d.pick(np.float32, np.float64))
    return d.node(d.integer(2, 40), periodic=d.flag(), output_datatype=dtype)


@generates("MelWeightMatrix")
def mel_weights(d):
    edges = np.float32(d.pick(0, 20, 300)), np.float32(d.pick(4000, 7600))
    return d.node(d.integer(1, 40), d.pick(16, 400, 511), 16000, *edges)
