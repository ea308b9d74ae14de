"""Sharing arrays with other libraries through DLPack. A stream of 0 is CUDA's default one."""

import functools
import sys
from typing import Any

from . import _core

HOST, CUDA, MANAGED = 1, 2, 13
# DLPack forbids 0 as a stream, and has these instead.
DEFAULT_STREAM, NO_STREAM = 1, -1


def _stream_of_torch() -> int:
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    # Asking for the stream would start CUDA in a program that uses PyTorch only on the CPU.
    return int(cuda.current_stream(0).cuda_stream) if cuda and cuda.is_initialized() else 0


def _stream_of_cupy() -> int:
    cuda = getattr(sys.modules.get("cupy"), "cuda", None)
    return int(cuda.get_current_stream(0).ptr) if cuda else 0


def current_stream() -> int:
    return _stream_of_torch() or _stream_of_cupy()


def meet_current_stream() -> None:
    """Orders our work with the caller's, which may be using an array that we lent."""
    if stream := current_stream():
        _core.hand_over(stream)


STREAMS = {"torch": _stream_of_torch, "cupy": _stream_of_cupy}
# JAX's arrays are immutable, but its capsules are of the old kind, which cannot say so.
READ_ONLY = ("jax", "jaxlib")


@functools.lru_cache
def _library_of(array_type: type) -> str:
    packages = (base.__module__.partition(".")[0] for base in array_type.__mro__)
    return next((name for name in packages if name in STREAMS or name in READ_ONLY), "")


def borrow(array: Any, takes_complex: bool = False) -> _core.View:
    """A view of another library's array, which is ready for work on the view's stream."""
    library = _library_of(array.__class__)
    if library == "torch" and array.is_neg():
        raise BufferError(
            "PyTorch has yet to negate it, which DLPack cannot say; call resolve_neg()"
        )
    kind, number = array.__dlpack_device__()
    stream, keywords = 0, {}
    if kind in (CUDA, MANAGED):
        if number != 0:
            raise BufferError(f"it is on CUDA device {number}, and kernels run on device 0")
        stream = STREAMS.get(library, current_stream)()
        # A library's own stream needs no ordering with itself, and PyTorch takes 9 us over it.
        keywords["stream"] = NO_STREAM if library in STREAMS else stream or DEFAULT_STREAM
    try:
        capsule = array.__dlpack__(max_version=(1, 0), **keywords)
    except TypeError:  # A producer from before version 1.
        capsule = array.__dlpack__(**keywords)
    return _core.borrow(capsule, library in READ_ONLY, stream, takes_complex)


def hand_over(stream: int | None) -> None:
    """Makes a consumer's stream wait for all kernels so far."""
    if stream is not None and (stream == 0 or stream < NO_STREAM):
        raise ValueError(f"{stream} is not a stream in DLPack; the default one is 1")
    if stream != NO_STREAM:
        _core.hand_over(0 if stream is None or stream == DEFAULT_STREAM else stream)
