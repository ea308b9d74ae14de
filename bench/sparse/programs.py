"""Five programs, whose text both compilers get. Each gives a step to time, and a summary of the
state that the steps have reached."""

# mypy: allow-untyped-defs, allow-incomplete-defs
# Taichi refuses `-> None` on a kernel.

import numpy as np

import treadle as ti


def mpm():
    """Water, by the material point method in 3-D. The grid is rebuilt in each step."""
    count, n, dt = 200_000, 256, 1e-4
    dx, volume, stiffness = 1 / n, (0.5 / n) ** 3, 400
    x, v = ti.Vector.field(3, ti.f32, count), ti.Vector.field(3, ti.f32, count)
    affine, ratio = ti.Matrix.field(3, 3, ti.f32, count), ti.field(ti.f32, count)
    grid_v, grid_m = ti.Vector.field(3, ti.f32), ti.field(ti.f32)
    blocks = ti.root.pointer(ti.ijk, n // 4)
    blocks.dense(ti.ijk, 4).place(grid_v, grid_m)
    offsets = ti.ndrange(3, 3, 3)

    @ti.func
    def stencil_at(position):
        base = int(position / dx - 0.5)
        f = position / dx - base
        return base, f, 0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2

    @ti.kernel
    def substep():
        for p in x:
            base, f, w0, w1, w2 = stencil_at(x[p])
            w = [w0, w1, w2]
            stress = -dt * 4 * stiffness * volume * (ratio[p] - 1) / dx**2
            push = ti.Matrix.identity(ti.f32, 3) * stress + volume * affine[p]
            for o in ti.static(ti.grouped(offsets)):
                weight = w[o[0]][0] * w[o[1]][1] * w[o[2]][2]
                grid_v[base + o] += weight * (volume * v[p] + push @ ((o - f) * dx))
                grid_m[base + o] += weight * volume
        for c in ti.grouped(grid_m):
            if grid_m[c] > 0:
                u = grid_v[c] / grid_m[c]
                u[1] -= dt * 9.8
                grid_v[c] = ti.select(((c < 3) & (u < 0)) | ((c > n - 3) & (u > 0)), 0.0, u)
        for p in x:
            base, f, w0, w1, w2 = stencil_at(x[p])
            w = [w0, w1, w2]
            u, gradient = ti.Vector.zero(ti.f32, 3), ti.Matrix.zero(ti.f32, 3, 3)
            for o in ti.static(ti.grouped(offsets)):
                weight = w[o[0]][0] * w[o[1]][1] * w[o[2]][2]
                u += weight * grid_v[base + o]
                gradient += 4 * weight * grid_v[base + o].outer_product(o - f) / dx
            v[p], affine[p] = u, gradient
            x[p] += dt * u
            ratio[p] *= 1 + dt * gradient.trace()

    x.from_numpy(np.random.default_rng(1).uniform(0.4, 0.55, (count, 3)).astype(np.float32))
    ratio.fill(1)

    def step():
        blocks.deactivate_all()
        substep()

    return step, lambda: [v.to_numpy()[:, 1].sum(dtype=float), x.to_numpy().std(dtype=float)]


def level_set():
    """A sphere's narrow band, which moves along its normal by Godunov's upwind scheme."""
    n, radius, width = 512, 160, 4
    phi, updated = ti.field(ti.f32), ti.field(ti.f32)
    ti.root.pointer(ti.ijk, n // 32).pointer(ti.ijk, 4).dense(ti.ijk, 8).place(phi, updated)

    @ti.kernel
    def start():
        for c in ti.grouped(ti.ndrange(*[(n // 2 - radius - width, n // 2 + radius + width)] * 3)):
            distance = (c - n / 2).norm() - radius
            if abs(distance) < width:
                phi[c] = distance - width

    @ti.kernel
    def step():
        for c in ti.grouped(phi):
            squares = 0.0
            for axis in ti.static(range(3)):
                e = ti.Vector.unit(3, axis, ti.i32)
                squares += ti.max(phi[c] - phi[c - e], phi[c] - phi[c + e], 0.0) ** 2
            updated[c] = phi[c] - 0.1 * ti.sqrt(squares)
        for c in ti.grouped(phi):
            phi[c] = updated[c]

    @ti.kernel
    def total() -> ti.f64:
        result = ti.f64(0.0)
        for c in ti.grouped(phi):
            result += phi[c]
        return result

    start()
    return step, lambda: [total()]


def life():
    """Conway's game on an almost empty board, where only cells beside living ones are active."""
    n, patch = 16384, 1024
    alive, neighbours = ti.field(ti.i32), ti.field(ti.i32)
    board, counts = ti.root.pointer(ti.ij, n // 16), ti.root.pointer(ti.ij, n // 16)
    board.bitmasked(ti.ij, 16).place(alive)
    counts.bitmasked(ti.ij, 16).place(neighbours)

    @ti.kernel
    def start(cells: ti.types.ndarray()):
        for i, j in cells:
            if cells[i, j]:
                alive[i + n // 2, j + n // 2] = 1

    @ti.kernel
    def count():
        for i, j in alive:
            for a, b in ti.static(ti.ndrange((-1, 2), (-1, 2))):
                neighbours[i + a, j + b] += 2 if a or b else 1

    @ti.kernel
    def apply_rule():
        for i, j in neighbours:
            if 5 <= neighbours[i, j] <= 7:
                alive[i, j] = 1

    @ti.kernel
    def population() -> ti.i32:
        result = 0
        for i, j in alive:
            result += alive[i, j]
        return result

    start((np.random.default_rng(1).random((patch, patch)) < 0.35).astype(np.int32))

    def step():
        counts.deactivate_all()
        count()
        board.deactivate_all()
        apply_rule()

    return step, lambda: [population()]


def cell_lists():
    """Particles are appended to the lists of their cells, and each counts those within reach."""
    count, n = 200_000, 40
    x, near = ti.Vector.field(3, ti.f32, count), ti.field(ti.i32, count)
    members = ti.field(ti.i32)
    ti.root.dense(ti.ijk, n).dynamic(ti.l, 256, chunk_size=16).place(members)

    @ti.kernel
    def step():
        for i, j, k in ti.ndrange(n, n, n):
            members[i, j, k].deactivate()
        for p in x:
            c = int(x[p])
            members[c[0], c[1], c[2]].append(p)
        for p in x:
            own, found = x[p], 0
            for o in ti.grouped(ti.ndrange((-1, 2), (-1, 2), (-1, 2))):
                c = int(own) + o
                if (c >= 0).all() and (c < n).all():
                    for m in range(members[c[0], c[1], c[2]].length()):
                        found += (x[members[c[0], c[1], c[2], m]] - own).norm_sqr() < 1
            near[p] = found

    x.from_numpy(np.random.default_rng(1).uniform(0, n - 0.01, (count, 3)).astype(np.float32))
    return step, lambda: [near.to_numpy().sum()]


def multigrid():
    """A V-cycle for Poisson's equation in a ball, with red-black smoothing on four levels."""
    n, depth = 256, 4
    rhs, z = ([ti.field(ti.f32) for _ in range(depth)] for _ in range(2))
    for level in range(depth):
        ti.root.pointer(ti.ijk, n // 4 >> level).dense(ti.ijk, 4).place(rhs[level], z[level])

    @ti.func
    def around(field: ti.template(), c):
        result = 0.0
        for axis in ti.static(range(3)):
            e = ti.Vector.unit(3, axis, ti.i32)
            result += field[c + e] + field[c - e]
        return result

    @ti.kernel
    def start():
        for c in ti.grouped(ti.ndrange(*[(n // 4, 3 * n // 4)] * 3)):
            if (c - n / 2).norm() < n / 4:
                rhs[0][c] = ti.sin(c[0] * 0.1) * ti.cos(c[1] * 0.07) + 0.5

    @ti.kernel
    def smooth(level: ti.template(), colour: ti.i32):
        for c in ti.grouped(rhs[level]):
            if c.sum() & 1 == colour:
                z[level][c] = (rhs[level][c] + around(z[level], c)) / 6

    @ti.kernel
    def restrict(level: ti.template()):
        for c in ti.grouped(rhs[level]):
            residual = rhs[level][c] - (6 * z[level][c] - around(z[level], c))
            rhs[level + 1][c // 2] += 0.25 * residual

    @ti.kernel
    def prolong(level: ti.template()):
        for c in ti.grouped(z[level]):
            z[level][c] += z[level + 1][c // 2]

    @ti.kernel
    def energy() -> ti.f64:
        result = ti.f64(0.0)
        for c in ti.grouped(z[0]):
            result += z[0][c] * rhs[0][c]
        return result

    def relax(level, sweeps):
        for sweep in range(2 * sweeps):
            smooth(level, sweep % 2)

    def step():
        for level in range(depth - 1):
            relax(level, 2)
            rhs[level + 1].fill(0)
            z[level + 1].fill(0)
            restrict(level)
        relax(depth - 1, 20)
        for level in reversed(range(depth - 1)):
            prolong(level)
            relax(level, 2)

    start()
    return step, lambda: [energy()]


PROGRAMS = {each.__name__: each for each in (mpm, level_set, life, cell_lists, multigrid)}
