"""ti.math and the decompositions, which are written in the kernel language."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import kernel_of, run_command

import treadle as ti
import treadle.math as tm

X, N = np.array([0.6, -1.8, 2.25]), np.array([0.0, 0.8, 0.6])
Z, U = complex(*X[:2]), complex(*N[1:])


def turn(axis, angle):
    """Rodrigues' formula, for a row vector in homogeneous coordinates."""
    k = np.cross(np.eye(3), axis / np.linalg.norm(axis))
    whole = np.eye(4)
    whole[:3, :3] = (np.eye(3) + np.sin(angle) * k + (1 - np.cos(angle)) * k @ k).T
    return whole


def parts(*numbers):
    return [[z.real, z.imag] for z in numbers]


T = np.clip((X + 1) / 3, 0, 1)
EYE = np.eye(3)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (
            "[mix(x, n, 0.25), clamp(x, 0, 1), step(0.6, x), sign(n)]",
            [0.75 * X + N / 4, X.clip(0, 1), X >= 0.6, np.sign(N)],
        ),
        ("[fract(x), mod(x, 2), smoothstep(-1, 2, x)]", [X % 1, X % 2, T * T * (3 - 2 * T)]),
        ("[log2(abs(x)), degrees(x), radians(x)]", [np.log2(abs(X)), np.degrees(X), np.radians(X)]),
        (
            "[isnan(sqrt(x)), isinf(x / n), clz(ivec3(0, 1, 256))]",
            [[0, 1, 0], [1, 0, 0], [32, 31, 23]],
        ),
        (
            "[dot(x, n), length(x), distance(x, n), pi]",
            [X @ N, np.linalg.norm(X), np.linalg.norm(X - N), np.pi],
        ),
        (
            "[cross(x, n), normalize(x), reflect(x, n)]",
            [np.cross(X, N), X / np.linalg.norm(X), X - 2 * (X @ N) * N],
        ),
        (
            "[refract(vec2(0.6, -0.8), vec2(0, 1), eta) for eta in (0.5, 2)]",
            [[0.3, -(0.91**0.5)], [0, 0]],
        ),
        ("rot_by_axis(x, 0.3)", turn(X, 0.3)),
        ("rotation3d(0.1, 0.2, n.z)", turn(EYE[2], 0.2) @ turn(EYE[0], 0.1) @ turn(EYE[1], 0.6)),
        ("translate(*x) @ scale(1, 2, 3) @ eye(4) @ vec4(1)", [*(X + np.arange(1, 4)), 1]),
        ("rotation2d(x.x) @ vdir(1)", [np.cos(1.6), np.sin(1.6)]),
        ("[cmul(x.xy, n.yz), cdiv(x.xy, n.yz), cinv(x.xy)]", parts(Z * U, Z / U, 1 / Z)),
        (
            "[cexp(x.xy), clog(x.xy), csqrt(x.xy), cpow(x.xy, 1.5)]",
            parts(np.exp(Z), np.log(Z), Z**0.5, Z**1.5),
        ),
    ],
)
def test_math(expression, expected):
    ti.init(default_fp=ti.f64)
    result = ti.types.MatrixType(*np.shape(expected), dtype=ti.f64)
    text = f"def k(x: vec3, n: vec3) -> result:\n    return {expression}"
    kernel = ti.kernel_from_source(text, vars(tm) | {"result": result})
    assert_allclose(kernel(X, N).to_numpy(), expected, atol=1e-12)


def hard_matrices(n, rng):
    a = rng.normal(size=(200, n, n))
    a[:5] = np.zeros((n, n)), np.eye(n), -np.eye(n), np.ones((n, n)), np.eye(n)[::-1]
    a[5:20, :, 0] = a[5:20, :, 1]
    a[20:40] = np.eye(n) + 1e-4 * a[20:40]
    a[40:45] *= 1e25
    a[45:50] *= 1e-25
    return a


def decomposed(call, a, dtype, count):
    """Runs `call` on each matrix. Returns them and the results, each scaled like its matrix."""
    matrices = ti.Matrix.field(*a.shape[1:], dtype, len(a))
    out = ti.Matrix.field(*a.shape[1:], dtype, (count, len(a)))
    matrices.from_numpy(a)

    @ti.kernel
    def k():
        for i in matrices:
            for c, result in ti.static(enumerate(call(matrices[i]))):
                out[c, i] = result

    k()
    return out.to_numpy(float)


def transposed(a):
    return a.transpose(0, 2, 1)


PRECISIONS = [(ti.f32, 5e-6), (ti.f64, 1e-13)]


@pytest.mark.parametrize("n", [2, 3])
@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
def test_svd(n, dtype, tolerance, rng):
    a = hard_matrices(n, rng)
    size = abs(a).max((1, 2), keepdims=True) + 1e-300
    u, sigma, v = decomposed(ti.svd, a, dtype, 3)
    assert abs((u @ sigma @ transposed(v) - a) / size).max() < tolerance
    values = np.linalg.svd(a / size, compute_uv=False)
    assert abs(abs(sigma / size) - values[:, None] * np.eye(n)).max() < tolerance
    for turn in (u, v):
        assert abs(turn @ transposed(turn) - np.eye(n)).max() < tolerance
    assert np.linalg.det([u, v] if n == 3 else v).min() > 0


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_log2_of_a_power_of_two_is_whole(dtype):
    x = np.ldexp(1.0, np.arange(-120, 121)).astype(dtype)
    kernel_of("x", "for i in x: x[i] = ti.math.log2(x[i])")(x)
    assert x.tolist() == list(range(-120, 121))
    kernel_of("x", "x[0] = ti.static(ti.math.log2(10.0))")(x)
    assert_allclose(x[0], np.log2(10), rtol=np.finfo(dtype).eps)


@pytest.mark.parametrize("n", [2, 3])
def test_svd_of_a_body_at_rest_does_not_shrink_it(n, rng):
    """Plasticity rebuilds a deformation from its factors at every step."""
    a = np.eye(n) + 1e-9 * rng.normal(size=(50, n, n))
    u, sigma, v = decomposed(ti.svd, a, ti.f32, 3)
    assert abs(np.float64(u) @ sigma @ transposed(v) - a).max() < 2e-8


@pytest.mark.parametrize("n", [2, 3])
def test_polar_decompose(n, rng):
    a = rng.normal(size=(50, n, n))
    r, s = decomposed(ti.polar_decompose, a, ti.f64, 2)
    assert_allclose([r @ s, s], [a, transposed(s)], atol=1e-12)
    assert abs(r @ transposed(r) - np.eye(n)).max() < 1e-12


@pytest.mark.parametrize("n", [2, 3])
@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
def test_sym_eig(n, dtype, tolerance, rng):
    @ti.func
    def call(a):
        values, vectors = ti.sym_eig(a)
        return ti.Matrix.rows([values] * n), vectors

    a = hard_matrices(n, rng)
    a += transposed(a)
    size = abs(a).max((1, 2), keepdims=True) + 1e-300
    values, vectors = decomposed(call, a, dtype, 2)
    expected = np.linalg.eigvalsh(a / size)[:, :: 1 if n == 3 else -1]
    assert abs((values / size)[:, 0] - expected).max() < tolerance
    assert abs(((vectors * values) @ transposed(vectors) - a) / size).max() < tolerance


@pytest.mark.parametrize("a", [[[1, 2], [3, 4]], [[1, -2], [3, 2]], [[2, 0], [0, 2]]])
def test_eig(a):
    @ti.kernel
    def k(a: tm.mat2) -> tuple[tm.mat2, ti.types.matrix(4, 2, float)]:
        return ti.eig(a)

    pairs, columns = (each.to_numpy() for each in k(a))
    values, vectors = pairs @ [1, 1j], columns[::2] + 1j * columns[1::2]
    assert_allclose(vectors * values @ np.linalg.inv(vectors), a, atol=1e-5)


@pytest.mark.parametrize("n", [2, 3, 5])
def test_solve(n, rng):
    vector = ti.types.vector(n, ti.f64)

    @ti.kernel
    def k(a: ti.types.matrix(n, n, ti.f64), b: vector) -> vector:
        return ti.solve(a, b)

    a, b = rng.normal(size=(n, n)), rng.normal(size=n)
    a[0, 0] = 0
    assert_allclose(k(a, b).to_numpy(), np.linalg.solve(a, b))


def test_the_command_has_the_library(tmp_path, capfd):
    path = tmp_path / "spin.py"
    path.write_text(
        "import treadle as ti\n"
        "from treadle.math import mat3, normalize, vec3\n"
        "UP = vec3(0, 0, 1)\n"
        "@ti.kernel\n"
        "def spin(points: ti.types.ndarray(vec3, 1), m: mat3):\n"
        "    for i in points:\n"
        "        points[i] = normalize(ti.polar_decompose(m)[0] @ points[i].cross(UP))\n"
    )
    assert run_command(capfd, "check", path)[0] == 0
    assert run_command(capfd, "build", path, "-o", tmp_path, "--emit", "c")[0] == 0
    assert "float m_8" in (tmp_path / "spin.h").read_text()


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_eigenvalues_and_polar_factors_at_any_scale(scale):
    @ti.kernel
    def factors(a: ti.math.mat2) -> tuple[ti.math.mat2, ti.math.vec4, ti.math.mat2]:
        values, vectors = ti.eig(a)
        return values, vectors[:, 0], ti.polar_decompose(a)[0]

    a = np.array([[1, 3], [3, 1]]) * scale
    values, vector, turn = (each.to_numpy() for each in factors(a))
    np.testing.assert_allclose(values / scale, [[4, 0], [-2, 0]], atol=1e-5)
    np.testing.assert_allclose(abs(vector), [0.5**0.5, 0, 0.5**0.5, 0], atol=1e-5)
    np.testing.assert_allclose(turn, [[0, 1], [1, 0]], atol=1e-5)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_complex_functions_at_any_scale(scale):
    @ti.kernel
    def each(z: ti.math.vec2) -> (ti.math.vec2,) * 5:
        m = ti.math
        return m.cinv(z), m.cdiv(z.yx, z), m.clog(z), m.csqrt(z), m.cpow(z, 0.25)

    z = (3 + 4j) * scale
    want = [1 / z, complex(z.imag, z.real) / z, np.log(z), z**0.5, z**0.25]
    got = [complex(*pair) for pair in each([z.real, z.imag])]
    np.testing.assert_allclose(got, want, rtol=1e-5)


def test_norm_of_integers_does_not_wrap():
    @ti.kernel
    def length(v: ti.math.ivec2) -> float:
        return v.norm()

    assert length([3 << 20, 4 << 20]) == 5 << 20
