"""Times what Python code does with elements, vectors and structs, in nanoseconds of CPU time.

python python_values.py [treadle | taichi]
"""

import importlib
import sys
import time
import timeit

SETUP = """
vec3 = ti.math.vec3
Box = ti.types.struct(low=vec3, high=vec3, mass=ti.f32)
v, w, m = vec3(1, 2, 3), vec3(0.5, 4, 2), ti.math.mat3(2)
box = Box(v, w, 1.0)
scalars, vectors, boxes = ti.field(ti.f32, (8, 8)), vec3.field(shape=8), Box.field(shape=8)
array = ti.ndarray(vec3, 8)
kept = vectors[2]
"""
STATEMENTS = """
scalars[1, 2]; scalars[1, 2] = 1.5; vectors[1]; vectors[1].y; vectors[1].y = 2.0; vectors[1] = v
vectors[1] = [1, 2, 3]; vectors[1] = vectors[2]; array[1]; array[1] = v; boxes[1].mass
boxes[1].mass = 2.0; boxes[1].low; boxes[1] = box; v + w; kept + w; v * 0.5; -v; v < w; m @ v
v.norm(); v.normalized(); v.dot(w); v.cross(w); v.sum(); v.max(); v.x; v.x = 1.0; v[1]; v.zyx
x, y, z = v; ti.min(v, w); ti.sqrt(v); vec3(1, 2.5, 3); vec3(0); ti.Vector([1.0, 2.0, 3.0])
Box(v, w, 1.0); box.low; box.mass = 2.0; box.low = v
"""


def main() -> None:
    ti = importlib.import_module(sys.argv[1] if sys.argv[1:] else "treadle")
    ti.init(arch=ti.cpu)
    names = {"ti": ti}
    exec(SETUP, names)
    for statement in STATEMENTS.strip().replace("; ", "\n").splitlines():
        timer = timeit.Timer(statement, timer=time.thread_time, globals=names)
        print(f"{statement:30}{min(timer.repeat(5, 1000)) * 1e6:10.0f}")


if __name__ == "__main__":
    main()
