# mypy: ignore-errors
import treadle as ti
from bench.single.fresh import row

A = ti.types.ndarray()


@row(lambda d: (d.whole(d.side, d.side, below=2, dtype="u1"), d.out(d.side, d.side, dtype="u1")))
def game_of_life(cells: A, out: A):
    h, w = cells.shape[0], cells.shape[1]
    for y, x in out:
        alive = 0
        for dy, dx in ti.ndrange((-1, 2), (-1, 2)):
            if dy != 0 or dx != 0:
                alive += int(cells[(y + dy) % h, (x + dx) % w])
        out[y, x] = ti.u8(alive == 3 or (alive == 2 and cells[y, x] == 1))


@row(lambda d: (d.real(d.side, d.side), d.real(d.side, d.side, 2), d.out(d.side, d.side)))
def advect(q: A, wind: A, out: A):
    for i, j in out:
        y = min(max(float(i) - 3.0 * wind[i, j, 0], 0.0), float(q.shape[0]) - 1.001)
        x = min(max(float(j) - 3.0 * wind[i, j, 1], 0.0), float(q.shape[1]) - 1.001)
        r, c = int(y), int(x)
        fy, fx = y - float(r), x - float(c)
        upper = q[r, c] * (1.0 - fx) + q[r, c + 1] * fx
        lower = q[r + 1, c] * (1.0 - fx) + q[r + 1, c + 1] * fx
        out[i, j] = upper * (1.0 - fy) + lower * fy


@row(
    lambda d: (
        d.pixels(d.side, d.side, 4),
        d.pixels(d.side, d.side, 3),
        d.out(d.side, d.side, 3, dtype="u1"),
    )
)
def alpha_blend(top: A, under: A, out: A):
    for y, x in ti.ndrange(top.shape[0], top.shape[1]):
        alpha = int(top[y, x, 3])
        for c in range(3):
            mixed = int(top[y, x, c]) * alpha + int(under[y, x, c]) * (255 - alpha)
            out[y, x, c] = ti.u8(mixed // 255)


@row(
    lambda d: (d.real(d.side // 2, d.side // 2), d.out(d.side // 2 * 2, d.side // 2 * 2)),
    lambda xp, small: small.repeat(2, 0).repeat(2, 1),
)
def upsample(small: A, out: A):
    for i, j in out:
        out[i, j] = small[i // 2, j // 2]


@row(
    lambda d: (d.real(8, d.side // 6 * 2, d.side // 6 * 2), d.out(8, d.side // 6, d.side // 6)),
    lambda xp, x: x.reshape(8, x.shape[1] // 2, 2, -1, 2).max((2, 4)),
)
def max_pool(x: A, out: A):
    for c, i, j in out:
        top = -1e30
        for a in range(2):
            for b in range(2):
                top = max(top, x[c, 2 * i + a, 2 * j + b])
        out[c, i, j] = top


@row(
    lambda d: (d.real(d.n // 200, 200), d.real(200), d.out(d.n // 200, 200)),
    lambda xp, x, gain: (x - x.mean(1)[:, None]) / xp.sqrt(x.var(1)[:, None] + 1e-5) * gain,
)
def layer_norm(x: A, gain: A, out: A):
    n = x.shape[1]
    for i in range(x.shape[0]):
        mean, spread = 0.0, 0.0
        for j in range(n):
            mean += x[i, j]
        mean /= float(n)
        for j in range(n):
            spread += (x[i, j] - mean) ** 2
        scale = 1.0 / ti.sqrt(spread / float(n) + 1e-5)
        for j in range(n):
            out[i, j] = (x[i, j] - mean) * scale * gain[j]


@row(lambda d: (d.real(d.side, d.side), d.out(d.side, d.side)), lambda xp, x: x.T.copy())
def transpose(x: A, out: A):
    for i, j in out:
        out[i, j] = x[j, i]


@row(
    lambda d: (
        d.real(d.n // 50, low=0, high=200 / d.n).cumsum() - 1,
        d.real(d.n // 4),
        d.out(d.n // 4, dtype="i4"),
    ),
    lambda xp, edges, keys: xp.searchsorted(edges, keys),
)
def binary_search(edges: A, keys: A, out: A):
    for i in out:
        low, high = 0, edges.shape[0]
        while low < high:
            middle = (low + high) // 2
            if edges[middle] < keys[i]:
                low = middle + 1
            else:
                high = middle
        out[i] = low


@row(
    lambda d: (
        d.real(d.n // 100, 100, low=3, high=4, dtype="f8"),
        d.real(d.n // 100, 100, dtype="f8"),
        d.out(d.n // 100, 100, dtype="f8"),
        d.out(d.n // 100, 100, dtype="f8"),
    )
)
def tridiagonal(diagonal: A, right: A, out: A, out_factors: A):
    n = right.shape[1]
    for s in range(right.shape[0]):
        factor, value = ti.f64(0.0), ti.f64(0.0)
        for k in range(n):
            factor = 1.0 / (diagonal[s, k] - factor)
            value = (right[s, k] - value) * factor
            out_factors[s, k], out[s, k] = factor, value
        for back in range(1, n):
            k = n - 1 - back
            out[s, k] -= out_factors[s, k] * out[s, k + 1]


@row(
    lambda d: (
        *(d.real(d.n // 4, low=0.5, high=2, dtype="f8") for _ in "skt"),
        d.out(d.n // 4, dtype="f8"),
    )
)
def black_scholes(spot: A, strike: A, years: A, out: A):
    for i in out:
        root = ti.f64(0.3) * ti.sqrt(years[i])
        d1 = (ti.log(spot[i] / strike[i]) + 0.065 * years[i]) / root
        d2 = d1 - root
        first = 0.5 + 0.5 * ti.tanh(0.7978846 * (d1 + 0.044715 * d1**3))
        second = 0.5 + 0.5 * ti.tanh(0.7978846 * (d2 + 0.044715 * d2**3))
        out[i] = spot[i] * first - strike[i] * ti.exp(-0.02 * years[i]) * second


@row(lambda d: (d.real(d.n // 16, 3), d.whole(d.n // 8, 3, below=d.n // 16), d.out(d.n // 8, 3)))
def face_normals(vertices: A, faces: A, out: A):
    for f in range(faces.shape[0]):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        for k in ti.static(range(3)):
            p, q = (k + 1) % 3, (k + 2) % 3
            forward = (vertices[b, p] - vertices[a, p]) * (vertices[c, q] - vertices[a, q])
            back = (vertices[b, q] - vertices[a, q]) * (vertices[c, p] - vertices[a, p])
            out[f, k] = forward - back


@row(lambda d: (d.real(d.n // 16, 3), d.real(12, 4), d.out(d.n // 16)), outliers=1e-3)
def nearest_sphere(rays: A, spheres: A, out: A):
    for r in out:
        nearest = 100.0
        for s in range(spheres.shape[0]):
            along, squared = 0.0, 0.0
            for k in range(3):
                along += rays[r, k] * spheres[s, k]
                squared += spheres[s, k] ** 2
            inside = along * along - squared + spheres[s, 3] ** 2
            if inside < 0.0:
                continue
            distance = along - ti.sqrt(inside)
            if 0.0 < distance < nearest:
                nearest = distance
        out[r] = nearest


@row(
    lambda d: (
        *(d.whole(d.n // 200, 20, below=4, dtype="u1") for _ in "ab"),
        d.out(d.n // 200, dtype="i4"),
    )
)
def edit_distance(a: A, b: A, out: A):
    for p in out:
        costs = ti.Vector.zero(ti.i32, 21)
        for j in range(21):
            costs[j] = j
        for i in range(a.shape[1]):
            corner = costs[0]
            costs[0] = i + 1
            for j in range(b.shape[1]):
                change = corner + int(a[p, i] != b[p, j])
                corner = costs[j + 1]
                costs[j + 1] = min(change, min(corner, costs[j]) + 1)
        out[p] = costs[20]


@row(lambda d: (d.pixels(d.n // 32, 32), d.out(d.n // 32, dtype="u4")))
def hash_keys(keys: A, out: A):
    for i in out:
        state = ti.u32(1166136261)
        for k in range(keys.shape[1]):
            state = ti.u32((state ^ ti.u32(keys[i, k])) * ti.u32(16777619))
        out[i] = state


@row(
    lambda d: (d.pixels(4 * d.n), 32),
    lambda xp, text, space: ((text[:-1] <= space) & (text[1:] > space)).sum(),
)
def count_words(text: A, space: ti.i32) -> ti.i32:
    words = 0
    for i in range(1, text.shape[0]):
        if text[i - 1] <= space and text[i] > space:
            words += 1
    return words


@row(
    lambda d: (d.real(1000, 48), d.whole(d.n // 250, 5, below=1000), d.out(d.n // 250, 48)),
    lambda xp, table, words: table[words].sum(1),
)
def embedding_bags(table: A, words: A, out: A):
    for b, k in out:
        total = 0.0
        for w in range(words.shape[1]):
            total += table[words[b, w], k]
        out[b, k] = total


@row(
    lambda d: (d.real(d.side, d.side, low=1, high=9), d.out(d.side, d.side)),
    lambda xp, d: xp.minimum(d, d[:, 5:6] + d[5]),
)
def shortest_paths_step(d: A, out: A):
    n = d.shape[0]
    for flat in range(n * n):
        i, j = flat // n, flat % n
        out[i, j] = min(d[i, j], d[i, 5] + d[5, j])


@row(lambda d: (d.n // 40, d.out(d.n // 40, dtype="i4")))
def collatz(n: ti.i32, out: A):
    for i in range(n):
        value, steps = ti.i64(i + 1), 0
        while value != 1:
            value = value // 2 if value % 2 == 0 else 3 * value + 1
            steps += 1
        out[i] = steps


@row(lambda d: (d.real(d.n // 8, 8, dtype="f8"), d.out(8, 8, dtype="f8")), lambda xp, x: x.T @ x)
def gram_matrix(x: A, out: A):
    for a, b in out:
        total = ti.f64(0.0)
        for i in range(x.shape[0]):
            total += x[i, a] * x[i, b]
        out[a, b] = total


@row(lambda d: (d.real(d.n // 2), 0.25, d.out(d.n // 2)))
def compact_serially(x: A, limit: ti.f32, out: A):
    count = 0
    ti.loop_config(serialize=True)
    for i in range(x.shape[0]):
        if x[i] > limit:
            out[count] = x[i]
            count += 1
