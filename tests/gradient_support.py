"""What the tests of ti.ad share."""

import numpy as np

import treadle as ti

Any = ti.types.ndarray()


def field(values, needs_grad=True):
    made = ti.field(ti.f64, np.shape(values), needs_grad=needs_grad, needs_dual=needs_grad)
    made.from_numpy(np.asarray(values))
    return made


def loss_field():
    return field(0.0)


def slopes(function, point):
    """The gradient of a NumPy function by complex steps, which lose no digits."""
    found = np.zeros(np.shape(point))
    for index in np.ndindex(found.shape):
        moved = np.array(point, complex)
        moved[index] += 1e-30j
        found[index] = function(moved).imag * 1e30
    return found
