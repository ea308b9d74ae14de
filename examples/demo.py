"""A spiking layer and a Mandelbrot set: plain loops, checked against NumPy and timed beside it."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import treadle as ti

Floats = ti.types.ndarray(ti.f32, 1)
Ints = ti.types.ndarray(ti.i32, 1)
DECAY, THRESHOLD = 0.875, 1.0
LIMIT = 200


@ti.kernel
def spiking_layer(
    rows: Ints, sources: Ints, weights: Floats, spikes: Floats, v: Floats, v_next: Floats
) -> ti.i32:
    fired = 0
    for post in range(v.shape[0]):
        current = 0.0
        for j in range(rows[post], rows[post + 1]):
            if spikes[sources[j]] > 0.5:
                current += weights[j]
        potential = DECAY * v[post] + current
        if potential >= THRESHOLD:
            potential = 0.0
            fired += 1
        v_next[post] = potential
    return fired


def spiking_layer_in_numpy(rows: Any, sources: Any, weights: Any, spikes: Any, v: Any) -> Any:
    potential = DECAY * v + np.add.reduceat(weights * spikes[sources], rows[:-1])
    fired = potential >= THRESHOLD
    return np.where(fired, 0, potential), np.count_nonzero(fired)


@ti.kernel
def mandelbrot(step: ti.f32, counts: ti.types.ndarray(ti.i32, 2)):
    for i, j in counts:
        real, imag = j * step - 2.0, i * step - 1.25
        x, y, count = 0.0, 0.0, 0
        while count < LIMIT and x * x + y * y <= 4.0:
            x, y = x * x - y * y + real, 2.0 * x * y + imag
            count += 1
        counts[i, j] = count


def mandelbrot_in_numpy(step: float, side: int) -> Any:
    axis = np.arange(side, dtype=np.float32) * step
    c = ((axis - 2.0) + 1j * (axis[:, None] - 1.25)).ravel()
    counts, active, z = np.zeros(c.size, np.int32), np.arange(c.size), np.zeros_like(c)
    for _ in range(LIMIT):
        counts[active] += 1
        z = z * z + c
        inside = z.real**2 + z.imag**2 <= 4.0
        active, z, c = active[inside], z[inside], c[inside]
    return counts.reshape(side, side)


def seconds_for(work: Callable[[], Any], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(title: str, kernel: ti.Kernel, args: tuple[Any, ...], plain: Callable[[], Any]) -> None:
    first = seconds_for(lambda: kernel(*args))
    ours, theirs = seconds_for(lambda: kernel(*args), 30), seconds_for(plain, 3)
    print(f"== {title}")
    print(f"first call {first * 1e3:.1f} ms, then {ours * 1e3:.3f} ms", end="; ")
    print(f"NumPy {theirs * 1e3:.3f} ms: a speed-up of {theirs / ours:.0f}x\n")
    print(kernel.explain(*args))


def show_spiking_layer(neurons: int = 4000, fan_in: int = 100) -> None:
    random = np.random.default_rng(0)
    rows = np.arange(neurons + 1, dtype=np.int32) * fan_in
    sources = random.integers(0, neurons, rows[-1], dtype=np.int32)
    # Multiples of 1/64 add up exactly in any order, so the results must be equal.
    weights = random.integers(0, 8, rows[-1]).astype(np.float32) / 64
    v = random.integers(0, 64, neurons).astype(np.float32) / 64
    spikes = (random.random(neurons) < 0.1).astype(np.float32)
    inputs, v_next = (rows, sources, weights, spikes, v), np.empty_like(v)

    title = f"A layer of {neurons} spiking neurons"
    compare(title, spiking_layer, (*inputs, v_next), lambda: spiking_layer_in_numpy(*inputs))
    expected, fired = spiking_layer_in_numpy(*inputs)
    if spiking_layer(*inputs, v_next) != fired or not np.array_equal(v_next, expected):
        raise SystemExit("the spiking layer differs from NumPy's")
    print(f"It agrees with NumPy: {fired} neurons fire.\n")


def show_mandelbrot(side: int = 512) -> None:
    step, counts = 2.5 / side, np.empty((side, side), np.int32)
    title = f"The Mandelbrot set, {side} x {side}"
    compare(title, mandelbrot, (step, counts), lambda: mandelbrot_in_numpy(step, side))
    # At the edge of the set an orbit is chaotic, and a fused multiply-add changes its count.
    agreement = np.mean(counts == mandelbrot_in_numpy(step, side))
    if agreement < 0.995:
        raise SystemExit(f"only {agreement:.2%} of the pixels agree with NumPy's")
    for row in counts[side // 10 : -side // 10 : side // 24, :: side // 72]:
        print("".join(" .:+#"[min(count // 6, 3) + (count == LIMIT)] for count in row).rstrip())
    print(f"It agrees with NumPy on {agreement:.2%} of the pixels; the rest are chaotic.")


if __name__ == "__main__":
    ti.init(arch=ti.cpu)
    show_spiking_layer()
    show_mandelbrot()
