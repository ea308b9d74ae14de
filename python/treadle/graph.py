"""Graphs: lists of kernel calls whose arguments have names, to be run many times."""

import enum
import inspect
import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from . import types
from ._core import Kernel
from ._function import BoundKernel
from ._storage import Array
from ._unsupported import refuse

__all__ = ["Arg", "ArgKind", "Graph", "GraphBuilder", "Sequential"]


class ArgKind(enum.Enum):
    SCALAR = enum.auto()
    NDARRAY = enum.auto()
    MATRIX = enum.auto()
    TEXTURE = enum.auto()
    RWTEXTURE = enum.auto()


class Arg:
    """The name and the type of a value that `Graph.run` will be given."""

    def __init__(
        self, tag: ArgKind, name: str, dtype: Any = None, ndim: int | None = None, **others: Any
    ) -> None:
        if not isinstance(tag, ArgKind) or not isinstance(name, str):
            raise TypeError(f"an Arg takes an ArgKind and a name, not {tag!r} and {name!r}")
        if tag in (ArgKind.TEXTURE, ArgKind.RWTEXTURE):
            refuse(str(tag), "textures")
        if ndim is None:
            ndim = others.pop("field_dim", None)  # Its older name.
        if others:
            raise TypeError(f"Arg() got an unexpected keyword argument {min(others)!r}")
        self.tag, self.name, self.field_dim = tag, name, ndim
        self._dtype, self.element_shape = types.split(dtype)
        if (tag is ArgKind.NDARRAY) != (ndim is not None):
            raise TypeError(f"the Arg '{name}' needs ndim if it is an NDARRAY, and only then")
        if tag is not ArgKind.NDARRAY and (tag is ArgKind.MATRIX) != bool(self.element_shape):
            raise TypeError(f"the Arg '{name}' is a {tag.name}, so its dtype cannot be {dtype}")

    def dtype(self) -> types.DataType:
        return self._dtype

    def __repr__(self) -> str:
        element = f"{self._dtype} {self.element_shape}" if self.element_shape else self._dtype
        array = "" if self.field_dim is None else f"a {self.field_dim}-D array of "
        return f"'{self.name}', {array}{element}"

    def _suits(self, annotation: Any) -> bool:
        if isinstance(annotation, types.NdarrayType):
            element = annotation.element_shape
            return (
                self.tag is ArgKind.NDARRAY
                and annotation.ndim in (None, self.field_dim)
                and (annotation.dtype is None or types.resolve(annotation.dtype) is self._dtype)
                and len(element) in (0, len(self.element_shape))
                and all(a in (0, b) for a, b in zip(element, self.element_shape, strict=False))
            )
        if self.tag is ArgKind.NDARRAY or isinstance(annotation, types.Template | types.StructType):
            return False
        return types.split(annotation) == (self._dtype, self.element_shape)

    def _takes(self, value: Any) -> bool:
        if self.tag is ArgKind.SCALAR:
            kind = numbers.Real if self._dtype.dtype.kind == "f" else numbers.Integral
            return isinstance(value, kind | np.bool_)
        if self.field_dim is None:
            return np.shape(value) in (self.element_shape, (math.prod(self.element_shape),))
        if isinstance(value, Array):
            shape = value.shape + value.element_shape
        else:
            shape = tuple(getattr(value, "shape", ()))
        # PyTorch's types have no NumPy equivalents, but end in the same names.
        dtype = getattr(value, "dtype", None)
        name = str(getattr(dtype, "dtype", dtype)).rpartition(".")[2]
        return (
            name == self._dtype.dtype.name
            and len(shape) == self.field_dim + len(self.element_shape)
            and shape[self.field_dim :] == self.element_shape
        )


Call = tuple[Any, tuple[Arg, ...]]


class Sequential:
    """Calls to make one after another."""

    def __init__(self) -> None:
        self._nodes: list[Call | Sequential] = []

    def dispatch(self, kernel_fn: Any, *args: Arg) -> None:
        """Adds a call, with an `Arg` for each of the kernel's parameters."""
        if not isinstance(kernel_fn, Kernel | BoundKernel):
            raise TypeError(f"a graph calls kernels, but got {kernel_fn!r}")
        source = kernel_fn._source
        names = list(inspect.signature(source.function).parameters)
        names = names[len(kernel_fn.args) :] if isinstance(kernel_fn, BoundKernel) else names
        label = f"{source.function.__name__}()"
        if len(args) != len(names) or not all(isinstance(each, Arg) for each in args):
            raise TypeError(f"{label} needs a ti.graph.Arg for each of {names}, but got {args}")
        for name, arg in zip(names, args, strict=True):
            if not arg._suits(source.annotation(name)):
                raise TypeError(f"{label}: the parameter '{name}' cannot take the Arg {arg}")
        self._nodes.append((kernel_fn, args))

    def append(self, node: "Sequential") -> None:
        """Adds the calls that `node` has when the graph is compiled."""
        if not isinstance(node, Sequential):
            raise TypeError(f"only a Sequential can be appended, but got {node!r}")
        self._nodes.append(node)

    def _calls(self, around: tuple["Sequential", ...] = ()) -> Iterator[Call]:
        if self in around:
            raise ValueError("a Sequential cannot contain itself")
        for node in self._nodes:
            yield from node._calls((*around, self)) if isinstance(node, Sequential) else [node]


class GraphBuilder(Sequential):
    def create_sequential(self) -> Sequential:
        return Sequential()

    def compile(self) -> "Graph":
        """Later changes to the builder leave the graph as it is."""
        return Graph(list(self._calls()))


class Graph:
    def __init__(self, calls: list[Call]) -> None:
        self._args: dict[str, Arg] = {}
        for arg in {id(arg): arg for _, args in calls for arg in args}.values():
            if vars(first := self._args.setdefault(arg.name, arg)) != vars(arg):
                raise TypeError(f"two Args have one name: {first}, and {arg}")
        self._calls = [(kernel, tuple(arg.name for arg in args)) for kernel, args in calls]

    def run(self, args: Mapping[str, Any]) -> None:
        """Checks the type of every argument, and then makes the calls."""
        given = dict(args)
        for name, arg in self._args.items():
            if name not in args:
                raise TypeError(f"the graph is missing its argument {arg}")
            if not arg._takes(args[name]):
                raise TypeError(f"the graph takes {arg}, but got {args[name]!r}")
            if arg.tag is ArgKind.MATRIX:  # As in Taichi, it may come as one vector of its rows.
                given[name] = np.asarray(args[name], object).reshape(arg.element_shape)
        values = {key: [given[name] for name in key] for key in {key for _, key in self._calls}}
        for kernel, key in self._calls:
            kernel(*values[key])
