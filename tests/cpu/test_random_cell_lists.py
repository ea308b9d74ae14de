"""Seeded loops over cell lists, colours, tiles and trees give the same as plain Python.

TREADLE_TEST_SEEDS=1000:3000 runs that range of seeds in place of the usual one.
"""

import os
import random
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_kernels.compare import back_ends
from random_kernels.guarded import Guarded

import treadle as ti

pytestmark = pytest.mark.cpu_only

SEEDS = range(*map(int, os.environ.get("TREADLE_TEST_SEEDS", "0:10").split(":")))
CELLS = (
    "for c in range(max(own[p] - 1, 0), min(own[p] + 2, cells)):\n{}",
    "for d in range(-1, 2):\n c = (own[p] + d) % cells\n{}",
    "for d in range(-2, 3):\n c = own[p] + d\n if c < 0 or c >= cells:\n  continue\n{}",
    "for e in range(2):\n for d in range(3):\n  c = own[p] + 5 * e + d\n  if c < cells:\n{}",
)
RANGES = "start[c], start[c + 1]", "start[c], end[c]", "start[c], start[c] + end[c] % 4"
WORK = (
    "t += x[q, 0] * x[p, 1]",
    "t = (3 * t + x[q, 1]) % 1001",
    "if p < q:\n if x[q, 0] > x[p, 0]:\n  t += x[q, 1]\n  pushed[q] += x[q, 0]",
    "if x[q, 0] > 50:\n t += k",
    "if x[q, 1] < 20:\n continue",
    "if x[q, 1] > 95:\n break",
    "t += c",
    "t += k - start[c]",
    "if x[q, 1] > 70:\n near[p, found % 8] = q\n found += 1",
)
PARITIES = (
    "(i + j) % 2 == colour",
    "(i + j + colour) % 2",
    "(j - i) & 1 != 1",
    "i % 2 == j % 2",
    "(j + colour) % 4 == i % 5 and b[i, j + 9] > 20",
    "not (j % 2 == 0 or i == 3)",
    "j % 2 != colour",
    "j % 8 == colour or i == 2",
)
WALKS = (
    """top, stack[0] = 1, 1
while top > 0:
 top -= 1
 node = stack[top]
 if low[node] <= x[i] <= high[node]:
  if node < 64:
   stack[top], stack[top + 1] = 2 * node + flip, 2 * node + 1 - flip
   top += 2
  else:
   {}""",
    """top, stack[0] = 0, 1
while top >= 0:
 node = stack[top]
 top -= 1
 if x[i] < low[node] or x[i] > high[node]:
  continue
 if node >= 64:
   {}
 else:
  for side in range(2):
   top += 1
   stack[top] = 2 * node + (side ^ flip)""",
    """top, node = 0, 1
while True:
 hit = low[node] <= x[i] <= high[node]
 if hit and node >= 64:
   {}
 if hit and node < 64:
  stack[top] = 2 * node + 1 - flip
  top, node = top + 1, 2 * node + flip
 else:
  if top == 0:
   break
  top -= 1
  node = stack[top]""",
)
AT_LEAVES = "t = (3 * t + node) % 1001", "hits[node] += 1", "t += node\n   if t > 200:\n    break"


def run(text, arguments, at_end, options):
    """The arrays afterwards, or None after an IndexError. No options stand for plain Python."""
    given = [Guarded(x, "dense", at_end).view if np.ndim(x) else x for x in arguments]
    names = {"ti": ti, "Any": ti.types.ndarray()}
    if options:
        ti.init(arch=ti.cpu, offline_cache=False, **options)
        names["k"] = ti.kernel_from_source(text, names)
    else:
        exec(text, names)
    try:
        names["k"](*given)
    except IndexError:
        return None
    return np.concatenate([np.ravel(x) for x in given])


def compare(text, arguments, seed, monkeypatch):
    print(text)
    want = run(text, arguments, True, None)
    for isa, threads in back_ends(seed):
        monkeypatch.setenv("TREADLE_ISA", isa or "")
        got = run(text, arguments, seed % 3 > 0, {"cpu_max_num_threads": threads})
        assert_array_equal(got, want, err_msg=isa)


def cell_list_text(cells, bounds, work):
    row = f"for k in range({bounds}):\n q = order[k]\n{textwrap.indent(work, ' ')}"
    nest = cells.format(textwrap.indent(row, " " * (3 if cells == CELLS[-1] else 1)))
    return (
        "def k(own: Any, start: Any, end: Any, order: Any, x: Any, pushed: Any, near: Any):\n"
        " cells = end.shape[0]\n"
        " for p in range(own.shape[0]):\n"
        f"  t, found = 0, 0\n{textwrap.indent(nest, '  ')}\n"
        "  near[p, 8] = t + found\n"
    )


def cell_list(data, count, cells, askers):
    start = np.sort(data.integers(0, count - 3, cells + 1))
    own, x = data.integers(0, cells, askers), data.integers(0, 99, (count, 2))
    arrays = own, start, start[1:], data.permutation(count), x, [0] * count, [[0] * 9] * askers
    return [np.array(each, np.int32) for each in arrays]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_cell_list(seed, monkeypatch):
    rng, data = random.Random(seed), np.random.default_rng(seed)
    work = "\n".join(rng.choices(WORK, (4, 1, 3, 3, 1, 1, 1, 1, 2), k=rng.randint(1, 2)))
    text = cell_list_text(rng.choice(CELLS), rng.choice(RANGES), work)
    count = rng.randrange(70, 200)
    arrays = cell_list(data, count, rng.choice([9, 40, 150]), rng.choice([count, count, 5]))
    # Ranges that overlap, run backwards or pass the end, and entries that name no particle.
    for array in rng.sample(arrays[1:4], rng.randrange(3)):
        array[data.integers(0, len(array), 3)] = data.integers(0, count + rng.choice([-3, 30]), 3)
    compare(text, arrays, seed, monkeypatch)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_colours(seed, monkeypatch):
    rng, data = random.Random(seed), np.random.default_rng(seed)
    test, update = rng.choice(PARITIES), "a[i, j + 9] += b[i, j + 9] + j"
    body = rng.choice([f"if {test}:\n {update}", f"if {test}:\n continue\n{update}"])
    text = (
        "def k(a: Any, b: Any, colour: int, first: int, last: int):\n"
        " for i in range(a.shape[0]):\n"
        f"  for j in range(first, last):\n{textwrap.indent(body, '   ')}\n"
    )
    width = rng.randrange(10, 150)
    arrays = data.integers(0, 99, (2, 7, width), np.int32)
    numbers = rng.choice([0, 1, 0, 1, 2, -1]), rng.randrange(-9, 9), width - rng.randrange(7, 13)
    compare(text, [*arrays, *numbers], seed, monkeypatch)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_random_tiles(seed, monkeypatch):
    rng, data = random.Random(seed), np.random.default_rng(seed)
    side = rng.choice(["4", "8", "12", "16", "side"])
    text = (
        "def k(start: Any, x: Any, out: Any, side: int):\n"
        " for j in range(out.shape[0]):\n"
        f"  t, tile = 0, (j + {rng.choice([0, 0, 3])}) // {side}\n"
        "  for k in range(start[tile], start[tile + 1]):\n"
        f"   t += x[k] * (j % {side})\n"
        "   if t > 2000:\n"
        "    break\n"
        "  out[j] = t\n"
    )
    start, x = np.sort(data.integers(0, 900, 120, np.int32)), data.integers(0, 99, 900, np.int32)
    out = np.zeros(rng.randrange(60, 300), np.int32)
    compare(text, [start, x, out, rng.choice([3, 5, 16])], seed, monkeypatch)


def tree_text(walk, at_leaf, flip, depth):
    return (
        "def k(low: Any, high: Any, x: Any, hits: Any, out: Any):\n"
        " for i in range(x.shape[0]):\n"
        f"  t, flip, stack = 0, {flip}, ti.Vector([0] * {depth})\n"
        f"{textwrap.indent(walk.format(at_leaf), '  ')}\n"
        "  out[i] = t\n"
    )


def tree_of_intervals(data, x):
    low = np.tile(np.sort(data.integers(0, 1000, 64, np.int32)), 2)
    high = low + 40
    for node in range(63, 0, -1):
        low[node], high[node] = low[2 * node], high[2 * node + 1]
    return [low, high, x, np.zeros_like(low), np.zeros_like(x)]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_tree(seed, monkeypatch):
    """Neighbours in a sorted stretch of `x` walk together, and the others part."""
    rng, data = random.Random(seed), np.random.default_rng(seed)
    flip, depth = rng.choice(["0", "1", "x[i] % 2"]), rng.choice([16, 16, 16, 40, 6])
    x = data.integers(0, 1000, rng.randrange(30, 700), np.int32)
    x[rng.randrange(30) : rng.randrange(700)].sort()
    text = tree_text(WALKS[seed % 3], rng.choice(AT_LEAVES), flip, depth)
    compare(text, tree_of_intervals(data, x), seed, monkeypatch)


@pytest.mark.parametrize("walk", WALKS)
def test_walks_with_a_stack_run_as_packets(walk, rng):
    text = tree_text(walk, AT_LEAVES[0], "0", 32)
    kernel = ti.kernel_from_source(text, {"ti": ti, "Any": ti.types.ndarray()})
    assert "packets" in kernel.explain(*tree_of_intervals(rng, np.zeros(500, np.int32)))


def test_cells_are_joined_and_read_in_their_order(rng):
    text = cell_list_text(CELLS[0], RANGES[0], WORK[2])
    kernel = ti.kernel_from_source(text, {"ti": ti, "Any": ti.types.ndarray()})
    report = kernel.explain(*cell_list(rng, 500, 100, 500))
    assert "run as one where they follow on" in report
    assert "read from a copy in the order of 'order'" in report
    assert "scanned" not in report


def test_a_parity_test_becomes_a_step():
    @ti.kernel
    def red(a: ti.types.ndarray()):
        for i, j in a:
            if (i + j) % 2 == 0:
                a[i, j] = 1

    assert "it steps by 2" in red.explain(np.zeros((9, 99)))
