"""Fixtures for the tests on full-size models."""

import pytest


@pytest.fixture
def compile_cached(tenon):
    """Compiles a model from the benchmark's cache, and returns the artifact's path."""
    artifact = tenon.directory / "model.tenon"

    def compile_model(model, *options):
        if not model.is_cached():
            pytest.fail(
                f"{model.onnx_path} is missing: run `make test-full PART=models`", pytrace=False
            )
        tenon.ok("compile", model.onnx_path, "-o", artifact, *options)
        return artifact

    yield compile_model
    # pytest keeps the folders of its last runs, and these files take hundreds of megabytes each.
    artifact.unlink(missing_ok=True)
