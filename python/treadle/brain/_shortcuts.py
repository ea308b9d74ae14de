"""An operator checks its arguments and describes a job. This runs the job, and tells
its base class how to repeat it for like arguments with no Python in between."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn, ParamSpec

import numpy as np

from .._core import Shortcut, show_method
from .._shortcut import Recipe, pack_pairs
from .._traced import call_as_one_node
from ._arrays import Array, DType, Shape, evaluate, reword
from ._forms import Form
from ._units import with_units

TINY = 2  # The values of arrays this small are part of what makes arguments alike.
Parameters = ParamSpec("Parameters")


class Job(NamedTuple):
    """The arguments of `evaluate`. No tiny input may be computed from a larger argument."""

    form: Form
    inputs: tuple[Array, ...]
    shape: Shape
    dtype: DType
    base: Array
    is_repeatable: bool = True
    constant: Array = None  # An input that is the same for all arguments that are alike.

    def run(self) -> Array:
        return evaluate(*self[:5])


def _place_of(array: Array, arguments: tuple[Any, ...]) -> int | None:
    places = [i for i, argument in enumerate(arguments) if argument is array]
    return places[0] if len(places) == 1 else None


def _recipe(job: Job, arguments: tuple[Any, ...]) -> Recipe | None:
    sources = [
        x.copy() if x.size <= TINY or x is job.constant else _place_of(x, arguments)
        for x in job.inputs
    ]
    new = functools.partial(np.zeros, job.shape, job.dtype)
    target = new if job.base is None else _place_of(job.base, arguments)
    is_widened = (job.dtype if job.base is None else job.base.dtype) == np.float16
    if target is None or any(source is None for source in sources) or is_widened:
        return None
    places = [each for each in sources if isinstance(each, int)]
    pairs = [(target, each, False) for each in places] if isinstance(target, int) else []
    return Recipe(job.form.kernel, tuple(sources), target, pack_pairs(pairs))


class Operator(Shortcut):
    """It is pickled by name, and shown, as the function that it stands for."""

    __qualname__: str

    def __init__(self, describe: Callable[..., Job | Array]) -> None:
        self._describe = describe
        functools.update_wrapper(self, describe)

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return repr(self._describe)

    def _check_and_call(
        self, is_plain: bool, /, *args: Any, **named: Any
    ) -> tuple[Array, Recipe | None]:
        job = self._describe(*args, **named)
        if not isinstance(job, Job):  # Another operator has done the work.
            return job, None
        recipe = _recipe(job, (*args, *named.values())) if is_plain and job.is_repeatable else None
        return job.run(), recipe

    def _reword(self, error: BaseException) -> NoReturn:
        reword(error)


show_method(Operator, "__call__", call_as_one_node)


def operator(describe: Callable[Parameters, Job | Array]) -> Callable[Parameters, Array]:
    return Operator(with_units(describe))
