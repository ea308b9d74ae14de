"""How an index space is cut into blocks. This is arithmetic alone, with no communication."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Shape = tuple[int, ...]
Box = tuple[slice, ...]


def piece(extent: int, pieces: int, index: int) -> slice:
    """The pieces differ in length by one at most."""
    return slice(extent * index // pieces, extent * (index + 1) // pieces)


def _grids(ranks: int, axes: int) -> Iterator[Shape]:
    """Those that cut earlier axes come first, as their faces are contiguous."""
    if axes == 1:
        yield (ranks,)
        return
    for first in range(ranks, 0, -1):
        if ranks % first == 0:
            yield from ((first, *rest) for rest in _grids(ranks // first, axes - 1))


def choose_grid(
    shape: Shape, ghost: Shape, periodic: Shape, ranks: int, asked: Shape | None
) -> Shape:
    """Of those in which a block can fill its neighbours' ghosts, the one with least to exchange."""

    def fits(grid: Shape) -> bool:
        each = zip(shape, grid, ghost, periodic, strict=True)
        return all(n // p >= max(g if p > 1 or wraps else 0, 1) for n, p, g, wraps in each)

    def surface(grid: Shape) -> int:
        each = zip(shape, grid, ghost, periodic, strict=True)
        return sum(
            g * (p - 1 + (wraps and p > 1)) * (math.prod(shape) // n) for n, p, g, wraps in each
        )

    if asked is not None and (math.prod(asked) != ranks or min(asked) < 1):
        raise ValueError(f"a grid of {asked} does not have one block for each of {ranks} ranks")
    grids = list(filter(fits, _grids(ranks, len(shape)) if asked is None else [asked]))
    if not grids:
        raise ValueError(
            f"shape {shape} cannot be cut into {asked or ranks} blocks, none of them empty or "
            f"thinner than the ghost layers {ghost}"
        )
    return min(grids, key=surface)


class Border(NamedTuple):
    """What is exchanged with one neighbour. The boxes index the block with its ghosts."""

    neighbour: int
    sent: Box
    received: Box
    sent_tag: int  # Two ranks may be neighbours in several directions.
    received_tag: int


@dataclass(frozen=True)
class Blocks:
    shape: Shape
    ghost: Shape
    periodic: Shape
    grid: Shape

    def place_of(self, rank: int) -> Shape:
        return tuple(map(int, np.unravel_index(rank, self.grid)))

    def block_of(self, rank: int) -> Box:
        return tuple(map(piece, self.shape, self.grid, self.place_of(rank)))

    def extents_of(self, rank: int) -> Shape:
        return tuple(each.stop - each.start for each in self.block_of(rank))

    def has_neighbour(self, rank: int, axis: int, step: int) -> bool:
        return bool(self.periodic[axis]) or 0 <= self.place_of(rank)[axis] + step < self.grid[axis]

    def _spans(self, rank: int, axis: int, step: int, corners: bool) -> tuple[slice, slice]:
        """What is sent and what is received, along one axis."""
        g, n = self.ghost[axis], self.extents_of(rank)[axis]
        if step:
            return (
                (slice(g, 2 * g), slice(0, g))
                if step < 0
                else (slice(n, n + g), slice(n + g, n + 2 * g))
            )
        # At the edge of the whole array, a corner is part of the neighbour's boundary.
        low, high = (corners and not self.has_neighbour(rank, axis, side) for side in (-1, 1))
        span = slice(0 if low else g, n + g + g * high)
        return span, span

    def borders(self, rank: int, corners: bool) -> Iterator[Border]:
        directions = list(itertools.product((-1, 0, 1), repeat=len(self.shape)))
        for tag, direction in enumerate(directions, 1):
            moves = [(axis, step) for axis, step in enumerate(direction) if step]
            if not moves or (len(moves) > 1 and not corners):
                continue
            if not all(
                self.ghost[axis] and self.has_neighbour(rank, axis, step) for axis, step in moves
            ):
                continue
            place = np.add(self.place_of(rank), direction)
            neighbour = int(np.ravel_multi_index(tuple(place), self.grid, mode="wrap"))
            spans = [self._spans(rank, axis, step, corners) for axis, step in enumerate(direction)]
            sent, received = zip(*spans, strict=True)
            yield Border(neighbour, sent, received, tag, len(directions) + 1 - tag)

    def interior_and_rim(self, rank: int) -> tuple[Box, list[Box]]:
        """The elements that need nothing from another rank, and boxes that cover the rest once.

        They count from the first owned element, and may be empty.
        """
        interior, rim = [slice(0, n) for n in self.extents_of(rank)], []
        for axis, (g, n) in enumerate(zip(self.ghost, self.extents_of(rank), strict=True)):
            low, high = (
                g * (self.grid[axis] > 1 and self.has_neighbour(rank, axis, side))
                for side in (-1, 1)
            )
            high = max(n - high, low)
            for span in slice(0, low), slice(high, n):
                rim.append((*interior[:axis], span, *interior[axis + 1 :]))
            interior[axis] = slice(low, high)
        return tuple(interior), rim
