"""`ti.simt`: the iterations of a parallel loop as threads, in blocks and warps."""

from typing import NoReturn

from .._unsupported import refuse_name
from . import block, grid, warp

__all__ = ["block", "grid", "warp"]


def __getattr__(name: str) -> NoReturn:
    refuse_name(f"ti.simt.{name}")
