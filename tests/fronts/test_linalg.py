"""ti.linalg, against dense NumPy."""

import copy
import sys

import numpy as np
import pytest
import scipy.io

import treadle as ti
from treadle import linalg

Builder, Array = ti.types.sparse_matrix_builder(), ti.types.ndarray()


def sparse(dense, dtype=ti.f64):
    dense = np.asarray(dense, float)
    matrix = linalg.SparseMatrix(*dense.shape, dtype=dtype)
    matrix.build_from_ndarray(np.column_stack([*dense.nonzero(), dense[dense.nonzero()]]))
    return matrix


def scattered(rng, *shape):
    return rng.integers(-9, 9, shape) * (rng.random(shape) < 0.3)


def path_laplacian(n):
    """It is singular: its product with a constant is zero."""
    steps = np.diff(np.eye(n), axis=0)
    return steps.T @ steps


def filled(array, values):
    array.from_numpy(values)
    return array


# ---- The builder ----


@ti.kernel
def assemble(builder: Builder, rows: Array, columns: Array, values: Array):
    for k in rows:
        builder[rows[k], columns[k]] += 3 * values[k]
        builder[ti.Vector([rows[k], columns[k]])] -= values[k]


@pytest.mark.parametrize("dtype", [ti.f32, ti.f64])
def test_the_builder_adds_up_repeats_and_is_emptied(rng, dtype):
    builder = linalg.SparseMatrixBuilder(300, 4, max_num_triplets=4000, dtype=dtype)
    for count in (2000, 0, 7):
        triplets = [rng.integers(0, limit, count) for limit in (300, 4, 9)]
        expected = np.zeros((300, 4))
        np.add.at(expected, tuple(triplets[:2]), 2 * triplets[2])
        assemble(builder, *triplets)
        matrix = builder.build()
        assert matrix.dtype is dtype and np.array_equal(matrix.to_numpy(), expected)


def test_assembly_is_parallel(says):
    arguments = linalg.SparseMatrixBuilder(3, 3, 9), *[np.arange(3)] * 3
    says(assemble.explain(*arguments), "parallel: threads share")


def test_builders_reach_funcs_and_can_be_captured(capsys):
    captured, given = (linalg.SparseMatrixBuilder(2, max_num_triplets=4) for _ in range(2))

    @ti.func
    def typed(builder: Builder, i):
        builder[i, 0] += 1.5

    @ti.func
    def by_reference(builder: ti.template()):
        builder[0, 1] -= ti.u8(2)

    @ti.kernel
    def fill(builder: Builder):
        typed(builder, 1)
        by_reference(builder)
        by_reference(captured)

    fill(given)
    given.print_triplets()
    assert (
        capsys.readouterr().out == "n=2, m=2, num_triplets=2 (max=4)\n[1, 0] = 1.5\n[0, 1] = -2\n"
    )
    assert captured.build().to_numpy().tolist() == [[0, -2], [0, 0]]


@pytest.mark.parametrize("checks", [True, False, "clamp"])
def test_too_many_triplets_and_bad_indices_are_errors(checks):
    ti.init(check_out_of_bound=checks)
    builder, zeros = linalg.SparseMatrixBuilder(2, 3, max_num_triplets=5), np.zeros(3, int)
    with pytest.raises(AssertionError, match="more entries than max_num_triplets=5"):
        assemble(builder, zeros, zeros, zeros)
    with pytest.raises(RuntimeError, match="more entries than max_num_triplets=5"):
        builder.build()
    for row, column in [(2, 0), (0, 3), (1, -1)]:
        with pytest.raises(IndexError, match="out of range"):
            assemble(builder, np.array([row]), np.array([column]), zeros)
    assert not builder.build().to_numpy().any()


@pytest.mark.parametrize("line", ["a[0, 0] = 1", "a[0, 0] *= 2", "x[0] = a[0, 0]", "a[0] += 1"])
@pytest.mark.cpu_only
def test_a_builder_takes_only_sums_and_differences(line):
    kernel = ti.kernel_from_source(f"def k(a: Builder, x: Array): {line}", globals())
    with pytest.raises(ti.CompileError):
        kernel(linalg.SparseMatrixBuilder(1, 1, 1), np.zeros(1))


def test_a_pack_can_hold_a_builder():
    kind = ti.types.argpack(builder=Builder, value=float)
    pack = kind(value=3)
    pack.builder = linalg.SparseMatrixBuilder(1, 1, 1)
    ti.kernel_from_source("def k(p: kind): p.builder[0, 0] -= p.value", {"kind": kind})(pack)
    assert pack.builder.build()[0, 0] == -3


def test_only_a_builder_serves_as_one():
    with pytest.raises(TypeError, match=r"'builder' must be a ti\.linalg\.SparseMatrixBuilder"):
        assemble(*[np.arange(3)] * 4)


# ---- Matrices ----


def test_operators(rng):
    a, b, c = scattered(rng, 7, 9), scattered(rng, 7, 9), scattered(rng, 9, 4)
    x, y, z = sparse(a, ti.f32), sparse(b, ti.f32), sparse(c, ti.f32)
    cases = [(x + y, a + b), (x - y, a - b), (x * y, a * b), (x @ z, a @ c), (x.transpose(), a.T)]
    cases += [
        (x * 2, a * 2),
        (0.5 * x, a / 2),
        (np.float64(3) * x, a * 3),
        (x / 4, a / 4),
        (-x, -a),
    ]
    for result, expected in cases:
        assert result.dtype is ti.f32 and np.array_equal(result.to_numpy(), expected)
    assert (x + sparse(b)).dtype is ti.f64
    same = x
    x += y
    x -= 3 * y
    assert np.array_equal(same.to_scipy().toarray(), a - 2 * b)


def test_a_product_is_made_in_batches(rng, monkeypatch):
    monkeypatch.setattr(linalg._rows, "BATCH", 16)
    a, b = scattered(rng, 9, 12), scattered(rng, 12, 10)
    assert np.array_equal((sparse(a) @ sparse(b)).to_numpy(), a @ b)
    assert (linalg.SparseMatrix(0, 12) @ sparse(b)).shape == (0, 10)


def test_products_with_vectors(rng):
    a, v = scattered(rng, 5, 6), np.arange(6)
    matrix = sparse(a, ti.f32)
    for vector in v, v[:, None], filled(ti.field(ti.f32, 6, offset=-2), v):
        product = matrix @ vector
        assert product.dtype == np.float32 and np.array_equal(product, a @ v)
    product = matrix @ filled(ti.ndarray(ti.f64, 6), v)
    assert product.dtype is ti.f64 and np.array_equal(product.to_numpy(), a @ v)


def test_entries_text_and_files(tmp_path):
    matrix = sparse([[0, 1 / 3], [2, 0], [0, 0]])
    other = copy.copy(matrix)
    matrix[1, 0], matrix[2, 1] = 5, -1
    assert (matrix[1, 0], matrix[2, 1], matrix[0, 0], other[1, 0]) == (5, -1, 0, 2)
    assert str(matrix) == "[     0, 0.3333]\n[     5,      0]\n[     0,     -1]"
    assert str(linalg.SparseMatrix(1000)) == "<SparseMatrix of f32, shape (1000, 1000), 0 entries>"
    matrix.mmwrite(tmp_path / "a.mtx")
    assert scipy.io.mmread(str(tmp_path / "a.mtx"), spmatrix=False).toarray().tolist() == [
        [0, 1 / 3],
        [5, 0],
        [0, -1],
    ]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("a + a.transpose()", ValueError),
        ("a @ a", ValueError),
        ("a @ np.ones(2)", ValueError),
        ("a @ np.ones(3, complex)", TypeError),
        ("a * np.ones(3)", TypeError),
        ("a + 1", TypeError),
        ("a[2, 0]", IndexError),
        ("a.build_from_ndarray(np.array([0, 3, 1]))", IndexError),
        ("a.build_from_ndarray(np.array([0, 0.5, 1]))", IndexError),
        ("a.build_from_ndarray(np.ones(4))", ValueError),
        ("linalg.SparseMatrix(2, dtype=ti.i32)", TypeError),
        ("linalg.SparseSolver().compute(a)", ValueError),
        ("linalg.SparseSolver().solve(np.ones(2))", RuntimeError),
        ("linalg.SparseSolver(solver_type='QR')", ValueError),
    ],
)
@pytest.mark.cpu_only
def test_misuse_is_refused(text, error):
    with pytest.raises(error):
        eval(text, globals(), {"a": sparse(np.ones((2, 3)))})


# ---- Direct solvers ----


def solver_for(dense, method, dtype=ti.f64):
    solver, matrix = linalg.SparseSolver(dtype, method), sparse(dense, dtype)
    solver.analyze_pattern(matrix)
    solver.factorize(matrix)
    return solver


@pytest.mark.parametrize("method", ["LLT", "LDLT", "LU"])
def test_direct_solutions(rng, method):
    a, b = scattered(rng, 20, 20), rng.integers(-9, 9, 20)
    a = {"LLT": a @ a.T + np.eye(20), "LDLT": a + a.T, "LU": a + np.eye(20)}[method]
    solver, expected = solver_for(a, method, ti.f32), np.linalg.solve(a, b)
    assert solver.info()
    for vector in b, filled(ti.field(ti.f32, 20), b):
        x = solver.solve(vector)
        assert x.dtype == np.float32 and np.allclose(x, expected, rtol=1e-6)
    assert np.allclose(solver.solve(filled(ti.ndarray(ti.f32, 20), b)).to_numpy(), expected, 1e-6)


@pytest.mark.parametrize(
    ("dense", "method", "words"),
    [
        ([[2, 0], [1, 2]], "LLT", "needs a symmetric matrix"),
        ([[2, 1], [0, 2]], "LDLT", "needs a symmetric matrix"),
        ([[1, 2], [2, 1]], "LLT", "positive definite"),
        ([[0, 1], [1, 0]], "LLT", "positive definite"),
        ([[1, np.nan], [0, 1]], "LU", "NaN"),
        ([[1, 2], [2, 4]], "LU", "singular"),
        ([[1, 0], [0, 0]], "LLT", "singular"),
        ([[0.1, 0.3], [0.7, 2.1]], "LU", "singular"),
    ],
)
@pytest.mark.cpu_only
def test_a_failure_gives_no_solution(dense, method, words):
    solver = solver_for(np.eye(2), method)
    solver.compute(sparse(dense))
    assert not solver.info()
    with pytest.raises(RuntimeError, match=words):
        solver.solve(np.ones(2))


@pytest.mark.parametrize("method", ["LLT", "LDLT", "LU"])
@pytest.mark.parametrize("scale", [1, 0.1])
@pytest.mark.cpu_only
def test_a_singular_system_is_solved_if_it_can_be(rng, method, scale):
    line = path_laplacian(6)
    a = scale * (np.kron(line, np.eye(6)) + np.kron(np.eye(6), line))
    solver, b = solver_for(a, method, ti.f32), (a @ rng.random(36)).astype(np.float32)
    assert np.allclose(a @ solver.solve(b), b, atol=1e-5)


@pytest.mark.cpu_only
def test_badly_scaled_rows_are_not_taken_for_singular():
    scales = np.array([1e-20, 1, 1e20])
    a = (path_laplacian(3) + np.eye(3)) * scales * scales[:, None]
    assert np.allclose(solver_for(a, "LLT").solve(a @ (1 / scales)) * scales, 1, rtol=1e-12)


@pytest.mark.cpu_only
def test_only_the_direct_solver_needs_scipy(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy", None)
    matrix = sparse(np.eye(2))
    assert linalg.SparseCG(matrix @ matrix, np.ones(2)).solve()[1]
    with pytest.raises(ImportError, match=r"treadle\[linalg\]"):
        linalg.SparseSolver().compute(matrix)


# ---- Iterative solvers ----


@pytest.mark.parametrize("size", [0, 1e-9, 100])
def test_sparse_cg(rng, size):
    a, b = path_laplacian(30) + np.diag(rng.integers(1, 99, 30)), size * rng.random(30)
    x, converged = linalg.SparseCG(sparse(a, ti.f32), b, np.ones(30), max_iter=99).solve()
    assert converged is True and np.allclose(x, np.linalg.solve(a, b), rtol=0, atol=1e-6 * size)
    assert linalg.SparseCG(sparse(a), b, max_iter=1).solve()[1] == (size == 0)


@ti.kernel
def diffuse(drift: float, x: ti.template(), ax: ti.template()):
    for i in x:
        ax[i] = 2.5 * x[i]
        if i > -4:
            ax[i] -= (1 + drift) * x[i - 1]
        if i < 15:
            ax[i] -= (1 - drift) * x[i + 1]


SOLVERS = [(linalg.MatrixFreeCG, 0), (linalg.MatrixFreeBICGSTAB, 0.5)]


@pytest.mark.parametrize(("solve", "drift"), SOLVERS)
@pytest.mark.parametrize(
    ("dtype", "tol", "maxiter", "converges"),
    [
        (ti.f64, 1e-11, 99, True),
        (ti.f64, 1e-6, 7, False),
        (ti.f32, 1e-5, 99, True),
        (ti.f32, 1e-12, 10**9, False),
    ],
)
def test_success_means_a_small_true_residual(rng, solve, drift, dtype, tol, maxiter, converges):
    a = 2.5 * np.eye(20) - (1 + drift) * np.eye(20, k=-1) - (1 - drift) * np.eye(20, k=1)
    b, x = (filled(ti.Vector.field(2, dtype, 20, offset=-4), rng.random((20, 2))) for _ in "bx")
    operator = linalg.LinearOperator(lambda x, ax: diffuse(drift, x, ax))
    assert solve(operator, b, x, tol, maxiter) is converges
    residual = np.linalg.norm(a @ x.to_numpy() - b.to_numpy())
    assert (residual <= tol) == converges
    assert residual < 1e-5 or maxiter == 7


@pytest.mark.parametrize("solve", dict(SOLVERS))
def test_solvers_compile_once_and_survive_a_breakdown(solve, capsys):
    @ti.kernel
    def scale(x: ti.template(), ax: ti.template()):
        ti.static_print("compiled")
        for i, j in x:
            ax[i, j] = factor[None] * x[i, j]

    factor, operator = ti.field(ti.f32, ()), linalg.LinearOperator(scale)
    for factor[None], expected in [(2, 0.5), (4, 0.25), (0, 0)]:
        b, x = filled(ti.field(ti.f32, (3, 2)), np.ones((3, 2))), ti.field(ti.f32, (3, 2))
        assert solve(operator, b, x) == bool(expected)
        assert (x.to_numpy() == expected).all()
    assert capsys.readouterr().out == "compiled\n"
    with pytest.raises(ValueError, match="one shape"):
        solve(operator, b, ti.field(ti.f32, 6))
    with pytest.raises(TypeError, match="one dtype"):
        solve(operator, b, ti.field(ti.f64, (3, 2)))
