"""Python functions that a kernel inlines, though they have no decorator."""

import ast
import os
from types import CodeType
from typing import Any

from . import _sources
from ._core import CompileError
from ._function import Func


class PlainFunc(Func):
    def _read_text(self) -> tuple[str, int]:
        code = self.function.__code__
        lines = _sources.lines_around(code)
        # The text is read only now, long after Python read it.
        if os.path.isfile(code.co_filename) and not _sources.compiles_to("".join(lines), code):
            raise CompileError(
                f"the file of {code.co_name}() does not hold the code that Python runs; "
                "import it again, or mark the function with @ti.func"
            )
        return _as_def(code, lines) if code.co_name == "<lambda>" else super()._read_text()


def _as_def(code: CodeType, lines: list[str]) -> tuple[str, int]:
    """A lambda's text as that of a function. Its expression keeps its line and column."""
    text = "".join(lines)
    starts = [(line, start) for line, _, start, end in code.co_positions() if start != end]
    around = [
        node
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Lambda) and any(_holds(node.body, each) for each in starts)
    ]
    if not around:
        raise CompileError("the text of this lambda cannot be found; write it with `def`")
    node, body = around[-1], around[-1].body  # The innermost.
    expression = " " * body.col_offset + str(ast.get_source_segment(text, body))
    return f"def _lambda({ast.unparse(node.args)}): return (\n{expression})\n", body.lineno - 1


def _holds(node: ast.expr, place: Any) -> bool:
    return bool((node.lineno, node.col_offset) <= place < (node.end_lineno, node.end_col_offset))
