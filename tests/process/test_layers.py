"""The folders of src depend one way, and so do the modules of the Python package."""

import ast
import graphlib
import importlib.util
import re

import pytest
from support import ROOT

# Each may include only those before it.
ORDER = """
    base runtime ir front prelude analysis lower sparse autodiff schedule listing loops autoschedule
    vector cpu cuda webgpu gpu shader emit driver export api cli
""".split()
STAGES = {"front", "lower", "vector", "cpu", "gpu", "emit"}


def included_by(folder):
    """A file that CMake makes, which ends in .inc, is only embedded text."""
    texts = [path.read_text(encoding="utf-8") for path in (ROOT / "src" / folder).glob("*.[ch]")]
    return set(re.findall(r'^#include "(\w+)/[^"]*\.h"', "".join(texts), re.MULTILINE)) - {folder}


def test_every_folder_has_its_place():
    assert sorted(ORDER) == sorted(path.name for path in (ROOT / "src").iterdir())


@pytest.mark.parametrize("folder", ORDER)
def test_folder_includes_only_those_below_it(folder):
    assert included_by(folder) <= set(ORDER[: ORDER.index(folder)])


@pytest.mark.parametrize("folder", sorted(STAGES))
def test_stage_knows_no_other(folder):
    assert not included_by(folder) & STAGES


def imports_in(node, package):
    """Those inside functions count too. Those that only a type checker reads do not."""
    if isinstance(node, ast.Import):
        yield from ((each.name, None) for each in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        yield from ((module, each.name) for each in node.names)
    is_for_checker = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in node.orelse if is_for_checker else ast.iter_child_nodes(node):
        yield from imports_in(child, package)


def test_the_python_modules_depend_one_way():
    imports = {}
    for path in (ROOT / "python/treadle").rglob("*.py"):
        name = ".".join(path.relative_to(ROOT / "python").with_suffix("").parts)
        tree = ast.parse(path.read_text(encoding="utf-8"))
        imports[name.removesuffix(".__init__")] = list(imports_in(tree, name.rpartition(".")[0]))
    modules = {*imports, "treadle._core", "treadle._raster"}
    graph = {
        name: {
            f"{module}.{item}" if f"{module}.{item}" in modules else module for module, item in its
        }
        for name, its in imports.items()
    }
    order = list(graphlib.TopologicalSorter(graph).static_order())  # It raises at a cycle.
    assert order.index("treadle.types") < order.index("treadle._field") < order.index("treadle")
