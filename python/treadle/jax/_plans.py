"""Matches an operator's inputs and outputs to a kernel's parameters, which gives a plan."""

import functools
import hashlib
import math
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _signature, types
from .._core import Kernel, Plan
from .._settings import CUDA
from .._stand_ins import StandIns


class Operand(NamedTuple):
    """An input, an output, or one of each that are the same memory. The other's place is -1."""

    aval: Any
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
        # JAX never frees a primitive, so only the plans may hold what has been compiled.
        self._targeted: weakref.WeakValueDictionary[bytes, Kernel] = weakref.WeakValueDictionary()

    def plan(self, operands: Sequence[Operand], params: Mapping[str, Any]) -> Plan:
        kinds = {name: self.kernel._source.annotation(name) for name in self.names}
        values = self.given | {
            name: value
            for name, value in params.items()
            if not isinstance(kinds.get(name, types.NdarrayType()), types.NdarrayType)
        }
        self._check_count([name for name in self.names if name not in values], operands)
        on_gpu = self.arch == CUDA
        remaining, stand_ins = iter(operands), StandIns(on_gpu)
        links, index, scalars = [], 0, set()
        for name, kind in kinds.items():
            label = f"{self.name}(): argument '{name}'"
            if name in values:
                index += len(_signature.scalars_of(kind, values[name], label))
                continue
            operand = next(remaining)
            dtype = _type_of(operand.aval.dtype, label)
            if isinstance(kind, types.NdarrayType):
                values[name] = stand_ins.new(dtype, tuple(operand.aval.shape))
            else:
                _check_scalar(kind, operand, label)
                values[name] = stand_ins.new(dtype, ()) if on_gpu else 0
                scalars.add(index)
            links.append((index, operand.input, operand.output, dtype.code))
            index += 1
        boxed = bytes(on_gpu and place in scalars for place in range(index))
        kernel = self._targeted.setdefault(boxed, self.kernel._retarget(self.arch, boxed))
        return Plan(kernel, tuple(values[name] for name in self.names), tuple(links))

    def _check_count(self, names: Sequence[str], operands: Sequence[Operand]) -> None:
        if len(names) != len(operands):
            inputs = sum(each.input >= 0 for each in operands)
            raise TypeError(
                f"{self.name}() needs an input or an output for each of ({', '.join(names)}), but "
                f"there are {inputs} inputs and {len(operands) - inputs} outputs that are not "
                "aliased to one"
            )

    def key_for(self, plan: Plan, aliases: Mapping[int, int]) -> int:
        """The same in every process, so that JAX finds its programs in its cache on disk."""
        content = repr((self.kernel._source.text, plan.describe(), sorted(aliases.items())))
        return int.from_bytes(hashlib.sha256(content.encode()).digest()[:8]) >> 1


def _type_of(dtype: Any, label: str) -> types.DataType:
    for known in types.ALL:
        if known.dtype == dtype:
            return known
    raise TypeError(f"{label} has elements of type {dtype}, which kernels do not have")


def _check_scalar(kind: Any, operand: Operand, label: str) -> None:
    if not isinstance(kind, types.DataType | type | np.dtype):
        raise TypeError(f"{label} is fixed when the kernel is compiled, so give it by keyword")
    if operand.output >= 0:
        raise TypeError(f"{label} is a scalar, so it cannot be an output")
    if math.prod(operand.aval.shape) != 1:
        raise TypeError(f"{label} must be a number, but got an array of shape {operand.aval.shape}")
    if operand.aval.dtype.kind == "f" and types.is_integral(kind):
        raise TypeError(f"{label} must be an integer, but got a {operand.aval.dtype}")


def operands_of(
    ins: Sequence[Any], outs: Sequence[Any], aliases: Mapping[int, int]
) -> list[Operand]:
    """In the order in which a kernel takes them."""
    for i, j in aliases.items():
        if i >= len(ins) or j >= len(outs):
            raise ValueError(
                f"input {i} is aliased to output {j}, but there are {len(ins)} inputs and "
                f"{len(outs)} outputs"
            )
        if (ins[i].shape, ins[i].dtype) != (outs[j].shape, outs[j].dtype):
            raise ValueError(
                f"input {i} is aliased to output {j}, but one is {ins[i].str_short()} and the "
                f"other is {outs[j].str_short()}"
            )
    inputs = [Operand(aval, i, aliases.get(i, -1)) for i, aval in enumerate(ins)]
    fresh = [Operand(aval, -1, j) for j, aval in enumerate(outs) if j not in aliases.values()]
    return inputs + fresh
