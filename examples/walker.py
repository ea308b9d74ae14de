"""A soft animal learns to walk, by the gradient of how far it gets in a simulation.

Its springs are muscles. A controller sets their lengths from a clock and from the height of each
mass. The state is updated in place, and the Tape saves what the way back needs.
"""

import argparse
import itertools

import numpy as np

import treadle as ti

STEPS, DT, STIFFNESS, DAMPING, GRAVITY = 1200, 0.003, 4000.0, 12.0, 4.0
GROUND_STIFFNESS, FRICTION, STRENGTH, PACE = 8000.0, 2.0, 0.2, 14.0

CELLS = [(0, 0), (0, 1), (1, 1), (2, 1), (3, 1), (3, 0)]
SQUARES = [[(i + a, j + b) for a in (0, 1) for b in (0, 1)] for i, j in CELLS]
POINTS = sorted({point for square in SQUARES for point in square})
PAIRS = {pair for square in SQUARES for pair in itertools.combinations(square, 2)}
ENDS = np.array(sorted([POINTS.index(a), POINTS.index(b)] for a, b in PAIRS), np.int32)
START = 0.05 * np.array(POINTS, np.float32)
MASSES, SPRINGS = len(POINTS), len(ENDS)
LENGTHS = np.linalg.norm(START[ENDS[:, 0]] - START[ENDS[:, 1]], axis=1)

x, v, force = (ti.Vector.field(2, ti.f32, MASSES, needs_grad=True) for _ in range(3))
weights = ti.field(ti.f32, (SPRINGS, MASSES + 2), needs_grad=True)
loss = ti.field(ti.f32, (), needs_grad=True)


@ti.func
def contraction(s, t):
    signal = weights[s, MASSES] * ti.sin(PACE * t) + weights[s, MASSES + 1] * ti.cos(PACE * t)
    for i in range(MASSES):
        signal += weights[s, i] * 10 * (x[i].y - START[i, 1])
    return STRENGTH * ti.tanh(signal)


@ti.kernel
def step(t: float):
    for i in x:
        support = GROUND_STIFFNESS * max(-x[i].y, 0)
        force[i] = [-FRICTION * support * ti.tanh(5 * v[i].x), support - GRAVITY]
    for s in range(SPRINGS):
        a, b = ENDS[s, 0], ENDS[s, 1]
        along = (x[b] - x[a]).normalized()
        stretch = (x[b] - x[a]).norm() - LENGTHS[s] * (1 - contraction(s, t))
        pull = (STIFFNESS * stretch + DAMPING * (v[b] - v[a]).dot(along)) * along
        force[a] += pull
        force[b] -= pull
    for i in x:
        v[i] += DT * force[i]
        x[i] += DT * v[i]


@ti.kernel
def measure():
    for i in x:
        loss[None] -= (x[i].x - START[i, 0]) / MASSES


def walk():
    """Returns a few poses on the way."""
    x.from_numpy(START)
    v.fill(0)
    poses = [START]
    for number in range(1, STEPS + 1):
        step(number * DT)
        if number % (STEPS // 4) == 0:
            poses.append(x.to_numpy())
    measure()
    return poses


def train(rounds):
    """Yields the distance and the poses of each round."""
    weights.from_numpy(np.random.default_rng(0).normal(0, 0.05, weights.shape))
    for _ in range(rounds):
        with ti.ad.Tape(loss):
            poses = walk()
        yield -loss[None], poses
        slope = weights.grad.to_numpy()
        weights.from_numpy(weights.to_numpy() - 0.2 * slope / np.linalg.norm(slope))


def draw(walks, path):
    gui, height = ti.GUI(res=(900, 120 * len(walks)), show_gui=False), 1 / len(walks)
    gui.clear(0xFFFFFF)
    width = 0.3 + max(poses[-1][:, 0].max() for _, poses in walks)
    for row, (label, poses) in enumerate(walks):
        ground = 1 - (row + 0.85) * height
        gui.line((0, ground), (1, ground), color=0x777777)
        gui.text(label, (0.01, ground + 0.75 * height), color=0x222222)
        for pose, color in zip(
            poses, (0xDDE5F0, 0xB8C9E0, 0x8FAACF, 0x5F86B8, 0x1F4E8C), strict=True
        ):
            at = (pose + np.array([0.1, 0])) * (1, 7.5 * height) / width + (0, ground)
            gui.lines(at[ENDS[:, 0]], at[ENDS[:, 1]], color=color)
    gui.show(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", metavar="FILE", help="draw three of the walks")
    path, shown = parser.parse_args().save, []
    for number, (distance, poses) in enumerate(train(31)):
        if number % 5 == 0:
            print(f"round {number:3}: it walks {distance:.3f}")
        if number in (0, 10, 30):
            shown.append((f"round {number}", poses))
    if path:
        draw(shown, path)
