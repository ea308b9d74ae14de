"""Stand-ins for CuPy, PyTorch and JAX, which follow DLPack and use the emulator's streams.

Their streams do not wait for the default one, and the emulator runs work as late as it may. So any
missing wait gives stale data.
"""

import ctypes
import types
from ctypes import c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

import numpy as np
from emulator.client import call, download, get

NON_BLOCKING = 1
READ_ONLY, IS_COPY = 1, 2
Callback = ctypes.CFUNCTYPE(None, c_void_p)


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", ctypes.POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Legacy(ctypes.Structure):
    name = b"dltensor"
    _fields_ = (("tensor", Tensor), ("context", c_void_p), ("deleter", Callback))


class Versioned(ctypes.Structure):
    name = b"dltensor_versioned"
    _fields_ = (
        ("version", c_uint32 * 2),
        ("context", c_void_p),
        ("deleter", Callback),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


def _python(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_new_capsule = _python("PyCapsule_New", ctypes.py_object, c_void_p, c_char_p, Callback)
_is_named = _python("PyCapsule_IsValid", ctypes.c_int, c_void_p, c_char_p)
_pointer_in = _python("PyCapsule_GetPointer", c_void_p, c_void_p, c_char_p)

loans = {}  # What has been lent and not yet given back, by the tensor's address.
_delete = Callback(lambda address: loans.pop(address))


@Callback
def _delete_if_unused(capsule):
    for name in (Legacy.name, Versioned.name):
        if _is_named(capsule, name):
            _delete(_pointer_in(capsule, name))


def tensor_in(capsule):
    return Versioned.from_address(_pointer_in(id(capsule), Versioned.name)).tensor


def new_stream():
    return get("cuStreamCreate", NON_BLOCKING)


class DeviceArray:
    """Four i32 in the GPU's memory, after one of padding."""

    stream = 0  # The library's current one.
    flags, version, device, bits = 0, 1, (2, 0), 32

    def __init__(self, byte=0):
        self.base = get("cuMemAlloc_v2", 20)
        self.fill(byte)

    def __del__(self):
        # Like a pool of memory, it is used for something else at once.
        stream = new_stream()
        call("cuMemsetD8Async", self.base, 0x7F, 20, stream)
        call("cuStreamSynchronize", stream)

    def fill(self, byte):
        call("cuMemsetD8Async", self.base, byte, 20, self.stream)

    def read(self):
        return download(self.base + 4, 4, np.int32, self.stream).tolist()

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream, max_version):
        return self._lend(stream, Versioned((self.version, 0), flags=self.flags))

    def _lend(self, stream, managed):
        assert stream not in (0, None)
        event = get("cuEventCreate", 0)
        call("cuEventRecord", event, self.stream)
        if stream != -1:  # DLPack's word for no ordering.
            call("cuStreamWaitEvent", stream, event, 0)
        call("cuEventDestroy_v2", event)
        managed.tensor = Tensor(
            self.base, self.device, 1, 0, self.bits, 1, (c_int64 * 1)(4), None, 4
        )
        managed.deleter = _delete
        loans[ctypes.addressof(managed)] = managed, self
        return _new_capsule(ctypes.addressof(managed), managed.name, _delete_if_unused)


class OldDeviceArray(DeviceArray):
    def __dlpack__(self, stream):
        return self._lend(stream, Legacy())


def library(name):
    """A module with a class `Array`, which works on a stream of its own."""
    base = OldDeviceArray if name == "jaxlib" else DeviceArray
    members = {"__module__": name, "stream": new_stream(), "is_neg": lambda self: False}
    members |= {"requires_grad": False}
    array = type("Array", (base,), members)

    def current(device):
        return types.SimpleNamespace(ptr=array.stream, cuda_stream=array.stream)

    cuda = types.SimpleNamespace(
        is_initialized=lambda: True, current_stream=current, get_current_stream=current
    )
    no_dual = types.SimpleNamespace(tangent=None)
    autograd = types.SimpleNamespace(
        forward_ad=types.SimpleNamespace(unpack_dual=lambda tensor: no_dual),
        graph=types.SimpleNamespace(increment_version=lambda tensor: None),
    )
    return types.SimpleNamespace(
        Array=array,
        Tensor=array,
        cuda=cuda,
        autograd=autograd,
        is_grad_enabled=lambda: True,
        compiler=types.SimpleNamespace(is_dynamo_compiling=bool, is_compiling=bool),
        nn=types.SimpleNamespace(Parameter=array),
        _C=types.SimpleNamespace(_increment_version=None),
    )
