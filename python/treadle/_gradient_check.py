"""`Tape(grad_check=...)`: repeats the recorded calls, and compares with central differences."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _copies, _dlpack, _partners
from ._core import Launch
from ._field import StructField
from ._recording import Action, Subscript
from ._storage import Array, Storage

TOLERANCE = 0.01
STEPS = 4.0 ** -np.arange(2, 16)  # The check passes if any of them agrees.


def values_in(array: Any) -> NDArray[Any]:
    if isinstance(array, Array | Storage):
        return array.to_numpy()
    return np.array(array.numpy(force=True) if _partners.is_tensor(array) else array)


def assign(array: Any, values: NDArray[Any]) -> None:
    if np.array_equal(values_in(array), values):  # It may be read-only.
        return
    if isinstance(array, Array | Storage):
        array.from_numpy(values)
    elif _partners.is_tensor(array):
        _dlpack.detached(array).copy_(array.new_tensor(values))
    else:
        np.asarray(array)[...] = values


def _leaves(arrays: Any) -> list[Any]:
    leaves = []
    for each in arrays:
        if isinstance(each, StructField):
            members = _leaves(each._fields.values())
            leaves += [member for member in members if member.dtype.dtype.kind == "f"]
        else:
            leaves.append(each)
    return leaves


class GradientCheck:
    def __init__(self, loss: Any, arrays: Sequence[Any]) -> None:
        self._loss, self._checked = loss, [each for each in _leaves(arrays) if each is not loss]
        for number, each in enumerate(self._checked):
            if _partners.partner_of(each, "grad") is None:
                raise ValueError(f"array {number} of grad_check has no gradient")
        self._actions: list[Action] = []
        self._at_entry: dict[int, tuple[Any, NDArray[Any]]] = {}

    def _meet(self, array: Any) -> None:
        if id(array) not in self._at_entry:
            self._at_entry[id(array)] = array, values_in(array)

    def watching(self, record: Callable[[Launch], Any]) -> Callable[[Launch], Any]:
        def watch(launch: Launch) -> Any:
            for place in launch.reads.keys() | launch.writes.keys():
                source, argument = launch.sources[place], launch.arguments[place]
                if isinstance(argument, Storage | Array):
                    source = argument
                self._meet(source)
                is_constant = not getattr(source, "requires_grad", False)
                if (
                    is_constant
                    and _copies.is_open(source)
                    and not isinstance(source, Storage | Array)
                ):
                    # Other libraries may change it unseen.
                    self._actions.append(functools.partial(assign, source, values_in(source)))
            self._actions.append(functools.partial(launch, quiet=True))
            return record(launch)

        return watch

    def watching_write(self, storage: Storage, where: Subscript, action: Action) -> Action:
        def watch() -> None:
            self._meet(storage)
            action()
            values = np.array(storage.viewed()[where])
            self._actions.append(functools.partial(storage.set_box, where, values))

        return watch

    def _restart(self) -> None:
        # Of views that overlap, the one that was met first has the oldest values.
        for array, values in reversed(self._at_entry.values()):
            assign(array, values)

    def _loss_after(self, array: Any, change: NDArray[Any]) -> float:
        self._restart()
        values = values_in(array)
        assign(array, (values + change).astype(values.dtype))
        for action in self._actions:
            action()
        return float(values_in(self._loss).item())

    def _least_error(self, array: Any, gradient: NDArray[Any]) -> float:
        direction = np.random.default_rng(0).uniform(0.5, 1.5, gradient.shape)
        # Signs like the gradient's keep its terms from cancelling.
        direction *= np.where(gradient < 0, -1, 1)
        slope = float(np.sum(gradient * direction))
        errors: list[float] = []
        for step in STEPS:
            above, below = (self._loss_after(array, s * direction) for s in (step, -step))
            estimate = (above - below) / (2 * step)
            if errors and above == below:  # The step is lost in rounding.
                break
            errors.append(abs(slope - estimate) / max(abs(slope), abs(estimate), 1e-300))
            if errors[-1] <= TOLERANCE:
                break
        return min(errors)

    def compare(self) -> None:
        arrays = [array for array, _ in self._at_entry.values()] + self._checked
        at_exit = [(array, values_in(array)) for array in arrays]
        gradients = [values_in(_partners.partner_of(each, "grad")) for each in self._checked]
        for each in self._checked:
            self._restart()
            self._meet(each)
        try:
            errors = list(map(self._least_error, self._checked, gradients))
        finally:
            for array, values in at_exit:
                assign(array, values)
        for number, error in enumerate(errors):
            if not error <= TOLERANCE:
                raise AssertionError(
                    f"the gradient of array {number} of grad_check differs from finite "
                    f"differences by {error:.1%}"
                )
