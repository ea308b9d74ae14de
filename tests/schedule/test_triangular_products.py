"""Products over a triangle get a tile of registers too. Each is compared with its own text, run as
plain Python on small whole numbers, in arrays that end where their memory does."""

import itertools
import os
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_kernels.guarded import Guarded
from support import automatic_steps, kernel_of

import treadle as ti

pytestmark = pytest.mark.cpu_only

SEEDS = range(*map(int, os.environ.get("TREADLE_TEST_SEEDS", "0:12").split(":")))
SIZES = "M, N = c.shape\nK = a.shape[1]\n"
SUM = """
        s = 0.0
        for k in range(K):
            s += a[i, k] * b[k, j]
        c[i, j] = 2 * c[i, j] + s
"""
TESTS = ["j <= i", "j < i", "i < j", "j >= i", "i > j + 1", "j > i - 3", "i + 1 >= j"]
RANGES = ["i", "i + 1", "2, i - 1", "i, N", "i + 1, N"]
TERMS = ["i", "i + 1", "i, K", "i + 1, K", "1, i - 2"]
SQUARE = (
    {f"j in range({r})": f"for i in range(M):\n    for j in range({r}):{SUM}" for r in RANGES}
    | {
        f"k in range({r})": f"for i in range(M):\n    for j in range(N):{SUM}".replace(
            "(K)", f"({r})"
        )
        for r in TERMS
    }
    | {
        "mirrored": """
for i in range(M - 1):
    c[i, i] = 1
    for j in range(i + 1, N):
        s = 0.0
        for k in range(K):
            s += a[k, i] * a[k, j]
        c[i, j] = s
        c[j, i] = s
""",
        "mirrored update": """
for i, j in ti.ndrange(M, N):
    if j >= i:
        c[i, j] = 0
        for k in range(K):
            c[i, j] += a[k, i] * a[k, j]
        c[i, j] *= 2
        c[j, i] = c[i, j]
""",
        "scaled first": """
for i in range(M):
    for j in range(i + 1):
        c[i, j] *= 3
    for k in range(K):
        for j in range(i + 1):
            c[i, j] += 2 * a[i, k] * a[j, k]
""",
        "square, scaled first": """
for i in range(M):
    for j in range(N):
        c[i, j] *= 3
    for k in range(K):
        for j in range(N):
            c[i, j] += 2 * a[i, k] * b[k, j]
""",
        "rank two": """
for i in range(M):
    for j in range(i + 1):
        old = c[i, j]
        s = old
        for k in range(K):
            s += a[j, k] * b[i, k] + b[j, k] * a[i, k]
        c[i, j] = s + old
""",
        "two halves": """
for i, j in ti.ndrange(M, N):
    s = 0.0
    for k in range(i):
        s += a[i, k] * b[k, j]
    for k in range(i, K):
        s += a[k, i] * b[k, j]
    c[i, j] += s
""",
        "in place": """
for j in range(N):
    for i in range(M):
        s = c[i, j]
        for k in range(i + 1, M):
            s += a[k, i] * c[k, j]
        c[i, j] = 2 * s
""",
        "updated in place": """
for j in range(N):
    for i in range(M):
        for k in range(i + 1, M):
            c[i, j] += a[k, i] * c[k, j]
        c[i, j] *= 2
""",
    }
)
# Each row needs the rows before it, or each element those before it in its row.
RECURRENCES = [
    """
for j in range(N):
    for i in range(M):
        s = c[i, j]
        for k in range(i):
            s = max(s, a[i, k] + c[k, j])
        c[i, j] = s
""",
    """
for j in range(N):
    for i in range(M):
        for k in range(i + 1):
            c[i, j] = max(c[i, j], a[i, k] + c[k, j])
""",
    """
for i in range(M):
    for j in range(i):
        s = c[i, j]
        for k in range(K):
            s = max(s, c[i, k] + b[k, j])
        c[i, j] = s
""",
]


class Python:
    ndrange = staticmethod(lambda *ends: itertools.product(*map(range, ends)))


def check(rng, text, shapes, kernel=None):
    kernel = kernel or kernel_of("a, b, c", SIZES + text)
    a, b, c = (rng.integers(-4, 5, shape).astype(np.float32) for shape in shapes)
    held = [Guarded(each, "dense", at_end=True) for each in (a, b, c)]
    kernel(*(each.view for each in held))
    exec(SIZES + text, {"a": a, "b": b, "c": c, "ti": Python})
    assert_array_equal(held[2].view, c)
    return automatic_steps(kernel, a, b, c)


@pytest.mark.parametrize("spelling", SQUARE)
def test_each_triangle_is_tiled(rng, spelling):
    kernel = kernel_of("a, b, c", SIZES + SQUARE[spelling])
    for side in (25, 32, 37):
        assert "vectorize" in check(rng, SQUARE[spelling], [(side, side)] * 3, kernel)


@pytest.mark.parametrize("test", TESTS)
def test_a_test_cuts_a_triangle_from_any_rectangle(rng, test):
    text = f"for i, j in ti.ndrange(M, N):\n    if {test}:{SUM}"
    kernel = kernel_of("a, b, c", SIZES + text)
    for m, n in (25, 50), (49, 26), (32, 32):
        assert "widen" in check(rng, text, [(m, 9), (9, n), (m, n)], kernel)


@pytest.mark.parametrize("text", RECURRENCES)
def test_a_recurrence_keeps_its_order(rng, text):
    check(rng, text, [(27, 27)] * 3)


def random_product(pick):
    def bounds(outer, end):
        near = f"{outer} + {pick([0, 1])}"
        return pick([f"{pick([0, 3])}, {end}", f"{near}, {end}", f"{pick([0, 2])}, {near}"])

    rows, columns = pick(["ij", "ji"])
    element, is_local = pick(["c[i, j]", "c[j, i]"]), pick([False, True])
    total = "s" if is_local else element
    left, right = pick(["a[i, k]", "a[k, i]"]), pick(["b[k, j]", "a[j, k]", "c[k, j]", "c[j, k]"])
    body = [
        f"{total} = {pick(['0.0', element])}",
        f"for k in range({pick(['K', bounds('i', 'K'), bounds('j', 'K')])}):",
        f"    {total} = max({total}, {left} + {right})",
        f"{element} = {total} - 1",
        pick(["pass", "pass", "c[j, i] = c[i, j]", "c[i, i] = 2"]),
    ]
    test = pick(["True", pick(TESTS)])
    head = f"for {rows} in range({pick([0, 2])}, M - {pick([0, 1, 9])}):\n"
    head += f" for {columns} in range({bounds(rows, 'N')}):\n  if {test}:\n"
    return head + "".join(f"   {line}\n" for line in body)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_triangles(rng, seed):
    pick = random.Random(seed).choice
    text, side = random_product(pick), pick([11, 24, 29, 35])
    print(text)
    check(rng, text, [(side, side)] * 3)


def test_operands_need_only_cover_the_triangle(rng):
    text = f"for i, j in ti.ndrange(M, N):\n    if j < i:{SUM}"
    check(rng, text, [(26, 9), (9, 25), (26, 60)])
    with pytest.raises(IndexError):
        check(rng, text, [(26, 9), (9, 24), (26, 60)])


def test_a_large_triangle_on_threads(rng):
    a, c = rng.integers(-4, 5, (2, 410, 410)).astype(np.float32)
    kernel = kernel_of("a, b, c", SIZES + SQUARE["mirrored update"])
    kernel(a, a, c)
    assert_array_equal(c, 2 * a.T @ a)
    assert "cache_read a" in automatic_steps(kernel, a, a, c)


def test_widen_refuses_a_rectangle(rng):
    kernel = kernel_of("a, b, c", SIZES + f"for i in range(M):\n    for j in range(N):{SUM}")
    schedule = kernel.schedule()
    schedule.widen("i", "j")
    with pytest.raises(ti.ScheduleError, match="'i' and 'j' do not make a triangle"):
        schedule.build()(*np.zeros((3, 8, 8), np.float32))
