# mypy: ignore-errors
"""SciPy's sparse products, and NumPy's dense ones. Making the matrix object is left out."""

import numpy as np
import scipy.sparse

from bench.brain.operator_calls import read_task, variant


def matrix_of(shape, data, indices=None, indptr=None, row=None, col=None):
    if row is not None:
        return scipy.sparse.coo_array((data, (row, col)), shape)
    if indices is None:
        return data
    indptr = (
        np.arange(0, indices.size + 1, indices.shape[-1], np.int32) if indptr is None else indptr
    )
    data = np.broadcast_to(data, indices.shape).flatten()
    return scipy.sparse.csr_array((data, indices.ravel(), indptr), shape)


def variants(task, problem):
    name, transpose, shape = read_task(task, problem)
    if "jitc" in name or "_on_" in name:
        return {}
    matrix = matrix_of(shape, **problem.arguments)
    if name == "csr_to_dense":
        return {"": variant(lambda *_: matrix.toarray(), problem)}
    used = matrix.T if transpose else matrix
    functions = {"whole": lambda *a: used @ a[-1]}
    if "event" in name and "mv" in name and (transpose or "dense" in name):
        functions["active rows"] = lambda *a: used.T[a[-1]].sum(axis=0)
    return {label: variant(function, problem) for label, function in functions.items()}
