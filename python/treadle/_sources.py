"""Finds the text of a function, also at a prompt, in `-c` or under `%%time`, which have no file.

Python keeps no such text. So this looks wherever it may still be, and takes a text only if that
compiles to the very code of the function. The code does not show the annotations of locals, so the
latest text comes first, and the program's own strings, which it may have edited, are never tried.
"""

import __future__

import contextlib
import functools
import inspect
import os
import re
import sys
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType

from . import _core

Text = tuple[str, int]  # With the number of its first line.

# Python may hold another text under these names, as every piece of code with no file has one.
SHARED_NAMES = ("<string>", "<stdin>")

_typed: list[bytes] = []  # The statements typed at the prompt so far.
CONSOLES = ("IPython.core.magics.execution", "code")  # Modules that run what a user has typed.


def _note_typed(prompt: bytes, line: bytes) -> None:
    if prompt == os.fsencode(str(getattr(sys, "ps1", ""))):
        _typed.append(line)
    elif _typed and prompt == os.fsencode(str(getattr(sys, "ps2", ""))):
        _typed[-1] += line


if sys.flags.interactive or hasattr(sys, "ps1"):
    _core.listen_to_prompt(_note_typed)


def _being_run() -> Iterator[str]:
    """A console has the text that it is running in a variable."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if dict.get(frame.f_globals, "__name__") in CONSOLES:
            yield from [each for each in frame.f_locals.values() if type(each) is str]
        frame = frame.f_back


def _earlier_cells() -> Iterator[str]:
    """What followed a magic such as `%%time`."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    for cell in reversed(shell.history_manager.input_hist_raw if shell else []):
        if cell.lstrip().startswith("%%"):
            yield shell.transform_cell(cell.lstrip().partition("\n")[2])  # type: ignore[union-attr]


def _candidates(code: CodeType) -> Iterator[str]:
    yield from _being_run()
    yield from _earlier_cells()
    yield from map(os.fsdecode, reversed(_typed))
    yield from sys.orig_argv
    with contextlib.suppress(OSError):
        yield "".join(inspect.findsource(code)[0])
    if code.co_filename == "<stdin>":
        with contextlib.suppress(OSError):  # A file can be read again, and a pipe cannot.
            yield os.fsdecode(os.pread(0, os.fstat(0).st_size, 0))


def code_inside(outer: CodeType) -> list[CodeType]:
    """Itself, and that of all the functions and classes in it."""
    found = [outer]
    for code in found:
        found.extend(each for each in code.co_consts if isinstance(each, CodeType))
    return found


@functools.lru_cache(maxsize=1)  # Functions come in runs from one file.
def _code_of_text(text: str, path: str, flags: int) -> list[CodeType]:
    try:
        return code_inside(compile(text, path, "exec", flags, dont_inherit=True))
    except (SyntaxError, ValueError):
        return []


def compiles_to(text: str, code: CodeType) -> bool:
    flags = code.co_flags & __future__.annotations.compiler_flag
    return code in _code_of_text(text, code.co_filename, flags)


def _search(code: CodeType) -> list[str]:
    start = re.compile("lambda" if code.co_name == "<lambda>" else rf"def\s+{code.co_name}\b")
    for text in _candidates(code):
        if start.search(text) and compiles_to(text, code):
            return [f"{line}\n" for line in re.split("\r\n|\r|\n", text)]
    raise OSError(f"no text compiles to {code.co_name}()")


def lines_around(code: CodeType) -> list[str]:
    """All those of the file, or of whatever stands for it."""
    if code.co_filename not in SHARED_NAMES:
        with contextlib.suppress(OSError):
            return inspect.findsource(code)[0]
    return _search(code)


def text_of(code: CodeType) -> Text:
    """For a function made with `def`. The text starts at its first decorator."""
    lines = lines_around(code)[code.co_firstlineno - 1 :]
    if not lines:
        raise OSError(f"the file of {code.co_name}() has become shorter")
    return "".join(inspect.getblock(lines)), code.co_firstlineno


def attach(function: FunctionType, text: Text) -> None:
    """The text then goes wherever a pickler takes the function's attributes."""
    vars(function)["_treadle_text"] = function.__code__, text


def attached_to(function: FunctionType) -> Text | None:
    code, text = vars(function).get("_treadle_text", (None, None))
    return text if code == function.__code__ else None  # A wrapper may have copied another's.
