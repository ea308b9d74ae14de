"""`ti.ad.FwdMode`."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from . import _copies, _followed, _partners, _recording
from ._core import Launch
from ._followed import Followed
from ._ndarray import Ndarray
from ._recording import Action, Subscript
from ._storage import Array, Storage
from ._tape import clear_all


def _dual_of(array: Any, role: str) -> Array:
    if not isinstance(array, Array):
        raise TypeError(f"the {role} of FwdMode must be a field or a ti.ndarray, not {array!r}")
    dual: Array | None = _partners.partner_of(array, "dual")
    if dual is None:
        raise RuntimeError(f"the {role} has no dual; make it of floats, with needs_dual=True")
    return dual


class FwdMode:
    """Inside its `with`, kernels also work out how their results change as `param` moves by `seed`.

    That is left in each array's `dual`. `loss` is an array or a list of them. `seed` has a number
    for each scalar in `param`, and may be left out if there is only one.
    """

    def __init__(
        self,
        loss: Any,
        param: Any,
        seed: Sequence[float] | None = None,
        clear_gradients: bool = True,
    ) -> None:
        self.loss = list(loss) if isinstance(loss, list | tuple) else [loss]
        self.param, self.seed, self.clear_gradients = param, seed, clear_gradients
        self._opened = contextlib.ExitStack()
        self._met: dict[int, Array] = {}
        self._was_entered, self._is_left_out = False, False

    def _seeds(self, shape: tuple[int, ...]) -> Any:
        size = math.prod(shape)
        if self.seed is None and size != 1:
            raise RuntimeError(f"the param has {size} elements, so FwdMode needs a seed for each")
        seeds = np.array(1.0 if self.seed is None else self.seed, float)
        if seeds.size != size:
            raise ValueError(f"the param has {size} elements, but the seed has {seeds.size}")
        return seeds.reshape(shape)

    def __enter__(self) -> Self:
        if self._was_entered:
            raise RuntimeError("a FwdMode can be entered only once")
        _recording.require_none_open()
        duals = [_dual_of(self.param, "param"), *(_dual_of(each, "loss") for each in self.loss)]
        seeds = self._seeds(duals[0]._storage.shape)
        if self.clear_gradients:
            clear_all("dual")
        for each in duals:
            self._meet(each)
        duals[0].from_numpy(seeds)
        self._was_entered = True
        self._opened.enter_context(_recording.recording(self, self._run))
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self._opened.close()
        self._met.clear()
        if not any(each is self.param for each in self.loss):  # Or its dual is now a result.
            self.param.dual.fill(0)
        if kind is None:
            _followed.require_none_lost(self)

    def _meet(self, dual: Array) -> None:
        """`clear_all` knows only of fields."""
        if self.clear_gradients and isinstance(dual, Ndarray) and id(dual) not in self._met:
            self._met[id(dual)] = dual
            dual._storage.fill(0)

    def _run(self, launch: Launch) -> Any:
        duals = {} if self._is_left_out else _partners.partners_in(launch, "dual")
        for each in duals.values():
            self._meet(each)
        return launch.forward(duals)() if duals else launch()

    # ---- As a _recording.Recorder ----

    def copy(self, target: Array, source: Any) -> None:
        _copies.copy(target, source)

    def write(self, array: Array, where: Subscript, action: Action) -> None:
        action()
        if not self._is_left_out and (dual := _partners.partner_of(array, "dual")):
            self._meet(dual)
            _partners.clear_part(dual._storage, where)

    def differentiates(self, array: Any) -> bool:
        return not self._is_left_out and _partners.has_partner(array, "dual")

    def read(self, array: Array, index: Subscript, number: Followed) -> None:
        dual = _dual_of(array, "array")
        self._meet(dual)
        number.change = dual._storage.get(index)

    def combine(self, result: Followed, terms: list[tuple[Followed, float]]) -> None:
        result.change = sum(slope * operand.change for operand, slope in terms if operand.change)

    def store(self, array: Array, index: Subscript, number: Followed) -> None:
        _dual_of(array, "array")._storage.set(index, number.change)

    def lend(self, storage: Storage) -> None:
        """Nothing is needed later, so a write that is not seen does no harm."""

    def call_rule(self, action: Action, rule: Action | None) -> Any:
        """A rule is for reverse mode, so the function's own kernels are differentiated."""
        was_left_out, self._is_left_out = self._is_left_out, self._is_left_out or not rule
        try:
            return action()
        finally:
            self._is_left_out = was_left_out

    def run_adjoint(self, launch: Launch) -> None:
        if not self._is_left_out:
            raise RuntimeError(
                "a FwdMode cannot differentiate kernel.grad; call it in a function that is marked "
                "ti.ad.no_grad"
            )
        launch()
