"""`ti.simt.block`: the memory and the barriers of a block of threads."""

from .._builtins import Builtin

SharedArray = Builtin("simt.block.SharedArray")
global_thread_idx = Builtin("simt.block.global_thread_idx")
mem_sync = Builtin("simt.block.mem_sync")
sync = Builtin("simt.block.sync")
sync_all_nonzero = Builtin("simt.block.sync_all_nonzero")
sync_any_nonzero = Builtin("simt.block.sync_any_nonzero")
sync_count_nonzero = Builtin("simt.block.sync_count_nonzero")
thread_idx = Builtin("simt.block.thread_idx")
