"""One of each thing that a user may pickle. Run as a script, it writes them to the given file.

tests/stored has what each format's first release wrote, and those files never change.
"""

import pickle
import sys
from pathlib import Path

import numpy as np

import treadle as ti
from treadle.math import uvec2, vec2


@ti.dataclass
class Ball:
    mass: ti.f64
    at: vec2

    def weight(self):
        return 10 * self.mass


@ti.data_oriented
class Counter:
    def __init__(self):
        self.counts = ti.field(ti.i32, 3)
        self.shift = ti.Vector([1, 2, 3])
        self.root, self.layout = ti.sqrt, ti.Layout.AOS
        self.advance = self.step

    @ti.kernel
    def step(self):
        for i in self.counts:
            self.counts[i] += self.shift[i] * int(self.root(4.0))


@ti.kernel
def double(x: ti.template()):
    for index in ti.grouped(x):
        x[index] *= 2


def counting(array):
    values = array.to_numpy()
    array.from_numpy(np.arange(values.size).reshape(values.shape))
    return array


def arrays():
    in_tree, built = ti.field(ti.i16), vec2.field()
    ti.root.dense(ti.j, 2).dense(ti.ij, (2, 3)).place(in_tree)
    ti.FieldsBuilder().dense(ti.i, 3).place(built)
    made = {
        "shifted": ti.field(ti.f32, (2, 3), offset=(-1, 4), order="ji"),
        "single": ti.field(ti.f16, ()),
        "vectors": ti.Vector.field(3, ti.f64, 4),
        "matrices": ti.Matrix.field(2, 3, ti.i32, 2, layout=ti.Layout.AOS),
        "in_tree": in_tree,
        "built": built,
    }
    for each in made.values():
        double(each)  # A template argument keeps what the compiler saw of it.
    made |= {"bytes": ti.ndarray(ti.u8, 5), "pairs": ti.ndarray(vec2, (2, 2))}
    return {name: counting(each) for name, each in made.items()}


def everything():
    made, counter, waiting = arrays(), Counter(), vec2.field()
    made["vectors"].unit = "metres"
    counter.step()
    balls = ti.types.struct(ball=Ball, tag=ti.u8).field(shape=2, offset=5)
    balls[6] = {"ball": Ball(2, [3, 4]), "tag": 9}
    return {
        "arrays": made,
        "column": made["vectors"].get_scalar_field(1),
        "balls": balls,
        "counter": counter,
        "waiting": (waiting, waiting.get_scalar_field(1), Ball.field()),
        "elements": (made["vectors"][1], made["matrices"][1], balls[6]),
        "values": (ti.Vector([2**63, 1]), ti.Matrix([[0.1, 2]], ti.f32), Ball(1.5, 2)),
        "loose": ti.Struct(a=1, b={"c": [1.0, 2.0]}),
        "types": (ti.f16, uvec2, ti.types.matrix(2, 1, float), Ball, ti.types.ndarray(vec2, 1)),
    }


if __name__ == "__main__":
    import storable  # So that its classes are not stored as those of __main__.

    Path(sys.argv[1]).write_bytes(pickle.dumps(storable.everything()))
