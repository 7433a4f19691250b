"""torch.compile(backend="tenon"), as its users meet it."""

import concurrent.futures
import copy
import os
import subprocess
import sys
import textwrap
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

import tenon.torch
from support.opinfo import assert_close


def compiled(function, **options):
    return torch.compile(function, backend="tenon", **{"fullgraph": True} | options)


def assert_as_eager(function, *arguments, **options):
    own, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
    actual, expected = compiled(function, **options)(*own), function(*theirs)
    assert_close((actual, own), (expected, theirs))
    return actual, expected


def network():
    layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(288, 5)
    return nn.Sequential(*layers).eval()


IMAGES = torch.linspace(-2, 2, 384).sin().reshape(2, 3, 8, 8)


def run_python(script):
    environment = os.environ | {"PYTHONPATH": str(Path(tenon.__file__).parents[1])}
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


STRIDES = {
    "transposed": lambda x: x.permute(2, 0, 3, 1),
    "channels last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "with gaps": lambda x: x[:, 1:, ::2, 1:4],
    "expanded": lambda x: x[:1, :, :1].expand(3, -1, 4, -1),
    "overlapping": lambda x: x.flatten().unfold(0, 5, 2),
    "at an offset": lambda x: x[1],
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("view", STRIDES.values(), ids=STRIDES)
def test_a_tensor_passes_in_any_strides_with_no_copy(view, dynamic):
    def function(x):
        return x.sin() * 2, x.sum(-1)

    run = compiled(function, dynamic=dynamic)
    for shape in ((2, 3, 6, 5), (3, 4, 8, 7))[: 1 + dynamic]:
        x = view(torch.randn(shape))
        actual, expected = run(x), function(x)
        assert_close(actual, expected)
        assert actual[0].stride() == expected[0].stride() or not x.numel()
        with torch.profiler.profile() as profile:
            run(x)
        assert not {event.name for event in profile.events()} & {"aten::copy_", "aten::sin"}


def write_through_numpy(weight):
    weight.detach().numpy()[...] *= 2


def write_through_dlpack(weight):
    np.from_dlpack(weight.detach())[...] *= 2


CHANGES = {
    "in place": lambda model: model[0].weight.mul_(2),
    "through data": lambda model: model[0].weight.data.mul_(2),
    "one element": lambda model: model[4].weight.data[3, 7:8].add_(5),
    "new data": lambda model: setattr(model[0].weight, "data", model[0].weight * 2),
    "new parameter": lambda model: setattr(model[4], "bias", nn.Parameter(torch.ones(5))),
    "a buffer": lambda model: model[1].running_mean.add_(1),
    "loaded": lambda model: model.load_state_dict(network().state_dict()),
    "assigned": lambda model: model.load_state_dict(network().state_dict(), assign=True),
    "numpy": lambda model: write_through_numpy(model[0].weight),
    "dlpack": lambda model: write_through_dlpack(model[0].weight),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@torch.no_grad()
def test_a_changed_weight_is_never_stale(change, compiles):
    model = network()
    run = compiled(model)
    before = run(IMAGES)
    assert len(compiles[0]) == 8
    for _ in range(2):
        change(model)
        assert_close(run(IMAGES), model(IMAGES))
    assert not torch.allclose(run(IMAGES), before)


def through_legacy_capsule(tensor):
    alias = torch.from_dlpack(torch.utils.dlpack.to_dlpack(tensor))
    return alias.numpy()


def mapped_by_numpy(layer):
    np.save("weight.npy", layer.weight.detach().numpy())
    mapped = np.load("weight.npy", mmap_mode="c")
    layer.weight = nn.Parameter(torch.from_numpy(mapped))
    return mapped


def view_of_mapped_checkpoint(layer):
    safetensors.torch.save_model(layer, "layer.safetensors")
    layer.load_state_dict(safetensors.torch.load_file("layer.safetensors"), assign=True)
    return layer.weight.detach().numpy()


SHARES = {
    "numpy": lambda model: model[0].weight.detach().numpy(),
    "dlpack": lambda model: np.from_dlpack(model[0].weight.detach()),
    "dlpack of a slice": lambda model: np.from_dlpack(model[4].weight.data[1:]),
    "dlpack of a buffer": lambda model: np.from_dlpack(model[1].running_var),
    "capsule of a parameter": lambda model: through_legacy_capsule(model[0].weight),
    "mapped by numpy": lambda model: mapped_by_numpy(model[0]),
    "mapped checkpoint": lambda model: view_of_mapped_checkpoint(model[0]),
}


@pytest.mark.parametrize("calls_before", [0, 1])
@pytest.mark.parametrize("share", SHARES.values(), ids=SHARES)
@torch.no_grad()
def test_a_weight_that_another_library_shares_is_read_in_each_call(share, calls_before):
    model = network()
    run = compiled(model)
    for _ in range(calls_before):
        run(IMAGES)
    shared = share(model)
    for _ in range(3):
        before = run(IMAGES)
        shared *= 2
        assert_close(run(IMAGES), model(IMAGES))
        assert not torch.allclose(run(IMAGES), before)


def test_weights_that_only_pytorch_holds_elsewhere_are_packed(compiles):
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.Linear(6, 5))
    state, with_graph = model.state_dict(), model(IMAGES)
    with torch.inference_mode():
        run = compiled(model)
        assert_close(run(IMAGES), with_graph.detach())
        assert len(compiles[0]) == 4
        state["1.weight"] *= 2
        assert_close(run(IMAGES), model(IMAGES))


@torch.no_grad()
def test_a_change_is_seen_by_every_graph_that_has_the_weight():
    layer = nn.Linear(8, 8)
    functions = lambda x: layer(x).sin(), lambda x: layer(x).cos()
    late = compiled(lambda x: layer(x).tanh())
    runs = [*map(compiled, functions)]
    for _ in range(2):
        for run, function in zip(runs, functions, strict=True):
            assert_close(run(IMAGES), function(IMAGES))
        layer.weight.data.mul_(2)
        late(IMAGES)


@torch.no_grad()
def test_weights_are_packed_once_and_again_when_they_have_settled(compiles):
    model = network()
    run = compiled(model)
    for _ in range(3):
        run(IMAGES)
        model(IMAGES)
        model[0].weight.data_ptr()
    assert len(compiles) == 1
    model[0].weight.mul_(2)
    expected = model(IMAGES)
    deadline = time.monotonic() + 300
    while len(compiles) < 3 and time.monotonic() < deadline:
        actual = run(IMAGES)
    assert [len(weights) for weights in compiles] == [8, 0, 8]
    assert_close(actual, expected)


@torch.no_grad()
def test_the_weights_of_a_mapped_checkpoint_are_packed(compiles):
    model = network()
    safetensors.torch.save_model(model, "model.safetensors")
    model.load_state_dict(safetensors.torch.load_file("model.safetensors"), assign=True)
    assert_close(compiled(model)(IMAGES), model(IMAGES))
    assert len(compiles[0]) == 8


@torch.no_grad()
def test_modules_of_one_class_share_a_graph_and_keep_their_weights(compiles):
    models = [network() for _ in range(3)]
    for model in models * 3:
        assert_close(compiled(model)(IMAGES), model(IMAGES))
    assert len(compiles) == 2


def test_inference_mode():
    model = network()
    with torch.inference_mode():
        made_there = network()
        for each in (model, made_there):
            run = compiled(each)
            assert_close(run(IMAGES), each(IMAGES))
            each[0].weight.mul_(2)
            assert_close(run(IMAGES), each(IMAGES))


def test_inputs_are_changed_in_place():
    def function(x, y):
        x[:, 1].mul_(2)
        y.t()[0] = x.sum()
        return x + 1, x[0]

    assert_as_eager(function, torch.randn(3, 4), torch.randn(2, 5))


def test_a_view_by_strides_sees_the_memory_that_eager_does():
    def function(x):
        return x.as_strided((2,), (2,), 5) * 2, torch.as_strided_copy(x, (2,), (1,), 4)

    run, memory = compiled(function), torch.arange(12.0)
    with pytest.warns(RuntimeWarning, match="run in PyTorch"):
        for start in (0, 3):
            assert_close(run(memory[start : start + 8]), function(memory[start : start + 8]))


def test_batch_norm_keeps_its_statistics_in_training():
    model = network().train()
    eager = copy.deepcopy(model)
    run = compiled(model)
    for scale in (1, 2, 3):
        with torch.set_grad_enabled(scale != 2):
            assert_close(run(IMAGES * scale), eager(IMAGES * scale))
    assert_close(model.state_dict(), eager.state_dict())


def test_dropout_follows_the_seed_and_its_gradient_has_the_same_mask():
    run = compiled(lambda x: nn.functional.dropout(x, 0.25) + 0 * nn.functional.dropout(x, 0.5))
    x = torch.ones(200, 501, requires_grad=True)
    torch.manual_seed(1)
    first, second = run(x), run(x)
    torch.manual_seed(1)
    assert torch.equal(run(x), first)
    assert set(first.unique().tolist()) == {0, np.float32(1 / 0.75)}
    kept = first != 0, second != 0
    assert kept[0].float().mean() == pytest.approx(0.75, abs=0.01)
    for other in (kept[1], kept[0].roll(1, 0), kept[0].roll(1, 1)):
        assert (kept[0] & other).float().mean() == pytest.approx(0.75**2, abs=0.01)
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first)


DISTRIBUTIONS = {
    "rand": torch.rand_like,
    "randn": torch.randn_like,
    "randint": lambda x: torch.randint_like(x, -3, 8),
    "bernoulli": lambda x: torch.bernoulli(x * 0.3),
    "uniform": lambda x: x.clone().uniform_(-2, 5),
    "normal": lambda x: torch.normal(x * 2, 3.0),
    "exponential": lambda x: x.clone().exponential_(2),
    "geometric": lambda x: x.clone().geometric_(0.3),
    "cauchy": lambda x: x.clone().cauchy_(1, 2),
    "log_normal": lambda x: x.clone().log_normal_(0.5, 0.5),
    "randperm": lambda x: torch.randperm(len(x)).diff(),
    "with replacement": lambda x: torch.multinomial(x[:5].cumsum(0), len(x), True),
    "without replacement": lambda x: torch.multinomial(x.view(-1, 4).cumsum(1), 2)[:, 1],
}


@pytest.mark.parametrize("draw", DISTRIBUTIONS.values(), ids=DISTRIBUTIONS)
def test_random_numbers_have_pytorchs_distribution(draw):
    x = torch.ones(80_000)
    actual, expected = (each(x).double().sort().values for each in (compiled(draw), draw))
    shares = [
        torch.searchsorted(each, expected, right=True) / len(each) for each in (actual, expected)
    ]
    assert (shares[0] - shares[1]).abs().max() < 0.025


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("trains", [False, True])
def test_autocast(dtype, trains):
    model = network()
    with torch.autocast("cpu", dtype), torch.set_grad_enabled(trains):
        results = [compiled(model)(IMAGES), model(IMAGES)]
    if trains:
        results = [(y, *torch.autograd.grad(y.sum(), [*model.parameters()])) for y in results]
    torch.testing.assert_close(*results, rtol=0.03, atol=0.03)


@pytest.mark.parametrize("norm_first", [False, True])
@torch.no_grad()
def test_the_fused_transformer_layers(norm_first):
    activation = "gelu" if norm_first else "relu"
    layer = nn.TransformerEncoderLayer(
        8, 2, 16, 0.1, activation, batch_first=True, norm_first=norm_first
    ).eval()
    padding = torch.arange(5) >= torch.tensor([[5], [3]])

    def function(x, causal):
        masks = [{}, {"src_key_padding_mask": padding}, {"src_mask": causal}]
        options = [{"need_weights": False}, {"key_padding_mask": padding}]
        options.append({"attn_mask": causal, "average_attn_weights": False})
        return [layer(x, **each) for each in masks], [
            layer.self_attn(x, x, x, **each) for each in options
        ]

    assert_as_eager(function, torch.randn(2, 5, 8), torch.ones(5, 5).triu(1).bool())


def test_a_checkpoint_draws_the_same_dropout_again():
    def function(x):
        dropped = lambda x: nn.functional.dropout(x.exp())  # noqa: E731
        return torch.utils.checkpoint.checkpoint(dropped, x, use_reentrant=False)

    x = torch.randn(64, 8, requires_grad=True)
    with warnings.catch_warnings(action="ignore"):
        y = compiled(function)(x)
        assert_close(torch.autograd.grad(y.sum(), x)[0], y.detach())


def test_new_sizes_and_numbers_need_no_compile(compiles):
    def function(x, count, scale):
        return (x[:, :count] * scale).softmax(-1) / x.shape[0] + torch.arange(count)

    run = compiled(function, dynamic=True)
    for rows, count, scale in ((4, 3, 0.5), (5, 2, 1.5), (9, 6, -2.0)):
        x = torch.randn(rows, rows + 3)
        assert_close(run(x, count, scale), function(x, count, scale))
    assert len(compiles) == 1


def test_sizes_that_data_decide():
    def function(x):
        kept = x[x > 0]
        return kept.sort().values * kept.shape[0], x.new_ones(x.argmax().item() + 1).cumsum(0)

    run = compiled(function)
    for x in (torch.randn(9), torch.randn(9), -torch.ones(9)):
        assert_close(run(x), function(x))


def test_branches_and_loops(compiles):
    def function(x):
        y = torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.abs() + 0.1, (x,))
        return torch.while_loop(lambda y: y.abs().sum() < 50, lambda y: (y * 2,), (y,))[0]

    run = compiled(function)
    for x in (torch.ones(4), -torch.ones(4)):
        assert_close(run(x), function(x))
    assert len(compiles) == 1


def test_what_tenon_lacks_runs_in_pytorch_with_one_warning():
    def function(x):
        return torch.linalg.svdvals(torch.linalg.svdvals(x.sin()).diag() + x).cos()

    x = torch.randn(4, 4)
    with pytest.warns(
        RuntimeWarning, match=r"aten._linalg_svd.default \(.*test_backend.py:\d+\)"
    ) as caught:
        run = compiled(function)
        for _ in range(2):
            assert_close(run(x), function(x))
    assert sum("run in PyTorch" in str(each.message) for each in caught) == 1


def test_a_bad_index_is_an_error_and_the_next_call_works():
    table = nn.Embedding(5, 3)
    run = compiled(table)
    for index in (5, -1):
        with pytest.raises(tenon.Error, match="out of range"):
            run(torch.tensor([1, index]))
    assert_close(run(torch.tensor([1, 4])), table(torch.tensor([1, 4])))


@pytest.mark.parametrize("target", ["opencl", "vulkan"])
def test_options_choose_the_target(target):
    model = network().train()
    eager = copy.deepcopy(model)
    for each in (compiled(model, options={"target": target, "report": "report.html"}), eager):
        each(IMAGES).square().sum().backward()
    assert target in Path("report.html").read_text()
    torch.testing.assert_close(
        *([each.grad for each in m.parameters()] for m in (model, eager)), rtol=1e-3, atol=1e-3
    )


def test_an_unknown_option_is_named():
    with pytest.raises(Exception, match="no option 'targte'; `options` takes target"):
        compiled(torch.sin, options={"targte": "llvm"})(IMAGES)


def test_threads_may_call_at_once():
    run = compiled(lambda x: (x @ x.mT).softmax(-1))
    inputs = [torch.randn(8, 64, 64) for _ in range(16)]
    run(inputs[0])
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert_close([*pool.map(run, inputs)], [(x @ x.mT).softmax(-1) for x in inputs])


def test_a_second_process_compiles_nothing_and_starts_no_threads_of_tenons():
    script = """
        import os, torch, tenon.torch
        compiles, original = [], tenon._native.compile
        tenon._native.compile = lambda *arguments: compiles.append(1) or original(*arguments)
        torch.set_num_threads(2)
        torch.manual_seed({seed})
        model, x = torch.nn.Linear(512, 512), torch.ones(256, 512)
        with torch.no_grad():
            expected = model(x).sin()
            torch.compile(model, backend="aot_eager")(x)
            threads = len(os.listdir("/proc/self/task"))
            torch.testing.assert_close(torch.compile(model, backend="tenon")(x).sin(), expected)
        print(len(compiles), len(os.listdir("/proc/self/task")) - threads)
    """
    printed = [run_python(script.format(seed=seed)).split() for seed in (0, 0, 1)]
    assert [compiles for compiles, _ in printed] == ["1", "0", "1"]
    assert printed[1][1] == "0"
