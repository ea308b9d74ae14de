"""The manual's Python examples run, and they assert their own results."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [
    "atomics",
    "command",
    "fft",
    "from-taichi",
    "gpu",
    "install",
    "jax",
    "language",
    "pictures",
    "python",
    "stencil",
    "tensor",
]


@pytest.mark.cpu_only
@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES)])
def test_examples(page, tmp_path):
    """A page's blocks make one script, in which each line keeps its number."""
    text, code = (ROOT / page).read_text(encoding="utf-8"), ""
    for block in re.finditer(r"^```python\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    script = tmp_path / f"{Path(page).stem}.py"
    script.write_text(code, encoding="utf-8")
    runpy.run_path(str(script))
