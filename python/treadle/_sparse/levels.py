"""The levels of a sparse tree, as kernels see them."""

import enum
import math
from collections.abc import Iterator
from typing import Any

Sizes = dict[int, int]  # By the number of an axis.

MOST_INDICES = 2**31 - 1
# A level with more cells than these is cut in two by a hidden pointer level, so that its tables
# follow the active cells too. There is only one table at the top, so that may be larger.
LARGEST_TOP, LARGEST_TABLE, LARGEST_MASK, CUT_TO = 2**21, 2**15, 2**24, 2**12
SHORTEST_CUT_CHUNK = 32


class Kind(enum.IntEnum):
    """The values of tr_snode_kind."""

    DENSE, BITMASKED, POINTER, CHUNK, DYNAMIC = range(5)


class Level:
    """Each of its parent's cells has `sizes` of its own."""

    def __init__(self, tree: Any, kind: Kind, parent: "Level | None", sizes: Sizes) -> None:
        self.tree, self.kind, self.parent, self.sizes = tree, kind, parent, sizes
        self.extents: Sizes = scaled(parent.extents if parent else {}, sizes)
        self.children: list[Level] = []
        self.fields: list[Any] = []  # Their storage.
        self.is_hidden = kind is Kind.CHUNK
        if parent:
            parent.children.append(self)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(extent for _, extent in sorted(self.extents.items()))

    @property
    def has_blocks(self) -> bool:
        return self.kind in (Kind.POINTER, Kind.CHUNK)

    @property
    def holder(self) -> "Level | None":
        """The level in whose blocks its cells lie."""
        return self if self.has_blocks else self.parent and self.parent.holder

    def within(self, above: "Level | None") -> Sizes:
        """How many of its cells lie in one of a level above, or in the whole tree."""
        if self is above:
            return dict.fromkeys(self.extents, 1)
        return scaled(self.parent.within(above) if self.parent else {}, self.sizes)

    def subtree(self) -> Iterator["Level"]:
        yield self
        for child in self.children:
            yield from child.subtree()

    def add(self, kind: Kind, sizes: Sizes, chunk_size: int = 0) -> "Level":
        extents = scaled(self.extents, sizes)
        if not all(0 < extent <= MOST_INDICES for extent in extents.values()) or not sizes:
            raise ValueError(
                f"a level of a sparse tree needs from 1 to {MOST_INDICES} cells along each of its "
                f"axes, not {tuple(extent for _, extent in sorted(extents.items()))}"
            )
        made = self._add_list(sizes, chunk_size) if kind is Kind.DYNAMIC else self._add(kind, sizes)
        made.extents = extents  # A hidden level may reach further.
        return made

    def _add(self, kind: Kind, sizes: Sizes) -> "Level":
        if kind is Kind.DENSE:  # Alike siblings are one level, so their fields share each lookup.
            alike = (each for each in self.children if (each.kind, each.sizes) == (kind, sizes))
            return next(alike, None) or Level(self.tree, kind, self, sizes)
        largest = LARGEST_TABLE if self.holder else LARGEST_TOP
        if volume(sizes) <= (LARGEST_MASK if kind is Kind.BITMASKED else largest):
            return Level(self.tree, kind, self, sizes)
        inner = self._inner_part(sizes)
        if volume(inner) in (1, volume(sizes)):
            return Level(self.tree, kind, self, sizes)
        outer = self._add(Kind.POINTER, {axis: -(-sizes[axis] // inner[axis]) for axis in sizes})
        outer.is_hidden = True
        return Level(self.tree, kind, outer, inner)

    def _inner_part(self, sizes: Sizes) -> Sizes:
        """It must divide `sizes`, but for the first level along an axis, which may overhang."""
        edge = 2 ** (int(math.log2(CUT_TO)) // len(sizes))
        return {
            axis: min(size, edge)
            if self.extents.get(axis, 1) == 1
            else max(part for part in range(1, edge + 1) if size % part == 0)
            for axis, size in sizes.items()
        }

    def _add_list(self, sizes: Sizes, chunk_size: int) -> "Level":
        """A long chunk is cut down, as far as keeps the table of chunks no larger than one."""
        ((axis, most),) = sizes.items()
        if axis in self.extents:
            raise ValueError("a dynamic level needs an axis that no level above it has")
        chunk = power_of_two(min(chunk_size, most, max(math.isqrt(most), SHORTEST_CUT_CHUNK)))
        chunks = Level(self.tree, Kind.CHUNK, self, {axis: -(-most // chunk)})
        return Level(self.tree, Kind.DYNAMIC, chunks, {axis: chunk})


def scaled(extents: Sizes, sizes: Sizes) -> Sizes:
    return {axis: extents.get(axis, 1) * sizes.get(axis, 1) for axis in sorted(extents | sizes)}


def volume(sizes: Sizes) -> int:
    return math.prod(sizes.values())


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
