"""The inputs of each workload. All are f32, and the gradient is taken of one scalar loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from bench.harness.inputs import Random, exact, uniform
from bench.harness.problem import Arguments, Problem

# Constants that all contenders share.
MPM_GRID, MPM_STEPS, MPM_DT, MPM_STIFFNESS, GRAVITY = 64, 48, 2e-4, 400.0, 9.8
WAVE_STEPS, COURANT = 128, 0.2
SPRING_STEPS, SPRING_DT, SPRING_STIFFNESS, DAMPING = 64, 1e-3, 1e4, 0.99
SOFTENING = 1e-2
MU, LAMBDA = 1.0, 2.0
DECAY, THRESHOLD, SHARPNESS = 0.75, 1.0 + 1 / 192, 5.0


@dataclass(frozen=True)
class Workload:
    inputs: Callable[[Random], Arguments]
    wanted: list[str]  # The inputs whose gradients are the result.


WORKLOADS: dict[str, Workload] = {}


def workload(wanted: str) -> Callable[[Callable[[Random], Arguments]], Any]:
    def add(inputs: Callable[[Random], Arguments]) -> Any:
        WORKLOADS[inputs.__name__] = Workload(inputs, wanted.split())
        return inputs

    return add


class Gradients(Problem):
    """Errors are measured against the largest element of each gradient."""

    def fault(self, results: Sequence[Any], last: bool) -> str | None:
        scales = {name: np.abs(wanted).max() for name, wanted in self.expected.items()}
        expected = {name: wanted / scales[name] for name, wanted in self.expected.items()}
        scaled = [got / scale for got, scale in zip(results, scales.values(), strict=True)]
        return Problem({}, expected, self.tolerance, self.outliers).fault(scaled, last)


@workload("v0")
def mpm(random: Random) -> Arguments:
    """An elastic square of 4,096 particles in the plane, by the material point method."""
    x0 = uniform(random, (4096, 2), 0.25, 0.75)
    return {"x0": x0, "v0": 2 * np.sin(9 * x0[:, ::-1]), "target": x0[::-1].copy()}


@workload("u0")
def wave(random: Random) -> Arguments:
    """The wave equation on 256 x 256 cells. The fields have a time axis."""
    u0 = np.pad(uniform(random, (254, 254), -1, 1), 1)
    return {"u0": u0, "target": uniform(random, (256, 256), -1, 1)}


@workload("u0 speed")
def wave_in_place(random: Random) -> Arguments:
    """The same with no time axis. The gradient of each cell's speed needs every earlier `u`."""
    return wave(random) | {"speed": uniform(random, (256, 256), 0.1, 0.3)}


@workload("rest")
def springs(random: Random) -> Arguments:
    """A cloth of 64 x 64 masses and 16,002 springs."""
    at = np.arange(64 * 64, dtype=np.int32).reshape(64, 64)
    pairs = [(at[1:], at[:-1]), (at[:, 1:], at[:, :-1])]
    pairs += [(at[1:, 1:], at[:-1, :-1]), (at[1:, :-1], at[:-1, 1:])]
    first, second = (np.concatenate([pair[end].ravel() for pair in pairs]) for end in (0, 1))
    flat = np.stack([at // 64, at % 64, 0 * at], -1).reshape(-1, 3).astype(np.float32)
    rest = np.linalg.norm(flat[first] - flat[second], axis=1)
    x0 = flat + uniform(random, flat.shape, -0.2, 0.2)
    return {"x0": x0, "first": first, "second": second, "rest": rest, "target": flat}


@workload("x")
def bodies(random: Random) -> Arguments:
    """The forces on 2,048 bodies, from the energy of all pairs."""
    return {"x": uniform(random, (2048, 3), 0, 1), "mass": uniform(random, 2048, 0.5, 1.5)}


@workload("x")
def tetrahedra(random: Random) -> Arguments:
    """The forces in a cube of 118,098 Neo-Hookean tetrahedra, from their energy."""
    at = np.arange(28**3, dtype=np.int32).reshape(28, 28, 28)
    paths = [np.cumsum([0, *order]) for order in permutations((1, 28, 28**2))]
    corners = (at[:-1, :-1, :-1].reshape(-1, 1, 1) + paths).reshape(-1, 4).astype(np.int32)
    points = np.stack(np.unravel_index(at.ravel(), at.shape), -1).astype(np.float32)
    edges = (points[corners[:, 1:]] - points[corners[:, :1]]).transpose(0, 2, 1)
    inverse = np.ascontiguousarray(np.linalg.inv(edges))
    x = points + uniform(random, points.shape, -0.1, 0.1)
    return {"x": x, "corners": corners, "inverse": inverse}


@workload("weights")
def neurons(random: Random) -> Arguments:
    """256 recurrent leaky integrate-and-fire neurons, for 16 trials of 32 steps."""
    return {"weights": exact(random, (256, 256)) / 16, "drive": exact(random, (32, 16, 256)) / 2}


@workload("image flow")
def warping(random: Random) -> Arguments:
    """A picture of 768 x 768 pixels is moved by a smooth flow, with bilinear sampling."""
    rows, columns = np.mgrid[:768, :768] / 768
    bulge = 20 * np.sin(np.pi * rows) * np.sin(np.pi * columns)
    shifts = np.stack([bulge * np.cos(7 * columns), bulge * np.sin(5 * rows)], -1)
    inward = np.stack([0.5 - rows, 0.5 - columns], -1)
    # No sample lies on the edge of a cell, where the slope jumps.
    flow = (np.floor(16 * (shifts + 2 * inward)) + 0.5) / 16
    image, target = (uniform(random, (768, 768), 0, 1) for _ in range(2))
    return {"image": image, "flow": flow.astype(np.float32), "target": target}


@workload("x")
def chain(random: Random) -> Arguments:
    """A chain of functions on each of 2^21 elements."""
    return {"x": uniform(random, 2**21, -2, 2)}
