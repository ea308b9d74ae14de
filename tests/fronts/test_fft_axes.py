"""treadle.fft over several axes, and on arrays that JAX traces, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import treadle as ti
from treadle import fft

pytestmark = pytest.mark.not_on_webgpu

slow = pytest.mark.slow
NAMES = ["rfft", *(pytest.param(name, marks=slow) for name in ("fft", "ifft", "irfft"))]
SHAPE = 3, 6, 5


@ti.func
def weighted(value, index, weights, offset):
    return value * weights[index] + offset


@ti.func
def add_power(z, index, total):
    total[index[1]] += z.norm_sqr()


@ti.func
def turned(z, row, k, phases, gain):
    return ti.math.cmul(z, phases[row, k]) * gain


@ti.func
def windowed(x, row, i, window):
    return x * window[i]


def samples(rng, name):
    real = rng.normal(size=SHAPE)
    return real if name == "rfft" else real + 1j * rng.normal(size=SHAPE)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "ending, options",
    [
        ("2", {}),
        pytest.param("n", {"norm": "ortho"}, marks=slow),
        pytest.param("n", {"s": (4, -1, 9), "axes": (2, 0, -2), "norm": "forward"}, marks=slow),
        pytest.param("n", {"axes": (1,)}, marks=slow),
    ],
)
def test_as_numpy(name, ending, options, rng):
    x = samples(rng, name)
    given = x.copy()
    found = getattr(fft, name + ending)(given, **options)
    assert_allclose(found, getattr(np.fft, name + ending)(x, **options), atol=1e-12)
    assert (given == x).all()


@slow
def test_callbacks_get_the_index_of_their_element(rng):
    x, before, after = rng.normal(size=SHAPE), rng.normal(size=SHAPE), rng.normal(size=(3, 8, 3))
    spectrum = np.fft.rfftn(x * before + 2, (3, 8, 5), (0, 1, 2))
    ends = {"load": weighted, "load_args": (before, 2), "store": weighted}
    found = fft.rfftn(x, (3, 8, 5), **ends, store_args=(after, 0))
    assert_allclose(found, spectrum * after, atol=1e-12)
    total = np.zeros(6)
    assert fft.fft2(x, store=add_power, store_args=(total,)) is None
    assert_allclose(total, (abs(np.fft.fft2(x)) ** 2).sum((0, 2)))


@slow
def test_a_field_in_place(rng):
    x, field = rng.normal(size=(4, 6, 2)).astype(np.float32), ti.Vector.field(2, ti.f32, (4, 6))
    field.from_numpy(x)
    assert fft.fft2(field, out=field) is field
    assert_allclose(field.to_numpy() @ [1, 1j], np.fft.fft2(x @ [1, 1j]), atol=1e-5)


@pytest.mark.parametrize(
    "error, message, options",
    [
        (ValueError, "repeated axis", {"axes": (0, -3)}),
        (np.exceptions.AxisError, "out of bounds", {"axes": (3,)}),
        (ValueError, "a length in s for each", {"s": (4,), "axes": (0, 1)}),
        (ValueError, "there must be an axis", {"axes": ()}),
        (ValueError, "from 1 to", {"s": (0, 4)}),
        (TypeError, "store must be a @ti.func", {"store": abs}),
        (TypeError, "lod", {"lod": weighted}),
    ],
)
def test_bad_arguments(error, message, options):
    with pytest.raises(error, match=message):
        fft.fftn(np.ones(SHAPE), **options)


@pytest.mark.through_xla
@pytest.mark.parametrize("name", NAMES)
def test_under_jit(name, rng):
    jax, x = pytest.importorskip("jax"), samples(rng, name)

    def both(library, x):
        return getattr(library, name)(x, 9, 1, "ortho"), getattr(library, f"{name}n")(x)

    for found, expected in zip(jax.jit(lambda x: both(fft, x))(x), both(np.fft, x), strict=True):
        assert_allclose(found, expected, atol=2e-5)


@slow
@pytest.mark.through_xla
@pytest.mark.parametrize("x64", [False, True])
def test_callbacks_under_jit_and_vmap(x64, rng):
    jax = pytest.importorskip("jax")
    x, window = rng.normal(size=(2, *SHAPE)), rng.normal(size=6)
    phases, weights = np.exp(1j * rng.normal(size=(15, 5))), rng.normal(size=SHAPE)

    def spectra(x, phases, gain):
        ends = {"load": windowed, "load_args": (window,), "store": turned}
        along_one = fft.rfft(x, 8, 1, **ends, store_args=(phases, gain))
        return along_one, fft.ifft2(x, store=weighted, store_args=(weights, 0.0))

    with jax.enable_x64(x64):
        found = jax.jit(jax.vmap(spectra, (0, None, None)))(x, phases, 0.5)
    turns, atol = phases.reshape(3, 5, 5).swapaxes(1, 2), 1e-13 if x64 else 1e-5
    assert_allclose(found[0], 0.5 * np.fft.rfft(x * window[:, None], 8, 2) * turns, atol=atol)
    assert_allclose(found[1], np.fft.ifft2(x) * weights, atol=atol)


@slow
@pytest.mark.through_xla
def test_the_gradient_of_parseval_s_sum(rng):
    jax, x = pytest.importorskip("jax"), rng.normal(size=SHAPE)
    slope = jax.grad(lambda x: (abs(fft.fftn(x, norm="ortho")) ** 2).sum())(x)
    assert_allclose(slope, 2 * x, atol=1e-5)

    def energy(x, weights):
        return (abs(fft.fft2(x, norm="ortho", load=weighted, load_args=(weights, 0))) ** 2).sum()

    weights = rng.normal(size=SHAPE)
    slopes = 2 * x * weights**2, 2 * x**2 * weights
    assert_allclose(jax.grad(energy, (0, 1))(x, weights), slopes, atol=1e-4)


@slow
@pytest.mark.through_xla
def test_what_a_trace_cannot_do_is_refused():
    jax, x = pytest.importorskip("jax"), np.ones(SHAPE, np.float32)
    with pytest.raises(TypeError, match="takes no out"):
        jax.jit(lambda x: fft.fft2(x, out=np.empty(SHAPE, complex)))(x)
    with pytest.raises(TypeError, match="store must return a value"):
        jax.jit(lambda x: fft.fft2(x, store=add_power, store_args=(np.zeros(6),)))(x)
    with jax.enable_x64(False), pytest.raises(ValueError, match="needs jax_enable_x64"):
        jax.jit(lambda x: fft.fft(x, precision=ti.f64))(x)
