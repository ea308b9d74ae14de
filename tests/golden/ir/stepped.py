import treadle as ti


@ti.kernel
def stepped(x: ti.types.ndarray(ti.f32, 1)):
    for i in range(1, x.shape[0], 2):
        x[i] = 0.1 if x[i] > 0 else 0
