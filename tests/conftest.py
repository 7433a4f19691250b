"""Fixtures that every Python test shares."""

import os
from pathlib import Path

import pytest

# ONNX Runtime reports its use unless told otherwise before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

pytest.register_assert_rewrite("support")

from support.cli import Tenon  # noqa: E402 (the import must follow the registration)

DEFAULT_BINARY = Path(__file__).resolve().parent.parent / "build" / "bin" / "tenon"


@pytest.fixture(scope="session")
def tenon_binary():
    """The command under test: $TENON_BIN, or else the default build's."""
    binary = Path(os.environ.get("TENON_BIN", DEFAULT_BINARY)).absolute()
    if not binary.is_file():
        pytest.fail(f"{binary} does not exist: run `make build`, or set TENON_BIN", pytrace=False)
    return binary


@pytest.fixture
def tenon(tenon_binary, tmp_path, tmp_path_factory):
    """Runs the command in `tmp_path`, out of reach of the user's settings."""
    return Tenon(tenon_binary, directory=tmp_path, home=tmp_path_factory.mktemp("home"))
