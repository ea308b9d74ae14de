"""What needs no adapter: the text of a shader, and the routines that stand in for what WGSL lacks.

The routines are kernels, so the CPU runs them here.
"""

import numpy as np
import pytest
from support import ROOT, kernel_of, run_command

import treadle as ti

pytestmark = pytest.mark.cpu_only


def test_any_kernel_shows_standard_wgsl():
    body = "total = 0.0\nfor i, j in x:\n    total += ti.sin(x[i, j])\nout[0] = total"
    arrays = np.ones((3, 3), np.float16), np.zeros(1, np.int64)
    text = kernel_of("x, out", body).inspect(*arrays, stage="wgsl")
    assert text.count("@compute") == 2 and "workgroupBarrier" in text
    code = "".join(line for line in text.splitlines() if "/*" not in line)
    assert not any(word in code for word in ("i64", "u64", "f64", "f16", "goto", "sin("))


@pytest.mark.parametrize(
    ("dtype", "line", "words"),
    [
        ("f64", "x[i] = 1", "'x' holds f64"),
        ("i64", "x[i * i % 7] += ti.atomic_add(x[0], 1)", "no atomics for i64"),
    ],
)
def test_what_a_browser_lacks_is_a_located_error(dtype, line, words, tmp_path, capfd):
    (tmp_path / "wide.py").write_text(
        f"import treadle as ti\n@ti.kernel\ndef k(x: ti.types.ndarray(ti.{dtype}, 1)):\n"
        f"    for i in x:\n        {line}\n"
    )
    command = ["build", tmp_path / "wide.py", "-o", tmp_path / "out", "--emit", "webgpu"]
    status, _, errors = run_command(capfd, *command)
    assert status == 1 and "wide.py:5:" in errors and words in errors
    assert not (tmp_path / "out").exists()


def test_faulty_exports_from_python(tmp_path):
    @ti.kernel
    def clear(x: ti.template()):
        x[0] = 0

    plain = ti.kernel_from_source("def k():\n    pass")
    for path, kernels, fields, error, words in [
        ("m.mjs", {}, {}, ValueError, r"\.js"),
        ("m.js", {"a-b": plain}, {}, ValueError, "a-b"),
        ("m.js", {"then": plain}, {}, ValueError, "cannot be called 'then'"),
        ("m.js", {"k": print}, {}, TypeError, "must be a kernel"),
        ("m.js", {"k": clear}, {}, TypeError, "'x' is a template"),
        ("m.js", {"k": kernel_of("x", "x[0] = 0")}, {}, TypeError, "must state its ndim"),
        ("m.js", {}, {"x": np.zeros(3)}, TypeError, "must be a field"),
    ]:
        with pytest.raises(error, match=words):
            ti.export_webgpu(tmp_path / "out" / path, kernels, fields)
    assert not (tmp_path / "out").exists()


def applied(file, name, result, *operands):
    """Applies one of a prelude's kernels to each element."""
    text = (ROOT / "src/prelude" / file).read_text().replace("@ti.kernel", "@ti.func")
    names = [f"x{k}" for k in range(len(operands))]
    text += f"""
@ti.kernel
def each({", ".join(f"{x}: ti.types.ndarray()" for x in ["out", *names])}):
    for i in out:
        out[i] = {name}({", ".join(f"{x}[i]" for x in names)})
"""
    ti.kernel_from_source(text)(out := np.zeros(len(operands[0]), result), *operands)
    return out


def doubles(rng):
    """Any bits, neighbours that cancel, values near each type's limits, and the special ones."""
    special = [0.0, 1.0, 0.5, 1.5, 2.5, np.inf, np.nan, 5e-324, 2.3e-308, 1.7e308, 1e-45, 3.4e38]
    parts = [
        rng.integers(0, 2**63, 20_000).view(float),
        rng.random(20_000) * 2.0 ** rng.integers(-60, 60, 20_000),
        1 + rng.integers(0, 9, 5000) * 2.0**-52,
        rng.choice(special, 5000),
    ]
    values = np.concatenate(parts)
    return np.copysign(values, rng.choice([-1, 1], len(values)))


def assert_same_bits(got, expected):
    np.testing.assert_array_equal(got, expected)
    assert (np.signbit(got) == np.signbit(expected))[expected == expected].all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "function"),
    {
        "add": np.add,
        "mul": np.multiply,
        "div": np.divide,
        "lt": np.less,
        "le": np.less_equal,
        "eq": np.equal,
        "ne": np.not_equal,
        "sqrt": np.sqrt,
        "floor": np.floor,
        "rint": np.rint,
    }.items(),
)
def test_f64_in_software_is_exact(name, function, rng):
    operands = [doubles(rng) for _ in range(function.nin)]
    with np.errstate(all="ignore"):
        expected = function(*operands)
    assert_same_bits(applied("software.py", f"{name}_f64", expected.dtype, *operands), expected)


@pytest.mark.slow
def test_conversions_and_division_in_software_are_exact(rng):
    whole, other = (
        rng.integers(1, 2**64, 50_000, np.uint64) >> rng.integers(0, 64, 50_000, np.uint64) | 1
        for _ in "ab"
    )
    real = doubles(rng)
    with np.errstate(all="ignore"):
        single = real.astype("f4")
        cases = [("u64_to_f32", whole), ("u64_to_f64", whole), ("f64_to_f32", real)]
        cases += [("f32_to_f64", single), ("f64_to_u64", abs(real[abs(real) < 2.0**64]))]
        for name, values in [*cases, ("f32_to_u64", abs(single[abs(single) < 2.0**64]))]:
            expected = values.astype(f"{name[-3]}{int(name[-2:]) // 8}")
            assert_same_bits(applied("software.py", name, expected.dtype, values), expected)
    assert (applied("software.py", "raw_div_u64", "u8", whole, other) == whole // other).all()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "function"), [("quotient", np.divide), ("root", np.sqrt)])
def test_a_rough_result_is_corrected(name, function, rng):
    """As on a GPU, the estimate is up to 3 ulps off. An exact one must stay as it is."""
    count = 400_000
    whole = rng.integers(1, 4000, (2, count)).astype("f4")
    spread = (rng.uniform(1, 2, (2, count)) * 2.0 ** rng.integers(-30, 30, (2, count))).astype("f4")
    exact = [whole[0] * whole[function.nin - 1], -whole[1]]
    for operands in (spread[: function.nin], exact[: function.nin]):
        expected = function(*operands)
        errors = rng.integers(-3, 4, count, np.int32)
        estimates = (expected.view(np.int32) + errors).view("f4")
        got = applied("software.py", f"better_{name}", "f4", *operands, estimates)
        assert (got == expected)[errors == 0].all()
        assert (got != expected).sum() <= (2 if operands[0].base is spread else 0)
