"""Two discs of stars pass each other. Every star pulls on every other one."""

import numpy as np

import treadle as ti

DT, SOFTENING, CORE_MASS = 2e-3, 0.05, 0.8  # Each galaxy's mass is 1.


def galaxy(count, centre, drift, seed):
    """The positions, velocities and masses of a core and of the stars that circle it."""
    rng = np.random.default_rng(seed)
    radius, angle = np.sort(rng.uniform(0.1, 0.6, count)), rng.uniform(0, 2 * np.pi, count)
    mass = np.full(count, (1 - CORE_MASS) / (count - 1))
    radius[0], mass[0] = 0, CORE_MASS
    speed = radius * np.sqrt(np.cumsum(mass) / (radius**2 + SOFTENING**2) ** 1.5)
    outwards = np.stack([np.cos(angle), np.sin(angle), rng.normal(0, 0.02, count)], 1)
    onwards = np.cross([0, 0, 1], outwards)
    return centre + radius[:, None] * outwards, drift + speed[:, None] * onwards, mass


@ti.data_oriented
class Simulation:
    res, steps_per_frame = (400, 400), 4

    def __init__(self, size=4096):
        self.state = ti.Vector.field(3, float, size)  # The positions.
        self.velocity = ti.Vector.field(3, float, size)
        self.mass = ti.field(float, size)
        centre, drift = np.array([-1.0, -0.5, 0]), np.array([0.6, -0.1, 0])
        pair = galaxy(size // 2, centre, drift, 1), galaxy(size // 2, -centre, -drift, 2)
        for field, *halves in zip((self.state, self.velocity, self.mass), *pair, strict=True):
            field.from_numpy(np.concatenate(halves, dtype=np.float32))

    @ti.kernel
    def step(self):
        for i in self.state:
            pull = ti.Vector([0.0, 0.0, 0.0])
            for j in range(self.state.shape[0]):
                offset = self.state[j] - self.state[i]
                pull += self.mass[j] * ti.rsqrt(offset.norm_sqr() + SOFTENING**2) ** 3 * offset
            self.velocity[i] += DT * pull
        for i in self.state:
            self.state[i] += DT * self.velocity[i]

    def draw(self, gui):
        colors = np.repeat([0xFFD9A0, 0x9FC8FF], self.state.shape[0] // 2)
        gui.circles(0.5 + self.state.to_numpy()[:, :2] / 5, radius=0.8, color=colors)


if __name__ == "__main__":
    from viewer import run

    run("Galaxies", Simulation)
