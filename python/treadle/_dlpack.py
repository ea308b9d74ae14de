"""Sharing arrays with other libraries through DLPack. A stream of 0 is CUDA's default one."""

import functools
import sys
import warnings
from typing import Any

import numpy as np

from . import _core, _recording

HOST, CUDA, MANAGED = 1, 2, 13
# DLPack forbids 0 as a stream, and has these instead.
DEFAULT_STREAM, NO_STREAM = 1, -1

# Taichi's programs count on any call taking a tensor that requires a gradient, and giving it one.
as_in_taichi = False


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
READ_ONLY = ("jax", "jaxlib")  # Whatever their capsules say.


@functools.lru_cache
def _library_of(array_type: type) -> str:
    packages = (base.__module__.partition(".")[0] for base in array_type.__mro__)
    library = next((name for name in packages if name in STREAMS or name in READ_ONLY), "")
    if library == "torch":
        _admit_tensors(sys.modules["torch"])
    return library


def _admit_tensors(torch: Any) -> None:
    """From now on a call reads plain tensors in C, if this PyTorch has DLPack's table for that."""
    _core.admit_tensors(
        getattr(torch.Tensor, "__dlpack_c_exchange_api__", None),
        (torch.Tensor, torch.nn.Parameter),
        torch.autograd.forward_ad,
        lambda: as_in_taichi or torch.is_grad_enabled(),
        torch._C._increment_version,  # Its public wrapper would add a tenth to a call.
    )


def detached(tensor: Any) -> Any:
    """The same memory. The `detach` of a subclass may give a copy, where writes would be lost."""
    return sys.modules["torch"].Tensor.detach(tensor)


def grad_of_tensor(tensor: Any) -> Any:
    if tensor.is_leaf:
        return tensor.grad
    with warnings.catch_warnings(action="ignore"):  # That autograd would not have filled it in.
        return tensor.grad


def ensure_grad(tensor: Any) -> Any:
    if grad_of_tensor(tensor) is None:
        tensor.grad = sys.modules["torch"].zeros_like(tensor)
    return tensor.grad


def _values_of_tensor(tensor: Any) -> Any:
    """Autograd does not see a kernel, so a tensor is taken only where no derivative is expected."""
    if tensor.is_neg():
        raise BufferError(
            "PyTorch has yet to negate it, which DLPack cannot say; call resolve_neg()"
        )
    torch = sys.modules["torch"]
    has_tangent = torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
    is_watched = torch.is_grad_enabled() and not (as_in_taichi or _recording.current)
    if has_tangent or (tensor.requires_grad and is_watched):
        raise BufferError(
            "it requires a gradient, which would not pass through the kernel; call the kernel in "
            "a torch.autograd.Function or under torch.no_grad(), or pass tensor.detach()"
        )
    if as_in_taichi and tensor.requires_grad and tensor._base is None:
        ensure_grad(tensor)
    return detached(tensor) if tensor.requires_grad else tensor


def note_write(array: Any) -> None:
    """Raises the version of a tensor, or of the one that a NumPy array is a view of, so that
    autograd refuses to go on with the values that it saved."""
    while isinstance(array, np.ndarray):
        array = array.base
    if _library_of(array.__class__) == "torch":
        sys.modules["torch"].autograd.graph.increment_version(array)


def borrow(array: Any, takes_complex: bool = False) -> _core.View:
    """A view of another library's array, which is ready for work on the view's stream."""
    library = _library_of(array.__class__)
    on_write = None
    if library == "torch":
        array = _values_of_tensor(array)
        on_write = functools.partial(note_write, array)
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
    # An old capsule cannot say that it is read-only, so it is written only if we know its library.
    is_mutable = library in STREAMS
    return _core.borrow(capsule, library in READ_ONLY, is_mutable, stream, takes_complex, on_write)


def hand_over(stream: int | None) -> None:
    """Makes a consumer's stream wait for all kernels so far."""
    if stream is not None and (stream == 0 or stream < NO_STREAM):
        raise ValueError(f"{stream} is not a stream in DLPack; the default one is 1")
    if stream != NO_STREAM:
        _core.hand_over(0 if stream is None or stream == DEFAULT_STREAM else stream)
