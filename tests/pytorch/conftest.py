"""These tests run in .venv-bench: `make test-full PART=pytorch`."""

import os
import warnings

import pytest
import torch

import tenon.torch


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """Runs a test out of reach of the user's settings and of earlier compiles."""
    for name in list(os.environ):
        if name.startswith("TENON_") and name != "TENON_BIN":
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    torch.compiler.reset()
    torch.manual_seed(0)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "these operators run in PyTorch")
        yield


@pytest.fixture
def compiles(monkeypatch):
    """The names of the weights that each compile took as constants."""
    made = []
    original = tenon._native.compile

    def record(context, model, artifact, shapes, dims, bound, *rest):
        made.append(list(bound))
        return original(context, model, artifact, shapes, dims, bound, *rest)

    monkeypatch.setattr(tenon._native, "compile", record)
    return made
