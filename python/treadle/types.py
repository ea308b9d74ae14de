"""The scalar types, and the annotations for arrays and compile-time arguments."""

from typing import Any

import numpy as np

MAX_RANK = 12


class DataType:
    """A scalar type such as `ti.f32`. Calling it converts a number."""

    def __init__(self, name: str, numpy_type: type) -> None:
        self.name = name
        self.dtype: np.dtype[Any] = np.dtype(numpy_type)  # NumPy takes any object with a dtype.
        self.code = len(ALL) + 1  # Its tr_type.
        ALL.append(self)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name

    def __call__(self, value: Any) -> Any:
        return np.asarray(value).astype(self.dtype).item()


ALL: list[DataType] = []

# In the order of tr_type.
u1 = uint1 = DataType("u1", np.bool_)
i8 = int8 = DataType("i8", np.int8)
u8 = uint8 = DataType("u8", np.uint8)
i16 = int16 = DataType("i16", np.int16)
u16 = uint16 = DataType("u16", np.uint16)
i32 = int32 = DataType("i32", np.int32)
u32 = uint32 = DataType("u32", np.uint32)
i64 = int64 = DataType("i64", np.int64)
u64 = uint64 = DataType("u64", np.uint64)
f32 = float32 = DataType("f32", np.float32)
f64 = float64 = DataType("f64", np.float64)

# What Python's own types stand for; `ti.init` sets the first two.
defaults: dict[type, DataType] = {float: f32, int: i32, bool: u1}


def resolve(dtype: Any) -> DataType:
    """The type that a treadle, Python or NumPy type stands for."""
    if isinstance(dtype, type) and dtype in defaults:
        return defaults[dtype]
    if isinstance(dtype, DataType | np.dtype | type):
        for known in ALL:
            if known.dtype == np.dtype(dtype):
                return known
    raise TypeError(f"expected a type such as ti.f32, but got {dtype!r}")


class NdarrayType:
    """The annotation of an array parameter. What it leaves unstated comes from the argument."""

    def __init__(
        self, dtype: Any = None, ndim: int | None = None, boundary: str = "unsafe"
    ) -> None:
        if dtype is not None:
            resolve(dtype)
        if ndim is not None and ndim not in range(MAX_RANK + 1):
            raise ValueError(f"ndim must be from 0 to {MAX_RANK}, not {ndim!r}")
        if boundary not in ("unsafe", "clamp"):
            raise ValueError(f"boundary must be 'unsafe' or 'clamp', not {boundary!r}")
        self.dtype = dtype
        self.ndim = ndim
        self.boundary = boundary


class Template:
    """The annotation of a parameter whose value is compiled in."""


ndarray = NdarrayType
template = Template
