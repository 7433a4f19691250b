"""Installing with pip, into a new virtual environment, from a copy of the tree that then goes."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import tenon
from support.commands import run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]
DEMO = ROOT / "examples" / "demo"
# The user's own, with pip's and ccache's settings and caches. The compiler's name and flags are
# those of `make build`, so that ccache reuses its results.
BUILD_ENVIRONMENT = os.environ | {
    "CMAKE_ARGS": "-DTENON_CCACHE=ON -DCMAKE_COMPILE_WARNING_AS_ERROR=ON",
    "CXX": os.environ.get("CXX", "c++"),
}
USE = """
    import ctypes, sys, numpy as np, tenon, tenon.onnxruntime, tenon.provider
    assert tenon.__file__.startswith(sys.prefix)
    assert ctypes.CDLL(tenon.provider.library_path()).CreateEpFactories
    image = np.load("sample.npy")
    tenon.compile("digits.onnx").save("digits.tenon")
    print(tenon.load("digits.tenon")(image).argmax())
    print(tenon.InferenceSession("digits.onnx").run(None, {"image": image})[0].argmax())
"""


@pytest.fixture
def repository(tmp_path):
    """The working tree, with what is not committed yet."""
    copy = tmp_path / "repository"
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "The tree"]):
        run(*git, *command)
    return copy


@pytest.fixture
def scripts(tmp_path, monkeypatch):
    """The `bin` of a new virtual environment."""
    monkeypatch.delenv("PYTHONPATH")
    run(sys.executable, "-m", "venv", tmp_path / "my venv")
    yield tmp_path / "my venv" / "bin"
    shutil.rmtree(tmp_path / "my venv")


def pip(scripts, *arguments):
    run(scripts / "pip", *arguments, env=BUILD_ENVIRONMENT)


def check_installation(python, scripts):
    for name in ("digits.onnx", "sample.npy"):
        shutil.copy(DEMO / name, name)
    label = int((DEMO / "sample_label.txt").read_text())
    assert python(USE, interpreter=scripts / "python").split() == [str(label)] * 2
    run(scripts / "tenon", "run", "digits.onnx", "-i", "image=sample.npy", "-o", "out.npz")
    assert np.load("out.npz")["probabilities"].argmax() == label

    plugins = json.loads(run(scripts / "tenon", "plugins", "list", "--json"))
    assert all(Path(each["folder"]).is_relative_to(scripts.parent) for each in plugins)
    built = (Path(tenon.__file__).parent / "lib" / "tenon" / "plugins").iterdir()
    assert {each["name"] for each in plugins} == {each.name for each in built}


def test_from_a_git_repository(python, repository, scripts):
    pip(scripts, "install", f"git+{repository.as_uri()}")
    shutil.rmtree(repository)
    check_installation(python, scripts)
    (package,) = scripts.parent.glob("lib/*/site-packages/tenon")
    for name in ("py.typed", "_native.pyi", "lib/cmake/Tenon/TenonConfig.cmake"):
        assert (package / name).is_file()
