"""The treadle command, on ordinary Python files."""

import subprocess
import sys

import pytest
from support import child_env, run_command

pytestmark = pytest.mark.cpu_only

PROGRAM = '''#!/usr/bin/env python3
"""A program with much that the command must pass over."""
from __future__ import annotations

import math, os.path
import sys
from dataclasses import dataclass
from math import pi as PI, sqrt

import numpy as np
import treadle as ti
from treadle.types import (f32, ndarray,)

try:
    import not_installed
except ImportError as error:
    not_installed = None

ti.init(arch=ti.cpu)
raise_later: int = len(sys.argv)
Line = ndarray(dtype=f32, ndim=1)
N: int = 4
N += 1
LOW, HIGH = -float("inf"), sqrt(N + 4) * PI / math.pi
NAMES = {"a": lambda N=3: [N for N in range(N)], **{}}


def triangle(n, start=0):
    """Runs at compile time."""
    assert n >= 0
    total = start
    while n:
        total, n = total + n, n - 1
    return total


def endless():
    while True:
        pass


def main(*args, **options):
    with open(f"{args[0]!r:>{N}}") as N2:
        raise SystemExit(N2)


TERMS = [triangle(i) for i in range(N)]
NEVER = endless()
SIZE = len(TERMS)


@dataclass
class Settings:
    N: int = 7

    async def load(self):
        HIGH = await self


@ti.func
def größe(x):
    return min(max(x, LOW), HIGH)


@ti.kernel
def first(x: Line, out: ti.types.ndarray(ti.i32, 1)):
    for i in x:
        out[i] = int(größe(x[i])) + (TERMS[-1] * 1000 + triangle(3, start=1) * 10 + SIZE)


@ti.kernel
def second(n: int) -> int:
    return n * N


if __name__ == "__main__":
    def local():
        N = 9
    x = np.zeros(N, dtype=np.float32)
    x[N - 1], x[N] = TERMS[0], N
    print(N, TERMS[1], end="")
    match x:
        case [1, *rest]: pass
    sys.exit("the file was run")
else:
    main()
'''

KERNEL = "@ti.kernel\ndef k() -> int:\n    return N[0]\n"


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(*words, text=PROGRAM):
        (tmp_path / "p.py").write_bytes(text.encode())
        return run_command(capfd, *words)

    return run


@pytest.mark.parametrize(
    "text",
    [
        PROGRAM,
        PROGRAM.replace("\n", "\r\n"),
        "\ufeff" + PROGRAM,
        PROGRAM.replace("    ", "\t"),
        PROGRAM.rstrip(),
    ],
    ids=["plain", "crlf", "bom", "tabs", "no final newline"],
)
def test_check(command, text):
    assert command("check", "p.py", text=text) == (0, "first: ok\nsecond: ok\n", "")


def test_annotations_and_defaults_are_as_they_were_at_the_def(command):
    text = """
import treadle as ti
real, step = ti.f32, 111
@ti.func
def moved(x, by=step):
    return x + by
@ti.kernel
def first(x: real) -> real:
    return moved(x) * step
real, step = ti.f64, 222
"""
    _, out, _ = command("show", "p.py", "first", text=text)
    assert "x: f32" in out and "x + 111.0" in out and "* 222.0" in out


def test_show_has_the_constants_that_python_would_compute(command):
    status, out, _ = command("show", "p.py", "first")
    assert status == 0
    assert all(constant in out for constant in ("10075", "3.0"))


@pytest.mark.parametrize(
    ("words", "want"),
    [
        ("show p.py first --stage loops", "f32x"),
        ("show --stage=llvm p.py second", "mul i32"),
        ("show p.py second --stage asm", "ret"),
        ("explain p.py first", "p.py:67: for i in x\n  - "),
        ("--help", "usage: treadle check"),
        ("--version", "treadle 0."),
    ],
)
def test_output(command, words, want):
    status, out, err = command(*words.split())
    assert (status, err) == (0, "")
    assert want in out


@pytest.mark.parametrize(
    ("words", "want"),
    [
        ("", "no command"),
        ("walk p.py", "no such command: walk"),
        ("run", "run needs a script"),
        ("check", "wrong arguments"),
        ("show p.py", "wrong arguments"),
        ("check p.py --stage ir", "wrong arguments"),
        ("check p.py --fast", "unexpected --fast"),
        ("check missing.py", "cannot read missing.py"),
        ("check .", "cannot read ."),
        ("show p.py third", "the kernels are first, second"),
        ("show p.py first --stage ast", "no stage 'ast'"),
    ],
)
def test_faulty_call(command, words, want):
    status, out, err = command(*words.split())
    assert (status, out) == (2, "")
    assert want in err


@pytest.mark.parametrize("text", ["", "# nothing", "import taichi as ti\n" + KERNEL, "a\0b"])
def test_file_without_kernels(command, text):
    assert command("check", "p.py", text=text)[0] == 2


def test_faulty_kernel_does_not_stop_the_others_being_checked(command):
    status, out, err = command("check", "p.py", text=PROGRAM.replace("x[i]))", "x[j]))"))
    assert (status, out) == (1, "second: ok\n")
    assert err.startswith("p.py:68:30: error: 'j' is not defined")


@pytest.mark.parametrize(
    "statement",
    [
        "N = load()",
        "N: list[int] = load()",
        "N += load()",
        "a = N = load()",
        "a, (b, *N) = load()",
        "[N, a] = load()",
        "N, a[0] = load()",
        "del N",
        "print(N := [2])",
        "if a: N = [2]",
        "if a:\n    pass\nelse:\n    b = 1; N = [2]",
        "for i, N in a: pass",
        "with a() as N, b: pass",
        "import N.b",
        "from a import b as N",
        "if a:\n    from a import (b, N)",
        "class N: pass",
        "@cache\ndef N(): pass",
        "def f():\n    global a, N",
    ],
)
def test_value_that_skipped_code_may_change_is_not_guessed(command, statement):
    text = f"import treadle as ti\nN = [1]\n{statement}\n{KERNEL}"
    status, _, err = command("check", "p.py", text=text)
    assert status == 1
    assert "'N' is set on line" in err


@pytest.mark.parametrize(
    "statements",
    [
        "N.append(1)",
        "N[0] = 2",
        "del N[0]",
        "N[0], a = 2, 3",
        "A = N\nA[0] = 2",
        "A = N\nA += [2]",
        "A = N; A += [2]",
        "A = N = []\nA.append(2)",
        "A = (0, [N])\nA[1][0].clear()",
        "A = {'n': N}\nfor a in A.values(): a.pop()",
        "A = [N]\nload(A[:][0])",
        "A = load() or N",
        "A = max(N, load())",
        "import random\nrandom.shuffle(N)",
        "np.random.shuffle(N)",
        "print(load(N))",
        "load(list((N,)))",
        "def f():\n    N[0] = 2\ndef g():\n    f()\ng()",
        "def f(a):\n    a[0] = 2\nf(N)",
        "def f(a):\n    a += [2]\nA = f(N)",
        "class C:\n    def f(self):\n        g()\nN = [3]\ndef g():\n    N.sort()\nC().f()",
        "N = {0: 1}\nN.update(load())",
        "N = ti.Vector([1, 2])\nN.x = 2",
        "N = ti.Vector([1, 2])\nN.fill(2)",
    ],
)
def test_container_that_may_change_in_place_is_not_guessed(command, statements):
    text = f"import treadle as ti\nN = [1]\n{statements}\n{KERNEL}"
    status, _, err = command("check", "p.py", text=text)
    assert status == 1
    assert "'N' may be changed in place on line" in err


@pytest.mark.parametrize(
    "statements",
    [
        "print(N, len(N), np.array([N, N]), load(N[0], N=1), load(*N), load(N + N))",
        "for a in N: load(a)",
        "load(list(N), N[:], N.index(7), zip(N, N), max(N))",
        "A = list(N)\nA[0] = 2",
        "A = N[:]\nA += [2]",
        "A = [N[0]]\nN = []\nN += A\nA.clear()",
        "A = [0]\nN = [len(A) + 6]\nA.append(0)",
        "def never_called():\n    N[0] = 2",
        "N = ti.Vector([7, 2])\nload(N.x, N.norm())",
        "def f():\n    a, b = [], []\n    a += [7]\n    a += b\n    return a\nN = f()",
    ],
)
def test_container_that_skipped_code_only_reads_is_known(command, statements):
    text = f"import treadle as ti\nN = [7]\n{statements}\n{KERNEL}"
    status, out, _ = command("show", "p.py", "k", text=text)
    assert status == 0 and "result.0(7)" in out


@pytest.mark.parametrize("other", ["a", "[a]", "{0: a}"])
def test_plain_function_cannot_extend_a_list_that_has_two_names(command, other):
    function = f"def f():\n    a = []\n    b = {other}\n    a += [1]\n    return len(b)\n"
    text = f"import treadle as ti\n{function}{KERNEL.replace('N[0]', 'f()')}"
    status, _, err = command("check", "p.py", text=text)
    assert status == 1 and "the list 'a' may have another name" in err


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("#" * (5 << 20), "limit of 4194304 bytes"),
        ("@ti.kernel\ndef k():\n    return " + "(" * 10**5 + ")" * 10**5, "limit of 100"),
        ("@ti.kernel\ndef k():\n" + "".join(" " * i + "if 1:\n" for i in range(1, 200)), "limit"),
        ("@ti.kernel\ndef k():\n    a = b" + ".real" * 10**5, "limit of 1000"),
        ("def f(): return f()\n@ti.kernel\ndef k(): f()", "limit of 64"),
        ("def f():\n    while 1: pass\n@ti.kernel\ndef k(): f()", "limit of"),
    ],
    ids=range(6),
)
def test_limits_that_python_would_meet_first(command, text, want):
    status, _, err = command("check", "p.py", text="import treadle as ti\n" + text)
    assert status == 1
    assert want in err


@pytest.mark.parametrize(("kernel", "status"), [("first", 0), ("second", 1), ("third", 2)])
def test_as_a_process(tmp_path, kernel, status):
    path = tmp_path / "größe 1.py"
    path.write_text(PROGRAM.replace("n * N", "n * M"), encoding="utf-8")
    words = [sys.executable, "-m", "treadle", "explain", path, kernel]
    done = subprocess.run(words, env=child_env(), capture_output=True, timeout=60)
    assert (done.returncode, bool(done.stdout), bool(done.stderr)) == (
        status,
        not status,
        status > 0,
    )


SCALE = """
Line = ti.types.ndarray(float, 1)
@ti.kernel
def k(x: Line, n: int) -> float:
    return x[n] * 0.1
"""


@pytest.mark.parametrize(
    "setup",
    [
        "ti.init(ti.cpu, ti.f64, ti.i64)",
        "REAL = ti.f64\nti.init(arch=pick(1, 2), default_ip=ti.i64, default_fp=REAL,)",
        "def main():\n    ti.init(default_fp=ti.f64, default_ip=ti.i64, offline_cache=a.b)",
        "from treadle import init as go\nif __name__:\n    go(None, ti.f64, default_ip=ti.i64)",
        "pygame.init()\n" + 2 * "ti.init(default_fp=ti.f64, default_ip=ti.i64)\n",
    ],
)
def test_default_types_come_from_the_files_init(command, setup):
    status, out, _ = command("show", "p.py", "k", text=f"import treadle as ti\n{setup}{SCALE}")
    assert status == 0
    assert "f64" in out
    assert "i64" in out
    assert "f32" not in out


@pytest.mark.parametrize(
    ("options", "checks", "clamps"),
    [
        ("", True, False),
        ("check_out_of_bound='clamp'", True, True),
        ("check_out_of_bound=False", False, False),
        ("check_out_of_bound=False, debug=True", True, False),
    ],
)
def test_range_checks_come_from_the_files_init(command, options, checks, clamps):
    _, out, _ = command(
        "show", "p.py", "k", text=f"import treadle as ti\nti.init({options}){SCALE}"
    )
    assert ("check" in out, "max" in out) == (checks, clamps)


@pytest.mark.parametrize(
    ("setup", "want"),
    [
        ("ti.init(default_fp=pick())", "'default_fp' decides"),
        ("ti.init(ti.cpu, ti.i32)", "'default_fp' decides"),
        ("real = ti.f32\ndef main(real):\n    ti.init(default_fp=real)", "'default_fp' decides"),
        ("ti.init(**options)", "name each option"),
        ("if a:\n    ti.init()\nelse:\n    ti.init(default_fp=ti.f64)", "that on line 3"),
    ],
)
def test_init_that_only_python_could_settle_is_refused(command, setup, want):
    status, _, err = command("check", "p.py", text=f"import treadle as ti\n{setup}{SCALE}")
    assert status == 1
    assert want in err


@pytest.mark.parametrize(
    ("setup", "status"),
    [
        ("N = [1]\nfrom settings import *", 1),
        ("N = [1]\ntry:\n    from local import *\nexcept ImportError:\n    pass", 1),
        ("from settings import *", 1),
        ("from math import *\nN = [pow(2, 3)]", 1),
        ("from settings import *\nN = [max(1, 2)]", 0),
        ("N = [1]\nglobals().update(N=[2])", 1),
        ("N = [1]\nnames = vars()\nN = [1]\nnames['N'] = [2]", 1),
        ("N = [1]\nglobals()['N'][0] = 2", 1),
        ("N = [1]\ndef load():\n    exec('N = [2]', load.__globals__)", 1),
        ("N = [1]\nexec(open('settings.txt').read())", 1),
        ("N = [1]\nimport sys\nsetattr(sys.modules[__name__], 'N', [2])", 1),
        ("N = [1]\nimport __main__ as me\nme.N = [2]", 1),
        ("N = [1]\nimport p\np.N = [2]", 1),
        ("N = [1]\nfrom sys import modules", 1),
        ("N = [1]\nimportlib.import_module(__name__).N = [2]", 1),
        ("N = [1]\nmatch settings:\n    case {'n': N} if N:\n        pass", 1),
        ("N = [1]\nfrom library import p\nimport library.p\nimportlib.import_module('other')", 0),
        ("N = [1]\nimport math\nmath.pi = 3\nN = [int(math.pi)]", 1),
        ("N = [1]\nif a in globals() or a in sys.modules:\n    globals()[a]()", 0),
        ("N = [1]\nmodel.eval()\nprint(vars(options), model.modules())", 0),
    ],
)
def test_name_that_may_be_set_without_being_named_is_not_guessed(command, setup, status):
    done = command("check", "p.py", text=f"import treadle as ti\n{setup}\n{KERNEL}")
    assert done[0] == status
    assert ("only Python can run" in done[2]) == bool(status)
