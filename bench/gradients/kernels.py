"""One text of each workload for treadle and Taichi, so it keeps to the rules that Taichi has.

A text is given its inputs as fields and the loss, and returns what is run under the Tape.
"""
# mypy: ignore-errors

import treadle as ti
from bench.gradients import workloads as w

IS_TAICHI = ti.__name__ == "taichi"


def scalars(*shape):
    return ti.field(float, shape, needs_grad=True)


def vectors(n, *shape):
    return ti.Vector.field(n, float, shape, needs_grad=True)


def mpm(loss, x0, v0, target):
    count, n, steps, dt = x0.shape[0], w.MPM_GRID, w.MPM_STEPS, w.MPM_DT
    x, v = vectors(2, steps + 1, count), vectors(2, steps + 1, count)
    C, F = (ti.Matrix.field(2, 2, float, (steps + 1, count), needs_grad=True) for _ in range(2))
    momentum, mass, flow = vectors(2, steps, n, n), scalars(steps, n, n), vectors(2, steps, n, n)

    @ti.func
    def stencil_at(position):
        base = ti.cast(position * n - 0.5, int)
        f = position * n - base
        return (
            base,
            f,
            ti.Matrix.rows([0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2]),
        )

    @ti.kernel
    def start():
        for p in x0:
            x[0, p], v[0, p] = x0[p], v0[p]
            C[0, p], F[0, p] = ti.Matrix.zero(float, 2, 2), ti.Matrix.identity(float, 2)
        for t, i, j in mass:
            momentum[t, i, j], mass[t, i, j] = [0, 0], 0

    @ti.kernel
    def to_grid(t: int):
        for p in x0:
            base, f, weights = stencil_at(x[t, p])
            identity = ti.Matrix.identity(float, 2)
            G = (identity + dt * C[t, p]) @ F[t, p]
            F[t + 1, p] = G
            stress = G @ G.transpose() + (ti.log(G.determinant()) - 1) * identity
            affine = C[t, p] - 4 * dt * n * n * w.MPM_STIFFNESS * stress
            for i, j in ti.static(ti.ndrange(3, 3)):
                weight, offset = weights[i, 0] * weights[j, 1], (ti.Vector([i, j]) - f) / n
                momentum[t, base[0] + i, base[1] + j] += weight * (v[t, p] + affine @ offset)
                mass[t, base[0] + i, base[1] + j] += weight

    @ti.kernel
    def on_grid(t: int):
        for i, j in ti.ndrange(n, n):
            fall = ti.Vector([0, dt * w.GRAVITY])
            flow[t, i, j] = momentum[t, i, j] / (mass[t, i, j] + 1e-6) - fall

    @ti.kernel
    def to_particles(t: int):
        for p in x0:
            base, f, weights = stencil_at(x[t, p])
            velocity, shear = ti.Vector.zero(float, 2), ti.Matrix.zero(float, 2, 2)
            for i, j in ti.static(ti.ndrange(3, 3)):
                share = weights[i, 0] * weights[j, 1] * flow[t, base[0] + i, base[1] + j]
                velocity += share
                shear += 4 * n * share.outer_product(ti.Vector([i, j]) - f)
            x[t + 1, p], v[t + 1, p], C[t + 1, p] = x[t, p] + dt * velocity, velocity, shear

    @ti.kernel
    def measure():
        for p in x0:
            loss[None] += (x[steps, p] - target[p]).norm_sqr()

    def run():
        start()
        for t in range(steps):
            to_grid(t)
            on_grid(t)
            to_particles(t)
        measure()

    return run


def wave(loss, u0, target):
    n = u0.shape[0]
    u = scalars(w.WAVE_STEPS + 2, n, n)

    @ti.kernel
    def start():
        for i, j in u0:
            u[0, i, j], u[1, i, j] = u0[i, j], u0[i, j]

    @ti.kernel
    def step(t: int):
        for i, j in ti.ndrange((1, n - 1), (1, n - 1)):
            around = u[t, i - 1, j] + u[t, i + 1, j] + u[t, i, j - 1] + u[t, i, j + 1]
            u[t + 1, i, j] = 2 * u[t, i, j] - u[t - 1, i, j] + w.COURANT * (around - 4 * u[t, i, j])

    @ti.kernel
    def measure():
        for i, j in u0:
            loss[None] += (u[w.WAVE_STEPS + 1, i, j] - target[i, j]) ** 2

    def run():
        start()
        for t in range(1, w.WAVE_STEPS + 1):
            step(t)
        measure()

    return run


def wave_in_place(loss, u0, target, speed):
    if IS_TAICHI:  # Its gradient would be wrong.
        return None
    n = u0.shape[0]
    u, before = scalars(n, n), scalars(n, n)

    @ti.kernel
    def start():
        for i, j in u0:
            u[i, j], before[i, j] = u0[i, j], u0[i, j]

    @ti.kernel
    def step(now: ti.template(), other: ti.template()):
        for i, j in ti.ndrange((1, n - 1), (1, n - 1)):
            around = now[i - 1, j] + now[i + 1, j] + now[i, j - 1] + now[i, j + 1]
            other[i, j] = 2 * now[i, j] - other[i, j] + speed[i, j] * (around - 4 * now[i, j])

    @ti.kernel
    def measure():
        for i, j in u0:
            loss[None] += (u[i, j] - target[i, j]) ** 2

    def run():
        start()
        for _ in range(w.WAVE_STEPS // 2):
            step(u, before)
            step(before, u)
        measure()

    return run


def springs(loss, x0, first, second, rest, target):
    count, steps = x0.shape[0], w.SPRING_STEPS
    x, v, force = (vectors(3, steps + 1, count) for _ in range(3))

    @ti.kernel
    def start():
        for i in x0:
            x[0, i], v[0, i] = x0[i], [0, 0, 0]
        for t, i in force:
            force[t, i] = [0, 0, 0]

    @ti.kernel
    def pull(t: int):
        for s in rest:
            d = x[t, second[s]] - x[t, first[s]]
            f = w.SPRING_STIFFNESS * (1 - rest[s] / d.norm()) * d
            force[t, first[s]] += f
            force[t, second[s]] -= f

    @ti.kernel
    def move(t: int):
        for i in x0:
            velocity = w.DAMPING * v[t, i] + w.SPRING_DT * force[t, i]
            x[t + 1, i], v[t + 1, i] = x[t, i] + w.SPRING_DT * velocity, velocity

    @ti.kernel
    def measure():
        for i in x0:
            loss[None] += (x[steps, i] - target[i]).norm_sqr()

    def run():
        start()
        for t in range(steps):
            pull(t)
            move(t)
        measure()

    return run


def bodies(loss, x, mass):
    @ti.kernel
    def energy():
        for i in x:
            for j in range(x.shape[0]):
                loss[None] -= mass[i] * mass[j] / ti.sqrt((x[i] - x[j]).norm_sqr() + w.SOFTENING)

    return energy


def tetrahedra(loss, x, corners, inverse):
    @ti.kernel
    def energy():
        for e in corners:
            at = corners[e]
            F = ti.Matrix.cols([x[at[k]] - x[at[0]] for k in ti.static(range(1, 4))]) @ inverse[e]
            log_volume = ti.log(F.determinant())
            stretch = w.MU / 2 * (F.norm_sqr() - 3)
            loss[None] += stretch - w.MU * log_volume + w.LAMBDA / 2 * log_volume**2

    return energy


def firing_by_rule(v, spikes):
    """Taichi gives a surrogate slope to a whole kernel."""

    @ti.kernel
    def forward(t: int):
        for b, i in ti.ndrange(*v.shape[1:]):
            spikes[t, b, i] = ti.select(v[t, b, i] > w.THRESHOLD, 1.0, 0.0)

    @ti.kernel
    def backward(t: int):
        for b, i in ti.ndrange(*v.shape[1:]):
            slope = 1 / (1 + w.SHARPNESS * abs(v[t, b, i] - w.THRESHOLD)) ** 2
            v.grad[t, b, i] += slope * spikes.grad[t, b, i]

    fire = ti.ad.grad_replaced(lambda t: forward(t))
    ti.ad.grad_for(fire)(lambda t: backward(t))
    return fire


def firing_by_slope(v, spikes):
    @ti.func
    def spike(over):
        return 1.0 if over > 0 else 0.0

    @ti.ad.jvp_for(spike)
    def _(over, d_over):
        return d_over / (1 + w.SHARPNESS * abs(over)) ** 2

    @ti.kernel
    def fire(t: int):
        for b, i in ti.ndrange(*v.shape[1:]):
            spikes[t, b, i] = spike(v[t, b, i] - w.THRESHOLD)

    return fire


def neurons(loss, weights, drive):
    steps, trials, n = drive.shape
    v, spikes = scalars(steps + 1, trials, n), scalars(steps + 1, trials, n)
    fire = (firing_by_rule if IS_TAICHI else firing_by_slope)(v, spikes)

    @ti.kernel
    def leak(t: int):
        for b, i in ti.ndrange(trials, n):
            v[t + 1, b, i] = w.DECAY * v[t, b, i] * (1 - spikes[t, b, i]) + drive[t, b, i]

    @ti.kernel
    def spread(t: int):
        for b, i in ti.ndrange(trials, n):
            for j in range(n):
                v[t + 1, b, i] += spikes[t, b, j] * weights[j, i]

    @ti.kernel
    def measure():
        for b, i in ti.ndrange(trials, n):
            loss[None] += v[steps, b, i] ** 2

    def run():
        for t in range(steps):
            leak(t)
            spread(t)
            fire(t + 1)
        measure()

    return run


def warping(loss, image, flow, target):
    @ti.kernel
    def compare():
        for i, j in image:
            at = ti.Vector([i, j]) + flow[i, j]
            cell = ti.floor(at, int)
            a, b = at - cell
            top = (1 - b) * image[cell] + b * image[cell[0], cell[1] + 1]
            bottom = (1 - b) * image[cell[0] + 1, cell[1]] + b * image[cell + 1]
            loss[None] += ((1 - a) * top + a * bottom - target[i, j]) ** 2

    return compare


def chain(loss, x):
    @ti.kernel
    def total():
        for i in x:
            y = ti.tanh(1.5 * x[i]) * ti.sin(x[i])
            loss[None] += ti.sqrt(1 + y * y) * ti.exp(-0.5 * y)

    return total
