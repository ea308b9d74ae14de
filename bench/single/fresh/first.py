# mypy: ignore-errors
import treadle as ti
from bench.single.fresh import row

A = ti.types.ndarray()


@row(
    lambda d: (d.pixels(d.side, d.side, 3), d.out(d.side, d.side, dtype="u1")),
    lambda xp, rgb: ((rgb.astype("i4") @ xp.array([77, 150, 29], "i4")) >> 8).astype("u1"),
)
def grey(rgb: A, out: A):
    for y, x in out:
        total = 77 * int(rgb[y, x, 0]) + 150 * int(rgb[y, x, 1]) + 29 * int(rgb[y, x, 2])
        out[y, x] = ti.u8(total >> 8)


@row(lambda d: (d.pixels(d.side, d.side), d.out(d.side, d.side, dtype="u1")))
def box_blur(image: A, out: A):
    h, w = image.shape[0], image.shape[1]
    for y, x in out:
        total = 0
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                total += int(image[min(max(y + dy, 0), h - 1), min(max(x + dx, 0), w - 1)])
        out[y, x] = ti.u8(total // 9)


@row(lambda d: (d.pixels(d.side, d.side), d.out(d.side, d.side, dtype="u1")))
def sobel(a: A, out: A):
    for y, x in ti.ndrange((1, a.shape[0] - 1), (1, a.shape[1] - 1)):
        across = int(a[y - 1, x + 1]) + 2 * int(a[y, x + 1]) + int(a[y + 1, x + 1])
        across -= int(a[y - 1, x - 1]) + 2 * int(a[y, x - 1]) + int(a[y + 1, x - 1])
        down = int(a[y + 1, x - 1]) + 2 * int(a[y + 1, x]) + int(a[y + 1, x + 1])
        down -= int(a[y - 1, x - 1]) + 2 * int(a[y - 1, x]) + int(a[y - 1, x + 1])
        out[y, x] = ti.u8(min(abs(across) + abs(down), 255))


def bin_in_halves(position: A, out: A):
    copies = ti.zeros((2, out.shape[0], out.shape[1]), ti.i32)
    for half in range(2):
        for p in range(len(position) * half // 2, len(position) * (half + 1) // 2):
            copies[half, int(position[p, 0] * 32.0), int(position[p, 1] * 32.0)] += 1
    ti.loop_config(serialize=True)
    for i, j in out:
        out[i, j] = copies[0, i, j] + copies[1, i, j]


@row(
    lambda d: (d.real(d.n, 2, low=0, high=0.99), d.out(32, 32, dtype="i4")), threaded=bin_in_halves
)
def particle_binning(position: A, out: A):
    for i, j in out:
        out[i, j] = 0
    for p in range(position.shape[0]):
        out[int(position[p, 0] * 32.0), int(position[p, 1] * 32.0)] += 1


@row(
    lambda d: (
        d.real(d.n // 20, 3),
        d.starts(d.n // 20, 30),
        d.whole(d.n // 20 * 30, below=d.n // 20),
        1.5,
        d.out(d.n // 20),
    )
)
def sph_density(position: A, starts: A, neighbours: A, h: ti.f32, out: A):
    for i in out:
        density = 0.0
        for k in range(starts[i], starts[i + 1]):
            j = neighbours[k]
            squared = 0.0
            for c in ti.static(range(3)):
                squared += (position[i, c] - position[j, c]) ** 2
            if squared < h * h:
                density += (h * h - squared) ** 3
        out[i] = density


@row(
    lambda d: (
        d.starts(d.n // 8, 8),
        d.whole(d.n // 8 * 8, below=d.n // 8),
        (d.whole(d.n // 8, below=12) - 8).clip(-1),
        d.out(d.n // 8, dtype="i4"),
    )
)
def breadth_first_step(starts: A, edges: A, level: A, out: A):
    for v in out:
        found = level[v]
        if found < 0:
            for e in range(starts[v], starts[v + 1]):
                if level[edges[e]] == 3:
                    found = 4
                    break
        out[v] = found


@row(lambda d: (d.n // 32, 32), tolerance=1e-3)
def option_price(paths: ti.i32, steps: ti.i32) -> ti.f32:
    total = 0.0
    for p in range(paths):
        state = ti.u32(ti.u32(p + 1) * ti.u32(747796405))
        price = 100.0
        for _ in range(steps):
            state = ti.u32(state * ti.u32(1664525) + ti.u32(1013904223))
            u = (float(state >> 8) + 1.0) / 16777218.0
            state = ti.u32(state * ti.u32(1664525) + ti.u32(1013904223))
            normal = ti.sqrt(-2.0 * ti.log(u)) * ti.cos(float(state >> 8) * 3.7450703e-07)
            price *= ti.exp(0.001 + 0.03 * normal)
        total += max(price - 100.0, 0.0)
    return total / float(paths)


@row(lambda d: (d.real(d.n // 30, 3, dtype="f8"), 0.002, 30, d.out(d.n // 30, 3, dtype="f8")))
def lorenz_ensemble(state: A, dt: ti.f64, steps: ti.i32, out: A):
    for i in range(state.shape[0]):
        x, y, z = state[i, 0], state[i, 1], state[i, 2]
        for _ in range(steps):
            u = x + 0.5 * dt * 10.0 * (y - x)
            v = y + 0.5 * dt * (x * (28.0 - z) - y)
            w = z + 0.5 * dt * (x * y - 2.5 * z)
            x += dt * 10.0 * (v - u)
            y += dt * (u * (28.0 - w) - v)
            z += dt * (u * v - 2.5 * w)
        out[i, 0], out[i, 1], out[i, 2] = x, y, z


@row(
    lambda d: (d.real(d.n // 8, 8), d.real(16, 8), d.out(d.n // 8, dtype="i4")),
    lambda xp, points, centres: ((centres**2).sum(1) - 2 * points @ centres.T).argmin(1),
    outliers=1e-3,
)
def k_means(points: A, centres: A, out: A):
    for i in out:
        best, least = 0, 1e30
        for c in range(centres.shape[0]):
            distance = 0.0
            for k in range(points.shape[1]):
                distance += (points[i, k] - centres[c, k]) ** 2
            if distance < least:
                best, least = c, distance
        out[i] = best


@row(
    lambda d: (d.real(d.n // 100, 100), d.out(d.n // 100, 100)),
    lambda xp, x: (e := xp.exp(x - x.max(1, keepdims=True))) / e.sum(1, keepdims=True),
)
def softmax(x: A, out: A):
    for i in range(x.shape[0]):
        top = x[i, 0]
        for j in range(x.shape[1]):
            top = max(top, x[i, j])
        total = 0.0
        for j in range(x.shape[1]):
            out[i, j] = ti.exp(x[i, j] - top)
            total += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] /= total


@row(lambda d: (d.real(d.side, d.side), d.out(d.side, d.side)), lambda xp, x: x.cumsum(1))
def running_sums(x: A, out: A):
    for i in range(x.shape[0]):
        total = 0.0
        for j in range(x.shape[1]):
            total += x[i, j]
            out[i, j] = total


@row(lambda d: (d.real(d.n // 64, 64), 0.9, d.out(d.n // 64, 64)))
def smooth_channels(x: A, keep: ti.f32, out: A):
    for c in range(x.shape[1]):
        out[0, c] = x[0, c]
        for t in range(1, x.shape[0]):
            out[t, c] = keep * out[t - 1, c] + (1.0 - keep) * x[t, c]


@row(
    lambda d: (
        *(d.real(d.side, d.side, dtype="f8").T for _ in "ab"),
        d.out(d.side, d.side, dtype="f8"),
    ),
    lambda xp, a, b: a * b + 1,
)
def mixed_orders(a: A, b: A, out: A):
    for i, j in out:
        out[i, j] = a[i, j] * b[i, j] + 1.0


@row(lambda d: (d.real(d.n), d.out(d.n // 2)), lambda xp, x: 0.5 * (x[::2] + x[1::2]))
def decimate(x: A, out: A):
    for i in out:
        out[i] = 0.5 * (x[2 * i] + x[2 * i + 1])


@row(lambda d: (d.real(d.n // 2, 2), d.real(d.n // 2, 2), d.out(d.n // 2, 2)))
def complex_product(a: A, b: A, out: A):
    for i in range(a.shape[0]):
        out[i, 0] = a[i, 0] * b[i, 0] - a[i, 1] * b[i, 1]
        out[i, 1] = a[i, 0] * b[i, 1] + a[i, 1] * b[i, 0]


@row(
    lambda d: (d.real(3, 3), d.real(d.n // 3, 3), d.out(d.n // 3, 3)),
    lambda xp, m, points: points @ m.T,
)
def rotate_points(m: A, points: A, out: A):
    for p in range(points.shape[0]):
        for i in range(3):
            total = 0.0
            for j in range(3):
                total += m[i, j] * points[p, j]
            out[p, i] = total


@row(lambda d: (d.real(d.side, d.side), d.out(d.side, dtype="i4")), lambda xp, x: x.argmax(1))
def row_argmax(x: A, out: A):
    for i in out:
        best, top = 0, x[i, 0]
        for j in range(1, x.shape[1]):
            if x[i, j] > top:
                best, top = j, x[i, j]
        out[i] = best


@row(
    lambda d: (d.real(d.n + 20), d.real(21), d.out(d.n)),
    lambda xp, x, taps: xp.correlate(x, taps, "valid"),
)
def fir_filter(x: A, taps: A, out: A):
    for i in out:
        total = 0.0
        for k in range(taps.shape[0]):
            total += taps[k] * x[i + k]
        out[i] = total


@row(lambda d: (d.whole(d.n // 50, 50, below=32), d.out(d.n // 50, dtype="i4")))
def majority_vote(votes: A, out: A):
    for i in out:
        counts = ti.Vector.zero(ti.i32, 32)
        for j in range(votes.shape[1]):
            counts[votes[i, j]] += 1
        best = 0
        for c in range(32):
            if counts[c] > counts[best]:
                best = c
        out[i] = best


@row(
    lambda d: (d.real(d.n, low=0, high=254), d.real(256), d.out(d.n)),
    lambda xp, x, table: xp.interp(x, xp.arange(256, dtype="f4"), table),
)
def interpolate(x: A, table: A, out: A):
    for i in out:
        cell = int(x[i])
        share = x[i] - float(cell)
        out[i] = table[cell] + share * (table[cell + 1] - table[cell])
