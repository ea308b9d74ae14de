"""Solves Poisson's equation on a cube by conjugate gradients, with treadle.stencil.

Each kernel does its update and the dot product that follows it in one pass over the grid.
"""

import time

import numpy as np
import sympy as sp

import treadle.stencil as ps

u, residual, direction, product = ps.fields("u, residual, direction, product: double[3D]")
step, keep, spacing = sp.symbols("step keep spacing")
dot = ps.TypedSymbol("dot", "double")

around = sum(direction.neighbor(axis, side) for axis in range(3) for side in (-1, 1))
apply_operator = [
    ps.Assignment(product.center, (6 * direction.center - around) / spacing**2),
    ps.AddReductionAssignment(dot, direction.center * product.center),
]
descend = [
    ps.Assignment(u.center, u.center + step * direction.center),
    ps.Assignment(residual.center, residual.center - step * product.center),
    ps.AddReductionAssignment(dot, residual.center**2),
]
turn = ps.Assignment(direction.center, residual.center + keep * direction.center)

# The ghost layer is the boundary, which stays at zero.
apply_operator, descend, turn = (
    ps.create_kernel(each, ghost_layers=1).compile() for each in (apply_operator, descend, turn)
)


def solve(source, tolerance=1e-10):
    """Returns the u for which -laplace(u) is `source` in the unit cube, and the steps taken."""
    start = np.pad(source[1:-1, 1:-1, 1:-1], 1)
    arrays = {"u": np.zeros_like(start), "product": np.zeros_like(start)}
    arrays |= {"residual": start, "direction": start.copy()}
    first = error = np.sum(start**2)
    steps = 0
    while error > tolerance**2 * first:
        curvature, new_error = np.zeros(1), np.zeros(1)
        apply_operator(**arrays, spacing=1 / (len(source) - 1), dot=curvature)
        descend(**arrays, step=error / curvature[0], dot=new_error)
        turn(**arrays, keep=new_error[0] / error)
        error, steps = new_error[0], steps + 1
    return arrays["u"], steps


def known_solution(points):
    """A solution and its source. Differences are exact for it, as it is cubic along each axis."""
    x, y, z = np.meshgrid(*[np.linspace(0, 1, points)] * 3, indexing="ij")
    along_x, along_y, along_z = x - x**3, y - y**2, z - z**2
    source = 6 * x * along_y * along_z + 2 * along_x * (along_y + along_z)
    return along_x * along_y * along_z, source


if __name__ == "__main__":
    exact, source = known_solution(96)
    began = time.perf_counter()
    solution, steps = solve(source)
    print(f"{steps} steps in {time.perf_counter() - began:.2f} s")
    print(f"greatest error: {np.abs(solution - exact).max():.1e}")
