"""Sparse trees: their levels and memory, and Python's access to them.

The compiler generates all the code that works on a tree; see src/ir/tree.h.
"""
