"""Complex numbers and arrays of them, against NumPy."""

import cmath
import pickle

import numpy as np
import pytest

import treadle as ti
from treadle.math import vec2

PARTS = np.random.default_rng(0).normal(size=(4, 101))
NAMES = {"np": np, "cmath": cmath, "TURN": 0.6 + 0.8j}


@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [(np.complex64, 3e-6), pytest.param(np.complex128, 1e-14, marks=pytest.mark.cpu_only)],
)
@pytest.mark.parametrize(
    "expression",
    [
        "(a + b) * 2 - (1 - a) * 0.1j",
        "-a * +b * TURN",
        "a / b + a / 3 + 2 / b",
        "a**2 + a**-3 + a**0",
        "a**b",
        "a**0.3 + 2**b",
        "abs(a) + a.conjugate() * b.real - b.imag.conjugate()",
        "ti.exp(a) + cmath.exp(1j * b.real)",
        "ti.sqrt(a)",
        "ti.log(a)",
        "ti.sin(a) + 2 * ti.cos(b)",
        "cmath.rect(a.real, cmath.phase(b))",
        "complex(a.imag, 0.1) + complex(a, b)",
        "a if a.real > 0 else 1",
        "(a == a) + 2 * (a != b) + 4 * (a == a.real) + (8 if a else 0)",
    ],
)
def test_arithmetic(expression, dtype, tolerance):
    kernel = ti.kernel_from_source(
        f"""
        def k(x: ti.types.ndarray(), y: ti.types.ndarray(), out: ti.types.ndarray()):
            for i in x:
                a, b = x[i], y[i]
                out[i] = {expression}
        """,
        NAMES,
    )
    x, y = (PARTS[::2] + 1j * PARTS[1::2]).astype(dtype)
    out = np.empty_like(x)
    kernel(x, y, out)
    names = {**NAMES, "ti": cmath}
    expected = [
        eval(expression, {**names, "a": complex(a), "b": complex(b)})
        for a, b in zip(x, y, strict=True)
    ]
    np.testing.assert_allclose(out, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    "z", [3e30 + 4e30j, 3e-30 - 4e-30j, -4 + 0j, complex(-4, -0.0), 0j, 9 + 0j, -1 + 1e-10j]
)
def test_extreme_operands(z):
    @ti.kernel
    def run(z: complex) -> tuple[float, complex, complex]:
        return abs(z), ti.sqrt(z), z / (z + (z == 0))

    size, root, ratio = run(z)
    expected = [abs(z), cmath.sqrt(z).real, cmath.sqrt(z).imag, z != 0]
    np.testing.assert_allclose([size, root.real, root.imag, ratio], expected, rtol=1e-6)


def test_updates_and_reductions():
    @ti.kernel
    def run(
        z: ti.types.ndarray(np.complex128, 1), bins: ti.types.ndarray(), by: np.complex128
    ) -> np.complex128:
        total = 0j
        for i in z:
            z[i] *= by
            total += z[i]
            bins[i * i % 3] -= z[i]
        total += 1
        return total

    z, bins = np.arange(30_000) * (1 + 2j), np.zeros(3, complex)
    expected = z * 1j
    assert run(z[::-1], bins, 1j) == expected.sum() + 1
    assert np.array_equal(z, expected)
    assert bins.sum() == -expected.sum()


def test_escape_counts():
    def escape(c):
        z, count = 0j, 0
        while abs(z) <= 2 and count < 30:
            z = z * z + c
            count += 1
        return count

    @ti.kernel
    def run(points: ti.types.ndarray(), counts: ti.types.ndarray()):
        for i, j in points:
            counts[i, j] = escape(points[i, j])

    points = np.linspace(-2, 1, 9)[:, None] + 1j * np.linspace(-1, 1, 7)
    counts = np.zeros(points.shape, int)
    run(points, counts)
    assert counts.tolist() == np.vectorize(escape)(points).tolist()


def test_a_complex_array_is_also_an_array_of_pairs():
    @ti.kernel
    def swap(z: ti.types.ndarray(vec2, 2)):
        for i, j in z:
            z[i, j] = z[i, j].yx

    z = np.complex64([[1 + 2j, 3j], [4, 5]])
    swap(z.T[:1])
    assert z.tolist() == [[2 + 1j, 3j], [4j, 5]]


@pytest.mark.parametrize(
    "table", [[1, 1j, -1, -1j], [1j**k for k in range(20)], 1j ** np.arange(4)]
)
def test_a_table_of_complex_numbers(table):
    @ti.kernel
    def run(k: int) -> complex:
        return table[k] + table[1]

    assert run(2) == pytest.approx(-1 + 1j)


def test_fields_of_complex_numbers():
    wave, copied = ti.field(np.complex128, 3), ti.ndarray(complex, 3)
    wave.from_numpy(np.array([1, 2j, 0.1j]))
    wave[0] += 1j

    @ti.kernel
    def turn(out: ti.types.ndarray()):
        for i in wave:
            wave[i] *= 1j
            out[i] = wave[i]

    turn(copied)
    assert np.asarray(pickle.loads(pickle.dumps(wave))).tolist() == [-1 + 1j, -2, -0.1]
    assert copied[:2].tolist() == [-1 + 1j, -2]


def test_printing(capsys):
    @ti.kernel
    def show(z: complex):
        print(z, f"{z:.1f}", 2 - 1j)

    show(1.5 - 2j)
    ti.sync()
    assert capsys.readouterr().out == "(1.5-2j) (1.5-2.0j) (2-1j)\n"


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("x[0] = z", "this is a complex number"),
        ("x[0] += z", "this is a complex number"),
        ("x[0] = z < 1", "not defined for complex"),
        ("x[0] = float(z)", "this is a complex number"),
        ("z.real = 1", "cannot be assigned"),
        ("w = z * ti.Vector([1, 2])", "cannot be combined"),
    ],
)
def test_no_part_is_lost_silently(statement, message):
    kernel = ti.kernel_from_source(f"def k(x: ti.types.ndarray(), z: complex): {statement}")
    with pytest.raises(ti.CompileError, match=message):
        kernel(np.zeros(1), 1j)


def test_a_conversion_keeps_the_side_of_a_cut():
    @ti.kernel
    def root(imag: float) -> complex:
        return cmath.sqrt(complex(-4, imag))

    assert [root(0.0), root(-0.0)] == [2j, -2j]


@pytest.mark.parametrize("value", [None, "2j", [1j]])
def test_an_argument_that_is_no_number_is_named(value):
    with pytest.raises(TypeError, match="argument 'z' must be a complex number"):
        ti.kernel_from_source("def k(z: complex): pass", {})(value)
