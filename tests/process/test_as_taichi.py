"""Code that says `import taichi`, under `treadle run` and `treadle.as_taichi`."""

import subprocess
import sys
import textwrap

import pytest
from support import child_env

pytestmark = pytest.mark.cpu_only


@pytest.fixture
def run(tmp_path):
    """Runs a script, with a stand-in for an installed Taichi on the path."""
    installed = tmp_path / "site" / "taichi"
    installed.mkdir(parents=True)
    (installed / "__init__.py").write_text("is_the_installed_one = True")

    def run(text, *words, command=("-m", "treadle", "run"), **variables):
        (tmp_path / "script.py").write_text(textwrap.dedent(text))
        env = child_env(**variables)
        env["PYTHONPATH"] = f"{installed.parent}:{env['PYTHONPATH']}"
        line = [sys.executable, *command, str(tmp_path / "script.py"), *words]
        return subprocess.run(line, env=env, capture_output=True, text=True, timeout=120)

    return run


def test_a_script_sees_what_python_would_show_it(run, tmp_path):
    (tmp_path / "beside.py").write_text("from taichi import *\nunit = math.vec2(3, 4).norm()")
    done = run(
        """
        import sys, beside
        print(__name__, sys.argv[1:], beside.unit, sys.modules["__main__"].beside is beside)
        sys.exit(7)
        """,
        "--help",
        "-o",
    )
    assert (done.returncode, done.stdout) == (7, "__main__ ['--help', '-o'] 5.0 True\n")


def test_a_traceback_starts_in_the_script(run):
    done = run("1 / 0")
    assert done.returncode == 1 and done.stderr.count("File ") == 1
    assert "script.py" in done.stderr and "ZeroDivisionError" in done.stderr


def test_the_examples_are_those_of_the_installed_taichi(run, tmp_path):
    examples = tmp_path / "site/taichi/examples"
    examples.mkdir()
    (examples / "patterns.py").write_text("import taichi as ti\nname = ti.Field.__module__")
    assert run("from taichi.examples.patterns import name; print(name)").stdout[:7] == "treadle"


def test_submodules_and_private_paths(run):
    done = run(
        """
        import treadle.as_taichi
        import importlib.util, taichi as ti, taichi.math as tm, treadle
        from taichi._lib.core.taichi_python import DataType
        from taichi.lang.matrix import MatrixField
        from taichi.tools.image import imwrite
        from taichi.types.primitive_types import f64

        assert tm is treadle.math and tm.__name__ == tm.__spec__.name == "treadle.math"
        assert ti.__version__ == (1, 7, 4) and isinstance(treadle.__version__, str)
        assert importlib.util.find_spec("taichi") and not ti._lib.core.with_vulkan()
        assert isinstance(f64, DataType) and isinstance(tm.vec2.field(shape=1), MatrixField)
        assert not hasattr(ti.lang.impl, "no_such_thing") and imwrite is ti.tools.imwrite
        ti.init(ti.cpu)
        assert ti.lang.impl.get_runtime().default_fp is f64

        @ti.kernel
        def third() -> float:
            return ti.static(ti.lang.impl.current_cfg().arch == ti.cpu) / ti.cast(3, float)

        print(third())
        """,
        command=(),
        TI_DEFAULT_FP="64",
    )
    assert done.stdout == f"{1 / 3}\n", done.stderr


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_workers_that_start_afresh(run, method):
    done = run(
        """
        import multiprocessing, sys
        import taichi as ti

        @ti.kernel
        def square(x: int) -> int:
            return x * x

        def work(x):
            return square(x), ti.__version__

        if __name__ == "__main__":
            with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
                print(pool.apply(work, [7]))
        """,
        method,
    )
    assert done.stdout == "(49, (1, 7, 4))\n", done.stderr


def test_it_is_too_late_once_taichi_is_imported(run):
    done = run("import taichi, treadle.as_taichi", command=())
    assert "ImportError: Taichi is imported already" in done.stderr


def test_names_are_found_in_the_modules_that_taichi_imports_them_into(run):
    done = run(
        """
        from taichi.lang.ast.ast_transformer import Matrix, VectorType
        from taichi.ui.gui import GUI, taichi
        from taichi.ui.utils import Vector
        import taichi as ti, taichi.ui.ui

        assert (Matrix, Vector, GUI, taichi) == (ti.Matrix, ti.Vector, ti.GUI, ti)
        try:
            from taichi.lang import no_such_thing
        except ImportError as error:
            print(error)
        import taichi.lang.no_such_module
        """
    )
    assert "cannot import name 'no_such_thing'" in done.stdout, done.stderr
    assert done.stderr.endswith("No module named 'taichi.lang.no_such_module'\n")


def test_the_classes_of_types_take_taichis_arguments(run):
    done = run(
        """
        import taichi as ti
        from taichi.lang.matrix import MatrixType, VectorType

        @ti.func
        def tall(n: ti.template()):
            return MatrixType(n + 1, n, 2, ti.i8)

        @ti.kernel
        def product(x: int) -> VectorType(3, int):
            return tall(2)((1, 0), (0, 1), (x, x)) @ VectorType(2, int)(3, 4)

        types = ti.math.vec2, MatrixType(2, 1, 1, float), MatrixType(2, 1, 2, float), ti.f32
        print(product(2).to_list())
        print([isinstance(each, VectorType) + isinstance(each, MatrixType) for each in types])
        """
    )
    assert done.stdout == "[3, 4, 14]\n[2, 2, 1, 0]\n", done.stderr


def test_a_field_of_structs_is_a_field(run):
    done = run(
        """
        import taichi as ti
        from taichi.lang.field import Field

        made = ti.field(int, 2), ti.Struct.field({"a": int}, 2), ti.ndarray(int, 2)
        print([isinstance(each, ti.Field) for each in made], Field is ti.Field)
        """
    )
    assert done.stdout == "[True, True, False] True\n", done.stderr


def test_assigning_an_unknown_member_warns_and_reading_it_fails(run):
    done = run(
        """\
        import taichi as ti

        grains = ti.Struct.field({"mass": float}, 2)
        grains[0].mas = 3
        print(grains[0].mass)
        grains[0].mas
        """
    )
    assert done.stdout == "0.0\n"
    assert "script.py:4: RuntimeWarning: the struct has no member 'mas'" in done.stderr
    assert "AttributeError: the struct has no member 'mas'" in done.stderr


@pytest.mark.slow
def test_what_libraries_ask_of_kernels_and_gradients(run):
    pytest.importorskip("torch")
    done = run(
        """
        import numpy as np, taichi as ti, torch
        from taichi.lang.kernel_impl import Kernel

        @ti.data_oriented
        class Layer:
            @ti.kernel
            def double(self, v: ti.types.ndarray(ti.math.vec2)):
                for i in v:
                    v[i] *= 2

        x, y = ti.field(float, 2, needs_grad=True), ti.field(float, 2)
        print(x.snode.ptr.has_adjoint(), x.snode.ptr.has_dual(), y.snode.ptr.has_adjoint())
        print(Layer()._data_oriented, isinstance(Layer().double._adjoint, Kernel))
        wide, tensor = np.full((1, 2), 0.1), torch.ones(1, 2, requires_grad=True)
        with torch.no_grad():
            Layer().double(wide)
            Layer().double(tensor)
        print(wide.tolist(), tensor.grad.tolist())
        """
    )
    assert done.stdout == "True False False\nTrue True\n[[0.2, 0.2]] [[0.0, 0.0]]\n", done.stderr
