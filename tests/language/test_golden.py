"""Each kernel file under golden/ beside the text that the command gives for it.

TREADLE_UPDATE_GOLDEN=1 rewrites the texts. Read the difference before committing it.
"""

import os
import re
import runpy
from pathlib import Path

import pytest
from support import ROOT, run_command

import treadle as ti

pytestmark = pytest.mark.cpu_only

GOLDEN = Path(__file__).parents[1] / "golden"


def cases(folder):
    return pytest.mark.parametrize(
        "path", sorted((GOLDEN / folder).glob("*.py")), ids=lambda path: path.stem
    )


def compare(path, got):
    want = path.with_suffix(".txt")
    if os.environ.get("TREADLE_UPDATE_GOLDEN"):
        want.write_text(got, encoding="utf-8")
    assert got == want.read_text(encoding="utf-8")


@cases("diagnostics")
def test_diagnostic(path, monkeypatch, capfd):
    monkeypatch.chdir(path.parent)
    status, out, err = run_command(capfd, "check", path.name)
    assert (status, out) == (1, "")
    compare(path, err)


@cases("ir")
def test_ir(path, monkeypatch, capfd):
    monkeypatch.chdir(path.parent)
    status, out, err = run_command(capfd, "show", path.name, path.stem, "--stage", "ir")
    assert (status, err) == (0, "")
    compare(path, out)


@cases("passes")
def test_ir_after_the_pass_that_names_the_kernel(path, monkeypatch, capfd):
    monkeypatch.chdir(path.parent)
    stage = f"after:{path.stem}"
    status, out, err = run_command(capfd, "show", path.name, path.stem, "--stage", stage)
    assert (status, err) == (0, "")
    compare(path, out)


@cases("nests")
def test_nests(path, monkeypatch, capfd):
    monkeypatch.chdir(path.parent)
    schedule = path.with_suffix(".schedule")
    options = ["--schedule", schedule.name] if schedule.exists() else []
    status, out, err = run_command(
        capfd, "show", path.name, path.stem, "--stage", "nests", *options
    )
    assert (status, err) == (0, "")
    compare(path, out)


@cases("strategies")
def test_strategy(path, monkeypatch):
    """Any machine can explain code for AVX-512, even if it cannot run it."""
    monkeypatch.chdir(path.parent)
    monkeypatch.setenv("TREADLE_ISA", "avx512")
    ti.init(cpu_max_num_threads=2)
    names = runpy.run_path(path.name)
    report = names[path.stem].explain(*names["ARGUMENTS"])
    compare(path, report)
    assert re.search(rf"strategy: (.*; )?{path.stem.replace('_', ' ')}\b", report)


def test_every_strategy_has_a_golden_file():
    tables = (ROOT / "src/vector/strategies.h").read_text(encoding="utf-8")
    files = [path.stem for path in (GOLDEN / "strategies").glob("*.py")]
    assert sorted(re.findall(r"\bX\((\w+)\)", tables)) == sorted(files)
