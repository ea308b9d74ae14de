"""The symbolic side of treadle.stencil, and what it refuses."""

import copy
import pickle

import numpy as np
import pytest
import sympy as sp

import treadle.stencil as ps

pytestmark = pytest.mark.cpu_only

a, b = ps.fields("a, b: double[2D]")
x, y = sp.symbols("x y")
r = ps.TypedSymbol("r", "double")


def test_descriptions_of_fields():
    p, q = ps.fields("p(2, 3), q: float[4, 5, 6]", layout="zyxf")
    assert (p.shape, p.index_shape, p.layout, p.dtype) == ((4, 5, 6, 2, 3), (2, 3), (2, 1, 0), "f4")
    assert q.has_fixed_shape and not a.has_fixed_shape and p.values_per_cell() == 6
    assert p.center_vector[1, 2] == p[0, 0, 0](1, 2) and q["2NW"] == q[-2, 2, 0]
    like = ps.fields("v(3): [2D]", v=np.zeros((4, 5, 3), np.int16, order="F"))
    assert (like.spatial_shape, like.layout, like.dtype) == ((4, 5), (1, 0), np.int16)
    assert ps.fields(a=np.zeros(3)).shape == (3,)


def test_symbols_are_equal_only_if_all_about_them_is():
    assert a[1, 0] == a["E"] == a.neighbor(0, 1) == ps.fields("a: double[2D]")[1, 0]
    others = [
        a[0, 1],
        b[1, 0],
        ps.fields("a: float32[2D]")[1, 0],
        ps.fields("a: double[4, 4]")[1, 0],
    ]
    assert len({a[1, 0], *others, r, ps.TypedSymbol("r", "float32"), sp.Symbol("r")}) == 8


def test_expressions_work_in_sympy():
    n = ps.TypedSymbol("n", "int")
    expr = a[n, 0] ** 2 * ps.tcast(b.center, "float32") + r * a.shape[0]
    assert pickle.loads(pickle.dumps(expr)) == copy.deepcopy(expr) == expr
    assert expr.subs(n, 1).diff(a["E"]) == 2 * a["E"] * ps.tcast(b.center, "float32")
    assert sp.simplify((a["N"] ** 2 - 1) / (a["N"] + 1)) == a["N"] - 1
    assert sp.latex(ps.Assignment(b.center, x)) == r"{b}_{(0,0)}^{} \leftarrow x"


def test_collections():
    rules = ps.AssignmentCollection({b.center: y + 1}, {y: 2 * x, sp.Symbol("unused"): r})
    rules.add_subexpression(a["N"] * r, x)
    assert rules.free_symbols == {a["N"], r} and rules.bound_fields == {b}
    needed = rules.new_without_unused_subexpressions()
    assert [each.lhs for each in needed] == [x, y, b.center]
    inlined = rules.new_with_substitutions({r: 3}).new_without_subexpressions()
    assert inlined.main_assignments_dict == {b.center: 6 * a["N"] + 1}


@pytest.mark.parametrize(
    "rules, options, words",
    [
        ([], {}, "at least one assignment"),
        ({x: 1}, {}, "no field"),
        ([{x: 1}, {x: a.center}], {}, "x is assigned twice"),
        ([{b.center: x}, {x: 1}], {}, "x is used before"),
        ([{b.center: 1}, {b.center: 2}], {}, "written twice"),
        ([ps.AddReductionAssignment(r, 1), {b.center: r}], {}, "r is reduced into"),
        (
            [ps.AddReductionAssignment(r, 1), ps.MinReductionAssignment(r, a.center)],
            {},
            "two kinds",
        ),
        ({b.center: r + sp.Symbol("r")}, {}, "named 'r'"),
        ({b.center: sp.Symbol("b")}, {}, "named 'b'"),
        ({b.center: ps.fields("c: [3D]").center}, {}, "differ in their spatial shapes"),
        ({b.center: ps.z_}, {}, "no axis for ctr_2"),
        ({b.center: a[x, 0]}, {}, "needs an integer type"),
        ({b.center: sp.gamma(x)}, {}, "cannot compute gamma"),
        ({b.center: sp.Function("exp")(x)}, {}, "cannot compute exp"),
        ({b.center: sp.I * x}, {}, "not a real number"),
        ({b.center: sp.Piecewise((1, x > 0))}, {}, "last condition"),
        ({b.center: a[2, 0]}, {"ghost_layers": 1}, r"a\[2,0\] reaches beyond"),
        ({b.center: 1}, {"ghost_layers": [1, 1, 1]}, "each of 2 axes"),
        ({b.center: 1}, {"ghost_layers": -1}, "must be a count"),
        ({b.center: 1}, {"ghost_layers": 1, "iteration_slice": np.s_[:, :]}, "both"),
        ({b.center: 1}, {"iteration_slice": np.s_[:, ::-1]}, "must be positive"),
        (
            {b.center: 1},
            {"iteration_slice": np.s_[: ps.DEFAULTS.spatial_counters[1], :]},
            "outside",
        ),
        ({b.center: 1}, {"default_dtype": "complex128"}, "not a type"),
    ],
)
def test_faulty_kernels(rules, options, words):
    with pytest.raises(ValueError, match=words):
        ps.create_kernel(rules, **options)


@pytest.mark.parametrize(
    "make, error",
    [
        (lambda: ps.fields("a: double[2D] b"), ValueError),
        (lambda: ps.fields("a-b: [2D]"), ValueError),
        (lambda: ps.fields("a: [99999999999D]"), ValueError),
        (lambda: ps.fields("a: [2D]", layout="xyz"), ValueError),
        (lambda: ps.fields("a: [2D]", dtype="float32"), TypeError),
        (lambda: ps.fields("v(2): [2D]")(2), ValueError),
        (lambda: a[0], ValueError),
        (lambda: a[0.5, 0], ValueError),
        (lambda: a["T"], ValueError),
        (lambda: ps.AddReductionAssignment(x, a.center), TypeError),
        (lambda: ps.CreateKernelConfig(vectorise=True), TypeError),
        (lambda: setattr(ps.CreateKernelConfig().cpu.openmp, "threads", 2), AttributeError),
        (lambda: ps.create_kernel({a.center: 1}, ghost_layer=1), TypeError),
        (lambda: ps.create_kernel({a.center: 1}, target="gpu"), TypeError),
        (lambda: ps.create_kernel(a.center), TypeError),
        (
            lambda: (
                ps.create_kernel({a.center: 1}).compile().launch_config.fit_block_size((64, 32))
            ),
            ValueError,
        ),
    ],
)
def test_faulty_input(make, error):
    with pytest.raises(error):
        make()
