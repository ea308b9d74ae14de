"""k.autotune: it keeps results and arrays, and remembers. Which schedule wins is not tested."""

import numpy as np
import pytest
from support import Arr1, Arr2

import treadle as ti
from treadle import _autotune


@pytest.fixture
def trials(monkeypatch):
    """The schedules that are run. Only the first three proposals are, whatever time they take."""
    seen, run, proposals = [], _autotune.Search.run, _autotune.Search.proposals

    def counted(search, kernel, seconds):
        seen.append(str(kernel.schedule()))
        return run(search, kernel, 0)

    monkeypatch.setattr(_autotune.Search, "run", counted)
    monkeypatch.setattr(
        _autotune.Search, "proposals", lambda s: (p for _, p in zip(range(3), proposals(s)))
    )
    return seen


def test_nothing_of_the_users_changes(rng, trials, capsys):
    field = ti.field(ti.i32, 50)

    @ti.kernel
    def k(a: Arr2, b: Arr2, scale: float) -> float:
        total = 0.0
        for i, j in b:
            b[i, j] += a[i, j] * scale + ti.random()
            total += a[i, j]
        for i in field:
            field[i] += 1
        print("ran")
        return total

    whole = rng.random((40, 90), "f4")
    a, b, before = whole[:, :45], whole[::-1, 45:], whole.copy()
    tuned = k.autotune(a, b, scale=2, budget=600)
    assert len(set(trials)) == 4
    np.testing.assert_array_equal(whole, before)
    assert not field.to_numpy().any()
    said = capsys.readouterr()
    assert not said.out and "k: 4 schedules tried;" in said.err

    assert tuned(a, b, 2) == pytest.approx(a.sum(), rel=1e-5)
    assert field.to_numpy().tolist() == [1] * 50
    ti.init()  # The same random numbers again, if tuning used none.
    k(before[:, :45], before[::-1, 45:], 2)
    np.testing.assert_allclose(whole, before, rtol=1e-6)


@ti.kernel
def double(a: Arr1):
    for i in a:
        a[i] *= 2


def test_the_winner_is_remembered_for_like_sizes(trials):
    first = double.autotune(np.ones(1000), budget=600, progress=False)
    trials.clear()
    ti.init(cpu_max_num_threads=4)
    assert str(double.autotune(np.ones(900)).schedule()) == str(first.schedule())
    assert not trials
    for a, again in [(np.ones(9000), False), (np.ones(1000), True)]:
        double.autotune(a, budget=0, again=again)
        assert len(trials) == 1
        trials.clear()


def test_a_candidate_with_another_result_is_dropped(trials, monkeypatch, capsys):
    run = _autotune.Search.run

    def spoilt(search, kernel, seconds):
        took, outputs = run(search, kernel, seconds)
        return (0.0, [outputs[0] * 1.01]) if kernel is not double else (took, outputs)

    monkeypatch.setattr(_autotune.Search, "run", spoilt)
    assert double.autotune(np.ones(1000, "f4"), budget=600) is double
    assert "3 dropped for another result" in capsys.readouterr().err


def test_errors_reach_the_caller():
    @ti.kernel
    def k(a: Arr1):
        for i in a:
            a[i] = a[i + 1]

    with pytest.raises(IndexError):
        k.autotune(np.ones(9))
    with pytest.raises(ValueError, match="budget"):
        k.autotune(np.ones(9), budget=-1)


def test_a_method(trials):
    @ti.data_oriented
    class Counter:
        def __init__(self):
            self.counts = ti.field(ti.i32, 99)

        @ti.kernel
        def add(self, n: int):
            for i in self.counts:
                self.counts[i] += n

    counter = Counter()
    counter.add.autotune(5, budget=600, progress=False)(2)
    assert counter.counts.to_numpy().tolist() == [2] * 99
