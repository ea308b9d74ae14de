"""Stencils for either pystencils or treadle.stencil, which is `ps`, and their results in NumPy.

Each reads `src` and `rate`, and writes or reduces into `dst`. Arrays are in Fortran order, which is
the layout "fzyx".
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from bench.harness.problem import Array, Problem
from bench.harness.variant import Variant, convert_frames, host_variant

RATE = 0.125


def neighbours(dimensions: int, most_axes: int) -> list[tuple[int, ...]]:
    """The offsets of the cell itself, and of those that differ from it along few enough axes."""
    offsets = itertools.product((0, -1, 1), repeat=dimensions)
    return [each for each in offsets if np.count_nonzero(each) <= most_axes]


D3Q19 = neighbours(3, 2)
WEIGHTS = [sp.Rational(1, (3, 18, 36)[np.count_nonzero(c)]) for c in D3Q19]


def inside(array: Array, offsets: tuple[int, ...]) -> Array:
    """The cells within one ghost layer, shifted."""
    return array[tuple(slice(1 + d, n - 1 + d) for d, n in zip(offsets, array.shape, strict=False))]


@dataclass(frozen=True)
class Smoothing:
    dimensions: int
    most_axes: int
    dtype: str = "float64"
    components = ()

    def formula(self, at: Callable[[tuple[int, ...]], Any], rate: Any) -> Any:
        middle, *around = neighbours(self.dimensions, self.most_axes)
        return at(middle) + rate * (sum(map(at, around)) - len(around) * at(middle))

    def assignments(self, ps: Any) -> Any:
        src, dst = ps.fields(f"src, dst: {self.dtype}[{self.dimensions}D]", layout="fzyx")
        return ps.Assignment(dst.center, self.formula(src.__getitem__, sp.Symbol("rate")))

    def expect(self, src: Array) -> Array:
        dst = np.zeros_like(src)
        inside(dst, (0,) * src.ndim)[...] = self.formula(lambda at: inside(src, at), RATE)
        return dst


@dataclass(frozen=True)
class Reduction:
    """The sum of squares, or the greatest change along the slowest axis."""

    kind: str
    dtype = "float64"
    dimensions = 3
    components = ()

    def assignments(self, ps: Any) -> Any:
        src, dst = ps.fields("src: double[3D]", layout="fzyx"), ps.TypedSymbol("dst", "double")
        if self.kind == "sum":
            return ps.AddReductionAssignment(dst, src.center**2)
        return ps.MaxReductionAssignment(dst, sp.Abs(src[0, 0, 1] - src.center))

    def expect(self, src: Array) -> Array:
        if self.kind == "sum":
            return np.array([np.sum(src**2)])
        return np.array([np.abs(inside(src, (0, 0, 1)) - inside(src, (0, 0, 0))).max()])


class LatticeBoltzmann:
    """Each cell pulls 19 populations from its neighbours, and relaxes them towards equilibrium."""

    dtype = "float64"
    dimensions = 3
    components = (len(D3Q19),)

    def assignments(self, ps: Any) -> Any:
        src, dst = ps.fields("src(19), dst(19): double[3D]", layout="fzyx")
        rate, density, squared, *velocity = sp.symbols("rate rho u_u u_:3")
        pulled = [src[tuple(-d for d in c)](q) for q, c in enumerate(D3Q19)]
        moments = [ps.Assignment(density, sum(pulled))]
        for axis, u in enumerate(velocity):
            momentum = sum(c[axis] * f for c, f in zip(D3Q19, pulled, strict=True))
            moments.append(ps.Assignment(u, momentum / density))
        moments.append(ps.Assignment(squared, sum(u**2 for u in velocity)))
        relaxed = []
        for q, (c, weight, f) in enumerate(zip(D3Q19, WEIGHTS, pulled, strict=True)):
            along = sum(d * u for d, u in zip(c, velocity, strict=True))
            settled = weight * density * (1 + 3 * along + 4.5 * along**2 - 1.5 * squared)
            relaxed.append(ps.Assignment(dst(q), f + rate * (settled - f)))
        return ps.AssignmentCollection(relaxed, moments)

    def expect(self, src: Array) -> Array:
        directions, dst = np.array(D3Q19), np.zeros_like(src)
        f = np.stack([inside(src[..., q], tuple(-c)) for q, c in enumerate(directions)], axis=-1)
        density = f.sum(axis=-1, keepdims=True)
        u = f @ directions / density
        along, squared = u @ directions.T, np.sum(u * u, axis=-1, keepdims=True)
        settled = (
            np.array(WEIGHTS, float) * density * (1 + along * (3 + 4.5 * along) - 1.5 * squared)
        )
        inside(dst, (0, 0, 0))[...] = f + RATE * (settled - f)
        return dst


# With the length of a side when small, in cache and from memory.
STENCILS: dict[str, tuple[Any, list[int]]] = {
    "sum_3d": (Reduction("sum"), [10, 50, 270]),
    "max_3d": (Reduction("max"), [10, 50, 270]),
    "5_point": (Smoothing(2, 1), [32, 250, 3200]),
    "9_point_f32": (Smoothing(2, 2, "float32"), [32, 360, 4500]),
    "7_point": (Smoothing(3, 1), [10, 40, 220]),
    "27_point": (Smoothing(3, 3), [10, 40, 220]),
    "d3q19": (LatticeBoltzmann(), [6, 18, 90]),
}


def problem_for(name: str, random: np.random.Generator, side: int) -> Problem:
    stencil, _ = STENCILS[name]
    shape = (side,) * stencil.dimensions + stencil.components
    src = (random.random(shape[::-1], stencil.dtype) + 0.5).T
    expected = stencil.expect(src)
    arguments = {"src": src, "rate": RATE, "dst": np.zeros_like(expected)}
    # A sum of 20 million terms, in any reasonable order, stays within this too.
    tolerance = 1e-12 if stencil.dtype == "float64" else 1e-5
    return Problem(arguments, {"dst": expected}, tolerance)


def compiled(ps: Any, name: str, config: Any, assignments: Any = None) -> Callable[..., None]:
    stencil, _ = STENCILS[name]
    config.default_dtype = stencil.dtype
    kernel = ps.create_kernel(assignments or stencil.assignments(ps), config).compile()
    return lambda src, rate, dst: kernel(src=src, rate=rate, dst=dst)


def variants_of(
    ps: Any, configs: dict[str, Any], name: str, problem: Problem
) -> dict[str, Variant]:
    frames, names = convert_frames(problem), list(problem.arguments)
    return {
        label: host_variant(compiled(ps, name, config), names, frames, problem)
        for label, config in configs.items()
    }
