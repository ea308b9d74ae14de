"""Conjugate gradients and BiCGSTAB, for any operator and arrays of any shape.

Both update their residual by a recurrence, which drifts away from b - Ax. So success is judged on
the true residual alone, and the method starts again from that for as long as it falls.
"""

import math
from collections.abc import Callable, Iterator
from typing import Annotated, Any, TypeAlias

import numpy as np

import treadle as ti

from .._storage import Array

Vector: TypeAlias = Annotated[Any, ti.types.ndarray()]
Operator: TypeAlias = Callable[[Any, Any], object]  # It writes its second argument.

LEAST_PROGRESS = 0.9  # A new start must leave no more than this share of the residual.


@ti.kernel
def _dot(x: Vector, y: Vector) -> ti.f64:
    total = ti.f64(0)
    for i in ti.grouped(x):
        total += ti.f64(x[i]) * y[i]
    return total


@ti.kernel
def _add(x: Vector, factor: ti.f64, y: Vector, out: Vector) -> ti.f64:
    total = ti.f64(0)
    for i in ti.grouped(out):
        value = x[i] + ti.cast(factor, out.dtype) * y[i]
        out[i] = value
        total += ti.f64(value) * value
    return total


def _scalars(vector: Any) -> Any:
    return vector._storage if isinstance(vector, Array) else vector


def dot(x: Any, y: Any) -> float:
    return _dot(_scalars(x), _scalars(y))


def add(x: Any, factor: float, y: Any, out: Any) -> float:
    """Sets `out` to `x + factor * y`, and returns its norm."""
    return math.sqrt(_add(_scalars(x), factor, _scalars(y), _scalars(out)))


def zeros_like(vector: Any) -> Any:
    """Of the same kind, since the operator's kernel is given it."""
    if isinstance(vector, np.ndarray):
        return np.zeros(vector.shape, vector.dtype)
    element = vector.dtype
    if vector.element_shape:
        rows, columns = (*vector.element_shape, None)[:2]
        element = ti.types.MatrixType(rows, columns, element)
    if isinstance(vector, ti.Ndarray):
        return ti.ndarray(element, vector.shape)
    return ti.field(element, vector.shape, offset=vector._offset or None)


def _quotient(a: float, b: float) -> float:
    """Zero where the method breaks down."""
    return a / b if b and math.isfinite(a / b) else 0.0


def conjugate_gradients(
    apply: Operator, x: Any, r: Any, precondition: Operator | None = None
) -> Iterator[float]:
    """Improves `x`, whose residual is `r`, and yields the norm of that after each step."""
    p, ap, z = zeros_like(x), zeros_like(x), zeros_like(x) if precondition else r
    rho, norm = 0.0, math.sqrt(dot(r, r))
    while True:
        if precondition:
            precondition(r, z)
        rho, last_rho = dot(r, z) if precondition else norm * norm, rho
        add(z, _quotient(rho, last_rho), p, p)
        apply(p, ap)
        if not (alpha := _quotient(rho, dot(p, ap))):
            return
        add(x, alpha, p, x)
        yield (norm := add(r, -alpha, ap, r))


def bicgstab(apply: Operator, x: Any, r: Any) -> Iterator[float]:
    """Like `conjugate_gradients`, for a matrix that need not be symmetric."""
    shadow, p, ap, ar = (zeros_like(x) for _ in range(4))
    add(r, 0, r, shadow)
    rho = alpha = omega = 0.0
    while True:
        rho, last_rho = dot(shadow, r), rho
        add(p, -omega, ap, p)
        add(r, _quotient(rho, last_rho) * _quotient(alpha, omega), p, p)
        apply(p, ap)
        if not (alpha := _quotient(rho, dot(shadow, ap))):
            return
        add(x, alpha, p, x)
        add(r, -alpha, ap, r)
        apply(r, ar)
        omega = _quotient(dot(ar, r), dot(ar, ar))
        add(x, omega, r, x)
        yield add(r, -omega, ar, r)
        if not omega:
            return


def solve(
    method: Callable[[Operator, Any, Any], Iterator[float]],
    apply: Operator,
    b: Any,
    x: Any,
    tolerance: float,
    most_steps: int,
    quiet: bool = True,
) -> bool:
    """Returns whether the norm of b - Ax is at most `tolerance`."""
    r, ax = zeros_like(x), zeros_like(x)
    precision, steps, last, aim = float(np.finfo(np.dtype(x.dtype)).eps), 0, math.inf, tolerance
    while True:
        apply(x, ax)
        residual = add(b, -1, ax, r)
        if residual <= tolerance or steps >= most_steps or not residual < LEAST_PROGRESS * last:
            break
        last, start = residual, steps
        for estimate in method(apply, x, r):
            steps += 1
            if not quiet:
                print(f">>> Iter = {steps:4}, Residual = {estimate:e}")
            if steps >= most_steps or not estimate > max(aim, precision * last):
                break
        else:  # It broke down, perhaps with the residual high. A new start may get further.
            last = math.inf if steps > start else last
        aim = tolerance / 2
    if not quiet:
        outcome = "Converged" if residual <= tolerance else "Failed to converge"
        print(f">>> {outcome} in {steps} iterations: Residual = {residual:e}")
    return residual <= tolerance
