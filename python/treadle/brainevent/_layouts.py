# mypy: ignore-errors
"""The stored layouts in which brainevent differs from `treadle.brain`, in the kernel language."""

import treadle as ti

from ..brain._layouts import Compressed, Permuted, check_order

_treadle_constant = True  # Calls need not check that these globals are as they were.


class Padded(Compressed):
    """The arrays may go on after the last row, as when a matrix was made with room to spare."""

    @ti.func
    def prepare(self, index):
        check_order(index[1])
        return index


class PaddedPermuted(Padded, Permuted):
    pass


PADDED, PERMUTED = Padded(), PaddedPermuted()
