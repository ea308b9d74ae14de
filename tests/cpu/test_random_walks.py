"""Seeded loops over records, rows, edges and local vectors give the same as in the interpreter.

Their arrays are large enough for the layouts that tests/random_kernels seldom reaches.
TREADLE_TEST_SEEDS=1000:3000 runs that range of seeds in place of the usual one.
"""

import os
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_kernels.compare import back_ends
from random_kernels.guarded import Guarded

import treadle as ti

pytestmark = pytest.mark.cpu_only

SEEDS = range(*map(int, os.environ.get("TREADLE_TEST_SEEDS", "0:15").split(":")))
ROWS = ("i", "i", "n - 1 - i", "max(i - 1, 0)", "(i + 2) % n", "i // 2", "keys[i]", "i + 1")
FLAT = ("2 * i", "2 * i + 1", "3 * i + 2", "keys[i]", "keys[i] + 1", "keys[i] + 2", "(i + 3) // 4")


def statement(rng, width, indent, column):
    """Iteration `i` writes only row `i`, so there is no race."""

    def member():
        return rng.choice([str(rng.randrange(width)), column, column])

    def term():
        return rng.choice(
            [
                f"a[{rng.choice(ROWS)}, {member()}]",
                f"a[i, {member()}]",
                f"flat[{rng.choice(FLAT)}]",
                f"out[i, {member()}]",
                f"small[keys[i] % {rng.choice([7, 40])}]",
                f"v[{rng.choice([member(), 'keys[i] % 40'])}]",
                "t",
            ]
        )

    kind = rng.randrange(10 if len(indent) < 14 else 6)
    if kind < 6:
        place = rng.choice(["t", f"v[{member()}]", *[f"out[i, {member()}]"] * 3])
        return f"{indent}{place} {rng.choice(['=', '=', '+='])} ({term()} + {term()}) // 3\n"
    if kind < 8 and column == "0":
        ends = rng.choice(["a.shape[1]", f"{width}", f"1, {width}", f"keys[i] % 3, {width}"])
        head, column = f"for k in range({ends})", "k"
    else:
        head = f"if {term()} > 40"
    body = (statement(rng, width, indent + "    ", column) for _ in range(rng.randint(1, 2)))
    return f"{indent}{head}:\n" + "".join(body)


def outcome(text, arrays, at_end, **options):
    ti.init(arch=ti.cpu, offline_cache=False, **options)
    given = [Guarded(array, "dense", at_end).view for array in arrays]
    try:
        ti.kernel_from_source(text, {"ti": ti, "Any": ti.types.ndarray()})(*given)
    except IndexError:
        return None
    return given[-1].copy()


@pytest.mark.parametrize("seed", SEEDS)
def test_random_walk(seed, monkeypatch):
    rng, data = random.Random(seed), np.random.default_rng(seed)
    width, n = rng.choice([2, 3, 4, 6, 9, 16, 19, 37]), rng.randrange(100, 300)
    text = (
        "def k(a: Any, flat: Any, small: Any, keys: Any, out: Any):\n"
        "    n = out.shape[0]\n"
        "    for i in range(n):\n"
        "        t, v = 0, ti.Vector.zero(ti.i32, 40)\n"
    ) + "".join(statement(rng, width, " " * 8, "0") for _ in range(rng.randint(2, 4)))
    text += f"        out[i, {width - 1}] += t + v[1]\n"
    print(text)
    dtype = rng.choice(["u1", "i2", "i4", "i4", "i8"])
    shapes = (n + rng.choice([0, 1, 1, 1]), width), 3 * n, 40, n, (n, width)
    arrays = [data.integers(0, 99, shape).astype(dtype) for shape in shapes]
    want = outcome(text, arrays, True, interpret=True)
    for isa, threads in back_ends(seed):
        monkeypatch.setenv("TREADLE_ISA", isa or "")
        got = outcome(text, arrays, seed % 3 > 0, cpu_max_num_threads=threads)
        assert_array_equal(got, want, err_msg=isa)
