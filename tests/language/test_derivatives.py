"""The derivatives of one call, in both modes, for each part of the language."""

import textwrap
import warnings

import numpy as np
import pytest
from derivatives import check_derivatives, forward, reverse
from support import Arr2, kernel_of

import treadle as ti

N = 11


@pytest.fixture(autouse=True)
def in_f64(fresh_runtime):
    ti.init(arch=ti.cpu, default_fp=ti.f64, cpu_max_num_threads=2)


def kernel_for(body, **constants):
    return kernel_of("x, y, m, k", textwrap.dedent(body).strip(), N=N, **constants)


def arguments(rng):
    x, y, m = (rng.uniform(0.2, 0.9, shape) for shape in (N, N, (N, N)))
    return x, y, m, rng.integers(0, N, N, dtype=np.int32)


QUICK = {
    "update in place": "for i in x: x[i] = ti.sin(x[i]) * y[i]",
    "carried local": """
        for i in x:
            s = x[i]
            for j in range(k[i] * 9):
                s = ti.sin(s) + 0.1 * m[i, j % N]
            y[i] = s""",
    "statements between loops": """
        total = 0.0
        for i in x: total += x[i] * x[i]
        scale = 1 / ti.sqrt(total)
        for i in x: y[i] = x[i] * scale
        for i in x: m[0, i] = y[i] * y[N - 1 - i]""",
    "stencil": """
        for i, j in ti.ndrange((1, N - 1), (1, N - 1)):
            y[i] += (m[i - 1, j] + m[i + 1, j] + m[i, j - 1] - 3 * m[i, j]) * x[j]""",
}

THOROUGH = {
    "functions": """
        for i in x:
            a, b = x[i], m[i, 0]
            y[i] = ti.tan(a) + ti.asin(a) * ti.acos(b) + ti.tanh(a) / ti.exp(b) + ti.atan2(a, b)
            y[i] += ti.log(a) * ti.cos(b) + a**b + a**3 + b**-2 + a ** k[i] + ti.rsqrt(a)
            y[i] += (5 * a) % b + ti.raw_mod(-7 * a, b) + ti.floor(9 * a) * b + ti.round(a) + a // b
            y[i] -= abs(a - b) + ti.min(a, b) - 2 * ti.max(a, b)""",
    "reused buffer": """
        for i in x: y[i] = x[i] * x[i]
        for i in x: m[0, i] = y[i] * y[k[i]]
        for i in x: y[i] = ti.cos(y[i])
        for i in x: m[1, i] = y[i] * m[0, i]""",
    "recurrence": """
        ti.loop_config(serialize=True)
        for i in range(N - 1): x[i + 1] = ti.sin(x[i]) * y[i]""",
    "sweep in place": """
        for i in range(1, N - 1): x[i] = x[i - 1] * x[i + 1] + ti.sin(x[i])""",
    "while and break": """
        for i in x:
            s, n = x[i], 0
            while s < 40:
                s = s * 1.02 + y[i] * 0.01
                n += 1
                if n % 3 == 0: continue
                if n > 150 + i: break
                s += ti.sin(s) * 0.01
            m[i, 1] = s""",
    "a very long loop": """
        s = x[0]
        ti.loop_config(serialize=True)
        for t in range(k[0] + 70000): s += 1e-5 * ti.sin(s) * y[t % N]
        x[1] = s""",
    "early return": """
        for i in x: y[i] *= x[i]
        if y[0] > 2: return
        for i in x: m[i, i] = y[i] * y[i]
        if y[1] > 0: return
        for i in x: x[i] = 0""",
    "nested exits": """
        for i in x:
            s = x[i]
            for a in range(5):
                for b in range(k[a]):
                    s = s * m[a, b] + y[b]
                    if s > 1.3: break
                if s < 0.7: break
                s = ti.sin(s)
            x[i] = s""",
    "shared updates": """
        for i in x: ti.atomic_max(y[0], 2 * x[i] * m[i, 0])
        for i in x: ti.atomic_min(y[k[i]], x[i] * x[i])
        for i in x: m[0, 0] *= x[i] + 0.5
        for i in x: m[1, k[i]] -= x[i] * y[i]""",
    "shared product": """
        p = 1.0
        for i in x: p *= x[i] + 0.5
        y[0] = p""",
    "counter": """
        n = 0
        for i in x:
            if x[i] > 0.5: y[ti.atomic_add(n, 1)] = x[i] * x[i]""",
    "scatter with repeats": "for i in x: y[k[i]] = x[i] * x[i]",
    "changing indices": """
        for i in x:
            y[i] = x[k[i]] ** 2
            k[i] = 0""",
    "random numbers": "for i in x: y[i] = ti.sin(x[i] * ti.random(float)) * ti.randn(float)",
    "scratch": """
        t = ti.scratch(float, N)
        for i in x: t[i] = x[i] * y[i]
        for i in x: t[i] = ti.sin(t[i])
        for i in x:
            own = ti.scratch(float, k[i] % 4 + 2)
            for j in range(k[i] % 4 + 1): own[j + 1] = own[j] * t[j] + m[i, j]
            y[i] = own[k[i] % 4 + 1] ** 2""",
    "local array in a while": """
        for i in x:
            v = ti.Vector([x[i], y[i], m[i, 0]])
            n = 0
            while n < k[i]:
                v[n % 3] = ti.sin(v[(n + 1) % 3] * v[n % 3]) + 0.3
                n += 1
            y[i] = v.norm()""",
    "sweeps until done": """
        while x[5] > 0.05:
            for i in range(1, N): x[i] = 0.7 * x[i] * ti.cos(x[i - 1] * y[i])""",
    "a row in place, in a while": """
        for i in x:
            j = 1
            while j < k[i]:
                m[i, j] = ti.tanh(m[i, j] + m[i, j - 1] * x[i])
                j += 1""",
    "one element in a loop": """
        for i in x:
            for j in range(k[i]): y[i] = ti.sin(y[i]) * m[i, j]""",
    "matrices": """
        for i in range(N - 2):
            a = ti.Matrix([[m[i + p, q] + (p == q) for q in range(3)] for p in range(3)])
            b = ti.Vector([x[i], x[i + 1], x[i + 2]])
            y[i] = a.determinant() + (a.inverse() @ b).norm() + ti.solve(a, b).sum()""",
    "stencils with borders": """
        for i, j in m:
            if i > 0 and j < N - 2: y[i] += ti.sin(x[j + 2]) * x[j] * x[max(j - 1, 0)]
        for i in x: y[i] = x[(i - 1 + N) % N] * x[(i + 3) % N] - 2 * x[min(i + 1, N - 1)]
        for i in range(1, N): m[1, i] = m[0, i - 1] * m[0, i] - m[2, (i + 1) % N]""",
    "convolution": """
        for i in range(N - 3):
            s = 0.0
            for p in range(4): s += x[i + 3 - p] * m[0, p]
            y[i] = ti.max(s - 1.1, 0.0)""",
    "convolution in the plane": """
        t = ti.scratch(float, (N, N))
        for i, j in ti.ndrange(N - 2, (1, N - 1)):
            for p, q in ti.ndrange(3, (-1, 2)): t[i, j] -= m[i + p, j + q] * x[p] * y[q + 1]
        for i, j in m: m[i, j] = t[j, i]""",
    "layer": """
        t = ti.scratch(float, (N, N))
        for i, j in ti.ndrange(N, N - 1):
            s = y[j]
            for p in range(1, N): s += m[i, p] * m[p - 1, j]
            t[i, j] = ti.max(s - 3.5, 0.0)
        for i in x: x[i] = t[i, k[i]]""",
    "product": """
        for i, j in ti.ndrange(5, 5):
            s = 0.0
            for p in range(N): s += m[i, p] * m[5 + j, p]
            y[i] += s * x[j]""",
}


def cases(table, *marks):
    return [pytest.param(body, id=name, marks=marks) for name, body in table.items()]


@pytest.mark.parametrize("body", cases(QUICK) + cases(THOROUGH, pytest.mark.slow))
def test_both_modes_agree_with_differences(body, rng):
    check_derivatives(kernel_for(body), *arguments(rng))


def gradient_of(body, x, **constants):
    """The slope of each y[i] with respect to its x[i], on which both modes agree."""
    kernel = kernel_of("x, y", f"for i in x:\n{textwrap.indent(body, '    ')}", **constants)
    args = [np.array(x, float), np.zeros(len(x))]
    backwards = reverse(kernel, args, {0: np.zeros(len(x)), 1: np.ones(len(x))}, "after")[0]
    forwards = forward(kernel, args, {0: np.ones(len(x)), 1: np.zeros(len(x))})[1][1]
    np.testing.assert_allclose(forwards, backwards, rtol=1e-12)
    return list(backwards)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "x", "expected"),
    [
        ("y[i] = ti.max(0.0, x[i]) + 2 * ti.max(x[i], 0.0)", [0, 1, -1], [1, 3, 0]),
        ("y[i] = ti.min(0.0, x[i]) + 2 * ti.min(x[i], 0.0)", [0, 1, -1], [1, 0, 3]),
        ("y[i] = abs(x[i]) + ti.cast(x[i], int) + ti.cast(x[i], ti.f32)", [0, -2], [1, 0]),
        ("y[i] = ti.sqrt(x[i])", [0, 4], [np.inf, 0.25]),
        ("y[i] = ti.select(x[i] > 0, ti.sqrt(x[i]) * x[i], x[i])", [-1, 0, 4], [1, 1, 3]),
        ("r = ti.log(x[i]) * x[i]\nif x[i] > 0: y[i] = r", [-1, 0, 1], [0, 0, 1]),
        ("y[i] = ti.sqrt(ti.max(x[i], 0.0))", [-1, 4], [0, 0.25]),
        ("a = x[i]\nfor j in range(3):\n    if a > 0: y[i] += j * ti.sqrt(a)", [-1, 4], [0, 0.75]),
        ("y[i] = x[i] ** i + x[i] ** 2.0", [0, 0, 0], [0, 1, 0]),
    ],
)
def test_kinks_and_sides_that_are_not_taken(body, x, expected):
    assert gradient_of(body, x) == expected


def test_stop_grad_holds_for_its_whole_block():
    body = "y[i] = 5 * x[i]\nif i > 0:\n    y[i] += 7 * x[i] * x[0]\n    ti.stop_grad(x)"
    assert gradient_of(body, [3, 3]) == [5, 5]


@ti.func
def spike(over):
    return 1.0 if over > 0 else 0.0


@ti.ad.jvp_for(spike)
def _(over, d_over):
    return d_over / (1 + 5 * abs(over)) ** 2


def test_a_rule_gives_a_func_its_slope():
    found = gradient_of("y[i] = x[i] * spike(2 * x[i])", [-0.1, 0.3], spike=spike)
    assert found == pytest.approx([-0.1 * 2 / 4, 1 + 0.3 * 2 / 16])


DECOMPOSITIONS = {
    "svd": "u, s, v = ti.svd(a)\nr = u @ (s @ s @ u.transpose() + v.transpose()) + u * u + v * v",
    "polar": "q, s = ti.polar_decompose(a)\nr = q + s @ s",
    "sym_eig": "e, v = ti.sym_eig(a + a.transpose())\nr = v * v + e.outer_product(e)",
}


def on_matrices(body, n):
    lines = [
        f"a = ti.Matrix([[x[i, p, q] for q in range({n})] for p in range({n})])",
        *body.split("\n"),
        f"for p, q in ti.static(ti.ndrange({n}, {n})): y[i, p, q] = r[p, q]",
    ]
    return kernel_of("x, y", "for i in range(x.shape[0]):\n    " + "\n    ".join(lines))


@pytest.mark.slow
@pytest.mark.parametrize("n", [2, 3])
@pytest.mark.parametrize("name", DECOMPOSITIONS)
def test_decompositions(name, n, rng):
    x = rng.normal(size=(6, n, n))
    check_derivatives(on_matrices(DECOMPOSITIONS[name], n), x, 0 * x, states=["after"])


@pytest.mark.slow
@pytest.mark.parametrize("n", [2, 3])
def test_decompositions_at_the_identity(n):
    body = (
        "u, s, v = ti.svd(a)\nq, t = ti.polar_decompose(a)\ne, w = ti.sym_eig(a @ a.transpose())\n"
        "r = u @ v.transpose() * (s * s).sum() + u @ s @ v.transpose() * s.determinant()\n"
        "r += q + 2 * t + ti.log(e).sum()"
    )
    x = np.array([np.eye(n), 2 * np.eye(n)[::-1] * [1, -1, 1][:n]])
    check_derivatives(on_matrices(body, n), x, 0 * x, states=["after"])


@pytest.mark.slow
@pytest.mark.parametrize("bounds", ["clamp", "zero"])
def test_indices_past_an_edge(bounds, rng):
    ti.init(arch=ti.cpu, default_fp=ti.f64, check_out_of_bound=bounds)
    body = """
        for i in x: y[i] = x[i - 2] * x[i + 1] + m[i + 1, k[i] + 3]
        for i, j in m: m[i, j] *= y[j + 1] - y[i - 1]"""
    with warnings.catch_warnings(action="ignore"):
        check_derivatives(kernel_for(body), *arguments(rng))


@pytest.mark.slow
def test_threads_of_a_block(rng):
    body = """
        ti.loop_config(block_dim=32)
        for i in range(64):
            row = ti.simt.block.SharedArray((32,), float)
            row[i % 32] = x[i % N] * m[i // 8, i % 8]
            ti.simt.block.sync()
            y[i % N] += row[(i + 1) % 32] * row[i % 32]"""
    check_derivatives(kernel_for(body), *arguments(rng))


@ti.kernel
def advance(u: Arr2, new: int, old: int, rate: float) -> float:
    for i in range(1, u.shape[1]):
        u[new, i] = ti.sin(rate * u[old, i - 1]) * u[old, i]
    return rate


@pytest.mark.cpu_only
def test_slices_are_told_apart_by_the_arguments(rng):
    u = rng.normal(size=(3, N))
    for new, old in [(1, 0), (2, 2), (0, 2)]:
        adjoint = advance._launch(u, new, old, 0.5).reverse({0: 0 * u})
        assert adjoint.before == ({0} if new == old else set())
        assert adjoint.reads[0] == ((old, old + 1), (0, N)) or new == old
        check_derivatives(advance, u, new, old, 0.5, states=["either"])
    assert advance._launch(u, 1, 0, 0.5).reverse({0: 0 * u}, traced=True).before == {0}


def test_a_scalar_has_a_gradient_and_forward_mode_keeps_the_result():
    u, weights, slope = np.ones((2, 3)), np.ones((2, 3)), np.zeros(())
    advance._launch(u, 1, 0, 0.5).reverse({0: weights, 3: slope})()
    assert slope == pytest.approx(2 * np.cos(0.5))
    tangents = np.zeros((2, 3))
    assert advance._launch(u, 1, 0, 0.5).forward({0: tangents, 3: np.ones(())})() == 0.5
    assert tangents[1] == pytest.approx([0, np.cos(0.5), np.cos(0.5)])


class Derived:
    """A kernel's derivative, which takes its arguments and then its float arrays' partners."""

    def __init__(self, kernel, count, mode):
        self.kernel, self.count, self.mode = kernel, count, mode

    def _launch(self, *args):
        own = args[: self.count]
        places = [place for place, each in enumerate(own) if each.dtype.kind == "f"]
        launch, pairs = (
            self.kernel._launch(*own),
            dict(zip(places, args[self.count :], strict=True)),
        )
        return launch.forward(pairs) if self.mode == "forward" else launch.reverse(pairs, "before")


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize(
    "name", ["carried local", "stencil", "reused buffer", "nested exits", "layer"]
)
def test_second_derivatives(name, mode, rng):
    derived = Derived(kernel_for((QUICK | THOROUGH)[name]), 4, mode)
    check_derivatives(derived, *arguments(rng), *arguments(rng)[:3], states=["before"])


@pytest.mark.slow
@pytest.mark.cpu_only
@pytest.mark.parametrize("name", DECOMPOSITIONS)
def test_second_derivatives_of_decompositions(name, rng):
    ti.init(arch=ti.cpu, default_fp=ti.f64, interpret=True)
    derived = Derived(on_matrices(DECOMPOSITIONS[name], 3), 2, "reverse")
    check_derivatives(derived, *rng.normal(size=(4, 2, 3, 3)), states=["before"])


@pytest.mark.slow
def test_a_product_survives_a_zero_factor_and_an_extreme_has_one_winner():
    kernel = kernel_of("x, y", "for i in x: y[0] *= x[i]\nfor i in x: ti.atomic_max(y[1], x[i])")
    args = [np.array([2.0, 0, 5, 5]), np.array([3.0, 1])]
    found = reverse(kernel, args, {0: np.zeros(4), 1: np.ones(2)}, "either")
    assert (list(found[0]), list(found[1])) == ([0, 150, 0, 1], [0, 0])


@pytest.mark.cpu_only
def test_extremes_need_no_earlier_state(rng):
    body = "for i in x: ti.atomic_min(y[k[i]], x[i] * m[i, 0])\nfor i in x: m[i, 1] = y[i] ** 2"
    check_derivatives(kernel_for(body), *arguments(rng), states=["after"])


@ti.func
def squared(a):
    return a * a


@ti.ad.jvp_for(squared)
def _(a, d_a):
    return d_a * d_a


@ti.real_func
def power(a: float, n: int) -> float:
    if n == 0:
        return 1.0
    return ti.sin(a) * power(a * a, n // 2) + power(a, n // 3)


@pytest.mark.slow
@pytest.mark.cpu_only
def test_recursion(rng):
    kernel = kernel_for("for i in x: y[i] = power(x[i], k[i]) * x[i]", power=power)
    check_derivatives(kernel, *arguments(rng), states=["after"])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("for i in x: x[i] = ti.sin(x[i])", "overwritten"),
        ("for i in x: x[i] = ti.atomic_add(y[k[i]], m[i, 0])", "order of parallel iterations"),
        ("n = 0\nfor i in x: y[ti.atomic_add(n, 1)] = x[i]", "order in which threads came"),
        ("for i in x: y[i] = squared(x[i])", "linear in its tangents"),
        ("for i in x: y[i] = ti.bit_cast(ti.bit_cast(x[i], ti.i64) >> 1, ti.f64)", "from the bits"),
    ],
)
def test_what_cannot_be_differentiated_is_refused_at_its_line(body, words, rng):
    args = arguments(rng)
    launch = kernel_for(body, squared=squared)._launch(*args)
    with pytest.raises(ti.CompileError, match=rf":\d+:\d+: error: .*{words}"):
        launch.reverse({place: 0 * args[place] for place in range(3)}, state="after")


def test_unfit_partners_are_refused(rng):
    x, y, m, k = arguments(rng)
    launch = kernel_for(QUICK["update in place"])._launch(x, y, m, k)
    for pairs in [{0: x[1:].copy()}, {0: x.astype(np.float32)}, {2: x}]:
        with pytest.raises(ValueError, match="of its type and shape"):
            launch.reverse(pairs)
    with pytest.raises(TypeError, match="does not hold floats"):
        launch.forward({3: k.copy()})
    with pytest.raises(ValueError, match="overlaps"):
        launch.replace({0: x[1:], 1: x[:-1]}).reverse({0: y[1:]})


@pytest.mark.cpu_only
def test_the_adjoint_of_a_stencil_or_a_product_needs_no_atomics_or_copies():
    step = "for i, j in ti.ndrange((1, 63), 64): a[2, i, j] = a[1, i - 1, j] * a[1, i, (j+1) % 64]"
    product = (
        "for i, j in ti.ndrange(64, 64):\n    for p in range(64): b[i, j] += a[0, i, p] * c[p, j]"
    )
    for body in (step, product):
        args = np.ones((3, 64, 64)), np.ones((64, 64)), np.ones((64, 64))
        launch = kernel_of("a, b, c", body)._launch(*args)
        report = launch.reverse({place: 0 * each for place, each in enumerate(args)}).show(None)
        assert "no atomics" in report
        assert "atomic instructions" not in report and "private copy" not in report


@pytest.mark.slow
@pytest.mark.parametrize("result", ["s", "ti.max(s, 0.0)"])
def test_a_product_with_few_rows(result, rng):
    body = f"""for i, j in c:
    s = 0.0
    for p in range(1, a.shape[1]): s += a[i, p] * b[p, j]
    c[i, j] = {result}"""
    args = [rng.normal(size=shape) for shape in [(9, 43), (43, 21), (9, 21)]]
    check_derivatives(kernel_of("a, b, c", body), *args, states=["after"])


@pytest.mark.slow
@pytest.mark.parametrize(("step", "is_kept"), [("t += 1", True), ("t = (t + 1) % 4 + 1", False)])
def test_a_while_that_counts_up_overwrites_nothing_behind_it(step, is_kept, rng):
    body = f"""
        for i in x:
            t, turns = 1, 0
            while turns < k[i]:
                m[i, t] = ti.tanh(m[i, t - 1] * x[i])
                turns += 1
                {step}"""
    kernel, args = kernel_for(body), arguments(rng)
    check_derivatives(kernel, *args, states=["after" if is_kept else "either"])
    assert bool(kernel._launch(*args).reverse({2: 0 * args[2]}).before) != is_kept
