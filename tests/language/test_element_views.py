"""Elements kept in Python variables, arrays as NumPy sees them, and destroyed trees."""

import copy
import mmap
import pickle
import random
from pathlib import Path

import numpy as np
import pytest

import treadle as ti
from treadle.math import mat2, vec2

Inner = ti.types.struct(count=ti.i32, at=vec2)
Outer = ti.types.struct(mass=ti.f32, inner=Inner)

MAKERS = {
    "vector field": lambda n: vec2.field(shape=n),
    "matrix field": lambda n: mat2.field(shape=n, layout=ti.Layout.AOS),
    "vector ndarray": lambda n: ti.ndarray(vec2, n),
    "struct field": lambda n: Outer.field(shape=n),
}
each_kind = pytest.mark.parametrize("kind", MAKERS)


def numbered(kind, count):
    x = MAKERS[kind](count)
    for i in range(count):
        x[i] = i
    return x


def number_in(element):
    """Every component holds the same one."""
    if isinstance(element, ti.Struct):
        parts = [element.mass, element.inner.count, *element.inner.at]
    else:
        parts = element.to_numpy().ravel().tolist()
    (number,) = set(parts)
    return number


def numbers_in(x):
    return [number_in(x[i]) for i in range(x.shape[0])]


@each_kind
def test_a_kept_element_shows_later_writes(kind):
    x = numbered(kind, 3)
    kept, snapshot = x[1], copy.copy(x[1])
    x.fill(5)
    assert number_in(kept) == 5
    x[1] = 6
    assert number_in(kept) == 6
    x[0] = 7
    x[1] = x[0]
    assert number_in(kept) == 7 and number_in(snapshot) == 1


def test_an_update_of_a_kept_member_adds_to_a_kernels():
    x = Outer.field(shape=2, offset=-1)
    index = [-1]
    kept = x[index]
    inner, at = kept.inner, kept.inner.at
    index[0] = 0

    @ti.kernel
    def advance():
        for i in x:
            x[i].mass += 10
            x[i].inner.count += 20
            x[i].inner.at += 30

    advance()
    kept.mass += 1
    inner.count += 2
    at.y += 3
    assert x[-1].to_dict() == kept.to_dict() == {"mass": 11, "inner": {"count": 22, "at": [30, 33]}}
    assert x[0].mass == 10


def test_a_kernel_follows_a_kept_element():
    x, v = Outer.field(shape=1), ti.ndarray(vec2, 1)
    struct, vector = x[0], v[0]

    @ti.kernel
    def captured() -> float:
        return struct.mass + struct.inner.count + struct.inner.at.y + vector.x

    @ti.kernel
    def given(a: ti.template(), b: ti.template(), c: vec2) -> float:
        return a.mass + a.inner.count + b.x + c.y

    for value in (0, 1, 2, 3, 4, 4, 1):
        x.fill(value)
        v.fill(value)
        assert captured() == 4 * value
        x.fill(-value)
        assert given(struct, vector, vector) == 0


@each_kind
def test_elements_can_be_swapped_and_rotated(kind):
    x, y = numbered(kind, 4), numbered(kind, 4)
    x[0], x[1] = x[1], x[0]
    assert numbers_in(x) == [1, 0, 2, 3]
    a, b = x[0], x[1]
    for _ in range(3):
        x[0], x[1] = b, a
    assert numbers_in(x) == [0, 1, 2, 3] and number_in(a) == 0
    x[0], y[3] = y[3], x[0]
    assert (numbers_in(x), numbers_in(y)) == ([3, 1, 2, 3], [0, 1, 2, 0])

    rng, expected = random.Random(0), numbers_in(y)
    for _ in range(20):
        i, j, k = rng.sample(range(4), 3)
        p, q, r = rng.sample((i, j, k), 3)
        for each in (y, expected):
            each[i], each[j], each[k] = each[p], each[q], each[r]
        assert numbers_in(y) == expected


@each_kind
def test_an_assignment_that_is_no_swap_takes_the_present_value(kind):
    x, trail = numbered(kind, 3), numbered(kind, 1)
    first = x[0]
    x[0] = x[2]
    trail[0] = first
    assert numbers_in(trail) == [2]
    x[0] = x[1]
    x.fill(9)
    x[2] = first
    assert numbers_in(x) == [9, 9, 9]


@each_kind
def test_a_kept_view_stores_what_it_shows(kind):
    x = numbered(kind, 4)
    first = x[0]
    x[0] = x[1]
    x[2] = first
    assert numbers_in(x) == [1, 1, 1, 3]
    x[0] = x[3]
    x[0] = first
    assert numbers_in(x) == [3, 1, 1, 3]


@pytest.mark.parametrize("make", [ti.field, ti.ndarray])
def test_numpy_sees_the_elements(make):
    x, values = make(vec2, 3), np.arange(6).reshape(3, 2)
    x.from_numpy(values)
    seen, copied = np.asarray(x), np.array(x, np.float64)
    assert seen.tolist() == copied.tolist() == values.tolist() and np.sum(x) == 15
    copied[0, 0] = 7
    assert x[0].x == 0
    if seen.flags.writeable:  # On a GPU it is a copy, where a change would be lost.
        seen[0, 0] = 8
    assert x[0].x == seen[0, 0]
    with pytest.raises(TypeError, match="take one member"):
        np.asarray(Outer.field(shape=1))


def placed(*fields, count=4):
    builder = ti.FieldsBuilder()
    builder.dense(ti.i, count).place(*fields)
    return builder.finalize()


def test_the_fields_of_a_destroyed_tree_cannot_be_used():
    x, structs, other = vec2.field(), Outer.field(), ti.field(int)
    tree, _ = placed(x, structs), placed(other)
    kept, component = x[0], x.get_scalar_field(1)
    by_name = ti.kernel_from_source("def k(): x[0].x = 1", {"x": x})
    as_template = ti.kernel_from_source("def k(f: ti.template()): f[0].x = 1")
    by_name(), as_template(x)
    copied = pickle.loads(pickle.dumps(x))
    tree.destroy()
    for use in (by_name, lambda: as_template(x), kept.sum, component.to_numpy, structs.to_numpy):
        with pytest.raises((RuntimeError, ti.CompileError), match="destroyed"):
            use()
    assert other[3] == 0 and copied[0].x == 1


@pytest.mark.cpu_only
def test_destroying_a_tree_frees_what_is_not_lent():
    def resident_pages():
        return int(Path("/proc/self/statm").read_text().split()[1])

    x, lent = ti.field(ti.u8), ti.field(ti.u8)
    tree = placed(x, lent, count=1 << 25)
    kernel = ti.kernel_from_source("def k(): x.fill(1); lent.fill(2)", {"x": x, "lent": lent})
    kernel()
    view, before = np.from_dlpack(lent), resident_pages()
    tree.destroy()
    assert (before - resident_pages()) * mmap.PAGESIZE > 30 << 20
    assert view.min() == 2


def test_members_of_elements_can_be_swapped():
    inner = ti.types.struct(v=vec2)
    x = ti.types.struct(v=vec2, inner=inner).field(shape=3, offset=-1)
    for i in (-1, 0, 1):
        x[i].v, x[i].inner.v = i, 10 * i
    x[-1].v, x[1].v = x[1].v, x[-1].v
    x[0].inner, x[1].inner = x[1].inner, x[0].inner
    x[-1].inner.v, x[0].v = x[0].v, x[-1].inner.v
    assert x.v.to_numpy()[:, 0].tolist() == [1, -10, -1]
    assert x.inner.v.to_numpy()[:, 0].tolist() == [0, 10, 0]


@pytest.mark.parametrize("dtype", [ti.f16, ti.f32, ti.f64])
def test_a_swap_keeps_values_that_are_not_finite(dtype):
    x = ti.Vector.field(2, dtype, 2)
    x.from_numpy(np.array([[np.inf, np.nan], [0.1, 2]]))
    before = x.to_numpy()
    for order in (-1, 1):
        x[0], x[1] = x[1], x[0]
        np.testing.assert_equal(x.to_numpy(), before[::order])
