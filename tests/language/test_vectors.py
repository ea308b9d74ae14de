"""Vector and matrix values inside kernels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import Arr1, Arr2

import treadle as ti
from treadle.math import ivec3, mat2, vec2, vec3, vec4

V, W = np.array([1.5, -2.0, 3.0]), np.array([0.5, 4.0, -1.0])
A = np.array([[2.0, 1.0, 0.5], [-1.0, 3.0, 0.0], [0.25, 1.0, 4.0]])


def evaluate(expression, shape):
    """The expression's value in a kernel, where v, w and a are known only at run time."""
    result = ti.types.MatrixType(*shape, dtype=ti.f32) if shape else ti.f32
    text = f"def k(v: vec3, w: vec3, a: mat3, i: ti.i32) -> result:\n    return {expression}"
    return np.asarray(
        ti.kernel_from_source(text, globals() | {"mat3": ti.math.mat3, "result": result})(
            V, W, A, 1
        )
    )


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("2 * v - w / 4 + [1, 2, 3]", 2 * V - W / 4 + [1, 2, 3]),
        ("ti.max(-v, w, 0.75) ** 2", np.maximum(np.maximum(-V, W), 0.75) ** 2),
        ("ti.floor(v) % 2 + ti.sin(w)", np.floor(V) % 2 + np.sin(W)),
        ("ti.select(v > w, v, 9)", np.where(V > W, V, 9)),
        ("v if 0 < v < 2 else w", np.where((V > 0) & (V < 2), V, W)),
        ("v if i > 1 else w", W),
        ("(v > 0 and w > 0) + (not v > 0)", [1, 1, 0]),
        ("int(v) // 2 + v.cast(ti.i32)", np.trunc(V) // 2 + np.trunc(V)),
        ("ti.Vector([i, 0.5]) // 0.75", [1, 0]),
        ("a @ v + v @ a", A @ V + V @ A),
        ("a @ a.transpose() * a", A @ A.T * A),
        ("vec4(v.zx, w.g, 7)", [3, 1.5, 4, 7]),
        ("a[1:, ::2]", A[1:, ::2]),
        ("a[i, :] + a[:, i + 1]", A[1] + A[:, 2]),
        ("v[i] + a[i, i + 1] + a[2, i]", V[1] + A[1, 2] + A[2, 1]),
        ("ti.Vector([*v.xy, *[x * x for x in w]])", [*V[:2], *W**2]),
        (
            "[v.norm(), v.norm_sqr(), v.norm(2), v.norm_inv()]",
            [15.25**p for p in (0.5, 1)] + [17.25**0.5, 15.25**-0.5],
        ),
        ("[a.sum(), a.min(), a.max(), a.trace(), v.dot(w)]", [A.sum(), -1, 4, 9, V @ W]),
        ("[any(v > 2), all(v > 2), (a > -2).all(), v.n, a.m, len(w)]", [1, 0, 1, 3, 3, 3]),
        ("v.normalized() + v.cross(w)", V / np.linalg.norm(V) + np.cross(V, W)),
        ("v.xy.cross(w.xy)", V[0] * W[1] - V[1] * W[0]),
        ("v.outer_product(w.xy)", np.outer(V, W[:2])),
        ("ti.Matrix.cols([v, w]) @ ti.Matrix.rows([w, v])", np.stack([V, W], 1) @ [W, V]),
        (
            "ti.Matrix.identity(float, 2) + ti.Matrix.diag(2, v.x) + ti.Matrix.one(int, 2, 2)",
            [[3.5, 1], [1, 3.5]],
        ),
        ("ti.Vector.unit(3, i) + ti.Vector.zero(float, 3)", [0, 1, 0]),
        ("mat2(v.xy, w.xy) + mat2(1, 2, 3, 4) + mat2(1)", [[3.5, 1], [4.5, 9]]),
        ("[v in [w, v], v.zyx in [w, v]]", [1, 0]),
        ("1 / vec2(0, 2)", [np.inf, 0.5]),
    ],
)
def test_expression(expression, expected):
    assert_allclose(evaluate(expression, np.shape(expected)), expected, rtol=1e-5)


@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_inverse_and_determinant(n, rng):
    kind = ti.types.matrix(n, n, ti.f64)

    @ti.kernel
    def k(a: kind) -> tuple[kind, ti.f64]:
        return a.inverse(), a.determinant()

    a = rng.normal(size=(n, n))
    inverse, determinant = k(a)
    assert_allclose(inverse.to_numpy(), np.linalg.inv(a), rtol=1e-9)
    assert_allclose(determinant, np.linalg.det(a))


def test_parts_are_assigned_and_values_are_copied():
    @ti.kernel
    def k(i: ti.i32) -> tuple[vec3, vec3, mat2, ti.f32]:
        v = vec3(1, 2, 3)
        copy = v
        v.zx = v.xz
        v[i] += 10
        v.yz *= 2
        x, _, z = v
        m = mat2(0)
        m[i, :] = [x, z]
        m[1 - i, i] = 5
        m @= mat2(0, 1, 1, 0)
        return v, copy, m, ti.atomic_max(copy[i], 9)

    v, copy, m, old = k(1)
    assert (v.to_list(), copy.to_list(), old) == ([3, 24, 2], [1, 2, 3], 2)
    assert m.to_list() == [[5, 0], [2, 3]]


def test_the_components_of_a_local_widen_together():
    @ti.kernel
    def k(x: ti.f64) -> tuple[ti.f64, ti.f64, ti.i32]:
        v = ti.Vector([0, 0])
        v[1] = 2**24 + 1
        v[0] += x
        fixed: ivec3 = 1
        fixed[0] = x
        return v[0], v[1] / 2, fixed[0]

    assert k(2.1) == (2.1, 2**23 + 0.5, 2)


def test_funcs_copy_convert_and_take_references():
    @ti.func
    def changed(copy, whole: ivec3, reference: ti.template()) -> vec3:
        copy[0] = 100
        reference.fill(7)
        if whole.x > 0:
            return whole
        return copy

    @ti.kernel
    def k(v: vec3) -> tuple[vec3, vec3, vec3]:
        a, b = v, v
        return changed(a, a, b), a, b

    assert_array_equal(k(V), [np.trunc(V), V, [7, 7, 7]])
    assert_array_equal(k(v=-V)[0], [100, 2, -3])
    with pytest.raises(ValueError, match=r"'v' must have shape \(3,\)"):
        k([1, 2])


def test_run_time_indices_differ_by_lane_and_are_checked(rng):
    @ti.kernel
    def k(which: Arr1, out: Arr2):
        for i in which:
            v = ti.Vector([i, 2 * i, 3 * i])
            v[which[i]] = -v[(which[i] + 1) % 3]
            for c in range(3):
                out[i, c] = v[c]

    which, out = rng.integers(0, 3, 99, np.int32), np.zeros((99, 3), np.int32)
    k(which, out)
    rows = np.arange(99)
    expected = np.outer(rows, [1, 2, 3])
    expected[rows, which] = -expected[rows, (which + 1) % 3]
    assert_array_equal(out, expected)
    for wrong in (3, -1):
        which[50] = wrong
        with pytest.raises(IndexError, match=f"index {wrong} is out of range for a vector of 3"):
            k(which, out)


def test_a_shared_vector_is_reduced_by_component(rng):
    @ti.kernel
    def k(points: ti.types.ndarray(ivec3, 1)) -> tuple[ivec3, ivec3, ivec3]:
        total, top, counts = ivec3(0), ivec3(0), ivec3(0)
        for i in points:
            total += points[i]
            ti.atomic_max(top, points[i])
            counts[i % 3] += 1
        return total, top, counts

    points = rng.integers(0, 1000, (3001, 3), np.int32)
    assert_array_equal(k(points), [points.sum(0), points.max(0), [1001, 1000, 1000]])


def test_a_captured_vector_is_followed():
    gravity = ti.Vector([0, -1])

    @ti.kernel
    def k() -> vec2:
        return gravity * ti.static(gravity.n)

    assert k().to_list() == [0, -2]
    gravity.x = 0.5
    assert k().to_list() == [1, -2]
    gravity = gravity + ti.Vector([1, 1])
    assert k().to_list() == [3, 0]


def test_a_stated_f64_is_kept_beside_f32_data():
    ti.init(default_fp=ti.f64)

    @ti.kernel
    def k(x: ti.f32) -> ti.f64:
        return (ti.Vector([0.1], ti.f64) * x)[0]

    assert k(1) == 0.1


def test_run_time_indices_are_clamped_on_request():
    ti.init(check_out_of_bound="clamp")
    assert evaluate("[v[i + 5], v[-i]]", (2,)).tolist() == [V[2], V[0]]


def test_printing(capsys):
    @ti.kernel
    def k(i: ti.i32):
        ti.static_print("compiling", ti.Vector([1, 2]).sum())
        print(
            "%d" % ti.Vector([i, 2]),  # noqa: UP031
            f"{ti.Matrix([[i], [0.5]]):.1f}",
            ti.Struct(a=i),
        )

    k(1)
    k(3)
    assert capsys.readouterr().out.splitlines() == [
        "compiling 3",
        "[1, 2] [[1.0], [0.5]] {'a': 1}",
        "[3, 2] [[3.0], [0.5]] {'a': 3}",
    ]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("v + v.xy", "expected a number or a vector of 3, but this is a vector of 2"),
        ("v[3]", "index 3 is out of range for a vector of 3"),
        ("v[v.x]", "an index must be an integer"),
        ("a[0, 0, 0]", "takes 2 indices"),
        ("v.w", "has no component 'w'"),
        ("v.nrom()", "did you mean 'norm'"),
        ("v.dot(w.xy)", r"kernel text \d+>:2:12: error: dot\(\) takes vectors of one length"),
        ("a @ v.xy", "equal inner lengths, not 3 and 2"),
        ("vec3(1, 2)", "has 3 components, but is given 2"),
        ("ti.Matrix([[1, 2], [3]])", "rows of a matrix must have one length"),
        ("ti.Vector.zero(int, 5000)", "at most 4096 components"),
    ],
)
def test_faults(expression, message):
    with pytest.raises(ti.CompileError, match=message):
        evaluate(expression, ())


def test_a_vector_is_not_a_condition():
    with pytest.raises(ti.CompileError, match=r"use any\(\) or all\(\)"):
        ti.kernel_from_source("def k(v: vec3):\n    if v > 0:\n        pass", globals())(V)


def test_python_scope():
    v, a = ti.Vector(V), ti.Matrix(A)
    assert_allclose(
        a.inverse() @ (2 * v + 1).normalized(), np.linalg.solve(A, (2 * V + 1) / 74**0.5)
    )
    assert (v.zx.to_list(), v.dot(W), a.transpose()[0, 1]) == ([3, 1.5], V @ W, -1)
    assert ti.floor(v, ti.i32).to_list() == [1, -2, 3]
    assert vec4(v.xy, 0, 1) == [1.5, -2, 0, 1]

    @ti.pyfunc
    def longer(v):
        return ti.sqrt(v * v + 1)

    assert_allclose(
        ti.kernel_from_source(
            "def k() -> vec3: return f(v)", {"f": longer, "v": v, "vec3": vec3}
        )(),
        longer(v),
        rtol=1e-6,
    )


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("((v > 0) + (v > 0))[0]", 2),
        ("(v > 0).dot(v > 0)", 2),
        ("(v * 1e20).cast(ti.i32)[0]", 2**31 - 1),
        ("ti.cast(v[1], ti.u8)", 0),
        ("ti.cast(v[0] * 1e30, ti.u64)", 2.0**64),
        ("ti.cast(v[0] * ti.math.nan, ti.i32)", 0),
        ("ti.Vector([ti.math.nan, v[0]]).min()", 1.5),
        ("ti.min([v[0], v[1]])", -2),
        ("ti.max(v)[1]", -2),
    ],
)
def test_python_agrees_with_a_kernel(expression, expected):
    kernel = ti.kernel_from_source(f"def k(v: ti.math.vec3) -> ti.f64: return {expression}")
    assert kernel(V) == float(eval(expression, {"ti": ti, "v": ti.Vector(V)})) == expected


@pytest.mark.parametrize("expression", ["v * a", "v + ti.Vector([1])", "v.xy.cross(v)"])
def test_python_refuses_unlike_shapes(expression):
    with pytest.raises(ValueError, match=r"shapes|two vectors"):
        eval(expression, {"ti": ti, "v": ti.Vector(V), "a": ti.Matrix(A)})


def test_zero_and_one_take_their_argument_s_type():
    @ti.kernel
    def k(x: ti.f64) -> tuple[ti.f64, ti.i32]:
        return (ti.one(ti.Vector([x, x])) / 3).x, (ti.zero(ivec3(5)) + 7).sum() // 2

    assert k(9) == (1 / 3, 10)


def test_dicts_take_keys_known_at_compile_time():
    @ti.kernel
    def k(x: ti.i32) -> ivec3:
        named = {"a": x, "b": 2}
        named["b"] += x
        powers = {n: x**n for n in range(4) if n % 2}
        return ti.Struct(named).b, powers[3], len(powers) + ("c" in named)

    assert k(3).to_list() == [5, 27, 2]


def test_an_ndrange_made_in_python():
    box = ti.ndrange(2, (1, 3))

    @ti.kernel
    def k() -> ivec3:
        total = ivec3(0)
        for i, j in box:
            total.x += i * j
        for index in ti.static(ti.grouped(box)):
            total.yz += index
        return total

    assert list(box) == [(0, 1), (0, 2), (1, 1), (1, 2)]
    assert k().to_list() == [3, *sum(ti.grouped(box))] == [3, 2, 6]


def test_entries_in_python_are_an_array_of_the_stated_type():
    entries = mat2(1, 2, 3, 4).entries
    assert (entries.dtype, entries.tolist()) == (np.float32, [[1, 2], [3, 4]])
    with pytest.raises(ValueError, match="read-only"):
        entries[0, 0] = 5
