"""treadle.fft against NumPy. On CUDA, arrays of our own get callbacks, and NumPy's do not."""

import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT

import treadle as ti
from treadle import fft

pytestmark = pytest.mark.not_on_webgpu

NAMES = ("fft", "ifft", "rfft", "irfft")
MANY_ROWS = 2500  # Of 256 numbers: several groups for each thread, and a last one that is short.


@ti.func
def windowed(x, row, i, window):
    return x * window[i]


@ti.func
def power(z, row, k):
    return z.norm_sqr()


@ti.func
def tagged(x, row, i, step):
    return x + step * (3 * row + i)


@ti.func
def add_power(z, row, k, total):
    total[k] += z.norm_sqr()


@ti.func
def looked_up(x, row, i, table, index):
    return x * table[index[i]]


def own(array):
    is_complex = array.dtype.kind == "c"
    scalar = ti.types.resolve(array.real.dtype)
    made = ti.ndarray(ti.types.vector(2, scalar) if is_complex else scalar, array.shape)
    made.from_numpy(np.stack([array.real, array.imag], -1) if is_complex else array)
    return made


def plain(array):
    return array.to_numpy() @ np.array([1, 1j], "F") if array.element_shape else array.to_numpy()


def noise(rng, shape, dtype):
    parts = rng.standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def assert_close(got, want, dtype=None):
    assert got.shape == want.shape
    tolerance = 20 * np.finfo(dtype or got.dtype).eps * np.abs(want).max()
    assert_allclose(got, want, rtol=0, atol=tolerance)


@pytest.fixture
def on_cuda(request):
    yield request.config.getoption("arch") == "cuda"
    fft.clear_cache()


@pytest.fixture
def lengths(request):
    """The real cuFFT has other code for long rows and large primes. The mock is too slow there."""
    return (1, 12, 15, 1024, 1009, 3 << 16) if request.config.getoption("real_gpu") else (1, 12, 15)


# ---- On both back ends ----


def test_windowed_power_spectrum(rng, on_cuda, lengths):
    for n in lengths[1:]:
        x, window = noise(rng, (5, n), "f"), np.hanning(n).astype("f")
        options = {"load": windowed, "load_args": (own(window),), "store": power}
        got = fft.rfft(own(x), **options)
        assert_close(plain(got), np.abs(np.fft.rfft(x.astype("d") * window)) ** 2)
    assert ("as its callbacks" in fft.rfft.explain(own(x), **options)) == on_cuda


@pytest.mark.parametrize(("name", "dtype"), [("ifft", "F"), ("fft", "D"), ("irfft", "D")])
def test_callbacks_see_rows_and_indices(rng, on_cuda, lengths, name, dtype):
    for n in lengths[1:]:
        x = noise(rng, (2, n, 3), dtype)
        options = {"load": tagged, "load_args": (0.5,), "store": tagged, "store_args": (2,)}
        got = plain(getattr(fft, name)(own(x), n + 3, 1, "ortho", **options))

        def tags(length):
            return 3 * np.arange(6).reshape(2, 1, 3) + np.arange(length)[:, None]

        want = getattr(np.fft, name)(x + (0.5 + 0.5j) * tags(n), n + 3, 1, "ortho")
        assert_close(got, want + (2 if name == "irfft" else 2 + 2j) * tags(n + 3))


def test_arrays_on_the_host(rng, on_cuda, lengths):
    for n in lengths:
        x = noise(rng, (3, n), "d")
        assert_close(fft.rfft(x), np.fft.rfft(x))
    assert ("'x' is in the host's memory" in fft.rfft.explain(x)) == on_cuda


def test_a_store_may_add_up_and_a_load_is_range_checked(rng, on_cuda):
    x, total = noise(rng, (7, 8), "f"), own(np.zeros(5, "f"))
    index = np.arange(8, dtype="i")
    arguments = own(np.full(8, 2, "f")), own(index)
    options = {"load": looked_up, "load_args": arguments, "store": add_power}
    assert fft.rfft(own(x), **options, store_args=(total,)) is None
    assert_close(plain(total), (np.abs(np.fft.rfft(2 * x)) ** 2).sum(axis=0))

    arguments[1][5] = 8
    with pytest.raises(IndexError, match=r"(?s)index 8.*'table'.*table\[index\[i\]\]"):
        fft.rfft(own(x), **options, store_args=(total,))
        fft.clear_cache()  # The error outlives the plan whose code met it.
        ti.sync()


def test_a_method_with_a_field_a_loop_and_scratch(rng, on_cuda):
    class Taps:
        def __init__(self):
            self.gain = ti.field(ti.f64, 3)

        @ti.func
        def apply(self, x, row, i):
            powers = ti.scratch(ti.f64, 3)
            for k in range(3):
                powers[k] = x ** (k + 1)
            total = 0.0
            for k in range(i % 3 + 1):
                total += self.gain[k] * powers[k]
            return total

    taps, x = Taps(), noise(rng, (6,), "d")
    taps.gain.from_numpy(np.array([3, 5, 7]))
    want = [
        sum(g * v ** (k + 1) for k, g in enumerate((3, 5, 7)[: i % 3 + 1])) for i, v in enumerate(x)
    ]
    assert_close(plain(fft.rfft(own(x), load=taps.apply)), np.fft.rfft(want))
    assert ("as its callbacks" in fft.rfft.explain(own(x), load=taps.apply)) == on_cuda


def test_callbacks_of_an_f64_transform_work_in_f64(rng):
    @ti.func
    def tapered(x, row, i):
        return x * ti.sin(np.pi * i / 12)

    x = noise(rng, (3, 12), np.float64)
    wanted = np.fft.rfft(x * np.sin(np.pi * np.arange(12) / 12))
    assert_allclose(fft.rfft(x, load=tapered), wanted, rtol=0, atol=1e-13)


def test_a_callback_may_print(capsys, on_cuda):
    @ti.func
    def shown(z, row, k):
        if k == 0:
            print("sum", z.x)

    fft.rfft(own(np.ones(4, "f")), store=shown)
    assert float(capsys.readouterr().out.removeprefix("sum")) == 4


# ---- On the CPU ----


@pytest.mark.cpu_only
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("precision", "fd")
def test_it_takes_numpys_arguments(rng, name, precision):
    x = noise(rng, (3, 10, 4), precision if name == "rfft" else precision.upper())
    for arguments in [(), (7,), (None, 0), (13, 1, "forward"), (1, -2, "ortho")]:
        got, want = getattr(fft, name)(x, *arguments), getattr(np.fft, name)(x, *arguments)
        assert got.dtype == want.dtype
        assert_close(got, want)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", "fF")
def test_groups_and_threads_change_nothing(rng, dtype):
    x, window = noise(rng, (50, MANY_ROWS // 50, 256), dtype), np.hanning(256).astype("f")
    name, results = "rfft" if dtype == "f" else "fft", []
    options = {"load": windowed, "load_args": (window,), "store": tagged, "store_args": (1e-3,)}
    for threads in (1, 2):
        ti.init(cpu_max_num_threads=threads)
        results.append(getattr(fft, name)(x, **options))
        assert f"rows, on {threads} thread" in getattr(fft, name).explain(x, **options)
    want = getattr(np.fft, name)(x * window.astype("d"))
    want += (1e-3 + 1e-3j) * (
        3 * np.arange(MANY_ROWS).reshape(50, -1, 1) + np.arange(want.shape[2])
    )
    assert_close(results[0], want)
    assert_array_equal(*results)


@pytest.mark.cpu_only
def test_updates_from_many_groups_are_not_lost(rng):
    x, total = noise(rng, (MANY_ROWS, 256), "d"), np.zeros(129)
    fft.rfft(x, store=add_power, store_args=(total,))
    assert_allclose(total, (np.abs(np.fft.rfft(x)) ** 2).sum(axis=0), rtol=1e-12)
    assert "1 thread, because" in fft.rfft.explain(x, store=add_power, store_args=(total,))


@pytest.mark.cpu_only
def test_an_error_on_another_thread_is_raised(rng):
    @ti.func
    def checked(x, row, i):
        assert row != MANY_ROWS - 600, "a bad row"
        return x

    with pytest.raises(AssertionError, match="a bad row"):
        fft.rfft(np.ones((MANY_ROWS, 256), "f"), load=checked)


@pytest.mark.cpu_only
@pytest.mark.parametrize("step", [1, -1])
def test_out_may_overlap_x(rng, step):
    x = noise(rng, (MANY_ROWS, 256), "F")
    want, out = np.fft.fft(x.astype("D")), x if step == 1 else x[::-1]
    assert ("groups" in fft.fft.explain(x, out=out)) == (step == 1)
    assert fft.fft(x, out=out) is out
    assert_close(out, want)


@pytest.mark.cpu_only
def test_frames_of_integers_and_a_complex_filter(rng):
    @ti.func
    def filtered(z, row, k, response, scale):  # The generated text has a `scale` of its own.
        return ti.math.cmul(ti.math.cmul(z, response[k]), scale)

    signal = rng.integers(-999, 999, 500).astype(np.int16)
    frames = np.lib.stride_tricks.sliding_window_view(signal, 32)[::16]
    response = noise(rng, (17,), "F")
    got = fft.rfft(frames, precision=ti.f32, store=filtered, store_args=(response, 2j))
    assert got.dtype == np.complex64
    assert_close(got, np.fft.rfft(frames) * response * 2j)


@pytest.mark.cpu_only
def test_other_kinds_of_array(rng):
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    z = noise(rng, (4, 12), "F")[:, ::2]
    assert_close(fft.ifft(Foreign(z)), np.fft.ifft(z))
    assert_close(fft.fft([1, 2, 3]), np.fft.fft([1, 2, 3]))
    assert fft.rfft(np.ones((0, 8), "f"), store=power).shape == (0, 5)
    field = ti.field(ti.f32, (4, 6))
    field.from_numpy(z.real)
    assert_close(plain(fft.rfft(field)), np.fft.rfft(z.real))


@ti.func
def triple(x, row, i):
    return ti.Vector([1.0, 2.0, 3.0])


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"x": np.ones(4, "F")}, TypeError, "x is complex"),
        ({"x": np.ones((3, 0))}, ValueError, "from 1 to"),
        ({"x": "text"}, TypeError, "x must be an array"),
        ({"x": np.ma.ones(4)}, TypeError, "masked"),
        ({"x": np.ones(4, ">f4")}, TypeError, "x has elements of >f4"),
        ({"axis": 1}, IndexError, "axis 1"),
        ({"norm": "unit"}, ValueError, "norm must be"),
        ({"precision": ti.i32}, ValueError, "precision must be"),
        ({"load": abs}, TypeError, "load must be a @ti.func"),
        ({"load": windowed, "load_args": np.ones(4)}, TypeError, "must be a tuple"),
        ({"load": windowed}, ti.CompileError, "window"),
        ({"store_args": (1,)}, TypeError, "store is not"),
        ({"load": triple}, ti.CompileError, "load must return one"),
        ({"store": triple}, ti.CompileError, "store must return"),
        ({"out": np.ones(4, "D")}, ValueError, r"shape \(3,\)"),
        ({"out": np.ones(3)}, TypeError, "complex floats"),
        ({"out": np.ones(3), "store": tagged, "store_args": (1,)}, ti.CompileError, "out is real"),
        ({"out": np.broadcast_to(0j, 3)}, ValueError, "read-only"),
    ],
)
def test_bad_arguments(options, error, words):
    with pytest.raises(error, match=words):
        fft.rfft(**{"x": np.ones(4)} | options)


@pytest.mark.cpu_only
def test_the_example_follows_its_tone():
    example = runpy.run_path(str(ROOT / "examples/spectrogram.py"))
    times, frequencies = example["pitches"](example["spectrogram"](example["record"](2)))
    assert_allclose(frequencies, 1000 * (1 + times), atol=48_000 / 1024)
