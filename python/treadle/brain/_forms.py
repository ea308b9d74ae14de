"""A form is one use of a matrix: a layout, the side to compute, and the side that holds events."""

import functools
from typing import Any

import treadle as ti

from . import _loops
from ._loops import COLUMNS, DATA, ROWS

SIDE_NAMES = {DATA: "data", ROWS: "rows", COLUMNS: "columns"}
LOOP_NAMES = {DATA: "correlate", ROWS: "gather", COLUMNS: "scatter"}

# A malformed matrix must be an error, whatever the program's own kernels have opted for.
Checked = ti.types.ndarray(boundary="check")


class Form:
    """Its kernel takes the two other sides in order, then the index arrays, then the result.

    With `spread`, each row has a column side to itself, which makes that side the dense matrix.
    With `bounded`, one more index array holds the bounds of the weights that are changed.
    """

    _treadle_constant = True

    def __init__(
        self, layout: Any, result: int, events: int | None, spread: bool, bounded: bool
    ) -> None:
        self.layout, self.result, self.events = layout, result, events
        self.spread, self.bounded = spread, bounded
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
        return ti.kernel_from_source(text, {"Checked": Checked, "bound": (loop, self)})


@functools.cache
def form_of(
    layout: Any, result: int, events: int | None, spread: bool = False, bounded: bool = False
) -> Form:
    return Form(layout, result, events, spread, bounded)
