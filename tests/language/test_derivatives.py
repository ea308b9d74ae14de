"""The derivatives of one call, in both modes, for each part of the language."""

import textwrap

import numpy as np
import pytest
from derivatives import check_derivatives, forward, reverse
from support import kernel_of

import treadle as ti
from treadle._slopes import jvp_for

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


@jvp_for(spike)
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
