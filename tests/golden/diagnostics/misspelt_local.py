import treadle as ti


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)):
    total = 0.0
    for i in x:
        totl += x[i]
