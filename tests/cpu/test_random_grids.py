"""Seeded loops over grids and triangles, against plain Python on arrays that end at guard pages.

They reach the rules for edges, overlapping tails, blended stores, folded updates, pivot rows and
elements kept in registers. TREADLE_TEST_SEEDS=1000:3000 runs that range of seeds instead.
"""

import os
import random

import numpy as np
import pytest
from random_kernels.compare import ISAS
from random_kernels.guarded import Guarded

import treadle as ti

pytestmark = pytest.mark.cpu_only

SEEDS = range(*map(int, os.environ.get("TREADLE_TEST_SEEDS", "0:30").split(":")))


def edge_test(r):
    near = r.randint(0, 4)
    left, right = r.choice([("j", near), ("j", f"m - {near}"), (f"j + {near}", "m"), ("i", 1)])
    left, right = r.sample([left, right], 2)
    test = f"{left} {r.choice(['<', '<=', '>', '>=', '==', '!='])} {right}"
    return test if r.random() < 0.6 else f"({test} {r.choice(['and', 'or'])} {edge_test(r)})"


def term(r):
    d = r.randint(-3, 3)
    return r.choice(
        [
            f"(a[i, j + {d}] if 0 <= j + {d} < m else 7)",
            f"a[(i + {d}) % n, (j + {d}) % m]",
            f"a[i, max(min(j + {d}, m - 1), 0)]",
            f"(a[i, j] if {edge_test(r)} else j)",
            "a[i, m - 1 - j]",
        ]
    )


def grid_body(r):
    value, shift = f"{term(r)} + {term(r)}", r.randint(0, 3)
    return r.choice(
        [
            f"out[i, j] = {value}",
            f"out[i, j] += {value}",
            f"if {edge_test(r)}: out[i, j] = {value}",
            f"if out[i, j] > {value} - 20: out[i, j] = j",
            f"if (i + j) % 2 == k % 2: out[i, j] = {value}",
            f"out[i // 2, (j + {shift}) // {r.choice([2, 4])}] {r.choice('+-')}= {value}",
            f"out[i, j // 2] = max(out[i, j // 2], {value})",
            "out[i, j] = min(out[i, j], out[i, k] + out[k, j] - a[i, j])",
            f"out[i, j] = out[k, j] % 9 + {value}",
        ]
    )


def triangle(r):
    inner = r.choice(["j", "i", "j + 1", "min(i, j)", "i, j", "j + 1, m", "k, m"])
    product = r.choice(["out[i, q] * out[q % n, j]", "out[i, q] * a[i, q]", "out[j % n, q]"])
    update = r.choice([f"-= {product} % 5", f"= out[i, j] // 2 + {product} % 5"])
    columns = r.choice(["i", "i, m", "i + 1, m", "m"])
    serial = r.choice(["ti.loop_config(serialize=True)", "pass"])
    return f"""{serial}
    for i in range(n):
        for j in range({columns}):
            for q in range({inner}):
                out[i, j] {update}"""


def generate(seed):
    r = random.Random(seed)
    rows = f"for i, j in ti.ndrange(n, ({r.randint(0, 2)}, m - {r.randint(0, 2)})):\n        "
    nest = triangle(r) if seed % 4 == 3 else rows + grid_body(r)
    return f"def run(a: A, out: A, k: int):\n    n, m = out.shape\n    {nest}\n"


class Python:
    """What the texts need of `ti`."""

    @staticmethod
    def ndrange(rows, columns):
        return ((i, j) for i in range(rows) for j in range(*columns))

    @staticmethod
    def loop_config(serialize):
        pass


@pytest.mark.parametrize("seed", SEEDS)
def test_it_gives_what_python_does(seed, monkeypatch):
    monkeypatch.setenv("TREADLE_ISA", ISAS[-1 - (seed % 5 == 0) * (seed % len(ISAS))])
    ti.init(offline_cache=False, cpu_max_num_threads=1 + 2 * (seed % 4 != 3))
    text, rng = generate(seed), np.random.default_rng(seed)
    print(text)
    kernel, names = ti.kernel_from_source(text, {"A": ti.types.ndarray(), "ti": ti}), {"A": None}
    exec(text, names := names | {"ti": Python})
    dtype = rng.choice(["i4", "f4", "f8"])
    for columns in (rng.integers(6, 20), rng.integers(33, 50 if seed % 4 == 3 else 700)):
        a, want = rng.integers(0, 20, (2, 6, columns)).astype(dtype)
        got, k = [Guarded(x, "dense", seed % 2).view for x in (a, want)], int(rng.integers(6))
        names["run"](a, want, k)
        kernel(*got, k)
        np.testing.assert_array_equal(got[1], want)
