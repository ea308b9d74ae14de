"""treadle.brain on tensors, against PyTorch's dense products. `make test-all` installs PyTorch."""

import functools

import numpy as np
import pytest
from brain_cases import entries, indptr_of, some_events

import treadle.brain as bti

torch = pytest.importorskip("torch")
pytestmark = [
    pytest.mark.cpu_only,
    pytest.mark.slow,
]
same = functools.partial(torch.testing.assert_close, rtol=1e-9, atol=1e-9)

SHAPE = ROWS, COLUMNS = 9, 5
ROW, COL = entries(np.random.default_rng(0), SHAPE, 12)
CSR = torch.tensor(COL), torch.tensor(indptr_of(ROW, ROWS))
ROW, COL = torch.tensor(ROW).long(), torch.tensor(COL).long()


def floats(rng, *shape):
    return torch.tensor(rng.normal(size=shape))


def events(rng, *shape):
    return torch.tensor(some_events(rng, shape, float, 0.6))


def as_events(x):
    """Has the value of an event, and the derivative of `x`."""
    return ((x != 0).to(x.dtype) - x).detach() + x


def in_full(data):
    zeros = torch.zeros(SHAPE, dtype=data.dtype)
    return zeros.index_put((ROW, COL), data.expand(len(ROW)), accumulate=True)


def assert_same_derivatives(got, want, *point):
    def results_of(function):
        def loss(*at):
            return function(*at).sin().sum()

        leaves, every = [x.clone().requires_grad_() for x in point], tuple(range(len(point)))
        return (
            function(*point),
            torch.autograd.grad(loss(*leaves), leaves),
            torch.func.jvp(function, point, tuple(x.cos() for x in point)),
            torch.func.hessian(loss, every)(*point),
        )

    same(results_of(got), results_of(want))


@pytest.mark.parametrize(
    "name, shared, batch, transpose",
    [
        ("csrmv", True, (), False),
        ("event_csrmv", False, (), True),
        ("event_csrmm", False, (2,), False),
    ],
)
def test_sparse_products(name, shared, batch, transpose, rng):
    def dense(data, x):
        full = in_full(data).T if transpose else in_full(data)
        return full @ (as_events(x) if "event" in name else x)

    assert_same_derivatives(
        lambda data, x: getattr(bti, name)(data, *CSR, x, shape=SHAPE, transpose=transpose),
        dense,
        floats(rng, 1 if shared else len(ROW)),
        events(rng, SHAPE[not transpose], *batch),
    )


def test_a_dense_product_that_is_added_to_a_tensor(rng):
    assert_same_derivatives(
        lambda w, x, base: bti.event_densemv(w, x, transpose=True, add_to=2 * base),
        lambda w, x, base: 2 * base + as_events(x) @ w,
        floats(rng, *SHAPE),
        events(rng, ROWS),
        floats(rng, COLUMNS),
    )


def test_generated_weights(rng):
    noise = torch.tensor(bti.get_normal_weight_matrix(0.0, 1.0, 0.5, 5, shape=SHAPE))
    assert_same_derivatives(
        lambda mu, x: bti.jitc_mv_prob_normal(x, mu, 2.0, 0.5, torch.tensor(5), shape=SHAPE),
        lambda mu, x: ((noise != 0) * mu + 2 * noise) @ x,
        floats(rng),
        floats(rng, COLUMNS),
    )


def test_plasticity_with_bounds(rng):
    spikes = torch.arange(ROWS) != 3

    def dense(w, trace, high):
        return torch.where(spikes[ROW], (w + trace[COL]).clamp(max=high).clamp(min=-1), w)

    assert_same_derivatives(
        lambda w, trace, high: bti.csr_on_pre(w, *CSR, spikes, trace, -1, high, shape=SHAPE),
        dense,
        floats(rng, len(ROW)),
        floats(rng, COLUMNS),
        torch.tensor(0.5, dtype=torch.float64),
    )


def test_delays(rng):
    delays = torch.arange(len(ROW)) % 2

    def ours(w, x):
        pending, arrived = w.new_zeros(2, COLUMNS), []
        for step in (0, torch.tensor(1)):
            now, _ = bti.delayed_event_csrmv(w, *CSR, delays, x, pending, step, shape=SHAPE)
            arrived.append(now)
        return torch.stack(arrived)

    assert_same_derivatives(
        ours,
        lambda w, x: torch.stack([as_events(x) @ in_full(each) for each in (w * (delays == 0), w)]),
        floats(rng, len(ROW)),
        events(rng, ROWS),
    )


def test_types_of_results(rng):
    x = events(rng, ROWS)
    want = as_events(x) @ in_full(x.new_ones(1))
    product = functools.partial(bti.event_csrmv, shape=SHAPE, transpose=True)
    for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.int32):
        same(product(torch.ones(1, dtype=dtype), *CSR, x != 0), want.to(dtype))
    same(product(1, CSR[0].numpy(), CSR[1].numpy(), x), want)
    same(product(torch.tensor(1), *CSR, x.requires_grad_()), want)
    with pytest.raises(TypeError, match="a sum in integers has no derivative"):
        product(torch.tensor(1), *CSR, x, add_to=torch.zeros(COLUMNS, dtype=int))
    with pytest.raises(TypeError, match="only a tensor can be updated"):
        product(1.0, *CSR, x, add_to=np.zeros(COLUMNS))


def test_conversions(rng):
    data = floats(rng, len(ROW))
    same(bti.coo_to_csr(ROW.int(), COL.int(), num_row=ROWS), CSR)
    indices, indptr, order = bti.csr_to_csc(*CSR, shape=SHAPE)
    same(bti.csr_to_dense(data[order], indices, indptr, shape=SHAPE[::-1]), in_full(data).T)
    assert_same_derivatives(lambda w: bti.csr_to_dense(w, *CSR, shape=SHAPE), in_full, data)


def test_a_whole_graph(rng):
    def ours(w, x):
        y = bti.event_csrmv(w, *CSR, x, shape=SHAPE, transpose=True)
        return bti.csrmv(0.5, *CSR, y, shape=SHAPE, add_to=x.sin()).square().sum()

    def dense(w, x):
        return (
            (x.sin() + in_full(w.new_full((1,), 0.5)) @ (as_events(x) @ in_full(w))).square().sum()
        )

    point = floats(rng, len(ROW)).requires_grad_(), events(rng, ROWS).requires_grad_()
    losses = torch.compile(ours, fullgraph=True, backend="aot_eager")(*point), dense(*point)
    same(*[(loss, torch.autograd.grad(loss, point)) for loss in losses])
