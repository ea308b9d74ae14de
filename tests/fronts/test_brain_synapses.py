"""Generated connectivity, delays, plasticity and the LFSR generators, on NumPy arrays."""

import numpy as np
import pytest
import scipy.stats
from brain_cases import SHAPE, assert_close, cpu_only, entries, indptr_of, some_events

import treadle as ti
import treadle.brain as bti

ROWS, COLUMNS = SHAPE
WEIGHTS = {"homo": (1.5,), "uniform": (1.0, 3.0), "normal": (1.0, 2.0)}


@pytest.mark.parametrize("kind", ["normal", *(cpu_only(kind) for kind in ("homo", "uniform"))])
def test_generated_products_share_one_matrix(kind, rng):
    arguments = *WEIGHTS[kind], 0.2, 7
    get = getattr(bti, f"get_{kind}_weight_matrix")
    full = get(*arguments, shape=SHAPE)
    np.testing.assert_array_equal(get(*arguments, shape=SHAPE, transpose=True), full.T)
    for transpose, want in (False, full), (True, full.T):
        x = some_events(rng, (want.shape[1], 20), float, 0.05)
        for name, given in {"mv": x[:, 0], "mm": x, "event_mv": x[:, 1], "event_mm": x}.items():
            options = {"shape": SHAPE, "transpose": transpose, "outdim_parallel": "mv" in name}
            got = getattr(bti, f"jitc_{name}_prob_{kind}")(given, *arguments, **options)
            # The draws are f32, and each kernel may fuse their arithmetic in its own way.
            assert_close(got.astype(np.float32), want @ (given != 0 if "event" in name else given))


@pytest.mark.cpu_only
def test_a_matrix_drawn_by_columns(rng):
    arguments, options = (*WEIGHTS["homo"], 0.2, 7), {"shape": SHAPE, "by_columns": True}
    full = bti.get_homo_weight_matrix(*arguments, shape=SHAPE[::-1]).T
    for transpose, want in (False, full), (True, full.T):
        options["transpose"], x = transpose, some_events(rng, want.shape[1], float)
        np.testing.assert_array_equal(bti.get_homo_weight_matrix(*arguments, **options), want)
        assert_close(bti.jitc_event_mv_prob_homo(x, *arguments, **options), want @ (x != 0))


@pytest.mark.cpu_only
@pytest.mark.parametrize("p", [0.003, 0.3, 0.9])
def test_entries_are_independent_draws(p):
    n = 1500
    first, second = (bti.get_homo_weight_matrix(1.0, p, seed, shape=(n, n)) for seed in (1, 2))
    spread = np.sqrt(p * (1 - p))
    assert abs(first.mean() - p) < 4 * spread / n
    for degrees in first.sum(0), first.sum(1):
        assert degrees.std() == pytest.approx(spread * np.sqrt(n), rel=0.08)
    for other in second, np.roll(second, 1, 0), np.roll(first, 1, 0), np.roll(first, 1, 1):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 4.5 / n


@pytest.mark.cpu_only
def test_very_sparse_and_extreme_probabilities():
    def degrees(p, shape):
        out = np.zeros(shape[0])
        ones = np.broadcast_to(1.0, shape[1])
        return bti.jitc_mv_prob_homo(ones, 1.0, p, 3, shape=shape, add_to=out)

    assert degrees(1e-8, (20_000, 2**31 - 1)).mean() == pytest.approx(21.47, abs=0.15)
    assert not degrees(0, (50, 2**31 - 1)).any()
    assert (degrees(1, (50, 77)) == 77).all()
    for p in -0.1, 1.1, np.nan:
        with pytest.raises(ValueError, match="conn_prob is"):
            degrees(p, (5, 5))
    with pytest.raises(ValueError, match="seed must be from"):
        bti.get_homo_weight_matrix(1.0, 0.5, 2**32, shape=SHAPE)


@pytest.mark.cpu_only
@pytest.mark.parametrize("kind, law", [("uniform", "uniform"), ("normal", "norm")])
def test_generated_weights_follow_their_law(kind, law):
    full = getattr(bti, f"get_{kind}_weight_matrix")(*WEIGHTS[kind], 0.3, 5, shape=(600, 600))
    assert scipy.stats.kstest(full[full != 0], law, (1, 2)).pvalue > 1e-3


def test_the_gpu_generates_the_same_matrix(request):
    def draw():
        return bti.get_uniform_weight_matrix(1.0, 2.0, 0.013, 9, shape=(60, 3000))

    on_cpu = draw()
    request.getfixturevalue("cuda")
    ti.init()
    np.testing.assert_allclose(draw(), on_cpu, rtol=1e-12)


@pytest.mark.parametrize("shared", [False, True])
def test_delays(shared, rng):
    (row, col), data, spikes = entries(rng), rng.normal(size=400), some_events(rng, (12, ROWS))
    delays = 3 if shared else rng.integers(0, 5, 400).astype(np.uint8)
    want, pending = np.zeros((17, COLUMNS)), np.zeros((5, COLUMNS))
    for step, events in enumerate(spikes):
        np.add.at(want, (step + delays, col), data * events[row])
        arrived, pending = bti.delayed_event_csrmv(
            data, col, indptr_of(row), delays, events, pending, 1003 + step, shape=SHAPE
        )
        assert_close(arrived, want[step])


@pytest.mark.parametrize("delay, step", [(4, 0), (5, 2), (-1, 2)])
def test_a_delay_must_fit_the_ring(delay, step):
    with pytest.raises(IndexError, match=f"index {delay} is out of range for axis 0"):
        bti.delayed_event_csrmv(
            1.0, [0], [0, 1], [delay], [1], np.zeros((4, 1)), step, shape=(1, 1)
        )


def learnt(data, changes, reached, low, high):
    return np.where(reached, np.clip(data + changes, low or -np.inf, high or np.inf), data)


@pytest.mark.parametrize("bounds", [(-0.5, 0.7), cpu_only((None, None)), cpu_only((None, 0.7))])
def test_plasticity(bounds, rng):
    pre, post = some_events(rng, ROWS), some_events(rng, COLUMNS, np.float32)
    pre_trace, post_trace = rng.normal(size=ROWS), rng.normal(size=COLUMNS)

    def check(on_pre, on_post, row, col, *index, **options):
        data = rng.normal(size=row.shape)
        before = data.copy()
        got = on_pre(data, *index, pre, post_trace, *bounds, **options)
        assert_close(got, learnt(before, post_trace[col], pre[row], *bounds))
        assert on_post(data, *index, pre_trace, post, *bounds, in_place=True, **options) is data
        assert_close(data, learnt(before, pre_trace[row], post[col] != 0, *bounds))

    row, col = entries(rng)
    csc = bti.csr_to_csc(col, indptr_of(row), shape=SHAPE)
    for on_post in (
        bti.csr_on_post,
        lambda *given, **options: bti.csr_on_post(*given, **options, csc=csc),
    ):
        check(bti.csr_on_pre, on_post, row, col, col, indptr_of(row), shape=SHAPE)
    col = rng.integers(0, COLUMNS, (ROWS, 9))
    check(bti.fcn_on_pre, bti.fcn_on_post, np.indices(col.shape)[0], col, col, shape=SHAPE)
    check(bti.dense_on_pre, bti.dense_on_post, *np.indices(SHAPE))


def test_plasticity_refuses_what_cannot_learn():
    def learn(data, *bounds):
        bti.csr_on_pre(data, [0, 0], [0, 2], [True], [1.0], *bounds, shape=(1, 1))

    with pytest.raises(ValueError, match=r"weights must have shape \(2,\)"):
        learn(1.0)
    with pytest.raises(TypeError, match="must be floats"):
        learn([1, 2])
    with pytest.raises(ValueError, match="not at most w_max"):
        learn([1.0, 2.0], 1, 0)


# From L'Ecuyer's papers of 1996 and 1999: each component's (k, q, s), and its offset from the seed.
COMPONENTS = {
    88: [(31, 13, 12, 1), (29, 2, 4, 7), (28, 3, 17, 15)],
    113: [(31, 6, 18, 1), (29, 2, 2, 7), (28, 13, 7, 15), (25, 3, 13, 127)],
}


def lfsr_words(generator, seed, count):
    words = np.zeros(count, np.uint32)
    for k, q, s, offset in COMPONENTS[generator]:
        z = seed + offset
        for i in range(count):
            z = ((z & -(1 << 32 - k)) << s ^ ((z << q ^ z) % 2**32) >> k - s) % 2**32
            words[i] ^= z
    return words


@pytest.mark.parametrize("generator", COMPONENTS)
def test_lfsr_generators(generator):
    names = "key next_key randint rand uniform random_integers randn normal".split()
    key_of, skip, bits, rand, uniform, integers, randn, normal = (
        getattr(bti.rand, f"lfsr{generator}_{name}") for name in names
    )

    @ti.kernel
    def draw(seed: ti.u32, out: ti.types.ndarray()):
        key = key_of(seed)
        ti.loop_config(serialize=True)
        for i in range(out.shape[0]):
            key, word = bits(skip(key))
            out[i, 0] = ti.u32(word)
            key, out[i, 1] = rand(key)
            key, out[i, 2] = uniform(key, -1, 3)
            key, out[i, 3] = integers(key, -2, 4)
            key, out[i, 4] = randn(key)
            key, out[i, 5] = normal(key, 5, 2)

    out = np.zeros((40, 6))
    draw(123456, out)
    words = lfsr_words(generator, 123456, 360).reshape(40, 9).T.astype(np.int64)
    u = words / 2**32
    z = np.sqrt(-2 * np.log(u[[5, 7]])) * np.sin(2 * np.pi * u[[6, 8]])
    np.testing.assert_array_equal(out.T[[0, 3]], [words[1], words[4] % 7 - 2])
    np.testing.assert_allclose(
        out.T[[1, 2, 4, 5]], [u[2], 4 * u[3] - 1, z[0], 5 + 2 * z[1]], atol=2e-5
    )
