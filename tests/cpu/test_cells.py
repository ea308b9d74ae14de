"""Scatters and gathers round a base cell, as particle methods make them.

TREADLE_TEST_SEEDS=1000:3000 runs that range of seeds in place of the usual one.
"""

import itertools
import os
import random
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from random_kernels.compare import ISAS
from random_kernels.guarded import Guarded
from support import BIG, kernel_of

import treadle as ti

SEEDS = range(*map(int, os.environ.get("TREADLE_TEST_SEEDS", "0:40").split(":")))
SIDE_BY_SIDE = "updates of a cell side by side"
UPDATES = ["{0} += {1}", "{0} -= {1}"], ["{0} = max({0}, {1})"], ["{0} = min({0}, {1})"]


class Particles:
    """A seeded loop that updates two arrays round a base cell, and sums a third there."""

    def __init__(self, seed):
        self.choose = choose = random.Random(seed)
        self.rank, self.reach = choose.choice([(1, 2), (1, 5), (2, 1), (2, 2), (2, 3), (3, 2)])
        self.first = choose.choice([0, 0, -1])
        self.components = choose.choice([1, 2, 3, 3, 4, 5, 9])
        self.components_lead = choose.random() < 0.3
        self.forms = choose.choice([UPDATES[0], *UPDATES])
        lines = [f"b{k} = base[p, {k}]" for k in range(self.rank)]
        lines += choose.choice([[], [], ["if x[p] == 3:", "    continue"]])
        lines += self.in_loops() if choose.random() < 0.3 else self.written_out()
        self.body = "for p in range(x.shape[0]):\n" + textwrap.indent("\n".join(lines), "    ")

    def visit(self, offsets):
        choose, cell = self.choose, ", ".join(f"b{k} + {d}" for k, d in enumerate(offsets))
        places = [f"{c}, {cell}" if self.components_lead else f"{cell}, {c}" for c in range(9)]
        places = places[: self.components]
        targets = [f"g[{place}]" for place in places] + [f"m[{cell}]"]
        if choose.random() < 0.2:
            targets = choose.choices(targets, k=len(targets))
        terms = [f"x[p] * {choose.randrange(-3, 4)} + {choose.randrange(9)}" for _ in targets]
        lines = [
            choose.choice(self.forms).format(*each) for each in zip(targets, terms, strict=True)
        ]
        lines += [f"out[p] += h[{place}] * {choose.randrange(1, 9)}" for place in places[:4]]
        if choose.random() < 0.15:
            return [f"if x[p] > {choose.randrange(-3, 3)}:", *(f"    {line}" for line in lines)]
        return lines

    def written_out(self):
        offsets = itertools.product(range(self.first, self.first + self.reach), repeat=self.rank)
        return [line for each in offsets for line in self.visit(each)]

    def in_loops(self):
        lines = self.visit([f"d{k}" for k in range(self.rank)])
        for k in reversed(range(self.rank)):
            head = f"for d{k} in range({self.first}, {self.first + self.reach}):"
            lines = [head, *(f"    {line}" for line in lines)]
        return lines

    def arguments(self, rng):
        choose = self.choose
        dtype = choose.choice(["f4", "f4", "f4", "f8", "i4", "i8"])
        count = choose.choice([7, 129, 256, 263, 300])
        shape = rng.integers(0, 3, self.rank) + self.reach
        base = rng.integers(0, shape - self.reach + 1, (count, self.rank)) - self.first

        def grid(*components, margin=0):
            cells = tuple(shape + rng.integers(0, margin + 1, self.rank))
            extents = components + cells if self.components_lead else cells + components
            return rng.integers(-9, 9, extents).astype(dtype)

        return {
            "base": base.astype(choose.choice(["i4", "i4", "i8"])),
            "x": rng.integers(-4, 5, count).astype(dtype),
            "g": grid(self.components, margin=1),
            "m": grid(margin=1),
            "h": grid(self.components),
            "out": np.zeros(count, dtype),
        }


@pytest.mark.parametrize("seed", SEEDS)
def test_seeded_particles(seed, monkeypatch, request):
    if request.config.getoption("arch") != "cuda":
        monkeypatch.setenv("TREADLE_ISA", ISAS[-1 - seed // 2 % len(ISAS) * (seed % 2)])
        ti.init(offline_cache=False, cpu_max_num_threads=1 + seed % 3)
    loop = Particles(seed)
    print(loop.body)
    want = loop.arguments(np.random.default_rng(seed))
    layouts = "dense", "dense", "fortran"
    got = {k: Guarded(x, loop.choose.choice(layouts), seed % 4 > 0).view for k, x in want.items()}
    exec(loop.body, dict(want))
    kernel_of(", ".join(want), loop.body)(**got)
    for name, values in want.items():
        assert_array_equal(got[name], values, name)


@pytest.mark.parametrize("layout", [ti.Layout.SOA, ti.Layout.AOS])
@pytest.mark.parametrize(("count", "side", "is_crowded"), [(BIG, 12, True), (101, 40, False)])
def test_cloud_in_cell_on_fields(layout, count, side, is_crowded, rng, says):
    x, v = (ti.Vector.field(3, ti.f32, count) for _ in range(2))
    momentum = ti.Vector.field(3, ti.f32, (side,) * 3, layout=layout)
    mass = ti.field(ti.f32, (side,) * 3)

    @ti.kernel
    def deposit():
        for p in x:
            base = int(x[p])
            for offset in ti.grouped(ti.ndrange(2, 2, 2)):
                w = 1 - abs(x[p] - base - offset)
                momentum[base + offset] += w.x * w.y * w.z * v[p]
                mass[base + offset] += w.x * w.y * w.z

    places = rng.uniform(2, side - 1.01, (count, 3)).astype("f4")
    speeds = rng.uniform(1, 2, (count, 3)).astype("f4")
    x.from_numpy(places)
    v.from_numpy(speeds)
    want = np.zeros((side, side, side, 4))
    for offset in itertools.product(range(2), repeat=3):
        cells = places.astype(int) + offset
        weights = np.prod(1 - abs(places - cells), axis=1, keepdims=True)
        np.add.at(want, tuple(cells.T), weights * np.c_[speeds, np.ones(count)])
    for calls in (1, 2):
        deposit()
        assert_allclose(momentum.to_numpy(), calls * want[..., :3], rtol=1e-4)
        assert_allclose(mass.to_numpy(), calls * want[..., 3], rtol=1e-4)
    says(deposit.explain(), SIDE_BY_SIDE, is_crowded)


MOMENTS = """
for i in k:
    if x[i] > 0:
        sums[k[i]] += x[i]
        squares[k[i]] += x[i] * x[i]"""


@pytest.mark.parametrize("lengths", [(50, 70), (70, 50)])
def test_each_array_keeps_its_own_range(isa, lengths, rng, says):
    kernel = kernel_of("k, x, sums, squares", MOMENTS)
    k, x = rng.integers(0, 50, BIG, np.int32), rng.integers(-3, 4, BIG).astype(np.float32)
    k[x <= 0] = -(2**31)
    sums, squares = (Guarded(np.zeros(n, np.float32), "dense", True).view for n in lengths)
    kernel(k, x, sums, squares)
    assert_array_equal(sums, np.bincount(k[x > 0], x[x > 0], len(sums)))
    assert_array_equal(squares, np.bincount(k[x > 0], x[x > 0] ** 2, len(squares)))
    says(kernel.explain(k, x, sums, squares), SIDE_BY_SIDE)
    k[77], x[77] = 60, 1
    shorter = "sums" if len(sums) == 50 else "squares"
    with pytest.raises(IndexError, match=f"index 60 is out of range for axis 0 of '{shorter}'"):
        kernel(k, x, sums, squares)


def test_empty_arrays_that_no_update_reaches(isa, says):
    kernel = kernel_of("k, x, sums, squares", MOMENTS)
    empty = [Guarded(np.zeros(0, np.float32), "dense", True).view for _ in range(2)]
    k, x = np.zeros(1000, np.int32), np.zeros(1000, np.float32)
    kernel(k, x, *empty)
    says(kernel.explain(k, x, *empty), SIDE_BY_SIDE)
    x[500] = 1
    with pytest.raises(IndexError, match="whose extent is 0"):
        kernel(k, x, *empty)


def test_arrays_that_overlap_share_no_copy(rng, says):
    kernel = kernel_of("k, x, sums, squares", MOMENTS)
    k, x, both = rng.integers(0, 50, BIG, np.int32), np.full(BIG, 2, np.int32), np.zeros(51, "i4")
    kernel(k, x, both[:-1], both[1:])
    assert_array_equal(both, 2 * np.bincount(k, minlength=51) + 4 * np.bincount(k + 1))
    says(kernel.explain(k, x, both[:-1], both[1:]), SIDE_BY_SIDE, False)


@pytest.mark.parametrize("components", [1, 3])
def test_copies_are_of_one_slice_along_an_axis_of_time(components, rng, says):
    """The loop also reads another slice, and skips one that is out of range."""
    body = """for p in k:
    for c in ti.static(range(WIDTH)):
        grid[t, k[p], c] += grid[t + 1, 49 - k[p], c]
        if t > 0: grid[t - 1, k[p], c] -= 1"""
    text = f"def kernel(grid: Array, k: Array, t: int):\n{textwrap.indent(body, '    ')}"
    kernel = ti.kernel_from_source(text, {"Array": ti.types.ndarray(), "WIDTH": components})
    grid, k = rng.integers(0, 9, (40, 50, components), np.int32), rng.integers(0, 50, BIG, np.int32)
    expected = grid.copy()
    for t in (0, 7):
        kernel(grid, k, t)
        np.add.at(expected[t], k, expected[t + 1, 49 - k])
        np.add.at(expected[t - 1], k, -(t > 0))
    assert_array_equal(grid, expected)
    says(kernel.explain(grid, k, 7), SIDE_BY_SIDE)
