"""Arrays of structs, and 0-D arrays as numbers."""

import numpy as np
import pytest

import treadle as ti
from treadle.math import mat2, vec2

Spring = ti.types.struct(rest=ti.f64, end=ti.i16)


@ti.dataclass
class Particle:
    at: vec2
    spring: Spring
    turn: mat2

    @ti.func
    def move(self):
        self.at = self.turn @ self.at + self.spring.end


SPRING = [("end", "i2"), ("rest", "f8")]
MEMBERS = [("tag", "S3"), ("turn", "f4", (2, 2)), ("at", "f4", 2), ("spring", SPRING)]


def particles(shape, align=False):
    made = np.zeros(shape, np.dtype(MEMBERS, align=align))
    made["tag"], made["turn"] = b"abc", [[0, 1], [2, 0]]
    made["at"] = np.arange(2 * made.size).reshape(*made.shape, 2)
    made["spring"]["end"] = 3
    return made


@pytest.mark.parametrize("align", [False, True])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[::-3], np.s_[:0]])
def test_a_record_array_is_changed_in_place_and_in_parallel(align, part):
    @ti.kernel
    def step(ps: ti.types.ndarray(Particle, 1), scale: float):
        for i in ps:
            ps[i].move()
            ps[i].spring.rest += scale * len(ps)

    ours = particles(5000, align)
    expected = ours.copy()
    step(scale=2, ps=ours[part])
    expected[part]["at"] = expected[part]["at"][:, ::-1] * [1, 2] + 3
    expected[part]["spring"]["rest"] = 2 * len(expected[part])
    assert np.array_equal(ours, expected)


@pytest.mark.cpu_only
def test_members_of_records_do_not_count_as_overlapping():
    @ti.kernel
    def shift(links: ti.types.ndarray()):
        for i in range(len(links) - 1):
            links[i].a = links[i + 1].b

    links = np.zeros(100_000, [("a", "f4"), ("b", "f4")])
    assert "parallel: threads share" in shift.explain(links)


def test_an_annotation_may_leave_the_struct_to_the_argument():
    @ti.func
    def first(array: ti.types.ndarray()):
        return array[0, 0].at

    @ti.kernel
    def total(ps: ti.types.ndarray(ndim=2)) -> float:
        result = first(ps).y
        for i, j in ps:
            result += ps.at[i, j].x
        return result

    own = ti.ndarray(Particle, (2, 3))
    own[1, 2].at = vec2(5, 0)
    assert [total(particles((2, 3))), total(own), total(particles((1, 2)).view(np.recarray))] == [
        31,
        5,
        3,
    ]


def test_whole_structs_are_copied_between_arrays():
    @ti.kernel
    def reverse(source: ti.types.ndarray(Spring), target: ti.types.ndarray(Spring)):
        for i in source:
            target[i] = source[source.shape[0] - 1 - i]

    source, target = np.array([(1, 0.5), (2, 1.5)], SPRING), Spring.ndarray(2)
    reverse(source, target)
    assert target[0] == Spring(1.5, 2)


def test_a_captured_record_array_is_a_table():
    table = particles(3)

    @ti.kernel
    def run(k: int) -> float:
        return table[k].at.y + table[k]["spring"].end

    assert run(2) == 8


@pytest.mark.parametrize(
    ("array", "error", "message"),
    [
        (np.zeros(2), TypeError, "must be an array of structs"),
        (np.zeros(2, [("rest", "f8")]), TypeError, "no member 'end'"),
        (np.zeros(2, [("rest", "f4"), ("end", "i2")]), ValueError, "'springs.rest' must be .* f64"),
        (np.zeros(2, [("rest", ">f8"), ("end", "i2")]), TypeError, "'springs.rest'"),
        (np.zeros((2, 2), SPRING), ValueError, "1-D"),
        (np.broadcast_to(np.zeros(1, SPRING), 2), ValueError, "read-only"),
        (np.zeros(1, SPRING), IndexError, "springs.end"),
    ],
)
def test_a_wrong_array_of_structs(array, error, message):
    @ti.kernel
    def run(springs: ti.types.ndarray(Spring, 1)):
        springs[1].end = 1

    with pytest.raises(error, match=message):
        run(array)


def test_a_zero_dimensional_array_serves_as_a_number():
    @ti.kernel
    def scale(x: ti.f64, n: int) -> ti.f64:
        return x * n

    own = ti.field(int, ())
    own[None] = 4
    assert scale(np.array(0.1), np.array(3, np.uint8)) == 0.1 * 3
    assert scale(n=own, x=np.array(True)) == 4
    for wrong in (np.array(1.5), np.array([1]), np.ma.masked, np.array("1"), np.array(1j)):
        with pytest.raises(TypeError, match="argument 'n' must be an integer"):
            scale(1, wrong)


@pytest.mark.parametrize("annotation", [ti.types.ndarray(), ti.types.ndarray(Spring)])
def test_arrays_of_several_layouts_take_turns(annotation):
    @ti.kernel
    def length(springs: annotation) -> ti.f64:
        return springs[1].rest + springs[1].end

    own = ti.ndarray(Spring, 2)
    own[1] = Spring(0.5, 3)
    arrays = [np.array([(0, 0), (1, 0.5)], SPRING), np.array([(0, 0), (0.5, 2)], SPRING[::-1]), own]
    for _ in range(3):
        assert [length(each) for each in arrays] == [1.5, 2.5, 3.5]
        assert length(springs=arrays[0]) == 1.5
        with pytest.raises((TypeError, ti.CompileError), match="rest"):
            length(np.zeros(2, SPRING[:1]))
        with pytest.raises(TypeError, match="masked"):
            length(np.ma.array(arrays[0]))
