"""`SparseSolver`, which factorises with SciPy's SuperLU, in f64 and on the host.

Programs often solve singular systems that have solutions, such as the pressure in a closed box. A
pivot that vanishes is therefore replaced, which pins one unknown near zero. Each solution is then
put back into the true system, so that one which does not solve it is an error.
"""

from typing import Any

import numpy as np

import treadle as ti

from ..algorithms._arrays import on_host
from ._matrix import SparseMatrix, checked_dtype, checked_vector, result_like

EPSILON = float(np.finfo(np.float64).eps)
LOOSEST = 1e-3  # The most that is ever put down to rounding, relative to the size of the data.

# Without pivoting, LU of a symmetric matrix is its LDLT, whose pivots show whether it is definite.
_SYMMETRIC = {"permc_spec": "MMD_AT_PLUS_A", "options": {"SymmetricMode": True}}
OPTIONS: dict[str, dict[str, Any]] = {
    "LLT": {**_SYMMETRIC, "diag_pivot_thresh": 0.0},
    "LDLT": {**_SYMMETRIC, "diag_pivot_thresh": 0.01},
    "LU": {"permc_spec": "COLAMD"},
}


class Unfit(Exception):
    """Says why a matrix cannot be factorised."""


class Factors:
    def __init__(self, matrix: SparseMatrix, method: str) -> None:
        try:
            from scipy import sparse
            from scipy.sparse.linalg import splu
        except ImportError as error:
            raise ImportError("SparseSolver needs SciPy: pip install 'treadle[linalg]'") from error
        self.matrix = a = sparse.csc_matrix(matrix.to_scipy(), dtype=np.float64)
        self.precision = float(np.finfo(matrix.dtype.dtype).eps)
        if not np.isfinite(a.data).all():
            raise Unfit("the matrix holds an infinity or a NaN")
        self.sizes = np.zeros(matrix.n)  # Of the largest entry in each row.
        np.maximum.at(self.sizes, a.indices, abs(a.data))
        self.sizes[self.sizes == 0] = 1
        if method != "LU":
            self._require_symmetry(method)
        self.is_singular = False
        try:
            self.lu = splu(a, **OPTIONS[method])
        except RuntimeError:  # SuperLU does not say which pivot is zero, so make it merely tiny.
            self.is_singular = True
            self.lu = splu(a + sparse.diags(2 * EPSILON * self.sizes), **OPTIONS[method])
        rows, columns = self._vanished_pivots(method == "LLT")
        if rows.size:
            self.is_singular = True
            pins = sparse.csc_matrix((self.sizes[rows], (rows, columns)), a.shape)
            self.lu = splu(a + pins, **OPTIONS[method])

    def _require_symmetry(self, method: str) -> None:
        gap = (self.matrix - self.matrix.T).tocoo()
        scale = np.sqrt(self.sizes[gap.row]) * np.sqrt(self.sizes[gap.col])
        for k in np.flatnonzero(abs(gap.data) > LOOSEST * scale)[:1]:
            i, j = gap.row[k], gap.col[k]
            raise Unfit(
                f"{method} needs a symmetric matrix, but [{i}, {j}] is {self.matrix[i, j]:g} and "
                f"[{j}, {i}] is {self.matrix[j, i]:g}; fill both triangles, or use LU"
            )

    def _vanished_pivots(self, must_be_positive: bool) -> tuple[Any, Any]:
        """The rows and columns of those that are no more than the rounding of their terms."""
        rows, columns, upper = np.argsort(self.lu.perm_r), np.argsort(self.lu.perm_c), self.lu.U
        pivots, rounding = upper.diagonal(), 4 * len(rows) * EPSILON
        vanished = abs(pivots) <= rounding * self.sizes[rows]
        if vanished.any():  # Or their rows are merely scaled down.
            terms = abs(self.lu.L.tocsr()[vanished].multiply(upper[:, vanished].T)).sum(axis=1)
            is_cancelled = abs(pivots[vanished]) <= rounding * np.ravel(terms)
            vanished[vanished] = is_cancelled | self.is_singular
        if must_be_positive:
            # Rounding a semidefinite matrix to f32 can leave a pivot a little below zero.
            slack = min(4 * len(rows) * self.precision, LOOSEST) * self.sizes[rows]
            if (pivots < -slack).any() or (rows != columns)[~vanished].any():
                raise Unfit("LLT needs a positive definite matrix; use LDLT or LU")
            vanished |= pivots < 0
        return rows[vanished], columns[vanished]

    def solve(self, b: Any) -> Any:
        if not np.isfinite(b).all():
            raise Unfit("the right-hand side holds an infinity or a NaN")
        x = self.lu.solve(b)
        size, missed = abs(b).sum(), abs(b - self.matrix @ x).sum()
        if not missed <= (self.precision**0.5 if self.is_singular else LOOSEST) * size:
            raise Unfit("the matrix is singular, or nearly so, and no solution was found")
        return x


class SparseSolver:
    """Solves systems with one matrix. `ordering` changes no result, and has no effect."""

    def __init__(
        self, dtype: Any = ti.f32, solver_type: str = "LLT", ordering: str = "AMD"
    ) -> None:
        if solver_type not in OPTIONS:
            raise ValueError(f"solver_type must be 'LLT', 'LDLT' or 'LU', not {solver_type!r}")
        if ordering not in ("AMD", "COLAMD"):
            raise ValueError(f"ordering must be 'AMD' or 'COLAMD', not {ordering!r}")
        self.dtype, self._method = checked_dtype(dtype), solver_type
        self._forget("call compute() or factorize() before solve()")

    def _forget(self, reason: str) -> None:
        self._factors: Factors | None = None
        self._reason, self._succeeded = reason, False

    def analyze_pattern(self, sparse_matrix: SparseMatrix) -> None:
        """Only checks the matrix, since SuperLU orders it while it factorises."""
        self._forget("call factorize() before solve()")
        if not isinstance(sparse_matrix, SparseMatrix):
            raise TypeError(f"expected a SparseMatrix, not {type(sparse_matrix).__name__}")
        if sparse_matrix.n != sparse_matrix.m or not sparse_matrix.n:
            raise ValueError(f"the matrix must be square and not empty, not {sparse_matrix.shape}")
        self._succeeded = True

    def factorize(self, sparse_matrix: SparseMatrix) -> None:
        self.analyze_pattern(sparse_matrix)
        self._succeeded = False
        try:
            self._factors = Factors(sparse_matrix, self._method)
            self._succeeded = not self._factors.is_singular
        except (Unfit, RuntimeError) as error:
            self._forget(f"the factorisation failed: {error}")

    compute = factorize

    def solve(self, b: Any) -> Any:
        """Gives an ndarray for an ndarray, and otherwise a NumPy array."""
        if self._factors is None:
            raise RuntimeError(self._reason)
        length = len(self._factors.sizes)
        wanted = on_host(checked_vector(b, length, "b")).astype(np.float64)
        self._succeeded = False
        try:
            x = self._factors.solve(wanted)
        except Unfit as error:
            raise RuntimeError(str(error)) from None
        self._succeeded = True
        if not isinstance(b, ti.Ndarray):
            return x.astype(self.dtype)
        result = result_like(b, length, self.dtype)
        result.from_numpy(x)
        return result

    def info(self) -> bool:
        """Whether the last factorisation or solution succeeded."""
        return self._succeeded
