"""Locals that change type. The reference is the same text, run as plain Python."""

import textwrap

import numpy as np
import pytest
from support import kernel_of

import treadle as ti

ODD = 123_456_789  # No f32 holds it.
FUNCS = """
def halved(s):
    digit = s % 10
    s /= 2
    return digit

def maybe_halved(s, c):
    if c:
        s /= 2
    return s
"""


def both(body, n_type="ti.i32"):
    """The body as a kernel, and as a Python function."""
    text = textwrap.indent(body.replace("; ", "\n"), "    ")
    funcs = FUNCS.replace("def ", "@ti.func\ndef ")
    head = f"@ti.kernel\ndef k(n: {n_type}, c: ti.i32) -> ti.f64:"
    names = {}
    exec(f"{FUNCS}\ndef k(n, c):\n{text}", names)
    return ti.kernel_from_source(f"{funcs}\n{head}\n{text}", {}), names["k"]


@pytest.mark.parametrize(
    "body",
    [
        "s = n; d = s % 10; s /= 2; return d",
        "s = n; d = (s ^ 5) >> 1; s = 0.5; return d",
        "s = n; t = s; s = 0.5; return t",
        "s = n; s += 2; t = s // 7; s *= 0.5; return t",
        "s = n; if c: s = 0.5; return s",
        "s = n; if c: s = 0.5; else: s &= 0xFFFFFF1; return s",
        "s = n; if c:;  d = s % 10;  s = 0.5;  s += d; return s",
        "s = 0; if c: s = 0.5; else: s = n; return s % 10",
        "s = 0; if c: s = 0.5; return s + n",
        "s = 1; if c: s = 0.5; t = s; return t * n",
        "s = 1; if c: s = 0.5; return max(s, n)",
        "s = 0; s += 0.5; s = n; return s % 10",
        "s = n; for i in range(c): s += 0.0 * i if i > 5 else 0; return s * (1 - min(c, 1))",
        "s = n; d = 0; w = 0; while w < 2:;  w += 1;  d += s % 10;  s = 0.5; return d",
        "s = 1; w = 0; while w < 17:;  w += 1;  s *= 3;  if c > 5: s = 0.5; return s",
        "s = 0; w = 0; while w < 3:;  w += 1;  s = s + n;  if c > 5: s = 0.5; return s",
        "s = 0; w = 0; while w < 3:;  w += 1;  if w == c: break;  s = n + w; if c > 2: s = 0.5; "
        "return s",
        "s = 0; for i in range(100): s += n // 100; d = s % 1000; s /= 100; return d",
        "return halved(n)",
        "return maybe_halved(n, c > 5) % 10",
        "s = c > 0; s += c > 1; s += n > 0; return s",
        "s = c > 0; for i in range(50): s += i > c; return s",
        "s = False; if c: s = n; return s",
        "s = c > 0; t = not s; s += 1; s += 0.5; return s + t",
    ],
)
def test_as_in_python(body):
    kernel, plain = both(body)
    for n in (ODD, -ODD, 7):
        for c in (0, 1, 2, 3):
            assert kernel(n, c) == plain(n, c), (n, c)


@pytest.mark.parametrize(
    "body",
    [
        "s = n; d = s % 10; s /= 2; return d",
        "s = n; d = s % 10; if c: s /= 2; return d",
        "s = n; if c: s = 0.5; return s",
        "s = 0; s += n; d = s & 255; s += 0.5; return d",
        "s = 0; for i in range(3):;  s += c;  s += 0.5; return s",
    ],
)
def test_64_bit_integers(body):
    kernel, plain = both(body, "ti.i64")
    for c in (0, 1):
        assert kernel(2**60 + 123, c) == float(plain(2**60 + 123, c))


@pytest.mark.parametrize("use", ["return s % 10", "return ti.i64(s)", "s //= 2; return s"])
def test_digits_of_a_64_bit_integer_that_may_be_a_float_are_refused(use):
    with pytest.raises(ti.CompileError, match="may hold a 64-bit integer or a float"):
        both(f"s = n; if c: s = 0.5; {use}", "ti.i64")[0](1, 0)


@pytest.mark.parametrize("use", ["t = s; return t - n", "s -= n; return s", "return s == n"])
def test_64_bit_integer_that_may_be_a_float_is_exact_or_an_error(use):
    kernel, plain = both(f"s = n + 1; if c: s = 0.5; {use}", "ti.i64")
    assert [kernel(2**52, c) for c in (0, 1)] == [plain(2**52, c) for c in (0, 1)]
    with pytest.raises(OverflowError, match="cannot reach 2"):
        kernel(2**60, 0)


def test_reduction_of_64_bit_integers_and_floats():
    body = "s = 0\nfor i in x:\n if i % 2: s += x[i]\n else: s += 0.5\nout[0] = s * 2"
    x, out = ODD + np.arange(1000), np.zeros(1)
    kernel_of("x, out", body)(x, out)
    assert out[0] == 2 * x[1::2].sum() + 500


def test_exit_from_a_static_loop_before_the_float_arrives():
    body = """\
s = 0
for k in ti.static(range(3)):
    if x[0] > k:
        s += x[1]
        if x[0] == k + 1:
            break
    if ti.static(k == 2):
        s = 0.5
out[0] = s"""
    out = np.zeros(1)
    for count, want in [(0, 0.5), (1, ODD), (2, 2 * ODD), (3, 3 * ODD), (4, 0.5)]:
        kernel_of("x, out", body)(np.int32([count, ODD]), out)
        assert out[0] == want


@pytest.mark.parametrize("index", ["1", "1 + i % 2"])
@pytest.mark.parametrize("length", [3, 12])
def test_vector_keeps_the_integers_in_its_other_components(length, index):
    body = f"""\
for i in x:
    v = ti.Vector([x[i]] * {length})
    digit = v[{index}] & 7
    v[{index}] = 0.5
    out[i] = v[0] % 1000 + v[{index}] + digit"""
    x, out = ODD + np.arange(37, dtype=np.int32), np.zeros(37)
    kernel_of("x, out", body)(x, out)
    assert out.tolist() == (x % 1000 + 0.5 + (x & 7)).tolist()


@pytest.mark.parametrize(
    "body",
    [
        "s = 0\nfor i in x: s += x[i]\nout[0] = s / x.shape[0] + 2 * s",
        "s = -1\nfor i in x: s = max(s, x[i])\nout[0] = s",
        "for i in x:\n s = i\n s /= 2\n out[i] = s * i",
        "for i in x:\n v = ti.Vector([i, i])\n v *= x[i]\n v = v * i\n out[i] = v.sum()",
    ],
)
def test_f32_serves_where_no_large_integer_is_left(body):
    x = np.ones(9, np.float32)
    assert "f64" not in kernel_of("x, out", body).inspect(x, x.copy(), stage="ir")


def test_components_that_a_branch_assigns_before_the_float_arrives():
    body = """\
for i in x:
    v = ti.Vector([1, 2, 3])
    if x[i] > 0:
        if x[i] % 2:
            v[1] = x[i]
            v[2] += 4
        if x[i] % 3 == 0:
            v[0] = 0.5
    out[i] = v.sum()"""
    x, out = np.int32([0, ODD, ODD + 1, ODD + 2]), np.zeros(4)
    kernel_of("x, out", body)(x, out)
    assert out.tolist() == [6, ODD + 7.5, 6, ODD + 10]


def test_truth_value_is_one_until_it_counts():
    out = np.zeros(2, np.int32)
    kernel_of("out", "s = out[0] == 0\nout[0] = ~s\ns += 4\nout[1] = s")(out)
    assert out.tolist() == [0, 5]


@pytest.mark.parametrize(
    ("start", "update", "want"),
    [
        (0, "s += x[i]", 6_000_000_000),
        (0, "s = max(s, x[i])", 3_000_000_000),
        (-1, "s = max(s, x[i])", 3_000_000_000),
        (-1, "s = min(s, x[i])", -1),
    ],
)
def test_literal_widens_for_u32(start, update, want):
    out = np.zeros(1, np.int64)
    body = f"s = {start}\nfor i in x: {update}\nout[0] = s"
    kernel_of("x, out", body)(np.uint32([3_000_000_000] * 2), out)
    assert out[0] == want


@pytest.mark.parametrize(("n_type", "n"), [("ti.u32", 4_000_000_000), ("ti.i64", 2**40 + 1)])
@pytest.mark.parametrize(
    "start",
    [
        "s = 0; t = s",
        "s = 0; r = s; t = 2 * r + 1",
        "s = 0; s += 3; t = -s",
        "t = 0 if c else 1",
        "s = 5; t = s if c else s // 2",
    ],
)
def test_value_made_of_literals_widens_as_they_do(start, n_type, n):
    kernel, plain = both(f"{start}; t += n; return t", n_type)
    assert [kernel(n, c) for c in (0, 1)] == [plain(n, c) for c in (0, 1)]


@pytest.mark.parametrize("start", ["s: ti.i32 = 0; t = s", "s = 0; t = ti.i32(s)", "t = 0 + c"])
def test_value_with_a_stated_type_keeps_it(start):
    assert both(f"{start}; t += n; return t", "ti.u32")[0](2**32 - 1, 0) == -1


@pytest.mark.parametrize("start", ["s = -1", "s = 0; s -= 1", "s = 0; s = c"])
def test_no_type_holds_negative_numbers_and_u64(start):
    with pytest.raises(ti.CompileError, match="'s' may be negative and is given a u64"):
        both(f"{start}; if c: s = n; return s", "ti.u64")[0](1, 0)


def test_count_widens_for_u64():
    kernel, plain = both("s = 0; s += 1; s += n; s -= 1; return s", "ti.u64")
    assert kernel(2**63, 0) == plain(2**63, 0)
