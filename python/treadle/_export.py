"""Exports kernels, and the fields that they use, as a JavaScript module."""

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import _core, _signature, types
from ._storage import Array


def export_webgpu(
    path: str | os.PathLike[str],
    kernels: Mapping[str, Callable[..., Any]],
    fields: Mapping[str, Array] | None = None,
) -> None:
    """Writes `path`, an ES module that runs these kernels on WebGPU, and its types beside it.

    A kernel may be a bound method, or a `functools.partial` that gives its first arguments. Those,
    and all that it captures, keep the values that they have now. JavaScript can read and write
    `fields` by their names.
    """
    path, fields = Path(path), fields or {}
    if path.suffix != ".js":
        raise ValueError(f"the name of the module must end in .js, not {path.name!r}")
    for name in (*kernels, *fields):
        if not (isinstance(name, str) and name.isidentifier()):
            raise ValueError(f"a kernel or a field needs a name like a variable's, not {name!r}")
    for name, field in fields.items():
        if not isinstance(field, Array):
            raise TypeError(f"'{name}' must be a field or a ti.ndarray of numbers, not {field!r}")
    _core.export_webgpu(
        os.fsencode(path.stem),
        os.fsencode(path.parent),
        tuple((name, *_call_of(name, kernel)) for name, kernel in kernels.items()),
        tuple((name, field._storage) for name, field in fields.items()),
    )


def _call_of(name: str, kernel: Any) -> tuple[_core.Kernel, tuple[Any, ...], int]:
    """The kernel itself, arguments for it, and how many scalars and arrays of those are fixed."""
    fixed: tuple[Any, ...] = ()
    while isinstance(kernel, functools.partial) and not kernel.keywords:
        kernel, fixed = kernel.func, kernel.args + fixed
    if not isinstance(kernel, _core.Kernel):
        raise TypeError(f"'{name}' must be a kernel, or a partial of one with no keywords")
    source = kernel._source
    code = source.function.__code__
    names = code.co_varnames[len(fixed) : code.co_argcount]
    samples = tuple(_sample(f"{name}(): '{each}'", source.annotation(each)) for each in names)
    return kernel, fixed + samples, _signature.count_parts(source, fixed)


def _sample(label: str, kind: Any) -> Any:
    """An argument that says nothing but its type."""
    if isinstance(kind, types.NdarrayType):
        if kind.dtype is None or kind.ndim is None or types.has_members(kind.dtype):
            raise TypeError(f"{label} must state its ndim, and a dtype of numbers")
        return np.zeros(
            (1,) * kind.ndim + (kind.element_shape or ()), types.resolve(kind.dtype).dtype
        )
    if kind is NotImplemented or isinstance(kind, types.Template):
        raise TypeError(f"{label} is a template, so functools.partial must give its value")
    if isinstance(kind, types.StructType):
        return {name: _sample(label, member) for name, member in kind.members.items()}
    return np.zeros(kind.shape, int) if isinstance(kind, types.MatrixType) else 0
