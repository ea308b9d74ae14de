"""Schedules: the usual ones are accepted and keep the result, and unsafe ones are refused."""

import numpy as np
import pytest
from random_kernels.guarded import Guarded
from support import Arr1, Arr2, kernel_of, run_command

import treadle as ti


def scheduled(kernel, steps):
    return kernel.schedule("treadle schedule 1\n" + steps.replace("; ", "\n")).build()


def guarded(rng, *shapes):
    return [Guarded(rng.integers(0, 9, each).astype("f4"), "dense", True).view for each in shapes]


@ti.kernel
def product(a: Arr2, b: Arr2, c: Arr2):
    for i, j in c:
        s = 0.0
        for k in range(a.shape[1]):
            s += a[i, k] * b[k, j]
        c[i, j] = s


@ti.kernel
def blur(a: Arr2, out: Arr2):
    t = ti.scratch(ti.f32, (out.shape[0] + 2, out.shape[1]))
    for v, u in t:
        t[v, u] = a[v, u] + a[v, u + 1] + a[v, u + 2]
    for y, x in out:
        out[y, x] = t[y, x] + t[y + 1, x] + t[y + 2, x]


REGISTER_TILE = (
    "tile i j 4 32; reorder j_outer i_outer k i_inner j_inner; unroll i_inner; "
    "vectorize j_inner 32; cache_read b local at j_outer"
)


@pytest.mark.parametrize(
    "steps",
    [
        "split i 8; split j 5; reorder j_outer i_inner",
        "split i 8; reorder i_inner i_outer",
        "fuse i j; split i_j_fused 256; bind i_j_fused_outer blockIdx.x; "
        "bind i_j_fused_inner threadIdx.x",
        "reorder k j; vectorize j 10",
        "reorder k i j",
        "split k 4; unroll k_inner; vectorize j",
        "vectorize k 8; unroll i 3",
        "tile i j 8 8; fuse i_outer j_outer; parallel i_outer_j_outer_fused; "
        "cache_write c local at i_outer_j_outer_fused",
        "cache_read a local; cache_write c local; compute_at a_read_cache i",
        REGISTER_TILE.replace("32", "8"),
    ],
)
def test_usual_schedules_of_a_product(rng, steps):
    fast = scheduled(product, steps)
    for n, m, p in [(37, 45, 13), (8, 32, 8), (1, 1, 0)]:
        a, b, c = guarded(rng, (n, p), (p, m), (n, m))
        fast(a, b, c)
        np.testing.assert_array_equal(c, a @ b)


@pytest.mark.cpu_only
@pytest.mark.parametrize("loop", ["j", "k"])
def test_an_inner_loop_can_be_the_parallel_one(rng, loop):
    a, b, c = guarded(rng, (2, 900), (900, 700), (2, 700))
    scheduled(product, f"parallel {loop}")(a, b, c)
    np.testing.assert_array_equal(c, a @ b)


@pytest.mark.cpu_only
def test_a_whole_tile_stays_in_registers(rng, isa):
    lanes = {"avx512": 32, "avx2": 16, "avx": 16}.get(isa, 8)
    fast = scheduled(product, REGISTER_TILE.replace("32", str(lanes)))
    a, b, c = guarded(rng, (9, 9), (9, 70), (9, 70))
    fast(a, b, c)
    np.testing.assert_array_equal(c, a @ b)
    text = fast.inspect(a, b, c, stage="loops")
    assert text.count(f": f32x{lanes // 2}\n") >= 8


@pytest.mark.parametrize(
    ("steps", "shape"),
    [
        ("compute_inline t", None),
        ("compute_at t x", None),  # Its three elements become variables.
        ("split y 8; compute_at t y_outer; vectorize u 16", "10, out.shape[1]"),
        ("tile y x 8 32; compute_at t x_outer; cache_read a local at x_outer", "10, 32"),
    ],
)
def test_a_stage_is_computed_with_its_halo_and_shrinks(rng, steps, shape):
    fast = scheduled(blur, steps)
    for n, m in [(37, 45), (8, 32), (0, 3)]:
        a, out = guarded(rng, (n + 2, m + 2), (n, m))
        fast(a, out)
        np.testing.assert_array_equal(
            out,
            np.lib.stride_tricks.sliding_window_view(np.pad(a, (0, 1)), (3, 3)).sum((2, 3))[:n, :m],
        )
    declared = [
        line
        for line in fast.inspect(a, out, stage="nests").split("\n")
        if "scratch" in line and " t" in line
    ]
    assert [shape in line for line in declared] == ([True] if shape else [])


@pytest.mark.parametrize(("n", "m"), [(50, 50), (20, 50), (50, 20)])
def test_compute_at_on_an_argument_merges_the_loops(rng, n, m):
    @ti.kernel
    def k(a: Arr1, b: Arr1, c: Arr1):
        for i in range(n):
            b[i] = 2 * a[i]
        for j in range(m):
            c[j] = b[j] + 1

    a, b, c = guarded(rng, 50, 50, 50)
    want_b = np.where(np.arange(50) < n, 2 * a, b)
    want_c = np.where(np.arange(50) < m, want_b + 1, c)
    fast = scheduled(k, "compute_at b j")
    fast(a, b, c)
    np.testing.assert_array_equal([b, c], [want_b, want_c])
    assert fast.inspect(a, b, c, stage="nests").count("for (") == 1


# ---- Refusals ----


def sweep(read):
    return ti.kernel_from_source(f"""
def sweep(a: ti.types.ndarray(ndim=2)):
    ti.loop_config(serialize=True)
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            a[i, j] = a[{read}] + 1
""")


@pytest.mark.parametrize(
    ("read", "steps", "loop"),
    [
        ("i - 1, j + 1", "reorder j i", "i"),
        ("i - 1, j + 1", "tile i j 4 4", "i_inner"),
        ("i - 1, j", "parallel i", "i"),
        ("i, j - 1", "vectorize j", "j"),
        ("i, j - 1", "bind j threadIdx.x", "j"),
        ("i, j - 1", "split j 4; reorder j_inner j_outer", "j_outer"),
        ("i - 1, j + 1", "reorder j j", None),
        ("i - 1, j - 1", "tile i j 4 4", ""),
        ("i - 1, j + 1", "vectorize j 8", ""),
        ("i, j - 1", "parallel i", ""),
        ("i, j - 1", "reorder j i; vectorize i", ""),
    ],
)
def test_dependences(rng, read, steps, loop):
    a = rng.integers(0, 9, (20, 30), np.int32)
    want, fast = a.copy(), scheduled(sweep(read), steps)
    if loop == "":
        fast(a)
        for i, j in np.ndindex(18, 28):
            want[i + 1, j + 1] = eval(f"a[{read}]", {"a": want, "i": i + 1, "j": j + 1}) + 1
    else:
        with pytest.raises(ti.ScheduleError) as caught:
            fast(a)
        words = [f"read of a[{read}]", "write of a[i, j]", f"'{loop}'"] if loop else ["twice"]
        assert all(word in str(caught.value).split("\n")[0] for word in words)
    np.testing.assert_array_equal(a, want)


@pytest.mark.parametrize(
    ("body", "steps", "words"),
    [
        ("s = 2 * s + a[i]", "vectorize i", "of 's'"),
        ("s += a[i]", "parallel i", "of 's'"),  # serialize=True keeps a float sum's order.
        ("print(i)", "split i 2; reorder i_inner i_outer", "the print"),
        ("if a[i] > 3: break", "parallel i", "end 'i' early"),
    ],
)
def test_other_things_that_have_an_order(body, steps, words):
    k = ti.kernel_from_source(f"""
def k(a: ti.types.ndarray()) -> float:
    s = 0.0
    ti.loop_config(serialize=True)
    for i in a:
        {body}
        a[i] = 1
    return s
""")
    with pytest.raises(ti.ScheduleError, match=words):
        scheduled(k, steps)(np.ones(9, "f4"))


@pytest.mark.parametrize(
    "steps",
    [
        "split y 4; compute_at b y_outer",
        "tile y x 4 8; compute_at b x_outer",
        "reorder x y; compute_at b x",
        "tile i j 4 8; tile y x 4 8; compute_at b x_outer",
    ],
)
def test_an_argument_is_computed_in_the_tiles_of_its_reader(rng, steps):
    @ti.kernel
    def k(a: Arr2, b: Arr2, c: Arr2):
        for i, j in b:
            b[i, j] = a[i, j] + 1
        for y, x in c:
            c[y, x] = 2 * b[y, x]

    a, b, c = guarded(rng, (21, 30), (21, 30), (14, 19))
    scheduled(k, steps)(a, b, c)
    np.testing.assert_array_equal(b, a + 1)
    np.testing.assert_array_equal(c, 2 * b[:14, :19])


def test_clamping_does_not_hide_the_loops_of_a_stage(rng):
    ti.init(check_out_of_bound="clamp")
    a, out = guarded(rng, (20, 30), (20, 30))
    scheduled(blur, "compute_inline t")(a, out)
    padded = np.pad(a, (0, 2), "edge")
    want = sum(padded[y : y + 20, x : x + 30] for y in range(3) for x in range(3))
    np.testing.assert_array_equal(out, want)


@pytest.mark.cpu_only
@pytest.mark.parametrize("steps", ["parallel k", "unroll i"])
def test_threads_see_a_local_vector_from_outside_their_loop(rng, steps):
    @ti.kernel
    def count(a: Arr2, out: Arr2):
        for i in range(3):
            seen = ti.Vector([0.0] * 20)
            for j in range(a.shape[1]):
                seen[int(a[i, j])] += 1
            for k in range(out.shape[1]):
                out[i, k] = seen[k % 9]

    a, out = guarded(rng, (3, 50), (3, 18))
    scheduled(count, steps)(a, out)
    np.testing.assert_array_equal(out, (a[..., None] == np.arange(18) % 9).sum(1))


def test_a_stage_cannot_pass_a_write_of_its_input():
    @ti.kernel
    def k(a: Arr1):
        t = ti.scratch(ti.f32, a.shape)
        for i in t:
            t[i] = a[i]
        for j in a:
            a[j] = t[a.shape[0] - 1 - j]

    for steps in ("compute_inline t", "compute_at t j", "merge i j"):
        with pytest.raises(ti.ScheduleError, match=r"could change the result: the read of [at]\["):
            scheduled(k, steps)(np.ones(9, "f4"))


def test_a_call_whose_arrays_overlap_runs_as_written(rng):
    @ti.kernel
    def k(a: Arr2, b: Arr2):
        ti.loop_config(serialize=True)
        for i, j in b:
            b[i, j] = a[i, j] + 1

    whole = np.zeros((9, 9), np.int32)
    fast, a, b = scheduled(k, "reorder j i"), whole[:-1, 1:], whole[1:, :-1]
    fast(a, b)
    np.testing.assert_array_equal(b, np.minimum(*np.ogrid[1:9, 8:0:-1]))
    assert "arrays overlap" in fast.explain(a, b)


@pytest.mark.parametrize("shift", [3, 2**31 - 20])
def test_a_call_in_which_a_clamped_index_wraps_runs_as_written(rng, shift):
    @ti.kernel
    def k(a: Arr1, out: Arr1, shift: int):
        for i in out:
            out[i] = a[max(min(i + shift, a.shape[0] - 1), 0)]

    a, out = np.arange(1, 101, dtype="f4"), np.zeros(100, "f4")
    fast = scheduled(k, "split i 8; cache_read a local at i_outer")
    fast(a, out, shift)
    np.testing.assert_array_equal(out, a[(np.arange(100) + shift).astype(np.int32).clip(0, 99)])
    assert ("may overflow" in fast.explain(a, out, shift)) == (shift > 3)


def test_a_call_in_which_a_bound_wraps_runs_as_written():
    @ti.kernel
    def k(first: int, end: int) -> int:
        count = 0
        for i in range(first, end):
            for j in range(i, i + 3):
                count += j - i
        return count

    # The last two ranges wrap, and so are empty.
    assert scheduled(k, "unroll j")(2**31 - 9, 2**31 - 1) == 6 * (0 + 1 + 2)


@pytest.mark.parametrize(
    "steps", ["unroll j", "split j 2; unroll j_inner", "split j 3", "unroll l"]
)
def test_a_loop_whose_loaded_bound_wraps_stays_empty(steps):
    @ti.kernel
    def k(firsts: Arr1, counts: Arr1):
        for i in firsts:
            first = firsts[i]
            for j in range(first - 1, first + 2):
                for l in range(j, j + 2):
                    counts[i] += l - j + 1

    firsts = np.int32([5, 2**31 - 3, 2**31 - 2, 2**31 - 1, -(2**31), 1 - 2**31])
    counts = np.zeros_like(firsts)
    scheduled(k, steps)(firsts, counts)
    assert counts.tolist() == [9, 6, 0, 0, 0, 9]


@pytest.mark.parametrize("steps", ["reorder j i", "fuse i j", "tile i j 2 2"])
def test_a_widened_loop_whose_loaded_bound_wraps_loses_no_iteration_unseen(steps):
    text = "s = t[0]\nfor i in range(4):\n  for j in range(max(s + i, -3), 4): counts[i] += 1"
    kernel, counts = scheduled(kernel_of("t, counts", text), steps), np.zeros(4, np.int32)
    kernel(np.int32([2]), counts)
    assert counts.tolist() == [2, 1, 0, 0]
    with pytest.raises(OverflowError, match="a bound of this loop overflows"):
        kernel(np.int32([2**31 - 1]), counts)


@pytest.mark.cpu_only
def test_a_backward_range_whose_beginning_may_wrap_is_not_unrolled_away():
    kernel = kernel_of("t, a", "s = t[0]\nfor i in a:\n  for j in range(s + 4, s): a[i] += j")
    nests = scheduled(kernel, "unroll j").inspect(np.int32([0]), np.int32([0]), stage="nests")
    assert "a[i]" in nests


@pytest.mark.parametrize("index", ["i + j", "4 + j - i", "4 * i + j"])
@pytest.mark.parametrize("more", ["", "; parallel out_write_cache.0"])
def test_copies_back_keep_their_order_where_boxes_overlap(index, more):
    loops = f"for i in range(4):\n  for j in range(4): out[{index}] = 10 * i + j"
    kernel = kernel_of("out", "ti.loop_config(serialize=True)\n" + loops)
    kernel = scheduled(kernel, "cache_write out local at i; reorder out_write_cache.0 i" + more)
    out, want = np.zeros((2, 16), np.int32)
    exec(loops, {"out": want})
    if index == "i + j" or (more and index == "4 + j - i"):
        with pytest.raises(ti.ScheduleError, match="must keep their order"):
            kernel(out)
    else:
        kernel(out)
        assert out.tolist() == want.tolist()


def test_range_errors_are_still_raised(rng):
    a, b, c = guarded(rng, (9, 5), (5, 40), (9, 41))
    with pytest.raises(IndexError, match="axis 1 of 'b'"):
        scheduled(product, REGISTER_TILE.replace("32", "8"))(a, b, c)


# ---- Names and text ----


def test_names():
    @ti.kernel
    def k(a: Arr1, b: Arr2):
        for i in a:
            a[i] = i
        for i in a:
            a[i] += 1
        for I in ti.grouped(b):
            b[I] = 1

    arrays = np.zeros(9, np.int32), np.zeros((3, 3), np.int32)
    s = k.schedule()
    assert s.split("i#2", 4) == ("i_outer#2", "i_inner#2")
    assert s.fuse("I.0", "I.1") == "I.0_I.1_fused"
    s.unroll("i_inner")
    s.vectorize("i#1")
    s.parallel("I.0_I.1_fused")
    s.build()(*arrays)
    assert arrays[0].tolist() == list(range(1, 10)) and arrays[1].all()
    for name, words in [
        ("i", "could be i#1, i#2"),
        ("I", "could be I.0, I.1"),
        ("q", "are i#1, i#2, I.0, I.1"),
    ]:
        with pytest.raises(ti.ScheduleError, match=words):
            scheduled(k, f"split {name} 2")(*arrays)


VERSION_1 = """treadle schedule 1
kernel product
tile i j 8 8
split k 4
reorder k_outer i_inner j_inner
fuse i_inner j_inner
cache_read a shared at k_outer
cache_write c local at j_outer
bind i_outer blockIdx.y
bind j_outer blockIdx.x
unroll k_inner
"""


@pytest.mark.parametrize(
    "change",
    [
        str,
        lambda t: "\ufeff" + t.replace("\n", "\r\n"),
        lambda t: t.replace(" ", "\t").replace("8\n", "8 # é\n\n").strip(),
    ],
)
def test_saved_text(rng, tmp_path, change):
    path = tmp_path / "größe.schedule"
    path.write_bytes(change(VERSION_1).encode())
    s = product.schedule(path)
    assert str(s).split() == VERSION_1.split()
    s.save(path)
    a, b, c = guarded(rng, (9, 10), (10, 11), (9, 11))
    fast = product.schedule(path).build()
    fast(a, b, c)
    np.testing.assert_array_equal(c, a @ b)
    assert str(fast.schedule()) == str(s)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "must start with"),
        ("treadle schedule 2", "later treadle"),
        ("treadle schedule 1\nvectorise i", "2:1: .*did you mean 'vectorize'"),
        ("treadle schedule 1\nsplit i", "split LOOP FACTOR"),
        ("treadle schedule 1\nsplit i 0", "from 1 to"),
        ("treadle schedule 1\nbind i warp", "blockIdx"),
        ("treadle schedule 1\ncache_read a global", r"local\|shared"),
        ('treadle schedule 1\nunroll "i', "closing quote"),
        ("treadle schedule 1\nkernel a\nkernel b", "none for product"),
        ("treadle schedule 1\n" + "unroll i\n" * 201, "limit of 200"),
    ],
)
def test_faulty_text(text, words):
    with pytest.raises(ti.ScheduleError, match=words):
        product.schedule(text)


def test_unrolling_has_a_limit():
    built = product.schedule("treadle schedule 1\nsplit j 5\nunroll i 2554").build()
    with pytest.raises(ti.ScheduleError, match="limit of 10000 operations"):
        built(*np.ones((3, 9, 9), np.float32))


def test_a_faulty_step_is_not_kept():
    s = product.schedule()
    for error, arguments in [
        (ti.ScheduleError, ("i", -1)),
        (TypeError, ("i", 2.5)),
        (TypeError, (0, 2)),
        (ti.ScheduleError, ("i 2\nunroll j", 2)),
    ]:
        with pytest.raises(error):
            s.split(*arguments)
    assert not s.steps


def test_methods_and_fields_with_spaces_in_their_names():
    @ti.data_oriented
    class Grid:
        def __init__(self):
            self.parts = {"the source": ti.field(ti.i32, 20)}
            self.out = ti.field(ti.i32, 20)

        @ti.kernel
        def step(self):
            for i in self.out:
                self.out[i] = self.parts["the source"][i] + i

    grid = Grid()
    s = grid.step.schedule()
    s.cache_read('self.parts["the source"]', at=s.split("i", 8)[0])
    s.build()()
    assert grid.out.to_numpy().tolist() == list(range(20))


@pytest.mark.cpu_only
def test_the_command(capfd, tmp_path):
    source, steps = tmp_path / "m.py", tmp_path / "m.schedule"
    source.write_text(
        "import treadle as ti\n@ti.kernel\n"
        "def k(a: ti.types.ndarray(ti.f32, 1)):\n    for i in a:\n        a[i] += 1\n"
    )
    steps.write_text("treadle schedule 1\nkernel k\nsplit i 8\n")
    status, out, _ = run_command(capfd, "show", source, "k", "--stage=nests", "--schedule", steps)
    assert status == 0 and "i_inner" in out
    assert run_command(capfd, "build", source, "-o", tmp_path, "--schedule", steps)[0] == 0
    assert "i_inner" in (tmp_path / "m.c").read_text()
    for text, words in [
        ("kernel k\nsplit q 8", "m.schedule:3:1"),
        ("kernel other", "no such kernel"),
    ]:
        steps.write_text(f"treadle schedule 1\n{text}")
        status, _, errors = run_command(capfd, "check", source, "--schedule", steps)
        assert status == 1 and words in errors
    assert run_command(capfd, "check", source, "--schedule", tmp_path / "missing")[0] == 2


def test_one_schedule_serves_an_empty_field_too():
    @ti.kernel
    def count(x: ti.template()):
        for i in x:
            x[i] = i

    fast = scheduled(count, "cache_write x local; vectorize i; unroll x_write_cache.0 2")
    for n in (0, 9):
        x = ti.field(ti.i32, n)
        fast(x)
        assert x.to_numpy().tolist() == list(range(n))


def test_a_loaded_offset_may_wrap_before_it_is_clamped(rng):
    @ti.kernel
    def k(a: Arr1, shift: Arr1, out: Arr1):
        by = shift[0]
        for i in out:
            out[i] = a[min(max(i + by, 0), a.shape[0] - 1)]

    a, out = np.arange(1, 41, dtype="f4"), np.zeros(40, "f4")
    shift = np.int32([2**31 - 20])
    scheduled(k, "split i 8; cache_read a local at i_outer")(a, shift, out)
    np.testing.assert_array_equal(out, a[np.clip(np.arange(40, dtype="i4") + shift, 0, 39)])


def test_a_copy_of_a_partly_written_stage_computes_no_more_of_it(rng):
    @ti.kernel
    def k(a: Arr1, out: Arr1):
        t = ti.scratch(ti.f32, a.shape[0] + 5000)
        for i in a:
            t[i] = 2 * a[i]
        for j in a:
            out[j] = t[j]

    a, out = guarded(rng, 9, 9)
    scheduled(k, "cache_read t local; compute_inline t; keep j; keep t_read_cache.0")(a, out)
    np.testing.assert_array_equal(out, 2 * a)


@pytest.mark.parametrize("lanes", [2, 4])
def test_a_few_lanes_look_up_a_small_table(rng, lanes):
    @ti.kernel
    def k(table: Arr1, at: Arr1, out: Arr1):
        for i in out:
            out[i] = table[at[i]]

    table, at = np.arange(20, 40, dtype=np.int32), rng.integers(0, 20, 99, np.int32)
    out = np.zeros_like(at)
    scheduled(k, f"vectorize i {lanes}")(table, at, out)
    np.testing.assert_array_equal(out, table[at])
