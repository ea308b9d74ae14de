import treadle as ti


@ti.kernel
def product(a: ti.types.ndarray(ti.f32, 2), b: ti.types.ndarray(ti.f32, 2), c: ti.types.ndarray(ti.f32, 2)):
    for i, j in ti.ndrange(9, 16):
        total = 0.0
        for k in range(5):
            total += a[i, k] * b[k, j]
        c[i, j] = total
