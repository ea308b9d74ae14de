# mypy: ignore-errors
"""What the contenders of operators.py share."""

import numpy as np

from bench.harness.variant import Variant, convert_frames, place

LAWS = {"homo": (1.0,), "uniform": (0.5, 1.5), "normal": (1.0, 0.2)}
FAN_OUT, SEED = 80, 1


def read_task(task, problem):
    """The operator's name, whether it transposes, and the matrix's shape."""
    name, *flags = task.split()
    return name, "T" in flags, (len(problem.frames[0]["x"]),) * 2


def generator_arguments(name, shape):
    """The weights, and the probability of a synapse."""
    return *LAWS[name.rpartition("_")[2]], FAN_OUT / shape[0]


def variant(function, problem, convert=place):
    """`function` takes the problem's arguments in order, and then the operand."""
    calls = [tuple(frame.values()) for frame in convert_frames(problem, convert)]

    def evaluate(frame):
        result = np.asarray(function(*calls[frame]))
        return [result.mean() if "mean" in problem.expected else result]

    return Variant(function, calls, evaluate)


def jitted_variant(function, problem):
    import jax

    compiled = jax.jit(function)
    return variant(lambda *given: compiled(*given).block_until_ready(), problem, jax.device_put)
