"""On a GPU, transposes and products go through shared memory by themselves."""

import emulator
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import automatic_steps, kernel_of

import treadle as ti

pytestmark = pytest.mark.usefixtures("cuda")

PRODUCTS = [
    """
for i, j in c:
    s = 0.0
    for k in range(a.shape[1]): s += a[i, k] * b[k, j]
    c[i, j] += s
""",
    "for i, k, j in ti.ndrange(c.shape[0], a.shape[1], c.shape[1]): c[i, j] += a[i, k] * b[k, j]",
]


def whole(rng, *shape):
    return rng.integers(0, 9, shape).astype(np.float32)


def traffic(kernel, *shapes):
    arrays = [ti.ndarray(ti.f32, shape) for shape in shapes]
    ti.sync()
    emulator.reset_statistics()
    kernel(*arrays)
    ti.sync()
    return emulator.statistics()


def test_a_transpose_wastes_no_sector_and_has_no_bank_conflict(rng, emulated):
    kernel = kernel_of("a, b, c", "for i, j in c: c[i, j] = a[j, i] + b[i, j]")
    a, b, c = whole(rng, 45, 70), whole(rng, 70, 45), whole(rng, 70, 45)
    kernel(a, b, c)
    assert_array_equal(c, a.T + b)
    if emulated:
        counts = traffic(kernel, (64, 96), (96, 64), (96, 64))
        assert counts.shared_requests and not counts.bank_conflicts
        assert 32 * counts.load_sectors == counts.load_bytes == 2 * 4 * 64 * 96
        assert 32 * counts.store_sectors == counts.store_bytes == 4 * 64 * 96


def test_a_batch_of_transposes(rng):
    kernel = kernel_of("a, b", "for i, n, j in b: b[i, n, j] = a[j, n, i]")
    a, b = whole(rng, 35, 3, 41), whole(rng, 41, 3, 35)
    kernel(a, b)
    assert_array_equal(b, a.T)
    assert "shared" in automatic_steps(kernel, a, b)


@pytest.mark.parametrize("body", PRODUCTS, ids=["local sum", "one range"])
def test_a_product_loads_each_operand_once_for_a_tile(rng, emulated, body):
    kernel = kernel_of("a, b, c", body)
    a, b, c = whole(rng, 131, 19), whole(rng, 19, 140), whole(rng, 131, 140)
    wanted = c + a @ b
    kernel(a, b, c)
    assert_array_equal(c, wanted)
    if emulated:
        counts = traffic(kernel, (128, 32), (32, 128), (128, 128))
        assert counts.load_bytes == 4 * 128 * 128 * (2 * 32 // 16 + 1)
        assert not counts.bank_conflicts and not counts.global_atomics


STENCIL = """
for I in ti.grouped(out):
    down = ti.Vector([0] * (out.ndim - 2) + [1, 0])
    right = ti.Vector([0] * (out.ndim - 1) + [1])
    out[I] = x[I] + 2 * x[I + down] + 4 * x[I + 2 * down] + 8 * x[I + right]
"""


@pytest.mark.parametrize("planes", [(), (3,)])
def test_a_thread_takes_several_rows_of_a_stencil(rng, emulated, planes):
    kernel, width = kernel_of("x, out", STENCIL), 70 if emulated else 5000
    for height in 8, 9, 11:
        x, padded = (
            whole(rng, *planes, height + 2, width + 1),
            whole(rng, *planes, height + 1, width),
        )
        out, spare = padded[..., :-1, :], padded[..., -1, :].copy()
        kernel(x, out)
        assert "unroll" in automatic_steps(kernel, x, out)
        column = x[..., :-2, :-1] + 2 * x[..., 1:-1, :-1] + 4 * x[..., 2:, :-1]
        assert_array_equal(out, column + 8 * x[..., :-2, 1:])
        assert_array_equal(padded[..., -1, :], spare)


def test_a_grid_has_nothing_that_can_fail():
    """Or else JAX and exported code would wait for it."""
    kernel = kernel_of("x", "for i, j, k in ti.ndrange((1, 5), (1, x.shape[1]), 7): x[i, j, k] = i")
    assert "fail_" not in kernel.inspect(np.zeros((5, 6, 7), np.float32), stage="cuda")
