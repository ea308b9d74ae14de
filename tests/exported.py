"""Exports kernel text, builds it with a C compiler, and calls it like a treadle kernel."""

import ast
import ctypes
import inspect
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import treadle as ti

STRICT = ["-std=c11", "-Wall", "-Wextra", "-pedantic", "-Werror"]

# By tr_status.
EXCEPTIONS = [
    None,
    ti.CompileError,
    TypeError,
    ValueError,
    OverflowError,
    IndexError,
    ZeroDivisionError,
    AssertionError,
    KeyboardInterrupt,
    MemoryError,
    RuntimeError,
    SystemError,
    ti.ScheduleError,
    RecursionError,
]


class Error(ctypes.Structure):
    _fields_ = (("status", ctypes.c_int), ("message", ctypes.c_char * 4096))


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def kernels_in(text):
    functions = [node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)]
    return [f for f in functions if "ti.kernel" in map(ast.unparse, f.decorator_list)]


def annotated(text, arrays, boundary="unsafe"):
    """States the dtype and ndim of each parameter that has an example among `arrays`."""
    lines = text.encode().split(b"\n")
    for parameter in reversed([p for kernel in kernels_in(text) for p in kernel.args.args]):
        example, old = arrays.get(parameter.arg), parameter.annotation
        if isinstance(example, np.ndarray):
            dtype = example.dtype
            name = "u1" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"
            new = f"ti.types.ndarray(ti.{name}, ndim={example.ndim}, {boundary=})".encode()
            line = lines[old.lineno - 1]
            lines[old.lineno - 1] = line[: old.col_offset] + new + line[old.end_col_offset :]
    return b"\n".join(lines).decode()


def dtype_of(c_type):
    return np.dtype({"float": "float32"}.get(c_type, c_type.removesuffix("_t")))


class ExportedKernel:
    """One exported function. Its declaration has a line for each parameter and result."""

    def __init__(self, library, declaration, names):
        self.library = library
        head, *lines, _ = declaration.splitlines()
        self.function = library[re.match(r"tr_status (\w+)", head)[1]]
        pattern = r" +(const )?(\w+) (\*?)\w+,(?: const int64_t \w+\[(\d+)\])?"
        entries = [re.match(pattern, line).groups() for line in lines]
        count = len(entries) - sum(bool(re.search(r"\*result\d*,$", line)) for line in lines)
        self.parameters, self.results = entries[:count], entries[count:]
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        self.signature = inspect.Signature([inspect.Parameter(name, kind) for name in names])

    @staticmethod
    def words_for(value, const, c_type, pointer, rank):
        dtype = dtype_of(c_type)
        if not pointer:
            return [np.ctypeslib.as_ctypes_type(dtype)(value)]
        value = value.view(np.uint16) if value.dtype == np.float16 else value
        if value.dtype != dtype or value.ndim != int(rank or 0):
            raise ValueError(f"expected a {rank or 0}-D array of {dtype}")
        if not const and not value.flags.writeable:
            raise ValueError("the kernel writes a read-only array")
        axes = [(ctypes.c_int64 * value.ndim)(*each) for each in (value.shape, value.strides)]
        return [ctypes.c_void_p(value.ctypes.data), *(axes if rank else [])]

    def __call__(self, *arguments, **keywords):
        return self.call_with(self.signature.bind(*arguments, **keywords).args)

    def call_with(self, values):
        words = [w for v, entry in zip(values, self.parameters) for w in self.words_for(v, *entry)]
        results = [np.ctypeslib.as_ctypes_type(dtype_of(entry[1]))() for entry in self.results]
        error = Error()
        status = self.function(*words, *map(ctypes.byref, results), ctypes.byref(error))
        ctypes.CDLL(None).fflush(None)
        if status:
            raise EXCEPTIONS[status](error.message.decode())
        numbers = tuple(result.value for result in results)
        return numbers if len(numbers) > 1 else numbers[0] if numbers else None


def write_export(text, folder, emit, arrays=None):
    """Returns a new folder with the files for `text`. `arrays` has examples, by parameter name."""
    # A path that has been loaded once would give the same library again.
    folder = Path(tempfile.mkdtemp(dir=folder))
    if "import treadle as ti" not in text:
        text = "import treadle as ti\n" + text
    (folder / "m.py").write_text(annotated(text, arrays or {}), encoding="utf-8")
    words = ["build", folder / "m.py", "-o", folder, "--emit", emit]
    if ti._core.command(*map(os.fsencode, words)):
        raise ti.CompileError("treadle build failed, and has said why on stderr")
    return folder


def export(text, folder, emit="c", arrays=None, cc="cc", flags=("-O1", "-fopenmp")):
    """Returns the kernels of `text` by name."""
    folder = write_export(text, folder, emit, arrays)
    inputs = [*folder.glob("*.c"), *folder.glob("*.o")]
    run(cc, *STRICT, *flags, "-shared", "-fPIC", *inputs, "-o", folder / "m.so", "-lm", "-pthread")
    library = ctypes.CDLL(str(folder / "m.so"))
    header = (folder / "m.h").read_text(encoding="utf-8")
    declarations = re.findall(r"^tr_status .*?;", header, re.MULTILINE | re.DOTALL)
    return {
        kernel.name: ExportedKernel(library, declaration, [p.arg for p in kernel.args.args])
        for kernel, declaration in zip(kernels_in(text), declarations, strict=True)
    }
