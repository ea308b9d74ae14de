"""Kernels, funcs and their classes on their way to another process."""

import copy
import pickle
import sys
import textwrap

import cloudpickle
import pytest
from support import last_line_of, write_script

import treadle as ti

PROGRAM = """
from treadle.math import vec2
ti.init(default_fp=ti.f64)
Wide, SCALE = ti.i64, 3
table = ti.field(int, 2)
table[1] = 40

@ti.dataclass
class Point:
    at: vec2

@ti.dataclass
class Shape:
    size: float

    @ti.func
    def area(self):
        return self.size**2

@ti.dataclass
class Prism(Shape):
    corner: Point

    @ti.func
    def area(self):
        return 6 * super().area()

    @ti.func
    def doubled(self) -> "Prism":
        return Prism(2 * self.size, self.corner)

    @property
    def height(self):
        return self.size + self.corner.at.y

    @staticmethod
    @ti.func
    def faces():
        return 6

def helper(x):
    return x + 1

@ti.pyfunc
def power(x, n: ti.template() = 2):
    return x * power(x, n - 1) if ti.static(n) else 1

@ti.kernel
def compute(n: int) -> float:
    big: Wide = n
    return helper(power(big)) * SCALE + table[1] + 0.1

@ti.kernel
def measure(prism: Prism) -> float:
    known = isinstance(prism, Shape) + isinstance(prism.corner, Point)
    return prism.doubled().area() + prism.height + Prism.faces() + 100 * known

prisms = Prism.field(shape=1)
prisms[0] = Prism(1, Point([0, 2]))

@ti.kernel
def first() -> Prism:
    return prisms[0].doubled()
"""
WORKER = """
import pickle, sys
compute, measure, first, power = (pickle.loads(bytes.fromhex(each)) for each in sys.argv[1:])
print(compute(1 << 20), measure(first()), power(3))
"""


@pytest.mark.parametrize(
    ("pickler", "is_local"), [("cloudpickle", False), ("cloudpickle", True), ("pickle", True)]
)
def test_what_a_worker_cannot_import_goes_by_value(tmp_path, pickler, is_local):
    send = f"""
import {pickler}
print(*({pickler}.dumps(each).hex() for each in (compute, measure, first, power)))
"""
    text = PROGRAM + send
    text = f"def main():{textwrap.indent(text, '    ')}main()" if is_local else text
    sent = last_line_of(write_script(tmp_path, text)).split()
    answer = last_line_of([sys.executable, "-c", WORKER, *sent])
    assert answer == f"{(2**40 + 1) * 3 + 40 + 0.1} {6 * 16 + 4 + 6 + 200.0} 9"


@ti.func
def spring(x):
    return -2 * x


@ti.dataclass
class Sample:
    value: int


@ti.data_oriented
class Simulation:
    def __init__(self, force):
        self.force, self.x = force, ti.field(int, 4)

    @ti.kernel
    def run(self, by: int):
        for i in self.x:
            self.x[i] += self.force(by)


@pytest.mark.parametrize("protocol", [2, 5])
def test_what_can_be_imported_goes_by_name(protocol):
    for each in spring, Simulation.run, Sample:
        assert pickle.loads(pickle.dumps(each, protocol)) is each
        assert cloudpickle.loads(cloudpickle.dumps(each, protocol)) is each
        assert copy.deepcopy(each) is each
    run = pickle.loads(pickle.dumps(Simulation(spring).run, protocol))
    run(3)
    assert run.args[0].x[3] == -6 and spring.__qualname__ == "spring"


def test_an_object_of_a_local_class_keeps_its_kernels():
    class Damped(Simulation):
        def __init__(self):
            super().__init__(self.__force)

        @ti.func
        def __force(self, x):
            return x // 2

    twin = cloudpickle.loads(cloudpickle.dumps(Damped()))
    twin.run(10)
    assert twin.x[0] == 5


def test_a_kernel_from_text_keeps_its_names_and_its_schedule():
    text = "def fill(x: ti.template()):\n    for i in x:\n        x[i] = spring(i) + SHIFT"
    made = ti.kernel_from_source(text, {"spring": spring, "SHIFT": 1, "unused": sys.stdout})
    schedule = made.schedule()
    schedule.split("i", 4)
    twin, x = pickle.loads(pickle.dumps(schedule.build())), ti.field(int, 8)
    twin(x)
    assert x[7] == -13 and str(twin.schedule()) == str(schedule)


def test_data_opens_without_its_dataclass(tmp_path):
    body = """
        import pickle
        @ti.dataclass
        class Cell:
            age: ti.u8
        cells = Cell.field(shape=2)
        cells[1].age = 7
        print(pickle.dumps(cells).hex())
    """
    assert pickle.loads(bytes.fromhex(last_line_of(write_script(tmp_path, body))))[1].age == 7


def test_a_dataclass_that_comes_back_is_the_one_that_was_sent(tmp_path):
    echo = "import cloudpickle as c, sys; c.dump(c.load(sys.stdin.buffer), sys.stdout.buffer)"
    trip = f"""
import cloudpickle, subprocess
back = subprocess.check_output([sys.executable, "-c", {echo!r}], input=cloudpickle.dumps(Prism))
print(cloudpickle.loads(back) is Prism)
"""
    assert last_line_of(write_script(tmp_path, PROGRAM + trip)) == "True"
