"""Warp versions, for simulations in which it is a usual choice. On a CPU it has one thread."""
# mypy: ignore-errors

import warp as wp

from bench.gradients import workloads as w
from bench.harness.variant import Variant

wp.config.quiet = True
wp.set_device("cpu")

DT, STIFFNESS, DAMPING = w.SPRING_DT, w.SPRING_STIFFNESS, w.DAMPING
SOFTENING, MU, LAMBDA = w.SOFTENING, w.MU, w.LAMBDA
Floats, Integers, Points = (wp.array(dtype=each) for each in (float, int, wp.vec3))
ELEMENTS = {(3,): wp.vec3, (4,): wp.vec4i, (3, 3): wp.mat33}


@wp.kernel
def pull(x: Points, first: Integers, second: Integers, rest: Floats, force: Points):
    s = wp.tid()
    d = x[second[s]] - x[first[s]]
    f = STIFFNESS * (1.0 - rest[s] / wp.length(d)) * d
    wp.atomic_add(force, first[s], f)
    wp.atomic_sub(force, second[s], f)


@wp.kernel
def move(x: Points, v: Points, force: Points, next_x: Points, next_v: Points):
    i = wp.tid()
    velocity = DAMPING * v[i] + DT * force[i]
    next_x[i] = x[i] + DT * velocity
    next_v[i] = velocity


@wp.kernel
def measure(x: Points, target: Points, loss: Floats):
    i = wp.tid()
    wp.atomic_add(loss, 0, wp.length_sq(x[i] - target[i]))


def springs(loss, x0, first, second, rest, target):
    steps = w.SPRING_STEPS
    x, v, force = (
        [wp.zeros_like(x0, requires_grad=True) for _ in range(steps + 1)] for _ in range(3)
    )
    x[0] = x0

    def run():
        for t in range(steps):
            force[t].zero_()
            wp.launch(pull, len(rest), [x[t], first, second, rest], [force[t]])
            wp.launch(move, len(x0), [x[t], v[t], force[t]], [x[t + 1], v[t + 1]])
        wp.launch(measure, len(x0), [x[steps], target], [loss])

    return run


@wp.kernel
def energy_of_pairs(x: Points, mass: Floats, loss: Floats):
    i = wp.tid()
    total = float(0.0)  # noqa: UP018 (Warp would take a bare literal for a constant.)
    for j in range(x.shape[0]):
        total += mass[j] / wp.sqrt(wp.length_sq(x[i] - x[j]) + SOFTENING)
    wp.atomic_sub(loss, 0, mass[i] * total)


def bodies(loss, x, mass):
    return lambda: wp.launch(energy_of_pairs, len(x), [x, mass], [loss])


@wp.kernel
def elastic_energy(
    x: Points, corners: wp.array(dtype=wp.vec4i), inverse: wp.array(dtype=wp.mat33), loss: Floats
):
    e = wp.tid()
    at = corners[e]
    origin = x[at[0]]
    F = wp.matrix_from_cols(x[at[1]] - origin, x[at[2]] - origin, x[at[3]] - origin) @ inverse[e]
    log_volume = wp.log(wp.determinant(F))
    stretch = MU / 2.0 * (wp.ddot(F, F) - 3.0)
    wp.atomic_add(loss, 0, stretch - MU * log_volume + LAMBDA / 2.0 * log_volume * log_volume)


def tetrahedra(loss, x, corners, inverse):
    return lambda: wp.launch(elastic_energy, len(corners), [x, corners, inverse], [loss])


def element_of(array):
    return ELEMENTS.get(array.shape[1:]) or wp.dtype_from_numpy(array.dtype)


TEXTS = {text.__name__: text for text in (springs, bodies, tetrahedra)}


def variants(name, problem):
    if name not in TEXTS:
        return {}
    arrays = {
        key: wp.array(value, element_of(value), requires_grad=key in problem.expected)
        for key, value in problem.arguments.items()
    }
    loss = wp.zeros(1, float, requires_grad=True)
    forward = TEXTS[name](loss, **arrays)
    last = [wp.Tape()]

    def run():
        last[0].zero()
        loss.zero_()
        with wp.Tape() as last[0]:
            forward()
        last[0].backward(loss)

    def evaluate(frame):
        run()
        return [arrays[key].grad.numpy() for key in problem.expected]

    return {"tape": Variant(run, [()], evaluate)}
