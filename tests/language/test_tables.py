"""Captured arrays, views of elements and tables, and indices that stay known through a call."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
import pytest

import treadle as ti
from treadle.math import mat2, vec2


def reader_of(table):
    @ti.kernel
    def read(k: int) -> ti.f64:
        return table[k] * ti.f64(1)

    return read


TENTHS = [0.1 * k for k in range(40)]


@pytest.mark.parametrize(
    "table",
    [
        [4, 1, 7],
        (True, False),
        [2**40, 1, 2.5],
        TENTHS[:5],
        TENTHS,
        list(range(2**35, 2**35 + 20)),
        range(3, 30, 4),
        np.float32([0.5, 0.25]),
        np.arange(100.0)[::-3],
        np.arange(5, dtype=">i2"),
        np.broadcast_to(np.uint8(200), 3),
    ],
    ids=lambda table: f"{type(table).__name__} of {len(table)}",
)
def test_a_table_takes_a_checked_run_time_index(table):
    read = reader_of(table)
    assert [read(k) for k in range(len(table))] == list(table)
    for wrong in (-1, len(table)):
        with pytest.raises(IndexError, match=f"index {wrong} is out of range"):
            read(wrong)


@pytest.mark.parametrize("make", [list, np.array])
@pytest.mark.parametrize("size", [3, 40])
def test_a_table_is_never_stale(make, size):
    table = make(range(size))
    read = reader_of(table)
    for value in range(50, 55):
        table[2] = value
        assert read(2) == value
    if make is list:
        table.append(9)
    else:
        table.resize(size + 1, refcheck=False)
        table[size] = 9
    assert read(size) == 9


@pytest.mark.parametrize("size", [4, 30])
@pytest.mark.parametrize("make", [lambda rows: rows, np.array, lambda rows: [*map(vec2, rows)]])
def test_a_table_of_rows(make, size):
    rows = [(k, k * k) for k in range(size)]
    table = make(rows)

    @ti.kernel
    def run(out: ti.types.ndarray()):
        for k in out:
            a, b = table[k]
            out[k] = table[k][k % 2] + table[1][k % 2] + a * b + (vec2(1, 0) + table[k]).x

    out = np.zeros(size)
    run(out)
    assert out.tolist() == [row[k % 2] + 1 + math.prod(row) + 1 + k for k, row in enumerate(rows)]


def test_a_table_of_objects():
    class Material(NamedTuple):
        name: str
        colour: object

        def shade(self, light):
            return light * self.colour.y

    materials = [Material("red", vec2(1, 2)), Material("blue", vec2(3, 4))]

    @ti.kernel
    def run(k: int) -> float:
        chosen = materials[k]
        return chosen.shade(10) + materials[k].colour[k]

    @ti.kernel
    def name(k: int):
        print(materials[k].name)

    assert [run(0), run(1)] == [21, 44]
    with pytest.raises(ti.CompileError, match="cannot choose between a string and a string"):
        name(0)


def test_a_local_list_takes_a_run_time_index():
    @ti.kernel
    def run(k: int) -> int:
        counts = [1, 2, 3]
        counts[k] += 10
        return counts[0] * 100 + counts[k]

    assert [run(0), run(2)] == [1111, 113]


@pytest.mark.parametrize("table", [[0.0] * 3, [0.0] * 30, np.broadcast_to(0.0, 3)])
def test_a_list_or_a_read_only_array_cannot_be_written(table):
    @ti.kernel
    def run(k: int):
        table[k] = 1

    with pytest.raises(ti.CompileError, match=r"can only read|cannot assign"):
        run(0)


def test_a_captured_numpy_array_shows_the_kernels_own_writes():
    class Grid:
        def __init__(self):
            self.cells, self.counts = np.zeros(4), np.zeros(1, np.int32)
            self.rest = self.cells[1:]

        @property
        def last(self):
            return self.cells[3]

    @ti.kernel
    def run(grid: ti.template(), other: ti.template()) -> float:
        before = grid.cells[2]
        for i in grid.cells:
            grid.cells[i] += i
            ti.atomic_add(grid.counts[0], 1)
        other[0] = 1
        return 1000 * before + 100 * grid.cells[2] + 10 * grid.rest[0] + grid.last

    @ti.kernel
    def summed() -> float:
        grid.cells[0] = 1
        return np.sum(grid.cells)

    grid, others = Grid(), np.zeros((2, 1))
    assert [run(grid, other) for other in others] == [213, 2426]
    assert (grid.counts[0], others.sum()) == (8, 2)
    with pytest.raises(ti.CompileError):
        summed()


def test_a_held_ndarray_shows_the_kernels_own_writes():
    @dataclasses.dataclass
    class State:
        at: object

    def first(state):
        return state.at[0]

    @ti.kernel
    def run(state: ti.template()) -> float:
        for i in state.at:
            state.at[i] += i + 1
        return state.at[0] + first(state)

    state = State(ti.ndarray(ti.f32, 3))
    assert [run(state), run(state)] == [2, 4]
    state.at = ti.ndarray(ti.f32, 5)
    assert run(state) == 2
    assert state.at.to_numpy().tolist() == [1, 2, 3, 4, 5]


def test_a_captured_view_is_the_element():
    points = vec2.field(shape=3, offset=-1)
    players = ti.Struct.field({"score": int}, shape=2)
    point, player = points[1], players[1]

    def height():
        return point.y

    def score():
        return player.score

    @ti.kernel
    def run(other: ti.template()) -> float:
        points[1].y += 2
        player.score += 10
        return point.y + players[1].score + other.y + height() + score()

    assert [run(points[0]), run(points[1])] == [24, 52]


def test_one_index_after_another():
    matrices = mat2.field(shape=2)

    @ti.kernel
    def run(x: ti.types.ndarray(), i: int, j: int) -> vec2:
        m = mat2(0)
        m[i][j] = x[i][j]
        m[0] += 1
        matrices[1][i][j] = 7
        return m[i] + m[0][0] * matrices[1][i]

    assert run(np.float32([[1, 2], [3, 4]]), 1, 0).to_list() == [10, 0]


def test_an_index_stays_known_through_calls():
    layers = [ti.field(ti.i32, 1) for _ in range(3)]
    names = {0: 5, 1: 6}

    @ti.func
    def read(k):
        ti.static_assert(k >= 0)
        return layers[k][0] + sum([math.factorial(k) for _ in range(k)])

    @ti.func
    def pair(k):
        if ti.static(k == 0):
            return 0
        return read(k + 1) + names[k] + ti.Vector.one(int, k + 1).sum() + (k << 31 >> 31)

    @ti.kernel
    def run() -> int:
        layers[2][0] = 100
        return pair(0) + pair(1)

    assert run() == 104 + 6 + 2 - 1


def test_an_index_that_changes_later_is_refused():
    layers = [ti.field(ti.i32, 1) for _ in range(3)]

    @ti.func
    def clear(k):
        while k < 3:
            layers[k][0] = 0
            k += 1

    @ti.kernel
    def run():
        clear(0)

    with pytest.raises(ti.CompileError, match="'k' has been used as a compile-time value"):
        run()


@pytest.mark.parametrize(
    "n",
    [
        5,
        pytest.param(9, marks=pytest.mark.not_on_webgpu),
        pytest.param(24, marks=pytest.mark.cpu_only),
    ],
)
def test_large_matrices_are_inverted_with_pivoting(n):
    matrices = np.random.default_rng(n).normal(size=(11, n, n))
    matrices[:, 0, 0] = 0
    matrices[-1, :, 1] = 0
    many = ti.types.ndarray(ti.types.matrix(n, n, ti.f64), 1)

    @ti.kernel
    def run(a: many, inverses: many, rest: ti.types.ndarray()):
        for i in a:
            inverses[i] = a[i].inverse()
            rest[i, 0] = a[i].determinant()
            rest[i, 1] = ti.solve(a[i], ti.Vector.one(int, n)).sum()

    inverses, rest = np.empty_like(matrices), np.empty((11, 2))
    run(matrices, inverses, rest)
    np.testing.assert_allclose(inverses[:-1], np.linalg.inv(matrices[:-1]), rtol=1e-9)
    np.testing.assert_allclose(rest[:, 0], np.linalg.det(matrices), rtol=1e-9)
    np.testing.assert_allclose(rest[:-1, 1], np.linalg.inv(matrices[:-1]).sum((1, 2)), rtol=1e-9)
    assert not np.isfinite(inverses[-1]).all()


@pytest.mark.parametrize("count", [4, 40])
def test_rows_keep_their_integers_beside_floats(count):
    edges = [(k % 3, 2**53 + k, 0.5 * k) for k in range(count)]
    nested = [[(k % 3, 0.25)] for k in range(count)]
    values = np.float32([5, 6, 7])

    @ti.kernel
    def follow(k: int) -> float:
        end, tag, weight = edges[k]
        return values[end] * weight + int(tag % 2) + values[nested[k][0][0]]

    assert [follow(2), follow(3)] == [7 + 0 + 7, 7.5 + 1 + 5]
