"""Kernels called in a loop from C: through the C API, and as an exported object."""

import ast
import ctypes
import inspect
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import treadle as ti
from bench.harness.variant import Function

REPEAT_LAUNCH = """
typedef tr_status launcher(void *, const tr_arg *, int, tr_arg *, tr_error *);
int repeat_launch(int n, const tr_arg *a, int count, launcher *launch, void *kernel) {
    tr_arg results[TR_MAX_RESULTS];
    int status = 0;
    while (n-- && !status) status = launch(kernel, a, count, results, NULL);
    return status;
}
"""
REPEAT_EXPORT = """
int repeat_{name}(int n, const tr_arg *a) {{
    int status = 0;
    while (n-- && !status) status = timed_{name}({arguments}, NULL);
    return status;
}}
"""


class Arg(ctypes.Structure):
    """A tr_arg. Its scalar is held as an integer, whatever it is."""

    _fields_ = (
        ("type", ctypes.c_int),
        ("flags", ctypes.c_bool * 3),
        ("ranks", ctypes.c_int * 2),
        ("scalar", ctypes.c_int64),
        ("pointers", ctypes.c_void_p * 3),
    )


def type_of(value: Any) -> ti.types.DataType:
    return ti.types.resolve(np.asarray(value).dtype)


def as_arg(value: Any) -> Arg:
    if not isinstance(value, np.ndarray):
        return Arg(type_of(value).code, scalar=np.asarray(value).view(np.int64))
    shape, strides = value.ctypes.shape, value.ctypes.strides
    arg = Arg(type_of(value).code, (True,), (value.ndim,))
    arg.pointers = (value.ctypes.data, ctypes.addressof(shape), ctypes.addressof(strides))
    arg.kept = shape, strides
    return arg


def with_stated_types(text: Function, values: Sequence[Any]) -> str:
    function = ast.parse(inspect.getsource(text)).body[0]
    assert isinstance(function, ast.FunctionDef)
    function.decorator_list = [ast.Name("ti.kernel")]
    for parameter, value in zip(function.args.args, values, strict=True):
        if isinstance(value, np.ndarray):
            parameter.annotation = ast.Name(f"ti.types.ndarray(ti.{type_of(value)}, {value.ndim})")
    return ast.unparse(function)


def repeat_export(text: Function, values: Sequence[Any]) -> str:
    arguments = [
        f"a[{k}].data, a[{k}].shape, a[{k}].strides"
        if isinstance(value, np.ndarray)
        else f"a[{k}].scalar.{'f' if isinstance(value, float) else 'i'}"
        for k, value in enumerate(values)
    ]
    return REPEAT_EXPORT.format(name=text.__name__, arguments=", ".join(arguments))


class Program:
    """All the kernels, with the arguments that fix their types. None may return a value."""

    def __init__(self, folder: Path, kernels: list[tuple[Function, Sequence[Any]]]) -> None:
        text = "\n".join(["import treadle as ti", *(with_stated_types(*each) for each in kernels)])
        (folder / "timed.py").write_text(text)
        loops = "".join(repeat_export(*each) for each in kernels)
        (folder / "loops.c").write_text(f'#include "timed.h"\n{REPEAT_LAUNCH}{loops}')
        export = [
            sys.executable,
            "-m",
            "treadle",
            "build",
            "timed.py",
            "-o",
            ".",
            "--emit",
            "object",
        ]
        link = (
            "cc -O2 -shared -fPIC -pthread loops.c timed.c timed.kernels.o -lmvec -lm -o timed.so"
        )
        subprocess.run(export, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        subprocess.run(link.split(), cwd=folder, check=True)
        self.loops, self.api = ctypes.CDLL(str(folder / "timed.so")), ctypes.CDLL(ti._core.__file__)
        self.api.tr_module_from_text.restype = self.api.tr_module_kernel.restype = ctypes.c_void_p
        self.module = self.api.tr_module_from_text(b"timed.py", text.encode(), None, None)

    def repeater(self, name: str, values: Sequence[Any], exported: bool) -> Callable[[int], None]:
        each = [as_arg(value) for value in values]
        kernel = self.api.tr_module_kernel(ctypes.c_void_p(self.module), name.encode(), None)
        loop = getattr(self.loops, f"repeat_{name if exported else 'launch'}")

        def repeat(count: int) -> None:
            args = (Arg * len(each))(*each)
            if loop(count, args, len(each), self.api.tr_launch, ctypes.c_void_p(kernel)):
                raise RuntimeError(f"{name} failed")

        return repeat
