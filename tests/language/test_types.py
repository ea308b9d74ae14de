"""Literals, promotion, casts, operators, and the types that locals take."""

import math

import numpy as np
import pytest
from support import Arr1, kernel_of

import treadle as ti

INTEGERS = [ti.i8, ti.u8, ti.i16, ti.u16, ti.i32, ti.u32, ti.i64, ti.u64]


def evaluate(expression, result="ti.f64", **arguments):
    """Returns the expression's value for NumPy scalars, each passed as its own type."""
    params = ", ".join(f"{name}: {name}_type" for name in arguments)
    env = {f"{name}_type": ti.types.resolve(value.dtype) for name, value in arguments.items()}
    text = f"def k({params}) -> {result}:\n    return {expression}"
    return ti.kernel_from_source(text, {"math": math, **env})(**arguments)


@pytest.mark.parametrize("dtype", [ti.u1, *INTEGERS, ti.f32, ti.f64], ids=str)
def test_each_type_passes_through_an_argument_an_array_and_a_result(dtype):
    @ti.kernel
    def k(value: dtype, out: ti.types.ndarray(dtype, 0)) -> dtype:
        out[None] = value
        return out[()]

    limits = np.finfo if dtype.dtype.kind == "f" else np.iinfo
    ends = (False, True) if dtype is ti.u1 else (limits(dtype.dtype).min, limits(dtype.dtype).max)
    for value in ends:
        out = np.ones((), dtype.dtype)
        assert k(value, out) == value == out


@pytest.mark.parametrize(
    "expression",
    "7//2 -7//2 7%-3 -7.5%2 7.5//-2 1/3 2**-2 -2**2 2**3**2 2**100>>98 ~5&0xF_F|0b11^0o17 1<2<3 "
    "1<2>3 3.0==3 1e3+.5+1. True+True int(-2.7) round(2.5) round(0.125,2) pow(3,4,5) abs(-2) "
    "min(3,1,2) max([1,2.5]) max((1,-3),key=abs) sum([1,2],4) len((1,2)+(3,)) len(3*[0]) "
    "(1,2,3)[::-1][0] math.hypot(3,4) float('-inf') float('1.5')".split(),
)
def test_constants_combine_as_in_python(expression):
    assert evaluate(expression) == eval(expression)


def test_constant_floats_divide_as_in_python_at_zero_and_infinity():
    for a, b in [(0.5, -math.inf), (-0.5, math.inf), (-0.0, 2), (4.0, -2), (1.7, 0.1), (-1, -3)]:
        for operator in ("//", "%"):
            expression = f"float('{a}') {operator} float('{b}')"
            assert repr(evaluate(expression)) == repr(eval(expression)), expression


@pytest.mark.parametrize(
    "expression",
    [
        *"a+b a-b a*b a//b a%b b%a a&b a|b a^b ~a -a +a a<<b a>>b a**b abs(a) min(a,b,0)".split(),
        *["a < b < 5", "a < 0 > b", "not a", "a if a > b else b", "a in (1, -17)", "sum((a, b))"],
        *["a and b", "a or b", "0 or a", "a + 17 or b", "a > 0 and b", "a + 17 and b // (a + 17)"],
        *["a < 0 and b > 0", "not (a and b - 3)", "1 if a and b or 0 else 2", "a and 100 // b"],
        *["b not in [3]", "a > 0 or b > 0", "any([a > 0, b > 9])", "all((a, b))", "(c := a) + c"],
    ],
)
def test_integer_operators_agree_with_python(expression):
    got = evaluate(expression, "ti.i64", a=np.int32(-17), b=np.int32(3))
    assert got == eval(expression, {"a": -17, "b": 3})


@pytest.mark.parametrize(
    ("expression", "x", "want"),
    [
        ("x * 0.1", np.float64(3), 3 * 0.1),
        ("x * 0.1", np.float32(3), np.float32(3) * np.float32(0.1)),
        ("x * (0.1 if x > 0 else 0.2)", np.float64(3), 3 * 0.1),
        ("x * (0.1 if x > 0 else 0)", np.float64(3), 3 * 0.1),
        ("x * ti.sqrt(2.0)", np.float64(3), 3 * math.sqrt(2)),
        ("max(x, 0.1)", np.float64(0), 0.1),
        ("ti.cast(0.1, ti.f64)", np.int32(0), 0.1),
        ("ti.f64(0.1)", np.int32(0), 0.1),
        ("ti.f32(0.1)", np.int32(0), np.float32(0.1)),
        ("x == 0.1", np.float32(0.1), 1),
        ("x * 0.1", np.int32(3), np.float32(3) * np.float32(0.1)),
        ("x / 3", np.int32(1), np.float32(1) / np.float32(3)),
        ("x / 3", np.int64(2**40 + 1), (2**40 + 1) / 3),
        ("x / ti.i32(16777217)", np.float64(1), 1 / 16777217),
        ("x + 2**40", np.int32(1), 2**40 + 1),
        ("x + 1", np.int32(2**31 - 1), -(2**31)),
        ("x & 0xFFFFFFFF", np.uint32(2**32 - 1), 2**32 - 1),
        ("x * 2654435761", np.uint32(7), 7 * 2654435761 % 2**32),
        ("x + ti.i32(-2)", np.uint32(1), 2**32 - 1),
        ("x + ti.f32(0)", np.int64(2**24 + 1), 2**24),
        ("x + x", np.True_, 2),
        ("x ** -2", np.float64(4), 1 / 16),
        ("x ** 0.5", np.int32(16), 4),
        ("x // 2", np.float32(-7.5), -4),
        ("x % 2", np.float64(-7.5), 0.5),
        ("ti.raw_div(x, 2) * 10 + ti.raw_mod(x, 2)", np.int32(-7), -31),
        ("ti.bit_shr(x, 28)", np.int32(-1), 15),
        ("ti.popcnt(x)", np.int64(-1), 64),
        ("ti.round(x)", np.float32(2.5), 3),
        ("ti.floor(x, ti.i32) * 10 + ti.ceil(x, dtype=int)", np.float32(-1.5), -21),
        ("ti.select(x, 1, 2.5)", np.float32(0), 2.5),
        ("int(x)", np.float32(-2.7), -2),
        ("int(x)", np.float32(1e20), 2**31 - 1),
        ("ti.u8(x)", np.float64(-5), 0),
        ("ti.i64(x)", np.float64("nan"), 0),
        ("ti.i8(x)", np.int32(200), -56),
        ("bool(x)", np.int32(256), 1),
        ("ti.bit_cast(x, ti.u32)", np.float32(1), 0x3F800000),
        ("ti.bit_cast(ti.bit_cast(0x7F800001, ti.f32), ti.i32) + x", np.int32(0), 0x7F800001),
    ],
)
def test_type_of_an_expression(expression, x, want):
    assert evaluate(expression, x=x) == float(want)


@pytest.mark.parametrize("name", "sqrt exp log sin cos tan asin acos tanh floor ceil".split())
def test_each_maths_function_is_the_one_named(name):
    want = pytest.approx(getattr(math, name)(0.625), rel=1e-14)
    assert evaluate(f"ti.{name}(x)", x=np.float64(0.625)) == want
    assert evaluate(f"ti.{name}(0.625)") == want
    assert getattr(ti, name)(0.625) == want


@pytest.mark.parametrize("name", ["round", "ti.round"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_rounding_is_the_same_for_constants_at_run_time_and_in_python(name, dtype):
    values = [0.5, 1.5, 2.5, -0.5, -2.5, 2.75, float(np.nextafter(dtype(0.5), dtype(0)))]
    want = [round(value) for value in values] if name == "round" else [1, 2, 3, -1, -3, 3, 0]
    body = f"""\
for i in x:
    x[i] = {name}(x[i])
for k in ti.static(range(7)):
    constants[k] = {name}(values[k])"""
    x, constants = np.array(values * 9, dtype), np.zeros(7)
    kernel_of("x, constants", body, values=values)(x, constants)
    assert x.tolist() == want * 9
    assert constants.tolist() == want == [eval(name)(value) for value in values]
    if name == "ti.round":
        assert list(ti.round(ti.Vector(values, dtype))) == want


def test_locals_widen_to_what_is_assigned():
    @ti.kernel
    def k(x: Arr1, big: ti.i64) -> tuple[ti.f64, ti.f64, ti.i64, ti.f64]:
        half = 0
        half += 0.5
        count = 0
        previous, latest = 0.0, 0.0
        ti.loop_config(serialize=True)
        for i in x:
            previous = latest
            latest = x[i]
            count += big
        third = 1
        third /= big
        return half, previous, count, third

    assert k(np.array([0.1, 0.2]), 2**40) == (0.5, 0.1, 2**41, 2.0**-40)


def test_annotated_and_narrow_locals_keep_their_types():
    @ti.kernel
    def k(x: ti.f64, byte: ti.u8) -> tuple[ti.f64, ti.f64, ti.f64, ti.i32]:
        whole: ti.i32 = 0
        whole += x
        single: ti.f32 = 0
        single = x
        double: ti.f64 = 0.1
        small = byte
        small += 200
        return whole, single, double, small

    assert k(2.1, 100) == (2, float(np.float32(2.1)), 0.1, 44)


@pytest.mark.parametrize("op", "+ - * // % ** << >> & | ^".split())
def test_augmented_assignment(op):
    k = ti.kernel_from_source(f"""
        def k(x: ti.types.ndarray(), b: int) -> int:
            a = x[0]
            a {op}= b
            for i in x:
                x[i] {op}= b
            return a
    """)
    x = np.arange(-20, 20, dtype=np.int32)
    want = [eval(f"({v}) {op} 3") for v in x]
    assert k(x, 3) == want[0]
    assert x.tolist() == want


def test_default_types_follow_init():
    @ti.kernel
    def k(x: float, n: int) -> tuple[float, int, float]:
        tenth = 0.1
        return x * tenth, n * n, 1 / n

    single = np.float32
    assert k(3, 3 << 15) == (single(3) * single(0.1), 2**30, single(1) / single(3 << 15))
    ti.init(default_fp=ti.f64, default_ip=ti.i64)
    assert k(3, 3 << 15) == (3 * 0.1, 9 * 2**30, 1 / (3 << 15))
    assert (ti.field(float, 1).dtype, ti.field(int, 1).dtype) == (ti.f64, ti.i64)


def test_loop_with_64_bit_bounds():
    @ti.kernel
    def k(begin: ti.i64) -> ti.i64:
        total = 0
        for i in range(begin, begin + 100):
            total += i
        return total

    assert k(2**40) == sum(range(2**40, 2**40 + 100))


def test_a_type_tells_its_name_and_sign():
    assert ti.u16.to_string() == "u16"
    signed = [ti.types.is_signed(each) for each in (ti.i8, ti.f32, ti.u1, ti.u64)]
    assert signed == [True, True, False, False]


def test_local_that_only_names_a_literal_loses_nothing_beside_an_f64():
    @ti.kernel
    def k(x: ti.f64, y: ti.f32) -> (ti.f64,) * 6:
        step, pull = 0.1, ti.Vector([0.0, -9.8])
        stated: ti.f32 = 0.1
        changed = 0.1
        changed += y
        return x * step, (x * pull).y, y * step, x * stated, x * ti.f32(step), x * changed

    tenth = np.float32(0.1)
    rounded = 3 * float(tenth)
    assert k(3, 3) == (3 * 0.1, 3 * -9.8, 3 * tenth, rounded, rounded, 3 * float(tenth + 3))


def test_run_time_index_of_a_local_table_of_literals():
    @ti.kernel
    def k(out: ti.types.ndarray()):
        for i in out:
            table = ti.Vector([0.5 * k for k in ti.static(range(12))])
            out[i] = table[i]

    out = np.zeros(12)
    k(out)
    assert out.tolist() == [0.5 * k for k in range(12)]


@pytest.mark.cpu_only
def test_long_loop_whose_bounds_are_worked_out():
    @ti.kernel
    def last_position(n: ti.i32, m: ti.i32) -> ti.i64:
        last: ti.i64 = -1
        for i, j in ti.ndrange((n + 1) // 2, max(m, 1)):
            if i == (n - 1) // 2:
                last = max(last, i * m + j)
        return last

    assert last_position(5, 7) == 20
    assert last_position(100_000, 44_000) == 50_000 * 44_000 - 1
