"""Hints, annotations and names that programs for Taichi use, and that change no result."""

import operator
import pickle

import numpy as np
import pytest

import treadle as ti


def test_hints_are_not_trusted():
    x, y = ti.field(int, 6), ti.field(int, 6)

    @ti.kernel
    def mirror():
        ti.block_local(x, y)
        ti.cache_read_only(x)
        ti.no_activate(y)
        ti.stop_grad(x)
        ti.loop_config(bit_vectorize=True)
        for i in x:
            y[ti.assume_in_range(5 - i, i, 0, high=1)] = ti.loop_unique(i // 2, covers=x)

    mirror()
    assert y.to_numpy().tolist() == [2, 2, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("annotation", "axes"),
    [
        (ti.types.ndarray(element_dim=1), 1),
        (ti.types.ndarray(ti.f32, 2, element_dim=1, needs_grad=False), 1),
        (ti.types.ndarray(ti.types.vector(dtype=ti.f32)), 1),
        (ti.types.ndarray(element_dim=2), 2),
        (ti.types.ndarray(ti.types.matrix()), 2),
        (ti.types.ndarray(element_dim=0), 0),
    ],
)
def test_an_annotation_may_give_only_the_number_of_an_elements_axes(annotation, axes):
    @ti.func
    def count(x: annotation):
        return len(x.shape)

    @ti.kernel
    def double(x: annotation) -> int:
        for index in ti.grouped(x):
            x[index] *= 2
        return count(x)

    for shape in (2, 3, 4), (2, 2, 2):
        x = np.ones(shape, np.float32)
        assert double(x) == 3 - axes and (x == 2).all()


def test_an_array_must_have_the_elements_that_are_annotated():
    @ti.kernel
    def first(x: ti.types.ndarray(element_shape=(2,)), y: ti.types.ndarray(element_dim=2)):
        pass

    with pytest.raises(ValueError, match=r"'x' must be .* ends in 2"):
        first(np.zeros((4, 3)), np.zeros((2, 2)))
    with pytest.raises(ValueError, match=r"'y' must be .* ends in matrices"):
        first(np.zeros((4, 2)), np.zeros(2))
    with pytest.raises(ValueError, match="up to 2 axes"):
        ti.types.ndarray(element_dim=3)


def test_the_kinds_of_array():
    kinds = ti.ScalarField, ti.MatrixField, ti.ScalarNdarray, ti.VectorNdarray, ti.MatrixNdarray
    arrays = [
        ti.field(int, 1),
        ti.Vector.field(2, int),
        ti.ndarray(int, 1),
        ti.Vector.ndarray(2, int, 1),
        ti.Matrix.ndarray(2, 2, int, 1),
    ]
    assert np.array_equal(
        [[isinstance(x, kind | None) for kind in kinds] for x in arrays], np.eye(5)
    )


def test_a_quantised_type_can_be_named_but_not_stored():
    three_bits = ti.types.vector(2, ti.types.quant.int(3, signed=False))
    with pytest.raises(NotImplementedError, match="quantised types"):
        three_bits.field(shape=4)


def test_a_window_can_be_named_in_an_annotation():
    def draw(window: ti.ui.Window, camera: ti.ui.Camera | None = None):
        pass

    assert draw.__annotations__["window"].__name__ == "Window"


def test_small_members_of_taichis_classes():
    box = ti.ndrange(2, (3, 5))
    assert (box.bounds, box.dimensions) == ([(0, 2), (3, 5)], [2, 2])
    assert [index.to_list() for index in box.grouped()] == [[0, 3], [0, 4], [1, 3], [1, 4]]
    assert ti.ndarray(ti.math.mat2, 1).element_type.get_shape() == (2, 2)
    assert ti.Struct.field({"a": int}, methods={"next": lambda s: s.a + 1}, shape=1)[0].next() == 1
    assert ti.types.struct(a=int, __struct_methods={"next": lambda s: s.a + 1})(4).next() == 5
    assert ti.types.struct(a=int).cast(ti.Struct(a=2.5)).a == 2
    with pytest.raises(NotImplementedError, match="conversions for Paddle"):
        ti.field(int, 1).to_paddle()


def test_each_component_of_a_large_matrix_in_a_field_is_read_in_a_static_loop():
    # NVRTC loads all components first, and more than about 300 spill from a thread's registers.
    n = 16 if ti.cfg.arch == ti.cuda else 20
    table = ti.Matrix.field(n, n + 1, ti.i32, shape=())
    values = np.arange(n * (n + 1), dtype=np.int32).reshape(n, n + 1)
    table.from_numpy(values)

    @ti.kernel
    def weighted() -> ti.i32:
        total = 0
        for row, column in ti.static(ti.ndrange(n, n + 1)):
            total += table[None][row, column] * column
        return total

    assert weighted() == (values * np.arange(n + 1)).sum()


def test_a_plain_function_gives_the_ndrange_of_a_loop():
    def stencil():
        return ti.ndrange((-1, 2), 2)

    @ti.kernel
    def squares() -> ti.i32:
        total = 0
        for offset in ti.static(ti.grouped(stencil())):
            total += offset.dot(offset)
        return total

    assert squares() == sum(i * i + j * j for i, j in stencil()) == 7


def test_the_operator_module_takes_run_time_values():
    binary = "add sub mul floordiv mod pow and_ or_ xor lshift rshift lt le eq ne ge gt".split()
    of_two = [getattr(operator, name) for name in binary]
    of_one = [operator.neg, operator.pos, operator.invert, operator.not_, operator.abs]

    @ti.kernel
    def apply(a: int, b: int, out: ti.types.ndarray()):
        for i, function in ti.static(enumerate(of_two)):
            out[i] = function(a, b)
        for i, function in ti.static(enumerate(of_one)):
            out[len(of_two) + i] = function(a)
        out[out.shape[0] - 1] = operator.matmul(ti.Vector([a, b]), ti.Vector([2, 3]))

    out = np.zeros(len(of_two) + len(of_one) + 1, np.int32)
    for a, b in (-7, 3), (3, 3), (5, 2):
        apply(a, b, out)
        assert out.tolist() == [*(f(a, b) for f in of_two), *(f(a) for f in of_one), 2 * a + 3 * b]


def test_a_func_returns_its_matrix_though_its_annotation_has_another_shape():
    @ti.func
    def scaling(x) -> ti.math.vec2:
        if x < 0:
            return ti.Matrix.diag(2, 1.0)
        return ti.Matrix.diag(2, x)

    @ti.kernel
    def scaled(x: float) -> ti.math.vec2:
        return scaling(x) @ ti.math.vec2(1, 2)

    @ti.kernel
    def wrong(x: float) -> ti.math.vec4:
        return scaling(x)

    assert [scaled(x).to_list() for x in (-3, 3)] == [[1, 2], [3, 6]]
    with pytest.raises(ti.CompileError, match="a vector of 4, but this is a 2 by 2 matrix"):
        wrong(1)


def test_static_assert_in_python_code():
    ti.static_assert(4 % 2 == 0, "even")
    with pytest.raises(AssertionError, match="a power of two"):
        ti.static_assert(6 & 5 == 0, "a power of two")


@pytest.mark.parametrize("tag", [-1, 0, 3])
def test_a_member_may_be_named_type_with_an_underscore(tag):
    Shape = ti.types.struct(_type=int, size=float)
    ball, balls = Shape(tag, 2.5), Shape.field(shape=2)
    balls[1] = ball

    @ti.func
    def code(shape):
        return shape._type * 10 + shape.size

    @ti.kernel
    def total() -> float:
        return code(ball) + code(balls[1])

    assert total() == 20 * tag + 5
    ball._type = balls[1]._type = 7.9
    assert total() == 145 and balls._type.to_numpy().tolist() == [0, 7]
    assert pickle.loads(pickle.dumps(ball)).to_dict() == {"_type": 7, "size": 2.5}


@pytest.mark.parametrize("name", ["_get", "_home", "_members", "_method", "_set", "_struct_type"])
def test_a_member_cannot_hide_what_a_struct_works_with(name):
    for make, value in (ti.Struct, 1), (ti.types.struct, int):
        with pytest.raises(ValueError, match=f"a member named '{name}'"):
            make(**{name: value})
