"""treadle.stencil computes what NumPy does."""

import itertools
import runpy

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT

import treadle as ti
import treadle.stencil as ps
from treadle.stencil.sympyextensions import reduction_assignment
from treadle.stencil.sympyextensions.reduction import ReductionOp

a, b = ps.fields("a, b: double[2D]")
line, out = ps.fields("line, out: double[1D]")
i, j, _ = ps.DEFAULTS.spatial_counters
h = sp.Symbol("h")


def compiled(assignments, **options):
    return ps.create_kernel(assignments, **options).compile()


def test_all_five_reductions_fold_into_what_is_there(rng):
    x = ps.fields("x: double[3D]", layout="fzyx")
    totals = {op: ps.TypedSymbol(op.name, "double") for op in ReductionOp}
    kernel = compiled([reduction_assignment(r, op, x.center()) for op, r in totals.items()])
    whole = np.asfortranarray(rng.uniform(0.9, 1.1, (23, 9, 5)))
    for values in (whole, whole[::-2, 1:], whole[:0]):
        results = {op.name: np.array([1.5]) for op in ReductionOp}
        kernel(x=values, **results)
        wanted = [1.5 + values.sum(), 1.5 - values.sum(), 1.5 * values.prod()]
        wanted += [values.min(initial=1.5), values.max(initial=1.5)]
        assert_allclose(np.concatenate(list(results.values())), wanted, rtol=1e-13)


@pytest.mark.cpu_only
def test_a_reduction_vectorises_at_any_stride():
    kernel = ps.create_kernel(ps.AddReductionAssignment(ps.TypedSymbol("r", "double"), a.center))
    for values in (np.ones((99, 999)), np.ones((99, 999))[:, ::3], np.ones((99, 999))[::-1, ::-1]):
        report = ps.get_code_str(kernel, "explain", a=values)
        assert "vectorised along" in report and "parallel" in report


@pytest.mark.parametrize("order", "CF")
def test_a_stencil_leaves_the_ghost_layers_alone(rng, order):
    kernel = compiled(ps.Assignment(b[0, 0], (a["E"] + a["W"] - a[0, 2] + 3 * a["SW"]) / h**2))
    for shape in ((13, 37), (5, 5), (4, 9), (0, 0)):
        x, y = np.asarray(rng.random(shape), order=order), np.full(shape, 7.0, order=order)
        wanted = y.copy()
        wanted[2:-2, 2:-2] = (x[3:-1, 2:-2] + x[1:-3, 2:-2] - x[2:-2, 4:] + 3 * x[1:-3, 1:-3]) / 9
        kernel(a=x, b=y, h=3, not_needed=None)
        assert_allclose(y, wanted, atol=1e-15)


@pytest.mark.parametrize("layout", ["fzyx", "zyxf"])
def test_a_d3q19_lattice_boltzmann_step(rng, layout):
    moves = np.array([c for c in itertools.product((-1, 0, 1), repeat=3) if not all(c)])
    weights = 1 / np.array([3, 18, 36])[np.abs(moves).sum(axis=1)]
    src, dst = ps.fields("src(19), dst(19): double[3D]", layout=layout)
    rho, u = sp.Symbol("rho"), sp.Matrix(sp.symbols("u:3"))
    f = sp.Matrix([src[-c](q) for q, c in enumerate(moves)])
    cu = sp.Matrix(moves) * u
    goal = [w * rho * (1 + 3 * v + 4.5 * v**2 - 1.5 * u.dot(u)) for w, v in zip(weights, cu)]
    step = ps.AssignmentCollection(
        ps.Assignment(dst.center_vector, f + h * (sp.Matrix(goal) - f)),
        [ps.Assignment(rho, sum(f)), ps.Assignment(u, sp.Matrix(moves.T) * f / rho)],
    )

    axes = np.argsort(src.order)
    old = rng.uniform(0.5, 1, np.array([12, 5, 4, 19])[list(src.order)]).transpose(axes)
    new = np.zeros_like(old)
    compiled(step)(src=old, dst=new, h=1.7)
    f = np.stack([np.roll(old[..., q], c, (0, 1, 2)) for q, c in enumerate(moves)], -1)
    rho = f.sum(-1)[..., None]
    u = f @ moves / rho
    cu = u @ moves.T
    goal = weights * rho * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * (u**2).sum(-1)[..., None])
    assert_allclose(new[1:-1, 1:-1, 1:-1], (f + 1.7 * (goal - f))[1:-1, 1:-1, 1:-1], atol=1e-13)
    assert not new[0].any() and not new[:, :, -1].any()


def test_weights_as_an_array(rng):
    x, y = rng.random((6, 7)), np.zeros((6, 7))
    compiled(ps.assignment_from_stencil([[0, 1, 0], [2, 0, 0], [0, 0, 4]], a, b, 0.5))(a=x, b=y)
    assert_allclose(y[1:-1, 1:-1], (x[1:-1, 2:] + 2 * x[:-2, 1:-1] + 4 * x[2:, :-2]) / 2)


@pytest.mark.parametrize(
    "options, cells",
    [
        ({"ghost_layers": 2}, np.s_[2:-2, 2:-2]),
        ({"ghost_layers": [(0, 3), 1]}, np.s_[:-3, 1:-1]),
        ({"iteration_slice": ps.make_slice[-1, 2:]}, np.s_[-1, 2:]),
        ({"iteration_slice": ps.make_slice[1::3, :-2:2]}, np.s_[1::3, :-2:2]),
        ({"iteration_slice": ps.make_slice[:, : i + 1]}, np.tril_indices(8, 0, 11)),
        ({"iteration_slice": ps.make_slice[ps.TypedSymbol("n", "int") :, :]}, np.s_[5:]),
    ],
)
def test_the_cells_that_are_visited(options, cells):
    got, wanted = np.zeros((8, 11)), np.zeros((8, 11))
    compiled(ps.Assignment(a.center, 100 * ps.x_ + j + a.shape[1]), **options)(a=got, n=5)
    wanted[cells] = np.fromfunction(lambda i, j: 100 * (i + 0.5) + j + 11, (8, 11))[cells]
    assert_array_equal(got, wanted)


def test_functions_and_operators():
    v = line.center
    exprs = [f(v) for f in (sp.exp, sp.sin, sp.cos, sp.tan, sp.atan, sp.tanh, sp.sinh, sp.cosh)]
    exprs += [sp.floor(v), sp.ceiling(v), sp.sign(v), sp.Heaviside(v), sp.Mod(v, 0.7), -(v**2)]
    exprs += [sp.asin(v / 9), sp.acos(v / 9), sp.atan2(v, h), sp.log(abs(v) + 1, 2), sp.sec(v)]
    exprs += [(v + 9) ** sp.Rational(-3, 2), (v + 9) ** sp.Rational(1, 3), h**v, 2**-v, (-2) ** i]
    exprs += [
        1 / (h * (v + 9)),
        -sp.pi * sp.sqrt(2) * v / (1 + h) ** 2,
        sp.Max(v, h, -v),
        2 ** (i - 3),
    ]
    exprs += [
        sp.Min(v, sp.oo, 1),
        sp.Piecewise((1, (v > 1) | (v < -2)), (v, ~(v > 0) & (h > 1)), (h, True)),
    ]
    table = ps.fields(f"table({len(exprs)}): double[1D]")
    x, got = np.array([-3.2, -1, -1e-9, 0, 0.3, 1, 8.5]), np.zeros((7, len(exprs)))
    compiled(ps.Assignment(table.center_vector, exprs))(line=x, table=got, h=1.25)
    wanted = [[float(e.subs({v: t, h: 1.25, i: k})) for e in exprs] for k, t in enumerate(x)]
    assert_allclose(got, wanted, rtol=1e-14)


@pytest.mark.parametrize("default", [ti.f32, ti.f64])
def test_types_do_not_depend_on_init(default):
    ti.init(default_fp=default)
    whole = ps.fields("whole: int64[1D]")
    got, numbers = np.zeros(50), np.zeros(50, np.int64)
    rules = {out.center: 0.1 * i + i / 3, whole.center: i * 2**30 + sp.floor(i / 49)}
    compiled(rules)(out=got, whole=numbers)
    n = np.arange(50)
    assert_allclose(got, 0.1 * n + n / 3, rtol=1e-15)
    assert_array_equal(numbers, n * 2**30 + n // 49)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint32"])
def test_narrow_integers_do_not_wrap_between_load_and_store(dtype):
    pixels = ps.fields(f"pixels: {dtype}[1D]")
    got = np.zeros(4)
    compiled({out[0]: pixels[-1] - pixels[1] ** 2})(pixels=np.array([1, 2, 120, 0], dtype), out=got)
    assert got.tolist() == [0, 1 - 120**2, 2, 0]


@pytest.mark.parametrize(
    "dtype, bits, default",
    [("uint8", 8, "float32"), ("int32", 31, "float32"), ("int64", 60, "float64")],
)
def test_integers_divide_exactly(rng, dtype, bits, default):
    whole, table = ps.fields(f"whole: {dtype}[1D]"), ps.fields("table(6): int64[1D]")
    p, q, r, local = whole[-1], whole[0], whole[1], sp.Symbol("local")
    guarded = sp.Piecewise((p // q + (p // q) % 5, sp.Ne(q, 0)), (0, True))
    exprs = [q // 3, (p + q + r) // 3, sp.ceiling((p - q) / 7), guarded, local // 10]
    exprs += [whole.absolute_access([i // 3])]
    x, got = rng.integers(0, 2**bits, 500).astype(dtype), np.zeros((500, 6), np.int64)
    x[::9] = 0
    rules = [ps.Assignment(local, p - r), ps.Assignment(table.center_vector, exprs)]
    compiled(rules, default_dtype=default)(whole=x, table=got)
    for k in range(1, 499):
        p, q, r = map(int, x[k - 1 : k + 2])
        wanted = [q // 3, (p + q + r) // 3, -((q - p) // 7), q and p // q + p // q % 5]
        assert got[k].tolist() == [*wanted, (p - r) // 10, x[k // 3]]


def test_a_whole_quotient_of_floats_is_not_rounded_away():
    table, v = ps.fields("table(3): double[1D]"), line.center
    exprs = [v // 49, (v + 49) // h, sp.ceiling(-(v + 98) / 49)]
    n, got = np.arange(40.0), np.zeros((40, 3))
    compiled(ps.Assignment(table.center_vector, exprs))(line=49 * n, table=got, h=49)
    assert_array_equal(got.T, [n, n + 1, -n - 2])


def test_the_mean_of_equal_integers_is_that_integer():
    image, blurred = ps.fields("image, blurred: uint8[2D]")
    x = np.repeat(np.arange(256, dtype=np.uint8)[:, None], 7, axis=1)
    got = np.zeros_like(x)
    mean = sum(image[0, k] for k in range(-3, 4)) / 7
    compiled({blurred.center: mean}, ghost_layers=[0, 3])(image=x, blurred=got)
    assert_array_equal(got[:, 3], x[:, 3])


def test_unsigned_counters_do_not_wrap():
    got = np.zeros(3)
    compiled({out.center: i - 2}, index_dtype="uint32")(out=got)
    assert got.tolist() == [-2, -1, 0]


def test_single_precision_stays_single(rng):
    p, q = ps.fields("p, q: [1D]")
    value = sp.sqrt(2) * p[1] + h * p[-1] / 3 + sp.sin(p[0] + sp.sqrt(2))
    kernel = ps.create_kernel(ps.Assignment(q[0], value), default_dtype="float32")
    assert "f64" not in ps.get_code_str(kernel, "ir")
    x, y = rng.random(40, np.float32), np.zeros(40, np.float32)
    kernel.compile()(p=x, q=y, h=2)
    assert_allclose(y[1:-1], 2**0.5 * x[2:] + 2 * x[:-2] / 3 + np.sin(x[1:-1] + 2**0.5), rtol=1e-6)


def test_a_shared_subexpression_sees_each_write(rng):
    x, y = rng.random(20), np.zeros(20)
    first = np.sin(x + 2)
    rules = [
        ps.Assignment(line[0], sp.sin(line[0] + h)),
        ps.Assignment(out[0], sp.sin(line[0] + h)),
    ]
    compiled([*rules, ps.AddAugmentedAssignment(out[0], line[0])])(line=x, out=y, h=2)
    assert_allclose([x, y], [first, np.sin(first + 2) + first])


def test_common_subexpressions_are_written_once():
    wave = sp.sin(line[0] * h)
    assert ps.create_kernel({out[0]: wave + wave**2}).source.count("ti.sin") == 1


def test_cells_that_interact_run_in_order(rng):
    x = rng.random((9, 40))
    wanted = x.copy()
    for m, n in itertools.product(range(1, 8), range(1, 39)):
        wanted[m, n] = (wanted[m - 1, n] + wanted[m, n - 1] + wanted[m, n + 1]) / 4
    compiled({a[0, 0]: (a["W"] + a["S"] + a["N"]) / 4}, skip_independence_check=True)(a=x)
    assert_allclose(x, wanted)


def test_a_table_is_read_only_where_its_condition_holds():
    keys = ps.fields("keys: int32[1D]")
    table = ps.fields("table: double[1D]", field_type=ps.FieldType.CUSTOM)
    twice = table.absolute_access([keys.center]) * h
    value = sp.Piecewise((twice + sp.sin(twice), keys.center >= 0), (-1, True))
    got = np.zeros(3)
    kernel = compiled({out[0]: value})
    kernel(keys=np.int32([1, -5, 0]), table=np.array([3.0, 4]), out=got, h=2)
    assert_allclose(got, [8 + np.sin(8), -1, 6 + np.sin(6)])
    with pytest.raises(IndexError, match="'table'"):
        kernel(keys=np.int32([2, 0, 0]), table=np.array([3.0, 4]), out=got, h=2)


def test_a_remainder_is_taken_only_where_its_condition_holds():
    divisors = ps.fields("divisors: int32[1D]")
    rest, got = sp.Mod(17, divisors.center), np.zeros(3)
    value = sp.Piecewise((rest + rest**2, divisors.center > 0), (-1, True))
    compiled({out[0]: value})(divisors=np.int32([5, 0, 7]), out=got)
    assert got.tolist() == [6, -1, 12]


def test_a_long_sum():
    total = sp.Add(*(line[k] for k in range(-600, 601)))
    got = np.zeros(1203)
    ti.init(interpret=True)
    compiled({out[0]: total})(line=np.arange(1203.0), out=got)
    assert got[599:604].tolist() == [0, 600 * 1201, 601 * 1201, 602 * 1201, 0]


def test_names_stay_text():
    names = ["lambda", "ti", "range", "ω", "ﬁ", "fi", "a b", "a_b", "", "1", "None", "others", "p0"]
    names += ["run", "ctr_0", "inf", "__debug__", "x)\n    print('", '{"\\', "a\0b", "x" * 5000]
    scalars = [sp.Symbol(name) for name in names]
    field = ps.Field.create_fixed_size("for {x}'\n", (3,))
    other, local = ps.Field.create_generic("for_x", 1), sp.Symbol("in = 1 #")
    rules = {local: sum(2**k * s for k, s in enumerate(scalars)), field[0]: local + other[0]}
    got = np.zeros(3)
    arguments = {name: k for k, name in enumerate(names)} | {field.name: got, "for_x": np.ones(3)}
    compiled(rules, function_name="def f(): pass")(**arguments)
    assert got.tolist() == [1 + sum(2**k * k for k in range(len(names)))] * 3


@pytest.mark.parametrize(
    "arguments, error, words",
    [
        ({"v": np.ones((4, 5, 2)), "a": np.ones((4, 6))}, ValueError, "axis 1 of 'v' has length 5"),
        ({"v": np.ones((4, 5, 3)), "a": np.ones((4, 5))}, ValueError, "has length 3, not 2"),
        ({"v": np.ones((3, 5, 2)), "a": np.ones((3, 5))}, ValueError, "has length 3, not 4"),
        ({"v": np.ones((4, 5, 2)), "a": np.ones((4, 5), "f")}, ValueError, "'a'"),
        ({"v": np.ones((4, 5, 2))}, TypeError, "'a'"),
    ],
)
def test_a_faulty_call_changes_nothing(arguments, error, words):
    v = ps.fields("v(2): double[4, 5]")
    with pytest.raises(error, match=words):
        compiled({v(1): 2 * a.center})(**arguments)
    assert (arguments["v"] == 1).all()


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "target, name", [("X86_SSE", "sse3"), ("X86_AVX", "avx2"), ("X86_AVX512", "avx512")]
)
def test_a_target_chooses_the_instruction_set(target, name):
    config = ps.CreateKernelConfig(target=ps.Target[target])
    config.cpu.vectorize.enable = config.cpu.vectorize.assume_inner_stride_one = True
    config.cpu.openmp.enable, config.cpu.openmp.num_threads = True, 3
    kernel = ps.create_kernel({b.center: a.center}, config)
    assert f"for {name} and up to 3 threads" in ps.get_code_str(kernel, "explain")
    config.cpu.openmp.enable = False
    assert "up to 1 thread" in ps.get_code_str(ps.create_kernel({b.center: 1}, config), "explain")


def test_each_kernel_keeps_its_own_target(emulated, rng, capsys):
    """Whatever ti.init chose, which differs between the two runs of the suite."""
    config = ps.CreateKernelConfig(target=ps.Target.CUDA)
    config.gpu.assume_warp_aligned_block_size, config.gpu.warp_size = True, 32
    rule = ps.AddReductionAssignment(ps.TypedSymbol("r", "double"), a["N"] * a.center)
    on_gpu, on_cpu = compiled(rule, config=config), compiled(rule, target=ps.Target.CPU)
    on_gpu.launch_config.fit_block_size((20, 2, 1))
    x = rng.random((30, 41))
    for kernel in (on_gpu, on_cpu):
        r = np.ones(1)
        kernel(a=x, r=r)
        assert_allclose(r, 1 + np.sum(x[1:-1, 2:] * x[1:-1, 1:-1]))
    assert "CUDA" in ps.get_code_str(on_gpu, "explain")
    assert "CUDA" not in ps.get_code_str(on_cpu, "explain")
    ps.inspect(on_gpu)
    shown = capsys.readouterr().out
    assert "block_dim=64" in shown and "__global__" in shown and "__shfl" in shown


def test_the_example_solves_poissons_equation():
    example = runpy.run_path(str(ROOT / "examples/poisson.py"))
    exact, source = example["known_solution"](9)
    assert_allclose(example["solve"](source)[0], exact, atol=1e-10)


@pytest.mark.parametrize("divisor", [sp.Symbol("h"), 49])
@pytest.mark.parametrize(
    "step",
    [
        sp.floor,
        lambda q: ps.tcast(q, "int32"),
        lambda q: sp.Piecewise((1, q >= 1), (0, True)),
        lambda q: sp.Heaviside(q - 1, 1),
        lambda q: sp.sign(q - 1) + 1,
        lambda q: sp.Mod(q, 1) + 1,
    ],
)
@pytest.mark.parametrize("is_named", [False, True])
def test_quotient_that_decides_a_jump_is_exact(divisor, step, is_named):
    u, v = ps.fields("u, v: double[1D]")
    first, second = sp.symbols("first second")
    steps = [ps.Assignment(first, u[0] / divisor), ps.Assignment(second, abs(first))]
    last = ps.Assignment(v[0], step(second if is_named else u[0] / divisor))
    out = np.zeros(3)
    ps.create_kernel([*steps, last]).compile()(u=np.full(3, 49.0), v=out, h=49.0)
    assert out.tolist() == [1, 1, 1]


def test_quotient_stored_as_an_integer_is_exact():
    u, v = ps.fields("u: double[1D]"), ps.fields("v: int32[1D]")
    out = np.zeros(3, np.int32)
    divide = ps.create_kernel(ps.Assignment(v[0], u[0] / sp.Symbol("h"))).compile()
    divide(u=np.array([49.0, 98.0, 50.0]), v=out, h=49.0)
    assert out.tolist() == [1, 2, 1]


def test_shared_value_is_made_again_after_a_write_under_another_name():
    u, v, w = ps.fields("u, v, w: double[1D]")
    root = sp.sqrt(u[0] + 3)
    both = ps.create_kernel([ps.Assignment(w[0], root**3 + root), ps.Assignment(v[0], root + 1)])
    a, b = np.ones(20), np.zeros(20)
    both.compile()(u=a, v=b, w=np.zeros(20))
    assert b.tolist() == [3] * 20
    both.compile()(u=a, v=b, w=a)
    assert b.tolist() == [13**0.5 + 1] * 20
