"""print and assert."""

import numpy as np
import pytest
from support import Arr1

import treadle as ti

VALUES = {"n": -42, "x": 0.1, "big": 2**64 - 1, "flag": True}
TEXTS = {"name": "é%s", "shape": (3, 4), "table": {"a:b}": 1}}

ARGUMENTS = r"""

n, x, big, int(flag)
n, x, sep=", ", end="!\n"
x * 1e17, x * 1e-4, x * 10, -x * 0, x * 1e308 * 100
"100% of %d %s %n", 'say "hi"', "it's", "back\\slash\ttab", r"\n", "\u00e9\x41\101" "joined"
'''three "quotes"'''
None, True, 3, 2.5, 2**40, name, (n, x), [n, [1]], (n,), ()
f"{n} {x} {{braces}} {n + 1}% {name} {table['a:b}']}"
f"{n:d}|{n:6d}|{n:<6}|{n:06d}|{-n:+d}|{-n:x}|{big:X}|{big:d}|{n:.1f}"
f"{x:.3f}|{x:10.2e}|{x:<8.2f}|{x:g}|{x:+.0f}"
f"{n=} {x = :.2f} {n != 1:d} {n!r}"
f"{name:6}|{name:>6}|{name:<2s}|"
"{} {:.2f} {{}}".format(n, x), "{1} {0} {1}".format(n, x), "{a:4d} {} {b}".format(x, a=n, b=name)
"%d%% %5.2f %s %s|%-5d|%6s|%-6s|" % (n, x, x, name, n, name, name), "%i" % n
"%d x %d" % shape, len(name)
"n is " + f"{n}" + "."
*range(100)
""".split("\n")[1:-1]


@pytest.mark.parametrize("at_run_time", [True, False])
@pytest.mark.parametrize("arguments", ARGUMENTS)
def test_prints_as_python_does(arguments, at_run_time, capsys):
    eval(f"print({arguments})", VALUES | TEXTS)
    want = capsys.readouterr().out
    params = "n: int, x: ti.f64, big: ti.u64, flag: bool" if at_run_time else ""
    k = ti.kernel_from_source(f"def k({params}): print({arguments})", VALUES | TEXTS)
    k(**VALUES if at_run_time else {})
    assert capsys.readouterr().out == want


def test_f32_prints_its_shortest_form_and_a_run_time_bool_as_a_digit(capsys):
    ti.kernel_from_source("def k(x: ti.f32): print(x, x / 3, x > 0)")(0.1)
    assert capsys.readouterr().out == f"0.1 {np.float32(0.1) / np.float32(3)!s} 1\n"


def test_an_integer_takes_the_formats_of_c(capsys):
    text = 'def k(n: int, u: ti.u32): print(f"{n:.4d}|{n:7.3i}|{u:u}|{u:.9x}|{5:.2d}")'
    ti.kernel_from_source(text)(-42, 2**32 - 1)
    assert capsys.readouterr().out == "-0042|   -042|4294967295|0ffffffff|05\n"


def test_a_precision_alone_counts_decimals(capsys):
    ti.kernel_from_source('def k(x: float, n: int): print(f"{x:.2}|{n:.3}")')(120.5, 7)
    assert capsys.readouterr().out == "120.50|007\n"


def test_lines_from_a_parallel_loop_are_whole(capsys):
    @ti.kernel
    def k(n: int):
        print("start")
        for i in range(n):
            if i % 1000 == 7:
                print("at", i, "of", n)
        print("end")

    k(200_000)
    first, *lines, last = capsys.readouterr().out.splitlines()
    assert (first, last) == ("start", "end")
    assert sorted(lines) == sorted(f"at {i} of 200000" for i in range(7, 200_000, 1000))


@pytest.mark.parametrize(
    ("message", "want"),
    [
        ("", "the assertion failed\n"),
        (", \"100% 'sure' %s\"", "failed: 100% 'sure' %s\n"),
        (', f"x[{i}] is {x[i]:.1f}"', "failed: x[70] is -2.0\n"),
        (', "x[%d] is %f" % (i, x[i])', "failed: x[70] is -2.000000\n"),
    ],
)
def test_assert(message, want):
    k = ti.kernel_from_source(
        f"def k(x: Arr1):\n    for i in x:\n        assert x[i] > 0{message}", {"Arr1": Arr1}
    )
    x = np.ones(100)
    k(x)
    x[70] = -2
    with pytest.raises(AssertionError, match=":3:") as caught:
        k(x)
    assert want in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        'f"{x:n}"',
        'f"{x:d}"',
        'f"{x:99999f}"',
        'f"{x:.{3}f}"',
        '"%n" % x',
        '"%" % x',
        '"{".format(x)',
    ],
)
def test_unsupported_format_is_refused(text):
    with pytest.raises(ti.CompileError, match=r"format|placeholder"):
        ti.kernel_from_source(f"def k(x: float): print({text})")(1)
