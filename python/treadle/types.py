"""The types of values, and the annotations for arrays and compile-time arguments."""

import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import MethodType
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from . import _quant as quant
from ._core import StructBase
from ._pickling import Reduced, reduced, restores
from ._unsupported import refuse, refuse_name

if TYPE_CHECKING:
    from ._field import Field, StructField
    from ._ndarray import Ndarray

MAX_RANK = 12
MAX_COMPONENTS = 4096
BOUNDARIES = ("unsafe", "clamp", "check")  # In the order of tr_boundary.


class _Makers:
    """What a type calls to make values and arrays of itself. The modules that define those build on
    this one, and each fills in its own."""

    matrix: Callable[..., Any]
    struct: Callable[..., Any]
    field: Callable[..., Any]
    ndarray: Callable[..., "Ndarray"]
    argpack_type: Callable[..., Any]
    triplets_type: Any


class DataType:
    """A scalar type such as `ti.f32`. Calling it converts a number."""

    def __init__(self, name: str, numpy_type: type) -> None:
        self.name = name
        self.dtype: np.dtype[Any] = np.dtype(numpy_type)  # NumPy takes any object with a dtype.
        self.code = len(ALL) + 1  # Its tr_type.
        ALL.append(self)

    def __repr__(self) -> str:
        return self.name

    def to_string(self) -> str:
        return self.name

    def __reduce__(self) -> Reduced:
        return reduced("name", "treadle.types", self.name)

    def __call__(self, value: Any) -> Any:
        return self.convert(np.asarray(value)).item()

    def convert(self, array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        """A copy. As in a kernel, a float that becomes an integer saturates, and NaN gives 0."""
        if array.dtype.kind != "f" or self.dtype.kind not in "iu":
            return array.astype(self.dtype)
        limits, wide = np.iinfo(self.dtype), np.nan_to_num(array.astype(np.float64))
        too_large = wide >= limits.max  # The limit may have no exact float to be clipped to.
        whole = np.where(too_large, 0, np.maximum(wide, limits.min)).astype(self.dtype)
        whole[too_large] = limits.max
        return whole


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
f16 = float16 = DataType("f16", np.float16)
f32 = float32 = DataType("f32", np.float32)
f64 = float64 = DataType("f64", np.float64)

real_types = [f16, f32, f64, float]
integer_types = [i8, i16, i32, i64, u1, u8, u16, u32, u64, int, bool]
all_types = [*real_types, *integer_types]


class Unsigned:
    """Stands for the unsigned type that is as wide as `int`."""


# What Python's own types stand for; `ti.init` sets the first two.
defaults: dict[type, DataType] = {float: f32, int: i32, bool: u1}


def resolve(dtype: Any) -> DataType:
    """The type that a treadle, Python or NumPy type stands for."""
    if dtype is Unsigned:
        return u64 if defaults[int] is i64 else u32
    if isinstance(dtype, type) and dtype in defaults:
        return defaults[dtype]
    if isinstance(dtype, DataType | np.dtype | type):
        for known in ALL:
            if known.dtype == np.dtype(dtype):
                return known
    if isinstance(dtype, quant.Quantised):
        refuse("a value of this type", "quantised types")
    raise TypeError(f"expected a type such as ti.f32, but got {dtype!r}")


COMPLEX_PARTS: dict[type, Any] = {complex: float, np.complex64: f32, np.complex128: f64}


def is_complex(dtype: Any) -> bool:
    return type(dtype) is type and dtype in COMPLEX_PARTS


def has_members(dtype: Any) -> bool:
    return isinstance(dtype, StructType) or is_complex(dtype)


def is_real(dtype: Any) -> bool:
    return resolve(dtype).dtype.kind == "f"


def is_integral(dtype: Any) -> bool:
    return not is_real(dtype)


def is_signed(dtype: Any) -> bool:
    return resolve(dtype).dtype.kind in "if"


def is_tensor(dtype: Any) -> bool:
    return isinstance(dtype, MatrixType)


def as_sequence(value: Any) -> Sequence[Any]:
    return value if isinstance(value, Sequence) else list(np.ravel(value))


def as_numbers(value: Any) -> Any:
    """Python's own numbers, in lists. NumPy refuses those that do not fit, and wraps its own."""
    if isinstance(value, int | float):
        return value
    if isinstance(value, list | tuple):
        return list(map(as_numbers, value))
    array = np.asarray(value)
    if array.dtype.kind in "biuf":
        return array.tolist()
    raise TypeError(f"expected a number, a vector or a matrix, but got {value!r}")


@restores("matrix type")
class MatrixType:
    """The type of a vector or a matrix. Calling it makes one. What is None may be anything."""

    def __init__(self, n: int | None = None, m: int | None = None, dtype: Any = None) -> None:
        extents = () if n is None else (n,) if m is None else (n, m)
        self.shape = tuple(map(operator.index, extents))
        if min(self.shape, default=1) < 1 or math.prod(self.shape) > MAX_COMPONENTS:
            raise ValueError(f"a vector or a matrix has from 1 to {MAX_COMPONENTS} components")
        if not isinstance(dtype, quant.Quantised | None):
            resolve(dtype)
        self.n, self.m, self.ndim = n or 0, m or 1, len(self.shape)
        vars(self)["dtype"] = dtype

    @property
    def _declared(self) -> Any:
        """The components' type as it was given: `float` means whatever `ti.init` last said."""
        return vars(self)["dtype"]

    @property
    def dtype(self) -> Any:
        return None if self._declared is None else resolve(self._declared)

    def __repr__(self) -> str:
        return f"{'matrix' if self.ndim == 2 else 'vector'} {self.shape} of {self.dtype}"

    to_string = __repr__

    def get_shape(self) -> tuple[int, ...]:
        return self.shape

    def __reduce__(self) -> Reduced:
        return reduced("matrix type", *(*self.shape, None, None)[:2], self._declared)

    def __setstate__(self, old: dict[str, Any]) -> None:
        n, m = [*old["shape"], None, None][:2]
        MatrixType.__init__(self, n, m, old["dtype"])

    def __call__(self, *parts: Any) -> Any:
        return _Makers.matrix(self, parts)

    def field(self, *args: Any, **options: Any) -> "Field":
        made: Field = _Makers.field(self, *args, **options)
        return made

    def ndarray(self, *args: Any, **options: Any) -> "Ndarray":
        made: Ndarray = _Makers.ndarray(self, *args, **options)
        return made


def vector(n: int | None = None, dtype: Any = None) -> MatrixType:
    made = MatrixType(n, None, dtype)
    made.ndim = 1  # Even if its size is left open.
    return made


def matrix(n: int | None = None, m: int | None = None, dtype: Any = None) -> MatrixType:
    made = MatrixType(m and n, m, dtype)
    made.ndim = 2
    return made


def split(dtype: Any) -> tuple[DataType, tuple[int, ...]]:
    """The type of an element's components, and its shape."""
    if isinstance(dtype, MatrixType):
        if not dtype.shape:
            raise TypeError("the vector or matrix type of an element must state its size")
        return resolve(dtype.dtype), dtype.shape
    return resolve(dtype), ()


# A member hides an attribute of the same name, and a struct cannot work without these.
_OWN_ATTRIBUTES = frozenset(("_get", "_home", "_members", "_method", "_set", "_struct_type"))


def check_member_names(names: Iterable[str]) -> None:
    if taken := _OWN_ATTRIBUTES.intersection(names):
        raise ValueError(f"a struct cannot have a member named '{min(taken)}'")


@restores("struct type")
class StructType:
    """The type of a struct. Calling it makes one."""

    def __init__(
        self, members: Mapping[str, Any], methods: Mapping[str, Any] | None = None, name: str = ""
    ) -> None:
        check_member_names(members)
        for member in members.values():
            if not isinstance(member, StructType | quant.Quantised):
                split(member)
        self.members, self.methods, self.__name__ = dict(members), dict(methods or {}), name

    def __repr__(self) -> str:
        return f"struct {self.__name__}({', '.join(self.members)})"

    def __reduce__(self) -> Reduced:
        return reduced("struct type", self.members, self.methods, self.__name__)

    def __setstate__(self, old: dict[str, Any]) -> None:
        StructType.__init__(self, old["members"], old["methods"], old["__name__"])

    def __instancecheck__(self, value: Any) -> bool:
        """As in Taichi, the names of the members decide."""
        return isinstance(value, StructBase) and value._members.keys() == self.members.keys()

    def __deepcopy__(self, memo: Any) -> "StructType":
        return self

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("methods", ()):
            raise AttributeError(f"the struct type has no method '{name}'")
        method = self.methods[name]
        if isinstance(method, classmethod):
            return MethodType(method.__func__, self)
        return method.__func__ if isinstance(method, staticmethod) else method

    def __call__(self, *args: Any, **named: Any) -> Any:
        return _Makers.struct(self, args, named)

    def cast(self, value: Any) -> Any:
        return self(**{name: value[name] for name in self.members})

    def field(self, *args: Any, **options: Any) -> "StructField":
        made: StructField = _Makers.field(self, *args, **options)
        return made

    def ndarray(self, *args: Any, **options: Any) -> Any:
        return _Makers.ndarray(self, *args, **options)


def struct(**members: Any) -> StructType:
    methods = members.pop("__struct_methods", None)  # Taichi's way to give them.
    return StructType(members, methods)


def argpack(**members: Any) -> Any:
    """The annotation of a bundle of arguments, arrays included. Calling it makes one."""
    return _Makers.argpack_type(members)


def sparse_matrix_builder() -> Any:
    """The annotation of a parameter that takes a `ti.linalg.SparseMatrixBuilder`."""
    return _Makers.triplets_type


def _shape_of_element(rank: int | None, shape: Sequence[int] | None) -> tuple[int, ...]:
    """An extent of 0 is left to the argument."""
    if rank not in (None, 0, 1, 2) or len(shape or ()) > 2:
        raise ValueError("an element is a scalar, a vector or a matrix, so it has up to 2 axes")
    if shape is None:
        return (0,) * (rank or 0)
    if rank not in (None, len(shape)):
        raise ValueError(f"element_dim is {rank}, but element_shape is {shape}")
    return MatrixType(*shape).shape


class NdarrayType:
    """The annotation of an array parameter. What it leaves unstated comes from the argument."""

    def __init__(
        self,
        dtype: Any = None,
        ndim: int | None = None,
        boundary: str = "unsafe",
        needs_grad: bool | None = None,
        *,
        element_dim: int | None = None,
        element_shape: Sequence[int] | None = None,
    ) -> None:
        if isinstance(dtype, MatrixType):
            if element_dim is not None or element_shape is not None:
                raise TypeError("a vector or matrix dtype states the shape of an element already")
            element_dim, element_shape, dtype = dtype.ndim, dtype.shape or None, dtype._declared
        self.element_shape = _shape_of_element(element_dim, element_shape)
        if dtype is not None and not has_members(dtype):
            resolve(dtype)
        if ndim is not None and operator.index(ndim) not in range(MAX_RANK + 1):
            raise ValueError(f"ndim must be from 0 to {MAX_RANK}, not {ndim!r}")
        if boundary not in BOUNDARIES:
            raise ValueError(f"boundary must be 'unsafe', 'clamp' or 'check', not {boundary!r}")
        self.dtype = dtype
        self.ndim = ndim
        self.boundary = boundary
        self.needs_grad = needs_grad


class NDArray(Protocol):
    """An array parameter, to a type checker. Alone it means `ndarray()`; to say more, write
    `Annotated[NDArray, ndarray(f32, 2)]`."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, index: Any, /) -> Any: ...
    def __setitem__(self, index: Any, value: Any, /) -> None: ...
    def __iter__(self) -> Iterator[Any]: ...


class Template:
    """The annotation of a parameter whose value is compiled in."""

    def __init__(self, tensor: Any = None, dim: Any = None) -> None:
        """Taichi takes these, and does nothing with them."""


class Reference(Template):
    """The annotation of a parameter that stands for the caller's variable or element."""

    def __init__(self, tp: Any) -> None:
        self.dtype = tp


ndarray = NdarrayType
ref = Reference
template = Template

# Taichi spreads these names over submodules.
annotations = compound_types = ndarray_type = primitive_types = utils = sys.modules[__name__]


if not TYPE_CHECKING:  # It would hide misspelt names from a type checker.

    def __getattr__(name: str) -> Any:
        refuse_name(f"ti.types.{name}")
