"""PyTorch's tensors under ti.ad.Tape, and with kernel.grad."""

import pytest
from gradient_support import Any, loss_field

import treadle as ti

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.slow


def tensor(*values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


@ti.kernel
def add_cubes(x: Any, out: Any):
    for i in x:
        out[i % out.shape[0]] += x[i] ** 3


def test_gradients_accumulate_without_flowing_back_twice():
    x, middle, loss = tensor(1, 2), tensor(0, 0), tensor(5)
    for count in 1, 2:
        with torch.no_grad():
            middle.zero_()
        with ti.ad.Tape(loss):
            add_cubes(x, middle)
            add_cubes(middle, loss)
        assert loss.item() == 513
        assert x.grad.tolist() == [9 * count, 9 * 256 * count]


def test_a_view_gives_its_gradient_to_the_whole():
    x, loss = tensor([1, 2], [3, 4]), tensor(0)
    with ti.ad.Tape(loss):
        add_cubes(x[0], loss)
        add_cubes(x[:, 1], loss)
    assert x.grad.tolist() == [[3, 24], [0, 48]]
    add_cubes.grad(x[1], loss)
    assert x.grad.tolist() == [[3, 24], [27, 96]]


def test_a_tensor_that_is_changed_later_is_differentiated_as_it_was():
    x, loss = tensor(1, 2), tensor(0)
    with ti.ad.Tape(loss, grad_check=[]):
        add_cubes(x, loss)
        with torch.no_grad():
            x += 1
    assert (x.grad.tolist(), x.tolist()) == ([3, 12], [2, 3])


def test_a_gradient_follows_from_torch_and_goes_on_in_autograd():
    w, loss = tensor(1, 2), loss_field()
    v, doubled = ti.Vector.field(2, ti.f32, (), needs_grad=True), 2 * w

    @ti.kernel
    def measure():
        loss[None] = v[None].norm_sqr()

    with ti.ad.Tape(loss, grad_check=[doubled]):
        v.from_torch(doubled)
        measure()
    doubled.backward(doubled.grad)
    assert w.grad.tolist() == [8, 16]


def test_a_call_and_its_adjoint_by_hand():
    @ti.kernel
    def descend(x: Any):
        for i in x:
            x[i] -= x.grad[i]

    x, out = tensor(1, 2), tensor(0, 0)
    add_cubes(x, out)
    out.sum().backward()
    add_cubes.grad(x, out)
    assert x.grad.tolist() == [3, 12]
    descend(x)
    assert x.tolist() == [-2, -10]
    for result in torch.zeros_like(x), out * 2:
        with pytest.raises(BufferError, match="requires a gradient"):
            add_cubes(x, result)


def test_an_autograd_function_of_a_kernel_and_its_adjoint():
    class Cubes(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.x, context.out = x.detach().requires_grad_(), tensor(0)
            add_cubes(context.x, context.out)
            return context.out.detach()

        @staticmethod
        def backward(context, gradient):
            context.x.grad, context.out.grad = None, gradient
            add_cubes.grad(context.x, context.out)
            return context.x.grad

    assert torch.autograd.gradcheck(Cubes.apply, tensor(1, 2, 3))


def test_writes_reach_a_tensor_whose_detach_copies():
    class Copying(torch.Tensor):
        def detach(self):
            return super().detach().clone()

    x, loss = tensor(1, 2), torch.ones(1, dtype=torch.float64).as_subclass(Copying).requires_grad_()
    add_cubes(x, loss)
    assert loss.item() == 10
    with ti.ad.Tape(loss):
        add_cubes(x, loss)
    assert (loss.item(), x.grad.tolist()) == (9, [3, 12])
