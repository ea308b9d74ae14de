# mypy: ignore-errors
import treadle as ti
from bench.single.fresh import row

A = ti.types.ndarray()


@row(lambda d: (d.pixels(d.side // 2 * 2, d.side // 2 * 2), d.out(d.side // 2, d.side // 2, 3)))
def demosaic(raw: A, out: A):
    for y, x in ti.ndrange(out.shape[0], out.shape[1]):
        out[y, x, 0] = float(raw[2 * y, 2 * x]) / 255.0
        out[y, x, 1] = (float(raw[2 * y, 2 * x + 1]) + float(raw[2 * y + 1, 2 * x])) / 510.0
        out[y, x, 2] = float(raw[2 * y + 1, 2 * x + 1]) / 255.0


@row(lambda d: (d.real(d.side // 3, d.side // 3), 2, d.out(d.side // 3, d.side // 3)))
def bilateral(image: A, radius: ti.i32, out: A):
    for y, x in out:
        total, weights = 0.0, 0.0
        for v in range(max(y - radius, 0), min(y + radius + 1, image.shape[0])):
            for u in range(max(x - radius, 0), min(x + radius + 1, image.shape[1])):
                apart = float((v - y) * (v - y) + (u - x) * (u - x))
                weight = ti.exp(-0.2 * apart - 4.0 * (image[v, u] - image[y, x]) ** 2)
                total += weight * image[v, u]
                weights += weight
        out[y, x] = total / weights


@row(lambda d: (d.real(d.n // 3, 3, low=0), d.out(d.n // 3)))
def hue(rgb: A, out: A):
    for i in out:
        r, g, b = rgb[i, 0], rgb[i, 1], rgb[i, 2]
        top = max(r, max(g, b))
        spread = top - min(r, min(g, b))
        if spread < 1e-3:
            out[i] = 0.0
        elif top == r:
            out[i] = (g - b) / spread
        elif top == g:
            out[i] = 2.0 + (b - r) / spread
        else:
            out[i] = 4.0 + (r - g) / spread


@row(lambda d: (d.real(d.n // 2), d.out(d.n // 2)), lambda xp, x: x[::-1] * 2)
def reverse(x: A, out: A):
    for i in out:
        out[i] = 2.0 * x[x.shape[0] - 1 - i]


@row(
    lambda d: (d.real(d.n // 4, dtype="f8"), d.real(12, dtype="f8"), d.out(d.n // 4, dtype="f8")),
    lambda xp, x, terms: xp.polyval(terms, x),
)
def horner(x: A, terms: A, out: A):
    for i in out:
        total = ti.f64(0.0)
        for k in range(terms.shape[0]):
            total = total * x[i] + terms[k]
        out[i] = total


@row(
    lambda d: (d.real(d.n // 32, 4, 4), d.real(d.n // 32, 4, 4), d.out(d.n // 32, 4, 4)),
    lambda xp, a, b: a @ b,
)
def compose_transforms(a: A, b: A, out: A):
    for n, i, j in out:
        total = 0.0
        for k in range(4):
            total += a[n, i, k] * b[n, k, j]
        out[n, i, j] = total


@row(lambda d: (d.real(d.n // 250, 4, low=0).cumsum(1), d.out(d.n // 250, d.n // 250)))
def box_overlaps(boxes: A, out: A):
    for i, j in out:
        wide = min(boxes[i, 2], boxes[j, 2]) - max(boxes[i, 0], boxes[j, 0])
        high = min(boxes[i, 3], boxes[j, 3]) - max(boxes[i, 1], boxes[j, 1])
        area = (boxes[i, 2] - boxes[i, 0]) * (boxes[i, 3] - boxes[i, 1])
        area += (boxes[j, 2] - boxes[j, 0]) * (boxes[j, 3] - boxes[j, 1])
        common = max(wide, 0.0) * max(high, 0.0)
        out[i, j] = common / (area - common)


@row(lambda d: (d.real(d.n // 40, 2), d.real(40, 2), d.out(d.n // 40, dtype="i4")), outliers=1e-3)
def inside_polygon(points: A, corners: A, out: A):
    for p in out:
        x, y = points[p, 0], points[p, 1]
        inside, last = 0, corners.shape[0] - 1
        for c in range(corners.shape[0]):
            if (corners[c, 1] > y) != (corners[last, 1] > y):
                share = (y - corners[c, 1]) / (corners[last, 1] - corners[c, 1])
                if x < corners[c, 0] + share * (corners[last, 0] - corners[c, 0]):
                    inside = 1 - inside
            last = c
        out[p] = inside


@row(lambda d: (d.real(d.n // 4, 2, dtype="f8"), d.out(d.n // 4 - 1, dtype="f8")))
def haversine(track: A, out: A):
    for i in out:
        north, east = track[i + 1, 0] - track[i, 0], track[i + 1, 1] - track[i, 1]
        across = ti.cos(track[i, 0]) * ti.cos(track[i + 1, 0]) * ti.sin(east / 2) ** 2
        out[i] = ti.f64(12742.0) * ti.asin(ti.sqrt(ti.sin(north / 2) ** 2 + across))


@row(lambda d: (d.real(d.n // 3, low=1, high=2), d.real(d.n // 3), 0.1, d.out(d.n // 3)))
def upwind(h: A, speed: A, rate: ti.f32, out: A):
    for i in range(1, h.shape[0] - 1):
        source = i - 1 if speed[i] > 0.0 else i + 1
        out[i] = h[i] + rate * abs(speed[i]) * (h[source] - h[i])


@row(lambda d: (d.real(d.n // 16, 3), d.whole(d.n // 4, 2, below=d.n // 16), d.out(d.n // 4)))
def spring_lengths(x: A, ends: A, out: A):
    for s in out:
        squared = 0.0
        for k in range(3):
            squared += (x[ends[s, 0], k] - x[ends[s, 1], k]) ** 2
        out[s] = ti.sqrt(squared)


@row(
    lambda d: (d.starts(d.n // 20, 20), d.real(d.n // 20 * 20), d.out(d.n // 20), d.out(d.n // 20))
)
def group_statistics(starts: A, x: A, out_mean: A, out_top: A):
    for g in out_mean:
        total, top = 0.0, -1e30
        for k in range(starts[g], starts[g + 1]):
            total += x[k]
            top = max(top, x[k])
        out_mean[g] = total / float(max(starts[g + 1] - starts[g], 1))
        out_top[g] = top


@row(
    lambda d: (
        d.whole(d.n // 2, below=2000),
        d.real(d.n // 2, low=0, high=0.1, dtype="f8"),
        d.real(d.n // 2, low=1, high=99, dtype="f8"),
    ),
    lambda xp, day, discount, price: (
        price * discount * ((day >= 365) & (day < 730) & (discount > 0.05))
    ).sum(),
)
def filtered_revenue(day: A, discount: A, price: A) -> ti.f64:
    total = ti.f64(0.0)
    for i in day:
        if 365 <= day[i] < 730 and discount[i] > 0.05:
            total += price[i] * discount[i]
    return total


@row(
    lambda d: (
        d.real(d.n // 100, 24),
        d.real(24, 24),
        d.out(d.n // 100, 24),
        d.out(d.n // 100, 24, dtype="i4"),
    ),
    outliers=1e-3,
)
def viterbi_step(scores: A, moves: A, out: A, out_from: A):
    for b, s in out:
        best, source = -1e30, 0
        for t in range(scores.shape[1]):
            if scores[b, t] + moves[t, s] > best:
                best, source = scores[b, t] + moves[t, s], t
        out[b, s], out_from[b, s] = best, source


@row(lambda d: (d.whole(d.n, below=999), 37, 120, d.out(d.n, dtype="i4")))
def knapsack_step(best: A, weight: ti.i32, value: ti.i32, out: A):
    for room in out:
        out[room] = best[room]
        if room >= weight:
            out[room] = max(out[room], best[room - weight] + value)


@row(lambda d: (d.n // 10,))
def count_primes(n: ti.i32) -> ti.i32:
    found = 0
    for k in range(2, n):
        divisor = 2
        while divisor * divisor <= k and k % divisor != 0:
            divisor += 1
        found += int(divisor * divisor > k)
    return found


@row(lambda d: (d.pixels(3 * d.n), d.pixels(64), d.out(4 * d.n, dtype="u1")))
def base64(data: A, alphabet: A, out: A):
    for i in range(data.shape[0] // 3):
        word = int(data[3 * i]) << 16 | int(data[3 * i + 1]) << 8 | int(data[3 * i + 2])
        for k in range(4):
            out[4 * i + k] = alphabet[word >> (18 - 6 * k) & 63]


@row(
    lambda d: (d.real(d.n // 25), d.out(50)),
    lambda xp, x: xp.correlate(x, x[:-49], "valid"),
    tolerance=1e-3,
)
def autocorrelation(x: A, out: A):
    for lag in out:
        total = 0.0
        for t in range(x.shape[0] - 49):
            total += x[t] * x[t + lag]
        out[lag] = total


@row(
    lambda d: (d.real(d.side // 2, d.side // 2, 3), d.real(3), d.out(3, d.side // 2, d.side // 2)),
    lambda xp, image, mean: xp.moveaxis(image - mean, 2, 0).copy(),
)
def channels_first(image: A, mean: A, out: A):
    for c, y, x in out:
        out[c, y, x] = image[y, x, c] - mean[c]


@row(
    lambda d: (
        *(d.real(d.n // 5, low=0.1) for _ in "pgmv"),
        0.01,
        *(d.out(d.n // 5) for _ in "pmv"),
    )
)
def adam(p: A, g: A, m: A, v: A, rate: ti.f32, out_p: A, out_m: A, out_v: A):
    for i in p:
        out_m[i] = 0.9 * m[i] + 0.1 * g[i]
        out_v[i] = 0.999 * v[i] + 0.001 * g[i] ** 2
        out_p[i] = p[i] - rate * out_m[i] / (ti.sqrt(out_v[i]) + 1e-8)
