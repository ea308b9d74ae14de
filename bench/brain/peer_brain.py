# mypy: ignore-errors
"""treadle.brain, called on NumPy arrays."""

import treadle.brain as bti
from bench.brain.operator_calls import SEED, generator_arguments, read_task, variant


def function_for(task, problem):
    name, transpose, shape = read_task(task, problem)
    operator, options = getattr(bti, name), {} if "dense" in name else {"shape": shape}
    if "jitc" in name:
        given = *generator_arguments(name, shape), SEED
        by_columns = "by_columns" in task
        return lambda x: operator(
            x, *given, shape=shape, transpose=transpose, by_columns=by_columns
        )
    if name == "csr_to_dense":
        return lambda data, indices, indptr, _: operator(data, indices, indptr, shape=shape)
    if name == "csr_on_post":
        return lambda *a: operator(*a[:3], *a[6:], 0.0, 1.0, shape=shape, csc=a[3:6])
    if "_on_" in name:
        order = -1 if "pre" in name else 1
        return lambda *a: operator(*a[:-2], *a[-2:][::order], 0.0, 1.0, **options)
    return lambda *a: operator(*a, transpose=transpose, **options)


def variants(task, problem):
    return {"": variant(function_for(task, problem), problem)}
