"""A form is one use of a matrix: a layout, the side to compute, and the side that holds events."""

import functools
from collections.abc import Sequence
from typing import Any

import treadle as ti

from . import _loops
from ._layouts import COO, CSR
from ._loops import COLUMNS, DATA, ONE_THREAD, ROWS, SHORT_ROWS, USUAL, WIDE_BATCH

SIDE_NAMES = {DATA: "data", ROWS: "rows", COLUMNS: "columns"}
LOOP_NAMES = {DATA: "correlate", ROWS: "gather", COLUMNS: "scatter"}

# Rows this short do not repay setting up vectors for each. With this few of them, other threads do
# not help, and a processor learns where each one's scalar loop ends.
FEW_ROWS, FEW_ENTRIES = 8192, 5
# The usual loop walks a row once for each vector of numbers, and between many walks the parts of
# the result that it reaches leave the cache. For events it masks each store, which is slow on AVX2.
NARROW_BATCH, NARROW_BATCH_OF_EVENTS = 128, 1

# A malformed matrix must be an error, whatever the program's own kernels have opted for.
Checked = ti.types.ndarray(boundary="check")


class Form:
    """Its kernel takes the two other sides in order, then the index arrays, then the result.

    With `spread`, each row has a column side to itself, which makes that side the dense matrix.
    With `bounded`, one more index array holds the bounds of the weights that are changed.
    The `manner` changes only the speed.
    """

    _treadle_constant = True

    def __init__(
        self, layout: Any, result: int, events: int | None, spread: bool, bounded: bool, manner: int
    ) -> None:
        self.layout, self.result, self.events = layout, result, events
        self.spread, self.bounded, self.manner = spread, bounded, manner
        self.operands = tuple(side for side in SIDE_NAMES if side != result)
        self.name = f"{'' if events is None else 'event_'}{layout.name}_{LOOP_NAMES[result]}"
        self.kernel = self._make_kernel()

    def __repr__(self) -> str:
        return self.name

    def _make_kernel(self) -> ti.Kernel:
        """The text only names the parameters, so that error messages can."""
        first, second, result = (SIDE_NAMES[side] for side in (*self.operands, self.result))
        index = [*self.layout.index_names, *["bounds"] * self.bounded]
        parameters = ", ".join(f"{name}: Checked" for name in (first, second, *index, result))
        given = "".join(f"{name}, " for name in index)
        text = f"""
            loop, form = bound  # The text's own names are quicker to guard than those it is given.
            def {self.name}({parameters}):
                loop(form, {first}, {second}, ({given}), {result})
        """
        loop = getattr(_loops, LOOP_NAMES[self.result])
        names = {"Checked": Checked, "bound": (loop, self), "_treadle_constant": True}
        kernel = ti.kernel_from_source(text, names)
        if self.manner != SHORT_ROWS or self.result != ROWS:
            return kernel
        schedule = kernel.schedule()
        schedule.vectorize("j", 1)
        scalar: ti.Kernel = schedule.build()
        return scalar


_form = functools.cache(Form)


def form_of(
    layout: Any, result: int, events: int | None, spread: bool = False, bounded: bool = False
) -> Form:
    return _form(layout, result, events, spread, bounded, USUAL)


def _manner_for(form: Form, inputs: Sequence[Any]) -> int:
    operand = inputs[1].shape
    if form.spread:  # Clearing the result is most of the work, and leaves it in one core's cache.
        return ONE_THREAD if form.layout in (CSR, COO) else USUAL
    if len(operand) == 2:
        narrow = NARROW_BATCH if form.events is None else NARROW_BATCH_OF_EVENTS
        return WIDE_BATCH if form.result == COLUMNS and operand[1] > narrow else USUAL
    if form.layout is not CSR or form.events == ROWS:  # A scan for events does better.
        return USUAL
    entries, rows = inputs[2].shape[0], inputs[3].shape[0] - 1
    return SHORT_ROWS if rows <= FEW_ROWS and entries <= FEW_ENTRIES * rows else USUAL


def fitted(form: Form, inputs: Sequence[Any], on_cpu: bool) -> Form:
    """The same form, in the manner that is fastest for inputs of these shapes."""
    if form.result == DATA or form.layout.is_dense:
        return form
    manner = _manner_for(form, inputs) if on_cpu else USUAL
    return _form(form.layout, form.result, form.events, form.spread, False, manner)
