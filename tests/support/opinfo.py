"""Runs PyTorch's own samples of an operator through the back end, beside eager PyTorch."""

import enum
import io
import warnings
from unittest import mock

import torch
from torch.testing._internal import common_methods_invocations as opinfos
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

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
    # With an error that names the cause.
    REFUSED = "refused"


class UntracedError(Exception):
    pass


def float32_operators():
    supported = (each for each in opinfos.op_db if torch.float32 in each.supported_dtypes("cpu"))
    return {each.full_name: each for each in supported}


def assert_close(actual, expected, relative=RELATIVE_TOLERANCE):
    actual, expected = tree_leaves(actual), tree_leaves(expected)
    assert len(actual) == len(expected)
    for got, wanted in zip(actual, expected, strict=True):
        if not isinstance(wanted, torch.Tensor | float):
            assert got == wanted
            continue
        tolerances = {}
        if isinstance(wanted, torch.Tensor) and wanted.layout is not torch.strided:
            got, wanted = got.to_dense(), wanted.to_dense()
        if isinstance(wanted, torch.Tensor) and wanted.dtype in (torch.float32, torch.complex64):
            sizes = wanted.abs().nan_to_num(0, 0, 0)
            largest = max(sizes.max().item(), 1) if sizes.numel() else 1
            tolerances = {"rtol": relative, "atol": ABSOLUTE_TOLERANCE * largest}
        torch.testing.assert_close(got, wanted, equal_nan=True, **tolerances)


def _forms(results):
    return tree_map_only(torch.Tensor, lambda each: (each.dtype, each.shape), tree_leaves(results))


def _copy(samples):
    def copy(tensor):
        if tensor.layout is not torch.strided:
            return tensor.clone()
        view = tensor.detach().new_empty(0).set_(tensor.untyped_storage().clone())
        view = view.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        return view.requires_grad_(tensor.requires_grad)

    return tree_map_only(torch.Tensor, copy, samples)


def _to_torch(array):
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view("int16")).view(torch.bfloat16)
    return torch.from_numpy(array)


def through_dynamo(function, samples, backend=tenon.torch.backend):
    torch.compiler.reset()
    return torch.compile(function, backend=backend, fullgraph=True, dynamic=False)(_copy(samples))


def through_export(function, samples):
    """Gives only the tensors, without the samples that the function also returns."""
    leaves, structure = tree_flatten(_copy(samples))
    tensors = [each for each in leaves if torch.is_tensor(each)]

    class Samples(torch.nn.Module):
        def forward(self, given):
            given = iter(given)
            own = [next(given) if torch.is_tensor(each) else each for each in leaves]
            results = tree_leaves(function(tree_unflatten(own, structure))[0])
            return [each for each in results if torch.is_tensor(each)]

    try:
        program = torch.export.export(Samples(), (tensors,))
        torch.export.save(program, archive := io.BytesIO())
    except Exception as error:
        raise UntracedError(str(error)[:300]) from None
    model = tenon.compile(archive.getvalue())
    arrays = [torch.view_as_real(each) if each.is_complex() else each for each in tensors]
    outputs = model.run({port.name: each for port, each in zip(model.inputs, arrays, strict=True)})
    return [_to_torch(each) for name, each in outputs.items() if "mutated." not in name]


def _fallbacks_among(caught):
    return [str(each.message) for each in caught if "run in PyTorch" in str(each.message)]


def _widened(tensor):
    if tensor.dtype != torch.float32:
        return tensor
    return tensor.detach().double().requires_grad_(tensor.requires_grad)


def _reference(actual, single, double):
    """Some gradients lose many digits. One may err up to four times as much as eager's."""
    if actual.is_complex() or not single.shape == double.shape == actual.shape:
        return single
    spread = (single - double).abs().nan_to_num(0, 0, 0).to(single.dtype)
    spread = spread.max() if spread.numel() else spread
    return torch.where((actual - double).abs() <= 4 * spread, actual, single)


def _varies(value):
    return torch.is_tensor(value) and value.requires_grad


def _dynamo_results(function, samples):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            results = through_dynamo(function, samples)
        except Exception:
            try:
                through_dynamo(function, samples, "aot_eager")
            except Exception as error:
                raise UntracedError(str(error)[:300]) from None
            raise
    return results, _fallbacks_among(caught)


def _batches(operator, *, dtype=torch.float32, requires_grad=False):
    """Yields samples, and whether their results are random."""
    torch.manual_seed(0)
    by_randomness = {False: [], True: []}
    for each in operator.sample_inputs("cpu", dtype, requires_grad=requires_grad):
        sample = each.input, each.args, each.kwargs
        state = torch.get_rng_state()
        try:
            _apply(operator, [_copy(sample)])
        except (AssertionError, RuntimeError) as error:
            raise UntracedError(str(error)) from None
        is_arbitrary = "empty" in operator.name or not torch.equal(state, torch.get_rng_state())
        by_randomness[is_arbitrary].append(sample)
    for is_random, samples in by_randomness.items():
        for start in range(0, len(samples), SAMPLES_IN_A_GRAPH):
            yield samples[start : start + SAMPLES_IN_A_GRAPH], is_random


def _apply(operator, samples):
    # A clone makes Tenon compute a view, which PyTorch would otherwise take.
    results = [operator.op(first, *others, **keywords) for first, others, keywords in samples]
    return tree_map_only(torch.Tensor, torch.clone, results), samples


def _check(operator, compare, relative=RELATIVE_TOLERANCE, **options):
    """`compare` gives the actual results, the expected ones, and why any ran in PyTorch."""
    outcome = Outcome.PASSES
    unseeded = mock.patch.dict(
        getattr(operator.op, "__globals__", {}), wrapper_set_seed=lambda f, *a, **k: f(*a, **k)
    )
    try:
        with unseeded:
            for samples, is_random in _batches(operator, **options):
                actual, expected, fallbacks = compare(lambda own: _apply(operator, own), samples)
                if is_random:
                    assert _forms(actual) == _forms(expected)
                    outcome = Outcome.UNCOMPARED
                else:
                    assert_close(actual, expected, relative)
                if fallbacks:
                    print(fallbacks[0])
                    return Outcome.FALLS_BACK
    except UntracedError as error:
        print(error)
        return Outcome.UNTRACED
    except tenon.Error as error:
        if isinstance(error, tenon.InternalError):
            raise
        print(error)
        return Outcome.REFUSED
    return outcome


def check_compiled(operator, dtype=torch.float32):
    """Raises an exception if a result is wrong. So do the next two."""

    def compare(function, samples):
        actual, fallbacks = _dynamo_results(function, samples)
        return actual, function(_copy(samples)), fallbacks

    return _check(operator, compare, dtype=dtype)


def check_gradients(operator):
    def gradients(results):
        outputs, inputs = ([x for x in tree_leaves(each) if _varies(x)] for each in results)
        draws = torch.Generator().manual_seed(0)
        seeds = [torch.randn(each.shape, generator=draws).to(each.dtype) for each in outputs]
        return outputs and torch.autograd.grad(outputs, inputs, seeds, materialize_grads=True)

    def compare(function, samples):
        try:
            expected = gradients(function(_copy(samples)))
            precise = gradients(function(tree_map_only(torch.Tensor, _widened, _copy(samples))))
        except RuntimeError as error:
            raise UntracedError(str(error)) from None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            results, fallbacks = _dynamo_results(function, samples)
            actual = gradients(results)
        return (
            actual,
            [*map(_reference, actual, expected, precise)],
            fallbacks + _fallbacks_among(caught),
        )

    # PyTorch's formula takes the exponential of sums near 10,000, whose last bit is worth 1e-3.
    relative = 2e-3 if operator.name == "logcumsumexp" else RELATIVE_TOLERANCE
    return _check(operator, compare, relative, requires_grad=True)


def check_exported(operator):
    def compare(function, samples):
        expected = [
            each for each in tree_leaves(function(_copy(samples))[0]) if torch.is_tensor(each)
        ]
        expected = [torch.view_as_real(x.resolve_conj()) if x.is_complex() else x for x in expected]
        return through_export(function, samples), expected, []

    return _check(operator, compare)
