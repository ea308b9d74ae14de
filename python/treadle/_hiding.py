"""The host for a kernel's body, which makes hidden arguments of the values that keep changing."""

import functools
import operator
from collections.abc import Hashable
from typing import Any

from . import _core, _templates, _values
from ._field import StructField
from ._function import Function
from ._hidden_arguments import Components, History, print_of
from ._host import Host
from ._matrix import Matrix
from ._recipe import Changing, Recipe
from ._storage import Array
from ._tables import Written

Suspects = tuple[frozenset[Hashable], ...]

# The suspect if the kernel has to change an object that Python made for it.
OBJECTS: frozenset[Hashable] = frozenset(["objects"])

_folder_of = functools.cache(_core.folder_of)  # A step is known by its function's identity.


class HidingHost(Host):
    """If compiling fails, `suspects` grows by the keys last used, which then stay constants."""

    def __init__(self, kernel: Function, generation: int, suspects: Suspects | None) -> None:
        super().__init__()
        if kernel.history is None or kernel.history.generation != generation:
            kernel.history = History(generation)
        self._kernel = kernel
        self._history: History = kernel.history
        self._suspects = suspects or ()
        self._written = [x for keys in self._suspects for x in keys if isinstance(x, Written)]
        self._gives_up_objects = OBJECTS in self._suspects
        self._watcher.stops_programs = bool(self._written)
        _templates.sweep_now_and_then()

    def more_suspects(self) -> Suspects | None:
        more = self._latest_sources or (OBJECTS if self._kept_objects else None)
        return (*self._suspects, more) if more else None

    def finish(self, hidden: list[Changing]) -> Recipe | None:
        """Ends a compilation that succeeded."""
        if self.calls_change_readings():
            code = self._kernel.function.__code__
            raise _core.CompileError(
                f"{code.co_filename}:{code.co_firstlineno}: error: a Python function that "
                f"{code.co_name}() calls changes a value that it reads; call it before the kernel"
            )
        # Only the last suspect is sure to have been the cause.
        self._history.needed.update(*self._suspects[-1:])
        results = self._results.items()
        arrays = {key: value for key, value in results if isinstance(value, Array | StructField)}
        self._history.record({key: print_of(value) for key, value in results}, arrays)
        return self._recipe.finish(hidden)

    def _keeps_changing(self, key: Hashable, value: Any) -> bool:
        suspected = any(key in keys for keys in self._suspects)
        return not suspected and self._history.keeps_changing(key, print_of(value))

    def operate(self, name: str, operands: list[Any]) -> Any:
        """For a changing value, `name` is "truth", or that of one of the compiler's operators."""
        if not any(isinstance(each, Changing) for each in operands):
            return super().operate(name, operands)
        return self._read(operator.truth if name == "truth" else _folder_of(name), *operands)

    def classify(self, value: Any) -> tuple[int, Any]:
        if isinstance(value, Changing):
            return _values.CHANGING, (self._details_of(value),)
        if isinstance(value, Components):
            return _values.MATRIX, (value.items, (*value.shape, 0)[:2])
        return super().classify(value)

    def _details_of(self, changing: Changing) -> Any:
        if not isinstance(changing.value, Matrix):
            return changing.value
        items = (self._read(_component, changing, i) for i in range(changing.value._array.size))
        return Components(tuple(items), changing.value.get_shape())


def _component(matrix: Matrix, index: int) -> Any:
    return matrix._array.item(index)
