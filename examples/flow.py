"""Flow past a cylinder, by the lattice Boltzmann method (D2Q9 with one relaxation time)."""

import treadle as ti

DIRECTIONS = ((0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))
WEIGHTS = (4 / 9,) + (1 / 9,) * 4 + (1 / 36,) * 4
OPPOSITE = (0, 3, 4, 1, 2, 7, 8, 5, 6)
INFLOW, REYNOLDS = 0.1, 150


@ti.func
def equilibrium(density, u):
    f = ti.Vector.zero(float, 9)
    for k in ti.static(range(9)):
        along = u.dot(ti.Vector(DIRECTIONS[k]))
        f[k] = WEIGHTS[k] * density * (1 + 3 * along + 4.5 * along**2 - 1.5 * u.norm_sqr())
    return f


@ti.func
def velocity(f):
    momentum = ti.Vector([0.0, 0.0])
    for k in ti.static(range(9)):
        momentum += f[k] * ti.Vector(DIRECTIONS[k])
    return momentum / f.sum()


@ti.data_oriented
class Simulation:
    steps_per_frame = 25

    def __init__(self, size=200):
        self.res = (3 * size, size)
        self.radius = size / 12
        self.relaxation = 1 / (0.5 + 3 * INFLOW * 2 * self.radius / REYNOLDS)
        self.state = ti.Vector.field(9, float, self.res)
        self.spare = ti.Vector.field(9, float, self.res)
        self.pixels = ti.Vector.field(3, float, self.res)
        self.start()

    @ti.func
    def is_solid(self, i, j):
        return (i - 0.6 * self.res[1]) ** 2 + (j - 0.47 * self.res[1]) ** 2 < self.radius**2

    @ti.kernel
    def start(self):
        for i, j in self.state:
            self.state[i, j] = equilibrium(1.0, ti.Vector([INFLOW, 0.0]))
            self.spare[i, j] = self.state[i, j]

    @ti.kernel
    def stream_and_collide(self, old: ti.template(), new: ti.template()):
        # The cells at the border keep the undisturbed flow.
        for i, j in ti.ndrange((1, self.res[0] - 1), (1, self.res[1] - 1)):
            f = ti.Vector([old[i - DIRECTIONS[k][0], j - DIRECTIONS[k][1]][k] for k in range(9)])
            if self.is_solid(i, j):
                f = ti.Vector([f[OPPOSITE[k]] for k in range(9)])
            else:
                f += self.relaxation * (equilibrium(f.sum(), velocity(f)) - f)
            new[i, j] = f

    @ti.kernel
    def paint_vorticity(self):
        f = ti.static(self.state)
        for i, j in ti.ndrange((1, self.res[0] - 1), (1, self.res[1] - 1)):
            across = velocity(f[i + 1, j]).y - velocity(f[i - 1, j]).y
            up = velocity(f[i, j + 1]).x - velocity(f[i, j - 1]).x
            curl = (across - up) * 0.2 * self.radius / INFLOW
            color = 1 - ti.Vector([max(curl, 0), 0.7 * abs(curl), max(-curl, 0)])
            self.pixels[i, j] = 0.2 if self.is_solid(i, j) else color

    def step(self):
        self.stream_and_collide(self.state, self.spare)
        self.stream_and_collide(self.spare, self.state)

    def draw(self, gui):
        self.paint_vorticity()
        gui.set_image(self.pixels)


if __name__ == "__main__":
    from viewer import run

    run("Flow past a cylinder", Simulation)
