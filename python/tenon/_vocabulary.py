"""Turns the vocabulary in a GGUF file into the contents of a tokenizer.json."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from tenon._errors import Error

Definition = dict[str, Any]


class _Kind(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4


class _Splitting(NamedTuple):
    """How byte-level BPE cuts text into words. A file only names this."""

    patterns: tuple[str, ...]
    keeps_known_words: bool = False
    starts_with_bos: bool = False


_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_ENDINGS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)"


def _words(digits: str) -> tuple[str, ...]:
    return (rf"{_ENDINGS}|{_LEAD}\p{{L}}+|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}",)


def _cased_words(digits: str, ending: str = "") -> tuple[str, ...]:
    words = f"{_LEAD}{_UPPER}*{_LOWER}+{ending}|{_LEAD}{_UPPER}+{_LOWER}*{ending}"
    return (rf"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}",)


_LLAMA3 = _Splitting(_words(r"\p{N}{1,3}"), keeps_known_words=True, starts_with_bos=True)
_QWEN2 = _Splitting(_words(r"\p{N}"))
_SPLITTINGS = {
    "dbrx": _Splitting(_LLAMA3.patterns),
    "deepseek-r1-qwen": _QWEN2,
    "gpt-2": _Splitting((_GPT2,)),
    "gpt-4o": _Splitting(_cased_words(r"\p{N}{1,3}", f"{_ENDINGS}?")),
    "llama-bpe": _LLAMA3,
    "llama-v3": _LLAMA3,
    "llama3": _LLAMA3,
    "qwen2": _QWEN2,
    "smaug-bpe": _Splitting(_LLAMA3.patterns),
    "smollm": _Splitting((r"\p{N}", _GPT2)),
    "tekken": _Splitting(_cased_words(r"\p{N}"), keeps_known_words=True, starts_with_bos=True),
}
_SPACE_MARK = "\u2581"


def definition_of(keys: Mapping[str, Any]) -> Definition:
    """`keys` are the file's that start with "tokenizer.ggml.", without that, and its `name`."""
    kind = keys.get("model")
    if kind not in ("gpt2", "llama"):
        raise Error(f"the model's tokenizer is {kind!r}, not 'gpt2' or 'llama'; give it token ids")
    tokens: list[str] = keys["tokens"]
    kinds: list[int] = keys.get("token_type") or [_Kind.NORMAL] * len(tokens)
    ids = {token: number for number, token in enumerate(tokens)}
    if kind == "gpt2":
        splitting = _splitting_named(keys.get("pre"))
        definition, adds_bos = (
            _byte_level(ids, keys["merges"], splitting),
            splitting.starts_with_bos,
        )
    else:
        definition, adds_bos = _sentencepiece(ids, kinds, keys), True

    # Phi-3's own tokenizer drops the space after such a token, and no key says so.
    strips = any(name in keys["name"].lower() for name in ("phi-3", "phi3"))
    definition["added_tokens"] = [
        dict.fromkeys(("normalized", "lstrip", "single_word"), False)
        | {"id": number, "content": token, "special": kinds[number] != _Kind.USER_DEFINED}
        | {"rstrip": strips and token not in ("<unk>", "<s>", "<|endoftext|>")}
        for token, number in ids.items()
        if kinds[number] in (_Kind.UNKNOWN, _Kind.CONTROL, _Kind.USER_DEFINED)
    ]
    if keys.get("add_bos_token", adds_bos):
        number = keys.get("bos_token_id", 1)
        definition["post_processor"] = _starting_with(tokens[number], number)
    return definition | {"version": "1.0"}


def _starting_with(token: str, number: int) -> Definition:
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    single = [{"SpecialToken": {"id": token, "type_id": 0}}, first]
    return {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, second],
        "special_tokens": {token: {"id": token, "ids": [number], "tokens": [token]}},
    }


def replacing(old: str, new: str) -> Definition:
    return {"type": "Replace", "pattern": {"String": old}, "content": new}


def _splitting_named(name: str | None) -> _Splitting:
    if name not in _SPLITTINGS:
        raise Error(
            f"the model's tokenizer splits text as {name!r}, but Tenon knows only "
            f"{', '.join(_SPLITTINGS)}; convert the model again, or give it token ids"
        )
    return _SPLITTINGS[name]


def _byte_level(ids: dict[str, int], merges: Sequence[str], splitting: _Splitting) -> Definition:
    as_bytes = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": False,
        "use_regex": False,
    }
    steps = [
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
        for pattern in splitting.patterns
    ]
    return {
        "model": {
            "type": "BPE",
            "vocab": ids,
            "merges": merges,
            "ignore_merges": splitting.keeps_known_words,
        },
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*steps, as_bytes]},
        "decoder": as_bytes,
    }


def _sentencepiece(
    ids: dict[str, int], kinds: Sequence[int], keys: Mapping[str, Any]
) -> Definition:
    """Two neighbours merge if they spell a piece, and the piece of the best score goes first."""
    scores = keys.get("scores") or [0.0] * len(kinds)
    pieces = [token for token, number in ids.items() if kinds[number] == _Kind.NORMAL]
    pieces.sort(key=lambda piece: -scores[ids[piece]])
    pairs = [
        (piece[:cut], piece[cut:])
        for piece in pieces
        for cut in range(len(piece) - 1, 0, -1)
        if piece[:cut] in ids and piece[cut:] in ids
    ]
    prefix = (
        [{"type": "Prepend", "prepend": _SPACE_MARK}] if keys.get("add_space_prefix", True) else []
    )
    return {
        "model": {"type": "BPE", "vocab": ids, "merges": pairs, "byte_fallback": True},
        "normalizer": {"type": "Sequence", "normalizers": [*prefix, replacing(" ", _SPACE_MARK)]},
        "decoder": {
            "type": "Sequence",
            "decoders": [replacing(_SPACE_MARK, " "), {"type": "ByteFallback"}],
        },
    }
