"""What the compiler asks about sparse trees, from src/front/sparse.c."""

from typing import Any

from .. import _core, _recording, types
from .._reading import Reader
from .._recipe import present
from .._tape import Tape
from .._values import Items
from .levels import Level
from .storage import SparseStorage
from .tree import Cells, Meaning, Tree

# A guard compares these by identity, so a kernel keeps an instance for each.
TAPED, ADJOINT, PLAIN = object(), object(), object()


def _use(tree: Tree) -> None:
    if tree.on_device != _core.on_gpu():
        made, now = ("GPU", "CPU") if tree.on_device else ("CPU", "GPU")
        raise RuntimeError(
            f"this sparse tree was made for the {made}, but kernels run on the {now}"
        )
    tree.use()


def _mode() -> object:
    if _recording.in_adjoint.get():
        return ADJOINT
    return TAPED if isinstance(_recording.current, Tape) else PLAIN


def _by_axis(sizes: dict[int, int]) -> Items:
    return Items([sizes.get(axis, 1) for axis in range(types.MAX_RANK)])


class TreeReader(Reader):
    def level_of(self, owner: Any) -> Any:
        owner = present(owner)
        storage = vars(owner).get("_storage")
        if isinstance(storage, SparseStorage):
            return storage.spec.level
        level = owner if isinstance(owner, Level) else vars(owner).get("_level")
        return level if level and level.parent else NotImplemented

    def describe_level(self, level: Level) -> Items:
        tree = level.tree
        _use(tree)
        axes = sum(1 << axis for axis in level.extents)
        capacity = tree.capacity(level) if level.has_blocks else 0
        numbers = Items([int(level.kind), axes, min(level.sizes, default=0), capacity])
        arrays = tree.structure(level), tree.ledger(level)
        sizes = _by_axis(level.sizes), _by_axis(level.extents)
        return Items([numbers, *sizes, level.parent, *arrays])

    def describe_placement(self, array: Any) -> Items:
        blocks: Any
        if isinstance(array, Cells):
            meaning, level, holder, blocks = (
                array.meaning,
                array.level,
                array.holder,
                array._storage,
            )
        else:
            meaning, (level, holder, *_) = Meaning.VALUES, array._storage.spec
            _use(level.tree)
            blocks = array._storage.blocks
        rank = len(array.shape + array.element_shape) if meaning <= Meaning.STRUCTURE else 0
        strides = Items([stride // array.dtype.dtype.itemsize for stride in blocks.strides[:rank]])
        return Items([Items([int(meaning), blocks.block_stride]), strides, level, holder])

    def stand_in_for(self, level: Level, meaning: int) -> Any:
        return level.tree.stand_in(level, Meaning(meaning))

    def is_taping(self) -> bool:
        return self._guard(_mode) is TAPED

    def marks_for(self, level: Level, loop: int) -> Any:
        mode = self._guard(_mode)
        if mode is PLAIN:
            return NotImplemented
        return level.tree.marks(level, loop, is_taped=mode is TAPED).field

    def describe_contents(self, level: Level) -> Items:
        self._guard(getattr, level.tree, "changes")
        children = Items(level.children)
        return Items([children, Items([each.field for each in level.fields])])

    def appended_fields(self, level: Level) -> Items:
        self._guard(getattr, level.tree, "changes")
        return Items([each.field for each in level.fields if not each.is_derivative])
