"""What the tests share: annotations, and running a script in a new process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import treadle as ti

ROOT = Path(__file__).parents[1]
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
needs_toolkit = pytest.mark.skipif(
    not (TOOLKIT / "bin/nvcc").exists(), reason=f"there is no CUDA toolkit in {TOOLKIT}"
)

BIG = 200_003  # long enough to be split over threads; not a multiple of any vector width

Arr1 = ti.types.ndarray(ndim=1)
Arr2 = ti.types.ndarray(ndim=2)

PRELUDE = """\
import os, signal, sys
import numpy as np
import treadle as ti
ti.init(arch=ti.cpu, cpu_max_num_threads=4)
Arr1 = ti.types.ndarray(ndim=1)
"""


def write_script(folder, body):
    path = folder / "program.py"
    path.write_text(PRELUDE + textwrap.dedent(body))
    return [sys.executable, str(path)]


def child_env(**extra):
    search = os.pathsep.join(os.path.abspath(p) for p in sys.path)
    return dict(os.environ, PYTHONPATH=search, PYTHONDONTWRITEBYTECODE="1", **extra)


def last_line_of(command, **extra):
    done = subprocess.run(
        command, env=child_env(**extra), capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def run_command(capfd, *words):
    """Runs the treadle command in this process; returns its status, output and errors."""
    status = ti._core.command(*map(os.fsencode, words))
    return status, *capfd.readouterr()


def kernel_of(arrays, body, **constants):
    """A kernel from the names of its array parameters, and the text of its body."""
    parameters = ", ".join(f"{name}: ti.types.ndarray()" for name in arrays.split(", "))
    text = f"def kernel({parameters}):\n{textwrap.indent(body, '    ')}\n"
    return ti.kernel_from_source(text, {"ti": ti, **constants})


def automatic_steps(kernel, *args):
    report = kernel.explain(*args).partition("automatic schedule:\n")[2]
    return "\n".join(line[4:] for line in report.splitlines() if line.startswith("    "))
