"""JAX versions: `jit(value_and_grad(loss))`, with `scan` for time. In f64 they are the judge."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bench.gradients import workloads as w
from bench.harness.problem import Arguments, Problem, parameters
from bench.harness.variant import Function, Registry, Variant

jax.config.update("jax_platforms", "cpu")
solves = Registry()


def differentiated(loss: Function, wanted: Any) -> Function:
    return jax.jit(jax.value_and_grad(loss, [parameters(loss).index(name) for name in wanted]))


def reference(name: str, arguments: Arguments) -> Arguments:
    loss, wanted = solves.functions[name][0], w.WORKLOADS[name].wanted
    with jax.enable_x64():
        values = [arguments[key] for key in parameters(loss)]
        wide = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in values]
        return dict(zip(wanted, map(np.array, differentiated(loss, wanted)(*wide)[1]), strict=True))


def variants(name: str, problem: Problem) -> dict[str, Variant]:
    def variant(loss: Function) -> Variant:
        jitted = differentiated(loss, problem.expected)
        values = [jnp.array(problem.arguments[key]) for key in parameters(loss)]

        def run() -> Any:
            return jax.block_until_ready(jitted(*values))

        return Variant(run, [()], lambda frame: [np.array(each) for each in run()[1]])

    return {loss.__name__: variant(loss) for loss in solves.functions[name]}


def repeat(step: Function, state: Any, count: int) -> Any:
    return jax.lax.scan(lambda state, _: (step(*state), None), state, length=count)[0]


def product(a: Array, b: Array) -> Array:
    """Of many small matrices. XLA fuses this, where it would call a library for `a @ b`."""
    return (a[..., :, :, None] * b[..., None, :, :]).sum(-2)


@solves("mpm")
def mpm(x0: Array, v0: Array, target: Array) -> Array:
    n, dt, identity = w.MPM_GRID, w.MPM_DT, jnp.eye(2, dtype=x0.dtype)
    offsets = np.indices((3, 3)).reshape(2, 9).T

    def step(x: Array, v: Array, C: Array, F: Array) -> tuple[Array, ...]:
        base = (x * n - 0.5).astype(jnp.int32)
        f = x * n - base
        along = jnp.stack([0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2], 1)
        weights = (along[:, :, None, 0] * along[:, None, :, 1]).reshape(-1, 9, 1)
        cells = (base[:, :1] + offsets[:, 0]) * n + base[:, 1:] + offsets[:, 1]
        apart = offsets.astype(x.dtype) - f[:, None]
        F = product(identity + dt * C, F)
        volume = F[:, 0, 0] * F[:, 1, 1] - F[:, 0, 1] * F[:, 1, 0]
        stress = product(F, F.mT) + (jnp.log(volume) - 1)[:, None, None] * identity
        affine = C - 4 * dt * n * n * w.MPM_STIFFNESS * stress
        carried = weights * (v[:, None] + product(apart / n, affine.mT))
        grid = jnp.zeros((n * n, 3), x.dtype).at[cells].add(jnp.concatenate([carried, weights], 2))
        flow = grid[:, :2] / (grid[:, 2:] + 1e-6) - jnp.array([0, dt * w.GRAVITY], x.dtype)
        shares = weights * flow[cells]
        v = shares.sum(1)
        return x + dt * v, v, 4 * n * product(shares.mT, apart), F

    F = jnp.broadcast_to(identity, (len(x0), 2, 2))
    return ((repeat(step, (x0, v0, 0 * F, F), w.MPM_STEPS)[0] - target) ** 2).sum()


def wave_loss(u0: Array, target: Array, speed: Any, border: Any) -> Array:
    def step(before: Array, u: Array) -> tuple[Array, Array]:
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        inner = u[1:-1, 1:-1]
        after = 2 * inner - before[1:-1, 1:-1] + speed * (around - 4 * inner)
        return u, jnp.pad(after, 1) + border

    return ((repeat(step, (u0, u0), w.WAVE_STEPS)[1] - target) ** 2).sum()


@solves("wave")
def wave(u0: Array, target: Array) -> Array:
    return wave_loss(u0, target, w.COURANT, 0)


@solves("wave_in_place")
def wave_with_speeds(u0: Array, target: Array, speed: Array) -> Array:
    """In place, the border keeps its first values."""
    return wave_loss(u0, target, speed[1:-1, 1:-1], u0 - jnp.pad(u0[1:-1, 1:-1], 1))


def spring_loss(
    x0: Array, first: Array, second: Array, rest: Array, target: Array, wrap: Function
) -> Array:
    def step(x: Array, v: Array) -> tuple[Array, Array]:
        d = x[second] - x[first]
        f = w.SPRING_STIFFNESS * (1 - rest * jax.lax.rsqrt((d * d).sum(1)))[:, None] * d
        v = w.DAMPING * v + w.SPRING_DT * jnp.zeros_like(x).at[first].add(f).at[second].add(-f)
        return x + w.SPRING_DT * v, v

    return ((repeat(wrap(step), (x0, 0 * x0), w.SPRING_STEPS)[0] - target) ** 2).sum()


@solves("springs")
def springs(x0: Array, first: Array, second: Array, rest: Array, target: Array) -> Array:
    return spring_loss(x0, first, second, rest, target, lambda step: step)


@solves("springs")
def springs_recomputed(x0: Array, first: Array, second: Array, rest: Array, target: Array) -> Array:
    recomputed = functools.partial(jax.checkpoint, prevent_cse=False)
    return spring_loss(x0, first, second, rest, target, recomputed)


@solves("bodies")
def bodies(x: Array, mass: Array) -> Array:
    squares = sum((along[:, None] - along) ** 2 for along in x.T)
    return -(mass[:, None] * mass * jax.lax.rsqrt(squares + w.SOFTENING)).sum()


@solves("tetrahedra")
def tetrahedra(x: Array, corners: Array, inverse: Array) -> Array:
    points = x[corners]
    F = product((points[:, 1:] - points[:, :1]).mT, inverse)
    log_volume = jnp.log((F[:, 0] * jnp.cross(F[:, 1], F[:, 2])).sum(1))
    stretch = w.MU / 2 * ((F * F).sum((1, 2)) - 3)
    return (stretch - w.MU * log_volume + w.LAMBDA / 2 * log_volume**2).sum()


@jax.custom_jvp
def spike(over: Array) -> Array:
    return (over > 0).astype(over.dtype)


spike.defjvps(lambda d_over, fired, over: d_over / (1 + w.SHARPNESS * abs(over)) ** 2)


@solves("neurons")
def neurons(weights: Array, drive: Array) -> Array:
    def step(state: tuple[Array, Array], current: Array) -> tuple[tuple[Array, Array], None]:
        v, spikes = state
        v = w.DECAY * v * (1 - spikes) + current + spikes @ weights
        return (v, spike(v - w.THRESHOLD)), None

    (v, _), _ = jax.lax.scan(step, (0 * drive[0], 0 * drive[0]), drive)
    return (v**2).sum()


@solves("warping")
def warping(image: Array, flow: Array, target: Array) -> Array:
    at = jnp.indices(image.shape) + jnp.moveaxis(flow, -1, 0)
    moved = jax.scipy.ndimage.map_coordinates(image, list(at), order=1, mode="nearest")
    return ((moved - target) ** 2).sum()


@solves("chain")
def chain(x: Array) -> Array:
    y = jnp.tanh(1.5 * x) * jnp.sin(x)
    return (jnp.sqrt(1 + y * y) * jnp.exp(-0.5 * y)).sum()
