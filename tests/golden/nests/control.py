import treadle as ti


@ti.kernel
def control(a: ti.types.ndarray(ti.f32, 1), counts: ti.types.ndarray(ti.i32, 1), limit: ti.f32):
    for i in range(a.shape[0] // 2):
        low = a[2 * i]
        a[2 * i] = a[2 * i + 1]
        a[2 * i + 1] = low
    for i in a:
        x = a[i]
        steps = 0
        while x < limit and steps < 100:
            square = x * x
            x = square + square * 0.5 - 1
            steps += 1
        assert steps > 0
        if steps % 2 == 0:
            place = ti.atomic_add(counts[100 // steps], 1)
            print(place)
        else:
            counts[0] -= steps
