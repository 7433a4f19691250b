"""Seeded random PyTorch modules that give one float, for checking gradients."""

import math
import random

import torch
from torch._higher_order_ops import scan, while_loop
from torch.nn import functional

MOST_ELEMENTS = 4000
SIZES = [1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17]
STEPS = []


def step(weight):
    def register(function):
        STEPS.extend([function] * weight)
        return function

    return register


class RandomModule(torch.nn.Module):
    """Each step is a function of an earlier value, and of the weights that it asked for."""

    def __init__(self, seed):
        super().__init__()
        torch.manual_seed(seed)
        self.random = random.Random(seed)
        self.weights = torch.nn.ParameterList()
        self.steps = []
        self.example = torch.randn(
            [self.pick(*SIZES[:9]) for _ in range(self.pick(1, 2, 3, 3, 4, 4))]
        )
        values = [self.example]
        while len(self.steps) < 2 + seed % 7:
            self._try_step(values)
        self.mixtures = [torch.randn(each.shape) for each in values]

    def pick(self, *choices):
        return self.random.choice(choices)

    def axis(self, x):
        return self.random.randrange(x.dim())

    def weight(self, *shape):
        self._wanted.append(torch.randn(shape) / math.prod(shape[1:] or [1]) ** 0.25)

    def _try_step(self, values):
        source = (
            len(values) - 1 if self.random.random() < 0.75 else self.random.randrange(len(values))
        )
        self._wanted = []
        try:
            function = self.pick(*STEPS)(self, values[source])
            result = function(values[source], *self._wanted)
        except (RuntimeError, ValueError, IndexError):
            return
        if result.dim() > 0 and 0 < result.numel() <= MOST_ELEMENTS and result.abs().max() < 100:
            first = len(self.weights)
            self.weights.extend(self._wanted)
            self.steps.append((function, source, range(first, len(self.weights))))
            values.append(result)

    def forward(self, x):
        values = [x]
        for function, source, weights in self.steps:
            values.append(function(values[source], *(self.weights[i] for i in weights)))
        unread = set(range(len(values))) - {source for _, source, _ in self.steps}
        return sum((values[i] * self.mixtures[i].to(x.dtype)).sum() for i in sorted(unread))


@step(8)
def unary(m, x):
    return m.pick(
        *(torch.tanh, torch.sigmoid, torch.sin, torch.cos, torch.erf, torch.abs, torch.neg),
        *(torch.atan, torch.asinh, torch.expm1, torch.square, torch.frac, torch.erfc),
        *(functional.relu, functional.gelu, functional.silu, functional.elu, functional.mish),
        *(functional.softplus, functional.hardswish, functional.leaky_relu, functional.logsigmoid),
        lambda x: functional.gelu(x, approximate="tanh"),
        lambda x: x.clamp(-0.7, 0.9),
        lambda x: (x * x + 0.3).log(),
        lambda x: (x * x + 0.3).rsqrt(),
        lambda x: (x.abs() + 0.2) ** 1.7,
        lambda x: x.abs().log1p(),
        lambda x: (x * 0.3).exp(),
        lambda x: x * x.detach(),
        lambda x: torch.where(x > 0.1, x * x, x.sin()),
    )


@step(6)
def binary(m, x):
    m.weight(*(m.pick(size, size, 1) for size in x.shape[m.axis(x) :]))
    return m.pick(
        *(
            torch.add,
            torch.sub,
            torch.mul,
            torch.maximum,
            torch.minimum,
            torch.hypot,
            torch.logaddexp,
        ),
        lambda x, w: x / (w * w + 0.5),
        lambda x, w: w / (x * x + 0.5),
        lambda x, w: (x * x + 0.5) ** w.tanh(),
        lambda x, w: torch.lerp(x, x.cos(), w),
        lambda x, w: torch.atan2(x, w.abs() + 0.3),
        lambda x, w: torch.fmod(x, w.abs() + 0.7),
    )


@step(5)
def reduction(m, x):
    axis, keeps = m.axis(x), m.pick(True, False)
    function = m.pick(
        *(torch.sum, torch.mean, torch.amax, torch.amin, torch.logsumexp),
        lambda x, axis, keeps: (x.tanh() + 0.5).prod(axis, keeps),
        lambda x, axis, keeps: x.var(axis, correction=0, keepdim=keeps),
        lambda x, axis, keeps: torch.linalg.vector_norm(x.abs() + 0.1, 3, axis, keeps),
    )
    return lambda x: function(x, axis, keeps)


@step(4)
def along_an_axis(m, x):
    axis = m.axis(x)
    function = m.pick(
        *(torch.softmax, torch.log_softmax, torch.cumsum, torch.logcumsumexp),
        lambda x, axis: x.tanh().cumprod(axis),
        lambda x, axis: x.flip(axis),
        lambda x, axis: x.roll(2, axis),
        lambda x, axis: torch.cat([x, x.sin()], axis),
        lambda x, axis: torch.stack([x, x * x], axis),
        lambda x, axis: x.repeat_interleave(2, axis),
        lambda x, axis: x.unfold(axis, 2, 1),
        lambda x, axis: x.sort(dim=axis, stable=True).values,
    )
    return lambda x: function(x, axis)


@step(5)
def movement(m, x):
    order = m.random.sample(range(x.dim()), x.dim())
    cuts = tuple(slice(m.pick(0, 0, 1), m.pick(None, -1), m.pick(1, 1, 2, 3)) for _ in x.shape)
    margins, mode = (m.pick(0, 1, 2), m.pick(-1, 0, 1)), m.pick("constant", "reflect", "replicate")
    return m.pick(
        lambda x: x.permute(order),
        lambda x: x[cuts],
        lambda x: x.flatten(0, 1),
        lambda x: x.unflatten(-1, (2, -1)),
        lambda x: x.unsqueeze(1).expand(-1, 3, *x.shape[1:]),
        lambda x: functional.pad(x, margins, mode),
        lambda x: x.tril(),
        lambda x: x.diagonal(0, 0, -1),
        lambda x: x.slice_scatter(x[::2].sin(), 0, step=2),
    )


@step(4)
def indexing(m, x):
    axis = m.axis(x)
    rows = torch.randint(x.shape[axis], (m.pick(1, 3, 20),))
    places = torch.randint(x.shape[axis], x.shape)
    return m.pick(
        lambda x: x.index_select(axis, rows),
        lambda x: x.gather(axis, places),
        lambda x: x.scatter_add(axis, places, x.cos()),
        lambda x: x.scatter_reduce(axis, places, x.sin() * 1.1, "amax"),
        lambda x: x.index_add(axis, rows, x.index_select(axis, rows).sin()),
        lambda x: x.index_fill(axis, rows, 0.5),
    )


@step(5)
def product(m, x):
    if m.pick(True, False):
        m.weight(features := m.pick(*SIZES), x.shape[-1])
        m.weight(features)
        return functional.linear
    m.weight(*(m.pick(size, 1) for size in x.shape[:-2]), x.shape[-1], m.pick(*SIZES))
    return m.pick(torch.matmul, lambda x, w: (x @ w) @ (x @ w).tanh().mT * 0.1)


@step(7)
def convolution(m, x):
    count = {3: 1, 4: 2, 5: 3}.get(x.dim()) or m.pick()
    channels = x.shape[1]
    groups = m.pick(1, 1, channels, math.gcd(channels, 2))
    kernel = [m.pick(1, 2, 3, 3) for _ in range(count)]
    options = {
        "stride": m.pick(1, 1, 2, 3),
        "padding": m.pick(0, 1, 2),
        "dilation": m.pick(1, 1, 2),
    }
    if is_transposed := m.pick(False, False, True):
        m.weight(channels, m.pick(1, 2, 3), *kernel)
    else:
        m.weight(groups * m.pick(1, 2, 5), channels // groups, *kernel)
    function = getattr(functional, f"conv{'_transpose' if is_transposed else ''}{count}d")
    return lambda x, w: function(x, w, groups=groups, **options)


@step(4)
def image(m, x):
    size, stride, padding, rounds_up = m.pick(2, 3), m.pick(1, 2), m.pick(0, 1), m.pick(True, False)
    sides = m.pick(1, 2, 5), m.pick(1, 3, 12)
    mode = m.pick("nearest", "bilinear", "bicubic")
    return m.pick(
        lambda x: functional.max_pool2d(x, size, stride, padding, ceil_mode=rounds_up),
        lambda x: functional.avg_pool2d(x, size, stride, padding, rounds_up, size == 2),
        lambda x: functional.adaptive_avg_pool2d(x, sides),
        lambda x: functional.interpolate(x, sides, mode=mode),
    )


@step(4)
def norm(m, x):
    if is_last := m.pick(True, False):
        m.weight(x.shape[-1])
        function = m.pick(functional.layer_norm, functional.rms_norm)
    else:
        m.weight(x.shape[1])
        groups = math.gcd(x.shape[1], 2)
        function = m.pick(
            lambda x, w, eps: functional.group_norm(x, groups, w, eps=eps),
            lambda x, w, eps: functional.batch_norm(x, None, None, w, training=True, eps=eps),
            lambda x, w, eps: functional.instance_norm(x, weight=w, eps=eps),
        )
    return lambda x, w: function(x, *([w.shape, w] if is_last else [w]), eps=0.05)


@step(3)
def attention(m, x):
    m.weight(*x.shape[:-2], keys := m.pick(*SIZES), x.shape[-1])
    m.weight(x.shape[-2], keys)
    mask = torch.rand(x.shape[-2], keys) < 0.7
    attend = functional.scaled_dot_product_attention
    return m.pick(
        lambda x, k, bias: attend(x, k, k.sin(), bias),
        lambda x, k, bias: attend(x, k, k.cos(), mask),
        lambda x, k, bias: attend(x, x.sin(), x, is_causal=True),
    )


@step(1)
def control_flow(m, x):
    """PyTorch's reference is the same in plain Python."""
    m.weight(x.shape[-1])
    count = m.pick(0, 1, 3)

    def branch(x, w):
        arms = lambda x, w: (x * w).sin().flatten(), lambda x, w: (x.cos() + w).flatten()
        if torch.compiler.is_exporting():
            return torch.cond(x.sum() > 0, *arms, (x, w)).view(x.shape)
        return arms[0 if x.sum() > 0 else 1](x, w).view(x.shape)

    def loop(x, w):
        state = torch.tensor(0), x.contiguous()
        proceeds, body = lambda i, _: i < count, lambda i, y: (i + 1, (y * w + 0.1).tanh())
        if torch.compiler.is_exporting():
            return while_loop(proceeds, body, state)[1]
        while proceeds(*state):
            state = body(*state)
        return state[1]

    def recurrence(x, w):
        def combine(state, row):
            return (state * w.sum() * 0.1 + row).tanh(), state * row

        x, state, rows = x.contiguous(), x[0].cos().contiguous(), []
        if torch.compiler.is_exporting():
            return scan(combine, state, x)[1]
        for row in x:
            state, kept = combine(state, row)
            rows.append(kept)
        return torch.stack(rows)

    return m.pick(branch, loop, recurrence)
