"""treadle.tensor: formulas, their types, and calling a lowered function."""

import array
import copy
import functools
import operator

import numpy as np
import pytest

import treadle as ti
import treadle.tensor as cinn

DTYPES = [each.dtype.name for each in ti.types.ALL]


def lowered(*arguments, scalars=()):
    return cinn.lower("fn", cinn.create_stages(arguments), arguments, scalars)


def results(formulas, *inputs, shape=None):
    """Each formula takes the indices, and then a placeholder for each input."""
    given = [cinn.Placeholder(x.dtype.name, f"x{i}", x.shape) for i, x in enumerate(inputs)]
    shape = inputs[0].shape if shape is None else shape
    made = [cinn.compute(shape, lambda v, f=f: f(v, *given), "y") for f in formulas]
    outputs = [np.full(shape, 7, each.dtype) for each in made]
    lowered(*given, *made)(*inputs, *outputs)
    return outputs


@pytest.mark.parametrize("share", [np.asarray, memoryview])
@pytest.mark.parametrize("shift", [0, 1])
@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (lambda v, x: x(v[1], v[0]), lambda x: x.T),
        (lambda v, x: x(v[0], 39 - v[1]), lambda x: x[:, ::-1]),
        (lambda v, x: x(v[0], v[1]) * 2, lambda x: x * 2),
    ],
)
def test_an_output_may_overlap_an_input(formula, expected, shift, share):
    x = cinn.Placeholder("int64", "x", (40, 40))
    function = lowered(x, cinn.compute((40, 40), lambda v: formula(v, x), "y"))
    memory = np.arange(1601)
    given, out = memory[:1600].reshape(40, 40), memory[shift:][:1600].reshape(40, 40)
    function(given, np.empty_like(given))  # Calls with these shapes now skip Python's checks.
    want = expected(given).tolist()
    function(share(given), share(out))
    assert out.tolist() == want


@pytest.mark.parametrize("shape", [(), (5,)])
def test_a_later_stage_reads_an_input_that_an_output_has_replaced(shape):
    x = cinn.Placeholder("int64", "x", shape)
    y, z = (cinn.compute(shape, lambda v, n=n: x(*v) + n, "y") for n in (1, 10))
    for place in range(2):
        outputs = np.full(shape, 3), np.full(shape, 3)
        lowered(x, y, z)(outputs[place], *outputs)
        assert (outputs[0] == 4).all() and (outputs[1] == 13).all()


def assert_same(got, want, rtol=0.0):
    for one, other in zip(got, want, strict=True):
        np.testing.assert_allclose(one, other, rtol=rtol, strict=True)


def test_constants_fold_and_print():
    n = cinn.Expr(32)
    assert (str(n), (n / 5 + 1).int(), (-n / 5).int(), (-n // 5).as_int32()) == ("32", 7, -6, -7)
    assert (cinn.Expr(1.5) * 2).float() == 3 and n > 3 and list(range(n % 5)) == [0, 1]
    a, k = cinn.Placeholder("float32", "A", [n]), cinn.Var(n, "k")
    assert str(cinn.exp(-a(k + 1)) * 2) == "(exp((-A[(k + 1)])) * 2)"


def test_a_python_number_takes_each_type():
    inputs = [np.array([0, 1, 100]).astype(each) for each in DTYPES[1:]]
    formulas = [lambda v, *x, i=i: x[i](v) * 3 + 1 for i in range(len(inputs))]
    assert_same(results(formulas, *inputs), [x * 3 + 1 for x in inputs])


@pytest.mark.cpu_only
@pytest.mark.parametrize("defaults", [{}, {"default_fp": ti.f64, "default_ip": ti.i64}])
def test_types_do_not_follow_the_defaults(defaults):
    ti.init(**defaults)
    x, n = np.array([0.3, -2.5, 1e-3]), np.array([-7, 2**30, 9], np.int32)
    cases = [
        (lambda v, x, n: x(v) * 0.1, x * 0.1),
        (lambda v, x, n: np.float32(0.1) * x(v), np.float32(0.1) * x),
        (lambda v, x, n: n(v) * 4 // 3, n * 4 // 3),
        (lambda v, x, n: n(v) / 2, np.int32([-3, 2**29, 4])),
        (lambda v, x, n: n(v) % 4, n % 4),
        (lambda v, x, n: n(v) * 0.1, n.astype("f4") * np.float32(0.1)),
        (lambda v, x, n: n(v) + 2**40, n + np.int64(2**40)),
        (
            lambda v, x, n: (n(v) >> 1 ^ 5) & ~n(v) | 1 << v[0],
            (n >> 1 ^ 5) & ~n | np.int32([1, 2, 4]),
        ),
        (lambda v, x, n: ~(x(v) > 0) | (n(v) == 9), ~(x > 0) | (n == 9)),
        (lambda v, x, n: (x(v) > 0) + (n(v) > 0), np.int32([1, 1, 2])),
        (lambda v, x, n: x(v).astype("int8"), x.astype("i1")),
        (lambda v, x, n: cinn.cast(n(v), np.uint8) + 300, n.astype("u1") + np.int32(300)),
        (
            lambda v, x, n: cinn.select(x(v) < 0, np.inf, np.nan),
            np.float32([np.nan, np.inf, np.nan]),
        ),
        (lambda v, x, n: cinn.max(x(v), -np.inf, -1), np.maximum(x, -1)),
        (lambda v, x, n: cinn.Expr(v[0]) ** 2, np.int32([0, 1, 4])),
        (lambda v, x, n: (-2.0) ** v[0], np.float32([1, -2, 4])),
        (lambda v, x, n: n(v).astype("uint32") > -1, np.ones(3, bool)),
        (lambda v, x, n: (np.uint8(100) << v[0]) // 2, np.uint8([50, 100, 72])),
        (lambda v, x, n: 0.1, np.full(3, 0.1, "f4")),
    ]
    assert_same(results([each[0] for each in cases], x, n), [each[1] for each in cases])


@pytest.mark.cpu_only
def test_functions(rng):
    x = rng.uniform(0.1, 0.9, 9)
    same = "exp log log2 log10 sqrt sin cos tan tanh asin acos atan floor ceil round abs".split()
    cases = {getattr(cinn, name): getattr(np, name)(x) for name in same}
    cases[cinn.rsqrt], cases[cinn.sigmoid] = x**-0.5, 1 / (1 + np.exp(-x))
    cases[lambda a: cinn.atan2(a, -2)] = np.arctan2(x, -2)
    cases[lambda a: cinn.pow(a, 1.5) + a**-2] = x**1.5 + x**-2
    assert_same(results([lambda v, a, f=f: f(a(v)) for f in cases], x), cases.values(), 1e-14)
    odd, tests = np.float32([0, np.nan, -np.inf]), ["isnan", "isinf", "isfinite", "logical_not"]
    got = results([lambda v, a, f=f: getattr(cinn, f)(a(v)) for f in tests], odd)
    assert_same(got, [getattr(np, each)(odd) for each in tests])


@pytest.mark.cpu_only
def test_floats_are_not_rearranged():
    x = np.float32([np.inf, -0.0, 1e20])
    got = results([lambda v, a: a(v) * 0, lambda v, a: a(v) + 0, lambda v, a: 1 + a(v) - a(v)], x)
    want = np.float32([[np.nan, -0.0, 0], [np.inf, 0, 1e20], [np.nan, 1, 0]])
    assert str(np.array(got).tolist()) == str(want.tolist())


def test_only_the_chosen_side_is_evaluated():
    x = np.int32([4, 0, 2])
    formulas = [
        lambda v, a: cinn.select((v[0] >= 1) & (v[0] <= 3), a(v[0] - 1), -1),
        lambda v, a: cinn.select(cinn.logical_and(v[0] < 3, a(v) != 0), 8 // a(v), -1),
        lambda v, a: cinn.logical_or(v[0] >= 3, a(v) > 0),
    ]
    want = [np.int32([-1, 4, 0, 2, -1]), np.int32([2, -1, 4, -1, -1]), np.bool_([1, 0, 1, 1, 1])]
    assert_same(results(formulas, x, shape=(5,)), want)
    with pytest.raises(IndexError, match="index 3 is out of range for axis 0 of 'x0'"):
        results([lambda v, a: a(v[0] + 1)], x)


@pytest.mark.parametrize("dtype", ["float64", pytest.param("int16", marks=pytest.mark.cpu_only)])
def test_reductions(dtype, rng):
    x = rng.integers(-3, 3, (5, 19)).astype(dtype)
    k, none = cinn.Var(19, "k"), cinn.Var(0, "none")
    cases = {
        lambda v, a: cinn.reduce_sum(a(v[0], k.expr()), [k], 5) * 2: (x.sum(1, dtype) + 5) * 2,
        lambda v, a: cinn.reduce_mul(a(v[0], k) | 1 if dtype == "int16" else a(v[0], k), k): (
            (x | 1 if dtype == "int16" else x).prod(1, dtype)
        ),
        lambda v, a: cinn.reduce_max(a(v[0], k) - 9, k): x.max(1) - 9,
        lambda v, a: cinn.reduce_min(a(v[0], k) + 9, k): x.min(1) + 9,
        lambda v, a: cinn.reduce_all(a(v[0], k) > -3, k): (x > -3).all(1),
        lambda v, a: cinn.reduce_any(a(v[0], k) == v[0], k): (x.T == np.arange(5)).any(0),
        lambda v, a: cinn.reduce_sum(a(v[0], k) > 0, k): (x > 0).sum(1, "i4"),
        lambda v, a: cinn.reduce_sum(a(v[0], none), none): np.zeros(5, dtype),
        lambda v, a: cinn.reduce_sum(a(up := cinn.Var(v[0] + 1, "up"), 0), up): x[:, 0].cumsum(
            0, dtype
        ),
        lambda v, a: cinn.reduce_sum((e := a(v[0], k)) + cinn.reduce_max(e, k), k): (
            x.sum(1, dtype) + 19 * x.max(1)
        ),
    }
    assert_same(results(list(cases), x, shape=(5,)), cases.values())


def test_bounds_and_indices_may_be_data():
    starts, columns = np.int64([0, 2, 2, 5]), np.uint8([2, 0, 1, 1, 2])

    def row(v, starts, columns, x):
        k = cinn.Var(starts(v), starts(v[0] + 1), "k")
        return cinn.reduce_min(x(columns(k)), k)

    got = results([row], starts, columns, np.uint64([9, 4, 6]), shape=(3,))
    assert got[0].tolist() == [6, 2**64 - 1, 4]


@pytest.mark.parametrize(("dtype", "most"), [("f4", 10), ("f8", 22)])
def test_the_logarithm_of_a_power_is_whole(dtype, most):
    whole = np.arange(-most, most + 1)
    twos, tens = (np.array([float(base) ** int(k) for k in whole], dtype) for base in (2, 10))
    formulas = [lambda v, a, b: cinn.log2(a(v)), lambda v, a, b: cinn.log10(b(v))]
    assert_same(results(formulas, twos, tens), [whole.astype(dtype)] * 2)


def test_a_function_of_python_numbers_keeps_their_digits():
    factors = [cinn.sqrt(2), cinn.pow(3, 0.5), cinn.abs(-0.1), cinn.log10(1000), cinn.sigmoid(0.5)]
    wanted = [2**0.5, 3**0.5, 0.1, 3, 1 / (1 + np.exp(-0.5))]
    got = results([lambda v, a, c=c: c * a(v) for c in factors], np.ones(1))
    assert_same(got, [np.full(1, float(each)) for each in wanted], 1e-15)


def test_reductions_to_one_number(rng):
    x = rng.integers(0, 4, (70, 90)).astype("float16")
    i, j = cinn.Var(70, "i"), cinn.Var(1, 90, "j")
    formulas = [
        lambda v, a: cinn.reduce_sum(a(i, j), [i, j]),
        lambda v, a: cinn.reduce_max(a(i, j) - 5, [i, j]),
        lambda v, a: cinn.reduce_any(a(i, j) > 2, [i, j]),
    ]
    want = [np.float16(x[:, 1:].sum(dtype="f4")), np.float16(-2), np.True_]
    assert_same(results(formulas, x, shape=()), want)


def test_sizes_and_scalars_come_from_the_call(rng):
    n, m, gain = cinn.Var("n"), cinn.Var("m"), cinn.Var("gain", "float64")
    a, k = cinn.Placeholder("float64", "A", (n, m + 1)), cinn.Var(n, "k")
    mean = cinn.compute([], lambda v: cinn.reduce_sum(a(k, 0), k) / n, "mean")
    t = cinn.compute((n, m), lambda v: a(v) - mean(), "T")
    b = cinn.compute((n / 2, m), lambda v: gain * t[2 * v[0], v[1]], "B")
    fn = lowered(a, b, scalars=[m, gain])
    assert str(fn).startswith("function fn (_A, _B, m, gain)")
    for rows, columns in [(7, 3), (40, 33), (1, 0)]:
        x, y = rng.random((rows, columns + 1)), np.empty((rows // 2, columns))
        fn(x, y, gain=0.1, m=columns)
        assert_same([y], [0.1 * (x - x[:, 0].mean())[: rows - 1 : 2, :-1]], 1e-9)
    with pytest.raises(
        ValueError, match=r"'A' must have the shape \(n, \(m \+ 1\)\) with n = 1, m = 5"
    ):
        fn(x, y, 5, 0.1)
    with pytest.raises(ValueError, match="'A' uses 'm', which is neither among the scalar"):
        lowered(a)


def test_each_call_has_its_sizes_checked():
    n = cinn.Var("n")
    a = cinn.Placeholder("int32", "A", [cinn.Expr(n) + 1])
    fn = lowered(a, cinn.compute([cinn.Expr(n)], lambda v: a(v[0] + 1), "B"), scalars=[n])
    fn = copy.copy(fn)
    x, y = np.int32([1, 2, 3, 4]), np.zeros(3, "i4")
    for wrong in [(x, y, 2), (x, y[:2], 3), (x[:3], y, 3)]:
        for _ in range(2):
            x += 1
            fn(x, y, 3)
            assert y.tolist() == x[1:].tolist()
        with pytest.raises(ValueError, match="must have the shape"):
            fn(*wrong)


@pytest.mark.cpu_only
def test_long_and_shared_formulas():
    def squared_often(v, a):
        x = a(v)
        for _ in range(150):
            x = cinn.select(v[0] > 0, x * x, x * x + x) % 1009
        return x

    x = want = np.int32([2, 3])
    for _ in range(150):
        want = (want * want + want * np.int32([1, 0])) % 1009
    long_sum = lambda v, a: functools.reduce(operator.add, [a(v)] * 1500)  # noqa: E731
    assert_same(results([squared_often, long_sum], x), [want, 1500 * x])


@pytest.mark.cpu_only
def test_names_are_only_text():
    names = ["for", "ti", "i", "range", "a b\n)", "a_b", "é", "1", "", "t", "for"]
    tensors = [cinn.Placeholder("int32", "import os", 3)]
    for name in names:
        tensors.append(cinn.compute([3], lambda v: tensors[-1](v) + 1, name))
    stages = cinn.create_stages(tensors)
    for each in tensors[1:-1]:
        stages[each].compute_at(stages[tensors[-1]], 0)
    out = np.zeros(3, "i4")
    fn = cinn.lower("def #", stages, [tensors[0], tensors[-1]])
    fn(**{"import os": np.int32([1, 2, 3]), "for": out})
    assert out.tolist() == [12, 13, 14]


def test_any_array_that_a_kernel_takes():
    a = cinn.Placeholder(ti.f32, "A", [4])
    fn = lowered(a, cinn.compute([4], lambda v: a(v) * 2, "B"))
    field, own, plain = ti.field(ti.f32, 4), ti.ndarray(ti.f32, 4), array.array("f", [0] * 4)
    backwards = np.arange(8, dtype="f4")[::-2]
    methods = {name: getattr(backwards, name) for name in ("__dlpack__", "__dlpack_device__")}
    fn(type("Shapeless", (), methods)(), field)
    fn(field, own)
    fn(own, plain)
    assert plain.tolist() == [56, 40, 24, 8]


def test_wrong_arguments_change_nothing():
    a = cinn.Placeholder("float32", "A", (2, 3))
    fn = lowered(a, cinn.compute((2, 3), lambda v: a(v) + 1, "B"))
    good, out = np.ones((2, 3), "f4"), np.zeros((2, 3), "f4")
    fn(good, good.copy())
    for args, error, words in [
        (
            (np.ones((3, 3), "f4"), out),
            ValueError,
            r"'A' must have the shape \(2, 3\), but has \(3, 3\)",
        ),
        ((good[0], out), ValueError, r"'A' must have the shape \(2, 3\), but has \(3,\)"),
        ((good.astype("f8"), out), ValueError, "'A' must be a 2-D array of f32, but got .* f64"),
        ((good.tolist(), out), TypeError, "'A' must be an array"),
        ((out,), TypeError, r"takes the arguments \(A, B\), but got 1 by position"),
    ]:
        with pytest.raises(error, match=words):
            fn(*args)
    assert not out.any()


A, K = cinn.Placeholder("float32", "A", (4, 4)), cinn.Var(4, "k")


@pytest.mark.parametrize(
    "mistake, error, words",
    [
        (lambda: cinn.Placeholder("float", "A", [1]), ValueError, "the dtypes are bool, int8"),
        (lambda: cinn.Placeholder("int8", "A", [-1]), ValueError, "negative extent"),
        (lambda: cinn.Placeholder("int8", "A", [2.0]), TypeError, "a shape needs an integer"),
        (lambda: cinn.Placeholder("int8", "A", [K]), TypeError, "a shape is made of integers"),
        (lambda: A(0), IndexError, "needs 2 indices, but got 1"),
        (
            lambda: A(0, A(0, 0)),
            TypeError,
            r"an index needs an integer, but A\[0, 0\] is a float32",
        ),
        (lambda: A(0, 0) & 1, TypeError, "& needs an integer"),
        (lambda: max(A(0, 0), 1), TypeError, "has no value yet; use select"),
        (lambda: cinn.Expr(2**64), OverflowError, "64 bits"),
        (lambda: cinn.Var(4), TypeError, r"expected Var\(end, name\)"),
        (lambda: cinn.compute([4], lambda v: A), TypeError, "call it with indices"),
        (
            lambda: cinn.compute([4], lambda v: A(v[0], K), "B"),
            ValueError,
            "'k' is neither reduced",
        ),
        (lambda: cinn.reduce_sum(A(0, 0), [3]), TypeError, "a reduction needs axes"),
        (lambda: cinn.reduce_sum(A(K, K), [K, K]), ValueError, "repeated"),
        (lambda: lowered(cinn.compute([4, 4], A)), ValueError, "'A' is read, but is not among"),
        (lambda: lowered(A, A), ValueError, "repeated"),
        (lambda: lowered(A, scalars=[K]), TypeError, "a scalar argument is"),
        (lambda: cinn.create_stages([A(0, 0)]), TypeError, "expected a tensor"),
    ],
)
def test_mistakes(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


@pytest.mark.parametrize("unsigned", ["uint32", "uint64"])
@pytest.mark.parametrize(
    ("formula", "want"),
    [
        (lambda s, u: s < u, [1, 0]),
        (lambda s, u: u > -1, [1, 1]),
        (cinn.min, [-3, 5]),
        (cinn.max, [5, 9]),
    ],
)
def test_signed_and_unsigned_elements_are_ordered_by_value(unsigned, formula, want):
    s, u = cinn.Placeholder("int32", "S", [2]), cinn.Placeholder(unsigned, "U", [2])
    result = cinn.compute([2], lambda v: formula(s(v), u(v)), "R")
    out = np.zeros(2, result.dtype)
    ordered = cinn.lower("ordered", cinn.create_stages([result]), [s, u, result])
    ordered(np.int32([-3, 9]), np.array([5, 5], unsigned), out)
    assert out.tolist() == want
