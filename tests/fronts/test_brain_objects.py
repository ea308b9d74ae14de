"""treadle.brain given other libraries' matrices and quantities, and what XLA copies in a scan."""

import re

import numpy as np
import pytest
import scipy.sparse as sp

import treadle.brain as bti

SHAPE = 2, 3
WEIGHTS, INDICES, INDPTR = np.float32([1, 2, 4]), np.int32([2, 0, 1]), np.int32([0, 2, 3])
FULL = np.float32([[2, 0, 1], [0, 4, 0]])
FIRST, TRACE = np.array([True, False]), np.float32([10, 20, 30])


def test_delays_and_learning_take_a_csr_matrix_and_name_any_other():
    matrix, ring = sp.csr_array((WEIGHTS, INDICES, INDPTR), SHAPE), np.zeros((2, 3), np.float32)
    now, ring = bti.delayed_event_csrmv(matrix, [1, 0, 0], FIRST, ring, step=0)
    assert now.tolist() == [2, 0, 0] and ring[1].tolist() == [0, 0, 1]
    assert bti.csr_on_pre(matrix, FIRST, TRACE).tolist() == [31, 12, 4]
    with pytest.raises(TypeError, match=r"csr_on_pre\(\) takes .* not a scipy csc_array"):
        bti.csr_on_pre(matrix.tocsc(), FIRST, TRACE)
    with pytest.raises(TypeError, match="FixedNumPerPre, not a scipy csr_array"):
        bti.fcnmv(matrix, TRACE)


def test_an_array_that_carries_units_does_not_lose_them():
    class Quantity(np.ndarray):
        unit = "mV"

    with pytest.raises(TypeError, match=r"data is a \w+ Quantity, but must be plain numbers"):
        bti.csrmv(WEIGHTS.view(Quantity), INDICES, INDPTR, TRACE, shape=SHAPE)


@pytest.mark.slow
@pytest.mark.through_xla
def test_the_matrices_and_events_of_brainevent():
    be = pytest.importorskip("brainevent")
    stored = be.CSR((WEIGHTS, INDICES, INDPTR), shape=SHAPE)
    fixed = be.FixedNumPerPre((np.float32([[1, 2], [3, 1]]), [[2, 0], [1, 1]]), shape=SHAPE)
    for matrix in (stored, stored.tocsc(), fixed, stored.T, fixed.T):
        full = FULL if matrix.shape == SHAPE else FULL.T
        x = TRACE[: full.shape[1]]
        assert bti.csrmv(matrix, x).tolist() == (full @ x).tolist()
        assert bti.csr_to_dense(matrix).tolist() == full.tolist()
    assert bti.event_fcnmv(fixed, be.BinaryArray(FIRST), transpose=True).tolist() == [2, 0, 1]
    with pytest.raises(TypeError, match="a brainevent JITCScalarR cannot stand for"):
        bti.csrmv(be.JITCScalarR((1.0, 0.5, 1), shape=SHAPE), TRACE)
    with pytest.raises(TypeError, match="not a brainevent BinaryArray"):
        bti.csrmv(stored, be.BinaryArray(TRACE))


@pytest.mark.slow
@pytest.mark.through_xla
def test_quantities_keep_their_units():
    u, be, jax = map(pytest.importorskip, ("brainunit", "brainevent", "jax"))
    matrix, options = (WEIGHTS * u.nS, INDICES, INDPTR), {"shape": SHAPE}

    def check(found, unit, expected):
        np.testing.assert_allclose(found.to_decimal(unit), expected, rtol=1e-6)

    check(bti.csrmv(*matrix, TRACE * u.mV, **options), u.pA, FULL @ TRACE)
    check(jax.jit(bti.csrmv)(be.CSR(matrix, **options), TRACE * u.mV), u.pA, FULL @ TRACE)
    total = u.Quantity(np.ones(3, np.float32), unit=u.uS)
    added = bti.event_csrmv(*matrix, FIRST, transpose=True, add_to=total, **options)
    check(added, u.nS, [1002, 1000, 1001])
    check(total, u.nS, [1002, 1000, 1001])
    learnt = bti.csr_on_pre(*matrix, FIRST, TRACE * u.uS, w_max=20 * u.uS, **options)
    check(learnt, u.nS, [20_000, 10_002, 4])
    ring = np.zeros((2, 3), np.float32) * u.nS
    now, ring = bti.delayed_event_csrmv(be.CSR(matrix, **options), [1, 0, 0], FIRST, ring, 0)
    check(now, u.nS, [2, 0, 0])
    check(ring[1], u.nS, [0, 0, 1])
    drawn = bti.get_uniform_weight_matrix(1 * u.mV, 0.002 * u.volt, 1.0, 0, **options)
    check(drawn, u.mV, bti.get_uniform_weight_matrix(1, 2, 1.0, 0, **options))
    with pytest.raises(ValueError, match=r"post_trace is in .*mV.* call for .*nS"):
        bti.csr_on_pre(*matrix, FIRST, TRACE * u.mV, **options)
    with pytest.raises(TypeError, match=r"delays is a \w+ Quantity"):
        bti.delayed_event_csrmv(*matrix, np.ones(3) * u.ms, FIRST, ring, 0, **options)


def copies_in_a_step(jax, step, start, shape):
    program = jax.jit(lambda start: jax.lax.scan(step, start, np.arange(9))[0])
    loop = program.lower(start).compile().as_text().split("ENTRY")[0]
    assert "custom-call" in loop
    return len(re.findall(rf"= f32\[{shape}\]\S* copy\(", loop))


@pytest.mark.through_xla
def test_a_scan_does_not_copy_the_ring():
    jax = pytest.importorskip("jax")

    def step(carry, now):
        v, ring = carry
        arguments = WEIGHTS, INDICES, INDPTR, np.int32([0, 3, 6]), v[:2] > 1, ring, now
        arrived, ring = bti.delayed_event_csrmv(*arguments, shape=SHAPE)
        return (0.9 * v + arrived, ring), None

    assert copies_in_a_step(jax, step, (TRACE, np.zeros((7, 3), np.float32)), "7,3") == 0


@pytest.mark.through_xla
def test_a_scan_does_not_copy_weights_that_deliver_and_then_learn():
    jax = pytest.importorskip("jax")

    def step(carry, _):
        v, weights = carry
        arrived = bti.event_densemv(weights, v[:2] > 15, transpose=True)
        return (v + arrived, bti.dense_on_pre(weights, v[:2] > 15, 0.125 * v)), None

    def plain_step(carry, _):
        v, weights = carry
        spikes = (v[:2] > 15) * 1.0
        return (v + spikes @ weights, weights + 0.125 * jax.numpy.outer(spikes, v)), None

    def gradients(step):
        def total(weights):
            return jax.lax.scan(step, (TRACE, weights), length=4)[0][0].sum()

        return jax.vmap(jax.value_and_grad(total))(np.stack([FULL, 2 * FULL]))

    assert copies_in_a_step(jax, step, (TRACE, FULL), "2,3") == 0
    for found, expected in zip(gradients(step), gradients(plain_step), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-6)
