"""Sorting and prefix sums. docs/libraries.md describes them."""

from ._scan import PrefixSumExecutor
from ._sort import parallel_sort

__all__ = ["PrefixSumExecutor", "parallel_sort"]
