"""ti.scratch: arrays of zeros that live inside a kernel."""

import threading

import numpy as np
import pytest
from exported import export
from support import BIG, Arr1, Arr2

import treadle as ti


@ti.kernel
def smooth_twice(a: Arr1, out: Arr1):
    n = a.shape[0]
    t = ti.scratch(a.dtype, n)
    for i in range(1, n - 1):
        t[i] = a[i - 1] + a[i + 1]
    for i in range(1, n - 1):
        out[i] = t[i - 1] + t[i + 1]


def smoothed_twice(a):
    t, out = np.zeros_like(a), np.zeros_like(a)
    t[1:-1] = a[:-2] + a[2:]
    out[1:-1] = t[:-2] + t[2:]
    return out


@pytest.mark.parametrize("interpret", [False, True])
def test_what_is_not_written_is_zero_at_every_call(rng, interpret):
    ti.init(interpret=interpret)
    for n in (500, 0, 1, 2, 499, 7):
        a = rng.integers(1, 100, n, np.int32)
        out = np.zeros_like(a)
        smooth_twice(a, out)
        np.testing.assert_array_equal(out, smoothed_twice(a))


def test_it_is_not_cleared_if_all_is_written_first():
    @ti.kernel
    def k(a: Arr1, out: Arr1):
        t = ti.scratch(ti.f32, a.shape)
        for i in t:
            t[i] = a[i]
        for i in out:
            out[i] = t[ti.i32(a[i])]

    a = np.zeros(9, "f4")
    assert "zeros" not in k.inspect(a, a.copy(), stage="loops")


@ti.kernel
def most_common(values: Arr2, bins: int, out: Arr1):
    for row in out:
        counts = ti.scratch(ti.i32, bins)
        for k in range(values.shape[1]):
            counts[values[row, k]] += 1
        most = 0
        for b in counts:
            most = max(most, counts[b])
        out[row] = most


@pytest.mark.parametrize("bins", [1, 5, 700])
def test_each_iteration_has_its_own(rng, bins):
    values = rng.integers(0, bins, (1500, 20), np.int32)
    out = np.zeros(len(values), np.int32)
    most_common(values, bins, out)
    assert out.tolist() == [np.bincount(row).max() for row in values]


def test_updates_of_a_shared_one_are_atomic(rng):
    @ti.kernel
    def k(a: Arr1) -> tuple[int, int]:
        counts, total = ti.scratch(ti.i32, 4), ti.scratch(ti.i32, ())
        for i in a:
            counts[a[i]] += 1
            total[None] = total[None] + a[i]
        return counts[3], total[None]

    a = rng.integers(0, 4, BIG, np.int32)
    assert k(a) == ((a == 3).sum(), a.sum())


def test_vectors_structs_and_fields_beside_it(rng):
    pair = ti.types.struct(v=ti.types.vector(2, ti.f32), n=ti.i32)
    field = ti.field(ti.f32, 40)

    @ti.func
    def doubled(a):
        t = ti.scratch(pair, a.shape)
        for i in t:
            t[i].v = [a[i], 2 * a[i]]
            t[i].n = i
        return t

    @ti.kernel
    def k(a: Arr1):
        t = doubled(a)
        for i in field:
            field[i] = t[39 - i].v.sum() + t[i].n

    a = rng.integers(0, 9, 40).astype("f4")
    k(a)
    np.testing.assert_array_equal(field.to_numpy(), 3 * a[::-1] + np.arange(40))


def test_errors_at_run_time():
    values, out = np.full((3, 2), 5, np.int32), np.zeros(3, np.int32)
    with pytest.raises(IndexError, match="index 5 is out of range for axis 0 of 'counts'"):
        most_common(values, 5, out)
    with pytest.raises(ValueError, match="cannot have the extent -2"):
        most_common(values, -2, out)

    @ti.kernel
    def cube(n: int) -> float:
        t = ti.scratch(ti.f32, (n, n, n))
        return t[0, 0, n - 1]

    with pytest.raises(MemoryError, match="'t' is too large"):
        cube(2_000_000_000)
    assert cube(3) == 0


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("t = ti.scratch(ti.f32, 2.5)", "a shape is made of integers"),
        ("t = ti.scratch(ti.f32, -1)", "cannot be negative"),
        ("t = ti.scratch(3, 3)", "expected a type"),
        ("t = ti.scratch(ti.f32, (1,) * 12)", "at most 11 axes"),
        ("t = ti.scratch(ti.i32, a[0]); a[1] = t[a[2]]", "must have a limit"),
        ("t = ti.scratch(ti.i32, ti.i64(a[0])); a[1] = t[a[2]]", "must have a limit"),
        ("t = ti.scratch(ti.i32, max(0, a[0])); a[1] = t[a[2]]", "must have a limit"),
        ("t = escaping(a); a[0] = t[0]", "has ended"),
    ],
)
def test_faulty_declarations(body, words):
    @ti.func
    def escaping(a):
        while True:
            return ti.scratch(ti.i32, 3)

    k = ti.kernel_from_source(f"def k(a: ti.types.ndarray()):\n    {body}\n", locals())
    with pytest.raises(ti.CompileError, match=words):
        k(np.ones(3, np.int32))


@pytest.mark.cpu_only
def test_threads_that_call_at_once_share_none(rng):
    inputs = rng.integers(0, 100, (4, BIG), np.int32)
    outputs = np.zeros_like(inputs)

    def work(k):
        for _ in range(20):
            smooth_twice(inputs[k], outputs[k])

    threads = [threading.Thread(target=work, args=(k,)) for k in range(4)]
    for act in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            act(thread)
    np.testing.assert_array_equal(outputs, [smoothed_twice(a) for a in inputs])


@pytest.mark.cpu_only
@pytest.mark.parametrize("emit", ["c", "object"])
def test_exported(rng, tmp_path, emit):
    text = """import treadle as ti
@ti.kernel
def k(a: ti.types.ndarray(ti.i32, 1), n: ti.i32):
    t = ti.scratch(ti.i32, a.shape)
    for i in t:
        own = ti.scratch(ti.i32, n)
        own[a[i] % n] += 1
        t[i] = own[0] + a[i]
    for i in a:
        a[i] = t[a.shape[0] - 1 - i]
"""
    a = rng.integers(0, 100, BIG, np.int32)
    want = ((a % 3 == 0) + a)[::-1]
    export(text, tmp_path, emit)["k"](a, 3)
    np.testing.assert_array_equal(a, want)


@pytest.mark.parametrize("size", ["min(a[0], 9)", "min(a[0], limit)", "min(a[0], 8) + 1"])
def test_a_limit_holds_for_a_wide_size(size):
    """Without the limit, three such axes would be too large for any machine."""
    text = f"""def k(a: ti.types.ndarray(), limit: int) -> int:
    t = ti.scratch(ti.i32, ({size}, {size}, {size}))
    t[a[1], 1, 1] = 4
    return t[1, 1, 1]"""
    k = ti.kernel_from_source(text, {})
    assert k(np.int64([2**40, 1]), 9) == 4
    with pytest.raises(ValueError, match="cannot have the extent"):
        k(np.int64([5 - 2**32, 1]), 9)
