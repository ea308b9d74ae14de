"""Integer loops that have shorter code than their text suggests."""

import re

import numpy as np
import pytest
from support import Arr1

import treadle as ti

pytestmark = pytest.mark.cpu_only


@pytest.mark.parametrize("types", [("i1", "u1"), ("i2", "i2"), ("u2", "i2")])
def test_products_of_narrow_integers_are_summed(types, isa, rng):
    @ti.kernel
    def sums(x: Arr1, y: Arr1) -> tuple[ti.i32, ti.i32]:
        every, some = 0, 0
        for i in x:
            every += int(x[i]) * int(y[i])
        ti.loop_config(serialize=True)
        for i in range(x.shape[0]):
            some = some + int(x[i]) * int(y[i]) if x[i] % 4 else some
        return every, some

    x, y = (rng.integers(np.iinfo(t).min, np.iinfo(t).max, 1003, t) for t in types)
    x[:4], y[:4] = np.iinfo(x.dtype).min, np.iinfo(y.dtype).min  # A pair of these overflows.
    products = x.astype(np.int32) * y
    assert sums(x, y) == (products.sum(dtype=np.int32), products[x % 4 != 0].sum(dtype=np.int32))


def test_a_remainder_that_is_only_compared_with_zero(isa):
    @ti.kernel
    def divides(x: Arr1, y: Arr1, out: Arr1):
        for i in out:
            out[i] = x[i] % y[i] == 0

    values = [-(2**31), -12, -7, -3, -1, 1, 2, 3, 12, 2**31 - 1]
    x, y = np.repeat([*values, 0], len(values)), np.tile(values, len(values) + 1)
    out = np.zeros(len(x), bool)
    divides(np.int32(x), np.int32(y), out)
    np.testing.assert_array_equal(out, x % y == 0)


@pytest.mark.parametrize("start", [0, -1])
def test_packing_fills_its_output_and_goes_no_further(start, isa, rng):
    @ti.kernel
    def keep(x: Arr1, start: ti.i32, out: Arr1):
        count = start
        ti.loop_config(serialize=True)
        for i in range(x.shape[0]):
            if x[i] > 0:
                out[count] = x[i]
                count += 1

    x = rng.integers(-5, 5, 500, np.int32)
    out = np.zeros((x > 0).sum(), np.int32)
    keep(x, 0, out)
    np.testing.assert_array_equal(out, x[x > 0])
    with pytest.raises(IndexError, match=f"index {start or len(out) - 1} is out of range"):
        keep(x, start, out[:-1])


def test_lanes_that_leave_a_search_keep_their_own_counts(isa, rng):
    @ti.kernel
    def find(table: Arr1, wanted: Arr1, out: Arr1):
        for i in out:
            k = 0
            while k < table.shape[0] and table[k] != wanted[i]:
                k += 1
            out[i] = k

    table, wanted = rng.permutation(300).astype(np.int32), rng.integers(0, 330, 101, np.int32)
    out = np.zeros(101, np.int32)
    find(table, wanted, out)
    np.testing.assert_array_equal(out, [[*table, each].index(each) for each in wanted])
    loops = find.inspect(table, wanted, out, stage="loops")
    assert set(re.findall(r"(\w+) = table\[", loops)) == {"i32"}  # No gathers
