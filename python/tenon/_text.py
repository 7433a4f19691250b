"""From text and conversations to a language model's tokens, and back."""

import json
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tokenizers import Tokenizer

from tenon._chat import render
from tenon._errors import Error, InputError
from tenon._vocabulary import Definition, definition_of, replacing

Message = Mapping[str, Any]

# Those that end a turn in common chat formats. Many files do not list theirs.
_ENDS = ("<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|end|>", "<|endoftext|>", "<end_of_turn>")


class Text:
    """`language` is the attachment of that name."""

    def __init__(self, language: Mapping[str, Any]) -> None:
        self._language = language
        self._mark = "".join(chr(0xF0000 + secrets.randbits(15)) for _ in range(4))
        try:
            definition = _read_definition(language)
            controls = [token for token in definition["added_tokens"] if token["special"]]
            self._controls = {token["content"]: token["id"] for token in controls}
            # They are then found before normalising, so the mark hides one and then disappears.
            for token in controls:
                token["normalized"] = False
            steps = [replacing(self._mark, ""), definition.get("normalizer")]
            definition["normalizer"] = {
                "type": "Sequence",
                "normalizers": list(filter(None, steps)),
            }
            tokenizer = Tokenizer.from_str(json.dumps(definition))
            # The library's first releases, which transformers still needs, have no such step.
            self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        except Error:
            raise
        except Exception as error:  # The library raises no narrower kind.
            raise Error(f"the model's tokenizer is damaged ({error!r}); convert it again") from None
        self._openings = {name[:end] for name in self._controls for end in range(1, len(name))}
        self._longest = max(map(len, self._controls), default=0)
        self.ends_of_turn = {self._controls[name] for name in _ENDS if name in self._controls}

    def encode(self, text: str) -> list[int]:
        return self._encode(self._disarm(text), add_special_tokens=True)

    def encode_chat(self, messages: Sequence[Message]) -> list[int]:
        source = self._language.get("chat_template")
        if isinstance(source, list):
            source = next((each["template"] for each in source if each["name"] == "default"), None)
        if not source:
            raise Error("the model has no chat template; give it a prompt as plain text")
        names = {f"{role}_token": self._spelling_of(role) for role in ("bos", "eos")}
        return self._encode(render(source, self._disarm(messages), names), add_special_tokens=False)

    def decode(self, tokens: Sequence[int]) -> str:
        text: str = self._tokenizer.decode(list(tokens))
        return text

    def stream(self, earlier: Sequence[int], tokens: Iterable[int]) -> Iterator[str]:
        """Yields text as soon as it has whole characters. A token's text may depend on the last."""
        most_held = 8
        context, held = list(earlier[-most_held:]), []
        for token in tokens:
            held.append(token)
            text = self._continuation(context, held)
            if text and (not text.endswith("\ufffd") or len(held) >= most_held):
                yield text
                context, held = held, []
        if rest := self._continuation(context, held):
            yield rest

    def _continuation(self, context: list[int], tokens: list[int]) -> str:
        before, whole = self.decode(context), self.decode(context + tokens)
        return whole[len(before) :] if whole.startswith(before) else self.decode(tokens)

    def _encode(self, text: str, *, add_special_tokens: bool) -> list[int]:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InputError(f"the text is not valid Unicode ({error}); save it as UTF-8") from None
        return list(self._tokenizer.encode(text, add_special_tokens=add_special_tokens).ids)

    def _disarm(self, value: Any) -> Any:  # noqa: ANN401
        """Marks each control token in any string, and each start of one that ends a string."""
        if isinstance(value, Mapping):
            return {self._disarm(key): self._disarm(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._disarm(item) for item in value]
        if not isinstance(value, str):
            return value
        for name in self._controls:
            while len(name) > 1 and name in value:
                value = value.replace(name, name[0] + self._mark + name[1:])
        end = len(value.rstrip())
        starts = [
            i for i in range(max(end - self._longest, 0), end) if value[i:end] in self._openings
        ]
        for start in reversed(starts):
            value = value[: start + 1] + self._mark + value[start + 1 :]
        return value

    def _spelling_of(self, role: str) -> str:
        number = self._language.get("gguf", {}).get(f"{role}_token_id")
        if number is not None:
            return self._tokenizer.id_to_token(number) or ""
        token = self._language.get(f"{role}_token") or ""
        return str(token["content"] if isinstance(token, dict) else token)


def _read_definition(language: Mapping[str, Any]) -> Definition:
    if "gguf" in language:
        return definition_of(language["gguf"])
    if "tokenizer" not in language:
        raise Error("the model's folder had no tokenizer.json; add it, or give token ids")
    definition: Definition = json.loads(language["tokenizer"])
    return definition | {"truncation": None, "padding": None}
