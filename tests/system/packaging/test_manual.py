"""The man page and the shell's completion keep up with the command."""

import re
import shlex

import pytest

from support.commands import run


def commands_and_options(tenon, *command):
    """Yields each command that can be run, such as "tenon plugins list", and each option."""
    text = tenon.ok(*command, "--help").stdout
    inner = re.findall(r"^  ([a-z-]+) ", text.partition("Commands:")[2], re.MULTILINE)
    for name in inner:
        yield from commands_and_options(tenon, *command, name)
    if not inner:
        yield " ".join(["tenon", *command])
    for names in re.findall(r"^ {2,10}(-[\w-]+(?:, *-[\w-]+)*)", text, re.MULTILINE):
        yield from names.replace(" ", "").split(",")


def test_the_man_page_has_every_command_and_option(tenon, prefix):
    page = (prefix / "share/man/man1/tenon.1").read_text()
    page = re.sub(r"\\f[BIP]", " ", page).replace(r"\-", "-")
    described = set(re.findall(r"^\.TP\n(.*)", page, re.MULTILINE))
    offered = set(commands_and_options(tenon))
    assert {"tenon plugins list", "--depfile", "-O"} <= offered
    absent = {
        word
        for word in offered
        if not any(re.search(rf'[ "]{word}(?![\w-])', line) for line in described)
    }
    assert not absent, "tools/cli/tenon.1 lacks these"


@pytest.fixture
def complete(tenon, prefix):
    """Returns what bash would offer for the last of some words."""

    def offers(*words):
        line = shlex.join([str(tenon.binary), *words])
        script = (
            f'source "$1"; COMP_WORDS=({line}); COMP_CWORD={len(words)}; '
            '_tenon "${COMP_WORDS[0]}"; echo "${COMPREPLY[@]}"'
        )
        file = prefix / "share/bash-completion/completions/tenon"
        output = run("bash", "-c", script, "bash", file, env=tenon.environment, cwd=tenon.directory)
        return output.split()

    return offers


def test_completion_offers_commands_options_and_targets(complete):
    assert complete("co") == ["compile", "config"]
    assert complete("--config", "a.toml", "plugins", "l") == ["list"]
    assert complete("run", "model.onnx", "--thr") == ["--threads"]
    assert complete("compile", "--vari") == []
    assert complete("compile", "--target", "ll") == ["llvm"]
    assert complete("compile", "co") == []


def test_completion_takes_a_manifest_as_text(complete, tenon, tmp_path):
    (tmp_path / "odd").mkdir()
    (tmp_path / "odd/plugin.toml").write_text(
        '[plugin]\nname = "odd"\nabi = "1.0"\nir = 1\n'
        '[target."odd$(touch ran)"]\ndevice = "cpu"\n[target.odd-one]\ndevice = "cpu"\n'
    )
    tenon.environment["TENON_PLUGIN_PATH"] = str(tmp_path)
    assert complete("compile", "--target", "odd") == ["odd-one"]
    assert not (tmp_path / "ran").exists()
