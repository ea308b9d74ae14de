"""Sweeps in place run as wavefronts, and give what running in order gives."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import kernel_of

import treadle as ti

pytestmark = pytest.mark.cpu_only


def sweep_text(seed):
    """A sweep with random neighbours, in any direction. Its values stay small whole numbers."""
    pick = random.Random(seed)
    ranges = [
        pick.choice([f"range(3, {n} - 3)"] * 2 + [f"range({n} - 4, 2, -1)"])
        for n in ("u.shape[0]", "u.shape[1]")
    ]
    steps = [(0, -1), (0, 1)] + [
        (pick.randint(-3, 3), pick.randint(-3, 3)) for _ in range(seed % 4)
    ]
    total = " + ".join(f"{pick.choice('uuv')}[i + {a}, j + {b}]" for a, b in steps[2:])
    value = f"u[i, j - 1] + u[i, j + 1] + {total or 'i'}"
    lines = [pick.choice([f"u[i, j] = ({value}) % 64", f"u[i, j] -= ({value}) % 4 - 1"])]
    lines += pick.choice([[], ["v[i + 1, j - 2] = u[i, j]"], ["if u[i, j] > 9: v[i, j] += 1"]])
    body = "".join(f"  {line}\n" for line in lines)
    return f"for i in {ranges[0]}:\n for j in {ranges[1]}:\n{body}"


@pytest.mark.parametrize("seed", range(24))
def test_random_sweep(seed, rng):
    ti.init(cpu_max_num_threads=1 + seed % 3)
    text, dtype = sweep_text(seed), [np.float32, np.int32, np.float64, np.float32][seed % 4]
    kernel = kernel_of("u, v", f"ti.loop_config(serialize=True)\n{text}")
    for shape in [(6, 300), (9, 50), (47, 45), (75, 333)]:
        u, v = rng.integers(0, 64, (2, *shape)).astype(dtype)
        want = {"u": u.copy(), "v": v.copy()}
        exec(text, want)
        kernel(u, v)
        assert_array_equal(u, want["u"])
        assert_array_equal(v, want["v"])
    assert "wavefront" in kernel.explain(u, v)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_a_large_smoother_has_the_bits_of_the_interpreter(threads, rng):
    body = """for i, j in ti.ndrange((1, 299), (1, 2999)):
        u[i, j] = (u[i - 1, j + 1] + u[i, j - 1] + u[i, j + 1] + u[i + 1, j]) / 4.1"""
    kernel, got = kernel_of("u", body), rng.random((300, 3000), np.float32)
    want = got.copy()
    ti.init(interpret=True)
    kernel(want)
    ti.init(cpu_max_num_threads=threads)
    kernel(got)
    assert_array_equal(got, want)
    assert "wavefront" in kernel.explain(got)


@pytest.mark.parametrize(
    "statement",
    [
        "u[i, j] = u[i, j - 1] + u[j, i]",
        "u[i, j] = u[i, j - 1] + u[i - 1, j + 20]",
        "u[i, j] = u[i, j - 1] + u[0, j]",
        "u[i, j] = u[i, j - 1] + 1; u[0, 0] += u[i, j]",
        "u[i, j] = u[i, j - 1] + u[i, j + 99]",
        "u[i, j] = u[i - 1, j] + 1",
    ],
)
def test_what_is_no_such_sweep_is_left_alone(statement):
    body = f"ti.loop_config(serialize=True)\nfor i, j in ti.ndrange((1, 70), (1, 70)): {statement}"
    assert "wavefront" not in kernel_of("u", body).explain(np.zeros((100, 100)))
