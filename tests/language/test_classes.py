"""Kernels and funcs as methods."""

import copy
import gc
import weakref

import pytest

import treadle as ti


@ti.data_oriented
class Counter:
    def __init__(self, step):
        self.total = ti.field(ti.i32, ())
        self.step = step
        self.__bonus = 100

    @ti.func
    def amount(self):
        return self.step + self.__bonus

    @ti.kernel
    def add(self, times: ti.i32):
        for _ in range(times):
            self.total[None] += self.amount()

    @property
    def doubled(self):
        return 2 * self.step

    @property
    @ti.func
    def current(self):
        return self.total[None]

    @staticmethod
    @ti.func
    def square(x):
        return x * x

    @classmethod
    @ti.func
    def name_length(cls):
        return len(cls.__name__)

    @ti.kernel
    def report(self) -> tuple[int, int, int]:
        return self.square(self.doubled), self.current, self.name_length()

    @staticmethod
    @ti.kernel
    def negated(x: ti.i32) -> ti.i32:
        return -Counter.square(x)

    @classmethod
    @ti.kernel
    def described(cls) -> ti.i32:
        return cls.name_length()


class Faster(Counter):
    def __init__(self):
        super().__init__(1)
        self.__bonus = 1000

    @ti.func
    def amount(self):
        return super().amount() + self.__bonus


def test_each_object_has_its_own_state_which_is_followed():
    a, b = Counter(1), Counter(2)
    a.add(3)
    b.add(times=2)
    a.step = 5
    a.add(1)
    assert (a.total[None], b.total[None]) == (3 * 101 + 105, 2 * 102)
    assert b.report() == (16, 204, 7)


def test_static_and_class_methods():
    assert Counter.negated(3) == Counter(1).negated(3) == -9
    assert (Counter.described(), Faster().described()) == (7, 6)


def test_inheritance_and_private_names():
    faster = Faster()
    faster.add(2)
    assert faster.total[None] == 2 * 1101


def test_bound_methods_are_values():
    @ti.kernel
    def call(method: ti.template()) -> ti.i32:
        return method()

    counter = Counter(4)
    add = counter.add
    add(1)
    assert call(counter.amount) == counter.total[None] == 104
    assert "for _ in range" in add.explain(1)
    with pytest.raises(RuntimeError, match="only from a kernel"):
        counter.amount()


def test_an_object_that_has_run_kernels_is_still_copied_and_collected():
    counter = Counter(1)
    counter.add(1)
    twin = copy.deepcopy(counter)
    twin.add(1)
    assert (counter.total[None], twin.total[None]) == (101, 202)
    ti.init()
    counter.add(1)
    field = weakref.ref(counter.total)
    del counter
    gc.collect()
    assert field() is None


def test_methods_of_structs():
    class Shape:
        sides = 4

        @ti.func
        def grow(shape, by=1):
            shape.size += by

        @ti.func
        def kind(self):
            return 0

    @ti.dataclass
    class Square(Shape):
        size: int

        @ti.func
        def kind(self):
            return 1

        @property
        def area(square):
            return square.size**2

        @staticmethod
        @ti.func
        def twice(self):
            return 2 * self

        @classmethod
        @ti.func
        def of(kind, size):
            return kind(size)

    squares = Square.field(shape=1)

    @ti.kernel
    def k(n: int) -> tuple[int, int, int, int]:
        s = Square.of(n)
        s.grow(2)
        squares[0].grow()
        return s.area, s.twice(n) + Square.twice(1), s.of(7).size, s.sides + s.kind()

    assert k(3) == (25, 8, 7, 5) and squares[0].size == 1
    assert Square(3).area == 9


def test_dtype_of_a_vector_type_follows_the_default():
    vectors = ti.types.ndarray(ti.math.vec3)
    assert (ti.math.vec3.dtype, ti.math.uvec2.dtype) == (ti.f32, ti.u32)
    ti.init(default_fp=ti.f64)
    assert ti.math.vec3.dtype == ti.types.resolve(vectors.dtype) == ti.f64
