"""Notices when a derivative is lost in Python code, as in `x[0] = math.sin(x[1])`.

Nothing shows that such a function was called. But its operand then has no use that we know of. That
is an error if an array with a derivative is later given a value that may have been made from it: by
the same line, or one that is neither followed nor a literal.
"""

import sys
from collections import defaultdict
from types import CodeType
from typing import Any

Line = tuple[CodeType, int]


def line_being_run() -> Line:
    """That of the program, which has called into this package."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame.f_code, frame.f_lineno


def is_literal(number: float, constants: tuple[Any, ...]) -> bool:
    return any(
        is_literal(number, each) if type(each) is tuple else type(each) is float and each == number
        for each in constants
    )


class Ledger:
    """The numbers of one Tape or FwdMode that have had no use so far, each under its own token."""

    def __init__(self) -> None:
        self._unused: dict[object, Line] = {}
        self._since_store: defaultdict[Line, list[object]] = defaultdict(list)
        self._suspects: list[tuple[list[object], Line]] = []

    def add(self) -> object:
        token, line = object(), line_being_run()
        self._unused[token] = line
        self._since_store[line].append(token)
        return token

    def use(self, token: object) -> None:
        self._unused.pop(token, None)

    @property
    def has_unused(self) -> bool:
        return bool(self._unused)

    def store(self, line: Line, is_of_unknown_origin: bool) -> None:
        for source in list(self._since_store) if is_of_unknown_origin else [line]:
            self._suspects.append((self._since_store.pop(source, []), line))

    def require_none_lost(self) -> None:
        for tokens, store in self._suspects:
            for read in filter(None, map(self._unused.get, tokens)):
                raise RuntimeError(
                    f"{_place(store)}: the value that is stored here may have been made from one "
                    f"whose derivative was lost at {_place(read)}. Python code passes derivatives "
                    "only through + - * / ** and abs of single numbers, and not through other "
                    "functions, slices, or whole vectors or matrices. Compute it in a kernel, or "
                    "read constants in a function that is marked ti.ad.no_grad"
                )


def _place(line: Line) -> str:
    return f"{line[0].co_filename}:{line[1]}"
