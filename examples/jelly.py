"""Falling blocks of jelly, by the material point method, with moving least squares."""

import numpy as np

import treadle as ti

GRAVITY, SHEAR, BULK = 9.8, 120.0, 160.0  # The stiffnesses are per unit of density.
CORNERS = ((0.2, 0.1), (0.33, 0.37), (0.5, 0.64))
SIDE, WALL_CELLS = 0.2, 3


@ti.data_oriented
class Simulation:
    res, steps_per_frame = (400, 400), 20

    def __init__(self, size=128):
        self.cells, self.dt = size, 0.02 / size
        across = np.arange(0, SIDE, 0.5 / size)
        block = np.stack(np.meshgrid(across, across, indexing="ij"), -1).reshape(-1, 2)
        count = len(CORNERS) * len(block)
        self.state = ti.Vector.field(2, float, count)  # The positions.
        self.velocity = ti.Vector.field(2, float, count)
        self.gradient = ti.Matrix.field(2, 2, float, count)  # Of the velocity.
        self.deformation = ti.Matrix.field(2, 2, float, count)
        self.grid_mass = ti.field(float, (size, size))  # A particle's is 1.
        self.grid_flow = ti.Vector.field(2, float, (size, size))  # Momentum, and then velocity.
        self.state.from_numpy(np.concatenate([block + c for c in CORNERS], dtype=np.float32))
        self.deformation.from_numpy(np.tile(np.eye(2, dtype=np.float32), (count, 1, 1)))

    @ti.func
    def neighbourhood(self, p):
        """The first of a particle's 3 x 3 nodes, its offset from that, and the spline's weights."""
        first = ti.cast(self.state[p] * self.cells - 0.5, int)
        at = self.state[p] * self.cells - first
        return first, at, [0.5 * (1.5 - at) ** 2, 0.75 - (at - 1) ** 2, 0.5 * (at - 0.5) ** 2]

    @ti.func
    def stress(self, deformation):
        rotation, _ = ti.polar_decompose(deformation)
        volume = deformation.determinant()
        shear = 2 * SHEAR * (deformation - rotation) @ deformation.transpose()
        return shear + BULK * volume * (volume - 1) * ti.Matrix.identity(float, 2)

    @ti.kernel
    def step(self):
        for i, j in self.grid_mass:
            self.grid_mass[i, j] = 0
            self.grid_flow[i, j] = [0, 0]

        for p in self.state:
            first, at, weights = self.neighbourhood(p)
            self.deformation[p] += self.dt * self.gradient[p] @ self.deformation[p]
            push = 4 * self.dt * self.cells * self.stress(self.deformation[p])
            affine = self.gradient[p] / self.cells - push
            for i, j in ti.static(ti.ndrange(3, 3)):
                node, weight = ti.Vector([i, j]), weights[i].x * weights[j].y
                self.grid_mass[first + node] += weight
                self.grid_flow[first + node] += weight * (self.velocity[p] + affine @ (node - at))

        for node in ti.grouped(self.grid_mass):
            if self.grid_mass[node] > 0:
                v = self.grid_flow[node] / self.grid_mass[node]
                v.y -= self.dt * GRAVITY
                v = ti.select(node < WALL_CELLS, ti.max(v, 0), v)
                self.grid_flow[node] = ti.select(node >= self.cells - WALL_CELLS, ti.min(v, 0), v)

        for p in self.state:
            first, at, weights = self.neighbourhood(p)
            v, gradient = ti.Vector.zero(float, 2), ti.Matrix.zero(float, 2, 2)
            for i, j in ti.static(ti.ndrange(3, 3)):
                node = ti.Vector([i, j])
                share = weights[i].x * weights[j].y * self.grid_flow[first + node]
                v += share
                gradient += 4 * self.cells * share.outer_product(node - at)
            self.velocity[p], self.gradient[p] = v, gradient
            self.state[p] += self.dt * v

    def draw(self, gui):
        colors = np.repeat([0xE76F51, 0xE9C46A, 0x2A9D8F], self.state.shape[0] // len(CORNERS))
        gui.clear(0x1B2631)
        gui.circles(self.state.to_numpy(), radius=1.5, color=colors)


if __name__ == "__main__":
    from viewer import run

    run("Jelly", Simulation)
