"""Making kernels, calling them rightly and wrongly, and looking inside them."""

import array
import copy
import importlib.util
import pickle

import numpy as np
import pytest

import treadle as ti


@ti.kernel
def scale(x: ti.types.ndarray(ti.f32, 1), factor: ti.f32, count: ti.u8):
    """Scales the first elements."""
    for i in range(count):
        x[i] *= factor


def ones():
    return np.ones(3, np.float32)


def test_keywords_and_kinds_of_number():
    x = ones()
    assert scale(count=3, x=x, factor=2) is None
    scale(x, np.float64(1.5), count=np.int64(2))
    scale(x, np.int8(2), True)
    assert x.tolist() == [6, 3, 2]
    assert (scale.__name__, scale.__doc__) == ("scale", "Scales the first elements.")


def test_any_buffer_is_used_in_place():
    x = array.array("f", [1, 2])
    scale(x, 3, 2)
    assert x.tolist() == [3, 6]


@pytest.mark.parametrize(
    ("args", "error", "words"),
    [
        ((np.ones(3), 1, 1), ValueError, "'x' must be a 1-D array of f32, but got a 1-D .* f64"),
        ((ones()[None], 1, 1), ValueError, "'x' must be a 1-D .* but got a 2-D"),
        ((np.ones(3, np.complex64), 1, 1), TypeError, "'x' .* complex64"),
        ((np.ones(3, ">f4"), 1, 1), TypeError, "'x' .* >f4"),
        ((np.array(["a"]), 1, 1), TypeError, "'x' .* <U1"),
        (([1.0], 1, 1), TypeError, "'x' .* but got a list"),
        ((None, 1, 1), TypeError, "'x' .* but got None$"),
        ((1.5, 1, 1), TypeError, "'x' .* but got the float 1.5"),
        ((ones(), "2", 1), TypeError, "'factor' must be a number of type f32, but got a str"),
        ((ones(), 1j, 1), TypeError, "'factor' .* complex"),
        ((ones(), np.ones(1), 1), TypeError, "'factor' .* 1-D array"),
        ((ones(), 10**400, 1), OverflowError, "'factor' .* 1329 bits"),
        ((ones(), 1, 1.0), TypeError, "'count' must be an integer of type u8, .* float 1.0"),
        ((ones(), 1, 256), OverflowError, "'count' .* 256"),
        ((ones(), 1, -1), OverflowError, "'count' .* -1"),
        ((ones(), 1, 2**70), OverflowError, "'count'"),
        ((ones(), 1), TypeError, "missing its argument 'count'"),
        ((ones(), 1, 1, 1), TypeError, "takes 3 arguments, but got 4"),
    ],
)
def test_wrong_argument(args, error, words):
    with pytest.raises(error, match=f"^scale.*{words}"):
        scale(*args)


def test_wrong_keywords():
    with pytest.raises(TypeError, match="no parameter 'cont'"):
        scale(ones(), 1, cont=1)
    with pytest.raises(TypeError, match="two values for 'factor'"):
        scale(ones(), 1, factor=1)


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"arch": "abacus"}, marks=pytest.mark.cpu_only),
        {"default_fp": ti.i32},
        {"default_ip": ti.f32},
        {"cpu_max_num_threads": 0},
        {"check_out_of_bound": "wrap"},
    ],
)
def test_wrong_option(options):
    with pytest.raises((TypeError, ValueError)):
        ti.init(**options)


@pytest.mark.parametrize("thing", [len, 3, lambda: 1])
def test_only_a_def_can_be_a_kernel(thing):
    with pytest.raises(TypeError, match="made with `def`"):
        ti.kernel(thing)


def test_kernel_without_source_points_to_kernel_from_source():
    with pytest.raises(ti.CompileError, match="kernel_from_source"):
        exec("@ti.kernel\ndef k(): pass", {"ti": ti})


def test_generated_text_with_funcs_constants_and_a_live_environment():
    env = {"OFFSET": 1}
    text = """
        SCALE = 10

        @ti.func
        def f(x):
            return SCALE * x + OFFSET

        @ti.kernel
        def k(x: int) -> int:
            return f(x)
    """
    k = ti.kernel_from_source(text, env)
    assert k(2) == 21
    env["OFFSET"] = 5
    assert k(2) == 25
    assert list(env) == ["OFFSET"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "defines no kernel"),
        ("def k(:\n    pass", r":1:7: error: .*\n    def k\(:\n {10}\^"),
        ("def k():\n    pass\0", "null bytes"),
        ("def k():\n\n    print(nothing)", r":3:11: error: 'nothing' is not defined"),
    ],
)
def test_faulty_generated_text(text, words):
    with pytest.raises(ti.CompileError, match=words):
        ti.kernel_from_source(text)()


def test_a_class_in_generated_text_sees_the_environment():
    text = """
        @ti.dataclass
        class Pair:
            first: ti.i32
            second: Second

        def k() -> float:
            return Pair(1.5, 1.5).first + Pair(1.5, 1.5).second
    """
    assert ti.kernel_from_source(text, {"Second": ti.f32})() == 2.5


def test_fault_is_reported_again_and_can_be_mended():
    env = {"length": 3}
    k = ti.kernel_from_source("def k() -> int: return lenght", env)
    for _ in range(2):
        with pytest.raises(ti.CompileError, match="did you mean 'length'"):
            k()
    env["lenght"] = 4
    assert k() == 4


MODULE = '''import treadle as ti
\u00b5 = 2
class Holder:
    @staticmethod
    @ti.kernel
    def größe(\u03d5: int,  # a comment, with a ) and a "
              ) -> int:
        """Text
at the margin."""
# A comment at the margin.
        数 = \u03d5 * \\
            \u00b5; 数 += 1
        return 数
'''


@pytest.mark.parametrize(
    "text",
    [
        MODULE,
        MODULE.replace("\n", "\r\n"),
        MODULE.replace("\n", "\r"),
        "\ufeff" + MODULE,
        MODULE.replace("    ", "\t"),
        MODULE.rstrip(),
    ],
    ids=["plain", "crlf", "cr", "bom", "tabs", "no final newline"],
)
def test_forms_of_a_source_file(text, tmp_path):
    path = tmp_path / "módulo.py"
    path.write_bytes(text.encode())
    spec = importlib.util.spec_from_file_location("sample", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    path.write_text("# The text was captured when the kernel was made.")
    assert eval("Holder.größe(\u03d5=3)", vars(module)) == 7


@pytest.mark.cpu_only
def test_inspect_and_explain_run_nothing():
    x = ones()
    assert scale.inspect(x, 2, 3) == scale.inspect(x, 2, count=3, stage="ir")
    for stage, word in [("ir", "factor"), ("loops", "f32x"), ("llvm", "fmul"), ("asm", "mul")]:
        assert word in scale.inspect(x, 2, 3, stage=stage)
    report = scale.explain(x, factor=2, count=3)
    line = scale.__wrapped__.__code__.co_firstlineno + 3
    assert f"test_calls.py:{line}: for i in range(count)" in report
    assert "lanes" in report
    assert x.tolist() == [1, 1, 1]


def test_inspect_refuses_what_a_call_would():
    with pytest.raises(ValueError, match="no stage 'ast'; the stages are ir"):
        scale.inspect(ones(), 2, 3, stage="ast")
    with pytest.raises(TypeError, match="missing its argument 'factor'"):
        scale.explain(ones())


def test_kernel_is_pickled_and_copied_as_a_function_is():
    assert pickle.loads(pickle.dumps(scale)) is scale
    assert copy.deepcopy([scale])[0] is scale
