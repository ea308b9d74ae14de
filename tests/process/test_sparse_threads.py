"""TSan finds no race in the generated code that activates, appends and deactivates."""

import subprocess

import pytest
from support import ROOT

import treadle as ti

pytestmark = pytest.mark.cpu_only

HEADERS = '#include "runtime/parallel.h"\n#include <math.h>\n#include <stdlib.h>\n'


def make_kernel():
    counts, members = ti.field(ti.i32), ti.field(ti.i32)
    top = ti.root.pointer(ti.i, 8)
    blocks = top.bitmasked(ti.i, 2).pointer(ti.i, 4)
    blocks.bitmasked(ti.i, 4).place(counts)
    blocks.dynamic(ti.j, 64, chunk_size=4).place(members)

    @ti.kernel
    def churn():
        for k in range(4096):  # Each thread reaches each cell, and in the same order.
            counts[k % 256] += 1
            members[k % 256 // 4].append(1)
        for i in counts:
            assert counts[i] == 16 and members[i // 4].length() == 64
        for i, j in members:
            assert members[i, j] == 1
        for k in range(64):
            ti.deactivate(top, k % 8)

    return churn


def write_entries(launch):
    """The two functions that tests/c/sparse_threads.c calls."""
    lines, slot = ["void allocate_arrays(tr_bits *slots) {"], 0
    for view in launch.arguments:
        blocks = getattr(view, "blocks", view)
        lines += [f"slots[{slot}] = (uintptr_t)calloc(1, {blocks.memory.size}) + {blocks.offset};"]
        slot += 1 + 2 * len(blocks.shape)
    return "\n".join([*lines, "}", "void run_kernel(tr_run *run) { tr_kernel_churn(run); }"])


@pytest.mark.parametrize("is_broken", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_no_race(is_broken, tmp_path):
    """With plain loads in place of the atomic ones, it must find one."""
    kernel = make_kernel()
    text = kernel.inspect(stage="c")
    if is_broken:
        text = text.replace("return atomic_load((_Atomic i32 *)at);", "return *(i32 *)at;")
    program, source = tmp_path / "program", tmp_path / "kernel.c"
    source.write_text(f"{HEADERS}{text}\n{write_entries(kernel._launch())}\n")
    inputs = [f"-I{ROOT}/src", f"-I{ROOT}/include", source, ROOT / "tests/c/sparse_threads.c"]
    subprocess.run(["cc", "-fsanitize=thread", *inputs, "-o", program], check=True)
    done = subprocess.run(["setarch", "-R", program], capture_output=True, text=True, timeout=60)
    assert ("data race" in done.stderr, done.returncode != 0) == (is_broken,) * 2, done.stderr
