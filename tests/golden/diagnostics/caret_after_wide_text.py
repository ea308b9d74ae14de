import treadle as ti


@ti.kernel
def k(x: ti.types.ndarray(ti.f32, 1)):
    größe = 1
    print("é",	größe + grösse)
