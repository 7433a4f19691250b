"""The command `tenon generate`."""

import argparse
import re
import sys
from collections.abc import Sequence
from typing import Any

from tenon._errors import Error, InternalError, UnavailableError
from tenon._language_model import LanguageModel, Prompt

_CONTROL_CODES = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _dim(text: str) -> tuple[str, tuple[int, int]]:
    match = re.fullmatch(r"(.+)=(\d+)(?:\.\.(\d+))?", text)
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=N or NAME=MIN..MAX")
    return match[1], (int(match[2]), int(match[3] or match[2]))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("tenon generate", description="Stream a language model's text")
    add = parser.add_argument
    add("model", metavar="MODEL", help="a GGUF file, an ONNX decoder's folder, or an artifact")
    add(
        "--prompt",
        required=True,
        metavar="TEXT",
        help="the text to continue; - reads it from stdin",
    )
    add("--chat", action="store_true", help="answer the prompt, through the model's chat template")
    add("--system", metavar="TEXT", help="a system message; implies --chat")
    add("--max-tokens", type=int, default=512, metavar="N", help="by default %(default)s")
    add(
        "--temperature",
        type=float,
        default=0,
        metavar="X",
        help="by default 0, the likeliest token",
    )
    add("--top-k", type=int, default=0, metavar="N", help="draw from the N likeliest tokens")
    add(
        "--top-p",
        type=float,
        default=1,
        metavar="X",
        help="draw from this share of the probability",
    )
    add("--seed", type=int, metavar="N", help="by default a random one")
    add("--target", metavar="LIST", help="targets in order of preference, between commas")
    add("--dim", type=_dim, action="append", metavar="NAME=N", help="such as context=16384")
    add("--threads", type=int, metavar="N", help="0 is one for each processor")
    add("--config", metavar="FILE", help="read this instead of ./tenon.toml")
    return parser


def _stream(options: argparse.Namespace) -> None:
    text = options.prompt
    if text == "-":
        text = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape")
    prompt: Prompt = text
    if options.chat or options.system is not None:
        turns = {"system": options.system, "user": text}
        prompt = [
            {"role": role, "content": said} for role, said in turns.items() if said is not None
        ]
    keywords: dict[str, Any] = {
        name: getattr(options, name) for name in ("target", "threads", "config")
    }
    keywords["dims"] = options.dim and dict(options.dim)
    model = LanguageModel(options.model, **{k: v for k, v in keywords.items() if v is not None})
    pieces = model.generate(
        prompt,
        options.max_tokens,
        options.temperature,
        options.seed,
        top_k=options.top_k,
        top_p=options.top_p,
    )
    try:
        for piece in pieces:
            shown = _CONTROL_CODES.sub("", piece) if sys.stdout.isatty() else piece
            sys.stdout.buffer.write(shown.encode(sys.stdout.encoding, "replace"))
            sys.stdout.flush()
    finally:
        print(flush=True)


def main(arguments: Sequence[str]) -> int:
    """Returns the exit status, by the rules of the other commands."""
    try:
        _stream(_parser().parse_args(arguments))
    except KeyboardInterrupt:
        return 130
    except Error as error:
        message = str(error).partition("\nIn Python, ")[0]
        print(f"error: {_CONTROL_CODES.sub('', message)}", file=sys.stderr)
        return {UnavailableError: 3, InternalError: 70}.get(type(error), 1)
    return 0
