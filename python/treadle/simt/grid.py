"""`ti.simt.grid`: order among the blocks of a loop."""

from .._builtins import Builtin

memfence = Builtin("simt.grid.memfence")
