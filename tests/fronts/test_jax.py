"""Kernels as JAX operators, on JAX's default device."""

import functools

import numpy as np
import pytest
from support import BIG, Arr1, Arr2

import treadle as ti

jax = pytest.importorskip("jax")
jnp = jax.numpy
bridge = pytest.importorskip("treadle.jax")
XLACustomOp, P = bridge.XLACustomOp, jax.sharding.PartitionSpec

pytestmark = pytest.mark.through_xla
equal = np.testing.assert_array_equal
X = np.arange(1, 5, dtype=np.float32)


@ti.kernel
def scatter(targets: Arr1, values: Arr1, out: Arr1):
    for i in targets:
        out[targets[i]] += values[i]


@ti.kernel
def scale(x: Arr1, gain: ti.f32, out: Arr1):
    for i in x:
        out[i] = gain * x[i]


@ti.kernel
def product(matrix: Arr2, x: Arr1, out: Arr1):
    for i, j in matrix:
        out[i] += matrix[i, j] * x[j]


@ti.kernel
def add_reversed(x: Arr1, y: Arr1):
    for i in x:
        x[i] += y[y.shape[0] - 1 - i]


def like(*shape, dtype=np.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


@pytest.fixture(autouse=True)
def on_the_gpu_if_asked(request):
    if request.config.getoption("real_gpu") and jax.default_backend() != "gpu":
        pytest.skip("this JAX has no GPU")


@pytest.fixture(scope="module")
def matvec():
    """With rules for both inputs."""
    op = XLACustomOp(product)

    def apply(matrix, x):
        return op(matrix, x, outs=[like(matrix.shape[0])])[0]

    def transpose(cotangents, matrix, x, *, outs):
        if jax.interpreters.ad.is_undefined_primal(x):
            return None, apply(matrix.T, cotangents[0])
        return jnp.outer(cotangents[0], x), None

    op.defjvp(lambda dm, m, x, outs: [apply(dm, x)], lambda dx, m, x, outs: [apply(m, dx)])
    op.def_transpose_rule(transpose)
    return apply


def integers(rng, *shape):
    return rng.integers(-3, 4, shape).astype(np.float32)


@pytest.mark.parametrize("size", [0, 5, BIG])
def test_eagerly_and_under_jit(size, rng):
    targets, values = rng.integers(0, 9, size, np.int32), integers(rng, size)
    op = functools.partial(XLACustomOp(scatter, scatter), outs=[like(9)])
    for function in op, jax.jit(op):
        results = function(targets, values)
        assert isinstance(results, list)
        equal(results[0], np.bincount(targets, values, 9))


def test_with_jit_disabled():
    with jax.disable_jit():
        equal(XLACustomOp(scale)(X, 2, outs=[X])[0], 2 * X)


def test_each_step_of_a_scan_starts_from_zero(rng):
    op, targets = XLACustomOp(scatter), rng.integers(0, 40, (30, 4), np.int32)
    _, steps = jax.lax.scan(lambda _, t: (None, op(t, X, outs=[like(40)])[0]), None, targets)
    equal(steps, [np.bincount(each, X, 40) for each in targets])


def test_every_element_type_and_several_outputs():
    @ti.kernel
    def copy_and_count(x: Arr1, copy: Arr1, count: ti.types.ndarray(ndim=0)):
        for i in x:
            copy[i] = x[i]
            count[None] += x[i] != 0

    ti.init(interpret=True)
    op = XLACustomOp(copy_and_count)
    with jax.enable_x64() if hasattr(jax, "enable_x64") else jax.experimental.enable_x64():
        for dtype in ti.types.ALL:
            x = np.array([-1, 0, 100]).astype(dtype.dtype)
            copy, count = op(x, outs=[x, like(dtype=np.int64)])
            assert (copy.dtype, copy.tolist(), count) == (x.dtype, x.tolist(), 2)


def test_scalars_as_inputs_and_by_keyword():
    op = XLACustomOp(scale)
    for gain in 3, 3.0, np.float16(3), jnp.array([3]), np.uint8(3):
        equal(op(X, gain, outs=[X])[0], 3 * X)
    equal(jax.jit(lambda gain: op(X, gain, outs=[X])[0])(0.5), X / 2)
    zeros = jax.jit(lambda x: [op(x, outs=[x], gain=gain)[0] for gain in (0.0, -0.0)])(X)
    equal(np.signbit(zeros), [[False] * 4, [True] * 4])


def test_traced_integer_is_checked_at_each_call():
    @ti.kernel
    def first(count: ti.i8, out: Arr1):
        for i in range(count):
            out[i] = 1

    function = jax.jit(lambda count: XLACustomOp(first)(count, outs=[X])[0])
    equal(function(2), [1, 1, 0, 0])
    for count, error in (5, "IndexError"), (258, "OverflowError"):
        with pytest.raises(Exception, match=error):
            function(count).block_until_ready()
    equal(function(4), [1, 1, 1, 1])


def test_templates_vectors_methods_and_partials():
    @ti.data_oriented
    class Model:
        offset = 100

        @ti.kernel
        def step(self, shift: ti.math.vec2, x: Arr1, f: ti.template(), out: Arr1):
            for i in x:
                out[i] = f(x[i]) + shift.y + self.offset

    op = XLACustomOp(Model().step)
    equal(op(X * X, outs=[X], shift=(0, 10), f=ti.sqrt, only_for_rules=1)[0], X + 110)
    equal(op(-X, outs=[X], shift=(0, 20), f=abs)[0], X + 120)
    equal(XLACustomOp(functools.partial(scale, gain=4))(X, outs=[X])[0], 4 * X)


def test_kernel_with_a_schedule_and_scratch(says):
    @ti.kernel
    def differences(x: Arr1, out: Arr1):
        squares = ti.scratch(ti.f32, x.shape[0])
        for i in x:
            squares[i] = x[i] ** 2
        for j in out:
            out[j] = squares[j + 1] - squares[j]

    schedule = differences.schedule()
    schedule.split("j", 2)
    op = XLACustomOp(schedule.build())
    equal(op(X, outs=[like(3)])[0], np.diff(X**2))
    says(op.explain(X, outs=[like(3)]), "j_outer")


def test_captured_values_are_followed_eagerly_and_fixed_when_traced():
    offset = 0

    @ti.kernel
    def shift(x: Arr1, out: Arr1):
        for i in x:
            out[i] = x[i] + offset

    op = XLACustomOp(shift)
    for offset in range(5):
        equal(op(X, outs=[X])[0], X + offset)

    @jax.jit
    def twice(x):
        nonlocal offset
        for offset in 10, 200:
            (x,) = op(x, outs=[x])
        offset = 3000
        return x

    equal(twice(X), X + 210)
    equal(twice(X), X + 210)


def test_random_draws_are_not_merged():
    @ti.kernel
    def draw(out: Arr1):
        for i in out:
            out[i] = ti.random()

    op = XLACustomOp(draw)

    def step(carry, _):
        return carry, [op(outs=[like(8)])[0] for _ in range(2)]

    assert len(np.unique(jax.lax.scan(step, None, length=3)[1])) == 2 * 3 * 8

    def noisy(gain):
        return jax.lax.scan(lambda _, x: (None, gain * op(outs=[like(8)])[0]), None, length=3)[1]

    try:
        assert len(np.unique(jax.vjp(noisy, 1.0)[0])) == 3 * 8
    except TypeError as error:  # A JAX that would have moved the draw out of the loop.
        assert "draw() calls ti.random" in str(error)


def test_aliased_input_is_updated_and_the_callers_array_is_not():
    op, x = XLACustomOp(add_reversed, input_output_aliases={0: 0}), jnp.array(X)
    equal(op(x, 10 * x, outs=[x])[0], X + 10 * X[::-1])
    old, new = jax.jit(lambda x: (x + 0, op(x, x + 1, outs=[x])[0]))(x)
    equal(old, X)
    equal(new, X + X[::-1] + 1)
    equal(x, X)


def test_one_array_as_an_aliased_input_and_as_another():
    op, x = XLACustomOp(add_reversed, input_output_aliases={0: 0}), np.arange(999, dtype=np.int32)
    twice = jax.jit(lambda x: jax.lax.fori_loop(0, 2, lambda _, x: op(x, x, outs=[x])[0], x + 1))
    equal(twice(x), np.full(999, 2000))
    equal(jax.jit(lambda x: op(y := x + 1, y, outs=[x])[0])(x), np.full(999, 1000))


def test_range_error_has_its_line_and_the_next_call_works():
    op = XLACustomOp(scatter)
    line = scatter.__wrapped__.__code__.co_firstlineno + 3
    with pytest.raises(Exception, match=rf"(?s)IndexError.*test_jax.py:{line}:.*index 9.*out\[t"):
        op(np.array([0, 1, 9, 2]), X, outs=[X])[0].block_until_ready()
    equal(op(np.array([0, 1, 3, 2]), X, outs=[X])[0], [1, 2, 4, 3])


def test_a_traced_array_cannot_go_to_a_kernel_itself():
    kernel = ti.kernel_from_source("def k(x: ti.types.ndarray()): pass")
    with pytest.raises(TypeError, match="JAX is tracing; call the kernel through"):
        jax.jit(lambda x: kernel(x))(X)


def test_faulty_uses_are_refused():
    @ti.kernel
    def returns(x: Arr1) -> float:
        return x[0]

    @ti.kernel
    def captures(out: Arr1):
        out[0] = field[0]

    @ti.kernel
    def counts(n: int, f: ti.template(), out: Arr1):
        out[0] = n + missing  # noqa: F821

    field, aliased = ti.field(float, 1), {"input_output_aliases": {0: 0}}
    for kernel, options, ins, outs, params, error, words in [
        (add_reversed, {}, (X,), [X], {}, ValueError, "writes its input 'x'"),
        (add_reversed, aliased, (X, X), [like(5)], {}, ValueError, r"float32\[5\]"),
        (add_reversed, aliased, (), [X], {}, ValueError, "0 inputs"),
        (scale, {}, (X, 1, X), [], {}, ValueError, "at least one output"),
        (scale, {}, (X,), [X], {}, TypeError, r"each of \(x, gain, out\)"),
        (scale, {}, (X, X), [X], {}, TypeError, "'gain' must be a number"),
        (scale, {}, (X,), [like(), X], {}, TypeError, "cannot be an output"),
        (scale, {}, (X, 1), [like(2, 2)], {}, ValueError, "'out' must be a 1-D array"),
        (scale, {}, (X.astype(jnp.bfloat16), 1), [X], {}, TypeError, "'x' .* bfloat16"),
        (scale, {}, (X, 1), X, {}, TypeError, "outs must be a list"),
        (scale, {}, (X, 1), [(4,)], {}, TypeError, "a shape and a dtype"),
        (scale, {}, (X,), [X], {"gain": jnp.ones(())}, TypeError, "'gain' must be hashable"),
        (returns, {}, (), [X], {}, TypeError, "returns a value"),
        (captures, {}, (), [X], {}, TypeError, "uses a field"),
        (counts, {}, (1, 2), [X], {}, TypeError, "'f' .* by keyword"),
        (counts, {}, (1.5,), [X], {"f": 0}, TypeError, "'n' must be an integer"),
        (counts, {}, (1,), [X], {"f": 0}, ti.CompileError, "missing"),
    ]:
        with pytest.raises(error, match=words):
            XLACustomOp(kernel, **options)(*ins, outs=outs, **params)
    with pytest.raises(TypeError, match=r"@ti\.kernel"):
        XLACustomOp(len)
    with pytest.raises(ValueError, match="of its own"):
        XLACustomOp(scale, input_output_aliases={0: 0, 1: 0})


def test_gradients(matvec, rng):
    def loss(multiply, matrix, x):
        return (multiply(matrix, x) ** 2).sum()

    args = integers(rng, 3, 4), integers(rng, 4)
    for differentiate in jax.grad, jax.jacfwd:
        ours, theirs = (jax.jit(differentiate(loss, (1, 2)), static_argnums=0) for _ in range(2))
        jax.tree.map(equal, ours(matvec, *args), theirs(jnp.matmul, *args))


def test_missing_rule_is_an_error():
    op = XLACustomOp(scale)
    op.defjvp(lambda dx, x, gain, outs: op(dx, gain, outs=outs))
    equal(jax.jvp(lambda x: op(x, 3.0, outs=[x])[0], [X], [X])[1], 3 * X)
    with pytest.raises(NotImplementedError, match="input 1"):
        jax.jvp(lambda gain: op(X, gain, outs=[X]), [1.0], [1.0])


def test_rules_given_to_the_constructor_may_bind_the_primitive():
    def batch(ins, axes, *, outs):
        (x, gain), flat = ins, like(ins[0].size)
        return [op.primitive.bind(x.ravel(), gain, outs=(flat,))[0].reshape(x.shape)], axes[:1]

    def jvp(ins, tangents, *, outs):
        return op(*ins, outs=outs), op.primitive.bind(tangents[0], ins[1], outs=outs)

    def transpose(cotangents, x, gain, *, outs):
        return op.primitive.bind(cotangents[0], gain, outs=outs)[0], None

    op = XLACustomOp(scale, None, batch, jvp, transpose, "scaling")
    rows, triple = np.stack([X, -X]), jax.vmap(lambda x: op(x, 3.0, outs=[x])[0], 1, 1)
    equal(triple(rows), 3 * rows)
    equal(jax.grad(lambda x: (triple(x) * rows).sum())(rows), 3 * rows)
    assert "scaling" in (text := str(jax.make_jaxpr(triple)(rows))) and "scan" not in text


def test_rules_for_a_primitive_with_one_result():
    square = pytest.importorskip("jax.extend").core.Primitive("square")
    square.def_impl(lambda x: x * x)
    square.def_abstract_eval(lambda x: x)
    jax.interpreters.mlir.register_lowering(
        square, jax.interpreters.mlir.lower_fun(square.impl, False)
    )
    bridge.defjvp(square, lambda dx, x: 2 * x * dx)
    bridge.register_general_batching(square)
    equal(jax.vmap(jax.grad(square.bind))(jnp.array(X)), 2 * X)


def test_vmap(matvec, rng):
    matrices, columns = integers(rng, 2, 3, 4), integers(rng, 4, 5)
    nested = jax.vmap(jax.vmap(matvec, (None, 1), 1), (0, None))
    nested = jax.jit(nested)
    equal(nested(matrices, columns), matrices @ columns)
    equal(nested(matrices[:0], columns), np.zeros((0, 3, 5)))
    gradient = jax.grad(lambda x: nested(matrices, x).sum())(columns)
    equal(gradient, np.tile(matrices.sum((0, 1))[:, None], 5))


def test_vmap_over_some_of_many_operands():
    names = [f"s{k}" for k in range(70)]
    scalars = ", ".join(f"{name}: ti.f32" for name in names)
    text = f"def mix({scalars}, out: ti.types.ndarray()): out[0] = s1 + 10 * s68 + 100 * s69"
    mix = XLACustomOp(ti.kernel_from_source(text))
    mixed = jax.vmap(lambda last: mix(*np.arange(69, dtype=np.float32), last, outs=[X[:1]])[0])
    equal(mixed(X)[:, 0], 681 + 100 * X)
    equal(mixed(X[:1]), [[781]])


def test_vmap_is_one_call_with_scalars_and_aliases():
    rows, update = np.stack([X, 10 * X]), XLACustomOp(add_reversed, input_output_aliases={0: 0})
    scaled = jax.vmap(lambda gain: XLACustomOp(scale)(X, gain, outs=[X])[0])
    equal(scaled(X), np.outer(X, X))
    assert "while" not in jax.jit(scaled).lower(X).as_text()
    equal(jax.vmap(lambda y: update(X, y, outs=[X])[0])(rows), X + rows[:, ::-1])
    equal(jax.vmap(lambda x: update(x, X, outs=[X])[0])(rows), rows + X[::-1])


@pytest.mark.parametrize("argument", [0, 1])
def test_derivatives_of_vmap(matvec, argument, rng):
    def derivatives(multiply, *args):
        def of_one(value):
            return jax.vmap(multiply, (None, 0))(*args[:argument], value, *args[argument + 1 :])

        at = args[argument]
        first = jax.grad(lambda value: (of_one(value) ** 2).sum())
        return jax.jvp(first, [at], [at]), jax.linear_transpose(of_one, at)(of_one(at))

    args, compiled = (
        (integers(rng, 3, 4), integers(rng, 5, 4)),
        jax.jit(derivatives, static_argnums=0),
    )
    jax.tree.map(equal, compiled(matvec, *args), compiled(jnp.matmul, *args))


@pytest.mark.cpu_only
@pytest.mark.parametrize("wrap", [lambda function: function, jax.jit])
def test_shard_map_and_its_gradient(matvec, wrap, rng):
    devices = np.array(jax.devices("cpu")[:4])
    assert len(devices) == 4
    mesh = jax.sharding.Mesh(devices.reshape(2, 2), ("rows", "batch"))
    rows_by_batch = jax.shard_map(
        jax.vmap(matvec, (None, 0)),
        mesh=mesh,
        in_specs=(P("rows"), P("batch")),
        out_specs=P("batch", "rows"),
    )
    matrix, x = integers(rng, 6, 4), integers(rng, 2, 4)
    equal(wrap(rows_by_batch)(matrix, x), x @ matrix.T)
    gradient = wrap(jax.grad(lambda x: rows_by_batch(matrix, x).sum()))(x)
    equal(gradient, [matrix.sum(0)] * 2)


@pytest.mark.cpu_only
def test_sharded_input_is_seen_whole():
    mesh = jax.make_mesh((4,), ("all",), devices=jax.devices("cpu")[:4])
    x = jax.device_put(X, jax.sharding.NamedSharding(mesh, P("all")))
    op = XLACustomOp(add_reversed, input_output_aliases={0: 0})
    equal(op(x, 10 * x, outs=[x])[0], X + 10 * X[::-1])
