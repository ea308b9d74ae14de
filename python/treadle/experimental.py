"""`ti.experimental`: the older name of `ti.real_func`."""

from ._function import real_func

__all__ = ["real_func"]
