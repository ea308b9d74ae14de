"""The iterative solvers, under Taichi's names."""

import functools
import math
from typing import Any

import numpy as np

import treadle as ti

from .. import _core
from .._partners import require_constant
from .._storage import Array
from ..algorithms._arrays import Column, copy
from . import _krylov, _rows
from ._matrix import SparseMatrix, checked_dtype, checked_vector, result_like


def _require_alike(first: Any, second: Any, names: str) -> None:
    if not all(isinstance(each, Array | np.ndarray) for each in (first, second)):
        raise TypeError(f"{names} must be fields, ti.ndarrays or NumPy arrays")
    if checked_dtype(first.dtype) is not checked_dtype(second.dtype):
        raise TypeError(f"{names} must have one dtype, but have {first.dtype} and {second.dtype}")
    shapes = [each.shape + getattr(each, "element_shape", ()) for each in (first, second)]
    if shapes[0] != shapes[1]:
        raise ValueError(f"{names} must have one shape, but have {shapes[0]} and {shapes[1]}")


class LinearOperator:
    """A matrix that is known by `matvec_kernel(x, Ax)`, which sets `Ax` to its product with `x`."""

    def __init__(self, matvec_kernel: _krylov.Operator) -> None:
        self._matvec = matvec_kernel

    def matvec(self, x: Any, Ax: Any) -> None:
        _require_alike(x, Ax, "x and Ax")
        self._matvec(x, Ax)


def _solve(method: Any, a: LinearOperator, b: Any, x: Any, *limits: Any) -> bool:
    if not isinstance(a, LinearOperator):
        raise TypeError(f"A must be a ti.linalg.LinearOperator, not {type(a).__name__}")
    _require_alike(b, x, "b and x")
    require_constant(b, "b")
    require_constant(x, "x")
    wanted = _krylov.zeros_like(x)  # A copy, in case `x` overlaps `b`.
    _krylov.add(b, 0, wanted, wanted)
    return _krylov.solve(method, a._matvec, wanted, x, *limits)


def MatrixFreeCG(
    A: LinearOperator, b: Any, x: Any, tol: float = 1e-6, maxiter: int = 5000, quiet: bool = True
) -> bool:
    """Improves the guess in `x`, for a symmetric and definite `A`. Returns whether the norm of
    b - Ax has come down to `tol`."""
    return _solve(_krylov.conjugate_gradients, A, b, x, tol, maxiter, quiet)


def MatrixFreeBICGSTAB(
    A: LinearOperator, b: Any, x: Any, tol: float = 1e-6, maxiter: int = 5000, quiet: bool = True
) -> bool:
    """Like `MatrixFreeCG`, for an `A` that need not be symmetric."""
    return _solve(_krylov.bicgstab, A, b, x, tol, maxiter, quiet)


@ti.kernel
def _multiply(factors: Column, x: Column, out: Column) -> None:
    for i in out:
        out[i] = factors[i] * x[i]


class SparseCG:
    """Conjugate gradients in f64, with the diagonal as the preconditioner."""

    def __init__(
        self, A: SparseMatrix, b: Any, x0: Any = None, max_iter: int = 50, atol: float = 1e-6
    ) -> None:
        if not isinstance(A, SparseMatrix):
            raise TypeError(f"A must be a SparseMatrix, not {type(A).__name__}")
        if A.n != A.m:
            raise ValueError(f"A must be square, but has shape {A.shape}")
        self.matrix, self.b, self.dtype, self.max_iter, self.atol = A, b, A.dtype, max_iter, atol
        self._b, self._x0 = self._copy_of(b, "b"), self._copy_of(x0, "x0")

    def _copy_of(self, vector: Any, name: str) -> Any:
        made = ti.ndarray(ti.f64, self.matrix.n)
        if vector is not None or name == "b":
            copy(checked_vector(vector, self.matrix.n, name), made, 0, self.matrix.n)
        return made

    def solve(self) -> tuple[Any, bool]:
        """Returns x, and whether the norm of b - Ax is at most `atol`, and at most `atol` times
        that of b."""
        arrays, length = self.matrix.matrix.arrays, self.matrix.n
        size = math.sqrt(_krylov.dot(self._b, self._b))
        x, inverses = self._copy_of(self._x0 if size else None, "x0"), _krylov.zeros_like(self._b)
        _rows.invert_diagonal(*arrays, inverses)
        precondition = functools.partial(_multiply, inverses)
        method = functools.partial(_krylov.conjugate_gradients, precondition=precondition)
        apply = functools.partial(_rows.multiply_vector, *arrays)
        tolerance = self.atol * min(size, 1)
        converged = _krylov.solve(method, apply, self._b, x, tolerance, self.max_iter)
        result = result_like(self.b if _core.on_gpu() else None, length, self.dtype)
        copy(x, result, 0, length)
        return result, converged
