"""`lower`, and the function that it returns."""

import functools
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from .. import _core, _dlpack
from .._core import ScheduleError
from .._function import kernel_from_source
from .._helpers import as_argument
from .._schedule import Schedule
from .._shortcut import SHAPE_ONLY, UNCHECKED, WHOLE, Recipe, pack_pairs
from .._stand_ins import StandIns
from ._expr import Var, evaluate
from ._plan import Plan
from ._stages import StageMap
from ._steps import Scheduler
from ._tensors import Tensor
from ._text import Writer

SAMPLE_SIZE = 256  # Of a size that is not fixed, in the arrays that stand in for those of a call.

Shape = tuple[int, ...]
get_shape = operator.attrgetter("shape")


def shape_of(array: Any) -> Shape | None:
    """None leaves it to the kernel to refuse what is no array."""
    if hasattr(array, "shape"):
        return tuple(array.shape)
    if hasattr(array, "__dlpack__"):
        return _dlpack.borrow(array)._layout[1]
    try:
        return memoryview(array).shape
    except TypeError:
        return None


class LoweredFunc(_core.Shortcut):
    """Prints as its loops, and is called with an array for each tensor and then its scalars.

    `source` is the kernel's text, `schedule` has the steps, and `kernel` is the two together.
    """

    def __init__(self, name: str, plan: Plan) -> None:
        self.name = name
        self.args: tuple[Tensor | Var, ...] = (*plan.arguments, *plan.scalars)
        self._tensors, self._scalars, self._sizes = plan.arguments, plan.scalars, plan.sizes
        written = Writer(name, plan)
        self.source = written.text
        self.schedule = Schedule(kernel_from_source(self.source))
        self._scheduler = Scheduler(self.schedule, plan, written)
        self._scheduler.add_steps()
        self.kernel: _core.Kernel = self.schedule.build()
        self._nests = self.inspect()
        self._note_overlaps(plan, written)
        in_shapes = {var for each in self._tensors for extent in each.shape for var in extent.free}
        self._given_sizes = [i for i, each in enumerate(self.args) if each in in_shapes]
        self._arrays = len(self._tensors)
        self._accepted: list[Any] | None = None  # The last call's shapes, and then those sizes.
        self._describe_checks()

    def _describe_checks(self) -> None:
        scalars = range(self._arrays, len(self.args))
        reads = (WHOLE if place in self._given_sizes else UNCHECKED for place in scalars)
        self._set_reads(SHAPE_ONLY * self._arrays + b"".join(reads))

    def _note_overlaps(self, plan: Plan, written: Writer) -> None:
        """A formula means the inputs as they were, so one that an output overlaps is copied."""
        places = {tensor: place for place, tensor in enumerate(plan.arguments)}
        inputs = [each for each in places if each in written.reads and each not in written.writes]
        self._pairs = pack_pairs(
            (places[output], places[each], written.can_replace(output, each))
            for output in places
            if output in written.writes
            for each in inputs
        )
        self._copier_source = Writer(self.name, plan, inputs).text  # The stages may change later.

    @functools.cached_property
    def _copier(self) -> _core.Kernel:
        return kernel_from_source(self._copier_source)

    def _view(self, tensor: Tensor, array: Any) -> Any:
        if isinstance(array, np.ndarray):
            return np.asarray(array)
        return as_argument(array, self.name, tensor.name)

    def __str__(self) -> str:
        return self._nests.removesuffix("\n")

    def __getstate__(self) -> dict[str, Any]:
        """A copy can do without what the base class holds."""
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._describe_checks()

    def __repr__(self) -> str:
        return f"<function {self.name}({', '.join(each.name for each in self.args)})>"

    def _check_and_call(
        self, is_plain: bool, /, *args: Any, **named: Any
    ) -> tuple[None, Recipe | None]:
        """A call comes here unless its arrays are NumPy's or ours, and have known shapes."""
        if named or len(args) != len(self.args):
            args = self._in_order(args, named)
        try:
            facts = list(map(get_shape, args[: self._arrays]))
        except AttributeError:
            facts = list(map(shape_of, args[: self._arrays]))
        for position in self._given_sizes:
            facts.append(operator.index(args[position]))
        if facts != self._accepted:
            self._check(facts[: self._arrays], args)
            self._accepted = facts
        overlaps = self._overlaps(tuple(map(self._view, self._tensors, args)), self._pairs)
        try:
            (self._copier if overlaps else self.kernel)(*args)
        except ScheduleError as error:
            self._reword(error)
        if named or not is_plain:
            return None, None
        return None, Recipe(self.kernel, tuple(range(len(args))), None, self._pairs)

    def _reword(self, error: BaseException) -> NoReturn:
        if isinstance(error, ScheduleError):
            raise self._scheduler.translated(error) from None
        raise error

    def inspect(self, /, *args: Any, stage: str = "nests", **named: Any) -> str:
        """The code at a stage of compiling. With no arguments, they are made up."""
        return self._show(stage, args, named)

    def explain(self, /, *args: Any, **named: Any) -> str:
        """What is done with each loop, and why. With no arguments, they are made up."""
        return self._show(None, args, named)

    def _show(self, stage: str | None, args: tuple[Any, ...], named: dict[str, Any]) -> str:
        try:
            given = self._in_order(args, named) if args or named else self._samples()
            return self.kernel._show(stage, *given)
        except ScheduleError as error:
            raise self._scheduler.translated(error) from None

    def _in_order(self, args: tuple[Any, ...], named: Mapping[str, Any]) -> tuple[Any, ...]:
        rest = [each.name for each in self.args[len(args) :]]
        if len(args) > len(self.args) or sorted(rest) != sorted(named):
            names = ", ".join(each.name for each in self.args)
            got = ", ".join([f"{len(args)} by position", *named])
            raise TypeError(f"{self.name}() takes the arguments ({names}), but got {got}")
        return (*args, *(named[each] for each in rest))

    def _check(self, shapes: Sequence[Any], args: Sequence[Any]) -> None:
        for tensor, shape in zip(self._tensors, shapes, strict=True):
            if shape is None:
                raise TypeError(f"{self.name}(): '{tensor.name}' must be an array")
            if len(shape) != len(tensor.shape):
                raise self._wrong_shape(tensor, shape, "")
        sizes = {var: shapes[position][axis] for var, (position, axis) in self._sizes.items()}
        for position in self._given_sizes:
            sizes[self._scalars[position - len(shapes)]] = operator.index(args[position])
        for tensor, shape in zip(self._tensors, shapes, strict=True):
            if tuple(shape) != tuple(evaluate(each, sizes) for each in tensor.shape):
                used = (var for var in sizes if any(var in each.free for each in tensor.shape))
                where = ", ".join(f"{var.name} = {sizes[var]}" for var in used)
                raise self._wrong_shape(tensor, shape, f" with {where}" if where else "")

    def _wrong_shape(self, tensor: Tensor, shape: Shape, where: str) -> ValueError:
        return ValueError(
            f"{self.name}(): '{tensor.name}' must have the shape {tensor.shape}{where}, "
            f"but has {tuple(shape)}"
        )

    def _samples(self) -> list[Any]:
        sizes = dict.fromkeys([*self._sizes, *self._scalars], SAMPLE_SIZE)
        views, stand_ins = [], StandIns()
        for tensor in self._tensors:
            shape = tuple(max(evaluate(each, sizes), 0) for each in tensor.shape)
            views.append(stand_ins.new(tensor.type, shape))
        return [*views, *(SAMPLE_SIZE if each.is_index else 1 for each in self._scalars)]


def lower(
    name: str, stages: StageMap, tensor_args: Iterable[Tensor], scalar_args: Iterable[Var] = ()
) -> LoweredFunc:
    """A function that fills the computed tensors among its arguments, as the stages now say.

    Other computed tensors that it needs are temporaries.
    """
    if not isinstance(name, str) or not isinstance(stages, StageMap):
        raise TypeError("lower takes a name, what create_stages returns, and a list of tensors")
    tensors, scalars = list(tensor_args), list(scalar_args)
    for each in scalars:
        if not isinstance(each, Var) or each.bounds:
            raise TypeError(f"a scalar argument is one such as Var('x', 'float32'), not {each!r}")
    for each_tensor in tensors:
        stages.insert(each_tensor)
    if len({*tensors, *scalars}) < len(tensors) + len(scalars):
        raise ValueError(f"an argument of {name}() is repeated")
    return LoweredFunc(name, Plan(stages, tensors, scalars))
