"""The derivatives of an operator that has no rules, against JAX's of the same function."""

import functools

import numpy as np
import pytest
from operator_cases import CASES, chain, compact
from support import Arr1

import treadle as ti

jax = pytest.importorskip("jax")
jnp = jax.numpy
XLACustomOp = pytest.importorskip("treadle.jax").XLACustomOp
pytestmark = pytest.mark.cpu_only


@pytest.fixture
def doubles():
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", before)


@functools.cache
def operator_for(name):
    case = CASES[name]
    op = XLACustomOp(case.kernel, input_output_aliases=case.aliases)
    outs = [jax.ShapeDtypeStruct(shape, np.float64) for shape in case.outs]
    return lambda *ins: op(*case.constants, *ins, outs=outs, **case.params or {})


def loss_of(function):
    return lambda ins: sum(jnp.cos(each).sum() for each in function(*ins))


def scanned(function):
    loss = loss_of(function)

    def step(ins, _):
        return [each * jnp.cos(loss(ins) / 9) for each in ins], None

    return lambda ins: loss(jax.lax.scan(step, ins, length=3)[0])


def mapped(function, shares):
    """Over two items. With `shares`, they differ only in the first input."""

    def apply(first, *rest):
        more = rest if shares else [jnp.stack([each, each / 3]) for each in rest]
        axes = -1, *[None if shares else 0] * len(rest)
        return jax.vmap(function, axes)(jnp.stack([first, first / 2], -1), *more)

    return apply


def along_itself(function):
    return lambda ins: jax.jvp(function, [ins], [ins])[1]


TRANSFORMATIONS = {
    "grad": lambda f: jax.value_and_grad(loss_of(f)),
    "jvp": lambda f: along_itself(lambda ins: f(*ins)),
    "hessian": lambda f: jax.hessian(loss_of(f)),
    "reverse twice": lambda f: jax.jacrev(jax.jacrev(loss_of(f))),
    "grad of jvp of jvp": lambda f: jax.grad(along_itself(along_itself(loss_of(f)))),
    "grad of scan": lambda f: jax.grad(scanned(f)),
    "hessian of scan": lambda f: jax.hessian(scanned(f)),
    "grad of vmap": lambda f: jax.grad(loss_of(mapped(f, False))),
    "hessian of vmap that shares": lambda f: jax.hessian(loss_of(mapped(f, True))),
    "vmap of grad": lambda f: lambda ins: mapped(lambda *x: jax.grad(loss_of(f))(x), True)(*ins),
    "grad of checkpoint": lambda f: jax.grad(jax.checkpoint(loss_of(f))),
}
QUICK = [("in place", "grad of scan"), ("chain", "hessian"), ("scatter", "vmap of grad")]
OTHERS = [(name, how) for name in CASES for how in ("grad", "hessian")]
OTHERS += [("in place", how) for how in TRANSFORMATIONS]
SLOW = [pytest.param(*each, marks=pytest.mark.slow) for each in sorted({*OTHERS} - {*QUICK})]


@pytest.mark.parametrize(("name", "how"), QUICK + SLOW)
def test_against_jax(name, how, doubles):
    case = CASES[name]
    functions = operator_for(name), functools.partial(case.reference, jnp)
    ours, theirs = jax.jit(lambda ins: [TRANSFORMATIONS[how](f)(ins) for f in functions])(
        case.inputs()
    )
    jax.tree.map(functools.partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-12), ours, theirs)


def test_a_scalar_of_another_precision_outside_jit():
    op, x = XLACustomOp(chain), jnp.array([1.0, 2.0])
    slope = jax.grad(lambda gain: op(x, 0 * x, gain, outs=[x])[0].sum())(3.0)
    assert slope.dtype == jnp.float32 and slope == 30


@ti.kernel
def spread(u: Arr1, out: Arr1):
    print("spreading")
    for i in range(1, u.shape[0]):
        out[i] = u[i] + 2 * u[i - 1]


def test_a_linear_kernel_saves_nothing_and_prints_once(capfd):
    op, x = XLACustomOp(spread), jnp.arange(3.0)
    _, pull = jax.vjp(lambda u: op(u, outs=[u])[0], x)
    assert not [each for each in jax.tree.leaves(pull) if np.shape(each) == x.shape]
    assert pull(x)[0].tolist() == [2, 5, 2]
    assert jax.jvp(lambda u: op(u, outs=[u])[0], [x], [x])[1].tolist() == [0, 1, 4]
    jax.effects_barrier()
    assert capfd.readouterr().out == "spreading\n" * 2


def test_only_a_linear_kernel_has_a_transpose():
    op, x = XLACustomOp(chain), jnp.array([1.0, 2.0])
    (found,) = jax.linear_transpose(lambda u: XLACustomOp(spread)(u, outs=[u])[0], x)(x)
    assert found.tolist() == [4, 2]
    with pytest.raises(TypeError, match="not linear in its input 1"):
        jax.linear_transpose(lambda y: op(x, y, 1.0, outs=[x])[0], x)(x)


def test_a_gradient_sees_the_values_that_were_captured():
    gain = 2.0

    @ti.kernel
    def scale(x: Arr1, out: Arr1):
        for i in x:
            out[i] = gain * x[i] ** 2

    op, x, pulls = XLACustomOp(scale), jnp.ones(1), []
    for gain in (2.0, 3.0, 4.0):
        pulls.append(jax.vjp(lambda x: op(x, outs=[x])[0], x)[1])
    assert [pull(x)[0].item() for pull in pulls] == [4, 6, 8]


def test_a_counter_runs_in_order_only_if_it_is_differentiated():
    op, x = XLACustomOp(compact), jnp.arange(1.0, 2e5)
    outs = [np.zeros(1, np.int32), x]
    assert "parallel: threads" in op.explain(x, outs=outs)
    out, pull = jax.vjp(lambda x: op(x, outs=outs)[1], x)
    np.testing.assert_allclose(pull(out)[0], x, rtol=1e-6)


def test_a_rule_wins():
    op, x = XLACustomOp(chain), jnp.array([1.0, 2.0])
    op.defjvp(lambda change, *_, outs: [7 * change])
    assert jax.grad(lambda x: op(x, jnp.ones(2), 1.0, outs=[x])[0].sum())(x).tolist() == [7, 7]


def test_draws_are_refused():
    @ti.kernel
    def noisy(x: Arr1, out: Arr1):
        for i in x:
            out[i] = x[i] * ti.random()

    x = jnp.ones(2)
    with pytest.raises(TypeError, match=r"noisy\(\) calls ti.random"):
        jax.jvp(lambda x: XLACustomOp(noisy)(x, outs=[x]), [x], [x])
