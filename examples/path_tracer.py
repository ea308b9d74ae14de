"""Matt and metal spheres, by path tracing. Each step adds a path to each pixel."""

import math

import treadle as ti

vec3 = ti.math.vec3
Sphere = ti.types.struct(centre=vec3, radius=float, color=vec3, roughness=float)

MATT, MOST_BOUNCES, FAR = 1.0, 12, 1e30
SCENE = (
    ((0, -100, 0), 100, (0.6, 0.6, 0.55), MATT),
    ((0, 1, 0), 1, (0.9, 0.9, 0.9), 0.0),
    ((-2.1, 0.8, 0.3), 0.8, (0.8, 0.2, 0.15), MATT),
    ((2.1, 0.8, 0.3), 0.8, (0.9, 0.7, 0.3), 0.25),
    ((-0.9, 0.35, 1.7), 0.35, (0.15, 0.35, 0.8), MATT),
    ((0.8, 0.3, 2), 0.3, (0.2, 0.7, 0.3), MATT),
)


@ti.func
def random_direction():
    z, angle = 2 * ti.random() - 1, 2 * math.pi * ti.random()
    across = ti.sqrt(1 - z * z)
    return vec3(across * ti.cos(angle), across * ti.sin(angle), z)


@ti.data_oriented
class Simulation:
    steps_per_frame = 2

    def __init__(self, size=300, scene=SCENE, sun=12.0):
        self.res, self.sun, self.paths = (2 * size, size), sun, 0
        self.state = ti.Vector.field(3, float, self.res)  # The light of all paths so far.
        self.spheres = Sphere.field(shape=len(scene))
        for k, (centre, radius, color, roughness) in enumerate(scene):
            self.spheres[k] = Sphere(vec3(centre), radius, vec3(color), roughness)

    @ti.func
    def first_hit(self, origin, direction):
        nearest, which = FAR, -1
        for k in range(self.spheres.shape[0]):
            offset = self.spheres[k].centre - origin
            along = offset.dot(direction)
            square = self.spheres[k].radius ** 2 - (offset - along * direction).norm_sqr()
            distance = along - ti.sqrt(max(square, 0))
            if square > 0 and 1e-3 < distance < nearest:
                nearest, which = distance, k
        return nearest, which

    @ti.func
    def light_along(self, origin, direction):
        light, kept = vec3(0), vec3(1)
        for _ in range(MOST_BOUNCES):
            distance, k = self.first_hit(origin, direction)
            if k < 0:
                in_sun = direction.dot(vec3(-0.6, 0.64, 0.48)) > 0.95
                light = kept * (vec3(0.45, 0.55, 0.75) + self.sun * in_sun * vec3(1, 0.9, 0.7))
                break
            sphere = self.spheres[k]
            origin += distance * direction
            normal = (origin - sphere.centre).normalized()
            aim = normal if sphere.roughness == MATT else ti.math.reflect(direction, normal)
            direction = (aim + sphere.roughness * random_direction()).normalized(1e-12)
            kept *= sphere.color
        return light

    @ti.kernel
    def trace(self):
        for i, j in self.state:
            x, y = (i + ti.random()) / self.res[1] - 1, (j + ti.random()) / self.res[1] - 0.65
            self.state[i, j] += self.light_along(vec3(0, 1.8, 7), vec3(x, y - 0.1, -2).normalized())

    def step(self):
        self.trace()
        self.paths += 1

    def draw(self, gui):
        gui.set_image((self.state.to_numpy() / self.paths) ** (1 / 2.2))


if __name__ == "__main__":
    from viewer import run

    run("Path tracer", Simulation)
