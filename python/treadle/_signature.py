"""Splits compound arguments into scalars and arrays, and joins results up again."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import _records, _struct, types
from ._argpack import ArgPackType
from ._function import Function
from ._matrix import wrap


def scalars_of(kind: Any, value: Any, name: str) -> list[Any]:
    if isinstance(kind, types.MatrixType):
        array = np.asarray(value, object)  # Or a u64 beside a small integer would make floats.
        if array.shape != kind.shape:
            error = ValueError if array.ndim else TypeError
            raise error(f"{name} must have shape {kind.shape}, but got {value!r}")
        return list(array.ravel().tolist())
    if isinstance(kind, ArgPackType):
        given = kind.members_in(value, name)
        return [x for key, part in kind.members.items() for x in scalars_of(part, given[key], name)]
    if isinstance(kind, types.StructType):
        if not isinstance(value, _struct.Struct | dict):
            raise TypeError(f"{name} must be a struct, but got {value!r}")
        members = _struct.members_of(kind, value).items()
        return [x for key, part in members for x in scalars_of(kind.members[key], part, name)]
    if isinstance(kind, types.NdarrayType):
        return _records.scalar_arrays(kind.dtype, value, name)
    if types.is_complex(kind):
        is_number = hasattr(value, "__complex__") or hasattr(value, "__float__")
        if not is_number or isinstance(value, str) or np.ndim(value):
            raise TypeError(f"{name} must be a complex number, but got {value!r}")
        return [complex(value).real, complex(value).imag]
    return [value]


def arguments_by_name(source: Function, args: tuple[Any, ...], keywords: Any) -> dict[str, Any]:
    """`args` ends with the values of the keywords, as in a vectorcall."""
    code = source.function.__code__
    names = code.co_varnames[: code.co_argcount]
    given = names[: len(args) - len(keywords or ())] + (keywords or ())
    if len(given) != len(args) or (given != names and sorted(given) != sorted(names)):
        raise TypeError(f"{code.co_name}() takes one argument for each of {', '.join(names)}")
    values = dict(zip(given, args, strict=True))
    return {name: values[name] for name in names}


def split_arguments(source: Function, args: tuple[Any, ...], keywords: Any) -> tuple[Any, ...]:
    splitters = source.splitters = source.splitters or tuple(_splitters(source))
    if keywords or len(args) != len(splitters):
        args = tuple(arguments_by_name(source, args, keywords).values())
    scalars: list[Any] = []
    for i, split in enumerate(splitters):
        scalars += split(args[i]) if split else (args[i],)
    return tuple(scalars)


def count_parts(source: Function, first: tuple[Any, ...]) -> int:
    """How many scalars and arrays these first arguments are split into."""
    pairs = zip(_splitters(source), first, strict=False)
    return sum(len(split(value)) if split else 1 for split, value in pairs)


def _splitters(source: Function) -> Iterator[Callable[[Any], list[Any]] | None]:
    """For each parameter, what takes its argument apart, or None if it goes as it is."""
    code = source.function.__code__
    for name in code.co_varnames[: code.co_argcount]:
        kind, label = source.annotations.get(name), f"{code.co_name}(): argument '{name}'"
        if isinstance(kind, types.NdarrayType):
            yield _records.splitter(kind.dtype, label) if types.has_members(kind.dtype) else None
        elif isinstance(kind, types.MatrixType) or types.has_members(kind):
            yield functools.partial(scalars_of, kind, name=label)
        else:
            yield None


def _joined(kind: Any, scalars: Iterator[Any]) -> Any:
    if isinstance(kind, tuple):
        return tuple(_joined(each, scalars) for each in kind)
    if isinstance(kind, types.MatrixType):
        flat = list(itertools.islice(scalars, kind.n * kind.m))
        return wrap(np.array(flat, types.resolve(kind.dtype).dtype).reshape(kind.shape))
    if isinstance(kind, types.StructType):
        members = {name: _joined(each, scalars) for name, each in kind.members.items()}
        return _struct.typed(kind, members)
    return complex(next(scalars), next(scalars)) if types.is_complex(kind) else next(scalars)


def join_results(source: Function, scalars: tuple[Any, ...]) -> Any:
    return _joined(source.annotation("return"), iter(scalars))
