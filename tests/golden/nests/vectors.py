import treadle as ti


@ti.kernel
def vectors(a: ti.types.ndarray(ti.f32, 2), b: ti.types.ndarray(ti.f32, 2), n: int) -> ti.f32:
    for i, j in ti.ndrange(32, 8):
        b[i, j] = a[i, j] * 2.0
    for i, j in ti.ndrange(n, 16):
        a[i, 2 * j + 1] = ti.sqrt(b[i, 15 - j]) + i
    total = 0.0
    for k in range(n):
        total += a[k, 0]
    return total
