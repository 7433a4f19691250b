"""examples/web, built as its comment says, in headless Chromium with and without WebGPU."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from tokenizers import Tokenizer

from support import contrib
from support.browser import WITH_WEBGPU, WITHOUT_A_GPU, open_chromium
from support.oracle import run_onnxruntime

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/web"
WITH_TORCH = ROOT / ".venv-bench/bin/python"
LADYBIRD = "/usr/share/backgrounds/mate/nature/LadyBird.jpg"
QUESTION = "What do pandas eat?"


@pytest.fixture(scope="module")
def site(tenon_binary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    environment = os.environ | {
        "PATH": f"{tenon_binary.parent}{os.pathsep}{os.environ['PATH']}",
        "TENON_PLUGIN_PATH": str(contrib.plugin_folder(tenon_binary, "webgpu")),
    }
    subprocess.run([WITH_TORCH, EXAMPLE / "build.py", folder], env=environment, check=True)
    yield folder
    shutil.rmtree(folder)


def published(name):
    find = "from huggingface_hub import hf_hub_download as get\n"
    find += f"print(get('Xenova/all-MiniLM-L6-v2', {name!r}))"
    return subprocess.check_output([WITH_TORCH, "-c", find], text=True).strip()


@pytest.fixture(scope="module")
def tokenizer():
    """Gives a text's tokens, without padding."""
    settings = json.loads(Path(published("tokenizer.json")).read_bytes())
    loaded = Tokenizer.from_str(json.dumps(settings | {"padding": None})).compile()
    return lambda text: list(loaded.encode(text).ids)


@pytest.fixture
def address(site):
    command = [sys.executable, EXAMPLE / "serve.py", site]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.terminate()


def similarities(tokenizer, sentences):
    """To the question, by ONNX Runtime."""
    model = published("onnx/model.onnx")
    vectors = []
    for text in (QUESTION, *sentences):
        ids = np.array([tokenizer(text)])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        total = run_onnxruntime(model, inputs)["last_hidden_state"][0].sum(axis=0)
        vectors.append(total / np.linalg.norm(total))
    return [vector @ vectors[0] for vector in vectors[1:]]


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        pytest.param(WITH_WEBGPU, "Running on WebGPU.", id="webgpu"),
        pytest.param(WITHOUT_A_GPU, "because WebGPU has no adapter here.", id="webassembly"),
    ],
)
def test_the_page_classifies_and_embeds(address, tokenizer, tmp_path, flags, status):
    with open_chromium(flags) as browser:

        def settled(name):
            element = browser.find_element(By.ID, name)
            WebDriverWait(browser, 900).until(lambda _: element.text[-1:] not in ("", "…"))
            return element.text

        def ranking(name):
            rows = browser.find_elements(By.CSS_SELECTOR, f"#{name} li")
            return {text: float(score) for score, text in (row.text.split("\n") for row in rows)}

        browser.command_executor.client_config.timeout = 900
        browser.get(address)
        assert settled("status").endswith(status)
        browser.find_element(By.ID, "file").send_keys(LADYBIRD)
        assert settled("image-time").endswith(" ms")
        browser.find_element(By.TAG_NAME, "button").click()
        assert settled("text-time").endswith(" ms")
        browser.save_screenshot(tmp_path / "page.png")
        classes, nearest = ranking("classes"), ranking("nearest")
        assert [each for each in browser.get_log("browser") if each["level"] == "SEVERE"] == []

    assert next(iter(classes)).startswith("ladybug")
    assert next(iter(nearest)).startswith("Bamboo")
    assert list(nearest.values()) == pytest.approx(similarities(tokenizer, nearest), abs=1e-3)


def test_the_pages_tokens_are_those_of_the_tokenizers_package(site, tokenizer):
    texts = [QUESTION, "", "Naïve café—ÜBER $5+3<9 `x`", "東京 and 北京\tdon't\u200b 🙂", "z" * 101]
    script = """import { tokenize } from "./word-pieces.mjs";
    import { readFileSync } from "node:fs";
    const vocabulary = new Map(Object.entries(JSON.parse(readFileSync("vocabulary.json"))));
    const texts = JSON.parse(readFileSync(0));
    console.log(JSON.stringify(texts.map((text) => tokenize(text, vocabulary))));"""
    command = ["node", "--input-type=module", "--eval", script]
    printed = subprocess.check_output(command, cwd=site, input=json.dumps(texts), text=True)
    assert json.loads(printed) == [tokenizer(text) for text in texts]
