"""`SparseMatrixBuilder`, as Python code sees it. treadle._triplets has the kernels' side."""

from typing import Any

import treadle as ti

from .._triplets import Triplets
from . import _rows
from ._matrix import SparseMatrix, checked_dtype, checked_shape, exact_text


class SparseMatrixBuilder(Triplets):
    """Collects up to `max_num_triplets` updates, each a `+=` or a `-=` in a kernel."""

    def __init__(
        self,
        num_rows: int = 0,
        num_cols: int | None = None,
        max_num_triplets: int = 0,
        dtype: Any = ti.f32,
        storage_format: str = "col_major",
    ) -> None:
        self.num_rows, self.num_cols = checked_shape(num_rows, num_cols, storage_format)
        self.max_num_triplets, self.dtype = max_num_triplets, checked_dtype(dtype)
        super().__init__(self.num_rows, self.num_cols, max_num_triplets, self.dtype)

    def _first(self, count: int) -> list[Any]:
        """Views of that many keys and values."""
        if count > self.max_num_triplets:
            raise RuntimeError(
                f"there were more entries than max_num_triplets={self.max_num_triplets}"
            )
        arrays = self._keys._storage, self._values._storage
        return [each.view([count], each.strides) for each in arrays]

    def print_triplets(self) -> None:
        keys, values = (each.to_numpy() for each in self._first(self._count[None]))
        print(
            f"n={self.num_rows}, m={self.num_cols}, num_triplets={len(keys)} "
            f"(max={self.max_num_triplets})"
        )
        for key, value in zip(keys.tolist(), values, strict=True):
            print(f"{list(divmod(key, self.num_cols))} = {exact_text(value)}")

    def build(self, dtype: Any = None, _format: str = "CSR") -> SparseMatrix:
        """Adds up the updates of each entry, and empties the builder. As in Taichi, the matrix has
        the builder's dtype, whatever the arguments say."""
        count, self._count[None] = self._count[None], 0
        keys, terms = self._first(count)
        shape = self.num_rows, self.num_cols
        return SparseMatrix(sm=_rows.from_triplets(keys, terms, shape, self.dtype))
