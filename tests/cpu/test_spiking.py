"""Kernels of the kinds that spiking-network simulators are made of."""

import numpy as np
import pytest
from support import Arr1, Arr2

import treadle as ti

Scalar = ti.types.ndarray(ndim=0)
SOURCES, TARGETS = 701, 533

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def assert_close(got, want):
    tolerance = 200 * np.finfo(got.dtype).eps
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


@pytest.fixture
def weights(rng, dtype):
    dense = rng.random((SOURCES, TARGETS)) * (rng.random((SOURCES, TARGETS)) < 0.05)
    dense[::50] = 0
    dense[3] = 1
    return dense.astype(dtype)


def compressed(dense):
    rows, columns = np.nonzero(dense)
    starts = np.searchsorted(rows, np.arange(len(dense) + 1))
    return dense[rows, columns], columns.astype(np.int32), starts.astype(np.int32)


def test_sparse_product(weights, rng, dtype):
    @ti.kernel
    def gather(w: Arr1, columns: Arr1, starts: Arr1, rates: Arr1, drive: Arr1):
        for cell in drive:
            total = 0.0
            for s in range(starts[cell], starts[cell + 1]):
                total += w[s] * rates[columns[s]]
            drive[cell] = total

    rates, drive = rng.random(TARGETS).astype(dtype), np.ones(SOURCES, dtype)
    gather(*compressed(weights), rates, drive)
    assert_close(drive, weights.astype(float) @ rates)


@pytest.mark.parametrize("serial", [True, False])
@pytest.mark.parametrize("spike_type", [bool, np.int32, np.float32])
def test_event_driven_delivery(weights, rng, dtype, serial, spike_type):
    @ti.kernel
    def deliver(w: Arr1, columns: Arr1, starts: Arr1, fired: Arr1, drive: Arr1):
        ti.loop_config(serialize=serial)
        for cell in fired:
            if fired[cell]:
                for s in range(starts[cell], starts[cell + 1]):
                    drive[columns[s]] += w[s]

    for rate in (0, 0.03, 1):
        fired, drive = (rng.random(SOURCES) < rate).astype(spike_type), np.zeros(TARGETS, dtype)
        deliver(*compressed(weights), fired, drive)
        assert_close(drive, fired.astype(float) @ weights)


def test_dense_delivery_from_a_list_of_spikes(weights, rng, dtype):
    @ti.kernel
    def deliver(w: Arr2, spikes: Arr1, drive: Arr1):
        for n in spikes:
            for target in range(w.shape[1]):
                ti.atomic_add(drive[target], w[spikes[n], target])

    spikes, drive = rng.integers(0, SOURCES, 90), np.zeros(TARGETS, dtype)
    deliver(weights, spikes, drive)
    assert_close(drive, weights[spikes].sum(0, dtype=float))


def test_time_to_threshold(rng, dtype):
    @ti.kernel
    def first_crossing(current: Arr1, threshold: float) -> int:
        charge, when = 0.0, -1
        ti.loop_config(serialize=True)
        for t in range(current.shape[0]):
            charge += current[t]
            if charge >= threshold:
                when = t
                break
        return when

    current = rng.integers(0, 4, 500).astype(dtype)
    assert first_crossing(current, 300) == np.argmax(current.cumsum() >= 300)
    assert first_crossing(current, 1e6) == -1


def test_layer_with_a_refractory_period(weights, rng, dtype):
    @ti.func
    def relax(v, drive, decay):
        return drive + (v - drive) * decay

    @ti.kernel
    def step(w: Arr1, columns: Arr1, starts: Arr1, fired: Arr1, tau: Scalar, v: Arr1, rest: Arr1):
        decay = ti.exp(-0.1 / tau[None])
        for cell in v:
            if rest[cell] > 0:
                rest[cell] -= 1
                continue
            drive = 0.0
            for s in range(starts[cell], starts[cell + 1]):
                if fired[columns[s]]:
                    drive += w[s]
            v[cell] = relax(v[cell], drive, decay)
            if v[cell] > 1:
                v[cell], rest[cell] = 0, 2

    v, rest = np.zeros(SOURCES, dtype), np.zeros(SOURCES, np.int8)
    want_v, want_rest = v.astype(float), rest.copy()
    for _ in range(6):
        fired = rng.random(TARGETS) < 0.2
        step(*compressed(weights), fired, np.array(0.5, dtype), v, rest)
        drive = weights.astype(float) @ fired
        want_v = np.where(want_rest, want_v, drive + (want_v - drive) * np.exp(-0.2))
        want_rest = np.where(want_v > 1, 2, np.maximum(want_rest - 1, 0))
        want_v[want_v > 1] = 0
    assert want_rest.any()
    np.testing.assert_array_equal(rest, want_rest)
    assert_close(v, want_v)


@pytest.mark.parametrize("stop", [None, 150])
def test_rows_that_share_a_list_of_updates_keep_their_order(rng, stop, dtype):
    """Rows of every length around the list's, a term from the outer loop, and an early end."""

    @ti.kernel
    def deliver(indptr: Arr1, indices: Arr1, events: Arr1, out: Arr1):
        ti.loop_config(serialize=True)
        for row in events:
            if ti.static(stop is not None):
                if row == stop:
                    break
            if events[row] > 0:
                for j in range(indptr[row], indptr[row + 1]):
                    out[indices[j]] += events[row]

    lengths = rng.choice([0, 1, 15, 16, 17, 255, 256, 257, 511, 513, 1000], 200)
    indptr = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    indices = rng.integers(0, 50, indptr[-1], dtype=np.int32)
    events = rng.normal(size=200).astype(dtype)
    out, expected = np.zeros(50, dtype), np.zeros(50, dtype)
    deliver(indptr, indices, events, out)
    for row in np.flatnonzero(events[:stop] > 0):
        np.add.at(expected, indices[indptr[row] : indptr[row + 1]], events[row])
    assert out.tobytes() == expected.tobytes()
