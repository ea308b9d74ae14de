"""ti.random and ti.randn: the exact numbers, and their statistics."""

import ctypes

import numpy as np
import pytest
from exported import export
from scipy import stats
from support import Arr1, Arr2

import treadle as ti

COUNT = 20_003


def threefry(key, counter):
    """Threefry-2x32 with 13 rounds, as its paper gives it."""
    keys = [np.array(word, np.uint32, ndmin=1) for word in key]
    keys.append(keys[0] ^ keys[1] ^ np.uint32(0x1BD11BDA))
    x, y = (np.array(word, np.uint32) + k for word, k in zip(counter, keys))
    for done, bits in enumerate(([13, 15, 26, 6, 17, 29, 16, 24] * 2)[:13], 1):
        x = x + y
        y = (y << bits | y >> 32 - bits) ^ x
        if done % 4 == 0:
            x, y = x + keys[done // 4 % 3], y + keys[(done // 4 + 1) % 3] + np.uint32(done // 4)
    return x, y


def launch_key(seed, launch):
    high, low = divmod((seed * 0x6A09E667F3BCC909 + launch * 0x9E3779B97F4A7C15) % 2**64, 2**32)
    return low, high


def test_the_reference_gives_the_published_answers():
    answer = threefry((0x13198A2E, 0x03707344), (0x243F6A88, 0x85A308D3))
    assert np.concatenate(answer).tolist() == [0xBA3E4725, 0xF27D669E]


NESTS = """
@ti.kernel
def draws(out: ti.types.ndarray(ti.u32, ndim=3)):
    for i, j in ti.ndrange(out.shape[0], out.shape[1]):
        out[i, j, 0] = ti.random(ti.u32)
        out[i, j, 1] = ti.random(ti.u32)
        for k in range(2):
            left = (i + j) % 3
            while left > 0:
                out[i, j, 2] ^= ti.random(ti.u32)
                left -= 1
"""


def check_nests(kernel, seed):
    i, j = np.indices((37, 53))
    for launch in range(2):
        out = np.zeros((37, 53, 3), np.uint32)
        kernel(out)
        low, high = launch_key(seed, launch)
        expected = np.stack([*threefry((low + 1, high), (i, j)), np.zeros_like(i, np.uint32)], -1)
        low, high = threefry((low, high), (i, j))
        for k, turn in np.ndindex(2, 2):
            expected[..., 2] ^= threefry((low + 2, high), (k, turn))[0] * (turn < (i + j) % 3)
        np.testing.assert_array_equal(out, expected)


def test_the_numbers_are_the_same_on_every_instruction_set(isa):
    check_nests(ti.kernel_from_source(NESTS), 0)


@pytest.mark.parametrize("options", [{"cpu_max_num_threads": 1}, {"interpret": True}])
def test_the_numbers_follow_the_seed(options):
    ti.init(random_seed=-7, **options)
    check_nests(ti.kernel_from_source(NESTS), -7)


def test_the_numbers_are_the_same_on_cuda(cuda):
    check_nests(ti.kernel_from_source(NESTS), 0)


@pytest.mark.cpu_only
def test_the_numbers_are_the_same_in_an_export(tmp_path):
    kernel = export(NESTS, tmp_path, flags=["-O0", "-fopenmp"])["draws"]
    check_nests(kernel, 0)
    kernel.library.tr_m_seed(ctypes.c_uint64(5))
    check_nests(kernel, 5)


@ti.kernel
def fill(out: Arr1, serial: ti.template()):
    ti.loop_config(serialize=serial)
    for i in out:
        out[i] = ti.random(out.dtype)


def drawn(dtype, serial=False):
    out = np.zeros(COUNT, dtype)
    fill(out, serial)
    return out


def test_a_serial_loop_draws_what_a_parallel_one_does():
    parallel = drawn(np.float32)
    ti.init()
    np.testing.assert_array_equal(drawn(np.float32, serial=True), parallel)


@pytest.mark.not_on_webgpu
def test_draws_are_vectorised(says):
    says(
        fill.explain(np.zeros(COUNT, np.float32), False),
        "lanes",
        on_gpu="4 neighbouring iterations",
    )


@pytest.mark.parametrize(("dtype", "bits"), [(np.float32, 24), (np.float64, 53)])
def test_floats_are_uniform_and_use_all_their_bits(dtype, bits):
    x = drawn(dtype).astype(float)
    assert 0 <= x.min() and x.max() < 1
    assert stats.kstest(x, "uniform").pvalue > 1e-3
    assert set(x * 2**bits % 2) == {0, 1}


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.uint16, np.int32, np.int64, np.uint64])
def test_every_bit_of_an_integer_is_fair(dtype):
    bits = np.unpackbits(drawn(dtype).view(np.uint8).reshape(COUNT, -1), axis=1)
    shares = (bits[:, -1:] if dtype is np.bool_ else bits).mean(axis=0)
    assert np.abs(shares - 0.5).max() < 2.25 / COUNT**0.5


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_randn_is_normal(dtype):
    @ti.kernel
    def normal(out: Arr1):
        for i in out:
            out[i] = ti.randn(dtype=out.dtype)

    x = np.zeros(COUNT, dtype)
    normal(x)
    assert stats.kstest(x, "norm").pvalue > 1e-3


def test_draws_are_independent_across_sites_loops_launches_and_seeds():
    @ti.func
    def one():
        return ti.random()

    @ti.kernel
    def columns(out: Arr2):
        for i in range(out.shape[0]):
            for k in ti.static(range(3)):
                out[i, k] = one()
            for k in range(3, 6):
                out[i, k] = one()
        for i in range(ti.i64(out.shape[0])):
            out[i, 6] = one()
        row = 0
        while row < out.shape[0]:
            out[row, 7] = one()
            row += 1

    blocks = np.zeros((2, 2, 2000, 8), np.float32)
    for seed in range(2):
        ti.init(random_seed=seed)
        for launch in range(2):
            columns(blocks[seed, launch])
    series = np.hstack(blocks.reshape(4, 2000, 8)).T
    correlations = np.corrcoef(np.vstack([series[:, 1:], series[:, :-1]]))
    assert np.abs(correlations - np.eye(64)).max() < 4.5 / 2000**0.5


def test_a_draw_outside_any_loop_differs_on_each_launch():
    kernel = ti.kernel_from_source("def k() -> ti.u64: return ti.random(ti.u64)")
    assert len({kernel() for _ in range(20)}) == 20


def test_every_iteration_of_a_loop_with_many_axes_differs():
    @ti.kernel
    def scatter(out: ti.types.ndarray()):
        for a, b, c, d, e in out:
            out[a, b, c, d, e] = ti.random(ti.i64)

    out = np.zeros((3, 4, 2, 3, 5), np.int64)
    scatter(out)
    assert np.unique(out).size == out.size


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("ti.random(3)", "expected a type"),
        ("ti.random(float, 1)", "takes only a dtype"),
        ("ti.randn(ti.i32)", "needs a float type"),
        ("ti.static(ti.random())", "known at compile time"),
    ],
)
def test_faulty_draws_are_refused(call, words):
    with pytest.raises(ti.CompileError, match=words):
        ti.kernel_from_source(f"def k(): x = {call}")()
