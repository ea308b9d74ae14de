"""Checks a kernel's derivatives against finite differences, and each mode against the other."""

import numpy as np
import pytest

STEP = 1e-6


class AtKink(Exception):
    """The two one-sided differences disagree, so there is no slope to compare with."""


def is_float_array(value):
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def launch_on_copies(kernel, args, shifts=None, step=0.0):
    """An array that is given twice stays one array."""
    copies = {}
    for place, each in enumerate(args):
        if isinstance(each, np.ndarray) and id(each) not in copies:
            copies[id(each)] = each.copy()
            if shifts and place in shifts:
                copies[id(each)] += step * shifts[place]
    launch = kernel._launch(*(copies.get(id(each), each) for each in args))
    launch.key = 12345
    return launch


def noise_like(args, rng):
    made = {id(each): rng.normal(size=each.shape) for each in args if is_float_array(each)}
    return {place: made[id(each)] for place, each in enumerate(args) if id(each) in made}


def copies_of(arrays, args):
    made = {id(each): np.array(each, args[place].dtype) for place, each in arrays.items()}
    return {place: made[id(each)] for place, each in arrays.items()}


def dot(first, second):
    return sum({id(first[place]): np.vdot(first[place], second[place]) for place in first}.values())


def forward(kernel, args, direction):
    tangents = copies_of(direction, args)
    launch = launch_on_copies(kernel, args)
    launch.forward(tangents)()
    return launch.arguments, tangents


def reverse(kernel, args, weights, state):
    """Runs the call and its adjoint, with the arrays in the state that the adjoint asks for."""
    gradients = copies_of(weights, args)
    launch = launch_on_copies(kernel, args)
    adjoint = launch.reverse(gradients, state=state)
    if state != "before":
        launch()
    for place in adjoint.before:
        launch.arguments[place][...] = args[place]
    assert min(adjoint.writes, default=len(args)) >= len(args)
    adjoint()
    return gradients


def difference(kernel, args, direction, weights):
    def loss(step):
        launch = launch_on_copies(kernel, args, direction, step)
        launch()
        return dot(weights, launch.arguments)

    below, middle, above = loss(-STEP), loss(0), loss(STEP)
    slope = (above - below) / (2 * STEP)
    if not abs(above - 2 * middle + below) / STEP < 1e-3 * max(1, abs(slope)):
        raise AtKink
    return slope


def check_derivatives(kernel, *args, states=("either", "before"), seed=0, expected=None):
    """Every float array is differentiated. Returns the slope that all the ways agree on."""
    rng = np.random.default_rng(seed)
    direction, weights = noise_like(args, rng), noise_like(args, rng)
    if expected is None:
        expected = difference(kernel, args, direction, weights)
    slope = dot(weights, forward(kernel, args, direction)[1])
    assert slope == pytest.approx(expected, rel=2e-5, abs=2e-5), "forward mode"
    for state in states:
        backwards = dot(direction, reverse(kernel, args, weights, state))
        assert backwards == pytest.approx(slope, rel=1e-9, abs=1e-9), f"reverse mode, {state}"
    return slope
