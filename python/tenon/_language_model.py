"""Language models."""

import itertools
import json
import operator
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

import tenon
from tenon._context import FilePath, expand_home
from tenon._errors import Error, InputError, UnavailableError
from tenon._forks import cached_property
from tenon._model import Model, load
from tenon._sampling import Sampler

if TYPE_CHECKING:
    from tenon._text import Text

Prompt = str | Sequence[Mapping[str, Any]] | Sequence[int]
Logits = npt.NDArray[np.float32]

_ARTIFACT_MAGIC = b"\x89TENON\r\n"


class LanguageModel:
    """A language model and one context of tokens. It is for one thread at a time.

    model: a GGUF file or an ONNX decoder's folder, with `tenon.compile`'s keywords; an artifact of
    either, with `tenon.load`'s; or a Model, whose weights several contexts can then share.
    """

    __module__ = "tenon"

    def __init__(self, model: FilePath | Model, **keywords: Any) -> None:  # noqa: ANN401
        self.model = _open(model, keywords)
        described = self.model._runner.description
        if "language" not in described["attachments"]:
            raise Error(
                "this is no language model; give a GGUF file, or the folder that holds an ONNX "
                "decoder with its config and tokenizer"
            )
        self._language = json.loads(self.model._runner.attachment("language"))
        self._session = self.model.session()
        self._tokens: list[int] = []
        self._generation: object = None
        limits = {dim["name"]: dim["max"] for dim in described["symbols"]}
        self._most_tokens, self._most_rows = (
            int(limits.get(size, size))
            for size in (port["shape"][0] for port in described["inputs"])
        )
        self.context_size: int = self._language["context"]
        self.vocabulary_size: int = described["outputs"][0]["shape"][1]

    @property
    def tokens(self) -> tuple[int, ...]:
        """Those that the context holds."""
        return tuple(self._tokens)

    @property
    def length(self) -> int:
        return len(self._tokens)

    def logits(self, ids: Sequence[int] | npt.NDArray[np.integer[Any]]) -> Logits:
        """Appends the tokens, and gives the scores of what follows each: [len(ids), vocabulary]."""
        tokens = self._checked(ids, self.length)
        self._generation = None
        logits = np.empty((len(tokens), self.vocabulary_size), np.float32)
        step = min(self._most_tokens, self._most_rows)
        for start in range(0, len(tokens), step):
            self._run(tokens[start : start + step], logits[start : start + step])
        return logits

    def rewind(self, length: int) -> None:
        """Keeps only the first tokens of the context."""
        self._session.rewind(length)
        self._generation = None
        del self._tokens[length:]

    def tokenize(self, prompt: Prompt) -> list[int]:
        """The tokens that `generate` starts from. No text in `prompt` becomes a control token."""
        if isinstance(prompt, str):
            return self._text.encode(prompt)
        if isinstance(prompt, bytes | Mapping):
            raise TypeError(f"a prompt is a str, or a list of messages or ids, not {prompt!r:.40}")
        items: list[Any] = list(prompt)
        if items and all(isinstance(item, Mapping) for item in items):
            return self._text.encode_chat(items)
        return list(map(operator.index, items))

    def detokenize(self, ids: Sequence[int]) -> str:
        """Leaves out control tokens."""
        return self._text.decode(ids)

    def generate(
        self,
        prompt: Prompt,
        max_tokens: int | None = 512,
        temperature: float = 0.0,
        seed: int | None = None,
        *,
        top_k: int = 0,
        top_p: float = 1.0,
    ) -> Iterator[str]:
        """Yields pieces of text, until the model ends its turn or has given `max_tokens`.

        prompt: text to continue, token ids, or messages such as {"role": "user", "content": "Hi"}
            to answer. It replaces the context, of which the part that it starts with is reused.
        temperature: 0 takes the likeliest token. Otherwise `seed` makes the draws repeatable.
        """
        tokens = self._checked(self.tokenize(prompt), 0)
        if not len(tokens):
            raise InputError("the prompt is empty; give at least one character or token")
        if max_tokens is not None and operator.index(max_tokens) < 0:
            raise InputError(f"max_tokens must be 0 or more, or None, not {max_tokens}")
        sampler = Sampler(temperature, top_k, top_p, seed)
        stops = self._text.ends_of_turn.union(self._language["stop_tokens"])
        chosen = itertools.islice(self._continue(tokens, sampler, stops), max_tokens)
        return self._text.stream(tokens.tolist(), chosen)

    def save(self, path: FilePath) -> None:
        """Writes the artifact, which carries the tokenizer and the chat template."""
        self.model.save(path)

    def _continue(
        self, prompt: npt.NDArray[np.int64], sampler: Sampler, stops: set[int]
    ) -> Iterator[int]:
        # The last token runs again in any case, for its logits.
        pairs = zip(self._tokens, prompt[:-1].tolist(), strict=False)
        self.rewind(sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))
        self._generation = own = object()
        logits = np.empty((1, self.vocabulary_size), np.float32)
        fresh = prompt[self.length :]
        while True:
            while len(fresh):
                part, fresh = fresh[: self._most_tokens], fresh[self._most_tokens :]
                self._run(part, logits[:0] if len(fresh) else logits)
            token = sampler.choose(logits[0])
            if token in stops:
                return
            yield token
            if self._generation is not own:
                raise Error(
                    "the context was changed during this generation; give each conversation its "
                    "own, with LanguageModel(other.model)"
                )
            fresh = self._checked([token], self.length)

    def _run(self, tokens: npt.NDArray[np.int64], logits: Logits) -> None:
        """Fills `logits` for as many of the last tokens as it has rows."""
        rows = np.arange(len(tokens) - len(logits), len(tokens))
        try:
            self._session.run({"tokens": tokens, "rows": rows}, {"logits": logits})
        finally:
            # An interrupt may come before the run's end or after it.
            self._tokens += tokens[: self._session.length - self.length].tolist()

    def _checked(self, ids: object, after: int) -> npt.NDArray[np.int64]:
        tokens = np.asarray(ids)
        if tokens.ndim != 1 or (tokens.size and tokens.dtype.kind not in "iu"):
            raise InputError(
                f"ids must be a list of integers, not {tokens.dtype}{list(tokens.shape)}"
            )
        if (unknown := tokens[(tokens < 0) | (tokens >= self.vocabulary_size)]).size:
            raise InputError(f"the token {unknown[0]} is not from 0 to {self.vocabulary_size - 1}")
        if after + len(tokens) > self.context_size:
            raise InputError(
                f"the context is full: it takes {self.context_size} tokens, and this needs "
                f"{after + len(tokens)}; use fewer, or compile with a larger context, as in "
                f"dims={{'context': N}} or --dim context=N"
            )
        return tokens.astype(np.int64)

    @cached_property
    def _text(self) -> "Text":
        try:
            from tenon._text import Text
        except ImportError as error:
            raise UnavailableError(
                f"text needs the package {error.name}; run pip install 'tenon-compiler[text]'"
            ) from None
        return Text(self._language)


def _open(model: FilePath | Model, keywords: dict[str, Any]) -> Model:
    if isinstance(model, Model):
        if keywords:
            raise TypeError(f"a Model is loaded already, and takes no {', '.join(keywords)}")
        return model
    path = Path(expand_home(model))
    if path.is_file() and os.access(path, os.R_OK):
        with path.open("rb") as file:
            if file.read(len(_ARTIFACT_MAGIC)) == _ARTIFACT_MAGIC or path.suffix == ".tenon":
                for name in keywords.keys() - (load.__kwdefaults__ or {}):
                    raise Error(
                        f"{path} is compiled already, so {name} cannot apply; give the model"
                    )
                return load(path, **keywords)
    return tenon.compile(path, **keywords)
