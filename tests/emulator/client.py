"""Just enough of a CUDA client, over ctypes, to test the emulator without treadle."""

import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64

import numpy as np

from . import library


class CudaError(Exception):
    def __init__(self, code, text):
        super().__init__(text)
        self.code = code


def call(name, *arguments):
    """Integers travel as 64 bits, which suits handles, sizes and plain ints alike."""
    code = getattr(library(), name)(*(c_uint64(a) if type(a) is int else a for a in arguments))
    if code:
        text = c_char_p()
        library().cuGetErrorString(code, byref(text))
        raise CudaError(code, (text.value or b"").decode())


def get(name, *arguments, kind=c_uint64):
    """Calls a function that returns its result through its first parameter."""
    result = kind()
    call(name, byref(result), *arguments)
    return result.value


def _text_of(getter, program):
    size = c_size_t()
    call(getter + "Size", program, byref(size))
    text = ctypes.create_string_buffer(size.value)
    call(getter, program, text)
    return text.raw


def compile_source(source, *options):
    program = c_uint64(get("nvrtcCreateProgram", source.encode(), b"test.cu", 0, None, None))
    words = [option.encode() for option in ("--gpu-architecture=sm_90", *options)]
    try:
        code = library().nvrtcCompileProgram(program, len(words), (c_char_p * len(words))(*words))
        if code:
            raise CudaError(code, _text_of("nvrtcGetProgramLog", program).decode())
        return _text_of("nvrtcGetCUBIN", program)
    finally:
        call("nvrtcDestroyProgram", byref(program))


def load(source, *options, name="k"):
    module = get("cuModuleLoadData", compile_source(source, *options))
    return get("cuModuleGetFunction", module, name.encode())


def upload(array):
    address = get("cuMemAlloc_v2", array.nbytes)
    call("cuMemcpyHtoDAsync_v2", address, array.ctypes.data, array.nbytes, 0)
    call("cuStreamSynchronize", 0)
    return address


def download(address, count, dtype=np.int32, stream=0):
    array = np.empty(count, dtype)
    call("cuMemcpyDtoHAsync_v2", array.ctypes.data, address, array.nbytes, stream)
    call("cuStreamSynchronize", stream)
    return array


def launch(function, grid, block, *words, stream=0):
    """Passes one struct whose members are the given 64-bit words."""
    struct = (c_uint64 * 8)(*words)
    parameters = (c_uint64 * 1)(ctypes.addressof(struct))
    call("cuLaunchKernel", function, grid, 1, 1, block, 1, 1, 0, stream, parameters, None)


def attribute(function, number):
    return get("cuFuncGetAttribute", number, function, kind=c_int)
