# mypy: ignore-errors
"""The kernel text that treadle and Taichi both run: plain loops, with no tuning.

For Taichi, language.py makes the import below resolve to `taichi`.
"""

import treadle as ti

Floats = ti.types.ndarray(dtype=ti.f32, ndim=1)
Floats2 = ti.types.ndarray(dtype=ti.f32, ndim=2)
Floats3 = ti.types.ndarray(dtype=ti.f32, ndim=3)
Ints = ti.types.ndarray(dtype=ti.i32, ndim=1)
Ints2 = ti.types.ndarray(dtype=ti.i32, ndim=2)
Bools = ti.types.ndarray(dtype=ti.u1, ndim=1)


@ti.kernel
def triad(a: ti.f32, x: Floats, y: Floats, out: Floats):
    for i in range(x.shape[0]):
        out[i] = a * x[i] + y[i]


@ti.kernel
def axpy(a: ti.f32, x: Floats, y: Floats):
    for i in range(x.shape[0]):
        y[i] += a * x[i]


@ti.kernel
def maths(x: Floats, out: Floats):
    for i in range(x.shape[0]):
        out[i] = ti.sqrt(x[i]) + ti.sin(x[i])


@ti.kernel
def activation(x: Floats, out: Floats):
    for i in range(x.shape[0]):
        v = x[i]
        if v < 0.0:
            out[i] = ti.exp(v) - 1.0
        elif v < 1.0:
            out[i] = v
        else:
            out[i] = 0.5 * v + 0.5


@ti.kernel
def hodgkin_huxley(
    v: Floats,
    m: Floats,
    h: Floats,
    n: Floats,
    current: Floats,
    dt: ti.f32,
    v_next: Floats,
    m_next: Floats,
    h_next: Floats,
    n_next: Floats,
):
    for i in range(v.shape[0]):
        u = v[i]
        alpha_m = 0.1 * (u + 40.0) / (1.0 - ti.exp(-(u + 40.0) / 10.0))
        beta_m = 4.0 * ti.exp(-(u + 65.0) / 18.0)
        alpha_h = 0.07 * ti.exp(-(u + 65.0) / 20.0)
        beta_h = 1.0 / (1.0 + ti.exp(-(u + 35.0) / 10.0))
        alpha_n = 0.01 * (u + 55.0) / (1.0 - ti.exp(-(u + 55.0) / 10.0))
        beta_n = 0.125 * ti.exp(-(u + 65.0) / 80.0)
        sodium = 120.0 * m[i] ** 3 * h[i] * (u - 50.0)
        potassium = 36.0 * n[i] ** 4 * (u + 77.0)
        leak = 0.3 * (u + 54.4)
        v_next[i] = u + dt * (current[i] - sodium - potassium - leak)
        m_next[i] = m[i] + dt * (alpha_m * (1.0 - m[i]) - beta_m * m[i])
        h_next[i] = h[i] + dt * (alpha_h * (1.0 - h[i]) - beta_h * h[i])
        n_next[i] = n[i] + dt * (alpha_n * (1.0 - n[i]) - beta_n * n[i])


@ti.kernel
def mandelbrot(step: ti.f32, limit: ti.i32, out: Ints2):
    for i, j in out:
        real = j * step - 2.0
        imag = i * step - 1.25
        x = 0.0
        y = 0.0
        count = 0
        while count < limit and x * x + y * y <= 4.0:
            x, y = x * x - y * y + real, 2.0 * x * y + imag
            count += 1
        out[i, j] = count


@ti.kernel
def csr_product(indptr: Ints, indices: Ints, weights: Floats, x: Floats, out: Floats):
    for row in range(out.shape[0]):
        total = 0.0
        for j in range(indptr[row], indptr[row + 1]):
            total += weights[j] * x[indices[j]]
        out[row] = total


@ti.kernel
def sum_3d(x: Floats3) -> ti.f32:
    total = 0.0
    for i, j, k in x:
        total += x[i, j, k]
    return total


@ti.kernel
def min_max_dot(x: Floats, y: Floats, out: Floats):
    low = x[0]
    high = x[0]
    dot = 0.0
    for i in range(x.shape[0]):
        ti.atomic_min(low, x[i])
        ti.atomic_max(high, x[i])
        dot += x[i] * y[i]
    out[0] = low
    out[1] = high
    out[2] = dot


@ti.kernel
def column_sums_ij(x: Floats2, out: Floats):
    for j in range(x.shape[1]):
        out[j] = 0.0
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[j] += x[i, j]


@ti.kernel
def column_sums_ji(x: Floats2, out: Floats):
    for j in range(x.shape[1]):
        total = 0.0
        for i in range(x.shape[0]):
            total += x[i, j]
        out[j] = total


@ti.kernel
def row_sums_ij(x: Floats2, out: Floats):
    for i in range(x.shape[0]):
        total = 0.0
        for j in range(x.shape[1]):
            total += x[i, j]
        out[i] = total


@ti.kernel
def row_sums_ji(x: Floats2, out: Floats):
    for i in range(x.shape[0]):
        out[i] = 0.0
    for j in range(x.shape[1]):
        for i in range(x.shape[0]):
            out[i] += x[i, j]


@ti.kernel
def histogram(x: Floats, out: Ints):
    for b in range(out.shape[0]):
        out[b] = 0
    for i in range(x.shape[0]):
        out[int(x[i] * out.shape[0])] += 1


@ti.kernel
def scatter_add(indices: Ints, values: Floats, out: Floats):
    for b in range(out.shape[0]):
        out[b] = 0.0
    for i in range(indices.shape[0]):
        out[indices[i]] += values[i]


@ti.kernel
def event_scatter(indptr: Ints, indices: Ints, weights: Floats, events: Bools, out: Floats):
    for column in range(out.shape[0]):
        out[column] = 0.0
    for row in range(events.shape[0]):
        if events[row]:
            for j in range(indptr[row], indptr[row + 1]):
                out[indices[j]] += weights[j]


@ti.kernel
def event_scatter_from_list(
    indptr: Ints, indices: Ints, weights: Floats, active: Ints, out: Floats
):
    for column in range(out.shape[0]):
        out[column] = 0.0
    for k in range(active.shape[0]):
        row = active[k]
        for j in range(indptr[row], indptr[row + 1]):
            out[indices[j]] += weights[j]


@ti.kernel
def lif_layer(
    indptr: Ints,
    indices: Ints,
    weights: Floats,
    spikes: Floats,
    v: Floats,
    decay: ti.f32,
    v_next: Floats,
    fired: Floats,
):
    for post in range(v.shape[0]):
        current = 0.0
        for j in range(indptr[post], indptr[post + 1]):
            pre = indices[j]
            if spikes[pre] > 0.5:
                current += weights[j]
        potential = decay * v[post] + current
        if potential >= 1.0:
            v_next[post] = 0.0
            fired[post] = 1.0
        else:
            v_next[post] = potential
            fired[post] = 0.0


@ti.kernel
def stencil_5(u: Floats2, rate: ti.f32, out: Floats2):
    for i, j in ti.ndrange((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
        around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
        out[i, j] = u[i, j] + rate * (around - 4.0 * u[i, j])


@ti.kernel
def stencil_7(u: Floats3, rate: ti.f32, out: Floats3):
    for i, j, k in ti.ndrange((1, u.shape[0] - 1), (1, u.shape[1] - 1), (1, u.shape[2] - 1)):
        around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
        around += u[i, j, k - 1] + u[i, j, k + 1]
        out[i, j, k] = u[i, j, k] + rate * (around - 6.0 * u[i, j, k])


@ti.kernel
def n_body(
    x: Floats,
    y: Floats,
    z: Floats,
    mass: Floats,
    softening: ti.f32,
    ax: Floats,
    ay: Floats,
    az: Floats,
):
    for i in range(x.shape[0]):
        sum_x = 0.0
        sum_y = 0.0
        sum_z = 0.0
        for j in range(x.shape[0]):
            dx = x[j] - x[i]
            dy = y[j] - y[i]
            dz = z[j] - z[i]
            squared = dx * dx + dy * dy + dz * dz + softening
            pull = mass[j] / (squared * ti.sqrt(squared))
            sum_x += pull * dx
            sum_y += pull * dy
            sum_z += pull * dz
        ax[i] = sum_x
        ay[i] = sum_y
        az[i] = sum_z


@ti.kernel
def matmul(a: Floats2, b: Floats2, out: Floats2):
    for i, j in out:
        total = 0.0
        for k in range(a.shape[1]):
            total += a[i, k] * b[k, j]
        out[i, j] = total


@ti.kernel
def empty():
    pass


@ti.kernel
def near_empty(x: Floats, y: Floats, out: Floats):
    for i in range(x.shape[0]):
        out[i] = x[i] + y[i]
