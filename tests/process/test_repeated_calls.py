"""A call that is like the one before skips its checks. Any difference must bring them back."""

import numpy as np
import pytest
from support import Arr1

import treadle as ti

pytestmark = pytest.mark.cpu_only
REPEATS = 6  # Enough for a new kind of call to become the one that others are compared with.


def shifting():
    @ti.kernel
    def shift(x: Arr1, by: ti.i16, scale: ti.f32, out: Arr1):
        ti.loop_config(serialize=True)
        for i in range(out.shape[0]):
            out[i] = scale * x[i + by]

    return shift


@pytest.fixture
def shift():
    """Has been called with 40 and 32 adjacent f32 elements, and a shift of 1."""
    kernel = shifting()
    for _ in range(REPEATS):
        kernel(np.ones(40, np.float32), 1, 1.0, np.ones(32, np.float32))
    return kernel


def misaligned(values):
    array = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype)
    array[:] = values
    return array


@pytest.mark.parametrize(
    "x",
    [
        np.arange(40, dtype=np.float32),
        np.arange(33, dtype=np.float32),
        np.arange(80, dtype=np.float32)[::2],
        np.arange(40, dtype=np.float32)[::-1],
        np.arange(40, dtype=np.int32),
        misaligned(np.arange(40, dtype=np.float32)),
    ],
)
def test_other_arrays_and_scalars_are_read_afresh(shift, x):
    for scale in [2.0, 3, True, np.float64(0.5), np.float32(4), -(2**70), 1.5]:
        out = np.zeros(32, np.float32)
        shift(x, 1, scale, out)
        np.testing.assert_array_equal(out, float(scale) * x[1:33])


def test_arrays_that_now_overlap_are_seen_to(shift):
    for _ in range(REPEATS):
        memory = np.arange(50, dtype=np.float32)
        shift(memory[:40], 1, 1.0, memory[2:34])
        np.testing.assert_array_equal(memory[1:34], 1)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"by": 9}, IndexError),
        ({"by": 1 + 2**16}, OverflowError),
        ({"by": 1.0}, TypeError),
        ({"scale": "1"}, TypeError),
        ({"x": np.ones(32, np.float32)}, IndexError),
        ({"x": np.ones((40, 1), np.float32)}, ValueError),
        ({"x": np.ones(40, ">f4")}, TypeError),
        ({"x": np.ma.ones(40, np.float32)}, TypeError),
        ({"out": read_only(np.ones(32, np.float32))}, ValueError),
    ],
)
def test_faulty_arguments_are_still_refused(shift, change, error):
    usual = {"x": np.ones(40, np.float32), "by": 1, "scale": 1.0, "out": np.ones(32, np.float32)}
    with pytest.raises(error):
        shift(*(usual | change).values())


def test_an_integer_that_no_proof_reads_must_still_fit():
    @ti.kernel
    def same(a: ti.u8, b: ti.u64) -> ti.u64:
        return a + b

    assert [same(k, k) for k in range(REPEATS)] == [2 * k for k in range(REPEATS)]
    assert same(0, 2**64 - 1) == 2**64 - 1
    for wrong in [(256, 0), (-1, 0), (0, -1)]:
        with pytest.raises(OverflowError):
            same(*wrong)


def test_a_loop_that_becomes_very_long_gets_wide_indices():
    @ti.kernel
    def last_position(rows: ti.i32, columns: ti.i32) -> ti.i64:
        last = ti.i64(0)
        for i, j in ti.ndrange(rows, columns):
            ti.atomic_max(last, i * columns + j)
        return last

    assert [last_position(3, 4) for _ in range(REPEATS)] == [11] * REPEATS
    assert last_position(2**16, 2**15 + 1) == 2**16 * (2**15 + 1) - 1


def test_fields_may_change_places():
    @ti.kernel
    def step(old: ti.template(), new: ti.template()):
        for i in old:
            new[i] = old[i] + 1

    a, b = ti.field(ti.i32, 20), ti.field(ti.i32, 20)
    for _ in range(REPEATS):
        step(a, b)
        step(b, a)
    step(a, a)
    np.testing.assert_array_equal(a.to_numpy(), 2 * REPEATS + 1)
    np.testing.assert_array_equal(b.to_numpy(), 2 * REPEATS - 1)
