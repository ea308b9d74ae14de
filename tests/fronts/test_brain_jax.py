"""treadle.brain on JAX arrays: values, gradients and batches, against JAX's dense products."""

import numpy as np
import pytest
import scipy.sparse as sp
from brain_cases import SHAPE, assert_close, entries, in_full, indptr_of, some_events

import treadle.brain as bti

jax = pytest.importorskip("jax")
jnp = jax.numpy
pytestmark = pytest.mark.through_xla
ROWS, COLUMNS = SHAPE
both_ways = pytest.mark.parametrize("transpose", [False, True])


def floats(rng, *shape):
    return jnp.asarray(rng.normal(size=shape))


def as_events(x):
    """Has the value of an event, and the derivative of `x`."""
    return jax.lax.stop_gradient((x != 0) - x) + x


def scatter(data, row, col):
    return jnp.zeros(SHAPE).at[row, col].add(data)


def assert_same_derivatives(got, want, *arguments, twice=False):
    """The value, and both modes of derivative in all arguments; `twice` adds a second order."""

    def derivatives(function, *point):
        def slopes(*at):
            return jax.grad(lambda at: jnp.sin(function(*at)).sum())(at)

        curvature = jax.grad(lambda at: slopes(*at)[0].sum())(point) if twice else ()
        return jax.jvp(function, point, tuple(map(jnp.cos, point))), slopes(*point), curvature

    both = jax.jit(lambda *point: (derivatives(got, *point), derivatives(want, *point)))
    for mine, theirs in zip(*map(jax.tree.leaves, both(*arguments)), strict=True):
        assert mine.dtype == theirs.dtype
        np.testing.assert_allclose(mine, theirs, rtol=1e-9, atol=1e-9)


@pytest.fixture(autouse=True)
def x64():
    with jax.enable_x64():
        yield


@both_ways
@pytest.mark.parametrize(
    "name, shared, batch",
    [
        ("csrmv", True, ()),
        ("event_csrmv", False, ()),
        ("event_csrmm", True, (3,)),
        ("coomv", False, ()),
    ],
)
def test_sparse_gradients(name, shared, batch, transpose, rng):
    row, col = (each.astype(np.int64) for each in entries(rng))
    index = (row, col) if name == "coomv" else (col, indptr_of(row))

    def dense(data, x):
        full = scatter(data, row, col)
        return (full.T if transpose else full) @ (as_events(x) if "event" in name else x)

    assert_same_derivatives(
        lambda data, x: getattr(bti, name)(data, *index, x, shape=SHAPE, transpose=transpose),
        dense,
        floats(rng, 1 if shared else len(row)),
        some_events(rng, (SHAPE[not transpose], *batch), float),
    )


def test_fixed_number_gradients_with_a_base(rng):
    col = rng.integers(0, COLUMNS, (ROWS, 5))
    assert_same_derivatives(
        lambda w, x, base: bti.event_fcnmv(w, col, x, shape=SHAPE, transpose=True, add_to=base),
        lambda w, x, base: base + as_events(x) @ scatter(w, np.indices(col.shape)[0], col),
        floats(rng, ROWS, 5),
        some_events(rng, ROWS, float),
        floats(rng, COLUMNS),
        twice=True,
    )


@pytest.mark.parametrize("transpose, batch", [(False, ()), (False, (4,)), (True, (4,))])
def test_dense_gradients(transpose, batch, rng):
    product = bti.event_densemm if batch else bti.event_densemv
    assert_same_derivatives(
        lambda w, x: product(w, x, transpose=transpose),
        lambda w, x: (w.T if transpose else w) @ as_events(x),
        floats(rng, *SHAPE),
        some_events(rng, (SHAPE[not transpose], *batch), float),
        twice=transpose,
    )


def test_generated_gradients_and_batches(rng):
    noise = bti.get_normal_weight_matrix(0.0, 1.0, 0.2, 5, shape=SHAPE)

    def product(mu, sigma, x):
        return bti.jitc_event_mv_prob_normal(x, mu, sigma, 0.2, 5, shape=SHAPE, transpose=True)

    assert_same_derivatives(
        jax.vmap(product, (None, None, 0)),
        lambda mu, sigma, x: as_events(x) @ ((noise != 0) * mu + noise * sigma),
        0.3,
        1.1,
        some_events(rng, (3, ROWS), float),
    )
    traced = jax.jit(lambda p, seed: bti.get_normal_weight_matrix(0.0, 1.0, p, seed, shape=SHAPE))
    assert_close(traced(0.2, 5), noise)


def test_conversions_and_the_gradient_of_a_dense_matrix(rng):
    row, col = entries(rng)
    indices, indptr = jax.jit(lambda *coo: bti.coo_to_csr(*coo, num_row=ROWS))(row, col)
    np.testing.assert_array_equal(bti.csr_to_coo(indices, indptr), (row, col))
    assert_same_derivatives(
        lambda data: bti.csr_to_dense(data, indices, indptr, shape=SHAPE),
        lambda data: scatter(data, row, col),
        floats(rng, 400),
    )


def test_gradients_through_delays_in_a_scan(rng):
    (row, col), delays, steps = entries(rng), rng.integers(0, 3, 400), np.arange(7)

    def delayed(data, spikes):
        def step(pending, now):
            matrix = data, col, indptr_of(row), delays
            return bti.delayed_event_csrmv(*matrix, spikes[now], pending, now, shape=SHAPE)[::-1]

        return jax.lax.scan(step, jnp.zeros((3, COLUMNS)), steps)[1]

    def dense(data, spikes):
        sent = data * as_events(spikes)[:, row]
        return jnp.zeros((9, COLUMNS)).at[steps[:, None] + delays, col].add(sent)[:7]

    batched = [jax.vmap(each, (None, 0)) for each in (delayed, dense)]
    assert_same_derivatives(*batched, floats(rng, 400), some_events(rng, (2, 7, ROWS), float))


def test_gradients_of_bounded_plasticity(rng):
    (row, col), spikes = entries(rng), some_events(rng, ROWS)
    assert_same_derivatives(
        lambda w, trace, high: bti.csr_on_pre(
            w, col, indptr_of(row), spikes, trace, -1, high, shape=SHAPE
        ),
        lambda w, trace, high: jnp.where(spikes[row], jnp.clip(w + trace[col], -1, high), w),
        floats(rng, 400),
        floats(rng, COLUMNS),
        0.5,
    )


@both_ways
def test_batches_of_operands_bases_and_weights(transpose, rng):
    (row, col), data = entries(rng), floats(rng, 2, 400)
    full = np.stack([in_full(each, row, col) for each in np.asarray(data)])
    full = full.swapaxes(1, 2) if transpose else full
    x, base = some_events(rng, (2, full.shape[2], 3)), floats(rng, full.shape[1], 2)

    def product(data, x, base):
        options = {"shape": SHAPE, "transpose": transpose, "add_to": base}
        return bti.event_csrmv(data, col, indptr_of(row), x, **options)

    nested = jax.vmap(jax.vmap(product, (None, 1, None), 1), (None, 0, 1))
    assert_close(nested(data[0], x, base), base.T[..., None] + full[0] @ x)
    assert "scan" not in str(jax.make_jaxpr(nested)(data[0], x, base))
    assert_close(
        jax.vmap(product, (0, None, 1))(data, x[0, :, 0], base), base.T + full @ x[0, :, 0]
    )


def test_32_bits_scipy_and_narrow_floats(rng):
    matrix, x = sp.random_array(SHAPE, density=0.2, format="csc", rng=rng), rng.random(COLUMNS)
    with jax.enable_x64(False):
        got = bti.csrmv(matrix, jnp.asarray(x))
        assert isinstance(got, jax.Array) and got.dtype == np.float32
        assert_close(got, matrix @ x)
        many = bti.event_csrmv(jnp.bfloat16(1), [0] * 1024, [0, 1024], [True], shape=(1, 1))
        assert many.dtype == jnp.bfloat16 and many[0] == 1024
        with pytest.raises(ValueError, match="does not fit in int32"):
            bti.csrmv(1.0, [2**32], [0, 1], jnp.ones(1), shape=(1, 1))


def test_a_base_is_not_changed_and_a_malformed_matrix_is_reported():
    def run(indices, indptr):
        return bti.csrmv(
            1.0, indices, indptr, base, shape=(2, 2), transpose=True, add_to=base
        ).tolist()

    base = jnp.array([1.0, 2.0])
    failure = jax.errors.JaxRuntimeError, ValueError  # JAX raises either, by how it made the call.
    assert run([1, 0], [0, 1, 2]) == [3, 3] and base.tolist() == [1, 2]
    with pytest.raises(failure, match="index 2 is out of range"):
        run([1, 2], [0, 1, 2])
    with pytest.raises(failure, match="indptr decreases"):
        run([1, 0], [0, 3, 2])
    assert bti.XLACustomOp.__module__.startswith("treadle.jax")


def test_a_numpy_array_to_update_is_refused_beside_jax_arrays():
    spikes = jnp.array([True, False])
    with pytest.raises(TypeError, match="add_to cannot be updated in place"):
        bti.event_densemv(np.ones((2, 2)), spikes, add_to=np.zeros(2))
    with pytest.raises(TypeError, match="the weights cannot be updated in place"):
        bti.dense_on_pre(np.ones((2, 2)), spikes, np.ones(2), in_place=True)


def test_a_python_integer_as_weight_keeps_the_gradient_under_jit():
    def total(events, weight):
        return 1.0 * bti.event_csrmv(weight, [1, 1, 0], [0, 3], events, shape=(1, 2)).sum()

    for slopes in jax.grad(total), jax.jit(jax.grad(total)):
        assert slopes(jnp.ones(2), 2).tolist() == [2, 4]


@pytest.mark.parametrize(
    "name, kind, precision",
    [
        ("event_csrmv", np.int32, np.float64),
        ("event_densemv", np.uint8, np.float32),
        ("event_densemm", np.int8, jnp.bfloat16),
        ("event_densemm", bool, np.float32),
        ("jitc_event_mv_prob_homo", np.int64, np.float32),
    ],
)
def test_weights_that_are_not_floats_keep_the_gradient_of_events(name, kind, precision):
    full = np.full((2, 3), 100).astype(kind)

    def product(x):
        if "jitc" in name:
            return getattr(bti, name)(x, full[0, 0], 1.0, 0, shape=(2, 3))
        if "csr" in name:
            return bti.event_csrmv(sp.csr_array(full), x)
        return getattr(bti, name)(full, x[:, None] if "mm" in name else x).ravel()

    x, weight = jnp.array([np.inf, 2, 1], precision), float(full[0, 0])
    value, change = jax.jvp(product, (x,), (jnp.ones_like(x),))
    assert value.tolist() == change.tolist() == [3 * weight] * 2
    assert jax.grad(lambda x: product(x).sum())(x).tolist() == [2 * weight] * 3


def test_narrow_weights_are_summed_in_the_type_of_the_result():
    events, base = jnp.ones((3, 1), bool), jnp.zeros((1, 1))
    assert bti.event_densemm(np.full((1, 3), 100, np.int8), events, add_to=base) == 300
    assert bti.event_densemm(np.ones((1, 3), bool), events) == 3


def test_a_gradient_through_a_sum_in_integers_is_refused():
    ring, events = jnp.zeros((1, 1), int), jnp.ones(1)
    for total in (
        lambda x: bti.event_densemm([[2]], x[:, None], add_to=ring),
        lambda x: bti.delayed_event_csrmv(2, [0], [0, 1], 0, x, ring, 0, shape=(1, 1))[0],
    ):
        assert total(events) == 2
        with pytest.raises(TypeError, match="a sum in integers has no derivative"):
            jax.grad(lambda x, total=total: 1.0 * total(x).sum())(events)


def test_gradients_of_short_rows_and_of_a_wide_batch(rng):
    row, col = entries(rng, count=150)
    assert_same_derivatives(
        lambda w, x, events: (
            bti.csrmv(w, col, indptr_of(row), x, shape=SHAPE, transpose=True)
            @ bti.event_csrmm(w, col, indptr_of(row), events, shape=SHAPE, transpose=True)
        ),
        lambda w, x, events: x @ scatter(w, row, col) @ scatter(w, row, col).T @ as_events(events),
        floats(rng, 150),
        floats(rng, ROWS),
        some_events(rng, (ROWS, 20), float, 0.2),
    )
