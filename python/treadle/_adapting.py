"""Gives a second chance to a call whose arguments the kernel cannot take as they are."""

import copy
import sys
from typing import Any

import numpy as np

from . import _dlpack, _partners, _recording, _records, types
from ._core import Kernel
from ._field import StructField
from ._function import Function
from ._signature import arguments_by_name
from ._storage import Array

Elements = tuple[tuple[str, Any], ...]  # Array parameters, each with the type of its elements.


def adapt(
    kernel: Kernel, args: tuple[Any, ...], keywords: Any
) -> tuple[Elements, Any, bool] | None:
    """The types that the annotations have yet to state, the arguments by position, and whether the
    extension can see those types for itself next time; or None if nothing can be adapted."""
    source = kernel._source
    given = arguments_by_name(source, args, keywords)
    values, elements = dict(given), []
    for name, value in given.items():
        kind = source.annotation(name)
        if kind is NotImplemented or isinstance(kind, types.Template):
            continue
        if not isinstance(kind, types.NdarrayType):
            _partners.require_constant(value, f"the array that is given for the number '{name}'")
            values[name] = _as_scalar(value)
        elif (element := _records.element_type(value)) is None:
            continue
        elif kind.element_shape and types.is_complex(element):
            values[name] = _records.as_pairs(value)
        elif kind.dtype is None and not kind.element_shape:
            elements.append((name, element))
    if not elements and all(values[name] is given[name] for name in given):
        return _for_gradients_by_hand(kernel, tuple(given.values()))
    are_visible = {isinstance(given[name], np.ndarray | StructField) for name, _ in elements}
    return tuple(elements), tuple(values.values()), are_visible == {True}


def _for_gradients_by_hand(
    kernel: Kernel, args: tuple[Any, ...]
) -> tuple[Elements, Any, bool] | None:
    """Tensors may require gradients in a call of the kind that `kernel.grad` is to follow."""
    torch = sys.modules.get("torch")
    tensors = [each for each in args if _partners.is_tensor(each) and each.requires_grad]
    if _recording.current or not (torch and tensors and torch.is_grad_enabled()):
        return None
    if not _partners.passes_gradients_on(_partners.settled(kernel, args, {})):
        return None
    return (), tuple(_detached(x) if any(x is t for t in tensors) else x for x in args), False


def _detached(tensor: Any) -> Any:
    """The kernel may use its `grad`."""
    detached = _dlpack.detached(tensor)
    detached.grad = _dlpack.grad_of_tensor(tensor)
    return detached


def _as_scalar(value: Any) -> Any:
    if getattr(value, "shape", None) != () or np.ma.is_masked(value):
        return value
    if isinstance(value, Array):
        return value if value.element_shape else value[None]
    if not hasattr(value, "__dlpack__") or type(value).__name__.endswith("Tracer"):
        return value
    if not isinstance(value, np.ndarray):
        _dlpack.borrow(value, takes_complex=True)  # It refuses a tensor that expects a gradient.
    return value.item()


def with_elements(source: Function, elements: Elements) -> Function:
    """The same kernel, with annotations that state these types."""
    made = copy.copy(source)
    made.annotations, made.history, made.splitters = dict(source.annotations), None, ()
    for name, element in elements:
        made.annotations[name] = annotation = copy.copy(source.annotation(name))
        annotation.dtype = element
    return made
