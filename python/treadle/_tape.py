"""`ti.ad.Tape`. What it records, and how it goes back, is in python/ext/tape.h."""

import contextlib
import functools
import math
import sys
from collections.abc import Sequence
from typing import Any, Self

from . import _copies, _core, _dlpack, _followed, _partners, _recording, _rule_writes
from ._field import Field
from ._followed import Followed
from ._gradient_check import GradientCheck, assign, values_in
from ._recording import Action, Subscript
from ._snode import all_fields
from ._sparse.storage import SparseStorage
from ._storage import Array, Storage

# The values of Recording.treatment.
DIFFERENTIATED, REPLACED, LEFT_OUT = range(3)


def clear(derivative: Array) -> None:
    storage = derivative._storage
    if _recording.current or not isinstance(storage, Storage) or storage.memory.on_device:
        derivative.fill(0)
    elif storage.address == storage.memory.address:  # The others are components of that one.
        _core.Recording.zero(storage.address, storage.memory.size)


def clear_all(name: str) -> None:
    """Zeroes the "grad" or the "dual" of every field. One that has no memory yet starts at zero."""
    for field in list(all_fields):
        derivative = vars(field).get(name)
        if isinstance(derivative, Field) and "_storage" in vars(derivative):
            clear(derivative)


def default_memory_limit() -> int:
    """Half of what the system could give without swapping."""
    with open("/proc/meminfo", encoding="ascii") as lines:
        sizes = dict(line.split()[:2] for line in lines)
    return int(sizes["MemAvailable:"]) * 1024 // 2


def _box_around(where: Subscript, shape: tuple[int, ...]) -> list[tuple[int, int]]:
    box = [(0, extent) for extent in shape]
    for axis, index in enumerate(where):
        if isinstance(index, slice):
            taken = range(shape[axis])[index]
            box[axis] = (
                (min(taken[0], taken[-1]), max(taken[0], taken[-1]) + 1) if taken else (0, 0)
            )
        elif isinstance(index, int):
            box[axis] = (index % shape[axis], index % shape[axis] + 1)
        else:
            break
    return box


class Tape:
    """Records the kernels that run inside its `with`, and then takes the gradient of `loss`.

    Entry zeroes the loss and, unless `clear_gradients` is false, the gradients. With no loss, set
    the gradients of the results after the `with`, and call `grad()`. The values that are saved for
    the way back take at most `memory_limit` bytes. `grad_check` lists arrays whose gradients are
    compared with finite differences. `validation` changes nothing, as there is no rule to break.
    """

    def __init__(
        self,
        loss: Any = None,
        clear_gradients: bool = True,
        validation: bool = False,
        grad_check: Sequence[Any] | None = None,
        memory_limit: int | None = None,
    ) -> None:
        if memory_limit is not None and not memory_limit >= 0:
            raise ValueError(f"memory_limit is a number of bytes, so it cannot be {memory_limit}")
        if grad_check and (loss is None or not isinstance(grad_check, list | tuple)):
            raise TypeError("grad_check takes a list of arrays, and needs a loss")
        self.loss, self.clear_gradients, self.validation = loss, clear_gradients, validation
        limit = -1 if memory_limit is None else int(min(memory_limit, sys.maxsize // 2))
        self._partners = _Partners(clear_gradients, loss)
        self._log = _core.Recording(limit, self._partners.find)
        self._check = GradientCheck(loss, grad_check) if grad_check else None
        self._opened = contextlib.ExitStack()
        self._was_entered = self._is_waiting = False

    @property
    def peak_memory(self) -> int:
        """The most bytes that it has held at once, in saved values and checkpoints."""
        return self._log.most_held

    def __enter__(self) -> Self:
        if self._was_entered:
            raise RuntimeError("a Tape can be entered only once")
        _recording.require_none_open()
        if self.loss is not None:
            _require_loss(self.loss)
            _fill(self.loss, 0)
        if self.clear_gradients:
            clear_all("grad")
        self._was_entered = True
        interceptor = self._check.watching(self._log) if self._check else self._log
        self._opened.enter_context(_recording.recording(self, interceptor))
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self._opened.close()
        self._is_waiting = kind is None
        if kind is not None:
            self._finish()
        elif self.loss is not None:
            self.grad()
        else:  # Until grad() is called, any array may change unseen.
            self._log.lend(0, 2**64 - 1)

    def grad(self) -> None:
        """Goes back along the tape. The end of the `with` does this, if there is a loss."""
        if not self._is_waiting:
            raise RuntimeError("a Tape takes its gradient once, after its `with` has ended")
        _recording.require_none_open()
        self._is_waiting = False
        try:
            _followed.require_none_lost(self)
            if self.loss is not None:
                _fill(self._partners.of(self.loss), 1)
            try:
                self._log.reverse()
            finally:
                self._log.restore()
            if self._check:
                self._check.compare()
        finally:
            self._finish()

    def _finish(self) -> None:
        self._log.clear()
        self._partners.add_earlier_gradients()
        self._check = None

    # ---- As a _recording.Recorder ----

    def copy(self, target: Array, source: Any) -> None:
        _copies.copy(target, source)

    def write(self, array: Array, where: Subscript, action: Action) -> None:
        storage = array._storage
        if isinstance(storage, SparseStorage):
            storage.tree.use()  # The tape knows an array by its address.
        gradient = self._partners.of(array) if self._log.treatment == DIFFERENTIATED else None
        adjoint = gradient and functools.partial(_partners.clear_part, gradient._storage, where)
        if self._check:
            action = self._check.watching_write(storage, where, action)
        self._log.write(storage, _box_around(where, storage.shape), action, adjoint)

    def differentiates(self, array: Any) -> bool:
        return self._log.treatment == DIFFERENTIATED and _partners.has_partner(array, "grad")

    def read(self, array: Array, index: Subscript, number: Followed) -> None:
        gradient = self._partners.of(array)._storage

        def add_to_element() -> None:
            if number.change:
                gradient.set(index, gradient.get(index) + number.change)

        self._log.add_rule(add_to_element)

    def combine(self, result: Followed, terms: list[tuple[Followed, float]]) -> None:
        def add_to_operands() -> None:
            for operand, slope in terms if result.change else ():
                operand.change += slope * result.change

        self._log.add_rule(add_to_operands)

    def store(self, array: Array, index: Subscript, number: Followed) -> None:
        gradient = self._partners.of(array)._storage

        def take_from_element() -> None:
            number.change += gradient.get(index)

        self._log.add_rule(take_from_element)
        if self._check:
            raise RuntimeError(
                "grad_check cannot repeat Python code that computes with the elements of arrays; "
                "do that in a kernel"
            )

    def lend(self, storage: Storage) -> None:
        self._log.lend(storage.memory.address, storage.memory.size)

    def call_rule(self, action: Action, rule: Action | None) -> Any:
        if self._log.treatment != DIFFERENTIATED:
            return action()
        self._log.treatment = REPLACED if rule else LEFT_OUT
        try:
            result = action()
        finally:
            self._log.treatment = DIFFERENTIATED
        if rule:
            self._log.add_rule(_rule_writes.undoing(rule, self._log, _save))
        return result

    def run_adjoint(self, launch: _core.Launch) -> None:
        if self._log.treatment == DIFFERENTIATED:
            raise RuntimeError(
                "a Tape cannot differentiate kernel.grad; call it in a function that is marked "
                "ti.ad.grad_replaced or ti.ad.no_grad"
            )
        (self._check.watching(self._log) if self._check else self._log)(launch)


class _Partners:
    """Finds gradients for a tape, and clears those that `clear_all` cannot know of."""

    def __init__(self, clears: bool, loss: Any) -> None:
        self._clears, self._loss = clears, loss
        self._met: dict[int, Any] = {}
        self._earlier: list[tuple[Any, Any]] = []

    def _is_new(self, array: Any) -> bool:
        is_new = self._clears and id(array) not in self._met
        self._met[id(array)] = array
        return is_new

    def _fresh_grad(self, tensor: Any) -> Any:
        """What it had is added at the end. Until then it must not flow back with the rest."""
        earlier = _dlpack.grad_of_tensor(tensor)
        if self._is_new(tensor) and earlier is not None and tensor is not self._loss:
            self._earlier.append((tensor, earlier))
            tensor.grad = None
        return _dlpack.ensure_grad(tensor)

    def of(self, source: Any) -> Any:
        if _partners.is_tensor(source) and source.requires_grad:
            return _partners.gradient_of_tensor(source, self._fresh_grad, follows_views=True)
        gradient = _partners.partner_of(source, "grad")
        if gradient is not None and not isinstance(gradient, Field) and self._is_new(gradient):
            gradient._storage.fill(0)
        return gradient

    def find(self, source: Any) -> _core.View | None:
        gradient = self.of(source)
        return None if gradient is None else _partners.view_of(gradient)

    def add_earlier_gradients(self) -> None:
        for tensor, earlier in self._earlier:
            tensor.grad = earlier.add_(tensor.grad)
        self._earlier, self._met = [], {}


def _save(array: Any) -> Action:
    """Returns what puts its present values back."""
    storage = array._storage if isinstance(array, Array) else array
    if isinstance(storage, SparseStorage):  # Assigning all of it would activate every cell.
        box = (0,) * len(storage.shape), storage.shape
        return functools.partial(storage.restore, *box, storage.save(*box))
    return functools.partial(assign, storage, values_in(storage))


def _require_loss(loss: Any) -> None:
    if _partners.is_tensor(loss):
        size, has_gradient = loss.numel(), loss.requires_grad
    elif isinstance(loss, Array):
        size, has_gradient = math.prod(loss._storage.shape), loss._derivative("grad") is not None
    else:
        raise TypeError(f"the loss must be a field, a ti.ndarray or a tensor, not {loss!r}")
    if size != 1:
        raise RuntimeError(f"the loss of a Tape must have one element, but it has {size}")
    if not has_gradient:
        raise RuntimeError(
            "the loss has no gradient; make it of floats, with needs_grad=True or, for a tensor, "
            "requires_grad=True"
        )


def _fill(array: Any, value: float) -> None:
    if isinstance(array, Array):
        array.fill(value)
    else:
        _dlpack.detached(array).fill_(value)
