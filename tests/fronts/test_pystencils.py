"""pystencils with treadle as its compiler, against NumPy and plain Python.

`make test` has the oldest release that works. `make test-all` also runs this file on the newest.
"""

import gc
import pickle
import re
import weakref

import numpy as np
import pystencils as ps
import pytest
import sympy as sp
from pystencils.jit.error import JitError
from pystencils.sympyextensions import integer_functions, pointers, reduction
from support import last_line_of, write_script

import treadle as ti
import treadle.pystencils
import treadle.stencil

slow = pytest.mark.slow
pytestmark = pytest.mark.usefixtures("installed")

STEPS = [(0, 1), (1, 0), (0, -1), (-1, 0)]
LINK = np.dtype([("x", "i4"), ("y", "i4"), ("d", "i4"), ("gain", "f8")], align=True)


@pytest.fixture
def installed():
    treadle.pystencils.install()
    yield
    treadle.pystencils.uninstall()


def compiled(assignments, **options):
    return ps.create_kernel(assignments, **options).compile()


def on_openmp(config):
    config.cpu.openmp.enable = True
    return config


# Installing


@pytest.mark.parametrize("version", ["1.4", "2.2", "2.10", "2.0b2", "2.1+7.gabc", "3.0"])
def test_other_releases_are_refused(version, monkeypatch):
    monkeypatch.setattr(ps, "__version__", version)
    with pytest.raises(ImportError, match=r"releases 2\.0 and 2\.1 of pystencils, but \d"):
        treadle.pystencils.install()


@pytest.mark.cpu_only
def test_no_compiler_is_needed(tmp_path):
    script = """
        import pystencils as ps, treadle.pystencils
        treadle.pystencils.install()
        a, out = ps.fields("a: double[1D]"), np.ones(2)
        ps.create_kernel(ps.Assignment(a[0], 3 * a[0])).compile()(a=out)
        print(out.tolist())
    """
    assert last_line_of(write_script(tmp_path, script), PATH="") == "[3.0, 3.0]"


@pytest.mark.cpu_only
def test_the_kernel_and_its_c_text_stay_as_they_were():
    a, b = ps.fields("a, b: double[2D]")
    update = ps.Assignment(b[0, 0], sp.Symbol("w") * a[1, 0])
    treadle.pystencils.install()  # One uninstall() undoes any number of these.
    ours = ps.create_kernel(update)
    with pytest.raises(JitError, match="disabled"):
        compiled(update, jit=ps.no_jit)
    treadle.pystencils.uninstall()
    theirs = ps.create_kernel(update, jit=ps.no_jit)
    assert (ours.get_c_code(), ours.parameters) == (theirs.get_c_code(), theirs.parameters)
    assert isinstance(ps.CreateKernelConfig().get_jit(), ps.jit.CpuJit)
    assert hasattr(ours.compile(), "explain")


def test_the_small_front_names_this_one():
    a, own = ps.fields("a: [1D]"), treadle.stencil.fields("own: [1D]")
    mine, theirs = treadle.stencil.Assignment(own[0], 1), ps.Assignment(a[0], 1)
    for args, options in [
        ([theirs], {}),
        ([ps.AssignmentCollection([theirs])], {}),
        ([[mine, treadle.stencil.Assignment(sp.Symbol("t"), 2 * a[1])]], {}),
        ([mine, ps.CreateKernelConfig()], {}),
        ([mine], {"target": ps.Target.CPU}),
    ]:
        with pytest.raises(TypeError, match=r"treadle\.pystencils\.install"):
            treadle.stencil.create_kernel(*args, **options)


# Grids


@pytest.mark.parametrize("layout", ["fzyx", pytest.param("numpy", marks=slow)])
def test_a_stencil_with_components(layout, rng, says):
    u, out = ps.fields("u(2), out: double[2D]", layout=layout)
    rate, row = sp.Symbol("ω rate"), ps.DEFAULTS.spatial_counters[0]
    value = u[1, 0](0) - u[-1, 0](0) - rate * u[0, 1](1) / 3 + ps.tcast(row, "double")
    run = compiled(ps.Assignment(out[0, 0], value))
    order = "F" if layout == "fzyx" else "C"
    for shape in (13, 9), (3, 3), (2, 7), (13, 9):
        x, y = np.array(rng.random((*shape, 2)), order=order), np.zeros(shape, order=order)
        run(u=x, out=y, unused=None, **{"ω rate": 0.5})
        wanted = x[2:, 1:-1, 0] - x[:-2, 1:-1, 0] - x[1:-1, 2:, 1] / 6
        wanted += np.arange(1, shape[0] - 1)[:, None]
        np.testing.assert_allclose(y, np.pad(wanted, 1), rtol=1e-14)
    says(run.explain(u=x, out=y, **{"ω rate": 1}), "vectorised along")
    assert "out[ctr_0, ctr_1] = " in run.inspect(u=x, out=y, **{"ω rate": 1})


@slow
def test_slices_with_steps_parameters_and_triangles():
    a, first = ps.fields("a: int32[2D]"), ps.TypedSymbol("first", "int64")
    row = ps.DEFAULTS.spatial_counters[0]
    run = compiled(ps.Assignment(a[0, 0], 1), iteration_slice=ps.make_slice[first:-1:2, row:])
    out = np.zeros((8, 6), np.int32)
    run(a=out, first=1)
    assert np.argwhere(out).tolist() == [[i, j] for i in (1, 3, 5) for j in range(i, 6)]


@slow
def test_an_update_in_place_keeps_its_order(rng):
    a = ps.fields("a: double[2D]")
    update = ps.Assignment(a[0, 0], sp.Piecewise((a[-1, 0] + 1, a[0, 0] > 0.01), (0, True)))
    x = rng.random((300, 300))
    wanted = x.copy()
    for i in range(1, 299):
        wanted[i, 1:-1] = np.where(wanted[i, 1:-1] > 0.01, wanted[i - 1, 1:-1] + 1, 0)
    run = compiled(update, skip_independence_check=True)
    run(a=x)
    assert (x == wanted).all() and "in order" in run.explain(a=x)


@slow
def test_packing_into_a_buffer(rng):
    a = ps.fields("a(2): double[2D]")
    buffer = ps.Field.create_generic("buffer", 1, index_shape=(2,), field_type=ps.FieldType.BUFFER)
    pack = [ps.Assignment(buffer(k), a(1 - k)) for k in range(2)]
    run, x = compiled(pack, iteration_slice=ps.make_slice[1:3, ::2]), rng.random((4, 5, 2))
    for out in np.zeros((6, 2)), np.zeros(12):
        run(a=x, buffer=out)
        assert out.ravel().tolist() == x[1:3, ::2, ::-1].ravel().tolist()


@slow
@pytest.mark.skipif(ps.__version__.startswith("2.0"), reason="its operators are unfinished")
def test_an_operator_with_ghost_layers_and_cases(rng):
    a = ps.grids.TensorField("a", 2, ghost_layers=1)
    b = ps.grids.TensorField("b", 2, ghost_layers=2)
    side = sp.Symbol("side")

    @ps.flow.cases
    def choose(cases):
        cases.case(a[0, 0]() > 0.5)(lambda let: let.export.__setitem__(side, a[-1, 0]()))
        cases.case(True)(lambda let: let.export.__setitem__(side, a[0, 1]()))

    @ps.flow.operator(preds=[choose])
    def step(let):
        let.store[b[0, 0]()] = 2 * side

    x, y = rng.random((7, 8)), np.zeros((9, 10))
    step(a=x, b=y)
    assert (y == np.pad(2 * np.where(x[1:-1, 1:-1] > 0.5, x[:-2, 1:-1], x[1:-1, 2:]), 2)).all()


# Expressions


@slow
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions(dtype, rng):
    def values(x, y):
        named = "exp log sin cos tan sinh cosh tanh asin acos atan sqrt floor ceiling".split()
        cases = sp.Piecewise((x, (x < y) & ~(y > 0.7)), (-y, (x > 0.8) | (y < 0.3)), (sp.pi, True))
        rest = [sp.atan2(x, y), x**y, x**-3, abs(x - y), sp.Min(x, y, 0.5), sp.Max(x, y), cases]
        return [getattr(sp, name)(x) for name in named] + rest + [x - (y - x * y) / (x + 2)]

    symbols = sp.symbols("x y")
    a, b, out = ps.fields(f"a, b, out({len(values(*symbols))}): {dtype}[1D]")
    run = compiled(
        [ps.Assignment(out(k), each) for k, each in enumerate(values(a[0], b[0]))],
        default_dtype=dtype,
    )
    x, y = rng.uniform(0.1, 0.9, (2, 37)).astype(dtype)
    result = np.zeros((37, out.index_shape[0]), dtype)
    run(a=x, b=y, out=result)
    exact = sp.lambdify(symbols, values(*symbols), "math")
    wanted = [exact(*pair) for pair in zip(x.tolist(), y.tolist())]
    eps = np.finfo(dtype).eps
    np.testing.assert_allclose(result, wanted, rtol=8 * eps, atol=2 * eps)


@slow
def test_sums_that_share_terms(rng):
    """Whole numbers make every order exact."""
    a, out = ps.fields("a(6), out(40): double[1D]")
    terms = [*a.center_vector, *(a(k) * a(k - 1) for k in range(1, 6)), a(0) * (a(1) - a(2) - a(3))]
    factors = rng.choice([0, 0, -1, -1, 1, 2, -3], (40, len(terms)))
    sums = [sum(int(c) * term for c, term in zip(row, terms)) - 1 for row in factors]
    x, result = rng.integers(-9, 9, (5, 6)).astype(float), np.zeros((5, 40))
    compiled([ps.Assignment(out(k), each) for k, each in enumerate(sums)])(a=x, out=result)
    columns = [*x.T, *(x[:, 1:] * x[:, :-1]).T, x[:, 0] * (x[:, 1] - x[:, 2] - x[:, 3])]
    assert (result == (factors @ columns).T - 1).all()


@slow
def test_a_divisor_is_added_up_in_the_order_of_the_c_text():
    """In pairs, the two large terms would swallow both small ones, and leave zero."""
    a, out = ps.fields("a(4), out: double[1D]")
    total, result = sp.Symbol("total"), np.zeros(1)
    divide = [ps.Assignment(total, sum(a.center_vector)), ps.Assignment(out[0], 1 / total)]
    run = compiled(divide)
    order = [
        int(k) for k in re.findall(r"a\[ctr_0, (\d)", run.inspect(a=np.ones((1, 4)), out=result))
    ]
    x = np.empty((1, 4))
    x[0, order] = 1, 2.0**60, -(2.0**60), 4
    run(a=x, out=result)
    assert result[0] == 0.25


def test_integers_behave_as_in_c():
    a, b, mean = ps.fields("a, b, mean: uint8[1D]")
    n, parts = ps.fields("n, parts(3): int32[1D]")
    run = compiled(
        [
            ps.Assignment(mean[0], integer_functions.int_div(a[0] + b[0], 2)),
            ps.Assignment(parts(0), integer_functions.int_div(n[0], 4)),
            ps.Assignment(parts(1), integer_functions.int_rem(n[0], 4)),
            ps.Assignment(parts(2), integer_functions.bit_shift_right(n[0] + 1, 1) * 3),
        ]
    )
    means, results = np.zeros(2, np.uint8), np.zeros((2, 3), np.int32)
    run(a=np.uint8([200, 1]), b=np.uint8([250, 2]), mean=means, n=np.int32([-7, 7]), parts=results)
    assert means.tolist() == [225, 1] and results.tolist() == [[-1, -3, -9], [1, 3, 12]]


@slow
@pytest.mark.cpu_only
def test_pointers():
    a, out = ps.fields("a, out(2): int64[1D]")
    table = ps.TypedSymbol("table", ps.types.PsPointerType(ps.create_type("int64")))
    run = compiled(
        [
            ps.Assignment(out(0), pointers.mem_acc(table, a[0]) + a.strides[0]),
            ps.Assignment(out(1), ps.tcast(pointers.AddressOf(a[0]), "int64")),
        ]
    )
    result = np.zeros((2, 2), np.int64)
    for x in np.array([2, 9, 0, 9])[::2], np.array([2, 9, 0, 9])[::2]:
        run(a=x, out=result, table=np.array([10, 20, 30]))
        assert result.tolist() == [[32, x.ctypes.data], [12, x.ctypes.data + 16]]
    with pytest.raises(JitError, match="access through the pointer"):
        place = ps.TypedSymbol("place", ps.types.PsPointerType(ps.create_type("const int64")))
        compiled(
            [
                ps.Assignment(place, pointers.AddressOf(a[0])),
                ps.Assignment(out(0), pointers.mem_acc(place, 1)),
            ]
        )


def test_reductions(rng):
    a, total = ps.fields("a: double[2D]"), ps.TypedSymbol("total", "double")
    least, most, product = (ps.TypedSymbol(name, "double") for name in ("least", "most", "product"))
    run = compiled(
        [
            reduction.AddReductionAssignment(total, a[0, 0] + a[0, 1] - 1),
            reduction.MinReductionAssignment(least, a[0, 0]),
            reduction.MaxReductionAssignment(most, a[0, 0]),
            reduction.MulReductionAssignment(product, a[0, 0]),
        ]
    )
    x, results = rng.uniform(0.9, 1.1, (30, 40)), np.array([5.0, 2, 3, 2])
    run(a=x, total=results[:1], least=results[1:2], most=results[2:3], product=results[3:])
    inner = x[1:-1, 1:-1]
    wanted = 5 + (inner + x[1:-1, 2:] - 1).sum(), inner.min(), 3, 2 * inner.prod()
    np.testing.assert_allclose(results, wanted, rtol=1e-12)


def philox(counters, keys):
    (a, b, c, d), (k, m) = counters, keys
    for _ in range(10):
        (p, low_p), (q, low_q) = divmod(a * 0xD2511F53, 2**32), divmod(c * 0xCD9E8D57, 2**32)
        a, b, c, d = q ^ b ^ k, low_q, p ^ d ^ m, low_p
        k, m = (k + 0x9E3779B9) % 2**32, (m + 0xBB67AE85) % 2**32
    return a, b, c, d


@pytest.mark.parametrize("dtype", [pytest.param("float32", marks=slow), "float64"])
def test_philox(dtype):
    assert philox([0] * 4, [0] * 2) == (
        0x6627E8D5,
        0xE169C58D,
        0xBC57AC4C,
        0x9B00DBD8,
    )  # Published.
    generator = ps.random.Philox("noise", dtype, seed=77, offsets=(5, 0))
    count = generator.vector_size
    out, time = ps.fields(f"out({count}): {dtype}[2D]"), ps.TypedSymbol("time", "int64")
    numbers, draw = generator.get_random_vector(time)
    result = np.zeros((3, 11, count), dtype)
    run = compiled([draw, *(ps.Assignment(out(k), numbers[k]) for k in range(count))])
    run(out=result, time=2**32 + 9)
    for i, j in np.ndindex(3, 11):
        a, b, c, d = philox((9, i + 5, j, 0), (77, 0))
        words, bits = ((a, b, c, d), 32) if count == 4 else ((a ^ b << 21, c ^ d << 21), 53)
        assert (result[i, j] == (np.array(words, dtype) + 0.5) / 2**bits).all()


# Index lists


def bounce(field):
    """Each link takes its value to a neighbour's opposite component, in one of five ways."""
    links = ps.Field.create_generic("links", 1, LINK, field_type=ps.FieldType.INDEXED)
    d, gain = ps.TypedSymbol("d", "int32"), links[0]("gain")
    tables = {"cx": [x for x, _ in STEPS], "cy": [y for _, y in STEPS], "back": [2, 3, 0, 1]}
    symbols = [ps.TypedSymbol(name, ps.types.PsArrayType(d.dtype, 4)) for name in tables]
    cx, cy, back = (sp.IndexedBase(each, shape=(4,))[d] for each in symbols)
    extra = sp.Piecewise(*((field(k) * k, sp.Eq(d, k) & (gain > 1)) for k in range(4)), (9, True))
    assignments = [ps.Assignment(s, sp.Tuple(*row)) for s, row in zip(symbols, tables.values())]
    assignments += [
        ps.Assignment(d, links[0]("d")),
        ps.Assignment(field[cx, cy](back), gain * field(d) + extra),
    ]
    return assignments, {"index_field": links, "index_dtype": "int32", "skip_independence_check": 1}


def bounced(array, links):
    out = array.copy()
    for x, y, d, gain in links.tolist():
        value = gain * out[x, y, d] + (out[x, y, d] * d if gain > 1 else 9)
        out[x + STEPS[d][0], y + STEPS[d][1], (d + 2) % 4] = value
    return out


@pytest.mark.parametrize("is_fixed", [True, pytest.param(False, marks=slow)])
def test_an_index_list_runs_in_order(is_fixed, rng):
    """Its links meet, and some start on the edge."""
    padded = rng.integers(1, 5, (4, 7, 8)).astype(float)
    array = padded.T[:6, :5]
    field = ps.fields("f(4): [2D]", f=array) if is_fixed else ps.fields("f(4): double[2D]")
    assignments, options = bounce(field)
    run = compiled(assignments, **options)
    every = [
        (x, y, d, gain)
        for x, y, d in np.ndindex(6, 5, 4)
        for gain in (-1, 2)
        if 0 <= x + STEPS[d][0] < 6 and 0 <= y + STEPS[d][1] < 5
    ]
    for count in 300, 300, 0, 7:
        links, wanted = rng.permutation(np.array(every * 2, LINK))[:count], padded.copy()
        wanted.T[:6, :5] = bounced(array, links)
        run(f=array, links=links)
        assert (padded == wanted).all()
    for link in (0, 2, 3, 1), (2, 4, 0, 1), (6, 2, 3, 1), (2, 2, 4, 1), (2, 2, -1, 1):
        with pytest.raises(IndexError, match="out of range"):
            run(f=array, links=np.array([link], LINK))
    with pytest.raises(TypeError, match=r"'links' must hold records with a member '\w+' of"):
        run(f=array, links=np.zeros(3, [("x", "i8"), ("y", "i8")]))


@slow
@pytest.mark.cpu_only
def test_threads_share_a_list_only_with_openmp():
    array, links = np.ones((5, 5, 4)), np.array([(2, 2, 1, 1)], LINK)
    assignments, options = bounce(ps.fields("f(4): [2D]", f=array))
    config = ps.CreateKernelConfig(**options)
    assert "in order" in compiled(assignments, config=config).explain(f=array, links=links)
    threaded = compiled(assignments, config=on_openmp(config))
    assert "threads share" in threaded.explain(f=array, links=links)


@slow
@pytest.mark.parametrize("target", [ps.Target.CUDA, ps.Target.GPU])
def test_a_gpu_target_needs_no_init_and_no_cupy(target, emulated, rng):
    array, links = rng.integers(1, 5, (5, 5, 4)) * 1.0, np.array([(2, 2, 1, 2), (1, 1, 0, 1)], LINK)
    assignments, options = bounce(ps.fields("f(4): [2D]", f=array))
    run, wanted = compiled(assignments, target=target, **options), bounced(array, links)
    run.launch_config.fit_block_size((32, 1, 1))
    run(f=array, links=links)
    assert (array == wanted).all() and "on the GPU" in run.explain(f=array, links=links)


# Calls


def test_each_call_is_checked_like_the_first():
    x, y = np.ones((4, 3)), np.zeros((4, 3))
    a, b = ps.fields(a=x), ps.fields(b=y)
    count = ps.TypedSymbol("count", "int32")
    run = compiled(ps.Assignment(b[0, 0], a[0, 0] * sp.Symbol("w") + ps.tcast(count, "double")))
    frozen = y.copy()
    frozen.flags.writeable = False
    good = {"a": x, "b": y, "w": 2.0, "count": 1}
    for change, error, words in [
        ({"a": x.astype("f4")}, TypeError, "'a' must hold float64, but holds float32"),
        ({"a": x.tolist()}, TypeError, "'a' must be an array, not list"),
        ({"a": np.ones((5, 3))}, ValueError, r"shape \(4, 3\), but has \(5, 3\)"),
        ({"a": np.ones((4, 3, 2))}, ValueError, "must have the shape"),
        ({"a": np.ones((3, 4)).T}, ValueError, r"strides \(3, 1\), but has \(1, 4\)"),
        ({"b": frozen}, ValueError, "read-only"),
        ({"w": [2.0]}, TypeError, "'w' must be a number, not list"),
        ({"w": "2"}, TypeError, "'w' must be a number, not str"),
        ({"count": 2**31}, OverflowError, "count"),
    ]:
        run(**good)
        with pytest.raises(error, match=words):
            run(**good | change)
    with pytest.raises(KeyError, match="missing its argument 'w'"):
        run(a=x, b=y, count=1)
    with pytest.raises(TypeError, match="only by keyword"):
        run(x, y)
    for w, n in (3, 2.9), (np.float16(0.5), np.int64(4)), (sp.Rational(1, 4), 1), (5.0, 0):
        run(**good | {"a": x.copy(), "w": w, "count": n})
        assert (y == float(w) + int(n)).all()


@slow
def test_fields_agree_in_shape_and_may_have_a_last_axis_of_one():
    a, b = ps.fields("a(1), b: double[2D]")
    run = compiled(ps.Assignment(b[0, 0], a(0) + ps.tcast(a.shape[1], "double")))
    for given, taken in ((2, 3), (2, 3, 1)), ((2, 3, 1), (2, 3)):
        out = np.zeros(taken)
        run(a=np.ones(given), b=out)
        assert (out == 4).all()
    with pytest.raises(ValueError, match="same spatial shape"):
        run(a=np.ones((2, 4)), b=out)
    own = ti.ndarray(ti.f64, (2, 3))
    run(a=np.ones((2, 3)), b=own)
    assert (own.to_numpy() == 4).all()


@slow
def test_a_read_past_the_edge_is_an_error():
    a, b = ps.fields("a, b: double[2D]")
    run = compiled(ps.Assignment(b[0, 0], a[0, -1]), ghost_layers=0)
    with pytest.raises(IndexError, match="index -1 is out of range for axis 1 of 'a'"):
        run(a=np.ones((3, 3)), b=np.ones((3, 3)))


@slow
def test_a_compiled_kernel_keeps_no_array_alive_and_can_be_pickled():
    array, links = np.ones((5, 5, 4)), np.array([(2, 2, 1, 1)], LINK)
    assignments, options = bounce(ps.fields("f(4): [2D]", f=array))
    run = pickle.loads(pickle.dumps(compiled(assignments, **options)))
    run(f=array, links=links)
    assert array[3, 2, 3] == 10
    alive = [weakref.ref(array), weakref.ref(links)]
    del array, links
    gc.collect()
    assert [each() for each in alive] == [None, None]
