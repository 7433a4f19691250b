"""Tenon's own gradients, and training through torch.compile, beside PyTorch's autograd."""

import copy

import numpy as np
import pytest
import torch

import tenon
from bench.export.cache import NETWORKS
from bench.export.training import classification_loss, training_step
from support.torch_graphs import RandomModule

# As a share of the largest gradient.
TOLERANCE = 2e-4
GRAPHS = {"llvm": 2000, "opencl": 40, "vulkan": 40}
GRAPHS_THROUGH_COMPILE = 150
SEEDS_IN_A_TEST = 20


def autograd(module, *inputs, dtype=torch.float32, run=None):
    """Returns the loss, and the gradients of the floats among the inputs and of the weights."""
    module = module.to(dtype)
    given = [
        each.to(dtype).requires_grad_() if each.is_floating_point() else each
        for each in copy.deepcopy(inputs)
    ]
    loss = (run or module)(*given)
    varied = [each for each in (*given, *module.parameters()) if each.requires_grad]
    results = [loss.detach(), *torch.autograd.grad(loss, varied, materialize_grads=True)]
    module.float()
    return [each.double().numpy() for each in results]


def largest_error(actual, expected):
    scale = max(1e-3, *(np.abs(each).max() for each in expected[1:]))
    assert [np.shape(each) for each in actual] == [each.shape for each in expected]
    errors = [
        np.abs(got - wanted).max() / scale
        for got, wanted in zip(actual[1:], expected[1:], strict=True)
    ]
    return np.max([*errors, abs(actual[0] - expected[0]) / max(scale, abs(expected[0]))])


def well_conditioned(seed):
    """Draws again where a little noise changes the gradients, as it does at a kink or a tie."""
    for attempt in range(100):
        module = RandomModule(seed + attempt * 7_000_000)
        expected = autograd(module, module.example, dtype=torch.float64)
        noisy = [module.example * (1 + torch.randn_like(module.example) * 1e-6) for _ in range(3)]
        if all(largest_error(autograd(module, x), expected) < TOLERANCE / 4 for x in noisy):
            return module, expected
    raise AssertionError(f"no graph of the seed {seed} is well conditioned")


def tenon_gradient(module, *inputs, target="llvm"):
    program = torch.export.export(module, inputs)
    signature = program.graph_signature
    given = dict(zip(signature.user_inputs, inputs, strict=True))
    weights = {name: each.detach() for name, each in module.named_parameters()}
    names = [*(name for name, each in given.items() if each.is_floating_point()), *weights]
    model = tenon.gradient(program, target, of=signature.user_outputs[0], wrt=names)
    assert [port.name for port in model.outputs] == [
        signature.user_outputs[0],
        *(f"grad.{name}" for name in names),
    ]
    return [*model.session().run(given | weights).values()]


def batches():
    first = 0
    for target, count in GRAPHS.items():
        for start in range(first, first + count, SEEDS_IN_A_TEST):
            yield pytest.param(
                target, range(start, start + SEEDS_IN_A_TEST), id=f"{target}-{start}"
            )
        first += count


@pytest.mark.parametrize(("target", "seeds"), list(batches()))
def test_gradients_of_random_graphs(target, seeds, monkeypatch):
    # PoCL would compile each kernel again for each size of its grid.
    monkeypatch.setenv("POCL_WORK_GROUP_SPECIALIZATION", "0")
    for seed in seeds:
        torch.compiler.reset()
        module, expected = well_conditioned(seed)
        actual = tenon_gradient(module, module.example, target=target)
        assert largest_error(actual, expected) <= TOLERANCE, f"seed {seed}"


@pytest.mark.parametrize("first", range(0, GRAPHS_THROUGH_COMPILE, 10))
def test_random_graphs_train_through_torch_compile(first):
    for seed in range(first, first + 10):
        torch.compiler.reset()
        module, expected = well_conditioned(seed)
        compiled = torch.compile(module, backend="tenon", dynamic=seed % 4 == 0)
        actual = autograd(module, module.example, run=compiled)
        assert largest_error(actual, expected) <= TOLERANCE, f"seed {seed}"


class WithLoss(torch.nn.Module):
    def __init__(self, module):
        super().__init__()
        self.module = module

    def forward(self, *inputs):
        return classification_loss(self.module(*inputs))


def trainable(name, batch):
    """In training mode, but with no dropout, whose draws differ from PyTorch's."""
    network = NETWORKS[name]().batched(batch)
    for layer in network.module.train().modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 0.0
    return network.module, network.arguments()


def without_kinks(module):
    for parent in [*module.modules()]:
        for name, layer in parent.named_children():
            if isinstance(layer, torch.nn.ReLU):
                setattr(parent, name, torch.nn.ELU())
            elif isinstance(layer, torch.nn.MaxPool2d):
                setattr(parent, name, torch.nn.AvgPool2d(3, 2, 1))
    return module


# In float32, rounding takes one or two of ResNet's ten million ReLUs across zero, which changes the
# gradients of all layers before them. So it is also checked in float64, and with no kinks.
MODELS = {
    "minilm": ("minilm-l6", lambda module: module, torch.float32, TOLERANCE),
    "resnet": ("resnet18", lambda module: module, torch.float32, 0.01),
    "resnet-float64": ("resnet18", lambda module: module, torch.float64, 1e-10),
    "resnet-smooth": ("resnet18", without_kinks, torch.float32, TOLERANCE),
}


@pytest.mark.parametrize(("name", "change", "dtype", "tolerance"), MODELS.values(), ids=MODELS)
@pytest.mark.parametrize("way", ["gradient", "torch.compile"])
def test_gradients_of_a_model(name, change, dtype, tolerance, way):
    module, arguments = trainable(name, 4)
    module = WithLoss(change(module))
    expected = autograd(module, *arguments, dtype=torch.float64)
    if way == "gradient":
        arguments = [each.to(dtype) if each.is_floating_point() else each for each in arguments]
        actual = tenon_gradient(module.to(dtype), *arguments)
    else:
        compiled = torch.compile(module, backend="tenon", fullgraph=True)
        actual = autograd(module, *arguments, dtype=dtype, run=compiled)
    for got, wanted in zip(actual, expected, strict=True):
        assert np.linalg.norm(got - wanted) <= tolerance * max(np.linalg.norm(wanted), 1e-3)


@pytest.mark.parametrize("name", ["resnet18", "minilm-l6"])
def test_fifty_steps_follow_eager(name):
    module, arguments = trainable(name, 4)
    eager = copy.deepcopy(module)
    steps = (
        training_step(torch.compile(module, backend="tenon", fullgraph=True), arguments),
        training_step(eager, arguments),
    )
    actual, expected = (torch.stack([step() for _ in range(50)]) for step in steps)
    assert expected[-1] < 0.98 * expected[0]
    torch.testing.assert_close(
        actual, expected, rtol=0, atol=0.01 * float(expected[0] - expected[-1])
    )
    torch.testing.assert_close(module.state_dict(), eager.state_dict(), rtol=0.02, atol=0.02)


class LongAttention(torch.nn.Module):
    def forward(self, q, k):
        attend = torch.nn.functional.scaled_dot_product_attention
        return attend(q, k, k.sin(), is_causal=True, enable_gqa=True).square().sum()


@pytest.mark.parametrize("length", [300, 2100])
def test_long_attention_stores_no_scores(length):
    inputs = torch.randn(1, 4, length, 8), torch.randn(1, 2, length, 8)
    expected = autograd(LongAttention(), *inputs, dtype=torch.float64)
    program = torch.export.export(LongAttention(), inputs)
    model = tenon.gradient(program, of=program.graph_signature.user_outputs[0], wrt=["q", "k"])
    assert largest_error(model(*inputs), expected) <= TOLERANCE
    assert model.description["workspace_bytes"] < 10_000 * length
    compiled = torch.compile(LongAttention(), backend="tenon", dynamic=True)
    assert largest_error(autograd(LongAttention(), *inputs, run=compiled), expected) <= TOLERANCE
