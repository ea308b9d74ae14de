"""Sparse matrices, and direct and iterative solvers. docs/libraries.md describes them."""

import sys

from ._builder import SparseMatrixBuilder
from ._direct import SparseSolver
from ._iterative import LinearOperator, MatrixFreeBICGSTAB, MatrixFreeCG, SparseCG
from ._matrix import SparseMatrix

__all__ = [
    "LinearOperator",
    "MatrixFreeBICGSTAB",
    "MatrixFreeCG",
    "SparseCG",
    "SparseMatrix",
    "SparseMatrixBuilder",
    "SparseSolver",
]

# Taichi spreads these names over submodules.
for _name in "matrixfree_cg", "sparse_cg", "sparse_matrix", "sparse_solver":
    globals()[_name] = sys.modules[f"{__name__}.{_name}"] = sys.modules[__name__]
