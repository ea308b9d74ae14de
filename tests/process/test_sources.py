"""Kernels whose text is in no file."""

import code
import os
import pty
import subprocess
import sys

import pytest
from support import child_env, last_line_of

import treadle as ti

# The repeated line is one that the history of `readline` would leave out.
PROGRAM = """\
import treadle as ti
def helper(x):
    return x + 1

def helper(x):
    return x + 2

@ti.kernel
def answer(n: int) -> int:
    total = helper(n)
    total *= 10
    total *= 10
    return total

print("answer", answer(40))
"""


def test_at_the_prompt(tmp_path):
    ours, theirs = pty.openpty()
    env = child_env(HOME=str(tmp_path), TERM="dumb")
    seen = b""
    with subprocess.Popen(
        [sys.executable, "-qi"], stdin=theirs, stdout=theirs, stderr=theirs, env=env
    ):
        os.close(theirs)
        for line in [*PROGRAM.splitlines(), "exit()"]:
            shown = b""
            while not shown.endswith((b">>> ", b"... ")):
                shown += os.read(ours, 4096)
            seen += shown
            os.write(ours, f"{line}\n".encode())
    os.close(ours)
    assert b"answer 4200" in seen


def test_in_a_command():
    assert last_line_of([sys.executable, "-c", PROGRAM]) == "answer 4200"


def test_in_a_file_given_as_input(tmp_path):
    (tmp_path / "input").write_text(PROGRAM)
    with (tmp_path / "input").open() as given:
        assert (
            subprocess.check_output([sys.executable], stdin=given, env=child_env())
            == b"answer 4200\n"
        )


def test_in_a_timed_cell(tmp_path):
    cell = f"%%time\n{PROGRAM}"
    script = f"""
import IPython
shell = IPython.InteractiveShell.instance()
shell.run_cell(bytes.fromhex("{cell.encode().hex()}").decode(), store_history=True).raise_error()
shell.run_cell("ti.init(); print(answer(1))")
"""
    assert last_line_of([sys.executable, "-c", script], IPYTHONDIR=str(tmp_path)) == "300"


def test_in_a_console():
    console = code.InteractiveConsole({"ti": ti})
    for line in "@ti.kernel", "def seven() -> int:", "    return 7", "":
        console.push(line)
    assert console.locals["seven"]() == 7


def test_a_text_that_the_program_may_have_edited_is_not_taken():
    template, names = "def f() -> float:\n    x: ti.f32 = 0.1\n    return x", {}
    exec(template.replace("f32", "f64"), names)
    with pytest.raises(ti.CompileError, match=r"source of f\(\) cannot be found"):
        ti.kernel(names["f"])
