import treadle as ti


@ti.kernel
def exits(n: int) -> int:
    steps = 0
    while n != 1:
        if steps > 100 // n:
            break
        steps += 1
    return steps
