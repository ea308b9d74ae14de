"""Gray and Scott's reaction of two chemicals, which grows coral from a few drops."""

import numpy as np

import treadle as ti

DIFFUSION = (0.16, 0.08)


@ti.data_oriented
class Simulation:
    steps_per_frame = 10

    def __init__(self, size=400, feed=0.055, kill=0.062):
        self.res, self.feed, self.kill = (size, size), feed, kill
        self.state = ti.Vector.field(2, float, self.res)  # The amounts of food and of eater.
        self.spare = ti.Vector.field(2, float, self.res)
        amounts = np.full((size, size, 2), (1, 0), np.float32)
        for x, y in np.random.default_rng(3).integers(0, size - 8, (size // 20, 2)):
            amounts[x : x + 8, y : y + 6] = 0.5, 0.5
        self.state.from_numpy(amounts)

    @ti.kernel
    def react(self, old: ti.template(), new: ti.template()):
        n = ti.static(self.res[0])
        for i, j in old:
            here = old[i, j]
            around = old[(i - 1) % n, j] + old[(i + 1) % n, j]
            around += old[i, (j - 1) % n] + old[i, (j + 1) % n]
            eaten = here.x * here.y**2
            supply = ti.Vector([self.feed * (1 - here.x), -(self.feed + self.kill) * here.y])
            spread = ti.Vector(DIFFUSION) * (around - 4 * here)
            new[i, j] = here + spread + supply + ti.Vector([-eaten, eaten])

    def step(self):
        self.react(self.state, self.spare)
        self.react(self.spare, self.state)

    def draw(self, gui):
        gui.set_image((0.05, 0.1, 0.2) + self.state.to_numpy()[..., 1:] * (2.8, 1.5, 0.6))


if __name__ == "__main__":
    from viewer import run

    run("Reaction and diffusion", Simulation)
