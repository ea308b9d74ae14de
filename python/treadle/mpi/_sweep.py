"""Runs a stencil on the interior of each block while the ghost layers are on their way."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from mpi4py import MPI

from ._array import Array
from ._blocks import Blocks, Box, Shape, piece
from ._job import rank

# MPI moves a large message only while it is being called, so a large interior is done in slabs.
SLAB_ELEMENTS, MOST_SLABS = 1 << 18, 4


class Origin:
    def __repr__(self) -> str:
        return "mpi.ORIGIN"


ORIGIN = Origin()


class Window(NamedTuple):
    box: Box  # Some owned elements, and a margin as deep as the ghost layers.
    origin: Shape  # The index in the whole array of its first element.


@functools.lru_cache
def _windows(blocks: Blocks) -> tuple[list[Window], list[Window]]:
    """Those that need no message, and the rest."""
    interior, rim = blocks.interior_and_rim(rank)

    def elements(box: Box) -> int:
        return math.prod(span.stop - span.start for span in box)

    def around(box: Box) -> Window:
        each = list(zip(box, blocks.ghost, blocks.block_of(rank), strict=True))
        return Window(
            tuple(slice(span.start, span.stop + 2 * g) for span, g, _ in each),
            tuple(block.start + span.start - g for span, g, block in each),
        )

    rim = list(filter(elements, rim))
    count = min(elements(interior) // SLAB_ELEMENTS + 1, MOST_SLABS) if rim else 1
    start, stop = interior[0].start, interior[0].stop
    cuts = (piece(stop - start, count, k) for k in range(count))
    slabs = [(slice(start + cut.start, start + cut.stop), *interior[1:]) for cut in cuts]
    return list(map(around, filter(elements, slabs))), list(map(around, rim))


def _part(value: Any, window: Window) -> Any:
    if isinstance(value, Array):
        return value.data[window.box]
    return window.origin if value is ORIGIN else value


def sweep(
    kernel: Callable[..., Any],
    /,
    *args: Any,
    exchange: Array | Iterable[Array] | None = None,
    **keywords: Any,
) -> list[Any]:
    """Exchanges the ghost layers, and calls `kernel` on windows that cover this rank's block once.

    Each `Array` among the arguments is replaced by a view, of which the kernel must update all but
    a margin as deep as the ghost layers. By default all of them are exchanged. Returns the results
    of the calls.
    """
    arrays = [value for value in (*args, *keywords.values()) if isinstance(value, Array)]
    exchanged = set(
        arrays if exchange is None else [exchange] if isinstance(exchange, Array) else exchange
    )
    if not arrays or not all(isinstance(each, Array) for each in exchanged):
        raise TypeError("sweep needs an mpi.Array among the arguments, and exchanges nothing else")
    blocks = arrays[0]._blocks
    if any(each._blocks != blocks for each in (*arrays[1:], *exchanged)):
        raise ValueError("the arrays of a sweep must have the same shape, ghost, periodic and grid")

    def call(window: Window) -> Any:
        named = {name: _part(value, window) for name, value in keywords.items()}
        return kernel(*[_part(value, window) for value in args], **named)

    early, late = _windows(blocks)
    results: list[Any] = []
    requests = []
    with contextlib.ExitStack() as stack:
        # Messages are matched in order, so all ranks must take the arrays in the same one.
        for array in sorted(exchanged, key=lambda each: each._number):
            requests += stack.enter_context(array.exchanging())
        for window in early:
            if results:
                MPI.Request.Testall(requests)
            results.append(call(window))
    return results + [call(window) for window in late]
