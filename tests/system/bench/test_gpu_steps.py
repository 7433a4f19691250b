"""Steps that end, hang or are cut short."""

import os
import sys

import pytest

from bench.gpu.steps import PASSED, Stage, Step, perform

NO_LIMIT = 3600
HANG = "import signal; signal.pause()"


def python_step(folder, code):
    return Step(folder, [sys.executable, "-c", code])


def test_a_step_that_hangs_fails_and_the_rest_go_on(tmp_path):
    hanging, next_step = python_step(tmp_path / "a", HANG), python_step(tmp_path / "b", "")
    perform([Stage("first", [hanging], 0), Stage("second", [next_step], NO_LIMIT)], NO_LIMIT)
    assert hanging.outcome() == "took over 0 seconds"
    assert next_step.outcome() == PASSED


def test_an_interrupted_step_is_ended_and_stays_pending(tmp_path):
    interrupt = "import os; print(os.getpid(), flush=True); os.kill(os.getppid(), 15); " + HANG
    codes = {"before": "", "during": interrupt, "after": ""}
    before, during, after = (python_step(tmp_path / name, code) for name, code in codes.items())
    stage = Stage("stage", [before, during, after], NO_LIMIT)
    perform([stage], NO_LIMIT)
    assert before.outcome() == PASSED
    assert stage.pending() == [during, after]
    with pytest.raises(ProcessLookupError):
        os.kill(int(during.log.read_text()), 0)
