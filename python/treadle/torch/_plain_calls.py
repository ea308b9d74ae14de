"""A plain call of a kernel under `torch.compile`, as an operator that changes tensors in place."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import types
from .._callee import signature_of
from .._core import Kernel, Launch, uses_of
from ._dynamo import call_outside_graph, check_captures, fixed, pending_changes
from ._names import Names, look_up
from ._types import item_like

# Where an argument is kept: among the graph's tensors, among its numbers, or with the kernel.
TENSOR, NUMBER, CONSTANT = "tnc"

# A kernel may also print, or use fields. Each call counts as a change to this, so all run in order.
with torch.inference_mode(False):
    OTHER_EFFECTS = torch.zeros((), device="cpu")


@dataclasses.dataclass
class Form:
    """All of a call but its tensors and numbers. `kinds` has a letter for each argument."""

    kernel: Kernel
    keywords: tuple[str, ...]
    kinds: str
    constants: Sequence[Any]

    def arguments(self, tensors: Sequence[Any], numbers: Sequence[Any]) -> tuple[Any, Any]:
        rest = {TENSOR: iter(tensors), NUMBER: iter(numbers), CONSTANT: iter(self.constants)}
        values = [next(rest[kind]) for kind in self.kinds]
        count = len(values) - len(self.keywords)
        return values[:count], dict(zip(self.keywords, values[count:], strict=True))

    def launch(self, tensors: Sequence[Any], numbers: Sequence[Any]) -> Launch:
        args, keywords = self.arguments(tensors, numbers)
        return self.kernel._launch(*args, **keywords)


def call(kernel: Kernel, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """The tracer reads this in place of the kernel's own call."""
    values, result = [*args, *keywords.values()], _result_of(kernel)
    if result == "other" or any(_needs_python(each) for each in values):
        return call_outside_graph(kernel, args, keywords)
    scalars = _scalars_among(kernel, len(args), tuple(keywords))
    kinds = [_kind_of(each, i in scalars) for i, each in enumerate(values)]
    tensors, numbers, constants = [
        [each for each, its in zip(values, kinds, strict=True) if its == kind] for kind in "tnc"
    ]
    name = _name_for(kernel, tuple(keywords), "".join(kinds), *[fixed(x) for x in constants])
    returned = _call_in_graph(name, pending_changes(), OTHER_EFFECTS, tensors, numbers)
    return None if result == "none" else returned.item()


def _kind_of(value: Any, is_scalar: bool) -> str:
    if isinstance(value, Tensor):
        return TENSOR
    return NUMBER if is_scalar and type(value) in (bool, int, float) else CONSTANT


def _needs_python(value: Any) -> bool:
    if isinstance(value, Tensor):
        return value.requires_grad and torch.is_grad_enabled()
    return isinstance(value, np.ndarray)


@torch.compiler.assume_constant_result
def _result_of(kernel: Kernel) -> str:
    """The name of a tensor's type that holds the kernel's result, or "none", or "other"."""
    kind = kernel._source.annotation("return")
    if kind is None or kind is NotImplemented:
        return "none"
    if not _is_scalar(kind) or (dtype := types.resolve(kind).dtype) == np.uint64:
        return "other"
    return {"f": "float64", "b": "bool"}.get(dtype.kind, "int64")


def _is_scalar(kind: Any) -> bool:
    return isinstance(kind, types.DataType) or any(kind is each for each in (bool, int, float))


@torch.compiler.assume_constant_result
def _scalars_among(kernel: Kernel, count: int, keywords: tuple[str, ...]) -> tuple[int, ...]:
    code = kernel._source.function.__code__
    names = (*code.co_varnames[: min(count, code.co_argcount)], *keywords)
    return tuple(i for i, name in enumerate(names) if _is_scalar(kernel._source.annotation(name)))


@torch.compiler.assume_constant_result
def _name_for(kernel: Kernel, keywords: tuple[str, ...], kinds: str, *constants: Any) -> str:
    names: Names = vars(kernel).setdefault("_names_in_graphs", Names(kernel))
    identities = {str(i): _identity_of(each) for i, each in enumerate(constants)}
    key = keywords, kinds, signature_of((), (), identities)
    return names.give(key, Form(kernel, keywords, kinds, constants))


def _identity_of(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return tuple(map(_identity_of, value))
    return value if isinstance(value, int | float | str) else (id(value),)


def _stand_in(tensor: Tensor) -> Any:
    shape, dtype = item_like(tensor)
    extents = [max(extent, 1) for extent in shape]  # An empty array would overlap nothing.
    return np.lib.stride_tricks.as_strided(np.zeros(1, dtype), extents, (0,) * len(shape))


def _written_by(launch: Launch) -> list[Any]:
    uses = zip(launch.sources, uses_of(launch), strict=True)
    return [source for source, (_, is_written) in uses if is_written]


@torch.compiler.allow_in_graph
def _call_in_graph(
    name: str, pending: str, others: Tensor, tensors: Sequence[Tensor], numbers: Sequence[Any]
) -> Any:
    form, stand_ins = look_up(name), [_stand_in(each) for each in tensors]
    launch = form.launch(stand_ins, [0] * len(numbers))
    check_captures(launch, pending)
    sources = [each for each in _written_by(launch) if isinstance(each, np.ndarray)]
    pairs = zip(tensors, stand_ins, strict=True)
    targets = [x for x, its in pairs if any(np.may_share_memory(each, its) for each in sources)]
    # The graph may put a copy in place of what is written, so other views of that must go with it.
    writes = [any(torch._C._is_alias_of(each, x) for each in targets) for x in tensors]
    read = [each for each, is_written in zip(tensors, writes, strict=True) if not is_written]
    written = [each for each, is_written in zip(tensors, writes, strict=True) if is_written]
    return _launch(name, read, [*written, others], writes, list(numbers))


@torch.library.custom_op(
    "treadle::launch",
    mutates_args=["written"],
    schema="(str name, Tensor[] read, Tensor(a!)[] written, bool[] writes, Scalar[] numbers) "
    "-> Tensor",
)
def _launch(
    name: str, read: list[Tensor], written: list[Tensor], writes: list[bool], numbers: list[Any]
) -> Tensor:
    form, sides = look_up(name), (iter(read), iter(written))
    tensors = [next(sides[is_written]) for is_written in writes]
    only_read = {*map(id, read)} - {*map(id, written)}
    for each in _written_by(form.launch(tensors, numbers)):
        if id(each) in only_read:
            raise RuntimeError(
                f"a value that the kernel {name} captures has changed, so that it writes a tensor "
                "which it only read; call torch.compiler.reset()"
            )
    args, keywords = form.arguments(tensors, numbers)
    return _holding(form.kernel, form.kernel(*args, **keywords) or 0)


@_launch.register_fake
def _(name: str, *rest: Any) -> Tensor:
    return _holding(look_up(name).kernel, 0)


def _holding(kernel: Kernel, result: Any) -> Tensor:
    return torch.full((), result, dtype=getattr(torch, _result_of(kernel), None), device="cpu")
