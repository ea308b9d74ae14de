import treadle as ti


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)):
    try:
        x[0] = 1
    finally:
        pass
