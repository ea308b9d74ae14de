"""Writes a first corpus for kernel_text: each kernel in the repository, as a small file.

python tests/fuzz/seeds.py FOLDER
"""

import ast
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
MAX_BYTES = 2000

# The tests leave most element types open, and a file has no arguments to take them from.
HEAD = "import treadle as ti\n"
ANNOTATIONS = {
    "Arr1": "ti.types.ndarray(ti.{}, 1)",
    "Arr2": "ti.types.ndarray(ti.{}, 2)",
    "ti.types.ndarray()": "ti.types.ndarray(ti.{}, 1)",
    "ti.template()": "ti.types.ndarray(ti.{}, 1)",
}


def is_marked(node, decorator):
    return isinstance(node, ast.FunctionDef) and decorator in map(ast.unparse, node.decorator_list)


def definitions(tree):
    """The text of each func and each simple assignment, by name."""
    found = {n.name: ast.unparse(n) for n in ast.walk(tree) if is_marked(n, "ti.func")}
    for node in tree.body:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            found[node.targets[0].id] = ast.unparse(node)
    return found


def with_what_it_uses(text, known):
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Name) and node.id in known:
            text = f"{with_what_it_uses(known.pop(node.id), known)}\n{text}"
    return text


def seeds(path):
    text = path.read_text(encoding="utf-8")
    if "golden" in path.parts:
        yield text
        return
    tree = ast.parse(text)
    known = definitions(tree)
    for kernel in (node for node in ast.walk(tree) if is_marked(node, "ti.kernel")):
        whole = with_what_it_uses(ast.unparse(kernel), dict(known))
        for element in ("i32", "f32"):
            typed = whole
            for loose, exact in ANNOTATIONS.items():
                typed = typed.replace(f": {loose}", f": {exact.format(element)}")
            yield f"{HEAD}{typed}\n"


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [p for top in ("tests", "bench", "examples") for p in (ROOT / top).rglob("*.py")]
    texts = {text for path in paths for text in seeds(path) if len(text) <= MAX_BYTES}
    for number, text in enumerate(sorted(texts)):
        (folder / f"seed-{number}").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
