"""A peer that fails costs the benchmark nothing but its own figures."""

import os
import signal
from functools import partial

import pytest

from bench.catalog import Model
from bench.engines.interface import EngineError
from bench.engines.iree import compile_with_iree
from bench.engines.peer import Peer
from bench.engines.worker import Worker


@pytest.mark.parametrize(
    ("fault", "seconds", "message"),
    [
        (partial(os._exit, 9), 600, "it crashed, with status 9"),
        (partial(int, "x"), 600, "ValueError: invalid literal"),
        (signal.pause, 0.01, "it takes more than 0.01 s"),
    ],
)
def test_a_fault_in_a_worker_is_an_engine_error(fault, seconds, message):
    with pytest.raises(EngineError, match=message):
        Worker(fault, seconds)


def test_a_failed_compile_is_not_tried_again_until_the_model_changes(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    model = Model("broken", "Broken")
    model.onnx_path.parent.mkdir(parents=True)
    model.onnx_path.write_text("no model")
    peer = Peer("Peer", "onnx", open_session=None, compile_model=compile_with_iree)

    def attempts():
        with pytest.raises(EngineError, match="cannot compile: "):
            peer.compiled(model)
        return capfd.readouterr().err.count("Compiling Broken with Peer")

    assert (attempts(), attempts()) == (1, 0)
    os.utime(model.onnx_path, (0, 0))
    assert attempts() == 1
