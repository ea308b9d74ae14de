import treadle as ti


@ti.kernel
def fused(a: ti.types.ndarray(ti.f32, 2), b: ti.types.ndarray(ti.f32, 2)):
    for i, j in ti.ndrange(32, 32):
        b[i, j] = a[i, j] * 2.0
