"""treadle.tensor: what stages ask for, the loops that come of it, and that results stay the same.

TREADLE_TEST_SEEDS=0:2000 runs that range of random schedules.
"""

import contextlib
import os
import random
import re

import numpy as np
import pytest

import treadle as ti
import treadle.tensor as cinn

SEEDS = range(*map(int, os.environ.get("TREADLE_TEST_SEEDS", "0:6").split(":")))


def lines(fn):
    return [line.strip() for line in str(fn).split("\n")[1:] if line.strip() not in "{}"]


def loops(fn):
    return re.findall(r"for \(([\w.#]+),", str(fn))


class Pipeline:
    """A and B are inputs, P is their product, Q sums P's neighbours, and R is Q times B."""

    def __init__(self, rows=13, columns=10):
        n = columns
        self.A = cinn.Placeholder("int32", "A", (rows + 1, n))
        self.B = cinn.Placeholder("int32", "B", (n, n))
        self.P = cinn.compute((rows + 1, n), lambda v: self.A(v) * self.B(0, v[1]), "P")
        self.Q = cinn.compute((rows, n), lambda v: self.P(v) + self.P(v[0] + 1, v[1]), "Q")
        k = cinn.Var(n, "k")
        self.R = cinn.compute(
            (rows, n), lambda v: cinn.reduce_sum(self.Q(v[0], k) * self.B(k, v[1]), [k]), "R"
        )
        self.stages = cinn.create_stages([self.R])
        self.p, self.q, self.r = (self.stages[each] for each in (self.P, self.Q, self.R))

    def lower(self, *stored):
        return cinn.lower("fn", self.stages, [self.A, self.B, *stored, self.R])

    def check(self, *stored):
        fn, rng = self.lower(*stored), np.random.default_rng(0)
        arrays = [rng.integers(-9, 9, [n.int() for n in each.shape], "i4") for each in fn.args]
        want = {"A": arrays[0].copy(), "B": arrays[1].copy()}
        want["P"] = want["A"] * want["B"][:1]
        want["Q"] = want["P"][:-1] + want["P"][1:]
        want["R"] = want["Q"] @ want["B"]
        fn(*arrays)
        for tensor, got in zip(fn.args, arrays, strict=True):
            assert np.array_equal(got, want[tensor.name[0]]), f"{tensor}\n{fn.schedule}\n{fn}"
        return fn


def scaled(shape):
    x = cinn.Placeholder("float32", "X", shape)
    y = cinn.compute(shape, lambda v: x(v) * 3.0, "Y")
    stages = cinn.create_stages([y])
    return stages[y], lambda: cinn.lower("scale", stages, [x.to_tensor(), y])


def test_the_whole_printed_form():
    stage, lower = scaled((6, 10))
    stage.parallel(stage.split(stage.fuse(level0=0, level1=1), 20)[0])
    element = "[((i_j_fused_inner / 10) + (2 * i_j_fused_outer)), (i_j_fused_inner % 10)]"
    assert str(lower()).split("\n") == [
        "function scale (_X, _Y)",
        "{",
        "  parallel for (i_j_fused_outer, 0, 3)",
        "  {",
        "    for (i_j_fused_inner, 0, 20)",
        "    {",
        f"      Y{element} = (3 * X{element})",
        "    }",
        "  }",
        "}",
    ]


def test_tile_interchanges_and_a_lowered_function_stays_as_it_was():
    stage, lower = scaled((6, 10))
    before = lower()
    assert str(stage.tile(0, "j", 2, 5)) == "(i_outer, i_inner, j_outer, j_inner)"
    assert loops(lower()) == stage.axis_names() == ["i_outer", "j_outer", "i_inner", "j_inner"]
    stage.unroll("i_inner")
    stage.reorder([1, 0])
    assert loops(lower()) == ["j_outer", "i_outer", "j_inner", "j_inner"]
    assert loops(before.inspect()) == ["i", "j"]
    assert str(before.schedule).count("\n") == 2 and "ti.ndrange(6, 10)" in before.source


def test_vectors_stop_at_the_end():
    stage, lower = scaled((17, 2))
    stage.vectorize(0, 6)
    fn, x, y = lower(), np.ones((17, 2), "f4"), np.zeros((20, 2), "f4")
    assert lines(fn)[:2] == ["for (i, 0, 3)", "let lanes = min((17 - (6 * i)), 6)"]
    fn(x, y[:17])
    assert y[:, 1].tolist() == [3] * 17 + [0] * 3


def test_the_order_of_calls_does_not_matter():
    texts = set()
    for seed in range(6):
        w = Pipeline(16, 8)
        calls = [
            lambda w: w.r.split("i", 4),
            lambda w: w.q.compute_at(w.r, w.r.axis(-3)),
            lambda w: w.q.split("j", 2),
            lambda w: w.p.split("i", 3),
            lambda w: w.p.compute_inline(),
        ]
        for call in random.Random(seed).sample(calls, len(calls)):
            call(w)
        texts.add(str(w.lower()))
    assert texts == {str(w.check())}
    assert lines(w.lower())[:3] == [
        "for (i_outer, 0, 4)",
        "for (i_inner, 0, 4)",
        "scratch i32 Q[1, 8]",
    ]


def test_a_producer_is_computed_with_its_halo():
    w = Pipeline()
    w.p.compute_at(w.q, 0)
    w.q.compute_at(other=w.r, level=w.r.split(0, 4)[0])
    assert {"scratch i32 Q[4, 10]", "scratch i32 P[2, 10]"} <= set(lines(w.check()))


def test_a_few_elements_need_no_array_and_leave_the_loop_to_vectors(says):
    x = cinn.Placeholder("int32", "X", [102])
    squares = cinn.compute([102], lambda v: x(v) * x(v), "S")
    y = cinn.compute([100], lambda v: squares(v[0] + 2) - squares(v), "Y")
    stages = cinn.create_stages([y])
    stages[squares].compute_at(stages[y], 0)
    stages[y].vectorize(0, 4)
    fn, out = cinn.lower("fn", stages, [x, y]), np.zeros(100, "i4")
    fn(np.arange(102, dtype="i4"), out)
    assert out.tolist() == [4 * i + 4 for i in range(100)] and "scratch" not in str(fn)
    says(fn.explain(), "vectorised along 'i': 4 lanes")


@pytest.mark.parametrize("size", [cinn.Expr(45), cinn.Var("n")], ids=str)
def test_a_split_undoes_a_division_unless_that_could_wrap(size):
    x = cinn.Placeholder("int32", "X", (6, 8))
    y = cinn.compute([size], lambda v: x(v[0] / 8, v[0] % 8), "Y")
    z = cinn.compute([size], lambda v: (v[0] * 2**20 + (2**31 - 2**22)) // 2**20, "Z")
    stages = cinn.create_stages([y, z])
    stages[y].split(0, 8)
    fn, out = cinn.lower("fn", stages, [x, y, z]), np.zeros((2, 45), "i4")
    fn(np.arange(48, dtype="i4").reshape(6, 8), *out)
    i = np.arange(45, dtype="i4")
    assert np.array_equal(out, [i, (i * 2**20 + (2**31 - 2**22)) // 2**20])
    assert "Y[((8 * i_outer) + i_inner)] = X[i_outer, i_inner]" in lines(fn)


def test_an_argument_follows_the_loops_that_it_is_computed_in():
    w = Pipeline()
    w.p.compute_at(w.q, 0)
    w.q.compute_at(w.r, w.r.split(0, 4)[1])
    assert loops(w.check(w.Q)) == ["i_outer", "i_inner", "i", "j", "j", "j", "k"]


@pytest.mark.parametrize("scope", ["local", "shared"])
@pytest.mark.parametrize("is_argument", [False, True])
def test_caches(scope, is_argument):
    w = Pipeline()
    total = w.r.cache_write(scope, w.stages, w.R)
    copy = w.stages[w.B].cache_read(scope, [w.R], w.stages)
    assert (w.r.axis_names(), w.stages[total].axis_names()) == (["i", "j"], ["i", "j", "k"])
    if is_argument:
        text = str(w.check(copy, total))
        assert "(_A, _B, _B_read_cache, _R_write_cache, _R)" in text
        assert "B_read_cache[k, j]" in text and "B[0, j]" in text
        return
    for each in (total, copy):
        w.stages[each].compute_at(w.r, 1)
    w.r.reorder([w.r.split("i", 4)[0], w.r.axis("j"), w.r.axis("i_inner")])
    kind = "shared" if scope == "shared" else "scratch"
    assert {f"{kind} i32 R_write_cache[4, 1]", f"{kind} i32 B_read_cache[10, 1]"} <= set(
        lines(w.check())
    )


def test_a_product_in_tiles_with_bound_loops(request):
    w = Pipeline(20, 12)
    w.r.tile(0, 1, 8, 4)
    for level, axis in enumerate(["blockIdx.y", "blockIdx.x", "threadIdx.y", "threadIdx.x"]):
        w.r.bind(level, axis)
    shared = w.stages[w.B].cache_read("shared", [w.R], w.stages)
    local = w.stages[shared].cache_read("local", [w.R], w.stages)
    w.stages[shared].compute_at(w.r, 1)
    w.stages[local].compute_at(w.r, 3)
    shown = lines(w.check())
    assert "for (j_outer, 0, 3)  // blockIdx.x" in shown
    if request.config.getoption("arch") == "cuda":
        assert "for (i_inner_j_inner_fused, 0, 32)  // a block's threads" in shown


@pytest.mark.parametrize("shape", [(0, 4), (1, 1)])
def test_tiny_shapes_take_any_schedule(shape):
    w = Pipeline(*shape)
    w.q.compute_at(w.r, w.r.tile(0, 1, 4, 4)[0])
    w.r.vectorize("j_inner", 4)
    w.check()


@pytest.mark.parametrize(
    "mistake, words",
    [
        (
            lambda w: w.r.split(3, 2),
            "stage R: it has no loop 3; its loops are now 0: i, 1: j, 2: k",
        ),
        (lambda w: w.r.split(w.q.axis(0), 2), "stage R: it has no loop i;"),
        (lambda w: w.r.split(0, 0), "a factor must be from 1"),
        (lambda w: w.r.fuse(0, 2), r"\[i, k\] are not neighbours"),
        (lambda w: w.r.reorder([0, "i"]), "a loop is repeated"),
        (lambda w: w.r.bind(0, "x"), "'x' is not one of blockIdx.x"),
        (lambda w: w.stages[w.A].unroll(0), "stage A: it is a placeholder"),
        (lambda w: w.r.compute_inline(), "stage R: an argument must be stored"),
        (lambda w: w.r.compute_at(w.q, 0), "compute_at would need . before . before ."),
        (lambda w: (w.p.compute_at(w.q, 0), w.q.compute_inline()), "at Q, which is inlined"),
        (lambda w: w.q.cache_read("local", [w.P], w.stages), "stage Q: P does not read it"),
        (lambda w: w.q.cache_write("global"), "scope is 'local' or 'shared'"),
        (lambda w: (w.r.unroll("k"), w.r.cache_write("local")), "call cache_write before"),
        (
            lambda w: w.p.compute_at(w.r, 0),
            r"^stage P: compute_at\(R, i\): this could change the result: the write of P\[i, j\] "
            r"and the read of P\[i, j\] would not meet, since the read is outside 'i' of R$",
        ),
        (
            lambda w: (w.r.vectorize(0, 4), w.r.vectorize(1, 4)),
            r"^stage R: vectorize\(i, 4\): 'i' of R cannot run in vectors around 'j' of R",
        ),
    ],
)
def test_refusals(mistake, words):
    w = Pipeline()
    with pytest.raises(ti.ScheduleError, match=words):
        mistake(w)
        w.lower()


def ask_something(w, choose, stored):
    stage = choose.choice([each for each in w.stages.values() if each.loops])
    readers = [each for each in w.stages.values() if stage.tensor in each.inputs()]
    first, second = (choose.randrange(len(stage.loops)) for _ in range(2))
    factor, scope = choose.choice([1, 2, 3, 4, 8, 20]), choose.choice(["local", "shared"])
    calls = [
        lambda: stage.split(first, factor),
        lambda: stage.tile(first, second, factor, 4),
        lambda: stage.fuse(first, first + 1),
        lambda: stage.reorder([first, second]),
        lambda: stage.unroll(first, min(factor, 3)),
        lambda: stage.vectorize(-1, factor),
        lambda: stage.parallel(0),
        lambda: stored.append(stage.cache_write(scope)),
        lambda: stored.append(w.stages[w.B].cache_read(scope, [stage.tensor])),
    ]
    for reader in readers:
        calls += [stage.compute_inline]
        calls += 4 * [lambda r=reader: stage.compute_at(r, choose.randrange(len(r.loops)))]
    choose.choice(calls)()


@pytest.mark.parametrize("seed", SEEDS)
def test_random_stages_keep_the_result(seed):
    """A refused schedule is followed by another, so each seed compares a result."""
    choose = random.Random(seed)
    for _ in range(20):
        w = Pipeline(choose.randrange(1, 20), choose.randrange(1, 12))
        stored = [w.P, w.Q]
        for _ in range(choose.randrange(2, 10)):
            with contextlib.suppress(ti.ScheduleError):
                ask_something(w, choose, stored)
        try:
            w.check(*(each for each in stored if choose.random() < 0.2))
        except ti.ScheduleError as error:
            assert not re.search(r"#|fn\(\) has no|ambiguous", str(error))
        else:
            return
    raise AssertionError("all were refused")
