"""Contractions get a tile of registers, however they are written. Data is small whole numbers, so
that any order of adding gives NumPy's result exactly."""

import textwrap

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_kernels.guarded import Guarded
from support import automatic_steps, kernel_of

import treadle as ti

pytestmark = pytest.mark.cpu_only

LOCAL_SUM = """
for i, j in c:
    s = ti.cast(0, T)
    for k in range(a.shape[1]):
        s += a[i, k] * b[k, j]
    c[i, j] += s
"""
ENDS = {"i": "M", "j": "N", "k": "K"}
SPELLINGS = {
    "local sum": LOCAL_SUM,
    "one range": """
for i, k, j in ti.ndrange(M, K, N):
    c[i, j] += a[i, k] * b[k, j]
""",
    "load and store": """
for i, j in c:
    for k in range(K):
        c[i, j] = c[i, j] + a[i, k] * b[k, j]
""",
    "saved factor": """
for i in range(M):
    for k in range(K):
        factor = a[i, k]
        for j in range(N):
            c[i, j] += factor * b[k, j]
""",
    "ranges from 3": """
for i, j in ti.ndrange((3, M + 3), (3, N + 3)):
    s = c[i - 3, j - 3]
    for k in range(K):
        s += a[i - 3, k] * b[k, j - 3]
    c[i - 3, j - 3] = s
""",
} | {
    order: "".join(
        f"{'    ' * depth}for {name} in range({ENDS[name]}):\n" for depth, name in enumerate(order)
    )
    + "            c[i, j] += a[i, k] * b[k, j]\n"
    for order in ("ijk", "ikj", "jik", "jki", "kij", "kji")
}


def product(body, dtype=ti.f32):
    return kernel_of("a, b, c", "M, N = c.shape\nK = a.shape[1]\n" + body, T=dtype)


def whole(rng, *shape, dtype=np.float32):
    return rng.integers(-4, 5, shape).astype(dtype)


def check(kernel, rng, m, k, n, dtype=np.float32):
    a, b, c = (whole(rng, *shape, dtype=dtype) for shape in ((m, k), (k, n), (m, n)))
    held = [Guarded(each, "dense", at_end=True) for each in (a, b, c)]
    kernel(*(each.view for each in held))
    assert_array_equal(held[2].view, c + a @ b)
    return automatic_steps(kernel, a, b, c)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_is_tiled(rng, spelling):
    kernel = product(SPELLINGS[spelling])
    assert "vectorize j_inner" in check(kernel, rng, 21, 13, 53)
    assert "cache_read b" in check(kernel, rng, 9, 401, 402)


def test_edge_tiles_stay_within_the_arrays(rng, isa):
    kernel = product(LOCAL_SUM)
    for m in (6, 7, 8, 9, 17):
        for n in (6, 15, 16, 17, 31, 32, 33, 49, 64, 65):
            assert "unroll i_inner" in check(kernel, rng, m, 7, n)
    assert "cache_read b" in check(kernel, rng, 1031, 150, 35)


@pytest.mark.parametrize("shape", [(0, 9, 9), (9, 0, 9), (9, 9, 0), (1, 9, 40), (40, 9, 1)])
def test_empty_and_thin_products(rng, shape):
    check(product(SPELLINGS["ikj"]), rng, *shape)


@pytest.mark.cpu_only
def test_a_product_with_a_vector_gets_no_tile(rng):
    kernel = product(SPELLINGS["jki"])
    assert "unroll" in check(kernel, rng, 2, 40, 100)
    for shape, order in ((1, 40, 100), "i j k"), ((100, 40, 1), "j i k"):
        steps = check(kernel, rng, *shape)
        assert f"reorder {order}" in steps and "unroll" not in steps


@pytest.mark.cpu_only
def test_threads_share_a_side_that_was_written_inside_the_terms(rng):
    assert "parallel j_outer" in check(product(SPELLINGS["ikj"]), rng, 20, 40, 100)


@pytest.mark.parametrize("dtype, element", [(np.float64, ti.f64), (np.int32, ti.i32)])
def test_other_types(rng, dtype, element):
    assert "unroll" in check(product(LOCAL_SUM, element), rng, 19, 11, 43, dtype)


@pytest.mark.parametrize("orders", ["CFC", "FCC", "FFF", "CCF"])
def test_transposed_operands(rng, orders):
    shapes = (19, 23), (23, 45), (19, 45)
    a, b, c = (np.array(whole(rng, *s), order=o) for s, o in zip(shapes, orders, strict=True))
    kernel, wanted = product(LOCAL_SUM), c + a @ b
    kernel(a, b, c)
    assert_array_equal(c, wanted)
    assert "unroll" in automatic_steps(kernel, a, b, c)


def tiled_result(body, *arrays):
    kernel = kernel_of(", ".join("abcd"[: len(arrays)]), textwrap.dedent(body))
    kernel(*arrays)
    assert "unroll" in automatic_steps(kernel, *arrays)
    return arrays[-1]


def test_distances_between_the_rows_of_one_array(rng):
    body = """
    for i, j in b:
        s = 0.0
        for k in range(a.shape[1]):
            s += (a[i, k] - a[j, k]) ** 2
        b[i, j] = s
    """
    a = whole(rng, 45, 20)
    assert_array_equal(tiled_result(body, a, whole(rng, 45, 45)), ((a[:, None] - a) ** 2).sum(2))


def test_min_plus(rng):
    body = """
    for i, j in b:
        for k in range(a.shape[1]):
            ti.atomic_min(b[i, j], a[i, k] + a[k, j])
    """
    a, b = 10 * rng.random((37, 37), np.float32), rng.random((37, 37), np.float32)
    wanted = np.minimum(b, (a[:, :, None] + a).min(1))
    assert_array_equal(tiled_result(body, a, b), wanted)


def test_a_batch_with_a_bias_and_an_activation(rng):
    body = """
    for n, i, j in d:
        s = c[j]
        for k in range(a.shape[2]):
            s += a[n, i, k] * b[n, k, j]
        d[n, i, j] = max(s, 0)
    """
    a, b, c = whole(rng, 3, 11, 9), whole(rng, 3, 9, 37), whole(rng, 37)
    assert_array_equal(tiled_result(body, a, b, c, whole(rng, 3, 11, 37)), (a @ b + c).clip(0))


def test_a_convolution_layer(rng):
    body = """
    for o, y, x in c:
        s = 0.0
        for i, v, u in ti.ndrange(a.shape[0], 3, 3):
            s += b[o, i, v, u] * a[i, y + v, x + u]
        c[o, y, x] = s
    """
    a, b = whole(rng, 7, 9, 39), whole(rng, 10, 7, 3, 3)
    windows = np.lib.stride_tricks.sliding_window_view(a, (3, 3), (1, 2))
    wanted = np.einsum("oivu,iyxvu->oyx", b, windows)
    assert_array_equal(tiled_result(body, a, b, whole(rng, 10, 7, 37)), wanted)


def test_the_bits_depend_on_neither_threads_nor_tiles(rng):
    a, b = rng.random((150, 170), np.float32), rng.random((170, 190), np.float32)
    results = []
    for threads in (1, 3):
        ti.init(arch=ti.cpu, cpu_max_num_threads=threads)
        kernel, c = product(SPELLINGS["kij"]), np.zeros((150, 190), np.float32)
        choices = [s for s in kernel._show("choices", a, b, c).split("\n\n") if "unroll" in s]
        for text in choices[:3]:
            results.append(c.copy())
            kernel.schedule(text).build()(a, b, results[-1])
    assert len(results) == 6
    np.testing.assert_allclose(results[0], a @ b, rtol=1e-5)
    assert all(np.array_equal(results[0], each) for each in results)


def test_a_few_long_sums_share_their_terms_and_copy_nothing(rng):
    assert check(product(SPELLINGS["kij"]), rng, 8, 70_000, 8) == ""
    steps = check(product(LOCAL_SUM), rng, 8, 70_000, 8)
    assert "unroll" in steps and "cache_read" not in steps


def test_an_operand_that_is_too_short_still_raises(rng):
    with pytest.raises(IndexError, match="'b'"):
        product(LOCAL_SUM)(whole(rng, 20, 20), whole(rng, 19, 20), whole(rng, 20, 20))


def test_a_product_that_reads_its_own_output_keeps_its_order(rng):
    body = """
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            s = 0
            for k in range(c.shape[1]):
                s += a[i, k] * b[k, j]
            c[i, j] = s % 7
    """
    a, b = whole(rng, 12, 20, dtype=np.int32), whole(rng, 20, 20, dtype=np.int32)
    wanted = a.copy()
    for j in range(20):
        wanted[:, j] = wanted @ b[:, j] % 7
    kernel_of("a, b, c", textwrap.dedent(body))(a, b, a)
    assert_array_equal(a, wanted)
