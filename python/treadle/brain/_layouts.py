# mypy: ignore-errors
"""The ways of storing a matrix, in the kernel language. A layout says how to walk along a row.

`index` is the tuple of arrays that place the entries. An `entry` picks a weight out of `data`, and
a `column` is a tuple that indexes the array on the matrix's column side.
"""

import treadle as ti

_treadle_constant = True  # Calls need not check that these globals are as they were.


@ti.func
def element(array, place):
    """An array with no axes is shared by all places."""
    return array[place if ti.static(array.ndim) else None]


@ti.func
def check_order(indptr):
    """One pass over the rows. It lets the walks trust that no two rows overlap."""
    rows = indptr.shape[0] - 1
    falls = 0
    for row in range(rows):
        falls |= ti.i32(indptr[row + 1] < indptr[row])
    if falls:
        for row in range(rows):
            assert indptr[row] <= indptr[row + 1], f"indptr decreases after position {row}"


@ti.func
def check_indptr(indptr, count):
    last = indptr[indptr.shape[0] - 1]
    assert indptr[0] == 0, f"indptr starts at {indptr[0]}, and not at 0"
    assert last == count, f"indptr ends at {last}, but there are {count} indices"
    check_order(indptr)


class Layout:
    """What most layouts share. Each adds `walk`, which calls `visit(entry, column, *arguments)`
    for the entries of one run, and returns the sum of the results."""

    _treadle_constant = True
    name = ""
    index_names = ()
    is_dense = False

    @ti.func
    def prepare(self, index):
        """Runs once, and gives what `walk` takes as its index."""
        return index

    @ti.func
    def count_runs(self, index, rows):
        """A run is some entries of one row: usually all of them."""
        return rows

    @ti.func
    def row_of(self, index, run):
        return run

    @ti.func
    def weight(self, data, entry):
        return element(data, entry)

    @ti.func
    def add_to_weight(self, data, entry, amount):
        data[entry if ti.static(data.ndim) else None] += amount


class Compressed(Layout):
    name = "csr"
    index_names = ("indices", "indptr")

    @ti.func
    def prepare(self, index):
        check_indptr(index[1], index[0].shape[0])
        return index

    @ti.func
    def entry_at(self, index, j):
        return j

    @ti.func
    def column_at(self, index, j):
        indices = index[0]
        return (indices[j],)

    @ti.func
    def walk(self, index, row, columns, visit: ti.template(), arguments):
        indptr, total = index[1], 0
        for j in range(indptr[row], indptr[row + 1]):
            total += visit(self.entry_at(index, j), self.column_at(index, j), *arguments)
        return total


class Permuted(Compressed):
    """The weights are in another order: that of the matrix whose transpose this is."""

    name = "csc"
    index_names = ("indices", "indptr", "order")

    @ti.func
    def entry_at(self, index, j):
        order = index[2]
        return order[j]


class Delayed(Compressed):
    """The column side is a ring of steps, and each entry lands as many steps on as its delay."""

    name = "delayed_csr"
    index_names = ("indices", "indptr", "delays", "clock")

    @ti.func
    def prepare(self, index):
        indices, indptr, delays, clock = index
        check_indptr(indptr, indices.shape[0])
        return indices, indptr, delays, clock[0], clock[1]

    @ti.func
    def column_at(self, index, j):
        indices, _, delays, now, length = index
        delay = element(delays, j) + 0
        slot = now + delay
        slot = ti.select(slot < length, slot, slot - length)
        # A delay that does not fit stays as it is, and so fails the ring's range check.
        return ti.select((0 <= delay) & (delay < length), slot, delay), indices[j]


class Coordinates(Layout):
    name = "coo"
    index_names = ("row", "col")

    @ti.func
    def count_runs(self, index, rows):
        return index[0].shape[0]

    @ti.func
    def row_of(self, index, run):
        row = index[0]
        return row[run]

    @ti.func
    def walk(self, index, run, columns, visit: ti.template(), arguments):
        col = index[1]
        return visit(run, (col[run],), *arguments)


class FixedNumber(Layout):
    name = "fcn"
    index_names = ("indices",)

    @ti.func
    def walk(self, index, row, columns, visit: ti.template(), arguments):
        indices, total = index[0], 0
        for k in range(indices.shape[1]):
            total += visit((row, k), (indices[row, k],), *arguments)
        return total


class Dense(Layout):
    is_dense = True

    def __init__(self, transposed):
        self.transposed = transposed
        self.name = "transposed_dense" if transposed else "dense"

    @ti.func
    def walk(self, index, row, columns, visit: ti.template(), arguments):
        total = 0
        for column in range(columns):
            entry = (column, row) if ti.static(self.transposed) else (row, column)
            total += visit(entry, (column,), *arguments)
        return total


CSR, CSC, DELAYED, COO, FCN = Compressed(), Permuted(), Delayed(), Coordinates(), FixedNumber()
DENSE, TRANSPOSED_DENSE = Dense(False), Dense(True)
