import treadle as ti


@ti.kernel
def carry(x: ti.types.ndarray(ti.f32, 2)):
    for i in range(x.shape[0]):
        for j in range(1, x.shape[1]):
            x[i, j] = x[i, j - 1] * 0.5
