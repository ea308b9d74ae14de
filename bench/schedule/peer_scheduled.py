# mypy: ignore-errors
"""treadle's side of run.py: plain kernels, as they are and with schedules written by hand."""

import treadle as ti
from bench.harness.problem import Problem
from bench.harness.variant import Variant, convert_frames, host_variant
from bench.schedule.pipelines import GAUSSIAN, GRAY

Array = ti.types.ndarray()


@ti.kernel
def matmul(a: Array, b: Array, out: Array):
    for i, j in out:
        total = 0.0
        for k in range(a.shape[1]):
            total += a[i, k] * b[k, j]
        out[i, j] = total


@ti.kernel
def blur_u16(image: Array, out: Array):
    h, w = out.shape
    rows = ti.scratch(ti.u16, (h + 2, w))
    for v, u in rows:
        rows[v, u] = ti.u16((image[v, u] + image[v, u + 1] + image[v, u + 2]) // 3)
    for y, x in out:
        out[y, x] = ti.u16((rows[y, x] + rows[y + 1, x] + rows[y + 2, x]) // 3)


@ti.kernel
def blur_f32(image: Array, out: Array):
    h, w = out.shape
    rows = ti.scratch(ti.f32, (h + 2, w))
    for v, u in rows:
        rows[v, u] = (image[v, u] + image[v, u + 1] + image[v, u + 2]) * (1 / 3)
    for y, x in out:
        out[y, x] = (rows[y, x] + rows[y + 1, x] + rows[y + 2, x]) * (1 / 3)


@ti.func
def fill_gray(gray: ti.template(), image: ti.template()):
    for v, u in gray:
        gray[v, u] = GRAY[0] * image[0, v, u] + GRAY[1] * image[1, v, u] + GRAY[2] * image[2, v, u]


@ti.kernel
def unsharp(image: Array, out: Array):
    _, h, w = out.shape
    gray = ti.scratch(ti.f32, (h + 6, w + 6))
    tall = ti.scratch(ti.f32, (h, w + 6))
    blurred = ti.scratch(ti.f32, (h, w))
    sharp = ti.scratch(ti.f32, (h, w))
    ratio = ti.scratch(ti.f32, (h, w))
    fill_gray(gray, image)
    for v, u in tall:
        tall[v, u] = sum([GAUSSIAN[k] * gray[v + k, u] for k in ti.static(range(7))])
    for v, u in blurred:
        blurred[v, u] = sum([GAUSSIAN[k] * tall[v, u + k] for k in ti.static(range(7))])
    for v, u in sharp:
        sharp[v, u] = 2 * gray[v + 3, u + 3] - blurred[v, u]
    for v, u in ratio:
        ratio[v, u] = sharp[v, u] / gray[v + 3, u + 3]
    for y, x in ti.ndrange(h, w):
        for c in ti.static(range(3)):
            out[c, y, x] = ratio[y, x] * image[c, y + 3, x + 3]


@ti.func
def box(a: ti.template(), y, x):
    return sum([a[y + k // 3, x + k % 3] for k in ti.static(range(9))])


@ti.kernel
def harris(image: Array, out: Array):
    h, w = out.shape
    gray = ti.scratch(ti.f32, (h + 4, w + 4))
    dx = ti.scratch(ti.f32, (h + 2, w + 2))
    dy = ti.scratch(ti.f32, (h + 2, w + 2))
    xx = ti.scratch(ti.f32, (h + 2, w + 2))
    yy = ti.scratch(ti.f32, (h + 2, w + 2))
    xy = ti.scratch(ti.f32, (h + 2, w + 2))
    fill_gray(gray, image)
    for v, u in dx:
        right = gray[v, u + 2] + 2 * gray[v + 1, u + 2] + gray[v + 2, u + 2]
        dx[v, u] = (right - (gray[v, u] + 2 * gray[v + 1, u] + gray[v + 2, u])) * (1 / 12)
    for v, u in dy:
        below = gray[v + 2, u] + 2 * gray[v + 2, u + 1] + gray[v + 2, u + 2]
        dy[v, u] = (below - (gray[v, u] + 2 * gray[v, u + 1] + gray[v, u + 2])) * (1 / 12)
    for v, u in xx:
        xx[v, u] = dx[v, u] * dx[v, u]
    for v, u in yy:
        yy[v, u] = dy[v, u] * dy[v, u]
    for v, u in xy:
        xy[v, u] = dx[v, u] * dy[v, u]
    for y, x in out:
        a, b, c = box(xx, y, x), box(yy, y, x), box(xy, y, x)
        out[y, x] = a * b - c * c - 0.04 * (a + b) * (a + b)


@ti.func
def diffuse(old: ti.template(), new: ti.template(), h, w):
    for y, x in ti.ndrange(h, w):
        tall = old[max(y - 1, 0), x] + old[min(y + 1, h - 1), x]
        new[y, x] = 0.2 * (old[y, x] + tall + old[y, max(x - 1, 0)] + old[y, min(x + 1, w - 1)])


@ti.kernel
def chain(image: Array, out: Array):
    h, w = out.shape
    a = ti.scratch(ti.f32, (h, w))
    b = ti.scratch(ti.f32, (h, w))
    c = ti.scratch(ti.f32, (h, w))
    d = ti.scratch(ti.f32, (h, w))
    e = ti.scratch(ti.f32, (h, w))
    diffuse(image, a, h, w)
    diffuse(a, b, h, w)
    diffuse(b, c, h, w)
    diffuse(c, d, h, w)
    diffuse(d, e, h, w)
    diffuse(e, out, h, w)


BY_HAND = {
    "matmul": """
        tile i j 6 64
        reorder j_outer i_outer j_inner k i_inner
        cache_read b local at j_outer
        parallel j_outer
        unroll i_inner
        vectorize j_inner 64
    """,
    "blur_u16": """
        compute_inline rows
        split y 8
        reorder x y_inner
        unroll y_inner
        parallel y_outer
    """,
    "blur_f32": "compute_inline rows\n vectorize x 32",
    "unsharp": """
        compute_inline ratio
        compute_inline sharp
        compute_inline blurred
        split y 48
        compute_at tall y_inner
        compute_at gray y_outer
    """,
    "harris": """
        compute_inline xx
        compute_inline yy
        compute_inline xy
        split y 24
        compute_at dy y_outer
        compute_at dx y_outer
        compute_at gray y_outer
        merge u#3 u#2
    """,
    "chain": "split y#6 48\n" + "".join(f"compute_at {stage} y_outer\n" for stage in "edcba"),
}


def variants(task: str, problem: Problem) -> dict[str, Variant]:
    plain = globals()[task]
    by_hand = plain.schedule(f"treadle schedule 1\n{BY_HAND[task]}").build()
    frames, names = convert_frames(problem), list(problem.arguments)
    kernels = {"default": plain, "hand": by_hand}
    return {name: host_variant(k, names, frames, problem) for name, k in kernels.items()}
