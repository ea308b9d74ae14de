"""Trees of levels: `ti.root.pointer(ti.ij, n).dense(ti.ij, 8).place(x, y)`.

A dense tree only gives its fields their shape and the order of their axes. Each field still has
flat memory of its own, which is what vector loads want. A sparse level starts a `Tree`.
"""

import operator
import weakref
from collections.abc import Sequence
from typing import Any

from ._core import on_gpu
from ._pickling import Reduced, reduced, restores
from ._sparse import pickling as _pickling  # noqa: F401
from ._sparse.levels import MOST_INDICES, Kind, Level
from ._sparse.tree import Tree, all_trees
from ._storage import Shape, as_offset, as_shape
from ._unsupported import refuse
from .types import MAX_RANK

all_fields: "weakref.WeakSet[Any]" = weakref.WeakSet()


@restores("snode")
@restores("sparse snode")
class SNode:
    """A level of a tree. `extents` has the length so far of each axis, the innermost last."""

    _level: Level | None = None  # If it is in a sparse tree.

    def __init__(
        self,
        extents: dict[int, int] | None = None,
        above: "SNode | None" = None,
        level: Level | None = None,
    ) -> None:
        self._extents, self._above, self._level = extents or {}, above, level

    def __reduce__(self) -> Reduced:
        """A copy is a plain level, so copied fields belong to no tree that can be destroyed."""
        if self._level:
            return reduced("sparse snode", self._extents, self._above, self._level)
        return reduced("snode", self._extents, self._above)

    def __setstate__(self, old: dict[str, Any]) -> None:
        SNode.__init__(self, old["_extents"], old["_above"])

    @property
    def shape(self) -> Shape:
        return tuple(extent for _, extent in sorted(self._extents.items()))

    def parent(self, n: int = 1) -> "SNode | None":
        return self if n == 0 else self._above and self._above.parent(n - 1)

    def dense(self, axes: Sequence[int], dimensions: int | Sequence[int]) -> "SNode":
        return self._add(Kind.DENSE, axes, dimensions)

    def pointer(self, axes: Sequence[int], dimensions: int | Sequence[int]) -> "SNode":
        """A level whose cells have memory only while they are active."""
        return self._add(Kind.POINTER, axes, dimensions)

    def bitmasked(self, axes: Sequence[int], dimensions: int | Sequence[int]) -> "SNode":
        """A level whose cells always have memory, but are active one by one."""
        return self._add(Kind.BITMASKED, axes, dimensions)

    def dynamic(
        self, axis: Sequence[int], dimension: int, chunk_size: int | None = None
    ) -> "SNode":
        """A list in each cell, of at most `dimension` elements, which gets memory in chunks."""
        if len(axis) != 1:
            raise ValueError(f"a dynamic level has one axis, not {len(axis)}")
        chunk = MOST_INDICES if chunk_size is None else operator.index(chunk_size)
        if chunk < 1:
            raise ValueError(f"chunk_size must be at least 1, not {chunk}")
        return self._add(Kind.DYNAMIC, axis, dimension, chunk)

    def _add(
        self, kind: Kind, axes: Sequence[int], dimensions: int | Sequence[int], chunk_size: int = 0
    ) -> "SNode":
        sizes = as_shape(dimensions)
        sizes *= len(axes) if len(sizes) == 1 else 1
        if len(sizes) != len(axes):
            raise ValueError(f"there are {len(axes)} axes, but {len(sizes)} lengths")
        if not all(axis in range(MAX_RANK) for axis in axes):
            raise ValueError(f"an axis is a number below {MAX_RANK}, as in ti.ij, but got {axes}")
        extents = dict(self._extents)
        own: dict[int, int] = {}
        for axis, size in zip(axes, sizes, strict=True):
            extents[axis] = extents.pop(axis, 1) * size
            own[axis] = own.get(axis, 1) * size
        if kind is Kind.DENSE and not self._level:
            return SNode(extents, self)
        above = self._level or Tree(self, self._extents).top
        return SNode(extents, self, above.tree.add_level(above, kind, own, chunk_size))

    def place(self, *fields: Any, offset: int | Sequence[int] | None = None) -> "SNode":
        order = tuple(map(sorted(self._extents).index, self._extents))
        for each in fields:
            if isinstance(each, list | tuple):
                self.place(*each, offset=offset)
            elif hasattr(type(each), "_place"):
                leaf = SNode(self._extents, self, self._level)
                each._place(self.shape, as_offset(offset), order, False, leaf)
                each.snode = leaf
                self._note_placed(each)
            else:
                raise TypeError(f"only a field can be placed, not {each!r}")
        return self

    def deactivate_all(self) -> None:
        """Deactivates every cell here and below. Dense fields keep their values."""
        if self._level:
            self._level.tree.deactivate_all(self._level)
        for tree in self._trees_below():
            tree.deactivate_all(tree.top)

    def _trees_below(self) -> list[Tree]:
        return [tree for tree in list(all_trees) if self._is_above(tree.above)]

    def lazy_grad(self) -> None:
        """Gives a `grad` to each field that has been placed below this level."""
        self._give_all("grad")

    def lazy_dual(self) -> None:
        self._give_all("dual")

    def _give_all(self, derivative: str) -> None:
        for each in list(all_fields):
            if "_storage" in vars(each) and self._is_above(vars(each).get("snode", root)):
                each._want(derivative)

    def _is_above(self, level: "SNode | None") -> bool:
        return level is self or (level is not None and self._is_above(level._above))

    def _note_placed(self, field: Any) -> None:
        if self._above:
            self._above._note_placed(field)

    def __getattr__(self, name: str) -> Any:
        if name == "hash":
            refuse(".hash()", "hashed levels; use pointer")
        if name == "quant_array":
            refuse(f".{name}()", "quantised types")
        raise AttributeError(f"an SNode has no attribute '{name}'")


class FieldsBuilder(SNode):
    """A root of its own. Fields are usable once placed, and are freed when nothing holds them."""

    def __init__(self) -> None:
        super().__init__()
        self._placed: weakref.WeakSet[Any] = weakref.WeakSet()
        self.empty, self.finalized = True, False

    def _note_placed(self, field: Any) -> None:
        self._placed.add(field)
        self.empty = False

    @property
    def root(self) -> SNode:
        return self

    def finalize(self, raise_warning: bool = True) -> "FieldsBuilder":
        self.finalized = True
        return self

    def destroy(self) -> None:
        """Frees the fields, which cannot be used afterwards."""
        while self._placed:
            self._placed.pop()._destroy()
        for tree in self._trees_below():
            tree.destroy()


def deactivate_all_snodes() -> None:
    """Deactivates every cell of every sparse tree."""
    for tree in list(all_trees):
        if tree.on_device == on_gpu():
            tree.deactivate_all(tree.top)


def axes(*numbers: int) -> list[int]:
    return list(numbers)


root = SNode()
i, j, k, l = axes(0), axes(1), axes(2), axes(3)  # noqa: E741
ij, ik, il, jk, jl, kl = i + j, i + k, i + l, j + k, j + l, k + l
ijk, ijl, ikl, jkl, ijkl = ij + k, ij + l, ik + l, jk + l, ij + kl
