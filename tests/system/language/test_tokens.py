"""Tokens against llama-tokenize, with the vocabularies that llama.cpp's source carries."""

import gguf
import pytest

from bench.language import files, llama_cpp, reference
from tenon._text import Text

pytestmark = pytest.mark.slow

SCRIPTS = (
    "It's 12345.678 o'clock, and WE'RE\tlate!!\r\n\r\n    if (x<=3) {\n\t\treturn;  }  \n"
    "Größe, naïve, Ελληνικά, Привет, мир! مرحبا بالعالم שלום עולם नमस्ते दुनिया สวัสดีครับ "
    "你好，世界。こんにちは、カタカナ 안녕하세요 Tiếng Việt e\u0301 👩‍🚀🙂 ½ ²³ \u00a0\u2003 "  # noqa: RUF001
    "<|im_end|><|eot_id|><|endoftext|><s>"
)


@pytest.mark.parametrize("name", ["smollm", "gpt-2", "llama-bpe", "llama-spm", "phi-3", "qwen2"])
def test_tokens_are_those_of_llama_cpp(name, tmp_path):
    path = llama_cpp.source() / "models" / f"ggml-vocab-{name}.gguf"
    if name == "smollm":
        path = files.gguf(files.SMALL, "Q8_0")
    fields = gguf.GGUFReader(path).fields
    keys = {
        key.rpartition(".")[2]: field.contents()
        for key, field in fields.items()
        if key.startswith(("tokenizer.ggml.", "general.name"))
    }
    text = Text({"gguf": keys})
    for sample in (SCRIPTS, f" {SCRIPTS[:30]}", reference.prose().read_text()):
        (tmp_path / "sample").write_bytes(sample.encode())
        tokens = text.encode(sample)
        assert tokens == llama_cpp.tokenize(path, tmp_path / "sample")
        assert text.decode(tokens).strip() == sample.strip()
