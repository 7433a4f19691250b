"""Programs that torch.export really writes. tests/plugins/torch has the checks of damaged ones."""

import copy

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.utils._pytree import tree_leaves

import tenon
from support.opinfo import assert_close


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def outputs_of(model, *inputs):
    return [torch.from_numpy(each) for each in tree_leaves(model(*tree_leaves(inputs)))]


def assert_runs_as_eager(module, calls, decomposes=False, **options):
    program = torch.export.export(module, copy.deepcopy(calls[0]), **options)
    model = tenon.compile(program.run_decompositions() if decomposes else program)
    assert [port.name for port in model.inputs] == [*program.graph_signature.user_inputs]
    session, eager = model.session(), copy.deepcopy(module)
    for arguments in calls:
        with torch.no_grad():
            assert_close(outputs_of(session, *arguments), tree_leaves(eager(*arguments)))
    return model


RECURRENCES = {
    "lstm": lambda: nn.LSTM(5, 7, 2, batch_first=True, bidirectional=True),
    "projected": lambda: nn.LSTM(5, 7, proj_size=3, bias=False),
    "gru": lambda: nn.GRU(5, 7, 2, bidirectional=True),
    "tanh": lambda: nn.RNN(5, 7),
    "relu": lambda: nn.RNN(5, 7, nonlinearity="relu", batch_first=True),
    "lstm cell": lambda: nn.Sequential(nn.Flatten(0, 1), nn.LSTMCell(5, 7)),
    "gru cell": lambda: nn.Sequential(nn.Flatten(0, 1), nn.GRUCell(5, 7)),
    "encoder": lambda: nn.TransformerEncoderLayer(5, 1, 9, batch_first=True),
}


@pytest.mark.parametrize("make", RECURRENCES.values(), ids=RECURRENCES)
def test_layers_that_an_export_keeps_whole(make):
    assert_runs_as_eager(make().eval(), [(torch.randn(11, 12, 5),)])


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(3)
        self.register_buffer("history", torch.ones(4, 3))
        self.register_buffer("position", torch.tensor([0]), persistent=False)

    def forward(self, x):
        self.history.index_copy_(0, self.position, x[:1])
        self.history[3].mul_(2)
        self.position.add_(1).remainder_(3)
        return self.norm(x) + self.history.sum(0), self.norm.running_var * 1


@pytest.mark.parametrize("decomposes", [False, True])
def test_buffers_that_change_are_state(decomposes):
    calls = [(torch.randn(5, 3),) for _ in range(5)]
    model = assert_runs_as_eager(Counter(), calls, decomposes)
    assert len(model.description["states"]) >= 5


def writes_through_views(x):
    y = x.clone()
    rows, column, flat = y[1:], y.t()[0], y.reshape(-1)
    copied = y.t().reshape(-1)
    rows.mul_(2)
    column.add_(1)
    flat[::5] = 7
    copied.zero_()
    y.diagonal().neg_()
    y.split(2, 1)[1].unsqueeze(0).relu_()
    y[y > 3] = 0.5
    return y, rows, column, copied


@pytest.mark.parametrize("decomposes", [False, True])
def test_a_write_reaches_every_view(decomposes):
    assert_runs_as_eager(Function(writes_through_views), [(torch.randn(3, 4),)], decomposes)


@pytest.mark.parametrize("decomposes", [False, True])
def test_a_changed_input_is_an_output(decomposes):
    x = torch.randn(3)
    program = torch.export.export(Function(lambda x: x[1:].add_(1).sum()), (x.clone(),))
    outputs = tenon.compile(program.run_decompositions() if decomposes else program).run({"x": x})
    assert_close(torch.from_numpy(outputs["mutated.x"]), x + torch.tensor([0, 1, 1]))


def with_control_flow(x):
    y = torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.abs() + x.shape[0], (x,))
    count, y = torch.while_loop(
        lambda i, y: y.abs().sum() < 500, lambda i, y: (i + 1, y * 2), (torch.tensor(0), y)
    )
    return count, torch._higher_order_ops.map(lambda row: row.cumsum(0), y)


def test_a_condition_compares_numbers_too_large_for_a_size():
    def is_late(x):
        torch._check(x.item() >= -(2**41))
        return torch.cond(x.item() > 1_600_000_000, lambda x: x + 1, lambda x: x - 1, (x,))

    numbers = (5, 1_700_000_000, 2**40, -(2**40))
    assert_runs_as_eager(Function(is_late), [(torch.tensor(each),) for each in numbers])


def with_modes(x):
    with torch.no_grad():
        y = x.cos()
    with torch.autocast("cpu", torch.bfloat16):
        return y, (x.round() @ x.round().t()).float()


def with_sizes_from_data(x):
    kept = x[x[:, 0] > 0]
    count = (x > 1).sum().item()
    return kept * 2, torch.ones(count + 1), x.flatten()[:count]


def with_scaled_sizes(x):
    image = x[None, None]
    return [nn.functional.interpolate(image, scale_factor=s, mode="bilinear") for s in (1.5, 0.7)]


@pytest.mark.parametrize(
    "function", [with_control_flow, with_modes, with_sizes_from_data, with_scaled_sizes]
)
def test_sizes_stay_open(function):
    calls = [(torch.randn(rows, 4) + shift,) for rows, shift in ((5, 1), (9, -1), (14, 0), (3, -9))]
    assert_runs_as_eager(Function(function), calls, dynamic_shapes=({0: Dim.DYNAMIC},))


def test_sizes_given_by_formulas():
    half = Dim("half", max=100)
    calls = [(torch.randn(size),) for size in (7, 11)]
    model = assert_runs_as_eager(
        Function(lambda x: x[1:].view(-1, 2)), calls, dynamic_shapes=({0: 2 * half + 1},)
    )
    with pytest.raises(tenon.Error, match="size"):
        model(torch.randn(8))


def test_sizes_that_the_export_did_not_trace_are_refused():
    function = Function(lambda x: x * 2 if x.shape[0] % 3 == 1 else x * 3)
    model = assert_runs_as_eager(
        function, [(torch.randn(4),), (torch.randn(7),)], dynamic_shapes=({0: Dim.AUTO},)
    )
    with pytest.raises(tenon.Error, match="was exported for sizes"):
        model(torch.randn(6))
    bounded = torch.export.export(
        Function(torch.sin), (torch.randn(4),), dynamic_shapes=({0: Dim("n", max=9)},)
    )
    with pytest.raises(tenon.Error, match="9"):
        tenon.compile(bounded)(torch.randn(10))
    with pytest.raises(tenon.Error, match="from 0 to 9, and not 12"):
        tenon.compile(bounded, shapes={"x": [12]})


def by_remainder(x):
    return x * 2 if x.shape[0] % 3 == 1 else x * 3


FORWARDS = {
    "X": lambda self, X: by_remainder(X),  # noqa: N803
    "input": lambda self, input: by_remainder(input),
    "x": lambda self, **keywords: by_remainder(keywords["x"]),
}


@pytest.mark.parametrize(("name", "forward"), FORWARDS.items())
def test_a_guard_holds_for_an_input_that_the_export_renames(name, forward):
    x, sizes = torch.ones(4), torch.export.ShapesCollection()
    sizes[x] = {0: Dim.AUTO}
    module = type("Module", (nn.Module,), {"forward": forward})()
    model = tenon.compile(torch.export.export(module, (), {name: x}, dynamic_shapes=sizes))
    assert (model(torch.ones(7)) == 2).all()
    with pytest.raises(tenon.Error, match="was exported for sizes"):
        model(torch.ones(6))


def test_tied_strided_and_short_weights():
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 2))
    model[1].weight = model[0].weight
    model[2].weight = nn.Parameter(torch.randn(9, 6).t()[1:3, ::2][:, :4])
    assert_runs_as_eager(model, [(torch.randn(3, 4),)])
    x = torch.randn(3, 4).half()
    actual = outputs_of(tenon.compile(torch.export.export(model.half(), (x,))), x)
    torch.testing.assert_close(actual[0], model(x), rtol=0.01, atol=0.01)


def test_an_unsupported_operator_is_named_with_its_line():
    program = torch.export.export(Function(lambda x: torch.linalg.eigvalsh(x)), (torch.eye(3),))
    with pytest.raises(tenon.Error, match=r"aten.linalg_eigvalsh.default: .*test_exports.py:\d+"):
        tenon.compile(program)


def test_a_plugin_may_define_a_custom_operator():
    @torch.library.custom_op("shop::scale", mutates_args=())
    def scale(x: torch.Tensor, factor: float) -> torch.Tensor:
        return x * factor

    scale.register_fake(lambda x, factor: torch.empty_like(x))
    tenon.ir.operator("shop", "scale")(lambda x, *, factor: x * factor)
    try:
        module = Function(lambda x: scale(x, 2.5).sin())
        assert_runs_as_eager(module, [(torch.randn(3),)])
        assert_close(torch.compile(module, backend="tenon")(torch.ones(3)), module(torch.ones(3)))
    finally:
        tenon._context.python_functions.clear()


def test_all_of_core_aten_is_defined():
    known = {name.decode() for name in tenon._context.open_context().call("torch.operators", ())}
    names = (
        name.removeprefix("aten::").partition(".")
        for name in torch._C._dispatch_get_all_op_names()
        if name.startswith("aten::")
    )
    overloads = [
        getattr(getattr(torch.ops.aten, name), overload or "default") for name, _, overload in names
    ]
    core = {str(each.overloadpacket) for each in overloads if torch.Tag.core in each.tags}
    assert len(core) > 150
    assert {name for name in core - known if not name.startswith("aten.sym_")} == set()
