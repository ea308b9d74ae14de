"""Which arrays have a `grad` or a `dual`, and those as plain arrays."""

import copy
import pickle

import numpy as np
import pytest

import treadle as ti


def test_kernels_use_derivatives_as_plain_fields():
    x = ti.Vector.field(2, float, 3, offset=-1, needs_grad=True)
    placed, lazy = ti.field(float), ti.field(float, needs_dual=True)
    balls = ti.Struct.field({"mass": float, "kind": int}, 3, needs_grad=True)
    ti.root.dense(ti.i, 3).place(placed, placed.grad, lazy)

    @ti.kernel
    def fill():
        for i in x.grad:
            x.grad[i] = [i, 1]
            placed.grad[i + 1] = lazy.dual[i + 1] = balls.grad[i + 1].mass = i

    fill()
    assert x.grad.to_numpy().tolist() == [[-1, 1], [0, 1], [1, 1]]
    for each in placed.grad, lazy.dual, balls.mass.grad:
        assert each.to_numpy().tolist() == [-1, 0, 1]
    for each in x, placed, lazy, balls.mass:
        assert not each.to_numpy().any()


def test_a_derivative_that_nobody_asked_for_is_an_error():
    x = ti.field(float, 3, needs_dual=True)
    with pytest.raises(RuntimeError, match="needs_grad=True"):
        x.grad[0]
    with pytest.raises(RuntimeError, match="needs_dual=True"):
        ti.field(float, 3, needs_grad=True).dual.to_numpy()
    assert ti.ndarray(float, 3).grad is None


def test_lazy_grad_covers_the_fields_below_its_level():
    inside, outside, shaped = ti.field(float), ti.field(float), ti.field(float, 2)
    builder = ti.FieldsBuilder()
    builder.dense(ti.i, 2).dense(ti.i, 2).place(inside)
    ti.root.dense(ti.i, 4).place(outside)
    builder.lazy_grad()
    assert [each.needs_grad for each in (inside, outside, shaped)] == [True, False, False]
    ti.root.lazy_dual()
    assert [each.needs_dual for each in (inside, outside, shaped)] == [False, True, True]
    assert inside.grad.shape == outside.dual.shape == (4,)


@pytest.mark.parametrize("by_components", [False, True])
def test_the_gradient_of_a_component_is_a_component_of_the_gradient(by_components):
    x = ti.Vector.field(2, float, None if by_components else 3)
    if by_components:
        for i in range(2):
            ti.root.dense(ti.i, 3).place(x.get_scalar_field(i))
    early = x.get_scalar_field(0)
    ti.root.lazy_grad()
    early.grad[1], x.get_scalar_field(1).grad[2] = 4, 5
    assert x.grad.to_numpy().tolist() == [[0, 0], [4, 0], [0, 5]]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_keeps_its_derivatives(duplicate):
    used, unused = (ti.Vector.field(2, float, 3, needs_grad=True) for _ in range(2))
    placed, plain = ti.field(float), ti.field(float, 3)
    ti.root.dense(ti.i, 3).place(placed, placed.grad)
    array = ti.ndarray(float, 2, needs_grad=True)
    used.grad[1], placed.grad[2], array.grad[0] = [1, 2], 3, 4
    made = duplicate([used, unused.grad, unused, placed, plain.grad, array])
    assert made[0].grad.to_numpy().tolist() == [[0, 0], [1, 2], [0, 0]]
    assert made[1] is made[2].grad
    np.testing.assert_array_equal(made[1].to_numpy(), np.zeros((3, 2)))
    assert (made[3].grad[2], made[5].grad[0]) == (3, 4)
    with pytest.raises(RuntimeError, match="needs_grad=True"):
        made[4].to_numpy()
