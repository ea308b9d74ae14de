"""The Tape or FwdMode that is open, which sees each call of a kernel and each write by Python."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from . import _core

Action = Callable[[], object]
Subscript = tuple[Any, ...]  # Of all axes of a storage, as NumPy takes it.


class Recorder(Protocol):
    def write(self, array: Any, where: Subscript, action: Action) -> None:
        """Does `action`, which gives those elements values that depend on no others."""

    def copy(self, target: Any, source: Any) -> None:
        """Copies by a kernel, so that derivatives follow the values."""

    def differentiates(self, array: Any) -> bool:
        """Whether a derivative is expected to follow what happens to the array now."""

    def read(self, array: Any, index: Subscript, number: Any) -> None:
        """These three follow numbers through Python code; see _followed.py."""

    def combine(self, result: Any, terms: list[tuple[Any, float]]) -> None:
        """Each term is an operand, and the slope of the result by that."""

    def store(self, array: Any, index: Subscript, number: Any) -> None:
        """Comes after the `write`."""

    def lend(self, storage: Any) -> None:
        """Comes before another library gets the memory."""

    def call_rule(self, action: Action, rule: Action | None) -> Any:
        """Does `action`, for whose derivative `rule` stands. None stands for no derivative."""

    def run_adjoint(self, launch: Any) -> None:
        """For `kernel.grad`."""


current: Recorder | None = None
_interceptor: Callable[[Any], Any] | None = None
# Whether `kernel.grad` is settling its call, whose loops over sparse fields then need marks.
in_adjoint = contextvars.ContextVar("in_adjoint", default=False)


def require_none_open() -> None:
    if current:
        raise RuntimeError("a Tape or a FwdMode is open already, and only one can be at a time")


@contextlib.contextmanager
def recording(recorder: Recorder, interceptor: Callable[[Any], Any]) -> Iterator[None]:
    require_none_open()
    _open(recorder, interceptor)
    try:
        yield
    finally:
        _open(None, None)


def _open(recorder: Recorder | None, interceptor: Callable[[Any], Any] | None) -> None:
    global current, _interceptor
    current, _interceptor = recorder, interceptor
    _core.intercept(interceptor)


def unrecorded(kernel: Callable[..., Any], *args: Any) -> Any:
    """Calls one of our own kernels, as if nothing were open."""
    if not current:
        return kernel(*args)
    opened = current, _interceptor
    _open(None, None)
    try:
        return kernel(*args)
    finally:
        _open(*opened)
