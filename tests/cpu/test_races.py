"""Loops with an evident race give Python's result. Those that only look alike stay parallel."""

import itertools
import re
import types
import warnings

import numpy as np
import pytest
from exported import export
from numpy.testing import assert_array_equal
from support import BIG, kernel_of

import treadle as ti

RACES = {
    "cursor": "if x[i] % 3: a[count[0]] = x[i]; count[0] += 1",
    "cursor read last": "count[1] += 1; a[count[1] - 1] = x[i]",
    "running total": "a[i] = count[2]; count[2] += x[i]",
    "cursor for each key": "a[count[x[i] % 4] * 4 % n + x[i] % 4] = i; count[x[i] % 4] += 1",
    "prefix sum": "a[i] = a[i - 1] + x[i]",
    "prefix sum in place": "a[i] += a[i - 1]",
    "shift": "a[i + 3] = a[i]",
    "last value": "a[0] = x[i] + i",
    "under a test of the index": "if i > 5: a[i] += a[i - 1]",
    "after continue": "if i % 7 == 0: continue\n    a[i + 1] += a[i - 1]",
    "under a test that never changes": "if x[0] < 99: a[i] = a[i - 1] + 1",
    "far neighbour": "a[i + 5000] = a[i] + 1",
    "round a ring": "a[i] = a[(i + n - 2) % n] + 1",
    "mirror": "a[i] = a[n - i] + 1",
    "parent": "a[i] = a[i // 2] + 1",
    "through a local": "j = i - 1\n    if j % 9 == 0: j = 0\n    a[i] = a[j] + 1",
    "in a while": "j = 1\n    while j < min(i, 3):\n      a[i] += a[i - j] % 5\n      j += 1",
    "unlike updates": "a[i] ^= x[i]; a[i + 1] += 3",
    "overlapping stores": "a[i] = x[i]; a[i + 1] = i",
    "red and black in pairs": "if i // 2 % 2: a[i] = a[i - 1] + a[i + 1]",
    "a slice named by data": "a[x[0] + i] = a[x[0] + i - 1] + 1",
}

LOOK_ALIKES = {
    "own element": "a[i] += x[i]; x[i] = a[i]",
    "red and black": "if i % 2: a[i] = a[i - 1] + a[i + 1]",
    "other half": "a[i] = a[i + n + 4]",
    "another counter": "a[i] = count[1]; count[0] += 1",
    "one match": "if i * 2 == n: a[0] = x[i]",
    "permuted": "a[n - i + x[i] // 99] += a[n - i + x[i] // 99]",
}


def run_both(body, rng):
    """Returns the report of `explain`, once the kernel has agreed with Python."""
    text = f"def k(x: A, a: A, count: A, n: int):\n  for i in range(1, n):\n    {body}\n"
    names, n = {"A": ti.types.ndarray()}, 20_000
    got = [rng.integers(0, 50, n), rng.integers(0, 9, 2 * n + 8), np.zeros(4, np.int64)]
    want = [array.tolist() for array in got]
    kernel = ti.kernel_from_source(text, names)
    kernel(*got, n)
    exec(text, names)
    names["k"](*want, n)
    assert [array.tolist() for array in got] == want
    return kernel.explain(*got, n)


@pytest.mark.parametrize("case", RACES)
def test_race_runs_in_order(case, rng):
    assert "runs in order on one thread" in run_both(RACES[case], rng)


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_look_alike_stays_parallel(case, rng):
    assert "runs in order" not in run_both(LOOK_ALIKES[case], rng)


PIVOTS = {
    "for i in a: a[i] -= a[p[0]] + 1": True,
    "c = p[0]\nfor i in range(20_000): a[i] -= a[c] + 1": True,
    "for i in range(1, 20_001): a[i - 1] += a[p[0]]": True,
    "for i in a: a[p[0]] = 3; a[i] += 1": True,
    "for i, j in ti.ndrange(100, 200): g[i, j] -= g[i, p[1]] * g[p[1], j]": True,
    "for i in a:\n  if i != p[0]: a[i] -= a[p[0]]": False,
    "for i in range(5_000): a[i] -= a[p[0]]": False,
    "for i in range(p[0]): a[i] -= a[p[0] + p[1]]": False,
}


@pytest.mark.parametrize("body", PIVOTS)
def test_loop_over_a_whole_axis_meets_an_element_that_data_names(body, rng):
    got = [rng.integers(1, 9, 20_000), rng.integers(1, 3, (100, 200)), np.array([12_000, 70])]
    want = dict(zip("agp", (array.copy() for array in got), strict=True))
    plain = body.replace("in a:", "in range(len(a)):")
    exec(plain, want | {"ti": types.SimpleNamespace(ndrange=ndrange)})
    kernel = kernel_of("a, g, p", body)
    kernel(*got)
    assert_array_equal(got[0], want["a"])
    assert_array_equal(got[1], want["g"])
    assert ("runs in order" in kernel.explain(*got)) == PIVOTS[body]


def test_race_through_an_array_that_is_passed_twice_runs_in_order(rng):
    @ti.kernel
    def add_previous(source: ti.types.ndarray(), target: ti.types.ndarray()):
        for i in range(1, source.shape[0]):
            target[i] = source[i - 1] + source[i]

    a = rng.integers(0, 9, 20_000)
    want = np.cumsum(a)
    add_previous(a, a)
    assert_array_equal(a, want)
    assert "runs in order" in add_previous.explain(a, a)
    assert "runs in order" not in add_previous.explain(a, want)


@pytest.mark.parametrize("statement", ["if a[i] > 1: b[i] = a[i - 1] + 1", "b[i] = a[i - 20] + 1"])
def test_any_neighbour_counts_in_an_array_that_is_passed_twice(statement, rng):
    body, a = f"for i in range(20, 20_000):\n  {statement}", rng.integers(0, 9, 20_000)
    want = a.tolist()
    exec(body, {"a": want, "b": want})
    kernel_of("a, b", body)(a, a)
    assert a.tolist() == want


GRID = "def k(u: A, v: A, n: int, m: int, p: int, q: int):\n for i, j in ti.ndrange({}):\n  {}\n"
INNER, WHOLE = "(1, n - 1), (1, m - 1)", "n, m"
CROSS = "u[0, i, j] = (u[0, i - 1, j] + u[0, i + 1, j] + u[0, i, j - 1] + u[0, i, j + 1]) % 97"
RING = "u[0, i, j] = u[0, (i + 1) % n, j] - u[0, i, (j - 1) % m]"
EDGE = "u[0, i, j] = u[0, max(i - 1, 0), j] - u[0, i, min(j + 1, m - 1)]"
PROVED_APART = {
    "red and black": (INNER, f"if (i + j) % 2 == p: {CROSS}"),
    "red and black by a mask": (INNER, f"if (i ^ j) & 1 != q: {CROSS}"),
    "red and black in fluid": (INNER, f"if (i + j + p) % 2 and v[i * m + j] > 3: {CROSS}"),
    "red and black by continue": (INNER, f"if (i + j) & 1: continue\n  {CROSS}"),
    "red and black on a torus": (WHOLE, f"if (i + j) % 2 == p: {RING}"),
    "red and black with clamps": (WHOLE, f"if (i + j) % 2 == p: {EDGE}"),
    "red cells alone": (
        "(1, n - 1), (1, m // 2 - 1)",
        "c = 2 * j + (i + p) % 2\n  u[0, i, c] = u[0, i - 1, c] + u[0, i, c + 1]",
    ),
    "four colours": (INNER, "if i % 2 == p and j % 2 == q: u[0, i, j] += u[0, i - 1, j + 1]"),
    "the next slice": (INNER, "u[p + 1, i, j] = u[p, i - 1, j] + u[p, i, j + 1]"),
    "the other slice": (INNER, "u[1 - p, i, j] = u[p, i - 1, j] + u[p, i, j + 1]"),
    "slices in turn": (INNER, "u[(p + 1) % 3, i, j] = u[p % 3, i - 1, j]"),
    "slices as arguments": (INNER, "u[q, i, j] = u[p, i - 1, j] + u[p, i, j + 1]"),
    "one triangle from the other": ("m, m", "if i < j: u[0, j, i] = u[0, i, j]"),
    "walls": (
        WHOLE,
        "if i == 0: u[0, i, j] = u[0, 1, j]\n  if i == n - 1: u[0, i, j] = u[0, i - 1, j]",
    ),
    "a push round a torus": (WHOLE, "u[1, (i + 1) % n, (j - 1) % m] = u[0, i, j]"),
    "a push with tests": (WHOLE, "r = i + 1\n  if r == n: r = 0\n  u[1, r, j] = u[0, i, j]"),
    "flat with a margin": (INNER, "v[i * (m + p) + j - 1] = i - j"),
    "flat red and black": (
        INNER,
        "if (i + j) % 2: v[i * m + j] = v[i * m + j - 1] + v[i * m + m + j]",
    ),
    "butterflies": (
        "n * m // 4, 1",
        "h = 4 << p; c = i // h * 2 * h + i % h + j; v[c], v[c + h] = v[c + h] - v[c], v[c]",
    ),
    "partners": (
        "4096, 1",
        "c = i ^ (p + 4)\n  if c > i: v[i + j], v[c + j] = v[c + j], v[i + j] + 1",
    ),
    "a reversal": ("n * m // 2, 1", "c = n * m - 1 - i; v[i + j], v[c + j] = v[c + j], v[i + j]"),
    "a fold in half": ("n * m // 2, 1", "v[i] += v[i + n * m // 2]"),
}


def run_on_grid(space, body, rng, n=150, p=1, q=0):
    """Returns the report of `explain`, once the kernel has agreed with Python."""
    text, m = GRID.format(space, body), 120
    got = [rng.integers(0, 9, (3, n, m)), rng.integers(0, 9, n * (m + 2))]
    want = [array.copy() for array in got]
    kernel = ti.kernel_from_source(text, {"A": ti.types.ndarray()})
    kernel(*got, n, m, p, q)
    names = {"A": None, "ti": types.SimpleNamespace(ndrange=ndrange)}
    exec(text, names)
    names["k"](*want, n, m, p, q)
    for array, expected in zip(got, want):
        assert_array_equal(array, expected)
    return kernel.explain(*got, n, m, p, q)


def ndrange(*axes):
    return itertools.product(*(range(*np.atleast_1d(axis)) for axis in axes))


@pytest.mark.parametrize("case", PROVED_APART)
def test_iterations_that_are_proved_apart_keep_their_threads_and_lanes(case, rng):
    report = run_on_grid(*PROVED_APART[case], rng)
    # On a GPU, a loop inside the parallel one is said to run "in order in each thread".
    assert not re.search("in order(?! in each thread)|serially inside, because an", report)


@pytest.mark.parametrize(
    ("case", "arguments"),
    [("slices as arguments", {"q": 1}), ("red and black on a torus", {"n": 151})],
)
def test_a_launch_whose_iterations_meet_runs_in_order(case, arguments, rng):
    assert "runs in order on one thread" in run_on_grid(*PROVED_APART[case], rng, **arguments)


def test_only_the_axis_along_which_iterations_meet_is_serial(rng):
    report = run_on_grid(INNER, "u[0, i, j] += u[0, i, j - 1]", rng)
    assert "'j' runs serially inside" in report and "on one thread" not in report


@ti.kernel
def relax(ends: ti.types.ndarray(), height: ti.types.ndarray()):
    for link in range(ends.shape[0]):
        a, b = ends[link, 0], ends[link, 1]
        pull = (height[a] - height[b]) // 2
        height[a] -= pull
        height[b] += pull


def relaxed(ends, height):
    for a, b in ends:
        pull = (height[a] - height[b]) // 2
        height[a] -= pull
        height[b] += pull
    return height


@pytest.mark.cpu_only
def test_links_that_share_nodes_are_in_order_on_one_thread(isa, rng):
    ti.init(cpu_max_num_threads=1)
    ends, height = rng.integers(0, 40, (999, 2), np.int32), rng.integers(0, 10**6, 40, np.int32)
    want = relaxed(ends, height.copy())
    relax(ends, height)
    assert_array_equal(height, want)


@pytest.mark.cpu_only
def test_places_that_a_counter_hands_out_are_in_order_and_in_vectors(isa, rng):
    ti.init(cpu_max_num_threads=1)
    body = "count = 0\nfor i in x:\n if ti.sqrt(x[i]) > 0.5: out[ti.atomic_add(count, 1)] = x[i]"
    x, out = rng.random(1000, np.float32), np.zeros(1000, np.float32)
    kernel = kernel_of("x, out", body)
    kernel(x, out)
    assert_array_equal(np.trim_zeros(out), x[np.sqrt(x) > 0.5])
    assert "vectorised along 'i'" in kernel.explain(x, out)


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("statement", "is_vectorised"),
    [
        ("m[i, j] = min(m[i, j], m[i, k] + m[k, j])", True),
        ("m[i, j + 2] -= m[i, k] * m[k, j + 2] % 7", True),
        ("m[i, j] = m[i, k] + 1; m[i, j] += m[i, k]", False),
        ("m[i, j] += m[i, k] - m[i, k + 1]", False),
    ],
)
def test_a_pivot_is_read_again_once_it_is_written(statement, is_vectorised, isa, rng):
    body = f"k = p[0]\nfor i, j in ti.ndrange(70, (3, 66)):\n {statement}"
    kernel, m = kernel_of("m, p", body), rng.integers(-9, 99, (70, 70), np.int32)
    ti.init(cpu_max_num_threads=1)
    for k in (0, 3, 4, 30, 65, 66, 68):
        want = m.copy()
        exec(body, {"m": want, "p": [k], "ti": types.SimpleNamespace(ndrange=ndrange)})
        kernel(m, np.int32([k]))
        assert_array_equal(m, want)
    assert ("vectorised along 'j'" in kernel.explain(m, np.int32([0]))) == is_vectorised


def test_coloured_links_stay_on_all_threads(rng):
    ends, height = rng.permutation(40_000).reshape(-1, 2), rng.integers(0, 10**6, 40_000)
    want = relaxed(ends, height.copy())
    relax(ends, height)
    assert_array_equal(height, want)
    assert "on one thread" not in relax.explain(ends, height)


@pytest.mark.cpu_only
@pytest.mark.parametrize("steps", ["", "tile i j 8 8", "reorder j i", "vectorize j 8"])
def test_no_order_of_memory_or_schedule_reorders_what_may_meet(steps, rng):
    ti.init(cpu_max_num_threads=1)
    body = """for i, j in ti.ndrange((1, 40), (1, 39)):
        if wall[i, j]: u[i, j] = u[i - 1, j + 1] - u[i, j - 1]"""
    wall, u = (np.asfortranarray(rng.integers(0, 4, (40, 40))) for _ in range(2))
    want = u.copy()
    exec(body, {"wall": wall, "u": want, "ti": types.SimpleNamespace(ndrange=ndrange)})
    kernel = kernel_of("wall, u", body).schedule(f"treadle schedule 1\n{steps}").build()
    kernel(wall, u)
    assert_array_equal(u, want)
    assert ("the schedule is not used" in kernel.explain(wall, u)) == bool(steps)


@pytest.mark.cpu_only
def test_boundary_conditions_visit_only_the_walls(isa, rng):
    ti.init(cpu_max_num_threads=1)
    body = """for i in range(1, 999):
        if wall[i] == 1: u[i] = -u[i + 1]
        elif wall[i] == 2: u[i] = 1 - u[i - 1]
        if wall[i] * 2 > 17: u[i + 1] *= 3"""
    wall, u = rng.integers(0, 10, 1000), rng.integers(0, 99, 1000)
    want = u.copy()
    exec(body, {"wall": wall, "u": want})
    kernel = kernel_of("wall, u", body)
    kernel(wall, u)
    assert_array_equal(u, want)
    assert "scanned" in kernel.explain(wall, u)


@pytest.mark.cpu_only
@pytest.mark.parametrize("emit", ["c", "object"])
def test_exports_keep_the_order(emit, rng, tmp_path):
    text = """
@ti.kernel
def shift(a: ti.types.ndarray(ti.i64, 1), b: ti.types.ndarray(ti.i64, 1), lag: int):
    for i in range(lag, a.shape[0]):
        b[i] = a[i] + b[i - lag] % 7
"""
    shift, values = export(text, tmp_path, emit)["shift"], rng.integers(0, 99, 2 * BIG + 2)
    pairs = [slice(BIG), slice(BIG, 2 * BIG)], [slice(BIG)] * 2, [slice(BIG), slice(1, BIG + 1)]
    for (first, second), lag in itertools.product(pairs, (0, 3)):
        got, want = values.copy(), values.tolist()
        shift(got[first], got[second], lag)
        start = second.start or 0
        for i in range(lag, BIG):
            want[start + i] = want[i] + want[start + i - lag] % 7
        assert got.tolist() == want


@pytest.mark.parametrize(
    ("views", "is_parallel"),
    [
        (lambda t: (t.ravel()[:-1], t.ravel()[1:]), False),
        (lambda t: (t.ravel()[::-1], t.ravel()), False),
        (lambda t: (t.ravel()[::2], t.ravel()[: t.size // 2]), False),
        (lambda t: (t[:, 0], t[:, 1]), True),
        (lambda t: (t[::-1, 2], t[:, 1]), True),
        (lambda t: (t.ravel()[::2], t.ravel()[1::2]), True),
    ],
)
def test_views_of_one_array(views, is_parallel, rng):
    got = rng.integers(0, 99, (3000, 4))
    want = got.copy()
    a, b = views(want)
    for i in range(len(a)):
        b[i] = a[i] + 1
    kernel = kernel_of("a, b", "for i in a: b[i] = a[i] + 1")
    kernel(*views(got))
    assert_array_equal(got, want)
    assert ("on one thread" not in kernel.explain(*views(got))) == is_parallel


@ti.kernel
def gather_then_add(o: ti.types.ndarray(), index: ti.types.ndarray()):
    for i in index:
        o[0] += ti.sin(o[index[i]])


@ti.kernel
def add_then_store(o: ti.types.ndarray(), index: ti.types.ndarray()):
    for i in index:
        value = ti.sin(o[index[i]])
        o[0] += value
        o[index[i]] = value


@pytest.mark.parametrize("kernel", [gather_then_add, add_then_store])
def test_sum_into_an_array_that_the_loop_also_uses_has_fixed_bits(kernel, rng):
    values = rng.standard_normal(BIG + 1).astype(np.float32)
    index, totals = rng.permutation(BIG) + 1, set()
    for threads in (1, 2, 3):
        ti.init(cpu_max_num_threads=threads)
        o = values.copy()
        kernel(o, index)
        totals.add(o[0])
    assert len(totals) == 1
    exact = values[0] + np.sin(values[1:].astype(float)).sum()
    assert abs(o[0] - exact) < 1e-3


@pytest.mark.parametrize("place", [0, 1])
def test_iteration_sees_its_own_update(place):
    @ti.kernel
    def k(o: ti.types.ndarray(), places: ti.types.ndarray(), seen: ti.types.ndarray()):
        for i in places:
            if i == 777:
                for j in range(3):
                    seen[j] = o[places[i]]
                    o[0] += 2.0
                o[places[i]] = o[places[i]] * 10
                o[0] += 1.0

    o, seen = np.array([1.0, 5.0]), np.zeros(3)
    k(o, np.full(2000, place), seen)
    assert_array_equal(seen, [[1, 3, 5], [5, 5, 5]][place])
    assert_array_equal(o, [[71, 5], [8, 50]][place])


@pytest.mark.cpu_only
class TestRaceFinder:
    @pytest.fixture(autouse=True)
    def debug(self, fresh_runtime):
        ti.init(debug=True)

    def test_each_pair_of_lines_is_named_once_with_the_element(self):
        ends, height = np.int32([[0, 1], [2, 3], [4, 2], [5, 1]]), np.arange(0, 60, 10)
        want = relaxed(ends, height.copy())
        with pytest.warns(RuntimeWarning) as seen:
            relax(ends, height)
        assert_array_equal(height, want)
        first = relax.__wrapped__.__code__.co_firstlineno
        found = [re.search(r"on (\S+):.* line (\d+).* line (\d+)", str(w.message)) for w in seen]
        pairs = {(m[1], *sorted(int(line) - first for line in m.groups()[1:])) for m in found}
        assert pairs == {("height[2]", 4, 5), ("height[2]", 4, 6)} and len(seen) == 2
        assert seen[0].filename == __file__
        relax(ends, height)  # A further warning would be an error here.

    @pytest.mark.parametrize(
        ("body", "races"),
        [
            ("out[keys[i]] = i", True),
            ("out[i] = out[keys[i]] + 1", True),
            ("if keys[i] == 3: out[0] = i", True),
            ("out[keys[i]] += 1; out[keys[i] + 1] *= 2", True),
            ("out[keys[i]] = 1", False),
            ("out[keys[i]] = keys[i]", False),
            ("out[keys[i]] += i", False),
            ("out[ti.atomic_add(out[99], 1)] = i", False),
            ("out[i] = out[keys[i] + 50]", False),
        ],
    )
    def test_only_real_races_are_reported(self, body, races):
        kernel = kernel_of("keys, out", f"for i in keys:\n {body}")
        with warnings.catch_warnings(record=True, action="always") as seen:
            kernel(np.arange(40) % 7, np.zeros(100, int))
        assert bool(seen) == races

    def test_a_warning_that_is_an_error_is_raised(self):
        kernel = kernel_of("keys, out", "for i in keys: out[keys[i]] = i")
        with pytest.raises(RuntimeWarning, match=r"out\[0\]"):
            kernel(np.zeros(3, int), np.zeros(1))
