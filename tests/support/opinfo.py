"""Runs PyTorch's own samples of an operator through the back end, beside eager PyTorch."""

import enum
import itertools
import warnings
from unittest import mock

import torch
from torch.testing._internal import common_methods_invocations as opinfos
from torch.utils._pytree import tree_leaves, tree_map_only

import tenon.torch

SAMPLES_IN_A_GRAPH = 24
RELATIVE_TOLERANCE = 1e-4
# As a share of the largest finite element, or of 1.
ABSOLUTE_TOLERANCE = 1e-5


class Outcome(enum.StrEnum):
    PASSES = "passes"
    # It compiles and gives the right types and shapes, but its values are random or arbitrary.
    UNCOMPARED = "uncompared"
    FALLS_BACK = "falls-back"
    # PyTorch gives no whole graph for it, to any back end.
    UNTRACED = "untraced"


def float32_operators():
    supported = (each for each in opinfos.op_db if torch.float32 in each.supported_dtypes("cpu"))
    return {each.full_name: each for each in supported}


def assert_close(actual, expected):
    actual, expected = tree_leaves(actual), tree_leaves(expected)
    assert len(actual) == len(expected)
    for got, wanted in zip(actual, expected, strict=True):
        tolerances = {}
        if isinstance(wanted, torch.Tensor) and wanted.layout is not torch.strided:
            got, wanted = got.to_dense(), wanted.to_dense()
        if isinstance(wanted, torch.Tensor) and wanted.dtype in (torch.float32, torch.complex64):
            sizes = wanted.abs().nan_to_num(0, 0, 0)
            largest = max(sizes.max().item(), 1) if sizes.numel() else 1
            tolerances = {"rtol": RELATIVE_TOLERANCE, "atol": ABSOLUTE_TOLERANCE * largest}
        torch.testing.assert_close(got, wanted, equal_nan=True, **tolerances)


def _forms(results):
    return tree_map_only(torch.Tensor, lambda each: (each.dtype, each.shape), results)


def _copy(samples):
    def copy(tensor):
        if tensor.layout is not torch.strided:
            return tensor.clone()
        view = tensor.new_empty(0).set_(tensor.untyped_storage().clone())
        return view.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    return tree_map_only(torch.Tensor, copy, samples)


def _compiled(function, samples, backend):
    torch.compiler.reset()
    return torch.compile(function, backend=backend, fullgraph=True, dynamic=False)(_copy(samples))


def _is_traceable(function, samples):
    try:
        _compiled(function, samples, "aot_eager")
    except Exception as error:
        print(str(error)[:300])
        return False
    return True


def check_operator(operator):
    """Raises an exception if a result is wrong, or if only Tenon fails."""
    apply = operator.get_op()

    # A clone makes Tenon compute a view, which PyTorch would otherwise take.
    def apply_to_all(samples):
        results = [apply(first, *others, **keywords) for first, others, keywords in samples]
        return tree_map_only(torch.Tensor, torch.clone, results), samples

    torch.manual_seed(0)
    samples = ((s.input, s.args, s.kwargs) for s in operator.sample_inputs("cpu", torch.float32))
    outcome = Outcome.PASSES
    unseeded = mock.patch.dict(
        getattr(apply, "__globals__", {}), wrapper_set_seed=lambda f, *a, **k: f(*a, **k)
    )
    with unseeded, torch.no_grad():
        while batch := list(itertools.islice(samples, SAMPLES_IN_A_GRAPH)):
            state = torch.get_rng_state()
            expected = apply_to_all(_copy(batch))
            is_random = not torch.equal(state, torch.get_rng_state())
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                try:
                    actual = _compiled(apply_to_all, batch, tenon.torch.backend)
                except Exception:
                    if _is_traceable(apply_to_all, batch):
                        raise
                    return Outcome.UNTRACED
            fallbacks = [each for each in caught if "run in PyTorch" in str(each.message)]
            if is_random or "empty" in operator.name or operator.name == "resize_":
                assert _forms(actual) == _forms(expected)
                outcome = Outcome.UNCOMPARED
            else:
                assert_close(actual, expected)
            if fallbacks:
                print(fallbacks[0].message)
                return Outcome.FALLS_BACK
    return outcome
