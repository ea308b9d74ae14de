# mypy: ignore-errors
"""treadle.brain under jax.jit."""

from bench.brain.operator_calls import jitted_variant
from bench.brain.peer_brain import function_for


def variants(task, problem):
    return {"": jitted_variant(function_for(task, problem), problem)}
