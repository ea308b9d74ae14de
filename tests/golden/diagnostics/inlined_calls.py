import treadle as ti


@ti.func
def inner(v):
    return v << 1


@ti.func
def outer(v):
    return 2 * inner(v)


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)):
    for i in x:
        x[i] = outer(x[i])
