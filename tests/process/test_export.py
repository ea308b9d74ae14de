"""`treadle build`: the C and the object file, built with a C compiler and called without treadle.

TREADLE_TEST_SEEDS=1000:3000 runs that range of random kernels in place of the usual one.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from exported import STRICT, export, run, write_export
from numpy.testing import assert_allclose, assert_array_equal
from random_kernels.compare import check_exported, expected_calls
from random_kernels.generator import generate
from support import BIG, child_env, run_command

import treadle as ti

pytestmark = pytest.mark.cpu_only

SEEDS = range(*map(int, os.environ.get("TREADLE_TEST_SEEDS", "0:10").split(":")))
SANITIZED = ("-fopenmp", "-fsanitize=undefined,float-cast-overflow")

KERNELS = """\
import treadle as ti
Floats = ti.types.ndarray(dtype=ti.f32, ndim=1)
Ints = ti.types.ndarray(dtype=ti.i32, ndim=1)
Grid = ti.types.ndarray(dtype=ti.f64, ndim=2)

@ti.func
def fetch(x: ti.template(), i):
    return x[i]

@ti.kernel
def gather(out: Floats, x: Floats, index: Ints):
    for i in out:
        out[i] = fetch(x, index[i])

@ti.kernel
def smooth(out: Grid, x: Grid, weight: ti.f64):
    for i, j in ti.ndrange((1, x.shape[0] - 1), x.shape[1]):
        out[i, j] = weight * (x[i - 1, j] + x[i + 1, j])

@ti.kernel
def shift(out: Floats, x: Ints):
    ti.loop_config(serialize=True)
    for i in range(out.shape[0]):
        out[i] = ti.bit_cast(x[i] + 1, ti.f32)

@ti.kernel
def summarise(x: Floats) -> (ti.f32, ti.f32, ti.i64):
    total, top, count = 0.0, -1e30, ti.i64(0)
    for i in x:
        total += x[i]
        ti.atomic_max(top, x[i])
        count += x[i] > 0
    return total, top, count

@ti.kernel
def histogram(counts: Ints, peaks: Floats, index: Ints, x: Floats):
    for i in index:
        counts[index[i]] += 1
        ti.atomic_max(peaks[index[i]], x[i])

@ti.kernel
def tickets(out: Ints, counter: ti.types.ndarray(dtype=ti.i32, ndim=0)):
    for i in out:
        out[i] = ti.atomic_add(counter[None], 1)

@ti.kernel
def divide(a: ti.i32, b: ti.i32) -> (ti.i32, ti.i32, ti.i32):
    assert a != 13, "unlucky"
    return a // b, a % b, a * a

@ti.kernel
def narrow(a: ti.u16, b: ti.i8, x: ti.f32, flag: ti.u1) -> (ti.u16, ti.i8, ti.i32, ti.u8, ti.u1):
    return a * a, -b, ti.cast(x, ti.i32), ti.cast(x, ti.u8), not flag

@ti.func
def find(x: ti.template(), n):
    for a in range(n):
        for b in range(n):
            if a == b:
                continue
            if x[a] + x[b] == 10:
                return a * 100 + b
    return -1

@ti.kernel
def pairs(out: Ints, x: Ints):
    for i in out:
        out[i] = find(x, i)

@ti.kernel
def relay(flags: Ints, index: Ints):
    for i in range(1, flags.shape[0]):
        while flags[i - 1] == 0:
            pass
        flags[i] = flags[index[i]]

@ti.kernel
def nothing():
    pass
"""

HOSTILE = r"""
import treadle as ti
Line = ti.types.ndarray(dtype=ti.f32, ndim=1)

@ti.kernel
def größe(int: Line, int_v: Line, errno: ti.i32, NULL: ti.f32, error: ti.i32, run: ti.i32,
          int_shape: ti.i32, __LINE__: ti.i32, tr_run: ti.i32, é: ti.i32, I: ti.i32) -> ti.f32:
    share = 0.0
    for new in int:  # */ #error /* ??/
        sqrtf, f32, add_i32, threadIdx, M_PI = 1.0, 2.0, 0, 0, 3.0
        for goto in range(errno):  # \
            sqrtf += ti.sqrt(int[new])
            f32 += NULL
            add_i32 += goto + error
            threadIdx += run + int_shape + __LINE__ + tr_run + é + I
            M_PI *= 2
        int_v[new] = sqrtf + f32 + add_i32 + threadIdx + M_PI
        share += int[new]
    print('"%s %n */ ??/ ??= \\ \t1 é', errno)
    assert errno < 3, "100% \"sure\" ??) \\"
    return share

@ti.kernel
def _twin() -> ti.i32:
    return 1

@ti.kernel
def twin() -> ti.i32:
    return 2
"""


@pytest.fixture(scope="module", params=["c", "object"])
def k(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TREADLE_NUM_THREADS", "4")
        kernels = export(KERNELS, tmp_path_factory.mktemp("export"), request.param)
        kernels["nothing"]()
    if request.param == "c":
        kernels["nothing"].library.omp_set_num_threads(4)
    return kernels


def misaligned(array):
    memory = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    memory[...] = array
    return memory


LAYOUTS = {
    "dense": np.copy,
    "fortran": np.asfortranarray,
    "reversed": lambda array: array[::-1].copy()[::-1],
    "gaps": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "misaligned": misaligned,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout(k, rng, layout):
    x, out = layout(rng.random((301, 203))), layout(np.zeros((301, 203)))
    k["smooth"](out, x, 0.1)
    assert_array_equal(out[1:-1], 0.1 * (x[:-2] + x[2:]))
    assert not out[0].any() and not out[-1].any()

    index, values = rng.integers(0, 50, BIG, np.int32), rng.random(BIG, np.float32)
    counts, peaks = layout(np.zeros(50, np.int32)), layout(np.zeros(50, np.float32))
    k["histogram"](counts, peaks, layout(index), layout(values))
    assert_array_equal(counts, np.bincount(index))
    assert_array_equal(peaks, [values[index == i].max() for i in range(50)])


def test_arrays_of_different_types_may_overlap(k):
    memory = np.zeros(101, np.int32)
    k["shift"](memory[1:].view(np.float32), memory[:-1])
    assert_array_equal(memory, np.arange(101))


def test_each_atomic_gives_a_different_old_value(k):
    out, counter = np.zeros(BIG, np.int32), np.array(0, np.int32)
    k["tickets"](out, counter)
    assert counter == BIG
    assert_array_equal(np.sort(out), np.arange(BIG))


def test_integers_wrap_and_floats_saturate(k):
    assert k["divide"](-7, 2) == (-4, 1, 49)
    assert k["divide"](-(2**31), -1) == (-(2**31), 0, 0)
    assert k["narrow"](65535, -128, 1e20, True) == (1, -128, 2**31 - 1, 255, False)
    assert k["narrow"](300, 5, np.nan, False) == (90000 % 65536, -5, 0, 0, True)


def test_return_from_nested_loops(k):
    out = np.zeros(6, np.int32)
    k["pairs"](out, np.array([5, 1, 2, 8, 9], np.int32))
    assert_array_equal(out, [-1, -1, -1, -1, 203, 104])


def test_errors_quote_the_source(k):
    out, x = np.zeros(BIG, np.float32), np.arange(5, dtype=np.float32)
    index = np.full(BIG, 4, np.int32)
    index[-3] = -1
    with pytest.raises(IndexError) as caught:
        k["gather"](out, x, index)
    assert re.search(r"m\.py:8:12: error: index -1 .* 'x', whose extent is 5", str(caught.value))
    assert "    return x[i]\n           ^~~~\n" in str(caught.value)
    assert "m.py:13:18: note: called from here" in str(caught.value)
    with pytest.raises(IndexError, match=r"index 7 .* 'index'"):
        k["gather"](out[:8], x, index[:7])
    with pytest.raises(ZeroDivisionError, match="a // b"):
        k["divide"](1, 0)
    with pytest.raises(AssertionError, match="unlucky"):
        k["divide"](13, 1)
    k["gather"](out[:9], x, index)
    assert_array_equal(out[:9], 4)


def test_an_error_ends_the_iterations_that_wait_for_it(k):
    flags, index = np.zeros(BIG, np.int32), np.zeros(BIG, np.int32)
    flags[0], index[5000] = 1, -1
    with pytest.raises(IndexError):
        k["relay"](flags, index)
    assert flags.sum() == 5000


def test_empty_arrays_run(k):
    assert k["summarise"](np.zeros(0, np.float32)) == (0, np.float32(-1e30), 0)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_call_in_a_forked_child(k):
    x = np.ones(BIG * 10, np.float32)
    assert k["summarise"](x)[2] == len(x)
    child = os.fork()
    if child == 0:
        signal.alarm(30)
        os._exit(k["summarise"](x)[2] != len(x))
    assert os.waitpid(child, 0)[1] == 0


LARGE = """
@ti.kernel
def last_position(n: ti.i32, m: ti.i32) -> ti.i64:
    last: ti.i64 = -1
    for i, j in ti.ndrange(n, m):
        if i >= n - 1:
            last = max(last, i * m + j)
    return last

@ti.kernel
def mark_end(a: ti.types.ndarray(ti.u8, 1)):
    for i in range(a.shape[0] - 3, a.shape[0]):
        a[i] = a.shape[0] - i

@ti.kernel
def length_as_bits(a: ti.types.ndarray(ti.u8, 1)) -> ti.u32:
    return ti.bit_cast(a.shape[0], ti.u32)
"""


@pytest.mark.parametrize("emit", ["c", "object"])
def test_large_calls_get_64_bit_indices(emit, tmp_path):
    k = export(LARGE, tmp_path, emit, flags=("-O3", "-fopenmp"))
    assert k["last_position"](300, 700) == 300 * 700 - 1
    assert k["last_position"](50_000, 50_000) == 50_000**2 - 1
    a = np.zeros(2**31 + 5, np.uint8)  # Only the page that is touched uses memory.
    k["mark_end"](a)
    assert_array_equal(a[-4:], [0, 3, 2, 1])
    assert k["length_as_bits"](a[:9]) == 9
    with pytest.raises(ValueError, match="does not compile with 64-bit indices"):
        k["length_as_bits"](a)


@pytest.mark.parametrize("emit", ["c", "object"])
def test_many_arguments_and_results(emit, tmp_path):
    scalars = ", ".join(f"s{k}: ti.i32" for k in range(600))
    arrays = ", ".join(f"a{k}: ti.types.ndarray(dtype=ti.i32, ndim=7)" for k in range(40))
    text = f"""import treadle as ti
@ti.kernel
def wide({scalars}, {arrays}) -> ({"ti.i32, " * 40}):
    a39[0, 0, 0, 0, 0, 0, 0] = s599
    return ({"".join(f"s{k} + a0[0, 0, 0, 0, 0, 0, 0], " for k in range(40))})
"""
    wide = export(text, tmp_path, emit)["wide"]
    cells = [np.zeros([1] * 7, np.int32) for _ in range(40)]
    assert list(wide(*range(600), *cells)) == list(range(40))
    assert list(wide(*range(600), *cells[:39], cells[0])) == list(range(599, 639))


def test_reductions(k, rng):
    x = rng.standard_normal(BIG, np.float32)
    for view in (x, x[::-3], misaligned(x)):
        total, top, count = k["summarise"](view)
        assert_allclose(total, view.sum(dtype=np.float64), rtol=1e-4)
        assert (top, count) == (view.max(), (view > 0).sum())


def test_a_sum_has_the_same_bits_with_any_threads_or_without_openmp(tmp_path, rng):
    text = (
        "@ti.kernel\ndef total(x: ti.types.ndarray()) -> ti.f64:\n"
        "    s = 0.0\n    for i in x:\n        s += x[i]\n    return s\n"
    )
    x = rng.standard_normal(BIG) * 10.0 ** rng.integers(-8, 8, BIG)
    alone = export(text, tmp_path, arrays={"x": x}, flags=())["total"](x)
    assert_allclose(alone, x.sum(), rtol=1e-10)
    total = export(text, tmp_path, arrays={"x": x})["total"]
    for threads in (1, 2, 3, 7):
        total.library.omp_set_num_threads(threads)
        assert total(x) == alone


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_hostile_names_and_strings(tmp_path, capfd, cc):
    if not shutil.which(cc):
        pytest.skip(f"there is no {cc}")
    kernels = export(HOSTILE, tmp_path, cc=cc, flags=())
    x, out = np.array([4, 9], np.float32), np.zeros(2, np.float32)
    assert kernels["größe"](x, out, 2, 0.5, 1, 1, 2, 3, 4, 5, 6) == 13
    assert_array_equal(out, 1 + 2 * np.sqrt(x) + 3 + 3 + 42 + 12)
    assert capfd.readouterr().out == '"%s %n */ ??/ ??= \\ \t1 é 2\n'
    with pytest.raises(AssertionError, match=re.escape('100% "sure" ??) \\')):
        kernels["größe"](x, out, 3, 0.5, 1, 1, 2, 3, 4, 5, 6)
    assert (kernels["_twin"](), kernels["twin"]()) == (1, 2)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernel(seed, tmp_path, capfd):
    """One in five is an object file. The rest must do nothing that C leaves undefined."""
    program = generate(seed, fields=False)
    emit, flags = ("object", ()) if seed % 5 == 4 else ("c", SANITIZED)
    check_exported([(program, expected_calls(program, seed))], tmp_path, emit, flags)
    assert not capfd.readouterr().err


# ---- The command and its files ----

TWO_EXPORTS = """
#include "first.h"
#include "ti_math.h"
#include <stdio.h>

int main(void) {
    float x[] = {1, 2, 3, 4}, total = 0;
    int64_t shape[] = {2}, every_other[] = {2 * sizeof(float)}, negative[] = {-1};
    int32_t quotient = 0;
    tr_error error;
    if (first_summarise(x, shape, every_other, &total, NULL, NULL, NULL)) return 1;
    if (ti_math_divide(9, 2, &quotient, NULL, NULL, &error)) return 2;
    if (ti_math_divide(9, 0, &quotient, NULL, NULL, NULL) != TR_DIVISION_ERROR) return 3;
    if (ti_math_summarise(x, negative, NULL, &total, NULL, NULL, NULL) != TR_VALUE_ERROR) return 4;
    if (first_summarise(NULL, shape, NULL, &total, NULL, NULL, &error) != TR_VALUE_ERROR) return 5;
    printf("%g %d %s\\n", total, quotient, error.message);
}
"""


def test_two_exports_link_into_a_c_and_a_cpp_program(tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, emit in [("first.py", "c"), ("math.py", "object")]:
        Path(name).write_text(KERNELS)
        assert run_command(capfd, "build", name, "-o", "a/b", "--emit", emit) == (0, "", "")
    Path("main.c").write_text(TWO_EXPORTS)
    run("cc", *STRICT, "-Ia/b", "-c", "a/b/first.c", "a/b/ti_math.c")
    rest = ["-Ia/b", "first.o", "ti_math.o", "a/b/ti_math.kernels.o", "-lm", "-pthread"]
    compilers = [["cc", *STRICT]] + [["c++", "-Wall", "-Werror"]] * bool(shutil.which("c++"))
    for compiler in compilers:
        run(*compiler, "main.c", *rest)
        assert run("./a.out").startswith("4 4 summarise(): argument 'x' has no data")


def test_an_object_for_aarch64_has_no_absolute_address(tmp_path, monkeypatch):
    monkeypatch.setenv("TREADLE_ISA", "neon")
    text = "@ti.kernel\ndef wave(x: ti.types.ndarray(ti.f32, 1)):\n"
    text += "    for i in x:\n        x[i] = ti.sin(x[i])\n"
    path = write_export(text, tmp_path, "object") / "m.kernels.o"
    relocations = subprocess.check_output(["readelf", "--relocs", "--wide", path], text=True)
    assert "R_AARCH64_" in relocations and "_UABS_" not in relocations


def test_an_object_refuses_a_processor_that_lacks_its_instructions(tmp_path):
    text = "@ti.kernel\ndef one() -> ti.i32:\n    return 1\n"
    blind = ("-D__builtin_cpu_supports(feature)=0",)
    if os.uname().machine != "x86_64":
        pytest.skip("every AArch64 processor has NEON")
    with pytest.raises(ValueError, match=r"one\(\): this processor cannot run"):
        export(text, tmp_path, "object", flags=blind)["one"]()


FAULTY = "\n@ti.kernel\ndef late(x: Floats):\n    x[0] = missing\n"
UNTYPED = "\n@ti.kernel\ndef late(x: ti.types.ndarray()):\n    pass\n"


@pytest.mark.parametrize(
    ("text", "words", "status", "message"),
    [
        (KERNELS + FAULTY, "-o out", 1, "missing"),
        (KERNELS + UNTYPED, "-o out", 1, "must state its dtype and ndim"),
        ("x = 1\n", "-o out", 2, "has no @ti.kernel"),
        (KERNELS, "-o out --emit fortran", 2, "cannot emit 'fortran'"),
        (KERNELS, "", 2, "wrong arguments for build"),
        (KERNELS, "-o", 2, "unexpected -o"),
        (KERNELS, "-o=", 2, "has no name"),
        (KERNELS, "-o m.py/out", 2, "cannot write m.py/out"),
        (KERNELS, "-o new/" + "x" * 300, 2, "cannot write new/"),
        (KERNELS, "-o .", 2, "cannot write ./m.c: Is a directory"),
    ],
    ids=range(10),
)
def test_a_failed_build_writes_nothing(tmp_path, capfd, monkeypatch, text, words, status, message):
    monkeypatch.chdir(tmp_path)
    Path("m.py").write_text(text)
    Path("m.c").mkdir()
    result, _, errors = run_command(capfd, "build", "m.py", *words.split())
    assert result == status and message in errors
    assert sorted(os.listdir()) == ["m.c", "m.py"]


def test_the_c_stage_reads_like_the_source():
    @ti.kernel
    def escape(x: ti.types.ndarray(), limit: ti.f32):
        for row in range(1, x.shape[0]):
            z = ti.abs(x[row - 1])
            while z < limit:
                z = z * z + 2
            x[row] = z

    text = escape.inspect(np.zeros(9, np.float32), 4, stage="c")
    for line in [
        ": for row in range(1, x.shape[0]): */",
        "for (i32 row = ",
        "f32 z = fabsf(x[row - 1]);",
        "while (z < limit) {",
        "z = z * z + 2.0f;",
        "x[row] = z;",
    ]:
        assert line in text


def test_the_documented_example(tmp_path):
    page = (Path(__file__).parents[2] / "docs/export.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    (tmp_path / "stats.py").write_text(blocks["python"])
    (tmp_path / "main.c").write_text(blocks["c"])
    script = f'treadle() {{ "{sys.executable}" -m treadle "$@"; }}\n{blocks["sh"]}'
    script += "treadle build stats.py -o out --emit object\n"
    script += re.search(r"`(cc .*kernels\.o.*)`", page)[1] + "\n./main\n"
    assert run("sh", "-ec", script, cwd=tmp_path, env=child_env()) == "32\n32\n"


def test_an_object_expects_records_but_takes_any_rows(tmp_path, rng):
    text = """
@ti.kernel
def swap(p: ti.types.ndarray(ti.f32, 2), out: ti.types.ndarray(ti.f32, 2)):
    for i in range(p.shape[0]):
        for k in range(2):
            out[i, k] = p[i, 2 - k]
"""
    swap = export(text, tmp_path, "object")["swap"]
    assert "swap_likely" in next(tmp_path.glob("*/m.c")).read_text()
    for columns, wanted in ((3, 2), (4, 2), (3, 3)):
        p, out = rng.random((70, columns), "f4"), np.zeros((70, wanted), "f4")
        swap(p, out)
        assert_array_equal(out[:, :2], p[:, 2:0:-1])
        assert not out[:, 2:].any()


@pytest.mark.parametrize("flag", ["-ffast-math", "-ffinite-math-only"])
def test_flags_that_would_lose_nans_are_refused(tmp_path, flag):
    source = write_export("@ti.kernel\ndef k(x: float) -> int: return x", tmp_path, "c") / "m.c"
    with pytest.raises(AssertionError, match="would change results"):
        run("cc", "-fsyntax-only", flag, source)
    run("cc", "-fsyntax-only", flag, "-fno-fast-math", source)


def test_an_object_expects_small_tables_and_like_shapes_but_takes_others(tmp_path, rng):
    text = """
Bytes, Ints = ti.types.ndarray(ti.u8, 2), ti.types.ndarray(ti.i32, 1)

@ti.kernel
def recolour(image: Bytes, table: Ints, out: Bytes):
    for y, x in out:
        out[y, x] = table[image[y, x]]

@ti.kernel
def both(a: Ints, b: Ints):
    for i in a:
        a[i] = i
    for i in b:
        b[i] += 2 * i
"""
    kernels = export(text, tmp_path, "object")
    source = next(tmp_path.glob("*/m.c")).read_text()
    assert "recolour_likely" in source and "both_likely" in source
    for entries, spare in (256, 0), (90, 0), (300, 0), (256, 2):
        image = rng.integers(0, min(entries, 256), (70, 3 + spare), np.uint8)
        table, out = rng.integers(0, 99, entries, np.int32), np.zeros((70, 3), np.uint8)
        kernels["recolour"](image, table, out)
        assert_array_equal(out, table[image[:, :3]])
    with pytest.raises(IndexError):
        kernels["recolour"](np.full((70, 3), 90, np.uint8), table[:90], out)
    for length in 50, 41, 59:
        a, b = np.zeros(50, np.int32), np.zeros(length, np.int32)
        kernels["both"](a, b)
        assert_array_equal(a, np.arange(50))
        assert_array_equal(b, 2 * np.arange(length))
