"""torch.compile(backend="tenon") on CUDA tensors."""

import copy

import pytest
import torch
import torchvision
from torch import nn

import tenon
from support.opinfo import assert_close

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no CUDA GPU")


@pytest.fixture(autouse=True)
def on_the_gpu():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False), torch.device("cuda"):
        yield


def compiled(function, **options):
    return torch.compile(function, backend="tenon", fullgraph=True, **options)


def encoder():
    return nn.TransformerEncoderLayer(128, 2, 256, 0.0, "gelu", batch_first=True)


@pytest.mark.parametrize("dynamic", [False, True])
def test_strided_tensors(dynamic):
    def function(x, y):
        return (x.mT @ y[:, ::2]).softmax(-1), x.sum(0)

    run = compiled(function, dynamic=dynamic)
    for rows in (33, 33, 33, 70):
        x, y = torch.randn(rows, 19), torch.randn(rows, 90)[:, 1:]
        assert_close(run(x, y), function(x, y))


def test_a_call_keeps_the_order_of_the_current_stream():
    run = compiled(lambda x: x.sin() + 1)
    large, x = torch.randn(4096, 4096), torch.zeros(1000)
    run(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for step in range(1, 5):
            x.copy_((large @ large)[0, :1000] * 0 + step)
            assert_close(run(x) * 2, (x.sin() + 1) * 2)


@torch.no_grad()
def test_a_network_and_its_changed_weights():
    model, images = torchvision.models.resnet18().eval(), torch.randn(2, 3, 64, 64)
    run = compiled(model)
    for _ in range(4):
        assert_close(run(images), model(images))
        model.fc.weight.data.mul_(2)


def test_training_follows_eager():
    models = [model := encoder(), copy.deepcopy(model)]
    x = torch.randn(4, 40, 128)
    for each, run in zip(models, (compiled(model), models[1]), strict=True):
        optimizer = torch.optim.SGD(each.parameters(), 0.1)
        for _ in range(4):
            optimizer.zero_grad()
            (run(x) * x).mean().backward()
            optimizer.step()
    assert_close(*(each.state_dict() for each in models))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("trains", [False, True])
def test_autocast(dtype, trains):
    model, x = encoder(), torch.randn(4, 72, 128)
    with torch.autocast("cuda", dtype), torch.set_grad_enabled(trains):
        results = [compiled(model)(x), model(x)]
    if trains:
        results = [(y, *torch.autograd.grad((y * x).mean(), model.parameters())) for y in results]
    torch.testing.assert_close(*results, rtol=0.03, atol=0.03)


def test_dropout_follows_the_seed():
    run, x = compiled(lambda x: nn.functional.dropout(x, 0.25)), torch.ones(100_000)
    torch.manual_seed(1)
    first, second = run(x), run(x)
    torch.manual_seed(1)
    assert torch.equal(run(x), first)
    assert ((first != 0) & (second != 0)).float().mean().item() == pytest.approx(0.5625, abs=0.01)


def test_changed_inputs_and_sizes_that_data_decide():
    def function(x, count):
        count.add_(1)
        return x[x > 0].cumsum(0), torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))

    run, counts = compiled(function), [torch.zeros(()), torch.zeros(())]
    for x in (torch.randn(90), torch.randn(90), -torch.ones(90)):
        assert_close(run(x, counts[0]), function(x, counts[1]))
    assert counts[0] == 3


def test_a_bad_index_is_an_error_and_the_next_call_works():
    table = nn.Embedding(5, 3)
    run = compiled(table)
    with pytest.raises(tenon.Error, match="out of range"):
        run(torch.tensor([1, 5]))
    assert_close(run(torch.tensor([1, 4])), table(torch.tensor([1, 4])))
