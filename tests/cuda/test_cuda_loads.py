"""Batches of loads, tables of bits and chunks of long sums, on the GPU."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import treadle as ti

pytestmark = pytest.mark.usefixtures("cuda")


def kernel_of(text, **names):
    return ti.kernel_from_source(text, {"ti": ti, "Any": ti.types.ndarray(), **names})


# ---- Batches. The emulator faults on any load outside an array. ----

GUARDS = {
    "branch": "if 0 <= at[r, j] < x.shape[0]:\n                t += x[at[r, j]]",
    "continue": "if at[r, j] < 0 or at[r, j] >= 9: continue\n            t += x[at[r, j]]",
    "other arm": "if at[r, j] % (1 << 20) > 8: t += 0\n            else: t += x[at[r, j]]",
}


@pytest.mark.parametrize("guard", GUARDS)
@pytest.mark.parametrize("length", [33, 200])
def test_an_early_load_keeps_its_guard(guard, length, rng):
    kernel = kernel_of(
        "def k(at: Any, x: Any, y: Any):\n    for r in y:\n        t = 0\n"
        f"        for j in range(at.shape[1]):\n            {GUARDS[guard]}\n        y[r] = t"
    )
    at = rng.choice([-5000, 0, 3, 8, 5000], (7, length)).astype(np.int32)
    x, y = np.arange(1, 10, dtype=np.int32), np.zeros(7, np.int32)
    kernel(at, x, y)
    assert_array_equal(y, np.where(abs(at) < 9, at + 1, 0).sum(1))
    assert "loads for 4 iterations" in kernel.explain(at, x, y)


@pytest.mark.parametrize("check", ["pass", "assert at[i, j] < 9", "y[i, j] = 1 // (at[i, j] < 9)"])
def test_an_early_load_keeps_the_checks_before_it(check, emulated):
    ti.init(debug=True)
    kernel = kernel_of(
        f"def k(at: Any, x: Any, y: Any):\n    for i, j in y:\n        {check}\n"
        "        y[i, j] = x[at[i, j]] + j"
    )
    at = np.ones((40 if emulated else 4000, 33), np.int32)
    x, y = np.arange(9, dtype=np.int32), np.zeros_like(at)
    kernel(at, x, y)
    assert_array_equal(y, at + np.arange(33))
    assert "loads for 4 iterations" in kernel.explain(at, x, y)
    at[9, 3] = 1 << 30
    with pytest.raises((IndexError, AssertionError, ZeroDivisionError)):
        kernel(at, x, y)


def test_a_load_stays_after_a_store_that_it_may_see(emulated):
    kernel = kernel_of(
        "def k(x: Any, y: Any):\n    for i, j in x:\n        x[i, j] += j\n"
        "        y[i, j] = 2 * y[i, j]"
    )
    x = np.ones((40 if emulated else 4000, 33), np.int32)
    kernel(x, x)
    assert (x == 2 + 2 * np.arange(33)).all()


# ---- Tables ----


@pytest.mark.parametrize(("dtype", "test"), [(np.float32, "0.5 < {}"), (bool, "{}")])
def test_a_gather_that_is_only_tested_reads_bits(dtype, test, rng, emulated):
    kernel = kernel_of(
        "def k(source: Any, spikes: Any, y: Any):\n    for post in y:\n        t = 0\n"
        "        for j in range(source.shape[1]):\n"
        f"            if {test.format('spikes[source[post, j]]')}: t += 1\n        y[post] = t"
    )
    spikes = (rng.random(32_801) < 0.3).astype(dtype)
    source = rng.integers(0, len(spikes), (2200, 1000), np.int32)
    source[0, :2] = 0, len(spikes) - 1
    y = np.zeros(50 if emulated else len(source), np.int32)
    kernel(source, spikes, y)
    assert_array_equal(y, spikes[source[: len(y)]].sum(1))
    assert "table of bits" in kernel.explain(source, spikes, y)
    assert "table of bits" not in kernel.explain(source[:100], spikes, y[:50])
    source[7, 7] = len(spikes)
    with pytest.raises(IndexError, match="'spikes'"):
        kernel(source, spikes, y)


@pytest.mark.parametrize("length", [(1 << 26) - 1, 1 << 26])
def test_a_table_does_not_grow_without_limit(length):
    kernel = kernel_of(
        "def k(source: Any, on: Any, y: Any):\n    for i in y: y[i] = on[source[i]] > 0"
    )
    source, on = np.broadcast_to(np.int32(0), 1 << 30), np.broadcast_to(np.int32(1), length)
    report = kernel.explain(source, on, np.zeros(9, np.int32))
    assert ("table of bits" in report) == (length < 1 << 26)


# ---- Chunks ----

SUMS = """
def k(x: Any, first: int, out: Any):
    for a, b in ti.ndrange((1, out.shape[0]), out.shape[1]):
        scale, total, top = a + 1, 100, -5
        for i in range(first, x.shape[0]):
            total += scale * x[i, b]
            top = max(top, x[i, b] - a)
        out[a, b] = total + top
"""


@pytest.mark.parametrize("first", [0, 77, 1400, 9000])
def test_a_few_long_sums_are_cut_into_chunks(first, rng):
    kernel = kernel_of(SUMS)
    x, out = rng.integers(-9, 10, (1500, 5), np.int32), np.zeros((3, 5), np.int32)
    kernel(x, first, out)
    for a in 1, 2:
        top = (x[first:] - a).max(0, initial=-5)
        assert_array_equal(out[a], 100 + (a + 1) * x[first:].sum(0) + top)
    assert not out[0].any()
    assert ("in chunks" in kernel.explain(x, first, out)) == (first != 1400)


@pytest.mark.parametrize(
    ("step", "is_cut"),
    [("out[i] += x[i, j]", True), ("out[i] = x[i, j] - out[i]", False), ("x[i, j] += 1", False)],
)
def test_only_a_loop_that_just_reduces_is_cut(step, is_cut, rng):
    text = f"def k(x: Any, out: Any):\n    for i in range(3):\n        for j in range(1100): {step}"
    got = rng.integers(-9, 10, (3, 1100), np.int32), np.ones(3, np.int32)
    want, names = [each.copy() for each in got], {"Any": None}
    exec(text, names)
    names["k"](*want)
    kernel_of(text)(*got)
    assert all(map(np.array_equal, got, want))
    assert ("in chunks" in kernel_of(text).explain(*got)) == is_cut


@pytest.mark.parametrize(
    ("term", "remark"), [("at[j, i]", "in chunks"), ("x[at[j + s, i]] > 4", "table of bits")]
)
def test_no_room_for_scratch_costs_only_speed(term, remark, rng):
    text = f"""
def k(at: Any, x: Any, out: Any):
    for field in ti.static(fields): field[0] = 1
    for _ in ti.static(range(scratches)):
        own = ti.scratch(ti.i32, 1)
        own[0] = 0
    for j in range(3):
        for i in range(1100):
            for s in ti.static(range(8)): out[s, j] += {term}
"""
    x, out = rng.integers(0, 9, 32_801, np.int32), np.zeros((8, 3), np.int32)
    at = rng.integers(0, len(x), (2000, 1100), np.int32)
    assert remark in kernel_of(text, fields=[], scratches=0).explain(at, x, out)
    assert remark not in kernel_of(text, fields=[], scratches=32).explain(at, x, out)
    fields = [ti.field(ti.i32, 1) for _ in range(165)]  # They fill the kernel's parameters.
    kernel_of(text, fields=fields, scratches=0)(at, x, out)
    terms = at[:3] if remark == "in chunks" else x[at[np.add.outer(range(8), range(3))]] > 4
    assert (out == terms.sum(-1)).all()
