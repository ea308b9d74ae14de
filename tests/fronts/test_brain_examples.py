"""The spiking networks of examples/ fire at the known rates, and the trained one learns."""

import importlib
import sys

import numpy as np
import pytest
from support import ROOT

import treadle as ti

pytestmark = pytest.mark.cpu_only


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return importlib.import_module


@pytest.mark.parametrize("name, low, high", [("coba", 17, 26), ("cuba", 5, 6.5)])
def test_rates(name, low, high, example, tmp_path, monkeypatch, capsys):
    """The bands hold what NumPy and Brian2 give for these models, over several seeds."""
    picture = tmp_path / "raster.png"
    monkeypatch.setattr(sys, "argv", [name, "--save", str(picture)])
    example("spiking").main(name, example(name).make_network)
    printed, progress = capsys.readouterr()
    assert low < float(printed.split()[0]) < high
    assert " 50% " in progress and "100%" in progress
    assert 0.005 < (ti.tools.imread(picture)[..., :3] < 200).mean() < 0.2


@pytest.mark.slow
def test_the_microcircuit_fires_as_in_brian(example):
    """Brian2 gave these rates, in Hz, for the same synapses."""
    network = example("microcircuit").Network(7717)
    for _ in range(5000):
        network.step()
    rates = 2 * np.add.reduceat(network.counts, network.starts[:-1]) / np.diff(network.starts)
    np.testing.assert_allclose(
        rates, [0.42, 2.02, 3.89, 4.87, 6.76, 7.54, 0.91, 6.95], rtol=0.15, atol=0.1
    )


def test_surrogate_gradients_lower_the_loss(example):
    pytest.importorskip("jax")
    losses, accuracies = np.transpose(list(example("surrogate").train(40)))
    assert losses[-5:].mean() < losses[0] / 4 and accuracies[-5:].mean() > 0.9


@pytest.mark.slow
def test_a_surrogate_slope_trains_alike_in_jax_and_pytorch(example, tmp_path):
    pytest.importorskip("jax"), pytest.importorskip("torch")
    program = example("learn_spikes")
    runs = list(program.train_in_jax(40)), list(program.train_in_torch(40))
    in_jax, in_torch = (np.array([loss for loss, _ in run]) for run in runs)
    np.testing.assert_allclose(in_jax[:3], in_torch[:3], rtol=1e-3)
    assert max(in_jax[-1], in_torch[-1]) < in_jax[0] / 4
    program.draw(*runs, tmp_path / "spikes.png")
    assert (ti.tools.imread(tmp_path / "spikes.png")[..., :3] < 200).any()
