"""Matches the inputs and outputs of an operator, in JAX or PyTorch, to a kernel's parameters."""

import functools
import math
import operator
import weakref
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _signature, types
from ._core import Kernel, uses_of
from ._pure_call import NONE, Link, Origin, PureCall
from ._settings import CUDA
from ._stand_ins import StandIns

MOST_USES = 256  # Combinations of shapes and keywords that an operator remembers.
OUTS_WANTED = "outs must be a list of objects with a shape and a dtype"


class Operand(NamedTuple):
    """An input, an output, or one of each that are the same memory."""

    shape: tuple[int, ...]
    dtype: Any
    input: int
    output: int


class Callee:
    """A kernel, with the arguments that a method or `functools.partial` has already given it."""

    def __init__(self, kernel: Any, arch: int) -> None:
        args, keywords = (), {}
        if isinstance(kernel, functools.partial):
            kernel, args, keywords = kernel.func, kernel.args, kernel.keywords
        if not isinstance(kernel, Kernel):
            raise TypeError(f"expected a function marked with @ti.kernel, but got {kernel!r}")
        self.kernel, self.arch = kernel, arch
        code = kernel._source.function.__code__
        self.name: str = code.co_name
        self.names: tuple[str, ...] = code.co_varnames[: code.co_argcount]
        self.given = dict(zip(self.names, args, strict=False)) | keywords
        # JAX never frees a primitive, so only the calls may hold what has been compiled.
        self._targeted: weakref.WeakValueDictionary[bytes, Kernel] = weakref.WeakValueDictionary()

    def bind(self, operands: Sequence[Operand], params: Mapping[str, Any]) -> PureCall:
        kinds = {name: self.kernel._source.annotation(name) for name in self.names}
        values = self.given | {
            name: value
            for name, value in params.items()
            if not isinstance(kinds.get(name, types.NdarrayType()), types.NdarrayType)
        }
        self._check_count([name for name in self.names if name not in values], operands)
        on_gpu = self.arch == CUDA
        remaining, stand_ins = iter(operands), StandIns(on_gpu)
        links, boxed = {}, bytearray()
        for name, kind in kinds.items():
            label = f"{self.name}(): argument '{name}'"
            if name in values:
                boxed += bytes(len(_signature.scalars_of(kind, values[name], label)))
                continue
            operand, is_scalar = next(remaining), not isinstance(kind, types.NdarrayType)
            dtype = type_of(operand.dtype, label)
            link = Link(len(boxed), operand.input, operand.output, operand.shape, dtype, is_scalar)
            if is_scalar:
                _check_scalar(kind, link, label)
            # A float is read from memory even on the CPU, so that its derivative has its type.
            boxed.append(is_scalar and (on_gpu or link.is_float))
            if is_scalar:
                values[name] = stand_ins.new(dtype, ()) if boxed[-1] else 0
            else:
                values[name] = stand_ins.new(dtype, link.shape)
            links[name] = link
        key = bytes(boxed)
        kernel = self._targeted.setdefault(key, self.kernel._retarget(self.arch, key))
        numbers = {link.place for link in links.values() if link.is_scalar and not key[link.place]}
        origin = Origin(kernel, tuple(values[name] for name in self.names), numbers, on_gpu)
        launch = kernel._launch(*origin.arguments)
        self._check_writes(links, uses_of(launch))
        return PureCall(launch, list(links.values()), stand_ins, origin)

    def _check_writes(self, links: Mapping[str, Link], uses: Sequence[tuple[bool, bool]]) -> None:
        for name, link in links.items():
            if uses[link.place][1] and link.output == NONE:
                raise ValueError(
                    f"{self.name}() writes its input '{name}', but an operator's inputs cannot "
                    "change; make it an output, or pair it with one in input_output_aliases"
                )

    def _check_count(self, names: Sequence[str], operands: Sequence[Operand]) -> None:
        if len(names) != len(operands):
            inputs = sum(each.input >= 0 for each in operands)
            raise TypeError(
                f"{self.name}() needs an input or an output for each of ({', '.join(names)}), but "
                f"there are {inputs} inputs and {len(operands) - inputs} outputs that are not "
                "aliased to one"
            )


def type_of(dtype: Any, label: str) -> types.DataType:
    for known in types.ALL:
        if known.dtype == dtype:
            return known
    raise TypeError(f"{label} has elements of type {dtype}, which kernels do not have")


def _check_scalar(kind: Any, link: Link, label: str) -> None:
    if not isinstance(kind, types.DataType | type | np.dtype):
        raise TypeError(f"{label} is fixed when the kernel is compiled, so give it by keyword")
    if link.output != NONE:
        raise TypeError(f"{label} is a scalar, so it cannot be an output")
    if math.prod(link.shape) != 1:
        raise TypeError(f"{label} must be a number, but got an array of shape {link.shape}")
    if link.is_float and types.is_integral(kind):
        raise TypeError(f"{label} must be an integer, but got a {link.dtype.dtype}")


def as_aliases(given: Mapping[int, int] | None) -> dict[int, int]:
    aliases = {operator.index(i): operator.index(j) for i, j in (given or {}).items()}
    places = [*aliases, *aliases.values()]
    if min(places, default=0) < 0 or len(set(aliases.values())) < len(aliases):
        raise ValueError(f"each input needs an output of its own, counted from 0: {given}")
    return aliases


def operands_of(
    ins: Sequence[Any], outs: Sequence[Any], aliases: Mapping[int, int]
) -> list[Operand]:
    """In the order in which a kernel takes them. Only shapes and dtypes are read."""
    inputs = [Operand(tuple(x.shape), x.dtype, i, aliases.get(i, NONE)) for i, x in enumerate(ins)]
    outputs = [Operand(tuple(x.shape), x.dtype, NONE, j) for j, x in enumerate(outs)]
    for i, j in aliases.items():
        if i >= len(ins) or j >= len(outs):
            raise ValueError(
                f"input {i} is aliased to output {j}, but there are {len(ins)} inputs and "
                f"{len(outs)} outputs"
            )
        if inputs[i][:2] != outputs[j][:2]:
            raise ValueError(
                f"input {i} is aliased to output {j}, but one is {_described(inputs[i])} and the "
                f"other is {_described(outputs[j])}"
            )
    return inputs + [each for each in outputs if each.output not in aliases.values()]


def _described(operand: Operand) -> str:
    return f"{operand.dtype}[{','.join(map(str, operand.shape))}]"


def signature_of(ins: Sequence[Any], outs: Sequence[Any], params: Mapping[str, Any]) -> Hashable:
    """All that a call depends on, apart from what its kernel captures."""
    return (
        tuple([(each.shape, each.dtype) for each in ins]),
        tuple([(tuple(each.shape), each.dtype) for each in outs]),
        tuple([(name, _exactly(value)) for name, value in params.items()]) if params else (),
    )


class Opaque(tuple[Any, ...]):
    """A tuple that is told from another by its identity."""

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other if isinstance(other, Opaque) else super().__eq__(other)


def _exactly(value: Any) -> Any:
    """To Python 1, 1.0 and True are equal, and so are 0.0 and -0.0; to a kernel they are not."""
    if isinstance(value, tuple) and not isinstance(value, Opaque):
        return type(value), *map(_exactly, value)
    return type(value), repr(value) if isinstance(value, float | np.floating) else value


def check_arguments(outs: Any, params: Mapping[str, Any]) -> None:
    if not isinstance(outs, list | tuple) or not all(
        hasattr(each, "shape") and hasattr(each, "dtype") for each in outs
    ):
        raise TypeError(OUTS_WANTED) from None
    if not outs:
        raise ValueError("an operator needs at least one output") from None
    for name, value in params.items():
        try:
            hash(value)
        except TypeError:
            raise TypeError(
                f"the keyword '{name}' must be hashable; pass an array as an input"
            ) from None
