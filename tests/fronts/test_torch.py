"""PyTorch's tensors and autograd. `make test-all` installs it."""

import numpy as np
import pytest
from support import Arr1

import treadle as ti
from treadle import brain, fft
from treadle import tensor as te
from treadle.math import vec2

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.cpu_only, pytest.mark.slow]


@ti.kernel
def triple(x: Arr1, out: Arr1):
    for i in x:
        out[i] = 3 * x[i]


@ti.func
def keep(value, row, i, out):
    out[i] = value


def formula(x, out):
    given = te.Placeholder("float32", "given", (4,))
    result = te.compute((4,), lambda v: 3 * given(v[0]), "result")
    te.lower("triple", te.create_stages([result]), [given, result])(x, out)


STARTS = np.arange(5, dtype=np.int32)
WRITERS = {
    "kernel": triple,
    "view": lambda x, out: triple(x[1:], out[1:]),
    "tensor": formula,
    "brain": lambda x, out: brain.csrmv(1.0, STARTS[:4], STARTS, x, shape=(4, 4), add_to=out),
    "fft": lambda x, out: fft.irfft(x, 4, out=out),
    "fft callback": lambda x, out: fft.irfft(x, 4, store=keep, store_args=(out,)),
}


@pytest.mark.parametrize("route", WRITERS)
def test_autograd_hears_of_each_write_and_of_no_read(route):
    weights, x, out = torch.ones(4, requires_grad=True), torch.full((4,), 2.0), torch.ones(4)
    for _ in range(6):
        reads, writes = (weights * x).sum(), (weights * out).sum()
        WRITERS[route](x, out)
        assert torch.autograd.grad(reads, weights)[0].tolist() == [2] * 4
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            writes.backward()


def test_a_tensor_is_refused_where_its_derivative_would_be_lost():
    x, plain = torch.ones(2, requires_grad=True), torch.ones(2)
    for arguments in ((x, plain), (plain, 2 * x), (2 * x, plain)):
        with pytest.raises(BufferError, match="requires a gradient"):
            triple(*arguments)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(BufferError, match="gradient"):
        triple(torch.autograd.forward_ad.make_dual(plain, plain), torch.ones(2))


def test_a_tensor_is_read_as_it_is_now():
    x, out = torch.arange(12.0), torch.zeros(3)
    for view in (x[:3], x[5::3], x[7].expand(3), x.double()[1:4], x.reshape(3, 4)[:, 2]):
        triple(view, out)
        assert out.tolist() == [3 * each for each in view.tolist()]
    triple(x.resize_(2), out.zero_())
    assert out.tolist() == [0, 3, 0]
    triple(x[:0], out[:0])
    negated = torch.ones(3, dtype=torch.complex64).conj().imag
    for unreadable in (negated, out.to_sparse(), out.bfloat16()):
        with pytest.raises(BufferError, match="argument 'x' cannot be used"):
            triple(unreadable, out)


class Triple(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        out = torch.empty_like(x)
        triple(x, out)
        return out

    @staticmethod
    def backward(ctx, slope):
        return Triple.apply(slope)


def test_a_kernel_serves_in_an_autograd_function():
    x = torch.tensor([1.0, 2.0], dtype=torch.float64, requires_grad=True)
    assert Triple.apply(x).tolist() == [3, 6]
    assert torch.autograd.gradcheck(Triple.apply, x)
    assert torch.autograd.gradgradcheck(Triple.apply, x)


@pytest.mark.parametrize("mode", ["no_grad", "inference_mode"])
def test_a_parameter_can_be_updated_while_no_gradient_is_recorded(mode):
    parameter = torch.nn.Parameter(torch.ones(2))
    loss = (parameter * parameter).sum()
    with getattr(torch, mode)():
        made = torch.ones(2)
        triple(made, made)
        triple(made, parameter)
    assert parameter.tolist() == [9, 9]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_conversions_copy():
    values = torch.arange(6.0).reshape(3, 2).requires_grad_()
    for x in (vec2.field(shape=3), ti.ndarray(vec2, 3)):
        x.from_torch(values)
        made = x.to_torch()
        x.fill(0)
        assert torch.equal(made, values) and x.to_torch("cpu", True).shape == (3, 2, 1)
    structs = ti.Struct.field({"at": vec2}, shape=3)
    structs.from_torch({"at": values})
    assert torch.equal(structs.to_torch()["at"], values)
