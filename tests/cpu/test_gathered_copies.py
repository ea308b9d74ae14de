"""Fields whose components a loop gathers together are read from a packed copy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import treadle as ti

pytestmark = pytest.mark.cpu_only

COPIED = "side by side"


def neighbourhood(rng, components, rows=40, links=300):
    x, mass = ti.Vector.field(components, float, rows), ti.field(float, rows)
    ends, out = ti.field(int, links), ti.Vector.field(components, float, links)
    x.from_numpy(rng.integers(0, 9, (rows, components)).astype("f4"))
    mass.from_numpy(rng.integers(0, 9, rows).astype("f4"))
    ends.from_numpy(rng.integers(0, rows, links).astype("i4"))

    @ti.kernel
    def weigh():
        for k in ends:
            out[k] = mass[ends[k]] * x[ends[k]]

    def check():
        weigh()
        want = (mass.to_numpy()[:, None] * x.to_numpy())[ends.to_numpy()]
        assert_array_equal(out.to_numpy(), want)

    return weigh, check, x, ends


@pytest.mark.parametrize("components", [1, 2, 5, 9])
def test_the_copy_follows_the_field_from_call_to_call(rng, components):
    weigh, check, x, _ = neighbourhood(rng, components, rows=500, links=2003)
    check()
    x.fill(3)
    check()
    assert COPIED in weigh.explain()


def test_few_gathers_make_no_copy(rng):
    weigh, check, *_ = neighbourhood(rng, 3, rows=5000, links=300)
    check()
    assert COPIED not in weigh.explain()


def test_an_index_out_of_range_names_the_field(rng):
    weigh, _, _, ends = neighbourhood(rng, 3, rows=500, links=2003)
    ends[1000] = 500
    with pytest.raises(IndexError, match=r"500.*'mass'"):
        weigh()


def test_a_field_that_the_loop_writes_is_not_copied():
    ti.init(cpu_max_num_threads=1)
    x, before = ti.Vector.field(2, int, 500), ti.field(int, 4000)
    before.from_numpy(np.arange(4000, dtype="i4") % 500)

    @ti.kernel
    def pass_on():
        for k in before:
            x[(k + 1) % 500] = x[before[k]] + 1

    pass_on()
    assert x[0][1] == 4000
