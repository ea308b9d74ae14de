"""Numba versions of meshes.py."""

from typing import Any

import numpy as np
from numba import prange

from bench.harness.jit import THREADS, share
from bench.harness.problem import Array
from bench.whole import meshes
from bench.whole.neighbours_peers import gap
from bench.whole.particles_peers import HALF, ONE, ZERO, Triple, cross, dot, mixed, plus, row_of
from bench.whole.peers import f32, inline, inline_late, solves, u32

NOTHING = ZERO, ZERO, ZERO
SPRINGS = np.array([pair for pair in meshes.SPRINGS if pair > (0, 0)])


@inline
def get(a: Array, p: Any) -> Triple:
    return a[p, 0], a[p, 1], a[p, 2]


@inline
def add_to(a: Array, p: Any, factor: Any, x: Triple) -> None:
    a[p, 0], a[p, 1], a[p, 2] = plus(get(a, p), factor, x)


@inline_late
def combined(factors: Triple, columns: Triple) -> Triple:
    return (
        mixed(NOTHING, factors[0], columns, ONE),
        mixed(NOTHING, factors[1], columns, ONE),
        mixed(NOTHING, factors[2], columns, ONE),
    )


@solves("fem")
def fem(x: Array, v: Array, inverse: Array, nodes: Array, steps: int) -> None:
    forces = np.zeros((THREADS, len(x), 3), f32)
    for _ in range(steps):
        for thread in prange(THREADS):
            force, (first, end) = forces[thread], share(len(nodes), thread)
            for e in range(first, end):
                a, b, c, d = u32(nodes[e, 0]), u32(nodes[e, 1]), u32(nodes[e, 2]), u32(nodes[e, 3])
                r, s, t = row_of(inverse, e, 0), row_of(inverse, e, 1), row_of(inverse, e, 2)
                by_column = (r[0], s[0], t[0]), (r[1], s[1], t[1]), (r[2], s[2], t[2])
                f = combined(by_column, (gap(x, b, a), gap(x, c, a), gap(x, d, a)))
                xx, yy, zz = dot(f[0], f[0]) - ONE, dot(f[1], f[1]) - ONE, dot(f[2], f[2]) - ONE
                xy, xz, yz = dot(f[0], f[1]), dot(f[0], f[2]), dot(f[1], f[2])
                bulk = HALF * (xx + yy + zz)
                stress = combined(
                    ((xx + bulk, xy, xz), (xy, yy + bulk, yz), (xz, yz, zz + bulk)), f
                )
                h = combined((r, s, t), stress)
                add_to(force, b, f32(-100), h[0])
                add_to(force, c, f32(-100), h[1])
                add_to(force, d, f32(-100), h[2])
                add_to(force, a, f32(100), plus(plus(h[0], ONE, h[1]), ONE, h[2]))
        for p in prange(len(x)):
            total = ZERO, f32(-9.8), ZERO
            for k in range(THREADS):
                total = plus(total, ONE, (forces[k, p, 0], forces[k, p, 1], forces[k, p, 2]))
                forces[k, p, 0] = forces[k, p, 1] = forces[k, p, 2] = 0
            add_to(v, p, f32(1e-3), total)
            add_to(x, p, f32(1e-3), get(v, p))


@inline
def pull_along_row(x: Array, v: Array, i: int, a: int, b: int, force: Array) -> None:
    n = x.shape[1]
    own, other = max(-b, 0), max(b, 0)
    px, py, pz, qx, qy, qz = (
        x[0, i, own:],
        x[1, i, own:],
        x[2, i, own:],
        x[0, i + a, other:],
        x[1, i + a, other:],
        x[2, i + a, other:],
    )
    ux, uy, uz, wx, wy, wz = (
        v[0, i, own:],
        v[1, i, own:],
        v[2, i, own:],
        v[0, i + a, other:],
        v[1, i + a, other:],
        v[2, i + a, other:],
    )
    strength, inverse_rest = force[3], f32(n / np.sqrt(a * a + b * b))
    for j in range(n - abs(b)):
        d = px[j] - qx[j], py[j] - qy[j], pz[j] - qz[j]
        inverse = ONE / np.sqrt(dot(d, d))
        closing = dot((ux[j] - wx[j], uy[j] - wy[j], uz[j] - wz[j]), d)
        strength[j] = f32(3e4) * (inverse_rest - inverse) + f32(80) * closing * inverse * inverse
    for k in range(3):
        out, p, q = force[k, own:], x[k, i, own:], x[k, i + a, other:]
        for j in range(n - abs(b)):
            out[j] -= strength[j] * (p[j] - q[j])


@solves("cloth")
def cloth(x: Array, v: Array, steps: int) -> None:
    """A plane for each component, and a row at a time for each spring, so that it is vectorised."""
    n, dt = len(x), f32(1e-4)
    xs, vs = np.ascontiguousarray(x.transpose(2, 0, 1)), np.ascontiguousarray(v.transpose(2, 0, 1))
    forces = np.zeros((n, 4, n), f32)
    for _ in range(steps):
        for i in prange(n):
            for k in range(2 * len(SPRINGS)):
                a, b = SPRINGS[k // 2, 0] * (k % 2 * 2 - 1), SPRINGS[k // 2, 1] * (k % 2 * 2 - 1)
                if 0 <= i + a < n:
                    pull_along_row(xs, vs, np.int64(i), a, b, forces[i])
        for i in prange(n):
            for j in range(n):
                force = forces[i, 0, j], forces[i, 1, j] - f32(9.8), forces[i, 2, j]
                speed = plus((vs[0, i, j], vs[1, i, j], vs[2, i, j]), dt, force)
                place = xs[0, i, j], xs[1, i, j], xs[2, i, j]
                if dot(place, place) <= f32(0.09):
                    speed = plus(speed, -min(dot(speed, place), ZERO) / dot(place, place), place)
                for k in range(3):
                    xs[k, i, j], vs[k, i, j], forces[i, k, j] = (
                        place[k] + dt * speed[k],
                        speed[k],
                        0,
                    )
    for i in prange(n):
        for j in range(n):
            for k in range(3):
                x[i, j, k], v[i, j, k] = xs[k, i, j], vs[k, i, j]


@solves("rigid_worlds")
def rigid_worlds(x: Array, v: Array, turn: Array, spin: Array, steps: int) -> None:
    """Each world takes all its steps at once."""
    dt = f32(1e-3)
    for w in prange(len(x)):
        xs, vs, qs, ss = x[w], v[w], turn[w], spin[w]
        for _ in range(steps):
            for a in range(len(xs)):
                for b in range(a):
                    d = gap(xs, a, b)
                    if dot(d, d) < HALF:
                        normal, speed = plus(NOTHING, ONE / np.sqrt(dot(d, d)), d), gap(vs, a, b)
                        slip = plus(
                            speed, f32(-0.35), cross(plus(get(ss, a), ONE, get(ss, b)), normal)
                        )
                        impulse = plus(NOTHING, -HALF * min(dot(speed, normal), ZERO), normal)
                        impulse = plus(impulse, f32(-0.01), slip)
                        add_to(vs, a, ONE, impulse)
                        add_to(vs, b, -ONE, impulse)
                        add_to(ss, a, f32(3), cross(impulse, normal))
                        add_to(ss, b, f32(3), cross(impulse, normal))
            for a in range(len(xs)):
                vs[a, 1] -= f32(9.8) * dt
                if xs[a, 1] < f32(0.35):
                    vs[a, 1] = max(vs[a, 1], ZERO)
                add_to(xs, a, dt, get(vs, a))
                s, real, axis = (
                    plus(NOTHING, HALF * dt, get(ss, a)),
                    qs[a, 0],
                    (qs[a, 1], qs[a, 2], qs[a, 3]),
                )
                real, axis = real - dot(s, axis), plus(plus(axis, real, s), ONE, cross(s, axis))
                scale = ONE / np.sqrt(real * real + dot(axis, axis))
                qs[a, 0] = scale * real
                qs[a, 1], qs[a, 2], qs[a, 3] = plus(NOTHING, scale, axis)
