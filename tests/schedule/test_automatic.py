"""The automatic steps: merging, inlining and tiles for pipelines, and the choices around them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import automatic_steps, kernel_of

import treadle as ti

TWO_PASSES = """
for I in ti.grouped(y):
    y[I] = 2 * x[I]
for J in ti.grouped(z):
    z[J] = y[J] + x[J]
"""
BLUR = """
h, w = out.shape
t = ti.scratch(ti.f32, (h + 4, w))
for v, u in t:
    t[v, u] = ti.sqrt(x[v, u] + x[v, u + 2])
for i, j in out:
    out[i, j] = t[i, j] + t[i + 2, j] + t[i + 4, j]
"""


def blurred(x):
    t = np.sqrt(x[:, :-2] + x[:, 2:])
    return t[:-4] + t[2:-2] + t[4:]


def values(rng, *shape):
    return rng.integers(0, 100, shape).astype(np.float32)


def run(body, **arrays):
    """Returns the automatic steps."""
    kernel = kernel_of(", ".join(arrays), body)
    kernel(*arrays.values())
    return automatic_steps(kernel, *arrays.values())


# ---- Rows of a stencil ----

ROOTS = """
for I in ti.grouped(out):
    down = ti.Vector([0] * (out.ndim - 2) + [1, 0])
    out[I] = ti.sqrt(x[I]) + ti.sqrt(x[I + down]) + ti.sqrt(x[I + 2 * down])
"""


@pytest.mark.cpu_only
@pytest.mark.parametrize("planes", [(), (7,)])
def test_rows_that_share_work_are_computed_together(rng, planes):
    kernel = kernel_of("x, out", ROOTS)
    for height in 8, 9, 10, 11:
        roots, whole = values(rng, *planes, height + 2, 70), values(rng, *planes, height + 1, 70)
        x, out, spare = roots**2, whole[..., :-1, :], whole[..., -1, :].copy()
        kernel(x, out)
        assert "unroll" in automatic_steps(kernel, x, out)
        assert_array_equal(out, roots[..., :-2, :] + roots[..., 1:-1, :] + roots[..., 2:, :])
        assert_array_equal(whole[..., -1, :], spare)


@pytest.mark.cpu_only
def test_rows_that_share_only_loads_stay_apart(rng):
    x, out = values(rng, 22, 70), values(rng, 20, 70)
    assert (
        run("for i, j in out: out[i, j] = x[i, j] + x[i + 1, j] * x[i + 2, j]", x=x, out=out) == ""
    )
    assert_array_equal(out, x[:-2] + x[1:-1] * x[2:])


# ---- Merging ----


@pytest.mark.parametrize("shape", [(100,), (9, 70)])
def test_loops_over_one_range_are_merged(rng, shape):
    x, y, z = (values(rng, *shape) for _ in range(3))
    assert "merge" in run(TWO_PASSES, x=x, y=y, z=z)
    assert_array_equal([y, z], [2 * x, 3 * x])


def test_a_later_call_with_unequal_ranges_is_not_merged(rng):
    kernel, (x, y, z) = kernel_of("x, y, z", TWO_PASSES), values(rng, 3, 100)
    kernel(x, y, z)
    x += 1
    kernel(x, y, z[:60])
    assert_array_equal([y, z], [2 * x, 3 * x - 3 * (np.arange(100) >= 60)])
    assert automatic_steps(kernel, x, y, z[:60]) == ""


def test_overlapping_arguments_keep_their_order(rng):
    store, y = values(rng, 101), values(rng, 100)
    x = store[:100].copy()
    assert (
        run("for i in y: y[i] = x[i]\nfor i in z: z[i] = y[i]", x=store[:100], y=y, z=store[1:])
        == ""
    )
    assert_array_equal(store[1:], x)


@pytest.mark.parametrize(
    "second, expect",
    [
        ("z[i] = y[y.shape[0] - 1 - i]", lambda y: y[::-1]),
        ("z[i] = y[0]", lambda y: np.full_like(y, y[0])),
        ("z[i] = y[i] - total", lambda y: y - y.sum()),
    ],
)
def test_a_loop_that_needs_all_of_the_one_before_waits_for_it(rng, second, expect):
    body = f"total = 0.0\nfor i in y:\n    y[i] = x[i]\n    total += x[i]\nfor i in y: {second}"
    x, y, z = values(rng, 3, 1000)
    assert run(body, x=x, y=y, z=z) == ""
    assert_array_equal(z, expect(x))


@pytest.mark.cpu_only
def test_a_merged_sum_has_the_same_bits_on_any_threads(rng):
    body = "for i in y: y[i] = x[i] / 3\nfor i in y: total[None] += y[i]"
    x, totals = rng.random(300_001, np.float32), []
    for threads in (1, 2, 5):
        ti.init(arch=ti.cpu, cpu_max_num_threads=threads)
        totals.append(np.zeros((), np.float32))
        assert "merge" in run(body, x=x, y=np.empty_like(x), total=totals[-1])
    assert totals[0] == totals[1] == totals[2]
    assert_allclose(totals[0], x.sum(dtype=float) / 3, rtol=1e-6)


def test_a_scanned_loop_stays_apart(rng):
    body = "for i in x: y[i] = x[i]\nfor i in x:\n    if x[i] > 98: z[0] += y[i]"
    x, y, z = values(rng, 500), values(rng, 500), np.zeros(1, np.float32)
    assert run(body, x=x, y=y, z=z) == ""
    assert z[0] == x[x > 98].sum()


# ---- Stages ----


def test_a_pointwise_stage_is_inlined_and_stays_zero_where_unwritten(rng):
    body = """
t = ti.scratch(ti.f32, x.shape)
for i in range(3, x.shape[0]): t[i] = ti.sqrt(x[i])
for i in out: out[i] = t[i] + 1
"""
    x, out = values(rng, 2, 50)
    assert run(body, x=x, out=out) == "compute_inline t"
    assert_array_equal(out, np.sqrt(x) * (np.arange(50) >= 3) + 1)


def test_a_table_is_stored(rng):
    body = """
t = ti.scratch(ti.f32, out.shape[1])
for j in t: t[j] = ti.sqrt(x[j])
for i, j in out: out[i, j] = t[j]
"""
    x, out = values(rng, 50), values(rng, 40, 50)
    assert run(body, x=x, out=out) == ""
    assert_array_equal(out, np.broadcast_to(np.sqrt(x), out.shape))


def test_a_stage_fails_even_where_nothing_reads_it(rng):
    body = "t = ti.scratch(ti.f32, 60)\nfor i in t: t[i] = x[i]\nfor i in out: out[i] = t[i]"
    with pytest.raises(IndexError, match="'x'"):
        run(body, x=values(rng, 50), out=values(rng, 50))
        ti.sync()


@pytest.mark.cpu_only
@pytest.mark.parametrize("shape", [(70, 37), (6, 32), (33, 10_050)])
def test_a_stencil_stage_is_computed_in_tiles(rng, shape):
    x, out = values(rng, shape[0] + 4, shape[1] + 2), values(rng, *shape)
    steps = run(BLUR, x=x, out=out)
    assert ("compute_at t j_outer" if shape[1] > 10_000 else "compute_at t i_outer") in steps
    assert_array_equal(out, blurred(x))


def clamped(a, axis, step):
    return a.take((np.arange(a.shape[axis]) + step).clip(0, a.shape[axis] - 1), axis)


@pytest.mark.cpu_only
@pytest.mark.parametrize("shape", [(5000,), (70, 40), (20, 21, 33), (3, 40, 35)])
def test_a_chain_of_stages_with_repeated_edges(rng, shape):
    names = "ijk"[: len(shape)]
    body, at = "", ", ".join(names)
    for old, new in (("x", "s"), ("s", "t"), ("t", "out")):
        around = [
            f"{old}[{at.replace(n, index.format(n, axis))}]"
            for axis, n in enumerate(names)
            for index in ("max({0} - 1, 0)", "min({0} + 2, x.shape[{1}] - 1)")
        ]
        body += f"{new} = ti.scratch(ti.f32, x.shape)\n" * (new != "out")
        body += f"for {at} in x: {new}[{at}] = ti.sqrt({' + '.join(around)})\n"
    wanted, out = values(rng, 2, *shape)
    assert "compute_at t" in run(body, x=wanted, out=out)
    for _ in range(3):
        wanted = np.sqrt(sum(clamped(wanted, a, d) for a in range(len(shape)) for d in (-1, 2)))
    assert_array_equal(out, wanted)


@pytest.mark.cpu_only
def test_stages_at_half_and_twice_the_size(rng):
    body = """
h, w = out.shape
fine = ti.scratch(ti.f32, (h + 2, w))
coarse = ti.scratch(ti.f32, (h // 2, w // 2))
for v, u in fine: fine[v, u] = ti.exp(x[v, u] / 100)
for v, u in ti.ndrange(h // 2, w // 2):
    coarse[v, u] = fine[2 * v, 2 * u] + fine[2 * v + 1, 2 * u + 1] + fine[2 * v + 2, 2 * u]
for i, j in out: out[i, j] = coarse[i // 2, j // 2]
"""
    x, out = values(rng, 72, 40), values(rng, 70, 40)
    assert "compute_at fine" in run(body, x=x, out=out)
    fine = np.exp(x / 100)
    coarse = fine[:-2:2, ::2] + fine[1:-1:2, 1::2] + fine[2::2, ::2]
    assert_allclose(out, coarse.repeat(2, 0).repeat(2, 1), rtol=1e-6)


@pytest.mark.cpu_only
def test_a_nest_that_fills_two_stages(rng):
    body = """
s, t = ti.scratch(ti.f32, x.shape), ti.scratch(ti.f32, x.shape)
for v, u in x:
    s[v, u] = ti.sqrt(x[v, u])
    t[v, u] = x[v, u] / 7
for i, j in out: out[i, j] = s[i, j] + s[i + 2, j] + t[i, j] + t[i + 2, j]
"""
    x, out = values(rng, 52, 40), values(rng, 50, 40)
    steps = run(body, x=x, out=out)
    assert steps.count("compute_at") == 2 and "merge" in steps
    assert_array_equal(out, np.sqrt(x[:-2]) + np.sqrt(x[2:]) + x[:-2] / 7 + x[2:] / 7)


@pytest.mark.cpu_only
def test_rows_are_summed_just_before_they_are_read_again(rng):
    body = """
t = ti.scratch(ti.f32, x.shape[0])
for v in t:
    for u in range(x.shape[1]): t[v] += x[v, u]
for i, j in out: out[i, j] = x[i, j] - t[i]
"""
    x, out = values(rng, 2, 50, 40)
    assert "compute_at t i_outer" in run(body, x=x, out=out)
    assert_array_equal(out, x - x.sum(1, keepdims=True))


@pytest.mark.cpu_only
def test_a_pipeline_that_overwrites_its_input_reads_all_of_it_first(rng):
    x = values(rng, 74, 42)
    wanted = blurred(x)
    assert run(BLUR, x=x, out=x[2:-2, 1:-1]) == ""
    assert_array_equal(x[2:-2, 1:-1], wanted)


# ---- The user's steps, and other choices ----


def test_keep_leaves_a_nest_alone(rng):
    kernel = kernel_of("x, y, z", TWO_PASSES).schedule()
    kernel.keep("I")
    kernel, (x, y, z) = kernel.build(), values(rng, 3, 50)
    kernel(x, y, z)
    assert automatic_steps(kernel, x, y, z) == ""
    assert_array_equal(z, 3 * x)


def test_each_choice_is_a_whole_schedule_with_the_same_result(rng):
    kernel, x, out = kernel_of("x, out", BLUR), values(rng, 44, 39), values(rng, 40, 37)
    choices = kernel._show("choices", x, out).split("\n\n")
    assert choices[0].splitlines()[1:] == automatic_steps(kernel, x, out).splitlines()
    assert len(set(choices)) == len(choices) > 5
    assert any("compute_inline" in text for text in choices)
    for text in choices[:6]:
        built, out[...] = kernel.schedule(text).build(), 0
        built(x, out)
        assert_array_equal(out, blurred(x))
        assert automatic_steps(built, x, out) == ""


# ---- Narrow lanes ----


@pytest.mark.parametrize(
    "formula",
    [
        "(a + b + a) // 3",
        "(a * 77 + b * 150 + 128) >> 8",
        "(a * 300 + b) >> 9",  # It does not fit in 16 bits.
        "(a - b) // 2",
        "max(a - b, 0)",
        "min(a + b, 255) ^ (b << 9) - a",
    ],
)
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16])
def test_arithmetic_between_narrow_integers(rng, formula, dtype):
    body = f"for i in out:\n    a, b = int(x[i]), int(y[i])\n    out[i] = ti.u16({formula})"
    limits = np.iinfo(dtype)
    x, y = rng.integers(limits.min, limits.max, (2, 333), dtype, endpoint=True)
    out = np.zeros(333, np.uint16)
    run(body, x=x, y=y, out=out)
    wanted = [eval(formula, {"a": int(a), "b": int(b)}) % 65536 for a, b in zip(x, y, strict=True)]
    assert_array_equal(out, wanted)


# ---- Transposes ----


@pytest.mark.cpu_only
@pytest.mark.parametrize("term", ["0", "y[i, n, j]"])
def test_a_large_transpose_is_tiled(rng, isa, term):
    x, y = (
        rng.integers(0, 99, (1100, 7, 611), np.uint8),
        rng.integers(0, 99, (611, 7, 1100), np.uint8),
    )
    out = np.zeros_like(y)
    assert "split" in run(
        f"for i, n, j in out: out[i, n, j] = ti.u8(x[j, n, i] + {term})", x=x, y=y, out=out
    )
    assert_array_equal(out, x.T + y * (term != "0"))
