"""Exported modules, in Chromium."""

import functools
import io
import itertools
import os
import re
import tempfile

import numpy as np
import pytest
from browser import open_browser
from PIL import Image
from random_kernels.compare import check_in_browser, expected_calls, start
from random_kernels.generator import generate
from support import ROOT

import treadle as ti

pytestmark = [pytest.mark.slow, pytest.mark.cpu_only]

SEEDS = range(*map(int, os.environ.get("TREADLE_TEST_SEEDS", "0:6").split(":")))

KERNELS = """
import treadle as ti

Floats = ti.types.ndarray(ti.f32, ndim=1)
Ints = ti.types.ndarray(ti.i32, ndim=1)
Grid = ti.types.ndarray(ti.f32, ndim=2)

@ti.kernel
def dot(x: Floats, y: Floats) -> ti.f32:
    total = 0.0
    for i in x:
        total += x[i] * y[i]
    return total

@ti.kernel
def add(x: Ints, y: Ints, out: Ints):
    for i in out:
        out[i] = x[i] + y[i]

@ti.kernel
def transpose(x: Grid, out: Grid):
    for i, j in out:
        out[i, j] = x[j, i]

@ti.kernel
def move(points: ti.types.ndarray(ti.math.vec2, ndim=1), new: ti.math.vec2) -> ti.math.vec2:
    for i in points:
        points[i] += new
    return points[0]

@ti.kernel
def wide(n: ti.i64, small: ti.i8, h: ti.f16) -> tuple[ti.i64, ti.i8, ti.f16, bool]:
    return n * n // 7, small + small, h * h, n < 0

@ti.kernel
def say(x: ti.f32, n: ti.i32):
    print("`${x}` </script>", x, n, x * 1e20, -x * 1e-7, f"{x:8.2f}|{x:<+9.1e}|{x:g}|{n:05d}|{n:x}")

@ti.kernel
def draw(out: Floats):
    for i in out:
        out[i] = ti.random()

@ti.kernel
def many(ARRAYS):
    for i in a0:
        a0[i] = a11[i] = TERMS

@ti.kernel
def window_sums(x: Ints, width: ti.i32):
    for i in x:
        window = ti.scratch(ti.i32, width)
        for k in range(width):
            window[k] = i + k
        for k in range(width):
            x[i] += window[width - 1 - k] * k

@ti.kernel
def reverse_blocks(x: Ints):
    ti.loop_config(block_dim=64)
    for i in range(x.shape[0]):
        shared = ti.simt.block.SharedArray((64,), ti.i32)
        shared[i % 64] = x[i]
        ti.simt.block.sync()
        x[i] = shared[63 - i % 64]

@ti.kernel
def count_pairs(n: ti.i32) -> ti.i32:
    count = 0
    for i, j in ti.ndrange(n, n):
        count += i * n + j > 0
    return count
"""
KERNELS = KERNELS.replace("ARRAYS", ", ".join(f"a{k}: Ints" for k in range(12)))
KERNELS = KERNELS.replace("TERMS", " + ".join(f"a{k}[i]" for k in range(1, 12)))


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    pytest.importorskip("playwright")
    with open_browser(tmp_path_factory.mktemp("site")) as opened:
        yield opened


class TestBuiltByTheCommand:
    @pytest.fixture(scope="class")
    @staticmethod
    def page(browser):
        (source := browser.folder / "stats.py").write_text(KERNELS)
        words = ["build", source, "-o", browser.folder, "--emit", "webgpu"]
        assert ti._core.command(*map(os.fsencode, words)) == 0
        browser.load("stats.js")
        return browser

    def test_types(self, page):
        types = (page.folder / "stats.d.ts").read_text()
        assert '"dot"(x: ArrayOf<"f32">, y: ArrayOf<"f32">): Promise<number>;' in types
        assert '"move"(points: ArrayOf<"f32">, new_: Compound): Promise<[number, number]>;' in types
        assert str(page.folder) not in (page.folder / "stats.js").read_text()

    def test_a_long_sum_has_more_bits_than_its_terms(self, page):
        script = """
            const x = new Float32Array(300000).fill(1), y = x.slice();
            [y[0], y[262144]] = [2 ** 30, -(2 ** 30)];
            const none = new Float32Array();
            return Promise.all([kernels.dot(x, y), kernels.dot(x, x), kernels.dot(none, none)]);
        """
        assert page.run(script) == [299998, 300000, 0]

    def test_arrays_that_overlap(self, page):
        script = """
            const x = Int32Array.of(1, 2, 3, 4, 5), ones = new Int32Array(4).fill(1), seen = [];
            await kernels.add(x, x, x);
            seen.push([...x]);
            await kernels.add(x.subarray(0, 4), ones, x.subarray(1));
            return [...seen, [...x]];
        """
        assert page.run(script) == [[2, 4, 6, 8, 10], [2, 3, 4, 5, 6]]

    def test_arrays_that_stay_on_the_gpu(self, page):
        script = """
            const [x, y] = [0, 1].map(() => kernels.gpu.array("i32", [3]));
            await x.write(Int32Array.of(1, 2, 3));
            kernels.add(x, x, y);
            kernels.add(y, x, y);
            return [...await y.read()];
        """
        assert page.run(script) == [3, 6, 9]

    def test_axes_vectors_and_wide_numbers(self, page, rng):
        x, out = rng.random((70, 45), np.float32), np.zeros((45, 70), np.float32)
        page.call("transpose", x, out)
        assert (out == x.T).all()
        script = """
            const points = Float32Array.of(1, 2, 3, 4);
            return [await kernels.move(points, [10, 20]), [...points]];
        """
        assert page.run(script) == [[11, 22], [11, 22, 13, 24]]
        n, h = -3_000_000_001, np.float16(0.1)
        assert page.call("wide", n, 100, 0.1) == (n * n // 7, -56, h * h, True)

    def test_more_arrays_than_bindings(self, page):
        arrays = [np.arange(9, dtype=np.int32) * k for k in range(12)]
        page.call("many", *arrays)
        assert (arrays[0] == np.arange(9) * 66).all() and (arrays[11] == arrays[0]).all()

    def test_scratch_and_shared_memory(self, page):
        x = np.zeros(300, np.int32)
        page.call("window_sums", x, 5)
        assert x.tolist() == [sum((i + 4 - k) * k for k in range(5)) for i in range(300)]
        x = np.arange(192, dtype=np.int32)
        page.call("reverse_blocks", x)
        assert (x == np.arange(192).reshape(3, 64)[:, ::-1].ravel()).all()

    def test_print(self, page):
        page.console.clear()
        page.call("say", x := 0.125, n := 255)
        formatted = f"{x:8.2f}|{x:<+9.1e}|{x:g}|{n:05d}|{n:x}"
        assert page.console == [f"`${{x}}` </script> 0.125 255 1.25e+19 -1.25e-08 {formatted}"]

    def test_random_numbers_are_those_of_the_cpu(self, page):
        ti.init(random_seed=5)
        draw = ti.kernel_from_source(KERNELS[: KERNELS.index("@ti.kernel\ndef many")])
        page.run("kernels.gpu.seed(5)")
        for _ in range(2):
            got, expected = np.zeros((2, 40), np.float32)
            page.call("draw", got)
            draw(expected)
            assert (got == expected).all()

    def test_an_index_out_of_range(self, page):
        x, y = np.ones(9, np.float32), np.ones(8, np.float32)
        message = r"^stats.py:12:\d+: error: index 8 is out of range for axis 0 of 'y'(.|\n)*\^~"
        with pytest.raises(IndexError, match=message):
            page.call("dot", x, y)
        assert page.call("dot", y, x) == 8

    @pytest.mark.parametrize(
        ("call", "words"),
        [
            ("dot(x)", "TypeError: dot() takes 2 values, but got 1"),
            ("dot(x, new Float64Array(4))", "'y' must be a Float32Array, but got Float64Array"),
            ("dot(x, null)", "'y' must be a Float32Array, but got null"),
            ("transpose(x, x)", "'x' must have the shape [any, any]"),
            ("transpose({data: x, shape: [3, 3]}, x)", "RangeError"),
            ("move(x.subarray(1), [0, 0])", "must have the shape [any, 2]"),
            ("wide(1.5, 0, 0)", "'n' must be an integer"),
            ("wide(1, 128, 0)", "'small' is i8, so it cannot be 128"),
            ("wide(1, 1, '1')", "'h' must be a number"),
            ("count_pairs(50000)", "2**31 iterations"),
        ],
    )
    def test_faulty_arguments(self, page, call, words):
        assert words in page.run(
            f"const x = new Float32Array(4); return kernels.{call}.catch(String)"
        )


def test_sums_to_5050(browser):
    total, kernels = ti.field(ti.i32, 1), {}
    for name, first, update, result in [
        ("spelt_out", "s = 0", "s = s + (i + 1)", "s"),
        ("by_call", "s = 0", "ti.atomic_add(s, i + 1)", "s"),
        ("by_operator", "s = 0", "s += i + 1", "s"),
        ("in_field", "f[0] = 0", "f[0] += i + 1", "f[0]"),
    ]:
        text = f"def k() -> int:\n {first}\n for i in range(100):\n  {update}\n return {result}"
        kernels[name] = ti.kernel_from_source(text, {"f": total})
    ti.export_webgpu(browser.folder / "sums.js", kernels)
    browser.load("sums.js")
    assert [browser.call(name) for name in kernels] == [5050] * 4


def test_fields_keep_their_values_and_layouts(browser):
    ti.init(check_out_of_bound="zero")
    level, flag = ti.field(ti.f32), ti.field(ti.u8)
    ti.root.dense(ti.ij, (2, 3)).place(level, flag)
    level.from_numpy(np.arange(6).reshape(2, 3))
    flag.fill(7)

    @ti.kernel
    def shift(x: ti.template(), by: int, out: ti.types.ndarray(ti.f32, 2)):
        for i, j in x:
            out[i, j] = x[i, j + by] + flag[i, j]

    kernels = {"shift": functools.partial(shift, level)}
    ti.export_webgpu(browser.folder / "shift.js", kernels, {"level": level, "flag": flag})
    browser.load("shift.js")
    browser.call("shift", 1, out := np.zeros((2, 3), np.float32))
    assert out.tolist() == [[8, 9, 7], [11, 12, 7]]
    assert len(browser.console) == 1 and "index 3 is out of range" in browser.console[0]
    script = """
        const {level, flag} = kernels.gpu.fields;
        await flag.write(Uint8Array.of(1, 2, 3, 4, 5, 6));
        await kernels.shift(0, level);
        return [...await level.read(), ...await flag.read()];
    """
    assert browser.run(script) == [1, 3, 5, 7, 9, 11, 1, 2, 3, 4, 5, 6]


def test_the_jelly_page(browser, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    from jelly_page import Simulation, make_page

    size, frames = 32, 14
    make_page(browser.folder, size)
    browser.page.goto(f"{browser.address}?frames={frames}")
    status = "document.querySelector('output').value"
    browser.page.wait_for_function(
        f"{status} === 'Frame {frames}' || !/^(Compiling|Frame)/.test({status})", timeout=300_000
    )
    assert browser.page.inner_text("output") == f"Frame {frames}"

    jelly = Simulation(size)
    for _ in range(frames * jelly.steps_per_frame):
        jelly.step()
    assert abs(jelly.deformation.to_numpy() - np.eye(2)).max() > 0.1  # It has hit the floor.
    for name, tolerance in [("state", 1e-5), ("deformation", 1e-3)]:
        got = browser.run(f"return [...await kernels.gpu.fields.{name}.read()]")
        np.testing.assert_allclose(got, getattr(jelly, name).to_numpy().ravel(), atol=tolerance)

    picture = np.array(Image.open(io.BytesIO(browser.page.locator("canvas").screenshot())))[..., :3]
    colors = re.findall(r'"#(\w{6})"', (ROOT / "examples/jelly_page.html").read_text())[:3]
    for color, block in zip(colors, np.split(jelly.state.to_numpy(), 3), strict=True):
        rows, columns = np.nonzero((picture == list(bytes.fromhex(color))).all(axis=-1))
        drawn = np.stack([columns, 512 - rows], axis=-1)
        for measure in (np.min, np.mean, np.max):
            np.testing.assert_allclose(measure(drawn, axis=0), measure(block, axis=0) * 512, atol=2)


def suits_a_browser(program):
    if any(array.is_tangled for array in program.arrays):
        return False
    try:
        with tempfile.TemporaryDirectory() as folder:
            ti.export_webgpu(f"{folder}/trial.js", {"k": start(program)})
    except ti.CompileError as error:
        assert "browsers and some adapters" in str(error)
        return False
    return True


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernel(browser, seed):
    programs = (generate(f"{seed} {attempt}", fields=False) for attempt in itertools.count())
    program = next(filter(suits_a_browser, programs))
    print(program.text)
    check_in_browser(browser, program, expected_calls(program, seed, long=False, skipped=2))
