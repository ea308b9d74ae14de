import treadle as ti


@ti.kernel
def blur(a: ti.types.ndarray(ti.f32, 2), b: ti.types.ndarray(ti.f32, 2)):
    n, m = b.shape
    rows = ti.scratch(ti.f32, (n + 2, m))
    for i, j in ti.ndrange(n + 2, m):
        rows[i, j] = a[i, j] + a[i, j + 1] + a[i, j + 2]
    for i, j in ti.ndrange(n, m):
        b[i, j] = (rows[i, j] + rows[i + 1, j] + rows[i + 2, j]) / 9
