"""Objects that a kernel makes, and the special methods of classes. Python gives the answers."""

import abc
import collections
import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np
import pytest

import treadle as ti
from treadle.math import vec2


def compiled(function):
    @ti.kernel
    def run(x: ti.f64, n: int) -> ti.f64:
        return function(x, n)

    return run


class Span:
    scale = 2

    def __init__(self, low, high=10.0):
        self.low, self.high = low, high

    @property
    def width(self):
        return self.high - self.low

    @width.setter
    def width(self, value):
        self.high = self.low + value

    @classmethod
    def around(cls, middle):
        return cls(middle - 1, middle + 1)

    @staticmethod
    def half(x):
        return x / 2

    def shift(self, by):
        self.low += by
        self.high += by

    def __contains__(self, x):
        return self.low <= x < self.high

    def __bool__(self):
        return self.width > 0

    def __call__(self, t):
        return self.low + t * self.width


class Padded(Span):
    def __init__(self, low, high, *, pad):
        super().__init__(low - pad, high + pad)
        self.pad = pad

    def shift(self, by):
        super().shift(2 * by)

    @property
    def width(self):
        return super().width - self.pad


class Dual:
    __slots__ = ("slope", "value")

    def __init__(self, value, slope=0.0):
        self.value, self.slope = value, slope

    def __add__(self, other):
        if not isinstance(other, Dual):
            other = Dual(other)
        return Dual(self.value + other.value, self.slope + other.slope)

    __radd__ = __add__

    def __mul__(self, other):
        if isinstance(other, (int, float)):
            return type(self)(self.value * other, self.slope * other)
        if not isinstance(other, Dual):
            return NotImplemented
        return Dual(self.value * other.value, self.value * other.slope + self.slope * other.value)

    def __neg__(self):
        return self * -1

    def __rsub__(self, other):
        return -self + other

    def __abs__(self):
        return -self if self.value < 0 else self

    def __lt__(self, other):
        return self.value < other

    def __eq__(self, other):
        return self.value == other

    def __matmul__(self, other):
        return self.value * other.slope

    def __float__(self):
        return self.value

    __hash__ = None


class Gain:
    def __init__(self, factor):
        self.factor = factor

    def __rmul__(self, other):
        return other.value * self.factor


class Mean:
    def __init__(self):
        self.total, self.count = 0.0, 0

    def __iadd__(self, x):
        self.total += x
        self.count += 1
        return self

    def __len__(self):
        return self.count


class Stack:
    def __init__(self):
        self.items, self.top = [0.0] * 4, 0

    def push(self, x):
        self[self.top] = x
        self.top += 1

    def __getitem__(self, i):
        return self.items[i]

    def __setitem__(self, i, x):
        self.items[i] = x


Point = collections.namedtuple("Point", "x y", defaults=[4.0])


class Hit(NamedTuple):
    distance: float
    index: int = -1

    def is_nearer(self, other):
        return self.distance < other.distance


@dataclasses.dataclass
class Body:
    mass: float
    span: Span
    scale: dataclasses.InitVar[float] = 1.0
    seen: list = dataclasses.field(default_factory=lambda: [1.0, 2.0])
    weight: float = dataclasses.field(init=False)

    def __post_init__(self, scale):
        self.weight = scale * self.mass


@dataclasses.dataclass(frozen=True)
class Cell:
    row: int
    column: int = 2


@dataclasses.dataclass(frozen=True, slots=True)
class Voxel(Cell):
    layer: int = dataclasses.field(default=5, kw_only=True)


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs) + len(args) + kwargs.get("by", 0)

    return wrapper


@logged
@logged
def scaled(x, /, by=2, *more, offset=0):
    return x * by + sum(more) + offset


PROGRAMS = []
program = PROGRAMS.append


@program
def attributes_and_methods(x, n):
    span = Span.around(x)
    span.shift(n)
    return span(0.25) + span.half(x) * span.scale + Span(high=x, low=1).width


@program
def setters(x, n):
    span = Span(x)
    span.width = 3
    span.width *= n
    return span.high


@program
def inheritance(x, n):
    span = Padded(x, 20, pad=n)
    span.shift(1)
    return span.low + span.width + isinstance(span, Span) + isinstance(span, Dual | Gain)


@program
def truth_and_membership(x, n):
    span = Span(x, n)
    return (1 if span else 2) + 10 * (2 in span) + 100 * (2 not in span) + 1000 * (not span)


@program
def operators(x, n):
    y = Dual(x, 1)
    y = 3 - abs(2 + y * y * n + y)
    y += x
    y *= y
    return y.slope + float(y) + y @ y + (y < 9) + (9 > y) + (y != 1) + y * Gain(n)


@program
def in_place_operator(x, n):
    mean = Mean()
    for i in range(n + 0):
        mean += x * i
    return mean.total / len(mean) if mean else -1.0


@program
def made_from_constants_and_assigned_again(x, n):
    best, i = Hit(1e9), 0
    while i < n:
        hit = Hit(abs(x - i), i)
        if hit.is_nearer(best):
            best = hit
        i += 1
    return best.index + best[0]


@program
def items(x, n):
    stack, i = Stack(), 0
    while i < n:
        stack.push(x * i)
        i += 1
    stack[1] += 5
    return stack[1] + stack[n]


@program
def named_tuples(x, n):
    point = Point(x)._replace(y=n)
    a, b = point
    total = sum(Point(*point)) + len(point) + point[-1] + point[n % 2] + (point + point)[2]
    return total + a * b + (point == (x, 3)) + (point != Point(x, 0))


@program
def python_dataclasses(x, n):
    body = Body(x, Span(n), scale=3)
    body.span.shift(x)
    body.seen[1] += x
    voxel = dataclasses.replace(Voxel(n, layer=n + 1), column=7)
    same = (Cell(n) == Cell(3)) + 2 * (Cell(n) != Cell(n, 3)) + 4 * (Cell(n) == Cell(n))
    return body.weight + body.span.low + body.seen[1] + voxel.layer * voxel.column + same


class Ordered:
    def __init__(self, a, b):
        if a == b:
            raise ValueError(f"both are {a}")
        if a < b:
            self.low: float = a
            self.high = b
        else:
            self.low, self.high = b, a

    def grow(self, by):
        self.high += by
        return self

    def __iter__(self):
        return iter((self.low, self.high))


def set_in_branches_and_chained(x, n):
    pair = Ordered(x, 1.0 * n)
    pair.grow(1).grow(n)
    low, high = pair
    return low + 10 * high


program(set_in_branches_and_chained)


@program
def names_that_outlast_an_if(x, n):
    if x > 2:
        y, span = math.sqrt(x), Span(x)
    elif x > 0:
        y, span = 1, Span(-x)
    else:
        return math.floor(x)
    return y + span.low


def widen(span, by):
    span.high += by


@dataclasses.dataclass
class Generator:
    state: int


def draw(generator):
    generator.state = generator.state * 5 % 17
    return generator.state


@program
def changed_by_a_call_on_constants(x, n):
    generator = Generator(3)
    while x < n:
        x += draw(generator) / 8
    return x + generator.state


def clear_first(items):
    items[0] = 0


def clear_both(first, second):
    clear_first(first)
    clear_first(second)


@program
def vectors_and_lists_are_shared(x, n):
    vector, items = ti.Vector([x, 1]), [x, 2]
    clear_both(vector, items)
    return vector.sum() + sum(items)


@program
def constants_keep_their_precision(x, n):
    span = Span(x, 0.1)
    return span.high * x


@program
def an_attribute_widens_like_a_local(x, n):
    span = Span(0, x)
    span.low += ti.i64(n) * 2**40
    return span.low


def widest(first, second):
    if first.width > second.width:
        return first
    return second


@program
def passed_by_reference(x, n):
    span = Span(x)
    widen(span, n)
    return span.high + widest(span, Span(0, 11)).low


@program
def swapped(x, n):
    a, b = Span(x), Span(1.0 * n)
    if n > 1:
        a, b = b, a
    return a.low - 2 * b.low


@program
def wrappers(x, n):
    options = {"offset": x}
    return scaled(x) + scaled(x, by=n) + scaled(x, 1, n, n, **options)


TRIPLE = functools.partial(scaled, by=3, offset=1)


@program
def partials(x, n):
    own = functools.partial(scaled, x, offset=n)
    return TRIPLE(x) + TRIPLE(x, by=n) + own(4)


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda each: each.__name__)
def test_a_program_gives_what_python_gives(function):
    run = compiled(function)
    for x, n in [(1.5, 3), (-2.25, 0), (7.0, 2)]:
        assert run(x, n) == pytest.approx(function(x, n), rel=1e-12)


def test_a_plain_function_may_raise():
    with pytest.raises(ValueError, match=r"both are 2\.0"):
        compiled(set_in_branches_and_chained)(2, 2)


def test_an_item_that_is_an_element_can_be_changed():
    class Cells:
        data = ti.Struct.field({"at": vec2}, shape=2)

        def __getitem__(self, i):
            return self.data[i % 2]

    cells = Cells()

    @ti.kernel
    def run():
        for i in range(1000):
            cells[i].at.y += 1

    run()
    assert cells[1].at.y == 500


def second_name(x, n):
    first = Span(x)
    second = first
    second.low = 5
    return first.low


def second_name_in_a_loop(x, n):
    first, total = Span(x), 0.0
    second = first
    while total < n:
        total += first.low
        second.low += 1
    return total


def change_before_the_second_name(x, n):
    first, second = Span(x), Span(x + 1)
    while first.low < n:
        first.low += 1
        x += second.low
        second = first
    return x


def held_by_another(x, n):
    span = Span(x)
    body = Body(x, span)
    span.shift(1)
    return body.span.low


def frozen(x, n):
    cell = Cell(n)
    cell.row = 1
    return x


def class_chosen_at_run_time(x, n):
    return (Span(x) if n else Padded(x, x, pad=1)).low


class Sometimes:
    def __init__(self, x):
        if x > 0:
            self.x = x


class Shape(abc.ABC):
    @abc.abstractmethod
    def area(self): ...


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (second_name, "two names"),
        (second_name_in_a_loop, "two names"),
        (change_before_the_second_name, "two names"),
        (held_by_another, "two names"),
        (frozen, "never changes"),
        (class_chosen_at_run_time, "cannot be chosen at run time"),
        (lambda x, n: Sometimes(x).x, "a run-time condition decides whether 'x' is set"),
        (lambda x, n: Shape(x).area(), "abstract"),
        (lambda x, n: Span(x) + 1, "an object of class Span"),
        (lambda x, n: Span(x) == Span(x), "an object of class Span"),
        (lambda x, n: Span(x).wide, "no attribute 'wide'"),
        (lambda x, n: isinstance(x, int), "cannot tell"),
        (lambda x, n: scaled(x, 1, by=n), "given 'by' twice"),
    ],
)
def test_what_would_differ_from_python_is_an_error(function, message):
    with pytest.raises(ti.CompileError, match=rf"test_objects.py:\d+(.|\n)*{message}"):
        compiled(function)(1.0, 3)


@ti.data_oriented
class Ring:
    def __init__(self, size):
        self.data = ti.field(ti.i32, size)

    @ti.func
    def __getitem__(self, i):
        return self.data[i % len(self)]

    @ti.func
    def __setitem__(self, i, value):
        self.data[i % len(self)] = value

    def __len__(self):
        return self.data.shape[0]

    @ti.func
    def __call__(self, out: ti.template(), i: int):
        out = self[i]

    @ti.func
    def __rmul__(self, x):
        return x * self[0]

    @property
    def first(self):
        return self.data[0]

    @first.setter
    def first(self, value):
        self.data[0] = value


def test_a_captured_object_has_its_special_methods():
    ring = Ring(4)

    @ti.kernel
    def run(x: int) -> tuple[int, int, vec2]:
        ring[5] = x
        ring.first = 3
        ring.first += ring[1]
        seen = 0
        ring(seen, 1.5)
        return seen, 2 * ring, vec2(1, 2) * ring

    seen, doubled, vector = run(7)
    assert (seen, doubled, vector.to_list()) == (7, 20, [10, 20])


def test_updates_through_methods_lose_nothing_in_a_parallel_loop():
    ring, bins = Ring(4), np.random.default_rng(0).integers(0, 4, 200_000, np.int32)

    @ti.kernel
    def count(bins: ti.types.ndarray()) -> int:
        total = Dual(bins[0] * 0, 0)
        for i in bins:
            ring[bins[i]] += 1
        for i in bins:
            total += Dual(bins[i], 1)
        return total.value

    assert count(bins) == bins.sum()
    assert ring.data.to_numpy().tolist() == np.bincount(bins).tolist()


def test_a_wrapper_hands_on_references():
    def wrapped(function):
        return lambda *args, **kwargs: function(*args, **kwargs)

    @wrapped
    @ti.func
    def bump(x: ti.template(), by):
        x += by

    @ti.dataclass
    class Counter:
        count: int

        @wrapped
        @ti.func
        def step(self):
            self.count += 1

    by_ten = functools.partial(bump, by=10)

    @ti.kernel
    def run() -> int:
        n, counter = 1, Counter(0)
        bump(n, 2)
        bump(by=4, x=n)
        by_ten(n)
        counter.step()
        return 100 * counter.count + n

    assert run() == 117


def test_a_dataclass_extends_another_and_has_operators():
    unit = ti.types.vector(2, ti.f32)

    @ti.dataclass
    class Dot:
        at: "unit"

        @ti.func
        def __add__(self, other: "Dot") -> "Dot":
            return Dot(self.at + other.at)

        @ti.func
        def __getitem__(self, axis):
            return self.at[axis]

        @ti.func
        def size(self):
            return self.at.sum()

    @ti.dataclass
    class Ball(Dot):
        radius: float

        @ti.func
        def size(self):
            return super().size() + self.width

        @property
        @ti.func
        def width(self):
            return 2 * self.radius

        @width.setter
        @ti.func
        def width(self, value):
            self.radius = value / 2

    balls = Ball.field(shape=2)

    @ti.kernel
    def run(k: int) -> float:
        balls[k] = Ball(unit(1, 2), 3)
        balls[k].width += 2
        dot = Dot(unit(10, 20))
        dot += dot
        return balls[k].size() + dot[k] + isinstance(balls[k], Dot) + (dot + balls[k])[0]

    assert run(1) == 11 + 40 + 1 + 21
    assert balls[1].radius == 4


def test_python_code_has_a_structs_operators_too():
    @ti.dataclass
    class Length:
        metres: float

        def __rmul__(self, factor):
            return Length(factor * self.metres)

    assert (3 * Length(2)).metres == compiled(lambda x, n: (n * Length(x)).metres)(2, 3) == 6
    with pytest.raises(TypeError):
        Length(2) * 3


def test_a_changed_method_is_followed(monkeypatch):
    run = compiled(lambda x, n: Span(x)(n))
    assert run(2, 1) == 10
    monkeypatch.setattr(Span, "__call__", lambda self, t: self.low)
    assert run(2, 1) == 2


def test_a_dataclass_with_an_order_compares_as_a_tuple():
    @dataclasses.dataclass(order=True)
    class Version:
        major: int
        note: int = dataclasses.field(compare=False)
        minor: int

    def compare(major: int, minor: int) -> int:
        a, b = Version(major, 7, minor), Version(1, 0, 1)
        return int(a < b) + 2 * int(a <= b) + 4 * int(a > b) + 8 * int(a >= b) + 16 * int(a == b)

    kernel = ti.kernel(compare)
    for pair in np.ndindex(3, 3):
        assert kernel(*pair) == compare(*pair)
