"""Expected results, in f64, for the cases that take more than a line."""

import numpy as np

from bench.harness.problem import Array


def hodgkin_huxley(
    v: Array, m: Array, h: Array, n: Array, current: Array, dt: float
) -> dict[str, Array]:
    def relax(gate: Array, opening: Array, closing: Array) -> Array:
        return gate + dt * (opening - (opening + closing) * gate)

    ionic = 120 * m**3 * h * (v - 50) + 36 * n**4 * (v + 77) + 0.3 * (v + 54.4)
    return {
        "v_next": v + dt * (current - ionic),
        "m_next": relax(m, -0.1 * (v + 40) / np.expm1(-(v + 40) / 10), 4 * np.exp(-(v + 65) / 18)),
        "h_next": relax(h, 0.07 * np.exp(-(v + 65) / 20), 1 / (1 + np.exp(-(v + 35) / 10))),
        "n_next": relax(
            n, -0.01 * (v + 55) / np.expm1(-(v + 55) / 10), 0.125 * np.exp(-(v + 65) / 80)
        ),
    }


def escape_times(points: Array, limit: int) -> Array:
    """Steps until `z * z + point` leaves the circle of radius 2, for a vector of points."""
    counts = np.zeros(len(points), np.int32)
    alive = np.arange(len(points))
    z = np.zeros_like(points)
    for _ in range(limit):
        counts[alive] += 1
        z = z * z + points
        inside = z.real**2 + z.imag**2 <= 4
        alive, z, points = alive[inside], z[inside], points[inside]
    return counts


def mandelbrot(side: int, step: float, limit: int) -> Array:
    axis = step * np.arange(side)
    points = ((axis - 2) + 1j * (axis[:, None] - 1.25)).ravel()
    blocks = np.array_split(points, 1 + len(points) // 30_000)
    return np.concatenate([escape_times(block, limit) for block in blocks]).reshape(side, side)


def diffuse(u: Array, rate: float) -> Array:
    """An explicit diffusion step on the interior, in any rank. The boundary is zero."""
    interior = (slice(1, -1),) * u.ndim
    out = np.zeros_like(u)
    out[interior] = (1 - 2 * u.ndim * rate) * u[interior]
    for axis in range(u.ndim):
        for shifted in (slice(None, -2), slice(2, None)):
            out[interior] += rate * u[(*interior[:axis], shifted, *interior[axis + 1 :])]
    return out


def accelerations(position: Array, mass: Array, softening: float) -> Array:
    """`position` and the result have one row per axis."""
    out = np.empty_like(position)
    for i in range(len(mass)):
        offset = position - position[:, i, None]
        squared = np.einsum("aj,aj->j", offset, offset) + softening
        out[:, i] = np.einsum("aj,j->a", offset, mass / (squared * np.sqrt(squared)))
    return out
