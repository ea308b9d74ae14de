import treadle as ti

DECAY_RATE = 0.9


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)):
    for i in x:
        x[i] *= DECAY_RAET
