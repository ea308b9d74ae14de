"""The manual's Python examples run, and they assert their own results.

A block marked `text output` is what the Python block before it prints. TREADLE_UPDATE_GOLDEN=1
rewrites those.
"""

import os
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PYTHON = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"^```text output\n.*?^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    path.relative_to(ROOT).as_posix()
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    if PYTHON.search(path.read_text(encoding="utf-8"))
    and path.name != "mpi.md"  # test_mpi.py runs that under mpiexec.
]


@pytest.mark.cpu_only
@pytest.mark.parametrize("page", PAGES)
def test_examples(page, tmp_path, monkeypatch, capsys):
    """A page's blocks make one script, in which each line keeps its number."""
    monkeypatch.chdir(tmp_path)
    text, code = (ROOT / page).read_text(encoding="utf-8"), ""
    blocks = list(PYTHON.finditer(text))
    for block in blocks:
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
        code += "print(end='\\f')\n"
    script = tmp_path / f"page_{Path(page).stem}.py"
    script.write_text(code, encoding="utf-8")
    runpy.run_path(str(script))

    printed = capsys.readouterr().out.split("\f")

    def as_printed(old):
        return f"```text output\n{printed[sum(b.end() < old.start() for b in blocks) - 1]}```"

    fresh = OUTPUT.sub(as_printed, text)
    if os.environ.get("TREADLE_UPDATE_GOLDEN"):
        (ROOT / page).write_text(fresh, encoding="utf-8")
    else:
        assert fresh == text
