# mypy: ignore-errors
"""brainevent's operators under jax.jit.

A generated matrix is drawn along the same side as ours: by rows, unless the case says by columns.
"""

import functools

import brainevent
import jax.numpy as jnp
from brainevent._csr.main import _make_binary_task_workspace

from bench.brain.operator_calls import SEED, generator_arguments, jitted_variant, read_task

RULES = {
    "csr_on_pre": lambda shape, w, indices, indptr, trace, x: brainevent.update_csr_on_binary_pre(
        w, indices, indptr, x, trace, 0.0, 1.0, shape=shape
    ),
    "csr_on_post": lambda shape, w, _, __, *rest: brainevent.update_csr_on_binary_post(
        w, *rest, 0.0, 1.0, shape=shape
    ),
    "fcn_on_pre": lambda shape, w, indices, trace, x: (
        brainevent.update_fixed_post_conn_on_binary_pre(w, indices, x, trace, 0.0, 1.0, shape=shape)
    ),
    "dense_on_pre": lambda _, w, trace, x: brainevent.update_dense_on_binary_pre(
        w, x, trace, 0.0, 1.0
    ),
    "dense_on_post": lambda _, *given: brainevent.update_dense_on_binary_post(*given, 0.0, 1.0),
}


def generated(name, transpose, shape, by_columns):
    law = {"homo": "s", "uniform": "u", "normal": "n"}[name.rpartition("_")[2]]
    operator = getattr(
        brainevent, f"{'binary_' * ('event' in name)}jit{law}{'mm' if 'mm' in name else 'mv'}"
    )
    given = generator_arguments(name, shape)
    return lambda x: operator(
        *given, x, SEED, shape=shape, transpose=transpose, corder=transpose == by_columns
    )


def function_for(task, problem):
    name, transpose, shape = read_task(task, problem)
    if name in RULES:
        return functools.partial(RULES[name], shape)
    if "jitc" in name:
        return generated(name, transpose, shape, "by_columns" in task)
    if name == "csr_to_dense":
        return lambda *a: brainevent.CSR(a[:3], shape=shape).todense()
    options = {"transpose": transpose} | ({} if "dense" in name else {"shape": shape})
    if name.startswith("event_csr"):
        options["workspace"] = _make_binary_task_workspace(jnp.asarray(problem.arguments["indptr"]))
    return functools.partial(getattr(brainevent, name.replace("event_", "binary_")), **options)


def variants(task, problem):
    return {} if "coomv" in task else {"": jitted_variant(function_for(task, problem), problem)}
