"""treadle.brainevent.install(): brainevent's operators, and a model of BrainPy, run on treadle."""

import numpy as np
import pytest

be = pytest.importorskip("brainevent")
jax = pytest.importorskip("jax")
backend = pytest.importorskip("treadle.brainevent")
jnp = jax.numpy
pytestmark = [pytest.mark.slow, pytest.mark.through_xla]
SHAPE = 150, 170


@pytest.fixture(autouse=True, scope="module")
def installed():
    backend.install()
    yield
    backend.uninstall()


def on_treadle(function, *arguments):
    compiled = jax.jit(function).lower(*arguments).compile()
    assert "treadle_kernel" in compiled.as_text() and "numba" not in compiled.as_text().lower()
    return compiled(*arguments)


def assert_close(found, expected):
    for got, want in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)


def stored(kind, rng):
    """A matrix with 5 entries in each row, and where they lie."""
    columns = np.argsort(rng.random(SHAPE))[:, :5].astype(np.int32)
    rows, data = np.indices(columns.shape)[0], jnp.float32(rng.normal(size=columns.shape))
    if kind == "FixedNumPerPre":
        return be.FixedNumPerPre((data, columns), shape=SHAPE), (rows, columns)
    if kind == "Dense":
        return be.Dense(jnp.float32(rng.normal(size=SHAPE))), tuple(np.indices(SHAPE))
    indptr = np.arange(SHAPE[0] + 1, dtype=np.int32) * 5
    matrix = be.CSR((data.ravel(), columns.ravel(), indptr), shape=SHAPE)
    return matrix, (rows.ravel(), columns.ravel())


each_kind = pytest.mark.parametrize("kind", ["CSR", "FixedNumPerPre", "Dense"])


@each_kind
@pytest.mark.parametrize("batch", [(), (3,)])
def test_products_and_their_gradients(kind, batch, rng):
    matrix, places = stored(kind, rng)
    pre, post = (jnp.float32(rng.random((*batch, side)) < 0.2) for side in SHAPE)

    def ours(data, pre, post):
        weights = matrix.with_data(data)
        forward, back = be.BinaryArray(pre) @ weights, weights @ be.BinaryArray(post.T)
        return (forward**2).sum() + jnp.sin(back).sum(), (forward, back)

    def plain(data, pre, post):
        weights = jnp.zeros(SHAPE).at[places].set(data)
        forward, back = pre @ weights, weights @ post.T
        return (forward**2).sum() + jnp.sin(back).sum(), (forward, back)

    ours, plain = (jax.grad(each, (0, 1, 2), has_aux=True) for each in (ours, plain))
    assert_close(on_treadle(ours, matrix.data, pre, post), plain(matrix.data, pre, post))


@each_kind
def test_learning(kind, rng):
    matrix, (rows, columns) = stored(kind, rng)
    pre, post = (rng.random(side, np.float32) for side in SHAPE)

    def learn(data):
        once = matrix.with_data(data).update_on_pre(jnp.array(pre < 0.3), jnp.array(post))
        if kind == "FixedNumPerPre":  # Its other rule is plain JAX.
            return once.data
        return once.update_on_post(jnp.array(pre), jnp.array(post < 0.3)).data

    expected = matrix.data + (pre < 0.3)[rows] * post[columns]
    expected += (kind != "FixedNumPerPre") * pre[rows] * (post < 0.3)[columns]
    assert_close(on_treadle(learn, matrix.data), expected)


@pytest.mark.filterwarnings("ignore:.*is not event-driven")
@pytest.mark.parametrize("corder", [False, True])
@pytest.mark.parametrize(
    ("kind", "weights"), [("Scalar", [1.5]), ("Uniform", [-1.0, 2.0]), ("Normal", [1.0, 0.5])]
)
def test_a_seed_gives_the_matrix_that_it_gives_in_brainevent(kind, weights, corder, rng):
    """The matrix in full comes from brainevent's own kernel, under either name."""

    def made(**backend):
        parameters = *weights, 0.3, 12345
        return getattr(be, f"JITC{kind}R")(parameters, shape=SHAPE, corder=corder, **backend)

    full, x = made(backend="treadle").todense(), jnp.float32(rng.random((2, SHAPE[0])) < 0.2)

    def uses(x):
        return be.BinaryArray(x[0]) @ made(), x @ made(), made() @ full[0]

    assert_close(on_treadle(uses, x), (x[0] @ full, x @ full, full @ full[0]))


def test_one_weight_for_all_synapses(rng):
    matrix, (_, columns) = stored("FixedNumPerPre", rng)
    spikes = rng.random(SHAPE[1]) < 0.3

    def product(spikes):
        return be.binary_fcnmv(jnp.float32([0.5]), matrix.indices, spikes, shape=SHAPE)

    assert on_treadle(product, spikes).tolist() == (0.5 * spikes[columns].sum(1)).tolist()


def test_a_matrix_may_have_room_to_spare_but_no_stray_index():
    def product(indices):
        arrays = jnp.ones(3), jnp.int32(indices), jnp.int32([0, 1, 2]), jnp.float32([1, 2])
        return be.csrmv(*arrays, shape=(2, 2), transpose=True).tolist()

    assert product([1, 0, 99]) == [2, 1]
    with pytest.raises(Exception, match="out of range"):
        product([1, 2, 0])


def test_a_negative_number_is_an_event_only_where_brainevent_says_so():
    def product(**backend):
        return be.binary_densemv(jnp.eye(3), jnp.float32([-1, 0, 2]), transpose=True, **backend)

    assert product().tolist() == product(backend="numba").tolist()


def test_another_version_is_refused(monkeypatch):
    monkeypatch.setattr(be, "__version__", "0.2.0")
    with pytest.raises(ImportError, match=r"but this is 0\.2\.0"):
        backend.install()


def test_uninstalling_restores_the_defaults():
    backend.install()
    backend.uninstall()
    assert be.binary_csrmv_p.get_default("cpu") == "numba"
    backend.install()
    assert be.binary_csrmv_p.get_default("cpu") == "treadle"


def test_a_model_of_brainpy_runs_unedited(rng):
    bp = pytest.importorskip("brainpy")
    layer = bp.dnn.EventCSRLinear(bp.conn.FixedProb(0.2, seed=1)(40, 30), 6.0)
    full, spikes = np.zeros((40, 30)), jnp.array(rng.random((200, 40)) < 0.1)
    np.add.at(full, (np.repeat(np.arange(40), np.diff(layer.indptr)), np.array(layer.indices)), 6)

    def counts(synapses, spikes):
        neurons = bp.dyn.Lif(30, V_th=5.0)

        def step(i, arriving):
            return neurons.step_run(i, synapses(arriving))

        return bp.math.for_loop(step, (np.arange(200), spikes)).sum(0)

    expected = counts(lambda arriving: arriving @ jnp.float32(full), spikes)
    assert expected.any()
    assert on_treadle(lambda spikes: counts(layer, spikes), spikes).tolist() == expected.tolist()
