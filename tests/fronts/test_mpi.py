"""treadle.mpi, on 1 to 4 ranks of this machine. A job takes a second to start, so on_ranks.py has
most of the checks."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT, child_env, write_script

pytestmark = pytest.mark.cpu_only

RANKS = (1, 2, 3, 4)


def launch(ranks, script, *arguments, **variables):
    command = ["sh", ROOT / "tests/local-mpiexec.sh", "-n", str(ranks), sys.executable]
    with subprocess.Popen(
        [*command, script, *arguments],
        env=child_env(TREADLE_NUM_THREADS="", **variables),
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as job:
        try:
            errors = job.communicate(timeout=120)[1]
        finally:
            job.terminate()  # Unlike a kill, this lets it end its ranks.
    return job.returncode, errors


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The first job has the most ranks, which all fill one empty disk cache at once."""
    folder, made = tmp_path_factory.mktemp("mpi"), {}
    for ranks in reversed(RANKS):
        saved = folder / "results"
        status, errors = launch(
            ranks, ROOT / "tests/on_ranks.py", saved, TREADLE_CACHE_DIR=str(folder / "cache")
        )
        assert status == 0, errors
        made[ranks] = pickle.loads(saved.read_bytes())
    return made


def test_heat_is_the_same_on_any_number_of_ranks(results):
    i, j = np.indices((37, 50))
    want = 100.0 * ((i // 8 + j // 8) % 2)
    for _ in range(60):
        rows = np.pad(want, ((1, 1), (0, 0)), constant_values=((100, 0), (0, 0)))
        want += 0.2 * (rows[:-2] + rows[2:] + np.roll(want, 1, 1) + np.roll(want, -1, 1) - 4 * want)
    assert_allclose(results[1]["heat"], want, rtol=1e-5)
    for ranks in RANKS:
        assert_array_equal(results[ranks]["heat"], results[1]["heat"])
        assert results[ranks]["total"] == math.fsum(results[1]["heat"].ravel().tolist())


def test_coba_fires_the_same_spikes_on_any_number_of_ranks(results):
    spikes = results[1]["spikes"]
    assert 17 < sum(map(len, spikes)) / 4000 / 0.2 < 26  # In Hz.
    assert [results[ranks]["spikes"] == spikes for ranks in RANKS] == [True] * 4


def test_ranks_divide_the_cores(results):
    (usable,) = results[1]["threads"]
    for ranks in RANKS:
        assert results[ranks]["threads"] == [max(usable // ranks, 1)] * ranks


FAILING = """
import contextlib
import sys
import treadle as ti
from treadle import mpi

@ti.kernel
def poke(x: ti.types.ndarray(), i: int):
    x[i] = 1

array = mpi.Array(ti.f32, 8)
if mpi.rank == 1:
    {}
array.scatter(range(8), 1)
"""


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("poke(array.data, 77)", ["Rank 1 of 2 failed", "IndexError", "index 77"]),
        ("sys.exit('no input')", ["no input", "Rank 1 of 2 has ended"]),
        ("with contextlib.suppress(ValueError): array.scatter([1], 1)\n    sys.exit(1)", ["ended"]),
    ],
)
def test_one_rank_that_fails_ends_the_job(tmp_path, statement, words):
    script = tmp_path / "failing.py"
    script.write_text(FAILING.format(statement))
    status, errors = launch(2, script)
    assert status and all(each in errors for each in words), errors


def test_the_manuals_examples_run_and_a_program_may_finalize(tmp_path):
    blocks = (ROOT / "docs/mpi.md").read_text().split("```python\n")[1:]
    script = tmp_path / "manual.py"
    ending = "from mpi4py import MPI\nMPI.Finalize()\n"
    script.write_text("".join(block.partition("```")[0] for block in blocks) + ending)
    status, errors = launch(2, script)
    assert blocks and status == 0, errors


def test_ranks_draw_their_own_numbers_unless_they_are_given_a_seed(tmp_path):
    script = """
        from treadle import mpi

        draw = ti.kernel_from_source("def k() -> ti.u64: return ti.random(ti.u64)")
        for options, count in ({}, 2), ({"random_seed": 0}, 1), ({}, 2):
            ti.init(**options)
            assert len(set(mpi.comm.allgather(draw()))) == count
    """
    status, errors = launch(2, write_script(tmp_path, script)[1])
    assert status == 0, errors


def test_a_face_may_take_several_messages(tmp_path):
    script = """
        from treadle import mpi

        mpi._array.LONGEST_MESSAGE = 12
        a = mpi.Array(ti.f64, (4, 5), periodic=True, grid=(2, 1))
        whole = np.arange(20).reshape(4, 5)
        a.owned[...] = whole[a.block]
        a.exchange()
        assert (a.data == np.pad(whole, 1, "wrap")[2 * mpi.rank :][:4]).all()
    """
    status, errors = launch(2, write_script(tmp_path, script)[1])
    assert status == 0, errors
