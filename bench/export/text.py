"""Language models, with their published weights from huggingface.co or with seeded random ones."""

import numpy as np
import torch
import transformers

from bench.export.network import Network, randomize
from bench.tensors import Tensors

SEQUENCE_LENGTH = 128
RANDOM_TOKENS = 100
ENCODER_OUTPUTS = ["last_hidden_state", "pooler_output"]

# About 100 tokens, so that every model gets a mask with real padding.
SAMPLE_PASSAGES = (
    "A mortise and tenon joint connects two pieces of wood, most often at a right angle. The end of"
    " one piece is cut down to a tongue, which fits a hole chopped into the other. Carpenters have"
    " framed doors, tables and roofs this way for thousands of years.",
    "The joint may be glued, pinned or wedged in place. When it is cut with care it needs no nails,"
    " and it stays tight while the timber swells and shrinks with the seasons.",
)


class NamedCall(torch.nn.Module):  # type: ignore[misc]  # mypy does not see torch.
    """Gives a transformers model positional inputs and a tuple of outputs."""

    def __init__(self, model: torch.nn.Module, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model = model
        self.input_names = inputs
        self.output_names = outputs

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(**dict(zip(self.input_names, tensors, strict=True)))
        return tuple(result[name] for name in self.output_names)


def encoder(repository: str) -> Network:
    """Returns a BERT-like model: every token's embedding, and the pooled one."""
    model = transformers.AutoModel.from_pretrained(repository, dtype=torch.float32)
    return _network(model, sample_tokens(repository), ENCODER_OUTPUTS)


def decoder(repository: str) -> Network:
    """Returns a GPT-like model with its head: every position's logits, and no key-value cache."""
    model = transformers.AutoModelForCausalLM.from_pretrained(
        repository, dtype=torch.float32, use_cache=False
    )
    return _network(model, sample_tokens(repository), ["logits"])


def random_encoder(**sizes: int) -> Network:
    """Like `encoder`, with no download. `sizes` says how the model differs from BERT-base."""
    model = transformers.BertModel(transformers.BertConfig(**sizes))
    return _randomized(model, ["input_ids", "token_type_ids", "attention_mask"], ENCODER_OUTPUTS)


def random_decoder(**sizes: int) -> Network:
    """Like `decoder`, with no download. `sizes` says how the model differs from GPT-2."""
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, use_cache=False))
    return _randomized(model, ["input_ids", "attention_mask"], ["logits"])


def _randomized(model: torch.nn.Module, inputs: list[str], outputs: list[str]) -> Network:
    torch.manual_seed(0)
    with torch.no_grad():
        randomize(model)
        # At full strength, the residual branches leave every token with nearly the same output.
        for name, parameter in model.named_parameters():
            if name.endswith(("output.dense.weight", "c_proj.weight")):
                parameter.mul_((2 * model.config.num_hidden_layers) ** -0.5)
    position = torch.arange(SEQUENCE_LENGTH)[None]
    mask = position < RANDOM_TOKENS
    sample = {
        "input_ids": mask * torch.randint(model.config.vocab_size, mask.shape),
        "token_type_ids": mask & (position >= RANDOM_TOKENS // 2),
        "attention_mask": mask,
    }
    return _network(model, {name: sample[name].long().numpy() for name in inputs}, outputs)


def sample_tokens(repository: str) -> Tensors:
    """Returns the sample as the model's tokenizer encodes it, padded on the right."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    encoding = tokenizer(*SAMPLE_PASSAGES, padding="max_length", max_length=SEQUENCE_LENGTH)
    return {name: np.array([values], dtype=np.int64) for name, values in encoding.items()}


def _network(model: torch.nn.Module, inputs: Tensors, outputs: list[str]) -> Network:
    return Network(NamedCall(model, list(inputs), outputs), inputs, outputs)
