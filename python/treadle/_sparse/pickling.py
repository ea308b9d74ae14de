"""A pickle holds a whole tree as the program built it, and its active cells by their indices. So it
depends on nothing of the layout in memory."""

import copyreg
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import types
from .._pickling import Reduced, reduced, restores
from .._storage import Shape
from .levels import Kind, Level, Sizes
from .storage import SparseStorage
from .tree import Tree


def _active_cells(level: Level) -> NDArray[np.int32]:
    cells: NDArray[np.int32] = level.tree.active_cells(level)
    return cells[np.lexsort(cells.T[::-1])]


def _reduce_tree(tree: Tree) -> Reduced:
    additions = [(above, kind.name.lower(), *rest) for above, kind, *rest in tree.additions]
    if tree.is_destroyed:
        return reduced("sparse tree", tree.above, tree.top.sizes, additions, None, None)
    wanted = [each for each in tree.levels if each.fields or each.kind is not Kind.DENSE]
    cells = {level: _active_cells(level) for level in wanted}
    activity = [None if each.kind is Kind.DENSE else cells[each] for each in tree.levels]
    fields = []
    for each in tree.fields:
        level, _, dtype, element_shape = each.spec
        values = each.gather(cells[level])
        number = tree.levels.index(level)
        fields.append((number, dtype, element_shape, each.is_derivative, cells[level], values))
    return reduced("sparse tree", tree.above, tree.top.sizes, additions, activity, fields)


@restores("sparse tree")
def _tree(
    above: Any,
    extents: Sizes,
    additions: list[tuple[int, str, Sizes, int]],
    activity: list[NDArray[np.int32] | None] | None,
    fields: list[tuple[int, types.DataType, Shape, bool, NDArray[np.int32], NDArray[Any]]] | None,
) -> Tree:
    tree = Tree(above, extents)
    for parent, kind, sizes, chunk_size in additions:
        tree.add_level(tree.levels[parent], Kind[kind.upper()], sizes, chunk_size)
    if activity is None or fields is None:
        tree.destroy()
        return tree
    for number, dtype, element_shape, is_derivative, *_ in fields:
        tree.add_field(tree.levels[number], dtype, element_shape).is_derivative = is_derivative
    for level, cells in zip(tree.levels, activity, strict=True):
        if cells is not None and len(cells):
            tree.run(level, "activate", cells)
    for storage, (*_, cells, values) in zip(tree.fields, fields, strict=True):
        if len(cells):
            storage.scatter(cells, values)
    return tree


def _reduce_level(level: Level) -> Reduced:
    return reduced("sparse level", level.tree, level.tree.levels.index(level))


@restores("sparse level")
def _level(tree: Tree, number: int) -> Level:
    return tree.levels[number]


def _reduce_storage(storage: SparseStorage) -> Reduced:
    number = storage.tree.fields.index(storage.whole or storage)
    return reduced("sparse storage", storage.tree, number, storage.index, storage.snode)


@restores("sparse storage")
def _storage(tree: Tree, number: int, index: Shape, snode: Any) -> SparseStorage:
    whole = tree.fields[number]
    whole.snode = snode
    return whole.component(index, whole.spec.element_shape)


copyreg.pickle(Tree, _reduce_tree)
copyreg.pickle(Level, _reduce_level)
copyreg.pickle(SparseStorage, _reduce_storage)
