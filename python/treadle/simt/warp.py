"""`ti.simt.warp`: votes and shuffles among 32 threads. src/prelude/simt.py defines them."""

from .._builtins import Builtin

active_mask = Builtin("simt.warp.active_mask")
all_nonzero = Builtin("simt.warp.all_nonzero")
any_nonzero = Builtin("simt.warp.any_nonzero")
ballot = Builtin("simt.warp.ballot")
match_all = Builtin("simt.warp.match_all")
match_any = Builtin("simt.warp.match_any")
shfl_down_f32 = Builtin("simt.warp.shfl_down_f32")
shfl_down_i32 = Builtin("simt.warp.shfl_down_i32")
shfl_sync_f32 = Builtin("simt.warp.shfl_sync_f32")
shfl_sync_i32 = Builtin("simt.warp.shfl_sync_i32")
shfl_up_f32 = Builtin("simt.warp.shfl_up_f32")
shfl_up_i32 = Builtin("simt.warp.shfl_up_i32")
shfl_xor_i32 = Builtin("simt.warp.shfl_xor_i32")
sync = Builtin("simt.warp.sync")
unique = Builtin("simt.warp.unique")
