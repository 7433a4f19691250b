"""The package is imported from the build tree: see `pythonpath` in pyproject.toml."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import tenon


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path, tmp_path_factory):
    """Runs a test in `tmp_path`, out of reach of the user's settings, with nothing registered."""
    for name in list(os.environ):
        if name.startswith(("XDG_", "TENON_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("PYTHONPATH", str(Path(tenon.__file__).parent.parent))
    monkeypatch.chdir(tmp_path)
    yield
    tenon._context.python_functions.clear()


@pytest.fixture
def compiles(monkeypatch):
    """The ranges of the dims in each compile that has succeeded."""
    made = []
    original = tenon._native.compile

    def record(context, model, artifact, shapes, dims, *rest):
        warnings = original(context, model, artifact, shapes, dims, *rest)
        made.append(dims)
        return warnings

    monkeypatch.setattr(tenon._native, "compile", record)
    return made


@pytest.fixture
def python():
    """Runs a script in a new process, and returns what it printed. It may not warn."""

    def run(script, *arguments, interpreter=sys.executable):
        command = [interpreter, "-c", textwrap.dedent(script), *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
        assert (process.returncode, process.stderr) == (0, ""), process.stderr
        return process.stdout

    return run


@pytest.fixture
def python_with_torch(pytestconfig):
    interpreter = pytestconfig.rootpath / ".venv-bench" / "bin" / "python"
    if not interpreter.exists():
        pytest.fail(f"{interpreter} is missing: run `make test-full PART=python`", pytrace=False)
    return interpreter
