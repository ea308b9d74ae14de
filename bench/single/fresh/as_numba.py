"""Rewrites a kernel's text as a careful Numba user would have written it.

Outermost loops use `prange`. Float constants are f32 unless the text names f64, indices are
unsigned, which spares the test for a negative one, and `ti.` functions become NumPy's.
"""

import ast
import functools
import inspect
import sys
from typing import Any

import numba
import numpy as np

from bench.harness.variant import Function
from bench.single.fresh import Row

TYPES = {
    f"{kind[0]}{bits}": f"{kind}{bits}"
    for kind in ("float", "int", "uint")
    for bits in (8, 16, 32, 64)
}
RENAMED = TYPES | {"atan2": "arctan2", "acos": "arccos", "asin": "arcsin"}


def expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def items(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) else [node]


class Rewriter(ast.NodeTransformer):
    def __init__(self, real: str) -> None:
        self.real = real

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return expression(f"{self.real}({node.value})") if type(node.value) is float else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if ast.unparse(node.value) != "ti":
            return node
        return expression(f"np.{RENAMED.get(node.attr, node.attr)}")

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if isinstance(node.value, ast.Attribute):  # A shape.
            return node
        self.generic_visit(node)
        indices = items(node.slice)
        node.slice = expression(", ".join(f"np.uintp({ast.unparse(i)})" for i in indices))
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = ast.unparse(node.func)
        given = [ast.unparse(self.visit(argument)) for argument in node.args]
        if name == "ti.static":
            return expression(given[0])
        if name == "ti.Vector.zero":
            return expression(f"np.zeros({given[1]}, {given[0]})")
        name = {"float": self.real, "int": "np.int32"}.get(name) or ast.unparse(
            self.visit(node.func)
        )
        return expression(f"{name}({', '.join(given)})")

    def visit_For(self, node: ast.For) -> ast.AST:
        names = items(node.target)
        if isinstance(node.iter, ast.Name):
            bounds = [f"{node.iter.id}.shape[{axis}]" for axis in range(len(names))]
        elif isinstance(node.iter, ast.Call) and ast.unparse(node.iter.func) == "ti.ndrange":
            bounds = [", ".join(map(ast.unparse, items(axis))) for axis in node.iter.args]
        else:
            return self.generic_visit(node)
        body = node.body
        for name, bound in reversed(list(zip(names, bounds, strict=True))):
            body = [ast.For(name, expression(f"range({bound})"), body, [], lineno=0)]
        return self.generic_visit(body[0])


def rewritten(text: Function) -> str:
    function = ast.parse(inspect.getsource(text)).body[0]
    assert isinstance(function, ast.FunctionDef)
    rewriter = Rewriter("np.float64" if "ti.f64" in ast.unparse(function) else "np.float32")
    names = [parameter.arg for parameter in function.args.args]
    lines = [
        f"{parameter.arg} = {ast.unparse(rewriter.visit(parameter.annotation))}({parameter.arg}_)"
        for parameter in function.args.args
        if isinstance(parameter.annotation, ast.Attribute)
    ]
    names = [name + "_" * any(line.startswith(f"{name} =") for line in lines) for name in names]
    serial = False
    for statement in function.body:
        source = ast.unparse(rewriter.visit(statement))
        if isinstance(statement, ast.For) and not serial:
            source = source.replace(" in range(", " in prange(", 1)
        serial = "loop_config" in source
        lines += [] if serial else source.splitlines()
    return "\n    ".join([f"def {text.__name__}({', '.join(names)}):", *lines])


@functools.cache
def build(row: Row, parallel: bool) -> Function:
    text = row.threaded if parallel and row.threaded else row.text
    # Numba's disk cache wants a real file and module, and a name for each set of options.
    scope = vars(sys.modules[text.__module__]) | {"np": np, "prange": numba.prange}
    source = rewritten(text)
    parallel &= "prange" in source
    exec(compile(source, inspect.getfile(text), "exec"), scope)
    function: Any = scope[text.__name__]
    function.__qualname__ += f"_{parallel}"
    return numba.njit(parallel=parallel, fastmath=True, error_model="numpy", cache=True)(function)
