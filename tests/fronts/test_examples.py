"""Each program in examples/ keeps to a law of its physics, and can be drawn."""

import importlib
from pathlib import Path

import numpy as np
import pytest

import treadle as ti


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    return importlib.import_module


def advance(simulation, steps):
    for _ in range(steps):
        simulation.step()
    gui = ti.GUI(res=simulation.res, show_gui=False)
    simulation.draw(gui)
    assert gui.get_image()[..., :3].std() > 0
    return simulation.state.to_numpy().astype(float)


def test_flow_keeps_its_mass_and_slows_behind_the_cylinder(example):
    flow = example("flow")
    f = advance(flow.Simulation(36), 4)  # The disturbance has yet to reach the border.
    assert f.sum() == pytest.approx(108 * 36, rel=1e-6)
    speed = (f @ np.array(flow.DIRECTIONS))[..., 0] / f.sum(axis=2)
    assert speed[25, 17] < 0.7 * flow.INFLOW and speed[80, 17] == pytest.approx(flow.INFLOW)


def test_jelly_falls_freely_whatever_its_stress(example):
    jelly = example("jelly")
    simulation = jelly.Simulation(48)
    stretched = simulation.deformation.to_numpy() * np.float32([1.1, 1])
    simulation.deformation.from_numpy(stretched)
    advance(simulation, 10)
    velocity = simulation.velocity.to_numpy().astype(float)
    assert velocity.mean(axis=0) == pytest.approx(
        (0, -jelly.GRAVITY * 10 * simulation.dt), abs=1e-5
    )
    assert velocity[:, 0].std() > 0.05


def test_galaxies_keep_their_momenta_and_energy(example):
    galaxies = example("galaxies")
    simulation = galaxies.Simulation(64)

    def totals():
        x, v, m = (f.to_numpy() for f in (simulation.state, simulation.velocity, simulation.mass))
        distances = np.sqrt(((x[:, None] - x) ** 2).sum(axis=2) + galaxies.SOFTENING**2)
        energy = (m @ (v**2).sum(axis=1) - m @ np.triu(2 / distances, 1) @ m) / 2
        return np.concatenate([m @ v, m @ np.cross(x, v)]), energy

    (momenta, energy), start = totals(), simulation.state.to_numpy()
    assert np.abs(advance(simulation, 50) - start).max() > 0.1
    assert totals()[0] == pytest.approx(momenta, abs=1e-5)
    assert totals()[1] == pytest.approx(energy, rel=5e-3)


def test_a_sphere_under_an_even_sky_shows_its_own_color(example):
    scene = [((0, 1, 0), 1, (0.5, 0.25, 1), 1.0)]
    light = advance(example("path_tracer").Simulation(16, scene, sun=0), 3)
    np.testing.assert_allclose(light[16, 8] / light[0, 0], (0.5, 0.25, 1), rtol=1e-5)


def test_a_closed_reaction_keeps_the_total_amount(example):
    simulation = example("reaction_diffusion").Simulation(40, feed=0, kill=0)
    before, after = simulation.state.to_numpy().astype(float), advance(simulation, 10)
    assert after.sum() == pytest.approx(before.sum(), rel=1e-6)
    assert after[..., 1].sum() > 1.5 * before[..., 1].sum()


@pytest.mark.slow
@pytest.mark.cpu_only
def test_the_walker_learns_to_walk(example):
    distances = [distance for distance, _ in example("walker").train(11)]
    assert abs(distances[0]) < 0.05 and distances[-1] > 0.2
