import treadle as ti


@ti.func
def mix(a, b, t):
    return a + (b - a) * t


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)):
    x[0] = mix(1, b=2)
