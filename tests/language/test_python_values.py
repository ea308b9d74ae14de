"""Vectors, structs, elements and slices in Python code, against NumPy."""

import gc
import operator
import sys
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import treadle as ti
from treadle.math import vec2, vec3

TYPES = [ti.i8, ti.u8, ti.i16, ti.u16, ti.i32, ti.u32, ti.i64, ti.u64, ti.f16, ti.f32, ti.f64]
OPERATORS = "add sub mul truediv floordiv mod pow lt le eq ne gt ge matmul".split()


def widened(array):
    return array if array.itemsize == 8 else array.astype(float if array.dtype.kind == "f" else int)


def same(found, expected):
    assert isinstance(found, ti.Matrix if np.ndim(expected) else int | float)
    assert_array_equal(np.asarray(found).astype(expected.dtype), expected)
    assert not np.ndim(expected) or found.to_numpy().dtype == expected.dtype


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(3,), (3, 3), (9,), (9, 9)])
def test_operators_give_what_numpy_gives_in_64_bits(dtype, shape):
    a, b = np.random.default_rng(0).uniform(1, 6, (2, *shape)).astype(dtype.dtype)
    v, w = ti.Matrix(a), ti.Matrix(b)
    a, b = widened(a), widened(b)
    for operate in map(vars(operator).get, OPERATORS):
        same(operate(v, w), operate(a, b))
        for other in [b.tolist(), *([] if operate is operator.matmul else [2, 0.5, np.float32(3)])]:
            same(operate(v, other), operate(a, other))
            same(operate(other, v), operate(other, a))
    same(v.sum(), a.sum())
    same(ti.min(v, w), np.fmin(a, b))
    same(ti.sqrt(v), np.sqrt(a))
    same(v[-1, :] @ w if len(shape) == 2 else v.dot(w), (a[-1] if len(shape) == 2 else a) @ b)


def test_geometry_and_swizzles():
    a, b = np.random.default_rng(1).normal(size=(2, 3))
    v = ti.Vector(a.tolist())
    same(v.cross(b.tolist()), np.cross(a, b))
    same(v.normalized(), a / (a * a).sum().item() ** 0.5)
    same(v.bgrr, a[[2, 1, 0, 0]])
    v.zx, v.t = (1, 2), 3
    assert list(v) == [2, 3, 1]
    for name in ("w", "xg", "xxxxx"):
        with pytest.raises(AttributeError, match=rf"\(3,\) has no '{name}'"):
            getattr(v, name)


def test_numpy_still_reports_a_fault():
    with pytest.warns(RuntimeWarning, match="divide by zero"):
        assert (vec2(1, 2) / vec2(0, 1)).to_list() == [np.inf, 2]
    with pytest.raises(ValueError, match="negative integer powers"):
        ti.Vector([2]) ** -1
    with pytest.raises(ValueError, match="unlike shapes"):
        vec2(0) + vec3(0)


def test_other_classes_can_take_part():
    class Scale:
        __array_ufunc__ = None

        def __rmul__(self, other):
            return "scaled"

    class Polar(ti.Vector):
        r = property(ti.Vector.norm)

    assert vec2(1) * Scale() == "scaled" and Polar([3, 4]).r == 5 and Polar([3, 4]).g == 4


@pytest.mark.parametrize("dtype", [ti.u1, *TYPES])
def test_an_element_holds_what_numpy_would(dtype):
    x, v = ti.field(dtype, (2, 2), offset=(-1, 0)), ti.Vector.ndarray(2, dtype, 1)
    limits = np.iinfo(dtype.dtype) if dtype.dtype.kind in "iu" else None
    ends = [limits.min, limits.max] if limits else [-0.1, 2049, np.inf]
    for number in (True, 7, 2.7, *ends):
        x[-1, np.int8(1)], v[0] = number, [number, 1]
        expected = np.array(number, dtype.dtype).item()
        assert (x[-1, 1], v[0].x, type(x[-1, 1])) == (expected, expected, type(expected))
    for number in (limits.min - 1, limits.max + 1) if limits else ():
        with pytest.raises(OverflowError):
            v[0] = [0, number]
        assert v[0].to_list() == [limits.max, 1]


def test_elements_of_unlike_types_can_be_swapped():
    narrow, wide = ti.Vector.field(1, ti.f32, 1), ti.Vector.field(1, ti.f64, 1)
    narrow[0], wide[0] = 5, 0.1
    narrow[0], wide[0] = wide[0], narrow[0]
    assert (narrow[0].x, wide[0].x) == (np.float32(0.1), 5)


@pytest.mark.cpu_only
def test_values_leave_no_references_behind():
    kind = ti.types.struct(at=vec2, mass=float)
    x, v, number = kind.field(shape=2), vec2(1, 2), 1.25

    def use():
        x[0], x[1] = x[1], x[0]
        x[0] = kind(v + x[1].at, number)
        x[1].at.y = (v * number).yx.dot(ti.Vector([number, 2])) + x[0].mass

    use()
    gc.collect()
    before = [sys.getallocatedblocks(), *map(sys.getrefcount, (x, x.at, v, number, kind))]
    for _ in range(1000):
        use()
    gc.collect()
    after = [sys.getallocatedblocks(), *map(sys.getrefcount, (x, x.at, v, number, kind))]
    assert after[0] - before[0] < 200 and after[1:] == before[1:]
    y = vec2.field(shape=1)
    y.first, alive = y[0], weakref.ref(y)
    del y
    gc.collect()
    assert alive() is None


KEYS = [np.s_[1:3], np.s_[:, 2], np.s_[::-2, -3:], np.s_[..., 1], np.s_[2, 9:], np.s_[...]]


@pytest.mark.parametrize("make", [ti.field, ti.ndarray])
@pytest.mark.parametrize("key", KEYS, ids=str)
def test_slices_are_read_and_assigned_as_in_numpy(make, key):
    x, expected = make(vec2, (4, 5)), np.arange(40, dtype=np.float32).reshape(4, 5, 2)
    x.from_numpy(expected)
    box = (*np.index_exp[key], slice(None))
    assert_array_equal(x[key], expected[box], strict=True)
    for value in (-expected[box], vec2(1, 2), 3):
        x[key] = expected[box] = value
        assert_array_equal(x.to_numpy(), expected)


def test_a_slice_has_the_indices_of_its_field():
    x = ti.field(ti.u8, 6, offset=-2)
    x.from_numpy(np.arange(6))
    assert x[-1:2].tolist() == [1, 2, 3] and x[-9:-1].tolist() == [0] and x[2:].tolist() == [4, 5]
    assert x[0:-9:-1].tolist() == [2, 1, 0] and x[-3::-1].size == 0
    x[-1:] = x[:3]
    assert x[:].tolist() == [0, 0, 1, 2, 3, 4]
    with pytest.raises(OverflowError):
        x[:0] = [1, 256]
    with pytest.raises(IndexError, match="cannot take 2 indices"):
        x[:, 0]
    with pytest.raises(IndexError, match="out of range"):
        ti.field(int, (2, 2))[-1, :]


def test_a_slice_of_structs_is_a_dict_of_arrays():
    kind = ti.types.struct(age=int, at=vec2)
    x = kind.field(shape=4)
    x[:2], x[2:] = kind(1, [2, 3]), {"age": [4, 5], "at": 6}
    part = x[1:3]
    assert part["age"].tolist() == [1, 4] and part["at"].tolist() == [[2, 3], [6, 6]]


def test_a_struct_can_be_looked_at():
    @ti.dataclass
    class Node:
        parent: int
        at: vec2

        def depth(self): ...

    nodes = Node.field(shape=2)
    nodes[1] = Node(731, [1, 2])
    for node in Node(731, [1, 2]), nodes[1]:
        assert str(node) == "{'parent': 731, 'at': [1.0, 2.0]}" and len(node) == 2
        assert node.keys == list(node.entries) == list(dict(node.items)) == ["parent", "at"]
        assert list(node.methods) == ["depth"] and {"at", "depth"} <= set(dir(node))
        full = node.to_dict(include_methods=True, include_ndim=True)
        assert (full["__struct_methods"], full["__matrix_ndim"]) == (node.methods, {"at": 1})
        assert isinstance(node, Node) and not isinstance(node, ti.types.struct(other=int))
    assert "731" in str(nodes) and nodes.dtype is Node and nodes.snode.shape == (2,)
    assert nodes.field_dict == {"parent": nodes.parent, "at": nodes.at}
    assert list(nodes.struct_methods) == ["depth"] and not isinstance(nodes, Node)


def test_components_can_be_placed_one_after_another():
    x, builder = vec3.field(), ti.FieldsBuilder()
    ti.root.dense(ti.i, 4).place(x.get_scalar_field(0))
    builder.dense(ti.i, 4).place(x.get_scalar_field(1))
    with pytest.raises(ValueError, match="one shape"):
        ti.root.dense(ti.i, 5).place(x.get_scalar_field(2))
    x[3] = [1, 2, 3]
    assert [x.get_scalar_field(k)[3] for k in range(3)] == [1, 2, 3]
    builder.destroy()
    with pytest.raises(RuntimeError, match="destroyed"):
        x[3]
