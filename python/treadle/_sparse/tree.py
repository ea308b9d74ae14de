"""A sparse tree: its levels, and the storage of its fields. Memory comes at the first use."""

import enum
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core, _recording, types
from .._storage import Array, Memory, Shape
from . import kernels, memory
from .levels import Kind, Level, Sizes
from .memory import Blocks, Spec
from .storage import SparseStorage

all_trees: "weakref.WeakSet[Tree]" = weakref.WeakSet()


class Meaning(enum.IntEnum):
    """The values of tr_meaning."""

    VALUES, STRUCTURE, ACTIVITY, VISITS, LENGTHS = range(5)


class Tree:
    """All that lies below one sparse level whose ancestors are dense. `above` is its parent."""

    def __init__(self, above: Any, extents: Sizes) -> None:
        self.above, self.on_device, self.is_destroyed = above, _core.on_gpu(), False
        self.top = Level(self, Kind.DENSE, None, dict(sorted(extents.items())))
        self.levels = [self.top]  # But for the hidden ones, in the order in which they were added.
        self.additions: list[tuple[int, Kind, Sizes, int]] = []
        self.fields: list[SparseStorage] = []
        self.changes = 0  # A kernel that deactivates must know of all the levels and fields.
        self._is_in_use = False
        self._marks: dict[tuple[Level, int, bool], SparseStorage] = {}
        self._capacities: dict[Level, int] = {}
        self._arrays: dict[tuple[Level, Meaning | None], Cells] = {}
        self._kernels: dict[tuple[Level, str], Callable[..., Any]] = {}
        self._allocated: list[Blocks] = []
        all_trees.add(self)

    def add_level(self, parent: Level, kind: Kind, sizes: Sizes, chunk_size: int) -> Level:
        self.check()
        if kind > Kind.BITMASKED and parent.holder in self._capacities:
            raise RuntimeError("this tree is in use, so it can take no more sparse levels")
        level = parent.add(kind, sizes, chunk_size)
        self.additions.append((self.levels.index(parent), kind, sizes, chunk_size))
        self.levels.append(level)
        self.changes += 1
        return level

    def add_field(self, level: Level, dtype: types.DataType, element: Shape) -> SparseStorage:
        self.check()
        if len(level.extents) + len(element) > types.MAX_RANK:
            raise ValueError(f"an array has at most {types.MAX_RANK} axes")
        made = SparseStorage(Spec(level, level.holder, dtype, element))
        if self._is_in_use:
            made.lie_in(self._allocate(made.spec, True))
        level.fields.append(made)
        self.fields.append(made)
        self.changes += 1
        return made

    def check(self) -> None:
        if self.is_destroyed:
            raise RuntimeError("this level cannot be used, because its tree was destroyed")

    def destroy(self) -> None:
        self.is_destroyed = True
        all_trees.discard(self)
        self._kernels.clear()
        self._arrays.clear()
        for each in self.fields:
            each.lie_in(None)
        while self._allocated:
            memory.free(self._allocated.pop())

    # ---- Memory ----

    def use(self) -> None:
        """Gives the fields their memory, which is sized for all those that there are by now."""
        self.check()
        for each in self.fields:
            if each.blocks is None:
                each.lie_in(self._allocate(each.spec, True))
        self._is_in_use = True

    def _specs(self) -> Iterator[Spec]:
        yield from (each.spec for each in self.fields)
        yield from filter(None, map(memory.structure_of, self.top.subtree()))

    def capacity(self, level: Level | None) -> int:
        if level is None:
            return 1
        if level not in self._capacities:
            held = [spec for spec in self._specs() if spec.holder is level]
            room = memory.allowance(self.on_device)
            if self.on_device:  # There it is all taken at once.
                room //= sum(each.has_blocks for each in self.top.subtree())
            cells = memory.cells_in(level, self._blocks_above(level))
            self._capacities[level] = memory.capacity_of(level, held, cells, room)
        return self._capacities[level]

    def _blocks_above(self, level: Level) -> int:
        return self.capacity(level.parent and level.parent.holder)

    def _allocate(self, spec: Spec, holds_values: bool) -> Blocks:
        made = memory.allocate(spec, self.capacity(spec.holder), self.on_device, holds_values)
        self._allocated.append(made)
        return made

    def structure(self, level: Level) -> "Cells | None":
        key = level, Meaning.STRUCTURE
        if key not in self._arrays and (spec := memory.structure_of(level)):
            blocks = self._allocate(spec, False)
            self._arrays[key] = Cells(
                blocks, blocks.shape, Meaning.STRUCTURE, spec.level, spec.holder
            )
        return self._arrays.get(key)

    def ledger(self, level: Level) -> "Cells | None":
        if (level, None) not in self._arrays and level.has_blocks:
            sizes = self.capacity(level), self._blocks_above(level)
            self._allocated.append(memory.ledger_for(level, *sizes, self.on_device))
            self._arrays[level, None] = Cells(self._allocated[-1], (), Meaning.STRUCTURE, level)
        return self._arrays.get((level, None))

    def stand_in(self, level: Level, meaning: Meaning) -> "Cells":
        """An array that a kernel's text indexes, and whose memory is never used."""
        if (level, meaning) not in self._arrays:
            is_lengths = meaning is Meaning.LENGTHS
            shape = tuple(
                n for axis, n in level.extents.items() if not is_lengths or axis not in level.sizes
            )
            dtype, rank = types.i32 if is_lengths else types.u1, len(shape)
            self._allocated.append(
                Blocks(Memory(4, self.on_device), dtype, (1,) * rank, (4,) * rank)
            )
            self._arrays[level, meaning] = Cells(self._allocated[-1], shape, meaning, level)
        return self._arrays[level, meaning]

    def marks(self, level: Level, loop: int, is_taped: bool) -> SparseStorage:
        """Where a kernel's loops over a level note their cells, for a Tape or for `kernel.grad`."""
        key = level, loop, is_taped
        if key not in self._marks:
            marks = self._marks[key] = self.add_field(level, types.u1, ())
            marks.is_derivative = marks.marks_cells = True
        return self._marks[key]

    # ---- Activity ----

    def run(self, level: Level, name: str, *args: Any) -> Any:
        self.check()
        if (level, name) not in self._kernels:
            self._kernels[level, name] = kernels.for_level(level, name)
        return self._kernels[level, name](*args)

    def active_cells(self, level: Level) -> NDArray[np.int32]:
        """A row of indices for each, in no particular order."""
        rank = len(level.extents)
        cells = np.empty((self.run(level, "count_cells"), rank), np.int32)
        self.run(level, "list_cells", cells)
        return cells

    def deactivate_all(self, level: Level) -> None:
        if level.kind in (Kind.DENSE, Kind.CHUNK):
            for child in level.children:
                self.deactivate_all(child)
            return
        if _recording.current:
            self._record_clearing(level)
        while level.parent and level.parent.is_hidden and level.kind is not Kind.DYNAMIC:
            level = level.parent
        self.run(level, "empty_lists" if level.kind is Kind.DYNAMIC else "deactivate")

    def _record_clearing(self, level: Level) -> None:
        """A Tape saves the values that it needs, and brings them back by writing them."""
        if any(each.kind is Kind.DYNAMIC for each in level.subtree()):
            raise RuntimeError("lists cannot be emptied under a Tape or a FwdMode; do that before")
        for below in level.subtree():
            for each in below.fields:
                if not each.is_derivative or each.marks_cells:
                    each.field.fill(0)


class Cells(Array):
    """One of a tree's own arrays, for a kernel to capture."""

    def __init__(
        self,
        blocks: Blocks,
        shape: Shape,
        meaning: Meaning,
        level: Level,
        holder: Level | None = None,
    ) -> None:
        self._storage, self._shape = blocks, shape
        self.meaning, self.level, self.holder = meaning, level, holder

    @property
    def shape(self) -> Shape:
        return self._shape
