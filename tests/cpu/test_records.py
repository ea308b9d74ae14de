"""Arrays with a short last axis, whose members the CPU loads and stores by shuffles."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_kernels.guarded import Guarded
from support import Arr1, Arr2

import treadle as ti

pytestmark = pytest.mark.cpu_only


@ti.kernel
def mix(a: Arr2, b: Arr2, c: Arr2, members: ti.template()):
    for i in range(a.shape[0]):
        for m in ti.static(range(members)):
            b[i, m] = a[i, (m + 1) % members] + m
        if a[i, members - 1] > 50:
            for m in ti.static(range(members)):
                c[i, m] += a[i, m]


@pytest.mark.parametrize(("members", "dtype"), [(2, "f8"), (3, "f4"), (4, "i2")])
def test_whole_records_with_masks_and_tails(isa, rng, members, dtype):
    for n in (1, 15, 16, 17, 100):
        values = rng.integers(0, 100, (3, n, members)).astype(dtype)
        a, b, c = (Guarded(each, "dense", at_end=True).view for each in values)
        mix(a, b, c, members)
        assert_array_equal(b, np.roll(a, -1, axis=1) + np.arange(members))
        assert_array_equal(c, values[2] + a * (a[:, -1:] > 50))
    report = mix.inspect(a, b, c, members, stage="loops")
    if isa.startswith("avx"):  # Two lanes of f64 do not repay the shuffles.
        assert "unzip" in report and " zip" in report


@pytest.mark.parametrize(
    "body",
    [
        "p[i, 0] = x[i]",
        "p[i, 1] = x[i]; p[i, 0] = -x[i]",
        "p[i, 0] = x[i]; p[i, 1] = p[i, 0] + p[i, 1]",
        "p[i, 0] = p[i, 1]; p[i, 1] = p[i, 1] * x[i]",
        "p[i, 0] = x[i]; p[i, 1] = 1; p[i, 0] += 2",
        "p[i, 0] = x[i]\n        if x[i] > 4: continue\n        p[i, 1] = 1",
        "p[i, 0] = x[i]; x[i] = q[i, 0]; p[i, 1] = 1",
    ],
)
def test_writes_wait_only_if_nothing_can_tell(rng, body):
    text = f"def k(p: Arr2, q: Arr2, x: Arr1):\n    for i in range(x.shape[0]):\n        {body}"
    got, x = rng.integers(0, 9, (70, 2)).astype("f4"), rng.integers(0, 9, 70).astype("f4")
    want, want_x, names = got.copy(), x.copy(), {"Arr1": Arr1, "Arr2": Arr2}
    ti.kernel_from_source(text, names)(got, got, x)
    exec(text, names)
    names["k"](want, want, want_x)
    assert_array_equal(got, want)
    assert_array_equal(x, want_x)


def test_a_member_past_the_record_is_out_of_range():
    @ti.kernel
    def third(p: Arr2, x: Arr1):
        for i in x:
            x[i] = p[i, 2]

    with pytest.raises(IndexError, match="index 2"):
        third(np.ones((64, 2), "f4"), np.ones(64, "f4"))
