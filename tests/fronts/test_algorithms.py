"""ti.algorithms, against NumPy's stable sort and cumulative sum."""

import numpy as np
import pytest

import treadle as ti
from treadle.algorithms import PrefixSumExecutor, parallel_sort

# Between them, these have each width and each way of ordering bits.
KEY_TYPES = ["?", "i2", "u4", "i8", "f2", "f4", "f8"]


@pytest.fixture
def many(request):
    """Enough keys for several buckets, and for one that is too long for a single thread."""
    return 3000 if request.config.getoption("arch") == "cuda" else 400_000


def any_bits(rng, dtype, count):
    if dtype == "?":
        return rng.random(count) < 0.5
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype).copy()


def check_sort(keys):
    order = np.argsort(keys, kind="stable")
    alone, paired, values = keys.copy(), keys.copy(), np.arange(len(keys))
    parallel_sort(alone)
    parallel_sort(paired, values)
    assert alone.tobytes() == paired.tobytes() == keys[order].tobytes()
    assert np.array_equal(values, order)


@pytest.mark.parametrize("dtype", KEY_TYPES)
@pytest.mark.not_on_webgpu
def test_keys_of_any_type_are_sorted_stably(rng, many, dtype):
    keys = any_bits(rng, dtype, many // 4)
    if keys.dtype.kind == "f":
        specials = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan], dtype)
        keys[rng.integers(0, len(keys), 200)] = rng.choice(specials, 200)
    check_sort(keys)


def clusters(rng, count):
    """At each of several scales, many keys tie in all the bits above."""
    return sum(rng.integers(0, 3, count) << shift for shift in (60, 41, 23, 9, 0))


SHAPES = {
    "few values": lambda rng, n: rng.integers(-3, 50, n),
    "falling": lambda rng, n: np.arange(n)[::-1] * 7,
    "one outlier above": lambda rng, n: np.append(rng.integers(0, n, n), 2**63 - 1),
    "outliers on both sides": lambda rng, n: np.append(rng.integers(0, n, n), [2**62, -(2**62)]),
    "skewed": lambda rng, n: rng.zipf(1.2, n),
    "clusters": clusters,
    "short clusters": lambda rng, n: (rng.integers(0, n // 20, n) << 40) + rng.integers(0, 30, n),
    "mostly one value": lambda rng, n: np.where(rng.random(n) < 0.9, 2**50, any_bits(rng, "i8", n)),
    "normal": lambda rng, n: rng.standard_normal(n),
}


@pytest.mark.not_on_webgpu
def test_keys_of_any_distribution(rng, many):
    for make in SHAPES.values():  # In one test, so that they share the compiled kernels.
        check_sort(make(rng, many))


@pytest.mark.not_on_webgpu
def test_short_arrays(rng):
    for count in [0, 1, 2, 3, 25, 257]:
        check_sort(any_bits(rng, "i8", count))
    check_sort(np.array([-0.0, 0.0, -0.0]))


@pytest.mark.not_on_webgpu
def test_fields_with_offsets_and_struct_values_that_hold_the_keys(rng):
    inner = ti.types.struct(flag=ti.u8, turn=ti.math.mat2)
    bodies = ti.Struct.field({"key": ti.f32, "at": ti.math.vec3, "inner": inner}, 100, offset=-40)
    parts = [bodies.key, bodies.at, bodies.inner.flag, bodies.inner.turn]
    before = [rng.integers(0, 20, part.to_numpy().shape) for part in parts]
    for part, values in zip(parts, before):
        part.from_numpy(values)
    parallel_sort(bodies.key, bodies)
    order = np.argsort(before[0], kind="stable")
    for part, values in zip(parts, before):
        assert np.array_equal(part.to_numpy(), values[order])


@pytest.mark.not_on_webgpu
def test_ndarrays_views_and_records(rng):
    keys, before = ti.ndarray(ti.i32, 50), rng.integers(-9, 9, 50)
    keys.from_numpy(before)
    records = np.zeros(100, [("z", "c16"), ("pair", "f4", 2)])
    records["z"], records["pair"] = np.arange(100) * (1 + 2j), rng.random((100, 2))
    expected = records.copy()
    expected[::-2] = records[::-2][np.argsort(before, kind="stable")]
    parallel_sort(keys, records[::-2])
    assert np.array_equal(keys.to_numpy(), np.sort(before))
    assert np.array_equal(records, expected)


@pytest.mark.parametrize(
    "options", [{"default_ip": ti.i64, "default_fp": ti.f64}, {"fast_math": True}, {"debug": True}]
)
@pytest.mark.not_on_webgpu
def test_options_change_no_result(rng, options):
    ti.init(**options)
    check_sort(np.append(rng.standard_normal(500), [np.nan, -0.0, 0.0]).astype(np.float32))


@pytest.mark.parametrize(
    ("keys", "values", "error", "words"),
    [
        ([3, 1], None, TypeError, "keys must be a field"),
        (np.zeros((2, 1)), None, TypeError, "one axis"),
        (np.zeros(2, complex), None, TypeError, "one real number"),
        (np.zeros(2, ">i4"), None, TypeError, "holds >i4"),
        (np.broadcast_to(1, 2), None, ValueError, "keys is read-only"),
        (np.array([2, 1]), np.zeros(3), ValueError, "2 keys, but 3 values"),
        (np.array([2, 1]), np.array(["a", "b"]), TypeError, "values holds"),
    ],
)
def test_what_cannot_be_sorted_is_refused(keys, values, error, words):
    with pytest.raises(error, match=words):
        parallel_sort(keys, values)


@pytest.mark.parametrize("dtype", ["?", "i1", "i4", "u8"])
def test_integer_sums_wrap_as_numpys_do(rng, dtype):
    for count in [0, 1, 1024, 1025, 5000]:
        x = any_bits(rng, dtype, count)
        expected = np.cumsum(x, dtype=dtype)
        PrefixSumExecutor(count).run(x)
        assert np.array_equal(x, expected)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_float_sums_are_accurate_and_never_fall(rng, dtype):
    x = (rng.random(20_000) * (rng.random(20_000) < 0.3)).astype(dtype)
    expected = np.cumsum(x, dtype=np.longdouble)
    PrefixSumExecutor(len(x)).run(x)
    assert np.allclose(x, expected, rtol=max(np.finfo(dtype).eps, 1e-13), atol=0)
    assert (np.diff(x) >= 0).all()


def test_sums_cover_the_first_elements_of_a_vector_field():
    x = ti.Vector.field(2, ti.i32, 5, offset=3)
    x.fill([1, 2])
    PrefixSumExecutor(3).run(x)
    assert x.to_numpy().tolist() == [[1, 2], [2, 4], [3, 6], [1, 2], [1, 2]]
    with pytest.raises(ValueError, match="has 5 elements, but the executor was made for 6"):
        PrefixSumExecutor(6).run(x)
