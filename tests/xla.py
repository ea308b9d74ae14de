"""Stands in for XLA: lowers an operator, and calls the handler on our own buffers."""

import ctypes
import functools
import re
import subprocess
import tempfile

import jax
import numpy as np
from support import ROOT

import treadle as ti

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()


@functools.cache
def _caller():
    with tempfile.TemporaryDirectory() as folder:
        source, library = ROOT / "tests/xla_caller.c", f"{folder}/caller.so"
        includes = [f"-I{ROOT}/python/ext", f"-I{jax.ffi.include_dir()}"]
        subprocess.run(["cc", "-shared", "-fPIC", *includes, source, "-o", library], check=True)
        call = ctypes.CDLL(library).call
    pointer, integer = ctypes.c_void_p, ctypes.c_int
    call.argtypes = [
        pointer,
        ctypes.c_int64,
        ctypes.c_int64,
        integer,
        integer,
        pointer,
        pointer,
        integer,
    ]
    call.restype = ctypes.c_char_p
    return call


def _handler():
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(ti._core.xla_handler(), None)


class Program:
    """A function that makes one call of an operator."""

    def __init__(self, platform, function, *args):
        self.lowered = jax.jit(function).trace(*args).lower(lowering_platforms=(platform,))
        found = re.search(r"key = (\d+)(?: : i64, mapped = (\d+))?", self.lowered.as_text())
        self.key, self.mapped = map(int, found.groups(0))

    def call(self, operands, results, stream=None, device=0):
        """Each buffer is (address, an array like it). Returns the error's text, or None."""
        words = []
        for address, like in (*operands, *results):
            words += [DTYPES.index(like.dtype.name) + 1, address, like.ndim, *like.shape]
        table = np.array(words, np.int64)
        counts = len(operands), len(results)
        error = _caller()(
            _handler(), self.key, self.mapped, *counts, table.ctypes.data, stream, device
        )
        return error and error.decode()
