"""Scalar ti.field."""

import numpy as np
import pytest
from support import BIG, Arr2

import treadle as ti


def test_fields_start_at_zero_and_are_shared_with_python(rng):
    x, total = ti.field(ti.f64, (3, 5)), ti.field(dtype=ti.f64, shape=())

    @ti.kernel
    def k():
        for i, j in x:
            total[None] += x[i, j]
            x[i, j] = i * x.shape[1] + j

    assert (x[2, 4], total[None], x.shape, x.dtype) == (0, 0, (3, 5), ti.f64)
    data = rng.integers(0, 9, (3, 5))
    x.from_numpy(data)
    total[None] = 100
    k()
    assert total[None] == 100 + data.sum()
    np.testing.assert_array_equal(x.to_numpy(), np.arange(15).reshape(3, 5))


def test_fields_as_template_and_array_arguments():
    @ti.kernel
    def add(source: ti.template(), target: ti.template()):
        for i in source:
            target[i] += source[i]

    @ti.kernel
    def corner(x: Arr2) -> int:
        return x[1, 1]

    a, b, grid = ti.field(int, BIG), ti.field(float, BIG), ti.field(ti.u8, (2, 2))
    a.fill(2)
    grid.fill(7)
    add(a, b)
    add(b, b)
    add(b, a)
    assert (set(a.to_numpy()), set(b.to_numpy()), corner(grid)) == ({6}, {4}, 7)


def test_list_of_fields_in_a_static_loop():
    layers = [ti.field(int, n) for n in (1, 2, 3)]

    @ti.kernel
    def k():
        for n in ti.static(range(len(layers))):
            for i in layers[n]:
                layers[n][i] = 10 * n + i

    k()
    assert [layer.to_numpy().tolist() for layer in layers] == [[0], [10, 11], [20, 21, 22]]


def test_copies_are_copies():
    a, b = ti.field(int, 2), ti.field(int, 2)
    a.to_numpy()[0] = 5
    a[1] = 3
    b.copy_from(a)
    a[1] = 4
    assert b.to_numpy().tolist() == [0, 3]


def test_bad_indices_and_shapes():
    x = ti.field(int, 4)

    @ti.kernel
    def k(i: int):
        x[i] = 1

    for index in (4, -1):
        with pytest.raises(IndexError, match="'x'"):
            k(index)
            ti.sync()
    for key in (4, -1, (0, 0), None):
        with pytest.raises(IndexError):
            x[key]
    with pytest.raises(ValueError, match="shape"):
        x.from_numpy(np.zeros(1))
    with pytest.raises(TypeError, match="expected a type"):
        ti.field("f32", 4)


@pytest.mark.parametrize("use", ["x", "not x", "x == 0", "n and x", "x or n", "1 if x else 0"])
def test_field_without_its_index_is_not_taken_as_true(use):
    text = f"def k(n: int):\n    if {use}: print(n)"
    with pytest.raises(ti.CompileError, match=r"index it with \[None\]"):
        ti.kernel_from_source(text, {"x": ti.field(int, ())})(1)


def test_optional_field():
    @ti.kernel
    def k(x: ti.template()) -> int:
        if ti.static(x):
            return x[None] + 1
        return -1

    assert (k(ti.field(int, ())), k(None)) == (1, -1)
