"""PyTorch's own samples of each operator that takes float32 on the CPU."""

from pathlib import Path

import pytest

from support import opinfo

OPERATORS = opinfo.float32_operators()
CHECKS = {
    "compiled": opinfo.check_compiled,
    "exported": opinfo.check_exported,
    "gradients": opinfo.check_gradients,
}
LEAST_PASSING = 550


def read_exceptions():
    """By the operator's name, its outcome in each check."""
    lines = Path(__file__).with_name("operators.txt").read_text().splitlines()
    rows = (line.split() for line in lines if line and not line.startswith("#"))
    return {name: dict(zip(CHECKS, outcomes, strict=True)) for name, *outcomes in rows}


EXCEPTIONS = read_exceptions()


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("check", CHECKS)
def test_an_operator_has_its_listed_outcome(check, name):
    assert CHECKS[check](OPERATORS[name]) == EXCEPTIONS.get(name, {}).get(check, "passes")


def test_enough_operators_pass_and_the_list_names_no_others():
    assert EXCEPTIONS.keys() <= OPERATORS.keys()
    others = [name for name, outcomes in EXCEPTIONS.items() if outcomes["compiled"] != "passes"]
    assert len(OPERATORS) - len(others) >= LEAST_PASSING
