# mypy: ignore-errors
import treadle as ti
from bench.single.fresh import row

A = ti.types.ndarray()


@row(lambda d: (d.pixels(d.side, d.side), d.out(d.side, d.side, dtype="u1")))
def median_filter(image: A, out: A):
    for y, x in ti.ndrange((1, image.shape[0] - 1), (1, image.shape[1] - 1)):
        window = ti.Vector.zero(ti.i32, 9)
        for k in range(9):
            window[k] = int(image[y + k // 3 - 1, x + k % 3 - 1])
        for a in range(5):
            for b in range(a + 1, 9):
                window[a], window[b] = min(window[a], window[b]), max(window[a], window[b])
        out[y, x] = ti.u8(window[4])


@row(
    lambda d: (d.pixels(d.side, d.side, 3), d.pixels(256), d.out(d.side, d.side, 3, dtype="u1")),
    lambda xp, image, curve: curve[image],
)
def tone_curve(image: A, curve: A, out: A):
    for y, x, c in out:
        out[y, x, c] = curve[int(image[y, x, c])]


@row(lambda d: (d.real(d.side // 2, d.side // 2, 3), 2, d.out(d.side // 2, d.side // 2, 3)))
def mean_filter(image: A, radius: ti.i32, out: A):
    h, w = image.shape[0], image.shape[1]
    for y, x, c in out:
        total, count = 0.0, 0
        for v in range(y - radius, y + radius + 1):
            for u in range(x - radius, x + radius + 1):
                if 0 <= v < h and 0 <= u < w:
                    total += image[v, u, c]
                    count += 1
        out[y, x, c] = total / float(count)


@row(lambda d: (d.real(d.side, d.side), 0.6, 0.8, d.out(d.side, d.side)), outliers=1e-3)
def rotate_image(image: A, c: ti.f32, s: ti.f32, out: A):
    half = image.shape[0] // 2
    for y, x in out:
        v = int(ti.floor(c * float(y - half) + s * float(x - half) + 0.37)) + half
        u = int(ti.floor(c * float(x - half) - s * float(y - half) + 0.37)) + half
        value = 0.0
        if v >= 0 and v < image.shape[0] and u >= 0 and u < image.shape[1]:
            value = image[v, u]
        out[y, x] = value


@row(
    lambda d: (
        d.real(d.n // 160, 3, low=0, high=10, dtype="f8"),
        10.0,
        d.out(d.n // 160, dtype="f8"),
    )
)
def lennard_jones(position: A, box: ti.f64, out: A):
    for i in out:
        energy = ti.f64(0.0)
        for j in range(position.shape[0]):
            if j != i:
                squared = ti.f64(0.0)
                for k in range(3):
                    gap = position[i, k] - position[j, k]
                    gap -= box * ti.floor(gap / box + 0.5)
                    squared += gap * gap
                if squared < 6.25:
                    energy += 1.0 / squared**6 - 1.0 / squared**3
        out[i] = energy


@row(
    lambda d: (
        d.real(d.n // 6, 3),
        d.real(d.n // 6, 3),
        0.1,
        d.out(d.n // 6, 3),
        d.out(d.n // 6, 3),
    )
)
def bounce(x: A, v: A, dt: ti.f32, out_x: A, out_v: A):
    for p in range(x.shape[0]):
        for k in range(3):
            speed = v[p, k] - (9.8 * dt if k == 1 else 0.0)
            place = x[p, k] + dt * speed
            if abs(place) > 1.0:
                out_x[p, k], out_v[p, k] = x[p, k], -0.5 * speed
            else:
                out_x[p, k], out_v[p, k] = place, speed


@row(
    lambda d: (
        d.real(d.side // 3, d.side // 3, 9, low=1, high=2),
        d.real(9, 2),
        d.out(d.side // 3, d.side // 3, 9),
    )
)
def lattice_collision(f: A, e: A, out: A):
    for i, j in ti.ndrange(f.shape[0], f.shape[1]):
        density, u, v = 0.0, 0.0, 0.0
        for k in range(9):
            density += f[i, j, k]
            u += e[k, 0] * f[i, j, k]
            v += e[k, 1] * f[i, j, k]
        u, v = u / density, v / density
        for k in range(9):
            along = e[k, 0] * u + e[k, 1] * v
            rest = density / 9.0 * (1.0 + 3.0 * along + 4.5 * along**2 - 1.5 * (u * u + v * v))
            out[i, j, k] = f[i, j, k] + 1.2 * (rest - f[i, j, k])


@row(lambda d: (d.real(d.side, d.side), d.real(d.side, d.side), d.out(d.side, d.side)))
def red_black(u: A, source: A, out: A):
    for i, j in ti.ndrange((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
        if (i + j) % 2 == 0:
            out[i, j] = 0.25 * (
                u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - source[i, j]
            )


@row(
    lambda d: (
        d.starts(d.n // 12, 12),
        d.whole(d.n // 12 * 12, below=d.n // 12),
        d.real(d.n // 12, dtype="f8"),
        d.whole(d.n // 12, below=9) + 1,
        d.out(d.n // 12, dtype="f8"),
    )
)
def page_rank(starts: A, sources: A, rank: A, degree: A, out: A):
    for v in out:
        total = ti.f64(0.0)
        for e in range(starts[v], starts[v + 1]):
            total += rank[sources[e]] / degree[sources[e]]
        out[v] = 0.15 / out.shape[0] + 0.85 * total


@row(
    lambda d: (d.real(d.n // 10, 10), d.whole(d.n // 10, below=10)),
    lambda xp, logits, labels: (
        xp.log(xp.exp(logits).sum(1)) - logits[xp.arange(len(labels)), labels]
    ).mean(),
)
def cross_entropy(logits: A, labels: A) -> ti.f32:
    loss = 0.0
    for i in labels:
        total = 0.0
        for k in range(logits.shape[1]):
            total += ti.exp(logits[i, k])
        loss += ti.log(total) - logits[i, labels[i]]
    return loss / float(labels.shape[0])


@row(
    lambda d: (
        d.whole(d.n // 128, 128, below=100, dtype="i1"),
        d.whole(128, below=100, dtype="i1"),
        d.out(d.n // 128, dtype="i4"),
    ),
    lambda xp, weights, x: weights.astype("i4") @ x.astype("i4"),
)
def quantised_layer(weights: A, x: A, out: A):
    for i in out:
        total = 0
        for k in range(x.shape[0]):
            total += int(weights[i, k]) * int(x[k])
        out[i] = total


@row(
    lambda d: (
        d.real(4, d.side // 6 + 2, d.side // 6 + 2),
        d.real(8, 4, 3, 3),
        d.out(8, d.side // 6, d.side // 6),
    )
)
def convolution(x: A, w: A, out: A):
    for o, i, j in out:
        total = 0.0
        for c, a, b in ti.ndrange(w.shape[1], w.shape[2], w.shape[3]):
            total += w[o, c, a, b] * x[c, i + a, j + b]
        out[o, i, j] = max(total, 0.0)


@row(lambda d: (d.real(d.n // 16, 8), d.whole(255, below=8), d.real(511), d.out(d.n // 16)))
def decision_tree(samples: A, feature: A, threshold: A, out: A):
    for i in out:
        node = 0
        while node < feature.shape[0]:
            node = 2 * node + 1 + int(samples[i, feature[node]] > threshold[node])
        out[i] = threshold[node]


@row(lambda d: (d.real(d.n, dtype="f8").cumsum(), 20, d.out(d.n - 20, dtype="f8")))
def drawdown(price: A, window: ti.i32, out: A):
    for t in out:
        peak = price[t]
        for k in range(t, t + window):
            if price[k] > peak:
                peak = price[k]
        out[t] = ti.f64(1.0) * (peak - price[t + window])


@row(lambda d: (d.whole(d.n, below=4, dtype="u1"), d.whole(12, below=4, dtype="u1")))
def near_matches(genome: A, probe: A) -> ti.i32:
    found = 0
    for i in range(genome.shape[0] - probe.shape[0]):
        wrong = 0
        for k in range(probe.shape[0]):
            if genome[i + k] != probe[k]:
                wrong += 1
                if wrong > 2:
                    break
        if wrong <= 2:
            found += 1
    return found


@row(lambda d: (d.real(d.n // 4, low=0, high=6, dtype="f8"), 0.5, d.out(d.n // 4, dtype="f8")))
def kepler(mean: A, e: ti.f64, out: A):
    for i in out:
        anomaly, step = mean[i], ti.f64(1.0)
        while abs(step) > 1e-9:
            step = (anomaly - e * ti.sin(anomaly) - mean[i]) / (1.0 - e * ti.cos(anomaly))
            anomaly -= step
        out[i] = anomaly


@row(
    lambda d: (d.real(d.n // 2, 2), d.real(2), d.out(1)),
    lambda xp, points, query: ((points - query) ** 2).sum(1).min(keepdims=True),
)
def nearest_point(points: A, query: A, out: A):
    least = 1e30
    for p in range(points.shape[0]):
        least = min(least, (points[p, 0] - query[0]) ** 2 + (points[p, 1] - query[1]) ** 2)
    out[0] = least


@row(
    lambda d: (d.whole(d.n, 2, below=30000, dtype="i2"), 0.7, d.out(d.n, dtype="i2")),
    lambda xp, stereo, gain: xp.minimum(gain * stereo.astype("f4").sum(1), 32767).astype("i2"),
    tolerance=0,
    outliers=1e-3,
)
def mix_to_mono(stereo: A, gain: ti.f32, out: A):
    for t in out:
        level = gain * (float(stereo[t, 0]) + float(stereo[t, 1]))
        out[t] = ti.i16(max(-32768.0, min(32767.0, level)))


@row(
    lambda d: (d.real(d.side, d.side), d.out(d.side, d.side)),
    lambda xp, x: x.cumsum(1).cumsum(0),
    tolerance=1e-2,
)
def summed_areas(x: A, out: A):
    for i in range(x.shape[0]):
        out[i, 0] = x[i, 0]
        for j in range(1, x.shape[1]):
            out[i, j] = out[i, j - 1] + x[i, j]
    for j in range(x.shape[1]):
        for i in range(1, x.shape[0]):
            out[i, j] += out[i - 1, j]


@row(
    lambda d: (
        d.whole(d.n // 250, 4, below=1 << 31, dtype="u4"),
        d.out(d.n // 250, d.n // 250, dtype="u1"),
    )
)
def hamming_distances(codes: A, out: A):
    for i in range(codes.shape[0]):
        for j in range(i + 1):
            bits = 0
            for w in range(4):
                v = ti.u32(codes[i, w] ^ codes[j, w])
                v = ti.u32(v - ((v >> 1) & 0x55555555))
                v = ti.u32((v & 0x33333333) + ((v >> 2) & 0x33333333))
                bits += int(ti.u32(((v + (v >> 4)) & 0x0F0F0F0F) * 0x01010101) >> 24)
            out[i, j] = ti.u8(bits)
