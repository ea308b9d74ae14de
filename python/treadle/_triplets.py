"""What a kernel sees of a sparse matrix builder: a list of triplets that `+=` and `-=` extend."""

from collections.abc import Mapping
from typing import Any, NoReturn

from . import types
from ._argpack import ArgPackType
from ._builtins import atomic_add, cast, static_assert
from ._function import func
from ._ndarray import Ndarray, ndarray
from ._storage import zeros


@func
def _add(entry: Any, value: Any) -> None:
    slot, most = atomic_add(entry.count[None], 1), entry.keys.shape[0]
    assert slot < most, f"there are more entries than max_num_triplets={most}"
    entry.keys[slot], entry.values[slot] = entry.key, value


@func
def _subtract(entry: Any, value: Any) -> None:
    _add(entry, -cast(value, entry.values.dtype))


# What `builder[row, column]` gives: it can be added to, and cannot be read.
Entry = ArgPackType({"key": types.i64, **dict.fromkeys(("keys", "values", "count"), types.ndarray)})
Entry.methods = {"__iadd__": _add, "__isub__": _subtract}


class Triplets:
    """A triplet's key is its place in the matrix, counted by rows."""

    def __init__(self, rows: int, columns: int, most: int, dtype: types.DataType) -> None:
        self._keys, self._values = ndarray(types.i64, most), ndarray(dtype, most)
        self._count = ndarray(types.i64, ())
        # These take no memory. Indexing them checks an index, for nothing where that can be proved.
        zero = zeros(types.u8, 1)
        self._rows, self._columns = (Ndarray(zero.view([n], [0])) for n in (rows, columns))

    @func
    def __getitem__(self, index: Any) -> Any:
        row, column = index
        checks = self._rows[row] + self._columns[column]
        key = types.i64(row) * self._columns.shape[0] + types.i64(column) + checks
        return Entry(key, self._keys, self._values, self._count)

    @func
    def __setitem__(self, index: Any, value: Any) -> None:
        static_assert(value is None, "a sparse matrix builder takes only += and -=")


class TripletsType(ArgPackType):
    def __init__(self) -> None:
        arrays = dict.fromkeys(("_keys", "_values", "_rows", "_columns"), 1) | {"_count": 0}
        super().__init__(
            {name: types.NdarrayType(None, rank, "check") for name, rank in arrays.items()}
        )
        self.methods = {name: vars(Triplets)[name] for name in ("__getitem__", "__setitem__")}
        self.__name__ = "sparse_matrix_builder"

    def __repr__(self) -> str:
        return "sparse_matrix_builder()"

    def __reduce__(self) -> tuple[Any, ...]:
        return types.sparse_matrix_builder, ()

    def __call__(self, *args: Any, **named: Any) -> NoReturn:
        raise TypeError("a ti.linalg.SparseMatrixBuilder is needed here")

    def members_in(self, value: Any, label: str) -> Mapping[str, Any]:
        if not isinstance(value, Triplets):
            raise TypeError(f"{label} must be a ti.linalg.SparseMatrixBuilder, but got {value!r}")
        return vars(value)


types._Makers.triplets_type = TripletsType()
