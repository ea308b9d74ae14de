"""The manual's Python examples run, and they assert their own results.

A block marked `text output` is what the Python block before it prints. TREADLE_UPDATE_GOLDEN=1
rewrites those.
"""

import os
import re
import runpy
from pathlib import Path

import pytest
from support import ROOT, run_command

pytestmark = pytest.mark.cpu_only

MANUAL = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PYTHON = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"^```text output\n.*?^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    path.relative_to(ROOT).as_posix()
    for path in MANUAL
    if PYTHON.search(path.read_text(encoding="utf-8"))
    and path.name != "mpi.md"  # test_mpi.py runs that under mpiexec.
]


def large_imports(page):
    """The packages that only `make test-all` installs."""
    text = (ROOT / page).read_text(encoding="utf-8")
    imported = re.findall(r"^import (torch|brainevent)$", text, re.MULTILINE)
    return imported + ["wgpu"] * ("= ti.ui.Window(" in text or "\nti.init(arch=ti.webgpu" in text)


@pytest.mark.parametrize(
    "page", [pytest.param(p, marks=[pytest.mark.slow] * bool(large_imports(p))) for p in PAGES]
)
def test_examples(page, tmp_path, monkeypatch, capsys, emulated):
    """A page's blocks make one script, in which each line keeps its number."""
    for name in large_imports(page):
        pytest.importorskip(name)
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


def test_the_transcript_of_the_command(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TREADLE_ISA", "avx512")
    monkeypatch.setenv("TREADLE_NUM_THREADS", "2")
    text = (ROOT / "docs/command.md").read_text(encoding="utf-8")
    (tmp_path / "stats.py").write_text(PYTHON.search(text)[1], encoding="utf-8")
    _, *calls = re.search(r"```console\n(.*?)```", text, re.DOTALL)[1].split("$ treadle ")
    assert calls
    for call in calls:
        words, _, shown = call.partition("\n")
        _, output, errors = run_command(capfd, *words.split())
        assert (output + errors).strip() == shown.strip()


def test_links_lead_somewhere():
    def anchors_in(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return [re.sub(r"[^\w\- ]", "", each).lower().replace(" ", "-") for each in headings]

    for page in MANUAL:
        prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            assert not anchor or anchor in anchors_in(target), f"{page.name}: {name}#{anchor}"
