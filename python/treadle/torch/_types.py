"""The shapes and types of tensors, in the terms that a kernel is bound in."""

import functools
from typing import Any, NamedTuple

import numpy as np
import torch

from .._settings import CPU, CUDA

ARCHES = {"cpu": CPU, "cuda": CUDA}


class Like(NamedTuple):
    shape: tuple[Any, ...]
    dtype: Any


@functools.cache
def numpy_type(dtype: torch.dtype) -> Any:
    """The type itself if NumPy lacks it, for whoever refuses it to name."""
    name = str(dtype).removeprefix("torch.")
    return np.dtype(name) if hasattr(np, name) else dtype


def torch_type(dtype: Any) -> Any:
    return (
        dtype if isinstance(dtype, torch.dtype) else getattr(torch, np.dtype(dtype).type.__name__)
    )


def example_of(extent: Any) -> int:
    """To ask for the value of a symbolic extent would make `torch.compile` specialise on it."""
    return extent if isinstance(extent, int) else extent.node.hint or 1


def item_like(value: Any, batch_rank: int = 0) -> Like:
    return Like(tuple(map(example_of, value.shape[batch_rank:])), numpy_type(value.dtype))


def device_of(tensors: Any) -> torch.device:
    """As in PyTorch's own operators, a number may stay on the host."""
    return next((each.device for each in tensors if not each.is_cpu), HOST)


HOST = torch.device("cpu")
