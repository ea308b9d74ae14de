"""Kernels that releases of NVIDIA's compilers get wrong; see src/emit/cuda_faults.c."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import treadle as ti

SPELLINGS = {
    "min of max": "r = min(max(a, {low}), {high})",
    "max of min": "r = max(min(a, {high}), {low})",
    "choices": "r = {high} if a > {high} else a\n        r = {low} if r < {low} else r",
    "branches": "r = a\n        if r > {high}: r = {high}\n        if r < {low}: r = {low}",
    "returns": "r = clamp(a, {low}, {high})",
}
LIMITS = [("0", "2"), ("0", "b"), ("1", "5")]
TESTS = ["r == {high}", "r != {high}", "r >= {high}", "r == {low}", "r == a"]


@ti.func
def clamp(a, low, high):
    if a > high:
        return high
    if a < low:
        return low
    return a


@pytest.mark.parametrize("cast", ["ti.i32", "ti.i16", "ti.i64"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_clamp_and_a_comparison(cuda, emulated, spelling, cast):
    if emulated and cast != "ti.i32":
        pytest.skip("only a real GPU runs what ptxas makes")
    forms = list(itertools.product(LIMITS, TESTS))
    text = "def k(x: Any, y: Any, out: Any):\n    for i in range(x.shape[1]):"
    for k, ((low, high), test) in enumerate(forms):
        body = f"{SPELLINGS[spelling]}\n        out[{k}, i] = r + (100 if {test} else 200)"
        text += f"\n        a, b = {cast}(x[{k}, i]), {cast}(y[{k}, i])\n        "
        text += body.format(low=low, high=high)
    a, b = np.mgrid[-3:9, 0:6].reshape(2, -1).astype(np.int32)
    x, y = np.tile(a, (len(forms), 1)), np.tile(b, (len(forms), 1))
    out = np.zeros_like(x)
    ti.kernel_from_source(text, {"Any": ti.types.ndarray(), "clamp": clamp})(x, y, out)
    for got, ((low, high), test) in zip(out, forms):
        names = {"a": a, "b": b}
        r = np.clip(a, eval(low, names), eval(high, names))
        holds = eval(test.format(low=low, high=high), names | {"r": r})
        assert_array_equal(got, r + np.where(holds, 100, 200), f"{low} to {high}, {test}")


@pytest.mark.parametrize("index", ["ti.i32", "ti.i64"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint32])
@pytest.mark.parametrize("term", ["i % 5 & 1", "(i + t) % 5", "i * t & 3", "i ^ t", "table[i]"])
def test_an_offset_with_a_stride_and_an_irregular_term(cuda, emulated, term, dtype, index, rng):
    if emulated and (dtype, index) != (np.uint8, "ti.i64"):
        pytest.skip("only a real GPU runs what NVVM makes")
    table = rng.integers(0, 16, 9, np.int32)
    names = {"Any": ti.types.ndarray(), "T": ti.u8 if dtype == np.uint8 else ti.u32}
    for first, middle in itertools.product([1, 2], [1] if emulated else [0, 1, 2]):
        text = f"""
            def k(a: Any, table: Any, n: int):
                for t in range({index}(a.shape[1])):
                    gain = ti.cast(n, T)
                    for i in range({index}(n)):  # Serial, since each turn changes the gain.
                        gain += ti.cast(2, T)
                        a[i, t, 0, {first}] *= gain
                        a[i, t, 0, 0] = a[i, t, 0, 0] * 3 + a[i, t, {middle}, {term}]
        """
        got = rng.integers(0, 256, (9, 8, 3, 16)).astype(dtype)
        want = got.astype(np.int64)
        ti.kernel_from_source(text, names)(got, table, 9)
        for t, i in np.ndindex(8, 9):
            want[i, t, 0, first] *= 11 + 2 * i
            last = eval(term, {"i": i, "t": t, "table": table})
            want[i, t, 0, 0] = want[i, t, 0, 0] * 3 + want[i, t, middle, last]
        assert_array_equal(got, want.astype(dtype), f"{first}, {middle}")
