"""Finds the gradient or the dual that goes with each array of a call. And `kernel.grad`."""

import sys
from collections.abc import Callable
from typing import Any

from . import _dlpack, _recording, types
from ._core import Kernel, Launch, View
from ._field import Field
from ._storage import Array, Storage


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def gradient_of_tensor(tensor: Any, find: Callable[[Any], Any], follows_views: bool) -> Any:
    """A view such as `x[t]` is soon gone, so its gradient is the same view of that of `x`."""
    base = tensor._base
    if (
        follows_views
        and base is not None
        and base.requires_grad
        and _dlpack.grad_of_tensor(tensor) is None
    ):
        whole = find(base)
        if whole.stride() == base.stride() and whole.storage_offset() == base.storage_offset():
            return tensor._view_func(whole)
        raise RuntimeError(
            "a view of a tensor has no gradient of its own, and that of the whole tensor is laid "
            "out differently; pass the whole tensor, or set its .grad to None"
        )
    return find(tensor)


def partner_of(source: Any, name: str) -> Any:
    """The "grad" or the "dual" of an argument, or None for a constant."""
    if isinstance(source, Array):
        return source._derivative(name)
    if name == "grad" and is_tensor(source) and source.requires_grad:
        # In a torch.autograd.Function, the caller hands the view's gradient on to the whole.
        return gradient_of_tensor(
            source, _dlpack.ensure_grad, sys.modules["torch"].is_grad_enabled()
        )
    return None


def has_partner(source: Any, name: str) -> bool:
    if is_tensor(source):
        return name == "grad" and source.requires_grad
    return partner_of(source, name) is not None


def require_constant(array: Any, name: str) -> None:
    """For a library that no derivative passes through, and which may write the array unseen."""
    if not (recorder := _recording.current):
        return
    if recorder.differentiates(array):
        raise RuntimeError(
            f"{name} has a derivative, which would not pass through this function; call it in one "
            "that is marked ti.ad.grad_replaced or ti.ad.no_grad"
        )
    if isinstance(array, Array):
        recorder.lend(array._storage)


def view_of(partner: Any) -> View:
    return partner._storage if isinstance(partner, Array) else _dlpack.borrow(partner)


def view_of_member(argument: Any, member: tuple[int, str, str, str]) -> View:
    """For `x.grad` or `x.dual` in a kernel, where `x` is a parameter."""
    _, name, kernel, parameter = member
    partner = partner_of(argument, name)
    if partner is None and name == "grad" and is_tensor(argument):
        partner = argument.grad
    if partner is None and isinstance(argument, Field) and argument.dtype.dtype.kind != "f":
        partner = getattr(argument, name)  # A member of a struct, whose other members have one.
    if partner is None:
        raise TypeError(f"{kernel}(): argument '{parameter}' has no {name}")
    own = argument._storage._layout if isinstance(argument, Array) else None
    view = view_of(partner)
    if own and own[:2] != view._layout[:2]:  # PyTorch checks its own.
        raise TypeError(f"{kernel}(): the {name} of '{parameter}' has another type or shape")
    return view


def constant_places(launch: Launch) -> tuple[int, ...]:
    """Those of the parameters that are annotated `needs_grad=False`."""
    annotations = launch.kernel._source.annotations
    names = {
        name
        for name, kind in annotations.items()
        if isinstance(kind, types.NdarrayType) and kind.needs_grad is not None
        if not kind.needs_grad
    }
    return tuple(
        place for place, name in enumerate(launch.names) if name.partition(".")[0] in names
    )


def partners_in(launch: Launch, name: str) -> dict[int, Any]:
    constants = constant_places(launch)
    return {
        place: partner
        for place, (source, argument) in enumerate(
            zip(launch.sources, launch.arguments, strict=True)
        )
        if argument is not None and place not in constants
        if (partner := partner_of(source, name)) is not None
    }


def settled(kernel: Kernel, args: tuple[Any, ...], keywords: dict[str, Any]) -> Launch:
    """The call, for which tensors may require gradients."""
    if not any(map(is_tensor, (*args, *keywords.values()))):
        return kernel._launch(*args, **keywords)
    with sys.modules["torch"].no_grad():
        return kernel._launch(*args, **keywords)


def passes_gradients_on(launch: Launch) -> bool:
    """Whether each result has a gradient for `kernel.grad`, and is in no graph of autograd's."""
    floats = [launch.sources[i] for i in launch.writes if _holds_floats(launch.sources[i])]
    return bool(floats) and all(
        each.is_leaf and each.requires_grad if is_tensor(each) else partner_of(each, "grad")
        for each in floats
    )


def _holds_floats(array: Any) -> bool:
    kind = getattr(array, "dtype", float)
    return "int" not in str(getattr(kind, "dtype", kind))


def clear_part(storage: Storage, where: _recording.Subscript) -> None:
    if not where:
        storage.fill(0)
    elif all(isinstance(index, int) and index >= 0 for index in where):
        storage.set(where, 0)
    else:
        storage.set_box(where, 0)


class Adjoint:
    """`kernel.grad`. Given a call's arguments, it adds to the gradients of what that call read."""

    def __init__(self, kernel: Kernel, *bound: Any) -> None:
        self._kernel, self._bound = kernel, bound

    def __call__(self, *args: Any, **keywords: Any) -> None:
        adjoint = self._launch(args, keywords)
        for source in adjoint.sources:
            if getattr(getattr(source, "_storage", None), "marks_cells", False):
                _recording.unrecorded(source.fill, 1)  # Not the cells that the adjoint activates.
        if _recording.current:
            _recording.current.run_adjoint(adjoint)
        else:
            adjoint()

    def bound_to(self, owner: Any) -> "Adjoint":
        return Adjoint(self._kernel, owner)

    def explain(self, *args: Any, **keywords: Any) -> str:
        """As `kernel.explain`, for the loops of the adjoint."""
        return self._launch(args, keywords).show(None)

    def inspect(self, *args: Any, stage: str = "ir", **keywords: Any) -> str:
        """As `kernel.inspect`, for the adjoint."""
        return self._launch(args, keywords).show(str(stage))

    def _launch(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Launch:
        token = _recording.in_adjoint.set(True)
        try:
            launch = settled(self._kernel, (*self._bound, *args), keywords)
        finally:
            _recording.in_adjoint.reset(token)
        return launch.reverse(partners_in(launch, "grad"), state="after")

    def __repr__(self) -> str:
        return f"<the adjoint of the kernel {self._kernel._source.function.__name__}>"
